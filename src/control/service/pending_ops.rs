//! The ops that a loop has been handed and has yet to acknowledge.
//!
//! A loop acknowledges an op by *witnessing* it, which confirms that it was carried out, or by
//! declining it. Until then the plane hands the op out again at every boundary, so an op that is
//! left for later is never lost.

use super::agent_loop::Loop;
use crate::control::plane::{Delivery, Error, Json};

/// A list of ops that wait to be acknowledged, in the order in which they were handed out.
///
/// ```no_run
/// use opgate::service::{OpHandling, PendingOps, Service};
/// use opgate::{Action, Landing};
/// use std::time::Duration;
///
/// let agent = Service::open("store.db")?.agent("writer");
/// let boundary = agent.boundary(Landing::Quiesce, Duration::ZERO)?;
///
/// PendingOps::from(boundary.ops).acknowledge_ready(&agent, |op| match op.does {
///     Some(Action::Fork) => OpHandling::Decline("this runtime can't fork".into()),
///     _ => OpHandling::Witness,
/// })?;
/// # Ok::<(), opgate::service::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct PendingOps {
    ops: Vec<Delivery>,
}

/// What a loop does about one op.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum OpHandling {
    /// The op has been carried out.
    Witness,
    /// The op has been carried out, and this is the evidence. For a checkpoint, the evidence is the
    /// loop's own state.
    WitnessWith(Json),
    /// The loop can't carry out the op, for this reason. The op ends as `undelivered`.
    Decline(String),
    /// The op is not ready to be acknowledged, and stays in the list.
    Defer,
}

impl PendingOps {
    /// Iterates over the ops that have not been acknowledged.
    pub fn iter(&self) -> impl Iterator<Item = &Delivery> {
        self.ops.iter()
    }

    /// Asks `handle` about each op in order, and acknowledges each op that it does not defer.
    /// Acknowledged ops leave the list.
    ///
    /// # Errors
    /// An op whose acknowledgement fails stays in the list, and the ops after it are still handled.
    /// The first such failure is returned.
    pub fn acknowledge_ready(
        &mut self,
        session: &Loop,
        mut handle: impl FnMut(&Delivery) -> OpHandling,
    ) -> Result<(), Error> {
        let mut first_error = None;

        self.ops.retain(|op| {
            let result = match handle(op) {
                OpHandling::Defer => return true,
                OpHandling::Witness => session.witness(&op.id),
                OpHandling::WitnessWith(evidence) => session.witness_with(&op.id, evidence),
                OpHandling::Decline(reason) => session.decline(&op.id, &reason),
            };
            let Err(error) = result else { return false };
            first_error.get_or_insert(error);
            true
        });

        first_error.map_or(Ok(()), Err)
    }

    /// Witnesses the ops for which `is_done` is true, and defers the others.
    ///
    /// # Errors
    /// See [`PendingOps::acknowledge_ready`].
    pub fn witness_where(
        &mut self,
        session: &Loop,
        mut is_done: impl FnMut(&Delivery) -> bool,
    ) -> Result<(), Error> {
        self.acknowledge_ready(session, |op| {
            if is_done(op) { OpHandling::Witness } else { OpHandling::Defer }
        })
    }
}

/// The ops come from a `Boundary`, from a `GateResponse`, or from a status's `pending`.
impl From<Vec<Delivery>> for PendingOps {
    fn from(ops: Vec<Delivery>) -> Self {
        Self { ops }
    }
}
