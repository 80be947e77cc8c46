//! Ending a session because its loop has finished.

use std::mem;

use super::submission::{OpOrigin, OpSubmission};
use super::unit_of_work::{SessionIndex, UnitOfWork};
use crate::control::plane::api::principal::Privilege;
use crate::control::plane::log::draft::RecordDraft;
use crate::control::plane::session::LoadedSession;
use crate::control::plane::{Error, Op, RecordKind};
use crate::engine::policy::{Action, Mark};

impl UnitOfWork<'_> {
    /// Ends a session. This does nothing if the session has ended, or if it has a supervisor and
    /// the caller is not that supervisor.
    pub(super) fn finish(&mut self, id: &str, claims_supervisor: bool) -> Result<(), Error> {
        let index = self.open_for(Privilege::Loop, id)?;
        let session = &self.sessions[index];
        let is_supervisor = claims_supervisor && session.may_be_supervised_by(self.principal);
        if session.has_ended() || (session.stored.supervised && !is_supervisor) {
            return Ok(());
        }

        if let Some(op) = finishing_op(session) {
            let response = self.submit_op(index, OpSubmission::new(&op, OpOrigin::Plane))?;
            if response.had_effect() {
                return Ok(());
            }
        }
        // The loop is gone, even if the policy has no op for that, refuses it, or is broken.
        self.end_without_op(index)
    }

    fn end_without_op(&mut self, index: SessionIndex) -> Result<(), Error> {
        let session = &mut self.sessions[index];
        let mark_before = session.mark();
        let mut draft = RecordDraft::new(RecordKind::Ended, "loop", "the session has ended");

        // Under a broken policy, the session moves to the final state that was stored with it.
        if session.engine_session.is_none()
            && let Some(final_state) = session.pinned.emergency_stop.final_state.clone()
        {
            draft.previous_state = Some(mem::replace(&mut session.stored.state, final_state));
            session.stored.saved_engine_session = None;
        }
        session.stored.mark = Some(Mark::Final);

        self.record(index, draft)?;
        self.clean_up_after_stop(index, mark_before)
    }
}

/// The policy's op that `does finish`, if it has one.
fn finishing_op(session: &LoadedSession) -> Option<Op> {
    let (policy, _) = session.engine()?;
    let definition = policy.ops.iter().find(|op| op.does == Some(Action::Finish))?;
    Some(Op::new(definition.name.as_str()))
}
