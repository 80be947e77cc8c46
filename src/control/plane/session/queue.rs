//! A session's queue of accepted ops, and the order in which its loop gets them.
//!
//! An op stays in the queue until the loop witnesses or declines it, or the session ends. So a loop
//! that crashes after taking an op gets it again.

use super::loaded::LoadedSession;
use super::stored::{QueuedOp, parse_op_id};
use crate::control::plane::api::delivery::Delivery;
use crate::control::plane::api::error::Error;
use crate::control::plane::api::reason::ReasonCode;
use crate::control::plane::time::timestamp_from_millis;
use crate::engine::policy::{Action, Landing, Mark};

/// How long an op that lands immediately may wait before it is shown as overdue.
const IMMEDIATE_OVERDUE_MILLIS: i64 = 5_000;
/// How long any other op may wait before it is shown as overdue.
const DEFERRED_OVERDUE_MILLIS: i64 = 120_000;

/// The order in which a loop gets the ops at one boundary, first to last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum DeliveryRank {
    Abort,
    Drain,
    Ordinary,
    /// An op that steers the agent with text.
    Steer,
}

impl LoadedSession {
    /// Hands out the ops that land at `boundary` or sooner, and marks them as taken.
    ///
    /// Ops that change the mark keep their order, unless they are stops. For example, if `hold`
    /// lands only at a later kind of boundary, the `resume` that followed it must wait too.
    /// Otherwise the loop would resume first, and then stay on hold.
    pub fn take_ops(&mut self, boundary: Landing, now: i64) -> Vec<Delivery> {
        let mut deliveries = Vec::new();
        let mut earlier_mark_change_waits = false;

        for op in &mut self.stored.queue {
            let rank = op.delivery_rank();
            let changes_mark = op.mark_before != op.mark_after;
            let is_stop = rank <= DeliveryRank::Drain;
            let would_overtake = earlier_mark_change_waits && changes_mark && !is_stop;
            if op.landing > boundary || would_overtake {
                earlier_mark_change_waits |= changes_mark;
                continue;
            }

            deliveries.push((rank, op.to_delivery(now)));
            if !op.taken {
                op.taken = true;
                self.is_dirty = true;
            }
        }

        // The sort is stable, so ops of one rank stay in the order in which they were accepted.
        deliveries.sort_by_key(|(rank, _)| *rank);
        deliveries.into_iter().map(|(_, delivery)| delivery).collect()
    }

    /// The position in the queue of the op with this id, or `None` if the op has left the queue.
    /// It is an error if the session never accepted such an op.
    pub fn queue_position(&self, op_id: &str) -> Result<Option<usize>, Error> {
        match parse_op_id(op_id) {
            Some(number) if (1..=self.stored.accepted_op_count).contains(&number) => {
                Ok(self.stored.queue.iter().position(|op| op.number == number))
            }
            _ => {
                let message = format!("session `{}` has accepted no op `{op_id}`", self.id);
                Err(Error::refusal(ReasonCode::UnknownOpId, message))
            }
        }
    }
}

impl QueuedOp {
    /// The op as the loop and the status show it.
    pub fn to_delivery(&self, now: i64) -> Delivery {
        let overdue_after = match self.landing {
            Landing::Immediate => IMMEDIATE_OVERDUE_MILLIS,
            Landing::NextTurn | Landing::Quiesce => DEFERRED_OVERDUE_MILLIS,
        };

        Delivery {
            id: self.id(),
            op: self.name.clone(),
            args: self.args.clone(),
            at: self.landing,
            witness: self.witness.clone(),
            does: self.action,
            left: self.mark_before,
            entered: self.mark_after,
            sender: self.sender.clone(),
            role: self.role.clone(),
            reason: self.trip_reason.clone(),
            accepted: timestamp_from_millis(self.accepted_at),
            taken: self.taken,
            overdue: now - self.accepted_at >= overdue_after,
        }
    }

    fn delivery_rank(&self) -> DeliveryRank {
        if self.enters(Mark::Aborts) {
            DeliveryRank::Abort
        } else if self.enters(Mark::Drains) {
            DeliveryRank::Drain
        } else if self.action == Some(Action::Steer) {
            DeliveryRank::Steer
        } else {
            DeliveryRank::Ordinary
        }
    }
}
