//! The ops that the gate takes, where no other loop runs the session.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::control::service::{Delivery, Loop, SessionStatus};
use crate::engine::policy::{Action, Landing, Mark, Policy};
use crate::host::wording;

/// How the gate stands to its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Standing {
    /// The session is the gate's alone, and ends with it.
    Owner,
    /// The gate takes the session's ops, and leaves it for the next gate unless it was stopped.
    Tenant,
    /// Another loop or supervisor takes the ops. The gate only judges calls.
    Guest,
}

/// The ops that have been taken and not yet witnessed. One that the store won't hear of stays.
#[derive(Default)]
pub(super) struct Duties(Vec<Delivery>);

impl Duties {
    pub fn refresh(&mut self, session: &Loop, status: &SessionStatus) {
        if status.pending.is_empty() {
            self.0.clear();
        } else if let Ok(boundary) = session.boundary(Landing::Quiesce, Duration::ZERO) {
            self.0 = boundary.ops;
        }
    }

    /// Witnesses what needs nothing more of the gate, since the plane holds and paces the calls.
    /// A stop waits until the server is gone, and words until there is a result to carry them.
    pub fn discharge(&mut self, session: &Loop, policy: &Policy, mark: Mark, is_idle: bool) {
        self.0.retain(|op| {
            let done = match op.does {
                Some(Action::Fork) => session.decline(&op.id, "an MCP gate has no loop to fork"),
                _ if op.enters(Mark::Aborts) || op.enters(Mark::Drains) => return true,
                _ if !is_idle && (mark == Mark::Waits || op.at == Landing::Quiesce) => return true,
                _ if wording::directive(policy, op).is_some() => return true,
                _ => session.witness(&op.id),
            };
            done.is_err()
        });
    }

    /// Offers `deliver` the words that wait for the model, and witnesses them if it takes them.
    pub fn hand_over<T>(
        &mut self,
        session: &Loop,
        policy: &Policy,
        deliver: impl FnOnce(&[String]) -> Option<T>,
    ) -> Option<T> {
        let worded = |op: &Delivery| {
            wording::directive(policy, op).filter(|_| op.does != Some(Action::Fork))
        };
        let texts = Vec::from_iter(self.0.iter().filter_map(worded));
        let delivered = if texts.is_empty() { None } else { deliver(&texts) }?;
        self.0.retain(|op| worded(op).is_none() || session.witness(&op.id).is_err());
        Some(delivered)
    }
}
