//! Taking checkpoints, and forking a child session that can start from one.
//!
//! A fork always has its parent's present state and vars. A checkpoint only gives the child's loop
//! something to resume from, so forking from an old one can't undo a later constraint.

use serde_json::json;

use super::unit_of_work::{SessionIndex, UnitOfWork};
use crate::control::plane::api::encoding::sha256_hex;
use crate::control::plane::api::principal::Privilege;
use crate::control::plane::log::draft::RecordDraft;
use crate::control::plane::session::LoadedSession;
use crate::control::plane::time::timestamp_from_millis;
use crate::control::plane::{Checkpoint, Error, Json, NewSession, ReasonCode, RecordKind, items};

/// The name of the item in which a child keeps the checkpoint that it was forked from.
const INHERITED_CHECKPOINT: &str = "";

/// A fork that has passed every check.
pub(super) struct PlannedFork {
    child: LoadedSession,
    /// The stored text of the checkpoint that the child starts from.
    checkpoint: Option<String>,
}

impl UnitOfWork<'_> {
    /// Stores a checkpoint for the op `op_id`, with the state that the loop handed over.
    pub(super) fn take_checkpoint(
        &mut self,
        index: SessionIndex,
        op_id: &str,
        loop_state: Option<&Json>,
    ) -> Result<(), Error> {
        let session = &self.sessions[index];
        let snapshot: Json = match session.engine() {
            Some((policy, engine_session)) => policy.save(engine_session).parse()?,
            None => Json::default(),
        };
        let checkpoint = Checkpoint {
            id: op_id.to_owned(),
            session: session.id.clone(),
            time: timestamp_from_millis(self.now),
            digest: sha256_hex(&format!("{snapshot}\n{}", loop_state.map_or("", Json::as_str))),
            snapshot,
            state: loop_state.cloned(),
        };
        self.put_item(index, items::CHECKPOINT, op_id, serde_json::to_string(&checkpoint)?);

        let mut draft =
            RecordDraft::new(RecordKind::Checkpoint, &checkpoint.digest, "a snapshot is kept");
        draft.id = Some(op_id.to_owned());
        draft.trigger = json!({ "op": op_id });
        self.record(index, draft)
    }

    /// Reads the checkpoint of an op, or without an id the one that the session was forked from.
    pub(super) fn read_checkpoint(
        &mut self,
        session: &str,
        op_id: Option<&str>,
    ) -> Result<Option<Checkpoint>, Error> {
        let index = self.open_for(Privilege::ReadSession, session)?;
        match self.item(index, items::CHECKPOINT, op_id.unwrap_or(INHERITED_CHECKPOINT))? {
            Some(text) => Ok(Some(serde_json::from_str(&text)?)),
            None => Ok(None),
        }
    }

    /// Checks an op that `does fork`. Its optional arguments are the child's `id`, and the id of a
    /// `checkpoint`.
    pub(super) fn plan_fork(
        &mut self,
        parent: SessionIndex,
        args: &Json,
    ) -> Result<PlannedFork, Error> {
        let mut checkpoint = None;
        if let Some(id) = args.string_member("checkpoint") {
            checkpoint = self.item(parent, items::CHECKPOINT, &id)?;
            if checkpoint.is_none() {
                let message = format!("the session has no checkpoint `{id}`");
                return Err(Error::refusal(ReasonCode::UnknownCheckpoint, message));
            }
        }

        let new = NewSession { id: args.string_member("id"), ..NewSession::default() };
        let child = self.validate_new(&new, Some(parent))?;
        Ok(PlannedFork { child, checkpoint })
    }

    /// Starts the child of a fork whose op has been accepted.
    pub(super) fn fork(&mut self, parent: SessionIndex, fork: PlannedFork) -> Result<(), Error> {
        let child = self.start_session(fork.child, Some(parent))?;
        if let Some(checkpoint) = fork.checkpoint {
            self.put_item(child, items::CHECKPOINT, INHERITED_CHECKPOINT, checkpoint);
        }
        Ok(())
    }
}
