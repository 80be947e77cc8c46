//! The server's bounds. `docs/server.md` lists them.

use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Capacity;
use crate::control::service::Error;

/// Room for the largest call or checkpoint, and what is around it.
pub(super) const BODY_BYTES: usize = 17 << 20;
/// Larger bodies are read and judged off the threads that serve connections.
pub(super) const SMALL_BYTES: usize = 8 << 10;
pub(super) const BODY_TIME: Duration = Duration::from_secs(30);
/// For a connection to send its next request's headers. Clients give up an idle one sooner.
pub(super) const IDLE_TIME: Duration = Duration::from_secs(75);
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// Waiters on one session, each of which is woken by its every record.
pub(super) const SESSION_WAITERS: usize = 256;
/// Commands in one commit.
pub(super) const BATCH: usize = 256;
/// Bytes of bodies, past which a commit takes no further command.
pub(super) const BATCH_BYTES: usize = 256 << 10;
/// Bytes of bodies that are being read, queued or parked, past which only small ones are let in.
pub(super) const HELD_BYTES: usize = 256 << 20;
/// Large bodies that are worked on at once, unless there are more cores.
pub(super) const WORKERS: usize = 4;
/// Tokens that are looked up at once, so that a flood of false ones costs few threads.
pub(super) const LOOKUPS: usize = 4;
/// Lists and pages of the log that are read at once.
pub(super) const READERS: usize = 4;
/// AuthZEN evaluations in one request.
pub(super) const EVALUATIONS: usize = 1_000;
/// For how long a token is remembered. The plane checks it again with each command.
pub(super) const TOKEN_MEMORY: Duration = Duration::from_secs(1);
/// Bytes of an `X-Request-ID` that is logged.
pub(super) const REQUEST_ID_BYTES: usize = 200;
/// For requests in flight, once the server is told to stop.
pub(super) const SHUTDOWN_TIME: Duration = Duration::from_secs(10);

/// Raises the limit on open files, and keeps an eighth of it from those who wait, since a stop needs
/// a connection too.
pub(super) fn fit(capacity: Capacity) -> Capacity {
    let most = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let spare = usize::try_from(files / 8 * 7).unwrap_or(usize::MAX).min(Semaphore::MAX_PERMITS);
    let subscribers = capacity.subscribers.min(spare / 4);
    let waiters = capacity.waiters.min(spare - subscribers);
    Capacity { queue: capacity.queue.min(Semaphore::MAX_PERMITS), waiters, subscribers }
}

/// A number of places, of which one more than there are is refused.
pub(super) struct Places {
    free: Arc<Semaphore>,
    all: usize,
    reason: &'static str,
}

impl Places {
    pub fn new(all: usize, reason: &'static str) -> Self {
        Self { free: Arc::new(Semaphore::new(all)), all, reason }
    }

    pub fn take(&self) -> Result<OwnedSemaphorePermit, Error> {
        Arc::clone(&self.free).try_acquire_owned().map_err(|_| {
            Error::refused(self.reason, format!("all {} places are taken; try again", self.all))
        })
    }

    pub fn taken(&self) -> usize {
        self.all - self.free.available_permits()
    }
}
