//! Grouped commits: all that arrives during one commit goes into the next.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

use super::limits;
use super::load::Load;
use super::metrics::Metrics;
use crate::control::service::{Command, CommandRequest, CommandResponse, Error, LocalTransport};

pub(super) struct Writer {
    local: LocalTransport,
    most: usize,
    queue: Mutex<Queue>,
    filled: Condvar,
}

/// How an order queues.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    /// Before all others.
    Stop,
    /// Never refused: a waiter that is woken was let in before.
    Admitted,
    /// Has as many places again as a new one, since a stop is carried out and confirmed by these.
    Oversight,
    New,
}

/// The order comes back with its outcome, for one who must ask again.
type Answer = (CommandRequest, Result<CommandResponse, Error>);
type Job = (CommandRequest, Option<Load>, oneshot::Sender<Answer>);

#[derive(Default)]
struct Queue {
    stops: VecDeque<Job>,
    others: VecDeque<Job>,
    is_idle: bool,
    is_closed: bool,
}

impl Writer {
    pub fn new(local: LocalTransport, most: usize) -> Self {
        Self { local, most, queue: Mutex::default(), filled: Condvar::new() }
    }

    /// The answer comes once the order is on the disk.
    pub fn submit(
        &self,
        order: CommandRequest,
        turn: Turn,
        load: Option<Load>,
    ) -> Result<oneshot::Receiver<Answer>, Error> {
        let (sender, receiver) = oneshot::channel();
        let mut queue = self.queue();
        if queue.is_closed {
            return Err(Error::store("the server is stopping".to_owned()));
        }
        let most = match turn {
            Turn::Stop | Turn::New => self.most,
            Turn::Oversight => self.most.saturating_mul(2),
            Turn::Admitted => usize::MAX,
        };
        let line = if turn == Turn::Stop { &mut queue.stops } else { &mut queue.others };
        if line.len() >= most {
            let message = format!("{} commands already wait for the store; try again", line.len());
            return Err(Error::refused("OVERLOADED", message));
        }
        line.push_back((order, load, sender));
        let must_wake = std::mem::take(&mut queue.is_idle);
        drop(queue);
        if must_wake {
            self.filled.notify_one();
        }
        Ok(receiver)
    }

    pub fn queued(&self) -> usize {
        let queue = self.queue();
        queue.stops.len() + queue.others.len()
    }

    /// Commits until it is closed and has nothing left.
    pub fn run(&self, metrics: &Metrics) {
        while let Some((orders, senders)) = self.next_batch() {
            // A failed commit may have happened all the same, so no order is tried twice.
            let outcomes = catch_unwind(AssertUnwindSafe(|| self.local.execute_all(&orders)))
                .unwrap_or_else(|_| Err(Error::store("a command panicked".to_owned())))
                .unwrap_or_else(|error| vec![Err(error); orders.len()]);
            metrics.committed(orders.len());
            for (answer, sender) in orders.into_iter().zip(outcomes).zip(senders) {
                let _ = sender.send(answer);
            }
        }
    }

    pub fn close(&self) {
        self.queue().is_closed = true;
        self.filled.notify_one();
    }

    fn next_batch(&self) -> Option<(Vec<CommandRequest>, Vec<oneshot::Sender<Answer>>)> {
        let mut queue = self.queue();
        loop {
            let (mut batch, mut bytes) = ((Vec::new(), Vec::new()), 0);
            // A stop that comes now waits for this batch, so that is kept short.
            while batch.0.len() < limits::BATCH && bytes < limits::BATCH_BYTES {
                let is_stop = !queue.stops.is_empty();
                let line = if is_stop { &mut queue.stops } else { &mut queue.others };
                let Some((order, load, sender)) = line.pop_front() else { break };
                // An approval is not spent on a caller who has gone, but a stop needs no audience.
                if is_stop || !sender.is_closed() {
                    bytes += weight(&order.command, load.as_ref());
                    batch.0.push(order);
                    batch.1.push(sender);
                }
            }
            if !batch.0.is_empty() {
                return Some(batch);
            }
            if queue.is_closed {
                return None;
            }
            queue.is_idle = true;
            queue = self.filled.wait(queue).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How much of a commit a command takes up. Some go through far more than their own bytes.
fn weight(command: &Command, load: Option<&Load>) -> usize {
    match command {
        Command::Broadcast { .. } | Command::Checkpoint { .. } | Command::Erase { .. } => {
            limits::BATCH_BYTES
        }
        _ => load.map_or(0, Load::bytes),
    }
}
