//! The transport that runs the control plane in this process, directly on a store.
//!
//! The control plane decides what each command does to sessions. It reads no clock, opens no
//! transaction and never blocks. This module supplies the time and the randomness, wraps commands
//! in transactions, and does the waiting.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::cancellation::CancellationToken;
use super::transport::Transport;
use crate::control::plane::{
    Command, CommandContext, CommandRequest, CommandResponse, Error, Plane, Principal, Reply,
    StoreError,
};
use crate::control::store::Store;

/// How often a wait looks at its cancellation token.
const CANCELLATION_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// A control plane and its store.
pub struct LocalTransport {
    plane: Plane,
    store: Arc<dyn Store>,
    clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
}

impl LocalTransport {
    /// Makes a plane on `store` that uses the system's clock.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { plane: Plane::new(store.files()), store, clock: Box::new(Timestamp::now) }
    }

    /// Replaces the clock, so that a test can control the time.
    #[must_use]
    pub fn with_clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { clock: Box::new(clock), ..self }
    }

    /// The store that the plane runs on.
    pub fn store(&self) -> &dyn Store {
        &*self.store
    }

    /// Carries out the requests in order, and commits them together. It never waits.
    ///
    /// Each request has its own result. The outer error is a failure of the store, after which none
    /// of the requests has happened, unless the error says that the outcome is unknown.
    pub fn execute_all(
        &self,
        requests: &[CommandRequest],
    ) -> Result<Vec<Result<CommandResponse, Error>>, Error> {
        let writes = requests.iter().any(|request| request.command.may_write());
        let mut results = Vec::with_capacity(requests.len());

        self.store.transact(writes, &mut |rows| {
            // After a conflict, the store runs this closure again from the start.
            results.clear();
            for request in requests {
                match self.plane.execute(rows, request, self.new_context()?) {
                    Err(error @ Error::Store(_)) => return Err(error),
                    result => results.push(result),
                }
            }
            Ok(())
        })?;
        Ok(results)
    }

    /// Carries out one request, after a [sweep](Self::sweep) if its answer would otherwise be out
    /// of date. It never waits.
    pub fn execute_one(&self, request: &CommandRequest) -> Result<CommandResponse, Error> {
        if request.command.needs_sweep() {
            self.sweep()?;
        }
        self.execute_without_sweep(request)
    }

    /// Carries out one request, for a caller that does its own sweeping.
    pub(crate) fn execute_without_sweep(
        &self,
        request: &CommandRequest,
    ) -> Result<CommandResponse, Error> {
        match self.execute_all(std::slice::from_ref(request))?.pop() {
            Some(result) => result,
            None => Err(StoreError::outcome_unknown("the store ran no transaction").into()),
        }
    }

    /// Sends each of the policies' automatic control messages (*trips*) that is due, and expires
    /// each call that has waited too long for approval.
    pub fn sweep(&self) -> Result<(), Error> {
        // One command handles a batch of sessions, and says whether more are due.
        while let Reply::Swept(true) = self.execute_without_sweep(&CommandRequest::sweep())?.reply {
        }
        Ok(())
    }

    fn new_context(&self) -> Result<CommandContext, Error> {
        // These bytes salt the records, and name a new session that is given no id.
        let mut entropy = [0; 24];
        getrandom::fill(&mut entropy).map_err(StoreError::no_randomness)?;
        Ok(CommandContext { now: (self.clock)(), entropy })
    }
}

impl Transport for LocalTransport {
    /// Repeats a command each time the store changes, until its answer is final. The last attempt
    /// tells the plane that the caller will not ask again, which always gets a final answer.
    fn execute(
        &self,
        by: &Principal,
        command: Command,
        timeout: Duration,
        cancellation: Option<&CancellationToken>,
    ) -> Result<Reply, Error> {
        if let Some(cancellation) = cancellation {
            cancellation.check()?;
        }

        let start = Instant::now();
        let mut request = CommandRequest { by: by.clone(), command, can_wait: !timeout.is_zero() };

        loop {
            let CommandResponse { reply, watch } = self.execute_one(&request)?;

            // A watch says when to ask again. Without one, the reply is final.
            let Some(watch) = watch else { return Ok(reply) };

            let mut pause = timeout.saturating_sub(start.elapsed());
            if let Some(until) = watch.until {
                let time_left = (self.clock)().duration_until(until);
                pause = pause.min(time_left.try_into().unwrap_or(Duration::ZERO));
            }

            // A store's wait can't be interrupted, so a wait that has a token is made of short
            // ones.
            if let Some(cancellation) = cancellation {
                self.store.wait(&watch, pause.min(CANCELLATION_CHECK_INTERVAL))?;
                cancellation.check()?;
            } else {
                self.store.wait(&watch, pause)?;
            }

            request.command.continue_after(&reply);
            request.can_wait = start.elapsed() < timeout;
        }
    }

    fn poll(&self, by: &Principal, command: Command) -> Result<Reply, Error> {
        let request = CommandRequest { by: by.clone(), command, can_wait: true };
        Ok(self.execute_one(&request)?.reply)
    }

    fn while_locked(&self, session: &str, work: &mut dyn FnMut()) -> Result<(), Error> {
        self.store.transact(true, &mut |rows| {
            // Reading a session in a writing transaction takes its lock.
            rows.session(session)?;
            work();
            Ok(())
        })
    }
}
