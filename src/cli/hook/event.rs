//! `opgate hook HOST`, which must end in a way that blocks the call whatever goes wrong.
//!
//! Exit status 2 with text on standard error is the one failure that all hosts block on.

use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGABRT, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::{BUILT_IN, Options, Reviewer, memory, own_files};
use crate::base::diagnostic::printable;
use crate::cli::live::{Live, enclosing_session};
use crate::cli::options::{Global, cwd_and_home};
use crate::cli::output::Failure;
use crate::host::Error;
use crate::host::hook::{EventHandler, HookEvent, HookStage, Host, Refused, Runs, Seats};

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
    shield(host, wait, || answer(host, Instant::now() + wait, options, live, global)).into()
}

/// Does `work`, and gives the status to exit with, however that ends.
fn shield(host: Host, wait: Duration, work: impl FnOnce() -> Result<(), Failure>) -> u8 {
    let answered = catch_unwind(AssertUnwindSafe(|| {
        guard(host, wait)?;
        work()
    }));
    match answered.unwrap_or_else(|_| Err("opgate has a bug; please report it".into())) {
        Ok(()) => 0,
        Err(failure) => fail(host, &failure.to_string()),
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

/// Sees to it that no hang, signal or abort, as on a full stack, ends in the host's own way.
fn guard(host: Host, wait: Duration) -> io::Result<()> {
    let always = Arc::new(AtomicBool::new(true));
    signal_hook::flag::register_conditional_shutdown(SIGABRT, 2, always)?;
    let (rope, mut bell) = UnixStream::pair()?;
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::low_level::pipe::register(signal, rope.try_clone()?)?;
    }
    bell.set_read_timeout(Some(wait + OVERTIME))?;
    let watchdog = move || {
        let why = match bell.read_exact(&mut [0]) {
            Ok(()) => "a signal ended the hook",
            Err(_) => "the event or the store did not answer in time",
        };
        std::process::exit(fail(host, why).into())
    };
    std::thread::Builder::new().spawn(watchdog).map(drop)
}

fn read(host: Host) -> Result<Option<(HookStage, HookEvent)>, String> {
    let event = HookEvent::read(host, io::stdin().lock())?;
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
    let memory = memory(live)?;
    let (refused, runs) = (Refused::new(&memory, &event), Runs::new(&memory, &event));
    let (prefers_inbox, home) = (review == Reviewer::Inbox, cwd_and_home().1);
    let visit = EventHandler {
        host,
        stage,
        event: &event,
        refused: &refused,
        home,
        prefers_inbox,
        deadline,
    };
    let id = placement.session.clone().unwrap_or_else(|| event.conversation.clone());
    let begin = || {
        let mut new = placement.session(global, global.load_policy(BUILT_IN)?);
        new.own_files.extend(own_files(live));
        new.fallback = live.defers_to_server(global)?;
        Ok(new)
    };
    let said = live.service().and_then(|service| {
        let around = enclosing_session();
        let seats = Seats::find(&service, (stage, &event), (&id, around.as_deref()), &runs, begin);
        seats.and_then(|seats| visit.answer(&seats)).map_err(|error| advise(&error).into())
    });
    if said.is_err() && stage == HookStage::BeforeTool {
        refused.add();
    }
    Ok(said?.map_or(Ok(()), |text| writeln!(io::stdout(), "{text}"))?)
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

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::process::Command;

    use super::*;

    const CRASH: &str = "OPGATE_TEST_CRASH";

    fn overflow(depth: u64) -> u64 {
        if black_box(depth) == u64::MAX { 0 } else { black_box(overflow(depth + 1)) + 1 }
    }

    /// It starts itself again, so as to see how a whole process ends.
    #[test]
    fn a_panic_or_a_full_stack_blocks_the_call() -> io::Result<()> {
        if let Ok(crash) = std::env::var(CRASH) {
            let status = shield(Host::Codex, Duration::from_secs(60), || {
                assert!(crash == "stack" && overflow(0) == 0);
                Ok(())
            });
            std::process::exit(status.into());
        }
        let name = std::thread::current().name().unwrap_or_default().to_owned();
        for (crash, said) in [("panic", "and so blocks it: opgate has a bug"), ("stack", "stack")] {
            let mut again = Command::new(std::env::current_exe()?);
            let output =
                again.args([&name, "--exact", "--nocapture"]).env(CRASH, crash).output()?;
            let is_said = String::from_utf8_lossy(&output.stderr).contains(said);
            assert!(output.status.code() == Some(2) && is_said, "{output:?}");
        }
        Ok(())
    }
}
