//! `opgate hook` and its subcommands.
//!
//! `install`, `uninstall` and `doctor` are for people. `claude`, `codex` and `gemini` are what a
//! *host* (a coding agent's program) starts for each event. The work itself is in `host::hook`.

mod doctor;
mod event;
mod fail_closed;
mod install;
mod installed;

use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;

use super::live::{
    ConnectionArgs, NewSessionArgs, STORE_VARIABLE, enclosing_session, parse_duration,
};
use super::options::GlobalArgs;
use super::output::{CliError, CliResult};
use crate::host::hook::Host;
use crate::project;
pub(super) use fail_closed::report_usage_error;
pub(super) use installed::installed_policy;

/// The policy of a hook that is given none.
const DEFAULT_POLICY: &str = "std/coding-agent";
const MAX_WAIT: Duration = Duration::from_secs(86_400);

const EXAMPLE: &str = "Example:\n  opgate hook install claude\n  opgate hook doctor";

/// Put Claude Code, Codex or Gemini CLI under control, through its hooks
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    #[command(flatten)]
    live: ConnectionArgs,
    #[command(subcommand)]
    subcommand: HookCommand,
}

#[derive(clap::Subcommand)]
enum HookCommand {
    Install(install::InstallArgs),
    Uninstall(install::UninstallArgs),
    Doctor(doctor::DoctorArgs),
    /// Answer one event of Claude Code's, from standard input
    #[command(after_help = event::help_example(Host::Claude))]
    Claude(HookOptions),
    /// Answer one event of Codex CLI's, from standard input
    #[command(after_help = event::help_example(Host::Codex))]
    Codex(HookOptions),
    /// Answer one event of Gemini CLI's, from standard input
    #[command(after_help = event::help_example(Host::Gemini))]
    Gemini(HookOptions),
}

/// The options of the hook itself. `install` takes them too, and writes them into the host's
/// settings.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct HookOptions {
    /// Who answers for a call that needs a review
    #[arg(long, value_enum, default_value_t, value_name = "WHO")]
    review: Reviewer,
    /// How long a call may wait before it is refused [default: 9m, or 45s for a Gemini hook that
    /// `install` didn't write]
    #[arg(long, value_name = "DURATION", value_parser = parse_wait)]
    wait: Option<Duration>,
    #[command(flatten)]
    placement: NewSessionArgs,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Reviewer {
    /// The person at the host where it can ask, and otherwise the inbox
    #[default]
    Host,
    /// Whoever reads `opgate inbox`
    Inbox,
}

pub(super) fn run(Args { mut live, subcommand }: Args, global: &GlobalArgs) -> CliResult {
    // `opgate run` hands its agent the only token that reaches its session, in a variable. The
    // installed token file must not override that.
    if enclosing_session().is_some() {
        live.token_file = None;
    }

    match subcommand {
        HookCommand::Install(args) => install::install(args, &live, global),
        HookCommand::Uninstall(args) => install::uninstall(&args),
        HookCommand::Doctor(args) => doctor::run(&args),
        HookCommand::Claude(options) => Ok(event::run(Host::Claude, options, &live, global)),
        HookCommand::Codex(options) => Ok(event::run(Host::Codex, options, &live, global)),
        HookCommand::Gemini(options) => Ok(event::run(Host::Gemini, options, &live, global)),
    }
}

/// The files that a hook depends on, besides its policy and its store. An agent must leave them
/// alone, so they count among its session's `own_files`.
pub(super) fn protected_files(live: &ConnectionArgs) -> Vec<String> {
    let files = [std::env::current_exe().ok(), state_folder(live).ok()];
    files.into_iter().flatten().flat_map(|file| project::absolute_paths(&file)).collect()
}

/// The folder in which hooks keep what they know of conversations. It is `STORE-hooks` if the store
/// is a file, and otherwise lies in the user's state folder.
fn state_folder(live: &ConnectionArgs) -> Result<PathBuf, CliError> {
    for (variable, mut value) in live.child_environment()? {
        if variable == STORE_VARIABLE && Path::new(&value).is_absolute() {
            value.push("-hooks");
            return Ok(value.into());
        }
    }

    let user_folders = etcetera::choose_base_strategy()?;
    Ok(user_folders.state_dir().unwrap_or_else(|| user_folders.data_dir()).join("opgate/hooks"))
}

fn parse_wait(text: &str) -> Result<Duration, CliError> {
    let wait = parse_duration(text)?;
    if wait > MAX_WAIT {
        return Err("it is at most 1d".into());
    }
    Ok(wait)
}
