//! The memory and the threads that requests' bodies take.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::http::Extensions;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::limits;
use crate::control::service::Error;

/// The bodies of all requests.
pub(super) struct Bodies {
    bytes: AtomicUsize,
    workers: Arc<Semaphore>,
}

/// One request's body. It counts from its first byte for as long as any clone lasts: while it is
/// read, queued or parked.
#[derive(Clone)]
pub(super) struct Load(Arc<Share>);

struct Share {
    bytes: AtomicUsize,
    of: Arc<Bodies>,
}

impl Bodies {
    pub fn new() -> Arc<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = Arc::new(Semaphore::new(cores.max(limits::WORKERS)));
        Arc::new(Self { bytes: AtomicUsize::new(0), workers })
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// The load of the request that has these extensions.
    pub fn load(self: &Arc<Self>, request: &mut Extensions) -> Load {
        let share = || Share { bytes: AtomicUsize::new(0), of: Arc::clone(self) };
        request.get_or_insert_with(|| Load(Arc::new(share()))).clone()
    }
}

impl Load {
    pub fn bytes(&self) -> usize {
        self.0.bytes.load(Relaxed)
    }

    /// Counts more of the body. A small one is never refused, since it may be a stop.
    pub fn add(&self, bytes: usize) -> Result<(), Error> {
        let [own, all] =
            [&self.0.bytes, &self.0.of.bytes].map(|count| count.fetch_add(bytes, Relaxed) + bytes);
        if own > limits::SMALL_BYTES && all > limits::HELD_BYTES {
            let most = limits::HELD_BYTES >> 20;
            let message = format!("the server already holds {most} MiB of requests; try again");
            return Err(Error::refused("OVERLOADED", message));
        }
        Ok(())
    }

    /// Waits until long work on the body would leave the processor to stops too.
    pub async fn turn(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.0.of.workers).acquire_owned().await.ok()
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.of.bytes.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}
