//! Making a program that knows nothing of opgate obey its session. This is the core of
//! `opgate run`.
//!
//! The supervisor goes by the *mark* of the session's state, which says what an agent does in that
//! state, so it works with the ops of any policy. It suspends the program's processes while the
//! mark is `waits`, sends them SIGTERM on `drains`, and kills them on `aborts`. It *witnesses* an
//! op (confirms it to the plane) only once the processes have really done what the op asks.

use std::time::Duration;

use super::process::{Exit, Supervisor};
use super::watcher::SessionWatcher;
use super::{HostError, hook};
use crate::control::service::{
    self, Delivery, LogFilter, Loop, PendingOps, Selector, SessionStatus,
};
use crate::engine::policy::Mark;

/// The longest that an event loop sleeps before it checks the supervisor's deadlines.
pub(super) const EVENT_LOOP_TICK: Duration = Duration::from_millis(50);

/// How a supervised program came to its end.
#[derive(Debug)]
pub(crate) struct RunOutcome {
    pub exit: Exit,
    /// The session as it was when the last process had gone.
    pub status: SessionStatus,
}

/// Who witnesses a drain.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DrainWitness {
    /// The supervisor does, because it carried out the drain by ending the processes.
    Supervisor,
    /// The agent's own loop does. A drain that the loop never witnessed ends as `undelivered`.
    AgentLoop,
}

/// What the supervisor needs of the session's latest status.
struct SessionView {
    mark: Mark,
    /// Whether an agent's loop has attached. It then takes holds and drains itself.
    has_agent_loop: bool,
    pending_ops: PendingOps,
}

/// Supervises the program until its whole process tree is gone, and then ends the session.
pub(crate) fn supervise(
    mut supervisor: Supervisor,
    session: &Loop,
) -> Result<RunOutcome, HostError> {
    let mut watcher = SessionWatcher::start(session)?;
    let mut latest_view = None;

    let exit = loop {
        let [has_update] = supervisor.poll([Some(watcher.interest())], EVENT_LOOP_TICK)?;
        if let Some(exit) = supervisor.exit() {
            break exit;
        }

        if has_update && let Some(status) = watcher.take_latest()? {
            latest_view = Some(SessionView {
                mark: status.mark,
                has_agent_loop: status.attached,
                pending_ops: status.pending.into(),
            });
        }
        if let Some(view) = &mut latest_view {
            enforce_mark(&mut supervisor, session, view)?;
        }
    };

    let status = session.status()?;
    let drain_witness =
        if status.attached { DrainWitness::AgentLoop } else { DrainWitness::Supervisor };
    end_session(session, &status, drain_witness)?;
    Ok(RunOutcome { exit, status })
}

/// Brings the processes into line with the session. It is called on every tick, so each step must
/// be safe to repeat.
fn enforce_mark(
    supervisor: &mut Supervisor,
    session: &Loop,
    view: &mut SessionView,
) -> Result<(), HostError> {
    match view.mark {
        Mark::Aborts => supervisor.terminate()?,
        // No op reaches a session that has ended, so nothing may go on running under it.
        Mark::Final => supervisor.terminate_after(supervisor.grace())?,
        _ if view.has_agent_loop => supervisor.thaw()?,
        Mark::Drains => supervisor.request_exit()?,
        Mark::Waits | Mark::Runs => freeze_or_thaw(supervisor, session, view)?,
    }
    Ok(())
}

/// Carries out holds and resumes, and witnesses them.
fn freeze_or_thaw(
    supervisor: &mut Supervisor,
    session: &Loop,
    view: &mut SessionView,
) -> Result<(), HostError> {
    // A hold that has already been resumed is still carried out, so that its witness is true.
    let has_pending_hold = view.pending_ops.iter().any(|op| op.enters(Mark::Waits));
    if (view.mark == Mark::Waits || has_pending_hold) && !supervisor.is_freeze_confirmed() {
        // A process of the tree that was frozen while writing would lock everyone out of the store.
        let mut freeze_result = Ok(());
        session.service().while_locked(session.id(), || freeze_result = supervisor.freeze())?;
        freeze_result?;
    }

    if view.mark == Mark::Runs {
        supervisor.thaw()?;
    } else if !supervisor.is_freeze_confirmed() {
        return Ok(());
    }

    // An op whose witness fails stays pending, and is witnessed again on the next tick.
    let _ = view.pending_ops.witness_where(session, is_hold_or_resume);
    Ok(())
}

fn is_hold_or_resume(op: &Delivery) -> bool {
    (op.left == Mark::Waits) != (op.entered == Mark::Waits)
}

/// Witnesses the op that stopped the session, if one did, and ends the session. Call it only once
/// every process is gone.
pub(crate) fn end_session(
    session: &Loop,
    status: &SessionStatus,
    drain_witness: DrainWitness,
) -> Result<(), service::Error> {
    let session = session.supervisor();
    if status.supervised {
        end_nested_sessions(&session)?;
    }

    let has_carried_out_stop = match status.mark {
        Mark::Aborts => true,
        Mark::Drains => drain_witness == DrainWitness::Supervisor,
        Mark::Runs | Mark::Waits | Mark::Final => false,
    };
    if has_carried_out_stop {
        let mut pending_ops = PendingOps::from(status.pending.clone());
        pending_ops.witness_where(&session, |op| op.enters(status.mark))?;
    }
    session.finish()
}

/// Ends the child sessions that the session's own agent started, with a nested `opgate run` or a
/// hook. Those programs were in the process tree, and may have been killed before they could end
/// their sessions.
fn end_nested_sessions(session: &Loop) -> Result<(), service::Error> {
    let service = session.service();
    let children = Selector { parent: Some(session.id().into()), ..Selector::default() };

    for child in service.sessions(children, false)? {
        let is_stopped_hook_session = child.mark.is_stopping() && hook::was_started_by_hook(&child);
        if !child.supervised && !is_stopped_hook_session {
            continue;
        }

        // A child that somebody else created with `--parent` runs outside this tree. A session's
        // first record names its creator.
        let creation = service.records(LogFilter::session(&child.session)).next().transpose()?;
        if creation.is_some_and(|record| record.envelope.sender == service.principal().name) {
            end_session(&service.agent(&child.session), &child, DrainWitness::AgentLoop)?;
        }
    }
    Ok(())
}
