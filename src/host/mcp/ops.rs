//! Taking a session's ops in the MCP gate, where no other loop runs the session.
//!
//! The plane itself holds and paces the calls, so most ops only need to be witnessed. There are two
//! exceptions. A stop is witnessed once the server is gone. An op that carries text is witnessed
//! once its *directive*, the line for the model, has been added to a tool's result.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::reply;
use crate::control::service::{Delivery, Loop, OpHandling, PendingOps, SessionStatus};
use crate::engine::policy::{Action, Landing, Mark, Policy};
use crate::host::wording;

/// How much of its session is the gate's responsibility.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum SessionOwnership {
    /// The session is this gate's alone, and ends with it.
    Exclusive,
    /// The session has a name and outlives the gate, unless it is stopped. The gate takes its ops.
    Persistent,
    /// Another loop or supervisor takes the session's ops. The gate only judges calls.
    Borrowed,
}

/// The ops that the gate has taken and has yet to witness.
///
/// A witness that fails is not reported. Its op stays pending, and is witnessed on a later attempt.
pub(super) struct GateOps {
    session: Loop,
    policy: Arc<Policy>,
    pending: PendingOps,
}

impl GateOps {
    pub fn new(session: Loop, policy: Arc<Policy>) -> Self {
        Self { session, policy, pending: PendingOps::default() }
    }

    /// Takes the ops that are pending now, after the session has changed.
    pub fn refresh(&mut self, status: &SessionStatus) {
        if status.pending.is_empty() {
            self.pending = PendingOps::default();
        } else if let Ok(boundary) = self.session.boundary(Landing::Quiesce, Duration::ZERO) {
            self.pending = boundary.ops.into();
        }
    }

    /// Acknowledges the ops that need nothing more of the gate.
    pub fn acknowledge_ready(&mut self, mark: Mark, is_server_idle: bool) {
        let _ = self.pending.acknowledge_ready(&self.session, |op| {
            if op.does == Some(Action::Fork) {
                return OpHandling::Decline("an MCP gate has no loop to fork".into());
            }

            let needs_idle_server = mark == Mark::Waits || op.at == Landing::Quiesce;
            if op.is_stop()
                || (needs_idle_server && !is_server_idle)
                || directive_of(&self.policy, op).is_some()
            {
                OpHandling::Defer
            } else {
                OpHandling::Witness
            }
        });
    }

    /// Adds the pending directives to a response, and witnesses their ops. A response that has no
    /// content to add them to is returned as it is.
    pub fn append_directives(&mut self, response: Vec<u8>) -> Vec<u8> {
        let policy = &self.policy;
        let directives: Vec<String> =
            self.pending.iter().filter_map(|op| directive_of(policy, op)).collect();
        if directives.is_empty() {
            return response;
        }
        let Some(extended) = reply::with_appended_texts(&response, &directives) else {
            return response;
        };

        let _ = self.pending.witness_where(&self.session, |op| directive_of(policy, op).is_some());
        extended
    }
}

/// A fork has text arguments too, but it is declined and never shown to the model.
fn directive_of(policy: &Policy, op: &Delivery) -> Option<String> {
    if op.does == Some(Action::Fork) { None } else { wording::directive(policy, op) }
}
