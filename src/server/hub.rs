//! What requests share: the way to the store, and waiting without a thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep_until};

use super::bell::Bell;
use super::caller::{Caller, Holders};
use super::limits::{self, Places};
use super::load::{Bodies, Load};
use super::metrics::Metrics;
use super::policy::Policies;
use super::writer::{Turn, Writer};
use super::{Capacity, Privacy, Source};
use crate::control::service::{
    Command, CommandRequest, CommandResponse, Error, LocalTransport, Reply, SessionQuery, Store,
    TransactionRows, Watch,
};
use crate::control::store;

/// How often trips that depend on time are looked for.
const TICK: Duration = Duration::from_millis(100);
/// The least time between two looks at the log, so that a busy one is read in runs.
const PAUSE: Duration = Duration::from_millis(2);
const PAGE: usize = 1_000;

pub(super) struct Hub {
    pub policies: Policies,
    pub holders: Holders,
    pub bodies: Arc<Bodies>,
    pub metrics: Metrics,
    pub writer: Writer,
    pub bell: Bell,
    pub waiters: Places,
    pub subscribers: Places,
    pub privacy: Privacy,
    /// True from when the server is told to stop.
    pub closing: watch::Sender<bool>,
    /// For lists and the log, which may take long and must hold up no commit.
    reader: LocalTransport,
    reads: Places,
    reading: Arc<Semaphore>,
    /// For quick looks, which must wait for neither.
    lookout: Arc<dyn Store>,
    store_answers: AtomicBool,
}

/// How long a caller waits for an answer that is final.
#[derive(Clone, Copy, Default)]
pub(super) struct Patience {
    pub wait: Duration,
    /// Whether it will then ask again, so that the answer is not the last word.
    pub again: bool,
}

impl Patience {
    pub fn checked(self) -> Result<Self, Error> {
        let most = limits::LONGEST_WAIT.as_secs();
        let refusal = || Error::malformed(format!("a request waits at most {most} seconds"));
        (self.wait <= limits::LONGEST_WAIT).then_some(self).ok_or_else(refusal)
    }
}

impl Hub {
    pub fn open(
        location: &str,
        source: Box<dyn Source>,
        capacity: Capacity,
        privacy: Privacy,
    ) -> Result<Self, Error> {
        Ok(Self {
            policies: Policies::new(source)?,
            holders: Holders::new(),
            bodies: Bodies::new(),
            metrics: Metrics::new(),
            writer: Writer::new(LocalTransport::new(store::open(location)?), capacity.queue),
            bell: Bell::default(),
            waiters: Places::new(capacity.waiters, "TOO_MANY_WAITERS"),
            subscribers: Places::new(capacity.subscribers, "TOO_MANY_SUBSCRIBERS"),
            privacy,
            closing: watch::Sender::new(false),
            reader: LocalTransport::new(store::open(location)?),
            reads: Places::new(capacity.queue, "OVERLOADED"),
            reading: Arc::new(Semaphore::new(limits::READERS)),
            lookout: store::open(location)?,
            store_answers: AtomicBool::new(true),
        })
    }

    pub async fn now(self: &Arc<Self>, by: &Caller, command: Command) -> Result<Reply, Error> {
        self.within(by, command, Patience::default()).await
    }

    pub async fn within(
        self: &Arc<Self>,
        by: &Caller,
        command: Command,
        patience: impl Into<Patience>,
    ) -> Result<Reply, Error> {
        Ok(self.execute(by, command, patience.into()).await?.reply)
    }

    /// Carries out a command. The outcome has a `watch` if it is not the last word: the caller will
    /// ask again, or the server is stopping.
    pub async fn execute(
        self: &Arc<Self>,
        by: &Caller,
        command: Command,
        patience: Patience,
    ) -> Result<CommandResponse, Error> {
        let Patience { wait, again } = patience.checked()?;
        let command = self.policies.admit(by, command).await?;
        let (turn, load) = (self.policies.current().turn(by, &command), &by.load);
        let order =
            CommandRequest { by: by.principal(), command, patient: again || !wait.is_zero() };
        let outcome = match wait.is_zero() {
            true => self.attempt(order, turn, load).await?.1,
            false => self.wait_out(order, turn, load, Instant::now() + wait, again).await?,
        };
        self.metrics.answered(&outcome);
        Ok(outcome)
    }

    async fn wait_out(
        self: &Arc<Self>,
        order: CommandRequest,
        turn: Turn,
        load: &Load,
        deadline: Instant,
        again: bool,
    ) -> Result<CommandResponse, Error> {
        let mut ear = self.bell.listen(order.command.awaits());
        let (mut order, mut outcome) = self.attempt(order, turn, load).await?;
        if outcome.watch.is_none() {
            return Ok(outcome);
        }
        let _place = self.waiters.take()?;
        if ear.park() > limits::SESSION_WAITERS {
            let message = format!("{} requests wait on this session", limits::SESSION_WAITERS);
            return Err(Error::refused("TOO_MANY_WAITERS", message));
        }
        while let Some(watch) = &outcome.watch
            && Instant::now() < deadline
        {
            tokio::select! {
                () = ear.rung() => {}
                () = sleep_until(alarm(watch, deadline)) => {}
                () = self.closed() => break,
            }
            order.command.carry_on(&outcome.reply);
            order.patient = again || Instant::now() < deadline;
            (order, outcome) = self.attempt(order, Turn::Admitted, load).await?;
        }
        if outcome.watch.is_some() && !again && !*self.closing.borrow() {
            order.command.carry_on(&outcome.reply);
            order.patient = false;
            outcome = self.attempt(order, Turn::Admitted, load).await?.1;
        }
        Ok(outcome)
    }

    pub async fn attempt(
        self: &Arc<Self>,
        order: CommandRequest,
        turn: Turn,
        load: &Load,
    ) -> Result<(CommandRequest, CommandResponse), Error> {
        let (order, outcome) = if order.command.writes() {
            self.writer.submit(order, turn, Some(load.clone()))?.await.map_err(lost)?
        } else {
            let _place = (turn != Turn::Admitted).then(|| self.reads.take()).transpose()?;
            let reading = Arc::clone(&self.reading).acquire_owned().await.map_err(lost)?;
            let hub = Arc::clone(self);
            off_thread(move || {
                let (outcome, _) = (hub.reader.execute_unswept(&order), reading);
                Ok((order, outcome))
            })
            .await?
        };
        Ok((order, outcome?))
    }

    /// Returns once the server is told to stop.
    pub async fn closed(&self) {
        let _ = self.closing.subscribe().wait_for(|is_closing| *is_closing).await;
    }

    pub fn is_healthy(&self) -> bool {
        self.store_answers.load(Ordering::Relaxed) && !*self.closing.borrow()
    }

    /// Rings for new records and fires the trips that are due, until the server is told to stop.
    pub fn watch(&self) {
        let (mut cursor, mut ticked) = (None, std::time::Instant::now());
        while !*self.closing.borrow() {
            let mut looked = self.follow(&mut cursor);
            if ticked.elapsed() >= TICK {
                ticked = std::time::Instant::now();
                self.holders.forget_old();
                looked = looked.and_then(|()| self.sweep());
            }
            match (self.store_answers.swap(looked.is_ok(), Ordering::Relaxed), &looked) {
                (true, Err(error)) => tracing::error!(%error, "the store does not answer"),
                (false, Ok(())) => tracing::info!("the store answers again"),
                _ => {}
            }
            thread::sleep(if looked.is_ok() { PAUSE } else { TICK });
        }
    }

    fn follow(&self, cursor: &mut Option<i64>) -> Result<(), Error> {
        if let Some(seen) = *cursor {
            self.lookout.wait(&Watch { session: None, seen, until: None }, TICK)?;
        }
        let last = self.look(|rows| rows.last_cursor())?;
        // Whoever starts to listen after this has yet to read, and so will see up to `last`.
        let Some(mut seen) = cursor.filter(|_| !self.bell.is_unheard()) else {
            *cursor = Some(last);
            return Ok(());
        };
        while seen < last {
            let entries = self.look(|rows| rows.entries(None, seen, PAGE))?;
            seen = entries.last().map_or(last, |entry| entry.cursor);
            self.bell.ring(entries.into_iter().map(|entry| entry.session));
        }
        *cursor = Some(seen);
        Ok(())
    }

    /// Every server does this. The one that locks a session first fires its trip.
    fn sweep(&self) -> Result<(), Error> {
        let due_by = Some(Timestamp::now().as_millisecond());
        let due = SessionQuery { due_by, limit: Some(1), ..SessionQuery::default() };
        if !self.look(|rows| rows.sessions(&due))?.is_empty()
            && let (_, Err(error)) = self
                .writer
                .submit(CommandRequest::sweep(), Turn::Stop, None)?
                .blocking_recv()
                .map_err(lost)?
        {
            return Err(error);
        }
        Ok(())
    }

    pub fn look<T>(
        &self,
        mut read: impl FnMut(&mut dyn TransactionRows) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut found = None;
        self.lookout.transact(false, &mut |rows| read(rows).map(|it| found = Some(it)))?;
        found.ok_or_else(|| lost(()))
    }
}

/// When a waiter must ask again though nothing rings.
pub(super) fn alarm(watch: &Watch, deadline: Instant) -> Instant {
    let Some(until) = watch.until else { return deadline };
    let left: Duration = Timestamp::now().duration_until(until).try_into().unwrap_or_default();
    Instant::now().checked_add(left).map_or(deadline, |alarm| alarm.min(deadline))
}

/// Runs what may block or take long, where it holds up no connection.
pub(super) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(lost)?
}

fn lost<E>(_: E) -> Error {
    Error::store("the command was lost".to_owned())
}
