//! Ending a wait early, from another thread or from a signal handler.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::control::plane::Error;

/// A switch that ends the waits of a [`Service`](super::Service) or a [`Loop`](super::Loop).
///
/// Attach it with `with_cancellation`. Clones share the switch, any thread may call
/// [`cancel`](Self::cancel), and a cancelled token stays cancelled. From then on:
///
/// - A method that was given a timeout above zero returns [`Error::Cancelled`]. One that is already
///   waiting does so within about 100 ms on a store, and 200 ms through a server. A store or a
///   server that has stopped answering still takes its own time to fail.
/// - Asking about a call returns [`Error::Cancelled`] whatever the timeout, so no call passes.
/// - Every other method works as before, so that a loop can still witness ops and end its session.
///
/// ```no_run
/// use opgate::service::{Call, CancellationToken, Error, Service};
/// use std::time::Duration;
///
/// let token = CancellationToken::new();
/// let agent = Service::open("store.db")?.agent("writer").with_cancellation(&token);
///
/// let call = Call::new("deploy", serde_json::json!({}));
/// let waiter = std::thread::spawn(move || agent.gate(call, Duration::from_secs(600)));
/// token.cancel();
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct CancellationToken {
    is_cancelled: Arc<AtomicBool>,
}

impl CancellationToken {
    /// Makes a token that is not yet cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends every wait that uses this token, now and in future.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::SeqCst);
    }

    /// Whether this token or one of its clones has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::SeqCst)
    }

    /// Returns [`Error::Cancelled`] if the token has been cancelled.
    pub(super) fn check(&self) -> Result<(), Error> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}

/// Makes a token that is cancelled once the flag is true. A signal handler can set such a flag.
impl From<Arc<AtomicBool>> for CancellationToken {
    fn from(is_cancelled: Arc<AtomicBool>) -> Self {
        Self { is_cancelled }
    }
}
