//! How a command gets from the client to the control plane.
//!
//! Every method of `Service` and `Loop` builds a [`Command`] and hands it to a [`Transport`].
//! `LocalTransport` runs the plane in this process, and `RemoteTransport` talks to a server.

use std::time::Duration;

use super::cancellation::CancellationToken;
use crate::control::plane::{Command, Error, Principal, Reply};

/// Carries commands to a control plane, in this process or in another.
pub trait Transport: Send + Sync {
    /// Carries out a command on behalf of `by`, and waits up to `timeout` for a final answer. It
    /// stops waiting with [`Error::Cancelled`] once `cancellation` is cancelled.
    fn execute(
        &self,
        by: &Principal,
        command: Command,
        timeout: Duration,
        cancellation: Option<&CancellationToken>,
    ) -> Result<Reply, Error>;

    /// Carries out a command at once, for a caller that will ask again if the answer is not final.
    fn poll(&self, by: &Principal, command: Command) -> Result<Reply, Error>;

    /// Runs `work` while no process of this machine is in the middle of changing `session`.
    fn while_locked(&self, session: &str, work: &mut dyn FnMut()) -> Result<(), Error>;
}

/// Unwraps one variant from a `Result<Reply, Error>`, as in `reply!(Status, result)`.
///
/// Each command has one kind of reply, so any other variant is a fault of the plane or the server.
/// The caller must have `Reply` and `Error` in scope.
macro_rules! reply {
    ($variant:ident, $result:expr) => {
        match $result? {
            Reply::$variant(inner) => Ok(inner),
            _ => Err(Error::from($crate::control::plane::StoreError::outcome_unknown(
                "the plane's reply is of the wrong kind",
            ))),
        }
    };
}
pub(crate) use reply;
