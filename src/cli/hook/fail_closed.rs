//! Making sure that a hook which goes wrong blocks the call.
//!
//! After nearly any failure of a hook, a host just runs the tool. Exit status 2 with text on
//! standard error is the one failure that all hosts block on. So every error, panic, signal and
//! hang is turned into that. The exception is an event that has nothing to block: there status 2
//! would tell a model that has finished to keep working, again and again, so the status is 1.

use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGABRT, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::base::diagnostic::printable;
use crate::cli::output::CliError;
use crate::host::hook::{EventError, HookEvent, Host};

/// How long the hook's own work may take, beyond the time for which a call may wait.
pub(super) const WORK_TIMEOUT: Duration = Duration::from_secs(10);

const EXIT_BLOCKING: u8 = 2;
const EXIT_NOT_BLOCKING: u8 = 1;
/// How much of an error's text is shown. A broken policy can have many diagnostics.
const MAX_MESSAGE_LINES: usize = 40;

/// Whether a failure must block. It must, until the event is known to be one where it must not.
static FAILURE_BLOCKS: AtomicBool = AtomicBool::new(true);

/// Runs `work`, and returns the status to exit with however that ends. `wait` is the time for which
/// a call may wait.
pub(super) fn run_fail_closed(
    host: Host,
    wait: Duration,
    work: impl FnOnce() -> Result<(), CliError>,
) -> u8 {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        start_watchdog(host, wait)?;
        work()
    }));

    match outcome {
        Ok(Ok(())) => 0,
        Ok(Err(failure)) => report_failure(host, &failure.to_string()),
        Err(_panic) => report_failure(host, "opgate has a bug; please report it"),
    }
}

/// Reads the event from standard input, and so settles whether a failure must block.
pub(super) fn read_event(host: Host) -> Result<Option<HookEvent>, EventError> {
    let event = HookEvent::read(host, io::stdin().lock())?;

    let can_block = event.as_ref().is_some_and(|event| event.stage.can_block());
    FAILURE_BLOCKS.store(can_block, Ordering::Relaxed);
    Ok(event)
}

/// Reports a command line that can't be parsed, for any of opgate's commands.
///
/// clap always exits with 2 for that. If the command is a hook that a host has started, the event
/// is read first, to find out whether 2 is the right status.
pub(in crate::cli) fn report_usage_error(error: &clap::Error) -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let is_named = |host: &Host| words.windows(2).any(|pair| pair == ["hook", host.name()]);
    let Some(host) = Host::ALL.into_iter().find(is_named) else { error.exit() };

    // clap also hands over `--help` as an error, and a person may have typed the command.
    if !error.use_stderr() || io::stdin().is_terminal() {
        error.exit();
    }

    if start_watchdog(host, Duration::ZERO).is_ok() {
        let _ = read_event(host);
    }
    report_failure(host, error.to_string().trim_start_matches("error: ")).into()
}

/// Starts a thread that ends the process with a proper failure on a signal, or if the hook takes
/// too long. Otherwise the host's own timeout would end the hook, and the host might then run the
/// tool.
fn start_watchdog(host: Host, wait: Duration) -> io::Result<()> {
    // A stack overflow aborts the process, and can't be caught as a panic.
    let always = Arc::new(AtomicBool::new(true));
    signal_hook::flag::register_conditional_shutdown(SIGABRT, EXIT_BLOCKING.into(), always)?;

    // The handlers write to a socket, so one read with a timeout waits for both causes.
    let (signal_writer, mut signal_reader) = UnixStream::pair()?;
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::low_level::pipe::register(signal, signal_writer.try_clone()?)?;
    }
    signal_reader.set_read_timeout(Some(wait + WORK_TIMEOUT))?;

    std::thread::Builder::new().spawn(move || {
        let cause = match signal_reader.read_exact(&mut [0]) {
            Ok(()) => "a signal ended the hook",
            Err(_) => "the event or the store did not answer in time",
        };
        std::process::exit(report_failure(host, cause).into())
    })?;
    Ok(())
}

/// Explains a failure on standard error, and returns the status to exit with.
fn report_failure(host: Host, cause: &str) -> u8 {
    let blocks = FAILURE_BLOCKS.load(Ordering::Relaxed);
    let consequence =
        if blocks { "could not judge this, and so blocks it" } else { "could not take this event" };
    let lines: Vec<_> = cause.trim_end().lines().take(MAX_MESSAGE_LINES).map(printable).collect();

    let name = host.name();
    let _ = writeln!(
        io::stderr(),
        "opgate {consequence}: {}\nA person can check the set-up with `opgate hook doctor {name}`, \
        or take it out with `opgate hook uninstall {name}`.",
        lines.join("\n"),
    );
    if blocks { EXIT_BLOCKING } else { EXIT_NOT_BLOCKING }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::process::Command;

    use super::*;

    /// Tells the test's child process how to crash: by `panic`, or by overflowing its `stack`.
    const CRASH_VARIABLE: &str = "OPGATE_TEST_CRASH";

    fn overflow_stack(depth: u64) -> u64 {
        if black_box(depth) == u64::MAX { 0 } else { black_box(overflow_stack(depth + 1)) + 1 }
    }

    /// The test runs itself again as a child process, in order to see how a whole process ends.
    #[test]
    fn a_panic_or_a_full_stack_blocks_the_call() -> io::Result<()> {
        if let Ok(crash) = std::env::var(CRASH_VARIABLE) {
            let status = run_fail_closed(Host::Codex, Duration::from_secs(60), || {
                assert!(crash == "stack" && overflow_stack(0) == 0);
                Ok(())
            });
            std::process::exit(status.into());
        }

        let test_name = std::thread::current().name().unwrap_or_default().to_owned();
        let cases = [("panic", "and so blocks it: opgate has a bug"), ("stack", "stack")];
        for (crash, expected_message) in cases {
            let output = Command::new(std::env::current_exe()?)
                .args([&test_name, "--exact", "--nocapture"])
                .env(CRASH_VARIABLE, crash)
                .output()?;

            let has_message = String::from_utf8_lossy(&output.stderr).contains(expected_message);
            assert!(output.status.code() == Some(2) && has_message, "{output:?}");
        }
        Ok(())
    }
}
