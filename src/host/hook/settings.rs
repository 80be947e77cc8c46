//! The hook's entries in one of a host's files of settings.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::splice::Document;
use super::{HookStage, Host};
use crate::base::limits;
use crate::project::{self, read_text};

const HOOKS: &str = "hooks";
/// How much longer than a call may wait the host is told to wait for the hook.
const MARGIN: Duration = Duration::from_secs(60);

pub(crate) struct HostSettings {
    pub file: PathBuf,
    host: Host,
    document: Document,
}

/// A handler that starts `opgate hook`.
pub(crate) struct Installed {
    /// The program and its arguments.
    pub words: Vec<String>,
    pub(super) stage: Option<HookStage>,
    pub(super) event: String,
    /// The index of its group, and its own in that.
    pub(super) place: (usize, usize),
    pub(super) matcher: Option<String>,
    pub(super) handler: Value,
}

impl HostSettings {
    /// A file that is missing or blank has no settings.
    pub fn read(host: Host, file: PathBuf) -> io::Result<Self> {
        let text = match read_text(&file, limits::MAX_FILE_BYTES) {
            Err(project::Error::Unreadable { cause, .. })
                if cause.kind() == io::ErrorKind::NotFound =>
            {
                String::new()
            }
            text => text.map_err(io::Error::other)?,
        };
        let is_blank = text.trim_start_matches('\u{feff}').trim().is_empty();
        let document = Document::new(if is_blank { "{}\n".into() } else { text });
        Ok(Self { document: document.map_err(|why| unusable(&file, &why))?, host, file })
    }

    pub(super) fn value(&self) -> Value {
        self.document.value()
    }

    /// Why the host would drop the whole file, and so run every call unjudged.
    pub(super) fn flaw(&self) -> Option<String> {
        let (host, settings) = (self.host, self.value());
        let is_known =
            |key: &&String| host != Host::Codex || [HOOKS, "description"].contains(&&***key);
        let is_unsound = |handler: &Value| {
            !handler["type"].is_string()
                || (handler["type"] == "command" && !handler["command"].is_string())
        };
        let is_fatal = |(event, groups): &(&String, &Value)| {
            let mut lists = groups.as_array().into_iter().flatten().map(|it| it[HOOKS].as_array());
            let is_guard = ["PreToolUse", "PermissionRequest"].contains(&event.as_str());
            match host {
                Host::Claude => {
                    is_guard && lists.any(|it| it.is_none_or(|it| it.iter().any(is_unsound)))
                }
                Host::Codex => lists.flatten().flatten().any(is_unsound),
                Host::Gemini => false,
            }
        };
        let why = if host != Host::Claude && self.document.text.starts_with('\u{feff}') {
            "it starts with a byte order mark".to_owned()
        } else if host != Host::Gemini && self.document.has_comments() {
            "it has a comment".to_owned()
        } else if let Some(key) = settings.as_object()?.keys().find(|key| !is_known(key)) {
            format!("it has the key `{key}`")
        } else {
            let (event, _) = settings[HOOKS].as_object()?.iter().find(is_fatal)?;
            format!("an entry of `{event}` lacks its `hooks`, its `type` or its `command`")
        };
        Some(format!("{} loads nothing from `{}` while {why}", host.title(), self.file.display()))
    }

    /// The handlers before each tool.
    pub fn gates(&self) -> Vec<Installed> {
        self.installed().into_iter().filter(|it| it.stage == Some(HookStage::BeforeTool)).collect()
    }

    pub(super) fn installed(&self) -> Vec<Installed> {
        let (settings, mut found) = (self.value(), Vec::new());
        let items =
            |list: &Value| list.as_array().cloned().unwrap_or_default().into_iter().enumerate();
        for (event, groups) in settings[HOOKS].as_object().into_iter().flatten() {
            for (at, group) in items(groups) {
                for (index, handler) in items(&group[HOOKS]) {
                    found.extend(self.words_of(&handler).map(|words| Installed {
                        words,
                        stage: self.host.stage(event),
                        event: event.clone(),
                        place: (at, index),
                        matcher: group["matcher"].as_str().map(str::to_owned),
                        handler,
                    }));
                }
            }
        }
        found
    }

    fn words_of(&self, handler: &Value) -> Option<Vec<String>> {
        let command = handler["command"].as_str()?;
        let words = match serde_json::from_value::<Vec<String>>(handler["args"].clone()) {
            Ok(args) => [vec![command.to_owned()], args].concat(),
            Err(_) => shlex::split(command)?,
        };
        let program = Path::new(words.first()?);
        let is_opgate = program.file_name()?.to_str()?.contains("opgate")
            || std::env::current_exe().is_ok_and(|this| this == program);
        let is_hook = words.windows(2).any(|pair| pair == ["hook", self.host.name()]);
        (is_opgate && is_hook).then_some(words)
    }

    /// Makes `words` the hook for every event, in place of any earlier one.
    pub fn install(&mut self, words: &[String], wait: Duration) -> io::Result<()> {
        self.uninstall();
        if let Some(flaw) = self.flaw() {
            return Err(io::Error::other(flaw));
        }
        for (event, stage) in self.host.events() {
            let group = json!({ HOOKS: [self.handler(words, *stage, wait)?] });
            let settings = self.value();
            let added = match settings.get(HOOKS).map(|hooks| (hooks, hooks.get(event))) {
                None => self.document.append(&[], Some(HOOKS), &json!({ *event: [group] })),
                Some((Value::Object(_), None)) => {
                    self.document.append(&[HOOKS], Some(event), &json!([group]))
                }
                Some((_, Some(Value::Array(_)))) => {
                    self.document.append(&[HOOKS, event], None, &group)
                }
                Some(_) => None,
            };
            added.ok_or_else(|| unusable(&self.file, "`hooks` must be an object of lists"))?;
        }
        Ok(())
    }

    fn handler(&self, words: &[String], stage: HookStage, wait: Duration) -> io::Result<Value> {
        let mut handler = match (self.host, words) {
            (Host::Claude, [program, args @ ..]) => {
                json!({ "type": "command", "command": program, "args": args })
            }
            _ => {
                let line = shlex::try_join(words.iter().map(String::as_str));
                json!({ "type": "command", "command": line.map_err(io::Error::other)? })
            }
        };
        // Claude Code fills in `${NAME}`, and Gemini `$NAME` too, before any quoting counts.
        let variable = [Some("${"), None, Some("$")][self.host as usize];
        if let Some(word) = words.iter().find(|word| variable.is_some_and(|it| word.contains(it))) {
            let title = self.host.title();
            return Err(io::Error::other(format!(
                "{title} would take the `$` in `{word}` for a variable"
            )));
        }
        let timeout = match stage {
            HookStage::BeforeTool => wait + MARGIN,
            // Codex allows no more here.
            HookStage::End => Duration::from_secs(3),
            _ => MARGIN,
        };
        handler["timeout"] = (timeout.div_duration_f64(self.host.tick()) as u64).into();
        if stage == HookStage::BeforeTool && self.host.can_block_on_failure() {
            handler["onFailure"] = "block".into();
        }
        Ok(handler)
    }

    /// Takes the hook out, with whatever that leaves empty, and says whether it was there.
    pub fn uninstall(&mut self) -> bool {
        let installed = self.installed();
        for Installed { event, place: (group, index), .. } in installed.iter().rev() {
            let hooks = &self.value()[HOOKS];
            let is_single = |list: &Value| list.as_array().is_some_and(|list| list.len() == 1);
            let depth = if !is_single(&hooks[event][group][HOOKS]) {
                5
            } else if !is_single(&hooks[event]) {
                3
            } else if hooks.as_object().is_some_and(|events| events.len() > 1) {
                2
            } else {
                1
            };
            let path = [HOOKS, event, &group.to_string(), HOOKS, &index.to_string()];
            self.document.remove(&path[..depth]);
        }
        !installed.is_empty()
    }

    /// Replaces the file in one step, since a running host watches it. A link stays a link.
    pub fn save(&self) -> io::Result<()> {
        let unborn =
            |_| self.file.read_link().map(|target| self.file.with_file_name("").join(target));
        let real = self.file.canonicalize().or_else(unborn).unwrap_or_else(|_| self.file.clone());
        let draft = real.with_extension(format!("opgate-{}", std::process::id()));
        let write = || {
            real.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = File::create_new(&draft)?;
            if let Ok(old) = real.metadata() {
                file.set_permissions(old.permissions())?;
            }
            file.write_all(self.document.text.as_bytes())?;
            file.sync_all()?;
            fs::rename(&draft, &real)
        };
        write().map_err(|why| {
            let _ = fs::remove_file(&draft);
            io::Error::other(format!("cannot write `{}`: {why}", self.file.display()))
        })
    }
}

fn unusable(file: &Path, why: &str) -> io::Error {
    io::Error::other(format!("cannot use `{}`: {why}", file.display()))
}
