//! `opgate mcp`.
//!
//! Like `opgate run`, the command runs twice. The launcher finds or creates the session, and the
//! supervisor starts the MCP server and relays its messages.

use std::process::Stdio;

use serde::{Deserialize, Serialize};

use super::live::{NewSessionArgs, enclosing_session};
use super::options::{GlobalArgs, cwd_and_home};
use super::output::{self, CliError, CliResult};
use super::run::{ProgramArgs, describe_stop, new_session, print_notice};
use crate::control::service::{self, Measure, ReasonCode, Service, SessionPolicy, SessionStatus};
use crate::engine::policy::{Mark, Policy};
use crate::host::mcp::{ServerFolders, SessionOwnership, relay};
use crate::host::process::{SupervisorArgs, launch_supervisor};
use crate::host::supervise::{DrainWitness, end_session};

/// The label of the sessions that a gate started. A later gate may take such a session's ops.
const MCP_LABEL: &str = "mcp";

const EXAMPLE: &str = "Example, as the server's command in a client's settings:\n  \
    opgate mcp --policy /srv/files.opg --session files -- mcp-server-filesystem /srv/app\n\n\
    Exit status: the server's own; 1 if the session was stopped before it started.";

/// Gate the calls to an MCP server that speaks on its standard streams
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    #[command(flatten)]
    program: ProgramArgs,
}

/// What the launcher tells the supervisor.
#[derive(Serialize, Deserialize)]
struct GatePayload {
    session: String,
    ownership: SessionOwnership,
}

/// The session in which a gate judges calls.
struct GateSession {
    status: SessionStatus,
    ownership: SessionOwnership,
}

pub(super) fn run(Args { program }: Args, global: &GlobalArgs) -> CliResult {
    let service = program.live.connect_as_sender(None)?;
    match SupervisorArgs::from_env() {
        Some(supervisor_args) => run_as_supervisor(&program, &supervisor_args, &service),
        None => run_as_launcher(program.placement, global, &service),
    }
}

fn run_as_launcher(placement: NewSessionArgs, global: &GlobalArgs, service: &Service) -> CliResult {
    let GateSession { status, ownership } = find_or_create_session(service, placement, global)?;
    let session = service.agent(&status.session);
    let takes_ops = ownership != SessionOwnership::Borrowed;

    // Another loop that is draining may still need the server in order to finish its turn.
    let is_stopped = status.mark.is_halted() || (status.mark == Mark::Drains && takes_ops);
    if is_stopped {
        let stop = describe_stop(&status);
        print_notice(&format!("{stop}, so the server is not started; name another with --session"));
        if takes_ops {
            end_session(&session, &status, DrainWitness::Supervisor)?;
        }
        return Ok(output::exit_code(false));
    }

    let payload = GatePayload { session: status.session, ownership };
    let exit = launch_supervisor(&serde_json::to_string(&payload)?)?;

    // The supervisor has ended the session already, unless it was killed or never started the
    // server.
    if ownership == SessionOwnership::Exclusive {
        session.supervisor().finish()?;
    }
    Ok(exit.mirror())
}

fn run_as_supervisor(
    program: &ProgramArgs,
    supervisor_args: &SupervisorArgs,
    service: &Service,
) -> CliResult {
    let GatePayload { session, ownership } = serde_json::from_str(&supervisor_args.payload)?;
    let (cwd, home) = cwd_and_home();
    let folders = ServerFolders::new(cwd, home, &program.command);

    let mut command = program.command_for(&session)?;
    command.stdin(Stdio::piped()).stdout(Stdio::piped());

    program.start_and_supervise(&mut command, supervisor_args, |supervisor, server| {
        Ok(relay(supervisor, server, &service.agent(&session), ownership, folders)?)
    })
}

/// Returns the session that this process runs in, if no option asks for another. Otherwise it
/// returns the session that `--session` names, or a new one.
fn find_or_create_session(
    service: &Service,
    mut placement: NewSessionArgs,
    global: &GlobalArgs,
) -> Result<GateSession, CliError> {
    if !has_session_options(&placement, global)
        && let Some(id) = enclosing_session()
    {
        let status = service.status(&id)?;
        return Ok(GateSession { status, ownership: SessionOwnership::Borrowed });
    }

    placement.labels.push(MCP_LABEL.into());
    let mut new_session = new_session(placement, global)?;
    new_session.measures = Some(vec![Measure::Calls, Measure::Questions]);

    let Some(name) = new_session.id.clone() else {
        new_session.supervised = true;
        let status = service.create(new_session)?;
        return Ok(GateSession { status, ownership: SessionOwnership::Exclusive });
    };

    let chosen_policy = new_session.policy.as_ref().map(SessionPolicy::compile).transpose()?;
    let status = match service.create(new_session) {
        Err(error) if error.code() == Some(ReasonCode::SessionExists) => {
            join_session(service, &name, chosen_policy.as_deref())?
        }
        result => result?,
    };

    let belongs_to_gates =
        !status.supervised && status.labels.iter().any(|label| label == MCP_LABEL);
    let ownership =
        if belongs_to_gates { SessionOwnership::Persistent } else { SessionOwnership::Borrowed };
    Ok(GateSession { status, ownership })
}

fn has_session_options(placement: &NewSessionArgs, global: &GlobalArgs) -> bool {
    let NewSessionArgs { session, lane, wave, labels, parent } = placement;
    [session, lane, wave, parent].iter().any(|option| option.is_some())
        || !labels.is_empty()
        || global.policy.is_some()
}

/// Returns the status of a session that exists, and warns if its policy is not the chosen one.
fn join_session(
    service: &Service,
    name: &str,
    chosen_policy: Option<&Policy>,
) -> Result<SessionStatus, service::Error> {
    let session = service.agent(name);
    let session_policy = session.policy()?;

    if chosen_policy.is_some_and(|policy| policy.digest() != session_policy.digest()) {
        print_notice(&format!(
            "session {name} keeps the policy that it began with, which is not this one"
        ));
    }
    session.status()
}
