//! Finding what would keep a host from running an installed hook, or from obeying it.
//!
//! A host whose hook is broken usually runs every call without a word, so `opgate hook doctor`
//! looks for each known cause. Each *fault* is a sentence for the user that says how to mend it.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::hosts::Host;
use super::settings::{HostSettings, InstalledHook};
use super::trust;

/// Matchers that apply to every tool.
const MATCH_ALL_PATTERNS: [&str; 3] = ["", "*", ".*"];

/// Returns the faults of `hook`, which is a handler for the event before a tool in `settings`.
///
/// `all_settings` are all of the host's files, each overriding the one before it. `max_runtime` is
/// the longest that the hook may take.
pub(crate) fn find_faults(
    settings: &HostSettings,
    hook: &InstalledHook,
    all_settings: &[HostSettings],
    max_runtime: Duration,
) -> Vec<String> {
    let host = settings.host;
    let mut faults = Vec::new();

    if let Err(error) = settings.check_loadable() {
        faults.push(error.to_string());
    }
    for fault in installation_faults(settings, hook, max_runtime) {
        faults.push(format!("{fault}: run `opgate hook install {}`", host.name()));
    }

    faults.extend(match host {
        Host::Claude => claude_fault(all_settings),
        Host::Codex => trust::codex_fault(settings),
        Host::Gemini => gemini_fault(hook, all_settings),
    });
    faults
}

/// The faults that installing the hook again would mend.
fn installation_faults(
    settings: &HostSettings,
    hook: &InstalledHook,
    max_runtime: Duration,
) -> Vec<String> {
    let host = settings.host;
    let handler = &hook.handler;
    let mut faults = Vec::new();

    if !hook.command_line.first().is_some_and(|program| is_executable(program)) {
        faults.push("its program can't be found or run".into());
    }

    let installed_hooks = settings.installed_hooks();
    for (event, _) in host.events() {
        if !installed_hooks.iter().any(|installed| installed.event == *event) {
            faults.push(format!("it is not installed for {event}"));
        }
    }

    let matcher = hook.matcher.as_deref().unwrap_or_default();
    let misses_calls = !MATCH_ALL_PATTERNS.contains(&matcher)
        || handler["async"] == true
        || handler["once"] == true
        || !handler["if"].is_null();
    if misses_calls {
        faults.push("the host doesn't wait for it before every call".into());
    }

    if host.can_block_on_failure() && handler["onFailure"] != "block" {
        faults.push("a call would run if the hook were killed".into());
    }

    let timeout_seconds = match handler["timeout"].as_f64() {
        Some(units) => units * host.timeout_unit().as_secs_f64(),
        None => host.default_hook_timeout().as_secs_f64(),
    };
    if timeout_seconds <= max_runtime.as_secs_f64() {
        faults.push(format!("{} would give up on it while a call waits", host.title()));
    }
    faults
}

fn claude_fault(all_settings: &[HostSettings]) -> Option<String> {
    match effective_setting(all_settings, "/disableAllHooks")? {
        (Value::Bool(true), file) => Some(turned_off_by("disableAllHooks", file)),
        _ => None,
    }
}

fn gemini_fault(hook: &InstalledHook, all_settings: &[HostSettings]) -> Option<String> {
    if let Some((Value::Bool(false), file)) =
        effective_setting(all_settings, "/hooksConfig/enabled")
    {
        return Some(turned_off_by("hooksConfig.enabled", file));
    }

    if !trust::gemini_trusts_current_folder() {
        let fault =
            "Gemini CLI runs no hook in a folder that it doesn't trust: start it here and say yes";
        return Some(fault.into());
    }

    // Any of the files can disable a handler, by its name or else by its command.
    let name = hook.handler.get("name").unwrap_or(&hook.handler["command"]);
    let disabling_settings = all_settings.iter().find(|settings| {
        let disabled_names = settings.value()["hooksConfig"]["disabled"].as_array();
        disabled_names.is_some_and(|names| names.contains(name))
    })?;
    Some(turned_off_by("hooksConfig.disabled", &disabling_settings.file))
}

/// Returns the value at a JSON pointer in the last file that has one, and that file's path.
fn effective_setting<'a>(
    all_settings: &'a [HostSettings],
    pointer: &str,
) -> Option<(&'a Value, &'a Path)> {
    all_settings.iter().rev().find_map(|settings| {
        let value = settings.value().pointer(pointer)?;
        Some((value, settings.file.as_path()))
    })
}

fn turned_off_by(setting: &str, file: &Path) -> String {
    format!("`{setting}` in {} turns it off", file.display())
}

/// Whether a shell would find `program` and be allowed to run it.
fn is_executable(program: &str) -> bool {
    let is_executable_file = |file: &Path| {
        file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
    };
    if program.contains('/') {
        return is_executable_file(Path::new(program));
    }

    let search_path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&search_path).any(|folder| is_executable_file(&folder.join(program)))
}
