//! How an op leaves the queue, and how its status is told afterwards.
//!
//! A queued op ends as `applied` when the loop gives its witness. It ends as `undelivered` when the
//! loop declines it or the session ends first. Only the second, rarer case leaves an item in the
//! store, so an accepted op that is neither queued nor marked has been applied.

use serde_json::json;

use super::unit_of_work::{SessionIndex, UnitOfWork};
use crate::control::plane::api::principal::Privilege;
use crate::control::plane::limits::MAX_CHECKPOINT_BYTES;
use crate::control::plane::log::draft::{Author, RecordDraft};
use crate::control::plane::session::stored::{DeclinedOp, QueuedOp};
use crate::control::plane::{Error, Json, OpStatus, RecordKind, Witness, items};
use crate::engine::policy::{Action, Mark};

impl UnitOfWork<'_> {
    /// Takes the loop's word on what it did with an op. A second witness for an op does nothing.
    pub(super) fn acknowledge(&mut self, id: &str, witness: &Witness) -> Result<(), Error> {
        let index = self.open_for(Privilege::Loop, id)?;
        let evidence = witness.evidence.as_ref();
        if evidence.is_some_and(|evidence| evidence.as_str().len() > MAX_CHECKPOINT_BYTES) {
            let message = format!("a witness carries at most {MAX_CHECKPOINT_BYTES} bytes");
            return Err(Error::malformed(message));
        }

        let session = &self.sessions[index];
        let Some(position) = session.queue_position(&witness.op)? else {
            return Ok(());
        };

        // A process that reports its own abort is evidently still running. Where there is a
        // supervisor, only its word counts.
        let is_abort = session.stored.queue[position].enters(Mark::Aborts);
        let is_supervisor = witness.supervisor && session.may_be_supervised_by(self.principal);
        if is_abort && session.stored.supervised && !is_supervisor {
            return Ok(());
        }

        match &witness.declined {
            Some(explanation) => self.decline_op(index, position, explanation)?,
            None => self.mark_applied(index, position, evidence)?,
        }
        self.run_trips(index)
    }

    /// Takes the op at `position` out of the queue, as applied.
    pub(super) fn mark_applied(
        &mut self,
        index: SessionIndex,
        position: usize,
        evidence: Option<&Json>,
    ) -> Result<(), Error> {
        let op = self.sessions[index].stored.queue.remove(position);
        let is_checkpoint = op.action == Some(Action::Checkpoint);

        let action_taken = format!("witnessed: {}", op.witness);
        let mut draft = RecordDraft::new(RecordKind::Applied, &op.name, action_taken);
        draft.id = Some(op.id());
        draft.trigger = json!({ "witness": op.witness });
        // A checkpoint's evidence is the loop's whole state, which is kept as an item instead.
        if !is_checkpoint && let Some(evidence) = evidence {
            draft.trigger["evidence"] = evidence.value();
        }
        self.record(index, draft)?;

        if op.enters(Mark::Drains) {
            self.sessions[index].end_turn();
        }
        if is_checkpoint {
            self.take_checkpoint(index, &op.id(), evidence)?;
        }
        Ok(())
    }

    /// Puts on record that an op, which has left the queue, will never be applied.
    pub(super) fn mark_undelivered(
        &mut self,
        index: SessionIndex,
        op: &QueuedOp,
        explanation: &str,
    ) -> Result<(), Error> {
        let op_id = op.id();
        self.put_item(index, items::UNDELIVERED_OP, &op_id, String::new());

        let action_taken = format!("not applied: {explanation}");
        let mut draft = RecordDraft::new(RecordKind::Undelivered, &op.name, action_taken);
        draft.id = Some(op_id);
        if self.sessions[index].has_ended() {
            draft.author = Author::Engine;
        }
        self.record(index, draft)
    }

    /// Gives an op's status, and has the caller wait while the op is still queued.
    pub(super) fn watch_op_status(
        &mut self,
        session: &str,
        op_id: &str,
    ) -> Result<OpStatus, Error> {
        let index = self.open_for(Privilege::ReadSession, session)?;
        let status = self.op_status(index, op_id)?;
        if status == OpStatus::Accepted {
            self.wait_for_session(index, None);
        }
        Ok(status)
    }

    pub(super) fn op_status(
        &mut self,
        index: SessionIndex,
        op_id: &str,
    ) -> Result<OpStatus, Error> {
        let session = &self.sessions[index];
        if session.queue_position(op_id)?.is_some() {
            return Ok(OpStatus::Accepted);
        }

        // A trip may have ended the session during this very command, and then the marker is not
        // in the store yet.
        let may_have_just_ended = session.has_ended() && session.is_dirty;
        let is_undelivered = (may_have_just_ended
            && self.has_written_item(index, items::UNDELIVERED_OP, op_id))
            || self.item(index, items::UNDELIVERED_OP, op_id)?.is_some();
        Ok(if is_undelivered { OpStatus::Undelivered } else { OpStatus::Applied })
    }

    /// Takes the op at `position` out of the queue, because the loop can't carry it out.
    fn decline_op(
        &mut self,
        index: SessionIndex,
        position: usize,
        explanation: &str,
    ) -> Result<(), Error> {
        let session = &mut self.sessions[index];
        let op = session.stored.queue.remove(position);

        // The session stays in the state that the op led to, though the loop has not followed.
        // Remembering the op keeps a repetition of it from being reported as applied.
        if op.enters(session.mark()) {
            session.stored.declined_op = Some(DeclinedOp { name: op.name.clone(), id: op.id() });
        }
        self.mark_undelivered(index, &op, explanation)
    }
}
