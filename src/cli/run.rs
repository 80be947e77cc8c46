//! `opgate run`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::{Child, Command, ExitCode};
use std::time::Duration;

use super::hook;
use super::live::{Live, Placement, enclosing_session, parse_duration};
use super::options::{CONTROL, Global};
use super::output::{Failure, Outcome};
use crate::base::diagnostic::printable;
use crate::control::service::{NewSession, SessionStatus};
use crate::engine::policy::Mark;
use crate::host::process::{self, Supervisor, SupervisorArgs, stand_in_front};
use crate::host::supervise::{Ending, supervise};
use crate::host::wording;

/// Run any program as a session that can be held, drained and terminated
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    #[command(flatten)]
    launch: Launch,
}

const EXAMPLE: &str = "Example:\n  opgate run --session build-7 --lane auth -- my-agent --task 7\n  \
    opgate send terminate build-7 --wait\n\n\
    Exit status: the program's own; 126 or 127 if it can't be started; 2 if its session can't.";

/// A program to supervise, and its session.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Launch {
    #[command(flatten)]
    pub placement: Placement,
    /// How long its processes have after SIGTERM, before SIGKILL
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = parse_grace)]
    grace: Duration,
    #[command(flatten)]
    pub live: Live,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

pub(super) fn run(Args { launch }: Args, global: &Global) -> Outcome {
    let service = launch.live.sender(None)?;
    if let Some(errand) = SupervisorArgs::received() {
        let session = service.agent(&errand.note);
        return launch.keep(&mut launch.program(session.id())?, &errand, |keeper, _| {
            process::release_streams()?;
            Ok(supervise(keeper, &session)?)
        });
    }
    let is_named = launch.placement.session.is_some();
    let mut global = global.clone();
    if !inherits(&launch.placement, &global) && !global.has_policy()? {
        global.policy = launch.command.first().and_then(|program| hook::policy_of(program));
    }
    let mut new = new_session(launch.placement, &global)?;
    new.own_files.extend(hook::own_files(&launch.live));
    let new = NewSession { supervised: true, measures: Some(Vec::new()), ..new };
    let id = service.create(new)?.session;
    if !is_named && io::stderr().is_terminal() {
        tell(&format!("session {id}"));
    }
    let exit = stand_in_front(&id)?;
    // The keeper has done this, unless it was killed or never started the program.
    if let Err(error) = service.agent(&id).supervisor().finish() {
        tell(&format!("session {id} could not be ended: {error}"));
    }
    Ok(exit.mirror())
}

pub(super) fn new_session(placement: Placement, global: &Global) -> Result<NewSession, Failure> {
    let (inherits, fallback) = (inherits(&placement, global), !global.has_policy()?);
    let new = placement.session(global, global.load_policy(CONTROL)?);
    Ok(NewSession { policy: new.policy.filter(|_| !inherits), fallback, ..new })
}

/// Within another session, and with no `--policy`, it is a child with its parent's constraints.
fn inherits(placement: &Placement, global: &Global) -> bool {
    global.policy.is_none() && (placement.parent.is_some() || enclosing_session().is_some())
}

impl Launch {
    /// The program, set to act as the agent of `session`.
    pub fn program(&self, session: &str) -> Result<Command, Failure> {
        let mut program = process::command(&self.command);
        program.envs(self.live.environment_of(session)?);
        Ok(program)
    }

    /// Starts `program`, hands it to `watch`, and ends as it did.
    pub fn keep(
        &self,
        program: &mut Command,
        errand: &SupervisorArgs,
        watch: impl FnOnce(Supervisor, Child) -> Result<Ending, Failure>,
    ) -> Outcome {
        let (keeper, child) = match Supervisor::start(program, errand, self.grace) {
            Ok(started) => started,
            Err(error) => {
                tell(&format!("can't start `{}`: {error}", program.get_program().display()));
                return Ok(ExitCode::from(if error.kind() == io::ErrorKind::NotFound {
                    127
                } else {
                    126
                }));
            }
        };
        let Ending { exit, status } = watch(keeper, child)?;
        if matches!(status.mark, Mark::Drains | Mark::Aborts) {
            tell(&stopped(&status));
        }
        Ok(exit.mirror())
    }
}

pub(super) fn stopped(status: &SessionStatus) -> String {
    wording::stopped(&status.session, status.cause.as_deref())
}

/// Standard output is the program's, and standard error may have gone with the terminal.
pub(super) fn tell(text: &str) {
    let _ = io::stderr().write_all(format!("opgate: {}\n", printable(text)).as_bytes());
}

fn parse_grace(text: &str) -> Result<Duration, &'static str> {
    const LONGEST: Duration = Duration::from_secs(3_600);
    Some(parse_duration(text)?).filter(|grace| *grace <= LONGEST).ok_or("it is at most 1h")
}
