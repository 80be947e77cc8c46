//! Bounding the memory and the threads that request bodies take up.
//!
//! One body is limited in size, but many bodies together could still exhaust the server. So each
//! request's bytes are charged to one shared budget for as long as the request holds them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::http::Extensions;
use tokio::sync::Semaphore;

use super::limits;
use super::tasks::run_blocking;
use crate::control::plane::{Error, ReasonCode};

/// What the bodies of all requests take up together.
pub(super) struct BodyBudget {
    bytes: AtomicUsize,
    /// Bounds how many large bodies are parsed or judged at once.
    workers: Arc<Semaphore>,
}

/// The bytes of one request's body.
///
/// They count against the budget until the last clone is dropped, which covers the time in which
/// the request is being read, is queued, or is waiting for its session.
#[derive(Clone)]
pub(super) struct BodyCharge(Arc<ChargedBytes>);

struct ChargedBytes {
    bytes: AtomicUsize,
    budget: Arc<BodyBudget>,
}

impl BodyBudget {
    pub fn new() -> Arc<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = Arc::new(Semaphore::new(cores.max(limits::MIN_BODY_WORKERS)));

        Arc::new(Self { bytes: AtomicUsize::new(0), workers })
    }

    pub fn bytes_in_use(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Returns a request's charge. It is kept in the request's extensions, so that every extractor
    /// of the request gets the same one.
    pub fn charge_for(self: &Arc<Self>, extensions: &mut Extensions) -> BodyCharge {
        let new_charge = || {
            let charged = ChargedBytes { bytes: AtomicUsize::new(0), budget: Arc::clone(self) };
            BodyCharge(Arc::new(charged))
        };
        extensions.get_or_insert_with(new_charge).clone()
    }
}

impl BodyCharge {
    pub fn bytes(&self) -> usize {
        self.0.bytes.load(Relaxed)
    }

    /// Charges more bytes of the body, and refuses the request if the budget is exhausted.
    ///
    /// A small body is never refused, because it may be a stop.
    pub fn add(&self, bytes: usize) -> Result<(), Error> {
        let this_body = self.0.bytes.fetch_add(bytes, Relaxed) + bytes;
        let all_bodies = self.0.budget.bytes.fetch_add(bytes, Relaxed) + bytes;

        if this_body > limits::SMALL_BODY_BYTES && all_bodies > limits::MAX_HELD_BODY_BYTES {
            let max_mib = limits::MAX_HELD_BODY_BYTES >> 20;
            let message = format!("the server already holds {max_mib} MiB of requests; try again");
            return Err(Error::refusal(ReasonCode::Overloaded, message));
        }
        Ok(())
    }

    /// Runs long work on the body on another thread. Only a few such threads run at once, so that
    /// they don't take the processor away from stops.
    pub async fn run_on_worker<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let permit = Arc::clone(&self.0.budget.workers).acquire_owned().await;

        run_blocking(move || {
            // The thread holds the permit, because it goes on even if the client hangs up.
            let _permit = permit;
            work()
        })
        .await
    }
}

impl Drop for ChargedBytes {
    fn drop(&mut self) {
        self.budget.bytes.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}
