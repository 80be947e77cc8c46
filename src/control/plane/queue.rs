//! Accepted ops on their way to the loop.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::live::{LoadedSession, is_default, timestamp};
use super::principal::Privilege;
use super::record::{Draft, RecordKind};
use super::work::UnitOfWork;
use super::{Error, Json};
use crate::engine::policy::{Action, Landing, Mark};

/// The kind of item that marks an op as never applied.
const UNDELIVERED: &str = "undelivered";

/// An accepted op, as the loop is handed it. Its arguments are data, and never another op.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Delivery {
    /// Its id within the session.
    pub id: String,
    /// The op's name.
    pub op: String,
    /// Its arguments, as an object.
    pub args: Json,
    /// When it lands.
    pub at: Landing,
    /// The name of its witness.
    pub witness: String,
    /// What it asks of the runtime.
    pub does: Option<Action>,
    /// The mark of the state that it left.
    pub left: Mark,
    /// The mark of the state that it led to.
    pub entered: Mark,
    /// Who sent it.
    pub sender: String,
    /// In which role. A trip's is `engine`.
    pub role: String,
    /// The reason of the trip that sent it.
    pub reason: Option<String>,
    /// When it was accepted.
    #[cfg_attr(feature = "server", schema(value_type = String, format = DateTime))]
    pub accepted: Timestamp,
    /// Whether a boundary has handed it out before, perhaps to a loop that then crashed.
    pub taken: bool,
    /// Whether it has waited 5 seconds if it is immediate, and otherwise 2 minutes.
    pub overdue: bool,
}

/// What has become of an accepted op.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum OpStatus {
    /// The session has changed, and the loop has yet to give its witness.
    Accepted,
    /// The loop gave its witness, or the op needs none.
    Applied,
    /// The session ended first, or its loop declined the op.
    Undelivered,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Queued {
    pub number: u64,
    pub op: String,
    pub args: Json,
    pub at: Landing,
    pub witness: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub does: Option<Action>,
    pub left: Mark,
    pub entered: Mark,
    pub sender: String,
    pub role: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub accepted: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub taken: bool,
    /// When the loop first made a call with this op waiting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_over: Option<i64>,
}

impl OpStatus {
    /// Its word in JSON.
    pub fn name(self) -> &'static str {
        ["accepted", "applied", "undelivered"][self as usize]
    }
}

impl Delivery {
    /// Whether it moved the session into a state with this mark.
    pub fn enters(&self, mark: Mark) -> bool {
        self.entered == mark && self.left != mark
    }
}

pub(super) fn op_id(number: u64) -> String {
    format!("o-{number}")
}

impl Queued {
    pub fn delivery(&self, now: i64) -> Delivery {
        let patience = if self.at == Landing::Immediate { 5_000 } else { 120_000 };
        Delivery {
            id: op_id(self.number),
            op: self.op.clone(),
            args: self.args.clone(),
            at: self.at,
            witness: self.witness.clone(),
            does: self.does,
            left: self.left,
            entered: self.entered,
            sender: self.sender.clone(),
            role: self.role.clone(),
            reason: self.reason.clone(),
            accepted: timestamp(self.accepted),
            taken: self.taken,
            overdue: now - self.accepted >= patience,
        }
    }

    pub fn enters(&self, mark: Mark) -> bool {
        self.entered == mark && self.left != mark
    }

    /// Stops come first and prose last. The rest keep their order.
    fn rank(&self) -> u8 {
        match self.does {
            _ if self.enters(Mark::Aborts) => 0,
            _ if self.enters(Mark::Drains) => 1,
            Some(Action::Steer) => 3,
            _ => 2,
        }
    }
}

impl LoadedSession {
    /// Hands out the ops that land at `point`, which stay queued until they are witnessed.
    pub(super) fn take(&mut self, point: Landing, now: i64) -> Vec<Delivery> {
        let mut taken = Vec::new();
        // Only a stop overtakes a change of mark: a loop must never wake before it has parked.
        let mut move_waits = false;
        for queued in &mut self.body.queue {
            let (rank, moves) = (queued.rank(), queued.left != queued.entered);
            if queued.at > point || (move_waits && moves && rank > 1) {
                move_waits |= moves;
                continue;
            }
            taken.push((rank, queued.delivery(now)));
            self.changed |= !std::mem::replace(&mut queued.taken, true);
        }
        taken.sort_by_key(|(rank, _)| *rank);
        taken.into_iter().map(|(_, delivery)| delivery).collect()
    }

    /// The place in the queue of an op that has been accepted, unless it has left it.
    pub(super) fn queued(&self, id: &str) -> Result<Option<usize>, Error> {
        let number = id.strip_prefix("o-").and_then(|digits| digits.parse().ok());
        match number.filter(|number| (1..=self.body.ops).contains(number) && op_id(*number) == id) {
            Some(number) => Ok(self.body.queue.iter().position(|queued| queued.number == number)),
            None => {
                let message = format!("session `{}` has accepted no op `{id}`", self.id);
                Err(Error::refused("UNKNOWN_OP_ID", message))
            }
        }
    }
}

impl UnitOfWork<'_> {
    pub(super) fn await_fate(&mut self, session: &str, op: &str) -> Result<OpStatus, Error> {
        let place = self.open_for(Privilege::Look, session)?;
        let fate = self.fate(place, op)?;
        if fate == OpStatus::Accepted {
            self.wait_on(place, None);
        }
        Ok(fate)
    }

    pub(super) fn fate(&mut self, place: usize, op: &str) -> Result<OpStatus, Error> {
        if self.sessions[place].queued(op)?.is_some() {
            return Ok(OpStatus::Accepted);
        }
        let is_marked =
            self.has_put(place, UNDELIVERED, op) || self.item(place, UNDELIVERED, op)?.is_some();
        Ok(if is_marked { OpStatus::Undelivered } else { OpStatus::Applied })
    }

    /// Puts on record that an op, which has left the queue, will never be applied.
    pub(super) fn drop_op(
        &mut self,
        place: usize,
        queued: &Queued,
        why: &str,
    ) -> Result<(), Error> {
        let id = op_id(queued.number);
        self.put_item(Some(place), UNDELIVERED, &id, Some(String::new()));
        let mut draft =
            Draft::new(RecordKind::Undelivered, &queued.op, format!("not applied: {why}"));
        (draft.id, draft.by_engine) = (Some(id), self.sessions[place].has_ended());
        self.record(place, draft)
    }
}
