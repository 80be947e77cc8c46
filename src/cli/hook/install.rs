//! `opgate hook install` and `opgate hook uninstall`.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use super::{DEFAULT_POLICY, HookOptions, Reviewer};
use crate::base::diagnostic::printable;
use crate::base::value::duration;
use crate::cli::live::{
    ConnectionArgs, NewSessionArgs, SERVER_VARIABLE, STORE_VARIABLE, enclosing_session,
};
use crate::cli::options::GlobalArgs;
use crate::cli::output::{self, CliError, CliResult};
use crate::host::hook::{Host, HostSettings};
use crate::project;

/// How long a call may wait without `--wait`. It suits every host, because `install` sets the
/// host's own timeout to match.
const DEFAULT_WAIT: Duration = Duration::from_secs(540);

/// Add the hook to a host's settings, and keep all else in the file
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate hook install claude --policy agent.opg --review inbox")]
pub(super) struct InstallArgs {
    #[command(flatten)]
    target: SettingsTarget,
    #[command(flatten)]
    options: HookOptions,
}

/// Take the hook out of a host's settings
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate hook uninstall claude --user")]
pub(super) struct UninstallArgs {
    #[command(flatten)]
    target: SettingsTarget,
}

/// Which settings file to change.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct SettingsTarget {
    /// The program that runs the agent
    #[arg(value_enum)]
    host: Host,
    /// Change your own settings, for every project [default: those of the project in this folder]
    #[arg(long)]
    user: bool,
}

pub(super) fn install(args: InstallArgs, live: &ConnectionArgs, global: &GlobalArgs) -> CliResult {
    let InstallArgs { target, options } = args;
    let host = target.host;
    let mut settings = target.read_settings()?;

    // A hook that can't work blocks every call, so the policy and the store are tried first.
    let mut policy_path = global.policy_path(DEFAULT_POLICY)?;
    let policy = project::load(&policy_path)?;
    live.connect()?;

    if project::built_in_name(&policy_path).is_none() {
        policy_path = std::path::absolute(policy_path)?;
    }
    let uses_server_policy = live.uses_server_policy(global)?;
    let hook_policy = if uses_server_policy { None } else { Some(policy_path.as_path()) };

    let wait = options.wait.unwrap_or(DEFAULT_WAIT);
    let command_line = hook_command_line(host, hook_policy, wait, options, live)?;
    settings.install(&command_line, wait)?;
    settings.save()?;

    let policy_name = match hook_policy {
        Some(path) => path.display().to_string(),
        None => "the server's policy".to_owned(),
    };
    print_line(&format!(
        "{} now asks opgate before each call, under {policy_name} ({}).",
        host.title(),
        settings.file.display()
    ))?;
    if !uses_server_policy && let Some(mismatch) = host.policy_mismatch(&policy) {
        print_line(&format!("But {mismatch}."))?;
    }
    print_line(&format!(
        "{}. `opgate hook doctor {}` checks it.",
        target.next_step(),
        host.name()
    ))?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn uninstall(args: &UninstallArgs) -> CliResult {
    let mut settings = args.target.read_settings()?;

    let was_installed = settings.uninstall()?;
    if was_installed {
        settings.save()?;
        print_line(&format!("The hook is out of {}.", settings.file.display()))?;
    } else {
        print_line(&format!("{} has no hook of opgate's.", settings.file.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}

impl SettingsTarget {
    /// Reads the file. An agent is refused, because it could otherwise take out its own hook.
    fn read_settings(&self) -> Result<HostSettings, CliError> {
        if let Some(session) = enclosing_session() {
            let message =
                format!("this runs as the agent of `{session}`, which can't change hooks");
            return Err(message.into());
        }

        let file = if self.user {
            self.host.user_file().ok_or("there is no home folder")?
        } else {
            self.host.project_file(&std::env::current_dir()?)
        };
        Ok(HostSettings::read(self.host, file)?)
    }

    /// What the user must do before the host runs the new hook.
    fn next_step(&self) -> &'static str {
        match self.host {
            Host::Claude if self.user => "Start it anew, and its session shows in `opgate ps`",
            Host::Claude => {
                "Start it anew in this very folder, and its session shows in `opgate ps`"
            }
            Host::Codex => {
                "Codex skips a hook until you trust it: start it, and do so under /hooks"
            }
            Host::Gemini => {
                "Start it anew in a folder that it trusts, and its session shows in `opgate ps`"
            }
        }
    }
}

/// Builds the command that the host is to start.
///
/// The command depends on neither the working folder nor the environment. The exception is a token
/// that is in no file of its own, because a settings file must never hold a secret.
fn hook_command_line(
    host: Host,
    policy: Option<&Path>,
    wait: Duration,
    options: HookOptions,
    live: &ConnectionArgs,
) -> Result<Vec<String>, CliError> {
    let mut words = vec![std::env::current_exe()?.into(), "hook".into(), host.name().into()];

    if let Some(policy) = policy {
        push_option(&mut words, "policy", policy);
    }
    if let Some(token_file) = &live.token_file {
        push_option(&mut words, "token-file", std::path::absolute(token_file)?);
    }
    push_store_or_server(&mut words, live)?;

    push_option(&mut words, "wait", duration::format(wait.as_millis().try_into()?));
    if options.review == Reviewer::Inbox {
        push_option(&mut words, "review", "inbox");
    }

    let NewSessionArgs { session, lane, wave, labels, parent } = options.placement;
    for (name, value) in [("session", session), ("lane", lane), ("wave", wave), ("parent", parent)]
    {
        if let Some(value) = value {
            push_option(&mut words, name, value);
        }
    }
    for label in labels {
        push_option(&mut words, "label", label);
    }

    let not_utf8 = |word: OsString| format!("{} is not UTF-8", word.display()).into();
    words.into_iter().map(|word| word.into_string().map_err(not_utf8)).collect()
}

fn push_store_or_server(words: &mut Vec<OsString>, live: &ConnectionArgs) -> Result<(), CliError> {
    for (variable, location) in live.child_environment()? {
        // An empty value only clears a variable.
        let option = match variable {
            STORE_VARIABLE if !location.is_empty() => "store",
            SERVER_VARIABLE if !location.is_empty() => "server",
            _ => continue,
        };

        if is_url_with_password(&location) {
            return Err("the URL's password would be written into the host's settings; \
                go through `opgate serve` and --server"
                .into());
        }
        push_option(words, option, location);
    }
    Ok(())
}

fn is_url_with_password(location: &OsStr) -> bool {
    let Some(url) = location.to_str().and_then(|text| url::Url::parse(text).ok()) else {
        return false;
    };
    url.password().is_some() || url.query_pairs().any(|(key, _)| key == "password")
}

/// Adds `--name value`. A value that begins with a dash is joined on with `=`, or it would be read
/// as another option.
fn push_option(words: &mut Vec<OsString>, name: &str, value: impl Into<OsString>) {
    let value = value.into();
    let mut option = OsString::from(format!("--{name}"));

    if value.as_encoded_bytes().starts_with(b"-") {
        option.push("=");
        option.push(value);
        words.push(option);
    } else {
        words.extend([option, value]);
    }
}

fn print_line(text: &str) -> io::Result<()> {
    let mut out = output::styled_stdout();
    writeln!(out, "{}", printable(text))?;
    out.flush()
}
