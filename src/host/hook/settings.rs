//! Installing the hook in one of a host's settings files, and taking it out again.
//!
//! All three hosts lay out their hooks alike. Each event has a list of *groups*, and each group has
//! a list of *handlers*, which are the commands to run:
//!
//! ```json
//! { "hooks": { "PreToolUse": [ { "matcher": "Bash", "hooks": [ { "type": "command", … } ] } ] } }
//! ```

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::hosts::{HookStage, Host};
use super::jsonc::PathStep::{Index, Key};
use super::jsonc::{JsoncDocument, JsoncError};
use crate::base::limits;
use crate::project::{self, read_text};

/// The key of the table of events, and also that of the handlers in a group.
const HOOKS: &str = "hooks";
/// How much longer than a call may wait the host is told to wait for the hook.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(60);
/// The hook's timeout when the host exits. Codex allows no more.
const HOST_EXIT_TIMEOUT: Duration = Duration::from_secs(3);

/// One settings file of one host. Changes stay in memory until [`HostSettings::save`].
pub(crate) struct HostSettings {
    pub file: PathBuf,
    pub(super) host: Host,
    document: JsoncDocument,
}

/// A handler that starts `opgate hook`.
pub(crate) struct InstalledHook {
    /// The program and its arguments.
    pub command_line: Vec<String>,
    pub(super) event: String,
    /// `None` for an event that the hook is not meant for.
    pub(super) stage: Option<HookStage>,
    pub(super) group_index: usize,
    /// The handler's index within its group.
    pub(super) handler_index: usize,
    /// The pattern with which the group limits the tools that it applies to.
    pub(super) matcher: Option<String>,
    pub(super) handler: Value,
}

/// A handler as `install` writes it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NewHandler<'a> {
    #[serde(rename = "type")]
    kind: &'static str,
    /// The program if there are `args`, and otherwise a command line for a shell.
    command: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<&'a [String]>,
    /// In the host's own unit.
    timeout: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_failure: Option<&'static str>,
}

/// Why a settings file can't be read, changed or written.
#[derive(Debug, thiserror::Error)]
pub(crate) enum HostSettingsError {
    #[error("{0}")]
    Unreadable(#[from] project::Error),
    #[error("cannot use `{}`: {source}", file.display())]
    Invalid { file: PathBuf, source: JsoncError },
    #[error("cannot use `{}`: `hooks` must be an object of lists", file.display())]
    MisshapenHooks { file: PathBuf },
    /// The host would ignore the whole file, and so run every call unjudged.
    #[error("{} loads nothing from `{}` while {cause}", host.title(), file.display())]
    IgnoredByHost { host: Host, file: PathBuf, cause: LoadObstacle },
    #[error("{0}")]
    Unquotable(#[from] shlex::QuoteError),
    #[error("{} would take the `$` in `{word}` for a variable", host.title())]
    VariableInCommand { host: Host, word: String },
    #[error("cannot write `{}`: {source}", file.display())]
    Unwritable { file: PathBuf, source: io::Error },
}

/// What makes a host ignore a settings file.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LoadObstacle {
    #[error("it starts with a byte order mark")]
    ByteOrderMark,
    #[error("it has a comment")]
    Comment,
    #[error("it has the key `{0}`")]
    UnknownKey(String),
    #[error("an entry of `{event}` lacks its `hooks`, its `type` or its `command`")]
    IncompleteEntry { event: String },
}

impl HostSettings {
    /// Reads a settings file. One that is missing or blank counts as an empty object.
    pub fn read(host: Host, file: PathBuf) -> Result<Self, HostSettingsError> {
        let mut text = match read_text(&file, limits::MAX_FILE_BYTES) {
            Err(project::Error::Unreadable { cause, .. })
                if cause.kind() == io::ErrorKind::NotFound =>
            {
                String::new()
            }
            result => result?,
        };
        if text.trim_start_matches('\u{feff}').trim().is_empty() {
            text = "{}\n".into();
        }

        match JsoncDocument::parse(text) {
            Ok(document) => Ok(Self { file, host, document }),
            Err(source) => Err(HostSettingsError::Invalid { file, source }),
        }
    }

    pub(super) fn value(&self) -> &Value {
        self.document.value()
    }

    /// The hook's handlers for the event before a tool, which are the ones that judge calls.
    pub fn before_tool_hooks(&self) -> Vec<InstalledHook> {
        let mut hooks = self.installed_hooks();
        hooks.retain(|hook| hook.stage == Some(HookStage::BeforeTool));
        hooks
    }

    /// The hook's handlers for all events, in the order of the file.
    pub(super) fn installed_hooks(&self) -> Vec<InstalledHook> {
        let mut found = Vec::new();
        for (event, groups) in self.events() {
            for (group_index, group) in array_items(groups).iter().enumerate() {
                for (handler_index, handler) in array_items(&group[HOOKS]).iter().enumerate() {
                    let Some(command_line) = self.opgate_command_line(handler) else { continue };
                    found.push(InstalledHook {
                        command_line,
                        event: event.clone(),
                        stage: self.host.stage_of(event),
                        group_index,
                        handler_index,
                        matcher: group["matcher"].as_str().map(str::to_owned),
                        handler: handler.clone(),
                    });
                }
            }
        }
        found
    }

    /// Each event's name, with its groups.
    fn events(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.value()[HOOKS].as_object().into_iter().flatten()
    }

    /// Returns the handler's command line, if that is `opgate hook` for this host.
    fn opgate_command_line(&self, handler: &Value) -> Option<Vec<String>> {
        let command = handler["command"].as_str()?;
        let words = match serde_json::from_value::<Vec<String>>(handler["args"].clone()) {
            Ok(args) => [vec![command.to_owned()], args].concat(),
            Err(_) => shlex::split(command)?,
        };

        let program = Path::new(words.first()?);
        let is_opgate = program.file_name()?.to_str()?.contains("opgate")
            || std::env::current_exe().is_ok_and(|this_program| this_program == program);
        let is_hook = words.windows(2).any(|pair| pair == ["hook", self.host.name()]);
        if is_opgate && is_hook { Some(words) } else { None }
    }

    /// Fails if the host would ignore this whole file.
    pub(super) fn check_loadable(&self) -> Result<(), HostSettingsError> {
        let Some(cause) = self.load_obstacle() else { return Ok(()) };
        Err(HostSettingsError::IgnoredByHost { host: self.host, file: self.file.clone(), cause })
    }

    fn load_obstacle(&self) -> Option<LoadObstacle> {
        if self.host != Host::Claude && self.document.has_byte_order_mark() {
            return Some(LoadObstacle::ByteOrderMark);
        }
        if self.host != Host::Gemini && self.document.has_comments() {
            return Some(LoadObstacle::Comment);
        }

        if self.host == Host::Codex {
            let mut keys = self.value().as_object()?.keys();
            if let Some(key) = keys.find(|key| ![HOOKS, "description"].contains(&key.as_str())) {
                return Some(LoadObstacle::UnknownKey(key.clone()));
            }
        }

        for (event, groups) in self.events() {
            if array_items(groups).iter().any(|group| is_fatal_group(self.host, event, group)) {
                return Some(LoadObstacle::IncompleteEntry { event: event.clone() });
            }
        }
        None
    }

    /// Makes `command_line` the hook for every event, in place of any earlier installation. `wait`
    /// is how long a call may wait in that hook.
    pub fn install(
        &mut self,
        command_line: &[String],
        wait: Duration,
    ) -> Result<(), HostSettingsError> {
        self.uninstall()?;
        self.check_loadable()?;

        for (event, stage) in self.host.events() {
            let handler = self.new_handler(command_line, *stage, wait)?;
            self.append_group(event, json!({ HOOKS: [handler] }))?;
        }
        Ok(())
    }

    fn new_handler<'a>(
        &self,
        command_line: &'a [String],
        stage: HookStage,
        wait: Duration,
    ) -> Result<NewHandler<'a>, HostSettingsError> {
        let host = self.host;

        // Only Claude Code can start a program without a shell.
        let (command, args) = match command_line {
            [program, args @ ..] if host == Host::Claude => (program.clone(), Some(args)),
            _ => (shlex::try_join(command_line.iter().map(String::as_str))?, None),
        };
        if let Some(prefix) = host.variable_prefix()
            && let Some(word) = command_line.iter().find(|word| word.contains(prefix))
        {
            return Err(HostSettingsError::VariableInCommand { host, word: word.clone() });
        }

        let timeout = match stage {
            HookStage::BeforeTool => wait + TIMEOUT_MARGIN,
            HookStage::HostExit => HOST_EXIT_TIMEOUT,
            _ => TIMEOUT_MARGIN,
        };
        let blocks_on_failure = stage == HookStage::BeforeTool && host.can_block_on_failure();
        Ok(NewHandler {
            kind: "command",
            command,
            args,
            timeout: timeout.div_duration_f64(host.timeout_unit()) as u64,
            on_failure: blocks_on_failure.then_some("block"),
        })
    }

    /// Adds a group to an event, creating the event's list and the table of events if need be.
    fn append_group(&mut self, event: &str, group: Value) -> Result<(), HostSettingsError> {
        let events = self.value().get(HOOKS);
        let groups = events.and_then(|events| events.get(event));

        let result = match (events, groups) {
            (None, _) => self.document.append(&[], Some(HOOKS), &json!({ event: [group] })),
            (Some(Value::Object(_)), None) => {
                self.document.append(&[Key(HOOKS)], Some(event), &json!([group]))
            }
            (_, Some(Value::Array(_))) => {
                self.document.append(&[Key(HOOKS), Key(event)], None, &group)
            }
            _ => return Err(HostSettingsError::MisshapenHooks { file: self.file.clone() }),
        };
        result.map_err(|source| HostSettingsError::Invalid { file: self.file.clone(), source })
    }

    /// Takes the hook out, along with whatever that leaves empty. Returns whether it was there.
    pub fn uninstall(&mut self) -> Result<bool, HostSettingsError> {
        let hooks = self.installed_hooks();
        // Going backwards keeps the indexes of the remaining handlers valid.
        for hook in hooks.iter().rev() {
            self.remove_handler(hook)?;
        }
        Ok(!hooks.is_empty())
    }

    fn remove_handler(&mut self, hook: &InstalledHook) -> Result<(), HostSettingsError> {
        let events = &self.value()[HOOKS];
        let groups = &events[&hook.event];
        let handlers = &groups[hook.group_index][HOOKS];

        // The path leads to the outermost value that holds nothing but this handler.
        let mut path = vec![Key(HOOKS)];
        if array_items(handlers).len() > 1 {
            let group = Index(hook.group_index);
            path.extend([Key(&hook.event), group, Key(HOOKS), Index(hook.handler_index)]);
        } else if array_items(groups).len() > 1 {
            path.extend([Key(&hook.event), Index(hook.group_index)]);
        } else if self.events().count() > 1 {
            path.push(Key(&hook.event));
        }

        let result = self.document.remove(&path);
        result.map_err(|source| HostSettingsError::Invalid { file: self.file.clone(), source })
    }

    /// Writes the file. It is replaced in one step, because a running host watches it for changes.
    pub fn save(&self) -> Result<(), HostSettingsError> {
        let target = resolve_links(&self.file);
        let temporary = target.with_extension(format!("opgate-{}", std::process::id()));

        write_and_rename(self.document.text(), &temporary, &target).map_err(|source| {
            let _ = fs::remove_file(&temporary);
            HostSettingsError::Unwritable { file: self.file.clone(), source }
        })
    }
}

/// Whether a group is so incomplete that the host ignores the whole file.
fn is_fatal_group(host: Host, event: &str, group: &Value) -> bool {
    let is_incomplete = |handler: &Value| {
        !handler["type"].is_string()
            || (handler["type"] == "command" && !handler["command"].is_string())
    };
    let has_incomplete_handler = array_items(&group[HOOKS]).iter().any(is_incomplete);

    match host {
        // Claude Code is this strict only about the events that guard tools.
        Host::Claude => {
            matches!(event, "PreToolUse" | "PermissionRequest")
                && (!group[HOOKS].is_array() || has_incomplete_handler)
        }
        Host::Codex => has_incomplete_handler,
        Host::Gemini => false,
    }
}

/// The items of an array. Any other value has none.
fn array_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Finds the file to replace, so that a symbolic link stays a link. Its target may not exist yet.
fn resolve_links(file: &Path) -> PathBuf {
    if let Ok(real_path) = file.canonicalize() {
        return real_path;
    }
    match file.read_link() {
        Ok(target) => file.with_file_name("").join(target),
        Err(_) => file.to_owned(),
    }
}

/// Writes `text` to a new file with the permissions of `target`, and moves it over `target`.
fn write_and_rename(text: &str, temporary: &Path, target: &Path) -> io::Result<()> {
    if let Some(folder) = target.parent() {
        fs::create_dir_all(folder)?;
    }

    let mut file = File::create_new(temporary)?;
    if let Ok(metadata) = target.metadata() {
        file.set_permissions(metadata.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.sync_all()?;

    fs::rename(temporary, target)
}
