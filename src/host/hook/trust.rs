//! Reading whether Codex and Gemini trust a folder or a hook.
//!
//! Both hosts silently skip the hooks of a project until the user has said that they trust it. This
//! module repeats each host's own test, on the files in which the host keeps the user's answers.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::hosts::{HookStage, Host};
use super::settings::{HostSettings, InstalledHook};
use crate::base::limits;
use crate::control::plane::sha256_hex;
use crate::project::read_text;

/// Whether Gemini would run hooks in the working folder. A project's own settings have no say.
pub(super) fn gemini_trusts_current_folder() -> bool {
    let user_file = Host::Gemini.user_file().unwrap_or_default();
    let trust_levels = read_gemini_file(user_file.with_file_name("trustedFolders.json"));

    // Of the entries that cover the folder, the one with the longest path decides.
    let entries = trust_levels.as_object().into_iter().flatten();
    let deciding_entry = entries
        .filter(|(folder, level)| covers_current_folder(folder, level))
        .max_by_key(|(folder, _)| folder.len());
    let level = deciding_entry.and_then(|(_, level)| level.as_str());
    if matches!(level, Some("TRUST_FOLDER" | "TRUST_PARENT")) {
        return true;
    }

    read_gemini_file(user_file)["security"]["folderTrust"]["enabled"] == false
}

fn covers_current_folder(folder: &str, level: &Value) -> bool {
    let folder = Path::new(folder);
    let covered = if *level == "TRUST_PARENT" { folder.parent() } else { Some(folder) };

    let Some(covered) = covered.and_then(|folder| folder.canonicalize().ok()) else { return false };
    std::env::current_dir().is_ok_and(|current| current.starts_with(covered))
}

/// A file that can't be read gives `null`.
fn read_gemini_file(file: PathBuf) -> Value {
    match HostSettings::read(Host::Gemini, file) {
        Ok(settings) => settings.value().clone(),
        Err(_) => Value::Null,
    }
}

/// Says why Codex would skip the hooks in `settings`, if it would.
pub(super) fn codex_fault(settings: &HostSettings) -> Option<String> {
    let user_file = Host::Codex.user_file().unwrap_or_default();
    let user_config = read_codex_config(&user_file);
    let project_config = read_codex_config(&settings.file);

    let hooks_feature = |config: &Value| config["features"]["hooks"].as_bool();
    if hooks_feature(&project_config).or(hooks_feature(&user_config)) == Some(false) {
        return Some("`features.hooks` in Codex's config.toml turns it off".into());
    }

    // The nearest folder that has a trust level decides.
    let trust_level =
        |folder: &Path| user_config["projects"][folder.to_str()?]["trust_level"].as_str();
    let is_project_trusted = settings.file.ancestors().find_map(trust_level) == Some("trusted");
    if settings.file != user_file && !is_project_trusted {
        let fault =
            "Codex doesn't trust this project, and so skips its hooks: start it here and say yes";
        return Some(fault.into());
    }

    let hooks = settings.installed_hooks();
    if !hooks.iter().all(|hook| codex_trusts_hook(&user_config, &settings.file, hook)) {
        let fault = "Codex skips a hook until you trust it: start it here, and do so under /hooks";
        return Some(fault.into());
    }
    None
}

/// Reads the `config.toml` beside a hooks file. One that can't be read gives `null`.
fn read_codex_config(hooks_file: &Path) -> Value {
    let file = hooks_file.with_file_name("config.toml");
    let Ok(text) = read_text(&file, limits::MAX_FILE_BYTES) else { return Value::Null };
    toml::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()
}

/// Codex keeps a hash of each handler that the user has trusted, under the handler's position. So
/// trust is lost when the handler is changed or moved.
fn codex_trusts_hook(user_config: &Value, file: &Path, hook: &InstalledHook) -> bool {
    let event = to_snake_case(&hook.event);
    let hash = codex_hook_hash(&event, hook);
    let InstalledHook { group_index, handler_index, .. } = hook;

    let spellings = [file.to_owned(), file.canonicalize().unwrap_or_default()];
    spellings.iter().any(|file| {
        let key = format!("{}:{event}:{group_index}:{handler_index}", file.display());
        let state = &user_config["hooks"]["state"][key];
        state["trusted_hash"] == hash && state["enabled"] != false
    })
}

/// Hashes a handler as Codex does: with its defaults filled in, and its keys sorted.
fn codex_hook_hash(event: &str, hook: &InstalledHook) -> String {
    let mut handler = hook.handler.clone();
    if let Some(members) = handler.as_object_mut() {
        members.entry("async").or_insert(false.into());
        members.entry("timeout").or_insert(Host::Codex.default_hook_timeout().as_secs().into());
    }

    let mut identity = json!({ "event_name": event, "hooks": [handler] });
    if let Some(matcher) = &hook.matcher
        && hook.stage != Some(HookStage::Prompt)
    {
        identity["matcher"] = matcher.as_str().into();
    }

    identity.sort_all_objects();
    format!("sha256:{}", sha256_hex(&identity.to_string()))
}

/// Turns `PreToolUse` into `pre_tool_use`.
fn to_snake_case(name: &str) -> String {
    let mut snake_case = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() {
            snake_case.push('_');
        }
        snake_case.push(letter.to_ascii_lowercase());
    }
    snake_case.trim_start_matches('_').to_owned()
}
