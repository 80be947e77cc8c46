//! Making a program that knows nothing of opgate obey its session, by the state's mark.

use std::time::Duration;

use super::process::{Exit, Supervisor};
use super::watcher::Watcher;
use super::{Error, hook};
use crate::control::service::{self, Delivery, LogFilter, Loop, Selector, SessionStatus};
use crate::engine::policy::Mark;

/// The longest wait between two looks at the keeper's deadlines.
pub(super) const TICK: Duration = Duration::from_millis(50);

/// How a supervised program came to its end.
#[derive(Debug)]
pub(crate) struct Ending {
    pub exit: Exit,
    /// The session, as it was when the last process had gone.
    pub status: SessionStatus,
}

/// Supervises the program until its whole tree is gone, and then ends the session.
pub(crate) fn supervise(mut keeper: Supervisor, session: &Loop) -> Result<Ending, Error> {
    let mut watcher = Watcher::start(session)?;
    let mut status = None;
    let exit = loop {
        let [has_news] = keeper.tend([watcher.interest()], TICK)?;
        if let Some(exit) = keeper.exit() {
            break exit;
        }
        if has_news {
            status = watcher.take()?.or(status);
        }
        if let Some(status) = &mut status {
            obey(&mut keeper, session, status)?;
        }
    };
    let status = session.service().status(session.id())?;
    conclude(session, &status, !status.attached)?;
    Ok(Ending { exit, status })
}

fn obey(keeper: &mut Supervisor, session: &Loop, status: &mut SessionStatus) -> Result<(), Error> {
    match status.mark {
        Mark::Aborts => Ok(keeper.end()?),
        // No op reaches a session that has ended, so nothing may go on running under it.
        Mark::Final => Ok(keeper.end_after(keeper.grace())?),
        _ if status.attached => Ok(keeper.thaw()?),
        Mark::Drains => Ok(keeper.ask_to_leave()?),
        Mark::Waits | Mark::Runs => park_or_wake(keeper, session, status),
    }
}

fn park_or_wake(
    keeper: &mut Supervisor,
    session: &Loop,
    status: &mut SessionStatus,
) -> Result<(), Error> {
    let must_park =
        status.mark == Mark::Waits || status.pending.iter().any(|op| op.enters(Mark::Waits));
    if must_park && !keeper.is_still() {
        // A process of the tree that was stopped while writing would lock everyone out of the store.
        let mut frozen = Ok(());
        session.service().while_locked(session.id(), || frozen = keeper.freeze())?;
        frozen?;
    }
    if status.mark == Mark::Runs {
        keeper.thaw()?;
    } else if !keeper.is_still() {
        return Ok(());
    }
    // A witness that the store refuses is given again at the next look.
    let is_ours = |op: &Delivery| (op.left == Mark::Waits) != (op.entered == Mark::Waits);
    status.pending.retain(|op| !is_ours(op) || session.witness(&op.id).is_err());
    Ok(())
}

/// With every process gone: witnesses the op that stopped the session, and ends it. `drained` says
/// whether a drain was this supervisor's to carry out.
pub(crate) fn conclude(
    session: &Loop,
    status: &SessionStatus,
    drained: bool,
) -> Result<(), service::Error> {
    let session = session.supervisor();
    let is_done = |op: &&Delivery| {
        op.enters(status.mark)
            && (status.mark == Mark::Aborts || (status.mark == Mark::Drains && drained))
    };
    if status.supervised {
        conclude_nested(&session)?;
    }
    status.pending.iter().filter(is_done).try_for_each(|op| session.witness(&op.id))?;
    session.finish()
}

/// The supervisors and hooks that the session's own agent started were in its tree, and may have been killed
/// before they could end their sessions.
fn conclude_nested(session: &Loop) -> Result<(), service::Error> {
    let service = session.service();
    let children = Selector { parent: Some(session.id().into()), ..Selector::default() };
    let is_gone = |child: &&SessionStatus| {
        let is_stopped = matches!(child.mark, Mark::Drains | Mark::Aborts);
        child.supervised || (is_stopped && child.labels.iter().any(|label| label == hook::LABEL))
    };
    for child in service.sessions(children, false)?.iter().filter(is_gone) {
        let creation = service.records(LogFilter::session(&child.session)).next().transpose()?;
        if creation.is_some_and(|record| record.envelope.sender == service.principal().name) {
            conclude(&service.agent(&child.session), child, false)?;
        }
    }
    Ok(())
}
