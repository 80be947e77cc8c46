//! Running the *target*, which is the command of an action that has passed.
//!
//! The target runs under a [`Supervisor`], which kills it and all that it has started if its
//! session is aborted or the user interrupts the run. No other op reaches it.

use std::ffi::OsString;
use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::json;

use super::report::{TargetExit, TargetOutput};
use crate::control::service::{self, Boundary, CancellationToken, Loop, PendingOps};
use crate::engine::policy::Landing;
use crate::host::process::{Exit, Supervisor};

/// How much of the target's output a report keeps.
const MAX_CAPTURED_BYTES: u64 = 1 << 20;
/// The longest pause between two looks at the target's session.
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(25);
/// The time between an interrupt and killing the target.
const INTERRUPT_GRACE: Duration = Duration::from_millis(250);
/// How long the end of the output may take to arrive, once every known process has been killed.
const OUTPUT_CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

type Variables = Vec<(&'static str, OsString)>;
type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// The settings for running targets.
pub(crate) struct TargetRunner<'a> {
    /// Returns the environment variables that make a command the agent of the given session.
    pub agent_variables: &'a dyn Fn(&str) -> Result<Variables, AnyError>,
    pub stdout: TargetStdout,
    /// Is cancelled when the user interrupts the run.
    pub interrupt: CancellationToken,
}

/// Where a target's standard output goes.
#[derive(Clone, Copy)]
pub(crate) enum TargetStdout {
    /// Into the report.
    Capture,
    /// Straight to this process's own standard output.
    Inherit,
}

/// Why a target was not run to its end.
#[derive(Debug, thiserror::Error)]
pub(super) enum TargetError {
    #[error("{0}")]
    Variables(#[source] AnyError),
    #[error("{0}")]
    System(#[from] io::Error),
    #[error("{0}")]
    Plane(#[from] service::Error),
    #[error("interrupted")]
    Interrupted,
    #[error("killed, because its session is {state}")]
    Aborted { state: String },
    #[error("it has exited, and left a process that holds its output open")]
    OutputHeldOpen,
}

impl TargetRunner<'_> {
    /// Runs the target to its end, and notes its exit code in the session's log.
    pub(super) fn run(
        &self,
        session: &Loop,
        program: &str,
        arguments: &[String],
    ) -> Result<TargetOutput, TargetError> {
        let mut command = Command::new(program);
        command.args(arguments);
        command.envs((self.agent_variables)(session.id()).map_err(TargetError::Variables)?);
        command.stdout(match self.stdout {
            TargetStdout::Capture => Stdio::piped(),
            TargetStdout::Inherit => Stdio::inherit(),
        });
        if self.interrupt.is_cancelled() {
            return Err(TargetError::Interrupted);
        }

        // Any error drops the supervisor, which kills the target. That is intended: a target that
        // can't be watched can't be stopped by an op either.
        let (mut supervisor, mut child) = Supervisor::start_without_launcher(&mut command)?;
        let capture = OutputCapture::start(child.stdout.take());
        let exit = self.wait_for_exit(session, &mut supervisor, &capture)?;

        // An action may be meant to start a service, so what the target leaves running stays,
        // unless the action was interrupted.
        if self.interrupt.is_cancelled() {
            supervisor.kill()?;
        } else {
            supervisor.detach();
        }

        let output = capture.finish()?;
        let exit_code = match exit {
            Exit::Code(code) => Some(i32::from(code)),
            Exit::Signal(_) => None,
        };
        session.note("target", json!({ "exit_code": exit_code }))?;

        let target_exit = TargetExit {
            exit_code,
            stdout_truncated: output.as_ref().is_some_and(|output| output.is_truncated),
            stdout: output.map(|output| output.text),
        };
        if exit_code == Some(0) {
            Ok(TargetOutput::Ok(target_exit))
        } else {
            Ok(TargetOutput::Failed(target_exit))
        }
    }

    /// Waits until the target has ended and all of its output has been read.
    fn wait_for_exit(
        &self,
        session: &Loop,
        supervisor: &mut Supervisor,
        capture: &OutputCapture,
    ) -> Result<Exit, TargetError> {
        let start = Instant::now();
        let mut interrupted_at = None;

        loop {
            // The pause starts short, so that a quick command is not slowed down.
            supervisor.poll([], (start.elapsed() / 4).min(MAX_POLL_INTERVAL))?;
            if let Some(exit) = supervisor.program_exit()
                && capture.is_complete()
            {
                return Ok(exit);
            }

            // Ctrl-C reaches the target too, so it gets a moment to clean up and exit by itself.
            if self.interrupt.is_cancelled()
                && interrupted_at.get_or_insert_with(Instant::now).elapsed() >= INTERRUPT_GRACE
            {
                return Err(TargetError::Interrupted);
            }

            let boundary = session.boundary(Landing::Immediate, Duration::ZERO)?;
            if boundary.mark.is_halted() {
                let state = boundary.state.clone();
                abort(session, supervisor, capture, boundary)?;
                return Err(TargetError::Aborted { state });
            }
        }
    }
}

/// Kills the target's processes, and then witnesses the op that asked for that.
fn abort(
    session: &Loop,
    supervisor: &mut Supervisor,
    capture: &OutputCapture,
    boundary: Boundary,
) -> Result<(), TargetError> {
    let had_exited = supervisor.program_exit().is_some();
    supervisor.kill()?;

    // Where the supervisor can't adopt orphans, one may have escaped it. An output that stays open
    // proves that, and the witness would then be false.
    if had_exited && !capture.completes_within(OUTPUT_CLOSE_TIMEOUT) {
        return Err(TargetError::OutputHeldOpen);
    }

    PendingOps::from(boundary.ops).witness_where(session, |op| op.entered == boundary.mark)?;
    Ok(())
}

/// The thread that reads the target's standard output, if that is a pipe.
struct OutputCapture {
    reader: Option<JoinHandle<io::Result<CapturedOutput>>>,
}

/// The start of the target's standard output.
struct CapturedOutput {
    text: String,
    is_truncated: bool,
}

impl OutputCapture {
    fn start(pipe: Option<impl Read + Send + 'static>) -> Self {
        Self { reader: pipe.map(|pipe| thread::spawn(|| read_to_limit(pipe))) }
    }

    /// Whether there is nothing more to read.
    fn is_complete(&self) -> bool {
        self.reader.as_ref().is_none_or(JoinHandle::is_finished)
    }

    fn completes_within(&self, timeout: Duration) -> bool {
        let start = Instant::now();
        while !self.is_complete() && start.elapsed() < timeout {
            thread::sleep(MAX_POLL_INTERVAL);
        }
        self.is_complete()
    }

    fn finish(self) -> io::Result<Option<CapturedOutput>> {
        self.reader.and_then(|reader| reader.join().ok()).transpose()
    }
}

/// Keeps the first [`MAX_CAPTURED_BYTES`]. It reads the rest too, so that the target never blocks.
fn read_to_limit(mut pipe: impl Read) -> io::Result<CapturedOutput> {
    let mut bytes = Vec::new();
    pipe.by_ref().take(MAX_CAPTURED_BYTES).read_to_end(&mut bytes)?;
    let dropped_bytes = io::copy(&mut pipe, &mut io::sink())?;

    let text = String::from_utf8_lossy(&bytes).into_owned();
    Ok(CapturedOutput { text, is_truncated: dropped_bytes > 0 })
}
