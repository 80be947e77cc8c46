//! The state that all of a server's requests and threads share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{Semaphore, watch};

use super::body_budget::BodyBudget;
use super::config::{Encryption, ServerConfig};
use super::limits::{self, Permits};
use super::metrics::Metrics;
use super::notifier::Notifier;
use super::policy::PolicyRegistry;
use super::tasks::command_lost;
use super::token_cache::TokenCache;
use super::writer::BatchWriter;
use crate::control::plane::{Error, ReasonCode, TransactionRows};
use crate::control::service::internal::LocalTransport;
use crate::control::store::{self, Store};

/// The extractor through which a route gets the [`AppState`].
pub(super) type SharedState = axum::extract::State<Arc<AppState>>;

/// Everything that a route needs besides its request.
///
/// The server opens the store three times, so that three kinds of work never wait for each other:
/// commits, long reads, and quick look-ups.
pub(super) struct AppState {
    pub policies: PolicyRegistry,
    pub tokens: TokenCache,
    pub body_budget: Arc<BodyBudget>,
    pub metrics: Metrics,
    pub encryption: Encryption,

    /// Commits the commands that write.
    pub writer: BatchWriter,
    /// Carries out the commands that only read, such as lists, which may take long.
    pub reader: LocalTransport,
    /// Bounds the reads that are running or waiting to run.
    pub queued_reads: Permits,
    /// Bounds the reads that are running.
    pub running_reads: Arc<Semaphore>,
    /// Serves the quick look-ups: tokens, new records, and trips that are due.
    pub lookup_store: Arc<dyn Store>,
    /// Whether the store answered when it was last asked.
    pub store_is_up: AtomicBool,

    /// Wakes the requests that wait for a new record.
    pub notifier: Notifier,
    /// Bounds the requests that wait for a session to change.
    pub waiters: Permits,
    /// Bounds the open streams of events.
    pub subscribers: Permits,

    /// Becomes true when the server is told to stop.
    shutdown: watch::Sender<bool>,
}

impl AppState {
    /// Loads and proves the policy, and opens the store.
    pub fn open(config: ServerConfig) -> Result<Self, Error> {
        let capacity = limits::fit_to_open_files(config.capacity);
        let policies = PolicyRegistry::new(config.policy_provider)?;
        let open_store = || store::open(&config.store);

        Ok(Self {
            policies,
            tokens: TokenCache::new(),
            body_budget: BodyBudget::new(),
            metrics: Metrics::new(),
            encryption: config.encryption,

            writer: BatchWriter::new(LocalTransport::new(open_store()?), capacity.queue),
            reader: LocalTransport::new(open_store()?),
            queued_reads: Permits::new(capacity.queue, ReasonCode::Overloaded),
            running_reads: Arc::new(Semaphore::new(limits::MAX_READERS)),
            lookup_store: open_store()?,
            store_is_up: AtomicBool::new(true),

            notifier: Notifier::default(),
            waiters: Permits::new(capacity.waiters, ReasonCode::TooManyWaiters),
            subscribers: Permits::new(capacity.subscribers, ReasonCode::TooManySubscribers),

            shutdown: watch::Sender::new(false),
        })
    }

    /// Runs a quick read in a read-only transaction. It blocks the calling thread.
    pub fn look_up<T>(
        &self,
        mut read: impl FnMut(&mut dyn TransactionRows) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut result = None;
        self.lookup_store.transact(false, &mut |rows| {
            result = Some(read(rows)?);
            Ok(())
        })?;
        result.ok_or_else(command_lost)
    }

    pub fn is_healthy(&self) -> bool {
        self.store_is_up.load(Ordering::Relaxed) && !self.is_shutting_down()
    }

    /// Tells the waiting requests, the streams and the store's watcher to end.
    pub fn begin_shutdown(&self) {
        self.shutdown.send_replace(true);
    }

    pub fn is_shutting_down(&self) -> bool {
        *self.shutdown.borrow()
    }

    /// Returns once the server is told to stop.
    pub async fn wait_for_shutdown(&self) {
        // Waiting fails only if the sender is gone, and `self` holds the sender.
        let _ = self.shutdown.subscribe().wait_for(|has_begun| *has_begun).await;
    }
}
