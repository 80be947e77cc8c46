//! A loop attaching to its session, and taking ops at a boundary between two steps of its work.

use serde_json::json;

use super::unit_of_work::{SessionIndex, UnitOfWork};
use crate::control::plane::api::principal::Privilege;
use crate::control::plane::log::draft::RecordDraft;
use crate::control::plane::session::TURN_TOKENS_VAR;
use crate::control::plane::{Boundary, Error, Measure, RecordKind, SessionStatus, items};
use crate::engine::policy::{Landing, Mark};

impl UnitOfWork<'_> {
    /// Notes that a loop runs the session, and counts `measures`.
    pub(super) fn attach(
        &mut self,
        id: &str,
        measures: &[Measure],
    ) -> Result<SessionStatus, Error> {
        let index = self.open_for(Privilege::Loop, id)?;
        self.mark_attached(index, measures)?;
        Ok(self.sessions[index].status(self.principal, self.now))
    }

    /// Hands the loop the ops that land at `landing` or sooner.
    pub(super) fn boundary(&mut self, id: &str, landing: Landing) -> Result<Boundary, Error> {
        let index = self.open_for(Privilege::Loop, id)?;
        self.mark_attached(index, &[])?;

        // Any boundary but an immediate one lies between two turns.
        let session = &mut self.sessions[index];
        if landing != Landing::Immediate {
            session.end_turn();
        }
        let mut boundary = Boundary {
            ops: session.take_ops(landing, self.now),
            state: session.stored.state.clone(),
            mark: session.mark(),
            cause: session.stored.cause.clone(),
            undo: Vec::new(),
            max_tokens: session.numeric_var(TURN_TOKENS_VAR).map(i64::unsigned_abs),
        };
        if boundary.ops.iter().any(|op| op.enters(Mark::Drains)) {
            boundary.undo = self.undo_notes_newest_first(id)?;
        }

        // A loop on hold waits here for its next op. So does a thread that listens for an abort,
        // which asks for the immediate ops.
        let is_on_hold = boundary.mark == Mark::Waits;
        let is_listening = landing == Landing::Immediate && !boundary.mark.has_ended();
        if boundary.ops.is_empty() && (is_on_hold || is_listening) {
            self.wait_for_session(index, None);
        }
        Ok(boundary)
    }

    /// Writes a record, unless the session is attached already and gains no measure.
    fn mark_attached(&mut self, index: SessionIndex, measures: &[Measure]) -> Result<(), Error> {
        let stored = &mut self.sessions[index].stored;
        let gains_measure = stored.unmeasured.iter().any(|measure| measures.contains(measure));
        if stored.attached && !gains_measure {
            return Ok(());
        }

        stored.attached = true;
        stored.unmeasured.retain(|measure| !measures.contains(measure));

        let mut draft = RecordDraft::new(RecordKind::Attached, "loop", "a loop runs the session");
        draft.trigger = json!({ "measures": Measure::all_except(&stored.unmeasured) });
        self.record(index, draft)
    }

    fn undo_notes_newest_first(&mut self, session: &str) -> Result<Vec<String>, Error> {
        // A note's name is the number of its record, padded with zeros so that it sorts as text.
        let mut notes = self.rows.items(session, items::UNDO_NOTE)?;
        notes.sort_unstable_by(|(name, _), (other_name, _)| other_name.cmp(name));
        Ok(notes.into_iter().map(|(_, note)| note).collect())
    }
}
