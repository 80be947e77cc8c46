//! `opgate run`, and the options for starting a supervised program that `opgate mcp` shares.
//!
//! The command runs twice (see `host::process`). The process that the user started creates the
//! session and becomes the *launcher*. It starts the same command line again as the *supervisor*,
//! which runs the program.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::{Child, Command, ExitCode};
use std::time::Duration;

use super::hook;
use super::live::{ConnectionArgs, NewSessionArgs, enclosing_session, parse_duration};
use super::options::{CONTROL_POLICY, GlobalArgs};
use super::output::{CliError, CliResult};
use crate::base::diagnostic::printable;
use crate::control::service::{NewSession, Service, SessionStatus};
use crate::host::process::{self, Supervisor, SupervisorArgs, launch_supervisor};
use crate::host::supervise::{RunOutcome, supervise};
use crate::host::wording;

const MAX_GRACE: Duration = Duration::from_secs(3_600);
// The exit codes that shells give for a program that they can't start.
const EXIT_NOT_EXECUTABLE: u8 = 126;
const EXIT_NOT_FOUND: u8 = 127;

const EXAMPLE: &str = "Example:\n  opgate run --session build-7 --lane auth -- my-agent --task 7\n  \
    opgate send terminate build-7 --wait\n\n\
    Exit status: the program's own; 126 or 127 if it can't be started; 2 if its session can't.";

/// Run any program as a session that can be held, drained and terminated
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    #[command(flatten)]
    program: ProgramArgs,
}

/// A program to supervise, and the options for its session.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct ProgramArgs {
    #[command(flatten)]
    pub placement: NewSessionArgs,
    /// How long the program's processes have after SIGTERM, before SIGKILL
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = parse_grace)]
    grace: Duration,
    #[command(flatten)]
    pub live: ConnectionArgs,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

pub(super) fn run(Args { program }: Args, global: &GlobalArgs) -> CliResult {
    let service = program.live.connect_as_sender(None)?;
    match SupervisorArgs::from_env() {
        Some(supervisor_args) => run_as_supervisor(&program, &supervisor_args, &service),
        None => run_as_launcher(program, global, &service),
    }
}

fn run_as_launcher(program: ProgramArgs, global: &GlobalArgs, service: &Service) -> CliResult {
    // If nothing else names a policy, a coding agent gets that of the hook which is installed for
    // it.
    let mut global = global.clone();
    if !inherits_policy(&program.placement, &global) && !global.has_policy()? {
        global.policy = program.command.first().and_then(|name| hook::installed_policy(name));
    }

    let is_named = program.placement.session.is_some();
    let mut new_session = new_session(program.placement, &global)?;
    new_session.own_files.extend(hook::protected_files(&program.live));
    new_session.supervised = true;
    // A supervisor can count nothing but time. A loop that attaches later adds its own measures.
    new_session.measures = Some(Vec::new());

    let id = service.create(new_session)?.session;
    if !is_named && io::stderr().is_terminal() {
        print_notice(&format!("session {id}"));
    }

    let exit = launch_supervisor(&id)?;

    // The supervisor has ended the session already, unless it was killed or never started the
    // program.
    if let Err(error) = service.agent(&id).supervisor().finish() {
        print_notice(&format!("session {id} could not be ended: {error}"));
    }
    Ok(exit.mirror())
}

fn run_as_supervisor(
    program: &ProgramArgs,
    supervisor_args: &SupervisorArgs,
    service: &Service,
) -> CliResult {
    let session = service.agent(&supervisor_args.payload);
    let mut command = program.command_for(session.id())?;

    program.start_and_supervise(&mut command, supervisor_args, |supervisor, _child| {
        process::release_standard_streams()?;
        Ok(supervise(supervisor, &session)?)
    })
}

/// The settings of the session for a supervised program.
pub(super) fn new_session(
    placement: NewSessionArgs,
    global: &GlobalArgs,
) -> Result<NewSession, CliError> {
    let inherits_policy = inherits_policy(&placement, global);
    let has_chosen_policy = global.has_policy()?;

    let mut new_session = placement.into_new_session(global, global.load_policy(CONTROL_POLICY)?);
    new_session.fallback = !has_chosen_policy;
    if inherits_policy {
        new_session.policy = None;
    }
    Ok(new_session)
}

/// A child session takes its parent's policy and constraints, unless `--policy` is given.
fn inherits_policy(placement: &NewSessionArgs, global: &GlobalArgs) -> bool {
    global.policy.is_none() && (placement.parent.is_some() || enclosing_session().is_some())
}

impl ProgramArgs {
    /// Builds the program's command, with the variables that make it the agent of `session`.
    pub fn command_for(&self, session: &str) -> Result<Command, CliError> {
        let mut command = process::command_from_words(&self.command);
        command.envs(self.live.agent_environment(session)?);
        Ok(command)
    }

    /// Starts `command`, runs `event_loop` until all its processes are gone, and then ends this
    /// process as the program ended.
    pub fn start_and_supervise(
        &self,
        command: &mut Command,
        supervisor_args: &SupervisorArgs,
        event_loop: impl FnOnce(Supervisor, Child) -> Result<RunOutcome, CliError>,
    ) -> CliResult {
        let (supervisor, child) = match Supervisor::start(command, supervisor_args, self.grace) {
            Ok(started) => started,
            Err(error) => {
                print_notice(&format!(
                    "can't start `{}`: {error}",
                    command.get_program().display()
                ));
                let is_missing = error.kind() == io::ErrorKind::NotFound;
                let code = if is_missing { EXIT_NOT_FOUND } else { EXIT_NOT_EXECUTABLE };
                return Ok(ExitCode::from(code));
            }
        };

        let RunOutcome { exit, status } = event_loop(supervisor, child)?;
        if status.mark.is_stopping() {
            print_notice(&describe_stop(&status));
        }
        Ok(exit.mirror())
    }
}

pub(super) fn describe_stop(status: &SessionStatus) -> String {
    wording::session_stopped(&status.session, status.cause.as_deref())
}

/// Prints a line on standard error, since standard output is the program's. A failure is ignored,
/// because the terminal may have gone.
pub(super) fn print_notice(text: &str) {
    let _ = io::stderr().write_all(format!("opgate: {}\n", printable(text)).as_bytes());
}

fn parse_grace(text: &str) -> Result<Duration, CliError> {
    let grace = parse_duration(text)?;
    if grace > MAX_GRACE {
        return Err("it is at most 1h".into());
    }
    Ok(grace)
}
