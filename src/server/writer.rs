//! Group commit: one thread commits all the commands that write.
//!
//! A commit waits for the disk, and that wait is about the same for one command as for many. So
//! the commands that arrive during one commit are queued, and go into the next commit together.
//! Stops have a queue of their own, which is emptied first.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

use super::body_budget::BodyCharge;
use super::limits;
use super::metrics::Metrics;
use crate::control::plane::{
    Command, CommandRequest, CommandResponse, Error, ReasonCode, StoreError,
};
use crate::control::service::internal::LocalTransport;

/// The queues of commands, and the plane that carries them out.
pub(super) struct BatchWriter {
    transport: LocalTransport,
    /// The length at which a queue refuses an ordinary request.
    queue_capacity: usize,
    queues: Mutex<WriteQueues>,
    /// Wakes the writer's thread when it has work, or when it is closed.
    wake_up: Condvar,
}

/// Which queue a request joins, and how full that queue may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Priority {
    /// The request goes before all others.
    Stop,
    /// The request has been waiting and is now repeated. It is never refused.
    AlreadyAdmitted,
    /// A supervisor needs the request to carry out a stop, so the queue may be twice as full.
    Supervision,
    Normal,
}

/// A request that has been carried out, with its result.
pub(super) struct FinishedWrite {
    pub request: CommandRequest,
    pub result: Result<CommandResponse, Error>,
}

struct QueuedWrite {
    request: CommandRequest,
    /// Keeps the request's body counted against the server's memory while it is queued.
    body: Option<BodyCharge>,
    reply_to: oneshot::Sender<FinishedWrite>,
}

#[derive(Default)]
struct WriteQueues {
    stops: VecDeque<QueuedWrite>,
    others: VecDeque<QueuedWrite>,
    /// Whether the writer's thread is asleep. While it is awake, nobody needs to wake it.
    is_writer_asleep: bool,
    is_closed: bool,
}

/// The requests of one commit. `reply_to[i]` belongs to `requests[i]`.
#[derive(Default)]
struct Batch {
    requests: Vec<CommandRequest>,
    reply_to: Vec<oneshot::Sender<FinishedWrite>>,
}

impl BatchWriter {
    pub fn new(transport: LocalTransport, queue_capacity: usize) -> Self {
        Self { transport, queue_capacity, queues: Mutex::default(), wake_up: Condvar::new() }
    }

    /// Queues a request. The receiver gets the result once the request is on the disk.
    pub fn submit(
        &self,
        request: CommandRequest,
        priority: Priority,
        body: Option<BodyCharge>,
    ) -> Result<oneshot::Receiver<FinishedWrite>, Error> {
        let capacity = match priority {
            Priority::Stop | Priority::Normal => self.queue_capacity,
            Priority::Supervision => self.queue_capacity.saturating_mul(2),
            Priority::AlreadyAdmitted => usize::MAX,
        };
        let (reply_to, receiver) = oneshot::channel();

        let mut queues = self.lock_queues();
        if queues.is_closed {
            return Err(StoreError::server_stopping().into());
        }

        let queue = if priority == Priority::Stop { &mut queues.stops } else { &mut queues.others };
        if queue.len() >= capacity {
            let message = format!("{} commands already wait for the store; try again", queue.len());
            return Err(Error::refusal(ReasonCode::Overloaded, message));
        }
        queue.push_back(QueuedWrite { request, body, reply_to });

        let must_wake = std::mem::take(&mut queues.is_writer_asleep);
        drop(queues);
        if must_wake {
            self.wake_up.notify_one();
        }
        Ok(receiver)
    }

    pub fn queue_length(&self) -> usize {
        let queues = self.lock_queues();
        queues.stops.len() + queues.others.len()
    }

    /// Commits batches until the writer is closed and its queues are empty.
    pub fn run(&self, metrics: &Metrics) {
        while let Some(Batch { requests, reply_to }) = self.wait_for_batch() {
            let results = self.commit(&requests);
            metrics.count_commit(requests.len());

            for ((request, result), reply_to) in requests.into_iter().zip(results).zip(reply_to) {
                // Sending fails only if the client has hung up.
                let _ = reply_to.send(FinishedWrite { request, result });
            }
        }
    }

    /// Refuses further requests. The requests that are already queued are still committed.
    pub fn close(&self) {
        self.lock_queues().is_closed = true;
        self.wake_up.notify_one();
    }

    /// Commits the requests together, and returns a result for each.
    ///
    /// A commit that reports a failure may have happened all the same. So no request is tried
    /// again, and each gets the error.
    fn commit(&self, requests: &[CommandRequest]) -> Vec<Result<CommandResponse, Error>> {
        let error = match catch_unwind(AssertUnwindSafe(|| self.transport.execute_all(requests))) {
            Ok(Ok(results)) => return results,
            Ok(Err(error)) => error,
            Err(_panic) => StoreError::outcome_unknown("a command panicked").into(),
        };
        vec![Err(error); requests.len()]
    }

    /// Sleeps until there is work. It returns `None` once the writer is closed and has none left.
    fn wait_for_batch(&self) -> Option<Batch> {
        let mut queues = self.lock_queues();
        loop {
            let batch = queues.take_batch();
            if !batch.requests.is_empty() {
                return Some(batch);
            }
            if queues.is_closed {
                return None;
            }

            queues.is_writer_asleep = true;
            queues = self.wake_up.wait(queues).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn lock_queues(&self) -> MutexGuard<'_, WriteQueues> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl WriteQueues {
    /// Takes the requests of the next commit, stops first. A stop that arrives just afterwards must
    /// wait for this commit, which is why the batch's size is bounded.
    fn take_batch(&mut self) -> Batch {
        let mut batch = Batch::default();
        let mut bytes = 0;

        while batch.requests.len() < limits::MAX_BATCH_COMMANDS && bytes < limits::MAX_BATCH_BYTES {
            let is_stop = !self.stops.is_empty();
            let queue = if is_stop { &mut self.stops } else { &mut self.others };
            let Some(write) = queue.pop_front() else { break };

            // A request whose client has hung up is dropped, so that it uses up no approval. A stop
            // is carried out whether or not anybody waits for the answer.
            if !is_stop && write.reply_to.is_closed() {
                continue;
            }

            bytes += write.cost_in_bytes();
            batch.requests.push(write.request);
            batch.reply_to.push(write.reply_to);
        }
        batch
    }
}

impl QueuedWrite {
    /// Estimates how much of a commit the request takes up.
    fn cost_in_bytes(&self) -> usize {
        match self.request.command {
            // These touch far more data than their own bodies hold, so each one ends its batch.
            Command::Broadcast { .. } | Command::Checkpoint { .. } | Command::Erase { .. } => {
                limits::MAX_BATCH_BYTES
            }
            _ => self.body.as_ref().map_or(0, BodyCharge::bytes),
        }
    }
}
