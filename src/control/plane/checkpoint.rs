//! Snapshots, and children that start from them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::json::digest;
use super::live::{LoadedSession, timestamp};
use super::ops::Deed;
use super::principal::Privilege;
use super::record::{Draft, RecordKind};
use super::work::UnitOfWork;
use super::{Error, Json, NewSession};

pub(super) const CHECKPOINT: &str = "checkpoint";
/// The name under which a child keeps the checkpoint that it was forked from.
const INHERITED: &str = "";

/// A snapshot of a session and of its loop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Checkpoint {
    /// The id of the op that asked for it.
    pub id: String,
    /// The session that it is of.
    pub session: String,
    /// When it was taken.
    #[cfg_attr(feature = "server", schema(value_type = String, format = DateTime))]
    pub time: Timestamp,
    /// The SHA-256 of `snapshot`, a line feed and `state`. The log has it too.
    pub digest: String,
    /// The session's state, vars and usage.
    pub snapshot: Json,
    /// What the loop handed over.
    pub state: Option<Json>,
}

impl UnitOfWork<'_> {
    pub(super) fn take_checkpoint(
        &mut self,
        place: usize,
        id: &str,
        state: Option<&Json>,
    ) -> Result<(), Error> {
        let live = &self.sessions[place];
        let saved =
            live.judge().map(|(policy, session)| policy.save(session).parse()).transpose()?;
        let snapshot: Json = saved.unwrap_or_default();
        let checkpoint = Checkpoint {
            id: id.to_owned(),
            session: live.id.clone(),
            time: timestamp(self.now),
            digest: digest(&format!("{snapshot}\n{}", state.map_or("", Json::as_str))),
            snapshot,
            state: state.cloned(),
        };
        self.put_item(Some(place), CHECKPOINT, id, Some(serde_json::to_string(&checkpoint)?));
        let mut draft =
            Draft::new(RecordKind::Checkpoint, &checkpoint.digest, "a snapshot is kept");
        (draft.id, draft.trigger) = (Some(checkpoint.id.clone()), json!({ "op": id }));
        self.record(place, draft)
    }

    pub(super) fn checkpoint(
        &mut self,
        session: &str,
        id: Option<&str>,
    ) -> Result<Option<Checkpoint>, Error> {
        let place = self.open_for(Privilege::Look, session)?;
        let kept = self.item(place, CHECKPOINT, id.unwrap_or(INHERITED))?;
        Ok(kept.map(|text| serde_json::from_str(&text)).transpose()?)
    }

    pub(super) fn plan_fork(&mut self, place: usize, args: &Json) -> Result<Deed, Error> {
        let checkpoint = match args.text_member("checkpoint") {
            Some(id) => Some(self.item(place, CHECKPOINT, &id)?.ok_or_else(|| {
                Error::refused(
                    "UNKNOWN_CHECKPOINT",
                    format!("the session has no checkpoint `{id}`"),
                )
            })?),
            None => None,
        };
        let new = NewSession { id: args.text_member("id"), ..NewSession::default() };
        Ok(Deed::Fork(Box::new(self.conceive(&new, Some(place))?), checkpoint))
    }

    pub(super) fn fork(
        &mut self,
        parent: usize,
        child: LoadedSession,
        checkpoint: Option<String>,
    ) -> Result<(), Error> {
        let child = self.begin(child, Some(parent))?;
        if checkpoint.is_some() {
            self.put_item(Some(child), CHECKPOINT, INHERITED, checkpoint);
        }
        Ok(())
    }
}
