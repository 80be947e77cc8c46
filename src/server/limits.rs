//! The server's bounds on size, time and concurrency. `docs/reference/limits.md` lists them.

use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::config::Capacity;
use crate::control::plane::{Error, ReasonCode};

/// The size of a body. It leaves room for the largest call or checkpoint, and the JSON around it.
pub(super) const MAX_BODY_BYTES: usize = 17 << 20;
/// A body up to this size is handled on its connection's thread, and is never refused for its size.
pub(super) const SMALL_BODY_BYTES: usize = 8 << 10;
/// The bytes of all bodies in memory. Past this, only small bodies are let in.
pub(super) const MAX_HELD_BODY_BYTES: usize = 256 << 20;
/// The length of an `X-Request-ID` that is written to the server's log.
pub(super) const MAX_REQUEST_ID_BYTES: usize = 200;
/// The AuthZEN evaluations in one request.
pub(super) const MAX_EVALUATIONS: usize = 1_000;

/// The time that a client has to send a body.
pub(super) const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// The time that a connection has to send its next request's headers. It is longer than the time
/// after which clients close an idle connection themselves.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// The time that requests in flight have to finish, once the server is told to stop.
pub(super) const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);
/// The time that a request may ask to wait for a final answer.
pub(super) const MAX_WAIT: Duration = Duration::from_secs(600);
/// The time for which a token is cached. The plane still checks the token with each command.
pub(super) const TOKEN_CACHE_TTL: Duration = Duration::from_secs(1);

/// The commands in one commit.
pub(super) const MAX_BATCH_COMMANDS: usize = 256;
/// A commit takes no further command once its commands' bodies add up to this.
pub(super) const MAX_BATCH_BYTES: usize = 256 << 10;

/// The requests that wait on one session. Each record of the session wakes all of them.
pub(super) const MAX_WAITERS_PER_SESSION: usize = 256;
/// The large bodies that are worked on at once, on a machine with no more cores than this.
pub(super) const MIN_BODY_WORKERS: usize = 4;
/// The tokens that are looked up at once. A flood of false tokens can occupy only this many
/// threads.
pub(super) const MAX_TOKEN_LOOKUPS: usize = 4;
/// The lists of sessions, and pages of the log, that are read at once.
pub(super) const MAX_READERS: usize = 4;

/// Raises the process's limit on open files, and shrinks `capacity` to fit under it.
///
/// Each waiter and each subscriber holds a connection open. Together they get seven eighths of the
/// limit at most, because an operator who sends a stop needs a connection too.
pub(super) fn fit_to_open_files(capacity: Capacity) -> Capacity {
    // If the limit can't be raised, the server makes do with the one that it has.
    let hard_limit = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: hard_limit, maximum: hard_limit });
    let open_files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);

    let connections = usize::try_from(open_files / 8 * 7).unwrap_or(usize::MAX);
    let connections = connections.min(Semaphore::MAX_PERMITS);

    let subscribers = capacity.subscribers.min(connections / 4);
    let waiters = capacity.waiters.min(connections - subscribers);
    Capacity { queue: capacity.queue.min(Semaphore::MAX_PERMITS), waiters, subscribers }
}

/// A fixed number of permits. A request that finds none free is refused, and does not wait.
pub(super) struct Permits {
    semaphore: Arc<Semaphore>,
    total: usize,
    /// The reason with which a request is refused.
    refusal: ReasonCode,
}

impl Permits {
    pub fn new(total: usize, refusal: ReasonCode) -> Self {
        Self { semaphore: Arc::new(Semaphore::new(total)), total, refusal }
    }

    /// Takes a permit, which is given back when it is dropped.
    pub fn try_acquire(&self) -> Result<OwnedSemaphorePermit, Error> {
        Arc::clone(&self.semaphore).try_acquire_owned().map_err(|_| {
            Error::refusal(self.refusal, format!("all {} places are taken; try again", self.total))
        })
    }

    pub fn in_use(&self) -> usize {
        self.total - self.semaphore.available_permits()
    }
}
