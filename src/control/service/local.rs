//! A plane in this process: the clock, the randomness, the transactions and the waiting.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{
    Command, CommandContext, CommandRequest, CommandResponse, Error, Plane, Principal, Reply,
    Store, Transport,
};

/// A plane and its store.
pub struct LocalTransport {
    plane: Plane,
    store: Arc<dyn Store>,
    clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
}

impl LocalTransport {
    /// A plane on `store`, by the system's clock.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { plane: Plane::new(store.files()), store, clock: Box::new(Timestamp::now) }
    }

    /// The same, by another clock.
    #[must_use]
    pub fn with_clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { clock: Box::new(clock), ..self }
    }

    /// Its store.
    pub fn store(&self) -> &dyn Store {
        &*self.store
    }

    /// Carries out orders one after another, and commits them together. It never waits. If the
    /// store fails, none of them has happened, unless the error says that this is not known.
    pub fn execute_all(
        &self,
        orders: &[CommandRequest],
    ) -> Result<Vec<Result<CommandResponse, Error>>, Error> {
        let mut outcomes = Vec::with_capacity(orders.len());
        self.store.transact(orders.iter().any(|order| order.command.writes()), &mut |rows| {
            outcomes.clear();
            for order in orders {
                match self.plane.execute(rows, order, self.moment()?) {
                    Err(error @ Error::Store(_)) => return Err(error),
                    outcome => outcomes.push(outcome),
                }
            }
            Ok(())
        })?;
        Ok(outcomes)
    }

    /// Carries out one order, after a sweep if it needs one. It never waits.
    pub fn execute_one(&self, order: &CommandRequest) -> Result<CommandResponse, Error> {
        if order.command.needs_sweep() {
            self.sweep()?;
        }
        self.execute_unswept(order)
    }

    pub(crate) fn execute_unswept(&self, order: &CommandRequest) -> Result<CommandResponse, Error> {
        let outcome = self.execute_all(std::slice::from_ref(order))?.pop();
        outcome.unwrap_or_else(|| Err(Error::store("the store ran no transaction".to_owned())))
    }

    /// Fires every trip, and expires every call, whose time has come.
    pub fn sweep(&self) -> Result<(), Error> {
        while let Reply::Swept(true) = self.execute_unswept(&CommandRequest::sweep())?.reply {}
        Ok(())
    }

    fn moment(&self) -> Result<CommandContext, Error> {
        let mut entropy = [0; 24];
        getrandom::fill(&mut entropy)
            .map_err(|why| Error::store(format!("no randomness: {why}")))?;
        Ok(CommandContext { now: (self.clock)(), entropy })
    }
}

impl Transport for LocalTransport {
    fn execute(
        &self,
        by: &Principal,
        command: Command,
        patience: Duration,
    ) -> Result<Reply, Error> {
        let start = Instant::now();
        let mut order = CommandRequest { by: by.clone(), command, patient: !patience.is_zero() };
        loop {
            let CommandResponse { reply, watch } = self.execute_one(&order)?;
            let Some(watch) = watch else { return Ok(reply) };
            let left = patience.saturating_sub(start.elapsed());
            let until = watch.until.map(|until| (self.clock)().duration_until(until));
            let timeout =
                until.map_or(left, |until| until.try_into().unwrap_or(Duration::ZERO).min(left));
            self.store.wait(&watch, timeout)?;
            order.command.carry_on(&reply);
            order.patient = start.elapsed() < patience;
        }
    }

    fn poll(&self, by: &Principal, command: Command) -> Result<Reply, Error> {
        Ok(self.execute_one(&CommandRequest { by: by.clone(), command, patient: true })?.reply)
    }

    fn while_locked(&self, session: &str, work: &mut dyn FnMut()) -> Result<(), Error> {
        self.store.transact(true, &mut |rows| rows.session(session).map(|_| work()))
    }
}
