//! Running a command of the control plane for an HTTP request.
//!
//! The plane never blocks. If its answer is not final, as for a call that waits in the inbox, the
//! response has a `watch`, which says when asking again could change the answer. This module does
//! that waiting in the request's async task, so a waiting request costs no thread.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use super::body_budget::BodyCharge;
use super::caller::Caller;
use super::limits;
use super::state::AppState;
use super::tasks::{command_lost, run_blocking};
use super::writer::Priority;
use crate::control::plane::{
    Command, CommandRequest, CommandResponse, Error, ReasonCode, Reply, Watch,
};

/// How a client waits for a final answer.
#[derive(Clone, Copy, Default)]
pub(super) struct WaitOptions {
    pub timeout: Duration,
    /// Whether the client will ask again after the timeout. If it won't, the plane must then give
    /// a final answer, which for a held or throttled call is a refusal on record.
    pub will_ask_again: bool,
}

impl WaitOptions {
    /// The options of a client that waits once, for `timeout`.
    pub fn once(timeout: Duration) -> Self {
        Self { timeout, will_ask_again: false }
    }

    /// Refuses a timeout that is longer than the server allows.
    pub fn validate(self) -> Result<(), Error> {
        if self.timeout > limits::MAX_WAIT {
            let max_seconds = limits::MAX_WAIT.as_secs();
            return Err(Error::malformed(format!("a request waits at most {max_seconds} seconds")));
        }
        Ok(())
    }
}

impl AppState {
    /// Carries out a command, and does not wait for the session to change.
    pub async fn execute_now(
        self: &Arc<Self>,
        caller: &Caller,
        command: Command,
    ) -> Result<Reply, Error> {
        self.execute_within(caller, command, Duration::ZERO).await
    }

    /// Carries out a command, and waits up to `timeout` for a final answer.
    pub async fn execute_within(
        self: &Arc<Self>,
        caller: &Caller,
        command: Command,
        timeout: Duration,
    ) -> Result<Reply, Error> {
        let response = self.execute(caller, command, WaitOptions::once(timeout)).await?;
        Ok(response.reply)
    }

    /// Carries out a command. The response has a `watch` only if it is not final, which happens
    /// when the client will ask again or when the server is stopping.
    pub async fn execute(
        self: &Arc<Self>,
        caller: &Caller,
        command: Command,
        wait: WaitOptions,
    ) -> Result<CommandResponse, Error> {
        wait.validate()?;
        let command = self.policies.authorize(caller, command, &caller.body).await?;
        let priority = self.policies.current().priority(caller, &command);

        let request = CommandRequest {
            by: caller.principal(),
            command,
            can_wait: wait.will_ask_again || !wait.timeout.is_zero(),
        };
        let response = if wait.timeout.is_zero() {
            let (_, response) = self.attempt(request, priority, &caller.body).await?;
            response
        } else {
            self.attempt_until_final(request, priority, &caller.body, wait).await?
        };

        self.metrics.count_response(&response);
        Ok(response)
    }

    /// Repeats a request each time that its answer may have changed, until the answer is final or
    /// the timeout is over.
    async fn attempt_until_final(
        self: &Arc<Self>,
        request: CommandRequest,
        priority: Priority,
        body: &BodyCharge,
        wait: WaitOptions,
    ) -> Result<CommandResponse, Error> {
        let deadline = Instant::now() + wait.timeout;

        // Subscribing comes before the first attempt, so that no record can slip in between.
        let mut subscription = self.notifier.subscribe(request.command.watched_session());
        let (mut request, mut response) = self.attempt(request, priority, body).await?;
        if response.watch.is_none() {
            return Ok(response);
        }

        // The request counts as a waiter only now, when the plane has checked its authority.
        let _permit = self.waiters.try_acquire()?;
        let max_waiters = limits::MAX_WAITERS_PER_SESSION;
        if subscription.register_waiter() > max_waiters {
            let message = format!("{max_waiters} requests wait on this session");
            return Err(Error::refusal(ReasonCode::TooManyWaiters, message));
        }

        while let Some(watch) = &response.watch
            && Instant::now() < deadline
        {
            tokio::select! {
                () = subscription.notified() => {}
                () = sleep_until(next_attempt_time(watch, deadline)) => {}
                () = self.wait_for_shutdown() => break,
            }

            request.command.continue_after(&response.reply);
            request.can_wait = wait.will_ask_again || Instant::now() < deadline;
            (request, response) = self.attempt(request, Priority::AlreadyAdmitted, body).await?;
        }

        // The deadline can pass during an attempt that was still allowed to wait. One more attempt,
        // which may not wait, gets the final answer.
        if response.watch.is_some() && !wait.will_ask_again && !self.is_shutting_down() {
            request.command.continue_after(&response.reply);
            request.can_wait = false;
            (_, response) = self.attempt(request, Priority::AlreadyAdmitted, body).await?;
        }
        Ok(response)
    }

    /// Puts a request to the plane once. The request is handed back, so that a caller can repeat it
    /// without having copied it.
    pub async fn attempt(
        self: &Arc<Self>,
        request: CommandRequest,
        priority: Priority,
        body: &BodyCharge,
    ) -> Result<(CommandRequest, CommandResponse), Error> {
        if request.command.may_write() {
            let receiver = self.writer.submit(request, priority, Some(body.clone()))?;
            let finished = receiver.await.map_err(|_| command_lost())?;
            return Ok((finished.request, finished.result?));
        }

        let _queue_permit = match priority {
            Priority::AlreadyAdmitted => None,
            _ => Some(self.queued_reads.try_acquire()?),
        };
        let running_permit = Arc::clone(&self.running_reads).acquire_owned().await;
        let running_permit = running_permit.map_err(|_| command_lost())?;

        let state = Arc::clone(self);
        run_blocking(move || {
            // The thread holds this permit, because it goes on even if the client hangs up.
            let _running_permit = running_permit;
            let response = state.reader.execute_without_sweep(&request)?;
            Ok((request, response))
        })
        .await
    }
}

/// The time at which a waiter must ask again even if no record comes, as when a throttle ends.
pub(super) fn next_attempt_time(watch: &Watch, deadline: Instant) -> Instant {
    let Some(until) = watch.until else { return deadline };

    // A time that has already passed gives a negative duration, which becomes zero.
    let time_left: Duration = Timestamp::now().duration_until(until).try_into().unwrap_or_default();
    match Instant::now().checked_add(time_left) {
        Some(time) => time.min(deadline),
        None => deadline,
    }
}
