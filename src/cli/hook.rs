//! `opgate hook`.

mod doctor;
mod event;
mod install;
mod installed;

use std::path::PathBuf;
use std::time::Duration;

use etcetera::BaseStrategy;

use super::live::{Live, Placement, STORE, enclosing_session, parse_duration};
use super::options::Global;
use super::output::{Failure, Outcome};
use crate::host::hook::Host;
use crate::project;
pub(super) use event::misuse;
pub(super) use installed::policy_of;

/// Put Claude Code, Codex or Gemini CLI under control, through its hooks
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    #[command(flatten)]
    live: Live,
    #[command(subcommand)]
    action: Action,
}

const EXAMPLE: &str = "Example:\n  opgate hook install claude\n  opgate hook doctor";
/// The policy of a hook that is given none.
const BUILT_IN: &str = "std/coding-agent";

#[derive(clap::Subcommand)]
enum Action {
    Install(install::Install),
    Uninstall(install::Uninstall),
    Doctor(doctor::Args),
    /// Answer one event of Claude Code's, from standard input
    #[command(after_help = event::example(Host::Claude))]
    Claude(Options),
    /// Answer one event of Codex CLI's, from standard input
    #[command(after_help = event::example(Host::Codex))]
    Codex(Options),
    /// Answer one event of Gemini CLI's, from standard input
    #[command(after_help = event::example(Host::Gemini))]
    Gemini(Options),
}

/// How the hook behaves.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct Options {
    /// Who answers for a call that needs a review
    #[arg(long, value_enum, default_value_t, value_name = "WHO")]
    review: Reviewer,
    /// How long a call may wait before it is refused [default: 9m, or 45s for a Gemini hook that
    /// `install` didn't write]
    #[arg(long, value_name = "DURATION", value_parser = parse_wait)]
    wait: Option<Duration>,
    #[command(flatten)]
    placement: Placement,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Reviewer {
    /// The person at the host where it can ask, and otherwise the inbox
    #[default]
    Host,
    /// Whoever reads `opgate inbox`
    Inbox,
}

pub(super) fn run(Args { mut live, action }: Args, global: &Global) -> Outcome {
    // `opgate run` hands its agent the one token that reaches its session.
    live.token_file = live.token_file.filter(|_| enclosing_session().is_none());
    match action {
        Action::Install(args) => install::install(args, &live, global),
        Action::Uninstall(args) => install::uninstall(&args),
        Action::Doctor(args) => doctor::run(&args),
        Action::Claude(options) => Ok(event::run(Host::Claude, options, &live, global)),
        Action::Codex(options) => Ok(event::run(Host::Codex, options, &live, global)),
        Action::Gemini(options) => Ok(event::run(Host::Gemini, options, &live, global)),
    }
}

/// Where hooks keep what they know of conversations: beside a store that is a file, and otherwise
/// in the user's state folder.
fn memory(live: &Live) -> Result<PathBuf, Failure> {
    let mut places = live.environment()?.into_iter();
    if let Some((_, mut store)) =
        places.find(|(name, place)| *name == STORE && PathBuf::from(place).is_absolute())
    {
        store.push("-hooks");
        return Ok(store.into());
    }
    let folders = etcetera::choose_base_strategy()?;
    Ok(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("opgate/hooks"))
}

/// What a hook rests on, besides its policy and its store, and an agent must leave alone.
pub(super) fn own_files(live: &Live) -> Vec<String> {
    let files = std::env::current_exe().into_iter().chain(memory(live));
    files.flat_map(|file| project::spellings(&file)).collect()
}

fn parse_wait(text: &str) -> Result<Duration, &'static str> {
    const LONGEST: Duration = Duration::from_secs(86_400);
    Some(parse_duration(text)?).filter(|wait| *wait <= LONGEST).ok_or("it is at most 1d")
}
