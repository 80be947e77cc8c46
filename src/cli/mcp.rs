//! `opgate mcp`.

use std::process::Stdio;

use super::live::{Placement, enclosing_session};
use super::options::{Global, cwd_and_home};
use super::output::{self, Failure, Outcome};
use super::run::{Launch, new_session, stopped, tell};
use crate::control::service::{Measure, NewSession, Principal, Service, SessionStatus};
use crate::engine::policy::Mark;
use crate::host::mcp::{Folders, Standing, relay};
use crate::host::process::{SupervisorArgs, stand_in_front};
use crate::host::supervise::conclude;

/// Gate the calls to an MCP server that speaks on its standard streams
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    #[command(flatten)]
    launch: Launch,
}

const EXAMPLE: &str = "Example, as the server's command in a client's settings:\n  \
    opgate mcp --policy /srv/files.opg --session files -- mcp-server-filesystem /srv/app\n\n\
    Exit status: the server's own; 1 if the session was stopped before it started.";

/// Marks the sessions that a gate began, whose ops a later gate may therefore take.
const LABEL: &str = "mcp";

pub(super) fn run(Args { launch }: Args, global: &Global) -> Outcome {
    let service = launch.live.sender(None)?;
    if let Some(errand) = SupervisorArgs::received() {
        let (standing, id): (Standing, String) = serde_json::from_str(&errand.note)?;
        let (cwd, home) = cwd_and_home();
        let folders = Folders::new(cwd, home, &launch.command);
        let mut server = launch.program(&id)?;
        server.stdin(Stdio::piped()).stdout(Stdio::piped());
        return launch.keep(&mut server, &errand, |keeper, server| {
            Ok(relay(keeper, server, &service.agent(&id), standing, folders)?)
        });
    }
    let (status, standing) = join(&service, launch.placement, global)?;
    let session = service.agent(&status.session);
    let is_stopped = match status.mark {
        Mark::Runs | Mark::Waits => false,
        Mark::Drains => standing != Standing::Guest,
        Mark::Aborts | Mark::Final => true,
    };
    if is_stopped {
        tell(&format!(
            "{}, so the server is not started; name another with --session",
            stopped(&status)
        ));
        if standing != Standing::Guest {
            conclude(&session, &status, true)?;
        }
        return Ok(output::status(false));
    }
    let exit = stand_in_front(&serde_json::to_string(&(standing, session.id()))?)?;
    if standing == Standing::Owner {
        session.supervisor().finish()?;
    }
    Ok(exit.mirror())
}

/// The session that this runs in, if nothing else is asked for; else the named one, or a new one.
fn join(
    service: &Service,
    mut placement: Placement,
    global: &Global,
) -> Result<(SessionStatus, Standing), Failure> {
    let Placement { session: name, lane, wave, labels, parent } = &placement;
    let asks_nothing = [name, lane, wave, parent].iter().all(|option| option.is_none())
        && labels.is_empty()
        && global.policy.is_none();
    if let Some(id) = enclosing_session().filter(|_| asks_nothing) {
        return Ok((service.status(&id)?, Standing::Guest));
    }
    placement.labels.push(LABEL.into());
    let new = new_session(placement, global)?;
    let (name, policy) = (new.id.clone(), new.policy.clone());
    let measures = Some(vec![Measure::Calls, Measure::Questions]);
    let new = NewSession { measures, supervised: name.is_none(), ..new };
    let status = match (service.create(new), name) {
        (Ok(status), None) => return Ok((status, Standing::Owner)),
        (Err(error), Some(name)) if error.reason() == Some("SESSION_EXISTS") => {
            let service = service.acting_as(Principal::agent(&name));
            let pinned = service.policy(&name)?;
            if policy.is_some_and(|policy| policy.bundle() != pinned.bundle()) {
                tell(&format!(
                    "session {name} keeps the policy that it began with, which is not this one"
                ));
            }
            service.status(&name)?
        }
        (created, _) => created?,
    };
    let is_a_gates = !status.supervised && status.labels.iter().any(|label| label == LABEL);
    Ok((status, if is_a_gates { Standing::Tenant } else { Standing::Guest }))
}
