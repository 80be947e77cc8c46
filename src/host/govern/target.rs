//! Runs the command of an action that has passed, for as long as its session is not aborted.

use std::io::{self, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use super::Pipeline;
use super::report::{Ended, TargetOutput};
use crate::analysis::risk::{PipelineStage, StageError};
use crate::control::service::Loop;
use crate::engine::policy::{Landing, Mark};
use crate::host::process::kill_with_descendants;

/// The bytes of a command's output that a report keeps.
const MOST_KEPT: u64 = 1 << 20;
/// The longest pause between looks at the command and its session.
const LONGEST_PAUSE: Duration = Duration::from_millis(25);

type Fault = Box<dyn std::error::Error>;

pub(super) fn run(
    pipeline: &Pipeline,
    agent: &Loop,
    program: &str,
    arguments: &[String],
) -> Result<TargetOutput, StageError> {
    let mut command = Command::new(program);
    command.args(arguments).stdout(if pipeline.captures {
        Stdio::piped()
    } else {
        Stdio::inherit()
    });
    let failed =
        |why: &dyn std::fmt::Display| PipelineStage::Target.failed(format!("`{program}`: {why}"));
    command.envs((pipeline.environment)(agent.id()).map_err(|why| failed(&why))?);
    if pipeline.is_interrupted() {
        return Err(failed(&"interrupted"));
    }
    let mut child = command.spawn().map_err(|why| failed(&why))?;
    let reader = child.stdout.take().map(|pipe| thread::spawn(|| read_start(pipe)));
    let is_read = || reader.as_ref().is_none_or(thread::JoinHandle::is_finished);
    let status = watch(pipeline, agent, &mut child, is_read).map_err(|why| {
        // A command that can't be watched can't be stopped by an op, so it doesn't go on.
        let _ = kill(&mut child);
        failed(&why)
    })?;

    let kept = reader.and_then(|reader| reader.join().ok()).transpose();
    let (stdout, cut) = kept.map_err(|why| failed(&why))?.unzip();
    let ended = Ended { exit_code: status.code(), stdout, stdout_truncated: cut == Some(true) };
    let fact = json!({ "exit_code": ended.exit_code });
    agent.note("target", fact).map_err(|why| failed(&why))?;
    Ok(if status.success() { TargetOutput::Ok(ended) } else { TargetOutput::Failed(ended) })
}

/// Waits until the command has ended and its output `is_read`.
fn watch(
    pipeline: &Pipeline,
    agent: &Loop,
    child: &mut Child,
    is_read: impl Fn() -> bool,
) -> Result<ExitStatus, Fault> {
    let start = Instant::now();
    loop {
        if let Some(status) = child.try_wait()?.filter(|_| is_read()) {
            return Ok(status);
        }
        if pipeline.is_interrupted() {
            return Err("interrupted".into());
        }
        let boundary = agent.boundary(Landing::Immediate, Duration::ZERO)?;
        if matches!(boundary.mark, Mark::Aborts | Mark::Final) {
            if !kill(child)? {
                return Err("it has exited, and left a process that holds its output open".into());
            }
            let mut aborts = boundary.ops.iter().filter(|op| op.entered == boundary.mark);
            aborts.try_for_each(|op| agent.witness(&op.id))?;
            return Err(format!("killed, because its session is {}", boundary.state).into());
        }
        thread::sleep((start.elapsed() / 4).min(LONGEST_PAUSE));
    }
}

/// Says whether there was a command to kill. The id of one that has exited may be another's by now.
fn kill(child: &mut Child) -> io::Result<bool> {
    let is_running = child.try_wait()?.is_none();
    if is_running {
        kill_with_descendants(child)?;
    }
    Ok(is_running)
}

/// The start of what comes through `pipe`, and whether there was more.
fn read_start(mut pipe: impl Read) -> io::Result<(String, bool)> {
    let mut bytes = Vec::new();
    pipe.by_ref().take(MOST_KEPT).read_to_end(&mut bytes)?;
    let rest = io::copy(&mut pipe, &mut io::sink())?;
    Ok((String::from_utf8_lossy(&bytes).into_owned(), rest > 0))
}
