//! What would keep a host from running an installed hook, or from heeding it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::{HookStage, Host, HostSettings, Installed, digest};
use crate::base::limits;
use crate::project::read_text;

/// The faults of `gate`, the handler before each tool in `own`. `all` is the host's settings, the
/// weakest first, and `longest` the most time that the hook takes.
pub(crate) fn faults(
    host: Host,
    (own, gate): (&HostSettings, &Installed),
    all: &[HostSettings],
    longest: Duration,
) -> Vec<String> {
    let (installed, handler, title) = (own.installed(), &gate.handler, host.title());
    let reinstall = |fault: &str| format!("{fault}: run `opgate hook install {}`", host.name());
    let mut faults = Vec::from_iter(own.flaw());
    if !gate.words.first().is_some_and(|program| can_run(program)) {
        faults.push(reinstall("its program can't be found or run"));
    }
    for (event, _) in host.events() {
        if !installed.iter().any(|it| it.event == *event) {
            faults.push(reinstall(&format!("it is not installed for {event}")));
        }
    }
    let is_narrow = gate.matcher.as_deref().is_some_and(|it| !["", "*", ".*"].contains(&it));
    if is_narrow || handler["async"] == true || handler["once"] == true || !handler["if"].is_null()
    {
        faults.push(reinstall("the host doesn't wait for it before every call"));
    }
    if host.can_block_on_failure() && handler["onFailure"] != "block" {
        faults.push(reinstall("a call would run if the hook were killed"));
    }
    let timeout = handler["timeout"].as_f64().map(|ticks| ticks * host.tick().as_secs_f64());
    if timeout.unwrap_or(host.usual_timeout().as_secs_f64()) <= longest.as_secs_f64() {
        faults.push(reinstall(&format!("{title} would give up on it while a call waits")));
    }
    let setting = |pointer: &str| {
        all.iter()
            .rev()
            .find_map(|it| Some((it.value().pointer(pointer)?.clone(), it.file.display())))
    };
    let lists_it = |settings: &&HostSettings| {
        let (value, name) = (settings.value(), handler.get("name").unwrap_or(&handler["command"]));
        value["hooksConfig"]["disabled"].as_array().is_some_and(|names| names.contains(name))
    };
    match (host, setting("/disableAllHooks"), setting("/hooksConfig/enabled")) {
        (Host::Claude, Some((Value::Bool(true), file)), _) => {
            faults.push(format!("`disableAllHooks` in {file} turns it off"));
        }
        (Host::Gemini, _, Some((Value::Bool(false), file))) => {
            faults.push(format!("`hooksConfig.enabled` in {file} turns it off"));
        }
        (Host::Gemini, ..) if !gemini_trusts_this_folder() => faults.push(
            "Gemini CLI runs no hook in a folder that it doesn't trust: start it here and say yes"
                .into(),
        ),
        (Host::Gemini, ..) => faults.extend(all.iter().find(lists_it).map(|settings| {
            format!("`hooksConfig.disabled` in {} turns it off", settings.file.display())
        })),
        (Host::Codex, ..) => faults.extend(distrust(own, &installed)),
        _ => {}
    }
    faults
}

fn can_run(program: &str) -> bool {
    let path = std::env::var_os("PATH").filter(|_| !program.contains('/')).unwrap_or_default();
    let mut places = std::env::split_paths(&path).map(|folder| folder.join(program));
    places.any(|file| {
        file.is_file() && rustix::fs::access(&file, rustix::fs::Access::EXEC_OK).is_ok()
    })
}

/// The longest entry that covers the folder decides. A project's own settings have no say.
fn gemini_trusts_this_folder() -> bool {
    let user = Host::Gemini.user_file().unwrap_or_default();
    let read =
        |file| HostSettings::read(Host::Gemini, file).map(|it| it.value()).unwrap_or_default();
    let (folders, here) =
        (read(user.with_file_name("trustedFolders.json")), std::env::current_dir());
    let covers = |(folder, level): &(&String, &Value)| {
        let folder = Path::new(folder).ancestors().nth(usize::from(*level == "TRUST_PARENT"));
        let real = folder.and_then(|folder| folder.canonicalize().ok());
        real.is_some_and(|real| here.as_ref().is_ok_and(|here| here.starts_with(real)))
    };
    let entries = folders.as_object().into_iter().flatten().filter(covers);
    let level =
        entries.max_by_key(|(folder, _)| folder.len()).and_then(|(_, level)| level.as_str());
    matches!(level, Some("TRUST_FOLDER" | "TRUST_PARENT"))
        || read(user)["security"]["folderTrust"]["enabled"] == false
}

/// Codex skips, without a word, a hook that the user has not trusted just as it is now written.
fn distrust(own: &HostSettings, installed: &[Installed]) -> Option<String> {
    let user = Host::Codex.user_file().unwrap_or_default();
    let read = |beside: &Path| {
        let text = read_text(&beside.with_file_name("config.toml"), limits::MAX_FILE_BYTES).ok()?;
        toml::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok()
    };
    let config = read(&user).unwrap_or_default();
    let switch = |config: &Value| config["features"]["hooks"].as_bool();
    if read(&own.file).as_ref().and_then(switch).or(switch(&config)) == Some(false) {
        return Some("`features.hooks` in Codex's config.toml turns it off".into());
    }
    let level = |folder: &Path| config["projects"][folder.to_str()?]["trust_level"].as_str();
    if own.file != user && own.file.ancestors().find_map(level) != Some("trusted") {
        return Some(
            "Codex doesn't trust this project, and so skips its hooks: start it here and say yes"
                .into(),
        );
    }
    let spellings = [own.file.clone(), own.file.canonicalize().unwrap_or_default()];
    let is_trusted = |hook: &Installed| {
        let (event, (group, index)) = (snake_case(&hook.event), hook.place);
        let mut identity = json!({ "event_name": event, "hooks": [hook.handler] });
        if let Some(handler) = identity["hooks"][0].as_object_mut() {
            handler.entry("async").or_insert(false.into());
            handler.entry("timeout").or_insert(Host::Codex.usual_timeout().as_secs().into());
        }
        if let Some(matcher) =
            hook.matcher.as_ref().filter(|_| hook.stage != Some(HookStage::Prompt))
        {
            identity["matcher"] = matcher.as_str().into();
        }
        identity.sort_all_objects();
        let hash = format!("sha256:{}", digest(&identity.to_string()));
        spellings.iter().any(|file: &PathBuf| {
            let state =
                &config["hooks"]["state"][format!("{}:{event}:{group}:{index}", file.display())];
            state["trusted_hash"] == hash && state["enabled"] != false
        })
    };
    (!installed.iter().all(is_trusted)).then(|| {
        "Codex skips a hook until you trust it: start it here, and do so under /hooks".into()
    })
}

fn snake_case(name: &str) -> String {
    let letters =
        name.chars().flat_map(|c| c.is_ascii_uppercase().then_some('_').into_iter().chain([c]));
    String::from_iter(letters).trim_start_matches('_').to_ascii_lowercase()
}
