//! `opgate hook HOST`, which must end in a way that blocks the call whatever goes wrong.
//!
//! Exit status 2 with text on standard error is the one failure that all hosts block on.

use std::io::{self, IsTerminal, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use etcetera::BaseStrategy;

use super::{BUILT_IN, Options, Reviewer, defers_to_server};
use crate::cli::live::{Live, STORE, enclosing_session};
use crate::cli::options::{Global, cwd_and_home};
use crate::cli::output::Failure;
use crate::diagnostic::printable;
use crate::host::Error;
use crate::host::hook::{Event, Host, Refused, Seats, Stage, Visit};

/// How long the hook's own work may take, beyond a call's wait.
pub(super) const OVERTIME: Duration = Duration::from_secs(10);

/// Whether a failure must block. It does until the event is known to be one where it must not.
static BLOCKS: AtomicBool = AtomicBool::new(true);

pub(super) fn example(host: Host) -> String {
    format!(
        "Example:\n  opgate hook {} --policy agent.opg < event.json\n\n\
        Exit status: 0 with any answer; on an error 2, which blocks, or 1 where nothing is to be blocked.",
        host.name()
    )
}

pub(super) fn run(host: Host, options: Options, live: &Live, global: &Global) -> ExitCode {
    let wait = options.wait.unwrap_or(host.usual_wait());
    let answered = catch_unwind(AssertUnwindSafe(|| {
        guard(host, wait)?;
        answer(host, Instant::now() + wait, options, live, global)
    }));
    match answered.unwrap_or_else(|_| Err("opgate has a bug; please report it".into())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => fail(host, &failure.to_string()).into(),
    }
}

/// Ends a command line that can't be parsed. Its status 2 would tell a model that has finished to
/// keep working, again and again, so a hook first looks at its event.
pub(in crate::cli) fn misuse(error: &clap::Error) -> ExitCode {
    let words = Vec::from_iter(std::env::args_os().skip(1));
    let is_named = |host: &Host| words.windows(2).any(|pair| pair == ["hook", host.name()]);
    match Host::ALL.into_iter().find(is_named) {
        Some(host) if error.use_stderr() && !io::stdin().is_terminal() => {
            let _ = guard(host, Duration::ZERO).map(|()| read(host));
            fail(host, error.to_string().trim_start_matches("error: ")).into()
        }
        _ => error.exit(),
    }
}

/// Sees to it that neither a hang nor an abort, as on a full stack, ends in the host's own way.
fn guard(host: Host, wait: Duration) -> io::Result<()> {
    let always = Arc::new(AtomicBool::new(true));
    signal_hook::flag::register_conditional_shutdown(signal_hook::consts::SIGABRT, 2, always)?;
    let watchdog = move || {
        std::thread::sleep(wait + OVERTIME);
        std::process::exit(fail(host, "the event or the store did not answer in time").into())
    };
    std::thread::Builder::new().spawn(watchdog).map(drop)
}

fn read(host: Host) -> Result<Option<(Stage, Event)>, String> {
    let event = Event::read(host, io::stdin().lock())?;
    BLOCKS.store(event.as_ref().is_some_and(|(stage, _)| stage.can_block()), Ordering::Relaxed);
    Ok(event)
}

fn answer(
    host: Host,
    deadline: Instant,
    Options { review, placement, .. }: Options,
    live: &Live,
    global: &Global,
) -> Result<(), Failure> {
    let Some((stage, event)) = read(host)? else { return Ok(()) };
    let refused = Refused::new(&refused_folder(live)?, &event);
    let (prefers_inbox, home) = (review == Reviewer::Inbox, cwd_and_home().1);
    let visit =
        Visit { host, stage, event: &event, refused: &refused, home, prefers_inbox, deadline };
    let id = placement.session.clone().unwrap_or_else(|| event.conversation.clone());
    let begin = || {
        let mut new = placement.session(global, global.load_policy(BUILT_IN)?);
        new.own_files
            .extend(std::env::current_exe().iter().flat_map(|it| crate::project::spellings(it)));
        new.fallback = defers_to_server(live, global)?;
        Ok(new)
    };
    let said = live.service().and_then(|service| {
        let seats =
            Seats::find(&service, (stage, &event), (&id, enclosing_session().as_deref()), begin);
        seats.and_then(|seats| visit.answer(&seats)).map_err(|error| advise(&error).into())
    });
    if said.is_err() && stage == Stage::BeforeTool {
        refused.add();
    }
    Ok(said?.map_or(Ok(()), |text| writeln!(io::stdout(), "{text}"))?)
}

/// Beside a store that is a file, and otherwise in the user's state folder.
fn refused_folder(live: &Live) -> Result<PathBuf, Failure> {
    let mut places = live.environment()?.into_iter();
    if let Some((_, mut store)) =
        places.find(|(name, place)| *name == STORE && PathBuf::from(place).is_absolute())
    {
        store.push("-refused");
        return Ok(store.into());
    }
    let folders = etcetera::choose_base_strategy()?;
    Ok(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("opgate/refused"))
}

fn advise(error: &Error) -> String {
    match error {
        Error::Policy(why) => {
            format!("the policy can't be used; mend it until `opgate check` passes\n{why}")
        }
        Error::Plane(why) if why.reason() == Some("UNKNOWN_SESSION") => {
            format!("{why}\n`opgate run` and the hook must use the same store.")
        }
        other => other.to_string(),
    }
}

/// Says why, and gives the status to exit with.
fn fail(host: Host, why: &str) -> u8 {
    const MOST_LINES: usize = 40;
    let blocks = BLOCKS.load(Ordering::Relaxed);
    let lines = Vec::from_iter(why.trim_end().lines().take(MOST_LINES).map(printable));
    let _ = writeln!(
        io::stderr(),
        "opgate {}: {}\nA person can check the set-up with `opgate hook doctor {name}`, \
        or take it out with `opgate hook uninstall {name}`.",
        if blocks { "could not judge this, and so blocks it" } else { "could not take this event" },
        lines.join("\n"),
        name = host.name(),
    );
    1 + u8::from(blocks)
}
