//! The shared store: a schema of a PostgreSQL database, for any number of servers.

mod address;
mod connection;
mod pool;
mod schema;
mod statement;
mod tls;
mod transaction;
mod writes;

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::broadcast::Receiver;

use super::Store;
use super::sql::Sql;
use crate::control::plane::{Error, TransactionRows, Watch};
use address::Address;
use connection::{Connection, Fault, block_until};
use pool::Pool;
use statement::{Statement, escape};
use transaction::{Needs, Transaction};

/// A listener can be cut off without a word, so no waiter relies on it for longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Postgres {
    pool: Pool,
    /// The connection that hears of each commit, once anybody has waited.
    listener: Mutex<Option<Connection>>,
}

impl Postgres {
    /// Opens the store at a URL, which is given less its scheme.
    pub fn open(url: &str) -> Result<Self, Error> {
        let refusal = |why| Error::store(format!("can't use the store's URL: {why}"));
        let address = Address::parse(url).map_err(refusal)?;
        let first = Connection::open(&address)
            .and_then(|mut first| schema::prepare(&mut first, &address.schema).map(|()| first))
            .map_err(|why| Error::store(format!("can't open the store {address}: {why}")))?;
        Ok(Self { pool: Pool::new(address, first), listener: Mutex::default() })
    }

    /// The ids, escaped, of the sessions that get records from now on.
    fn changes(&self) -> Result<Receiver<String>, Fault> {
        let mut listener = self.listener.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(listener) = listener.as_ref().filter(|listener| listener.is_open()) {
            return Ok(listener.notifications());
        }
        let address = &self.pool.address;
        Ok(listener.insert(Connection::listen(address, &address.schema)?).notifications())
    }
}

impl Store for Postgres {
    fn transact(
        &self,
        writes: bool,
        work: &mut dyn FnMut(&mut dyn TransactionRows) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut needs = Needs::default();
        self.pool.run(|connection| Transaction::new(connection, writes, &mut needs).run(work))?
    }

    fn wait(&self, watch: &Watch, timeout: Duration) -> Result<(), Error> {
        if timeout.is_zero() {
            return Ok(());
        }
        let deadline = Instant::now() + timeout.min(LONGEST_WAIT);
        let (mut changes, latest) = self.pool.run(|connection| {
            // Listening comes before looking, so that no commit falls between the two.
            let changes = self.changes()?;
            let rows = connection.query(Statement::from(Sql::latest(watch)))?;
            Ok((changes, rows.first().map(|row| row.try_get::<_, i64>(0)).transpose()?))
        })?;
        if latest.is_some_and(|latest| latest <= watch.seen) {
            let watched = watch.session.as_deref().map(escape);
            let is_other = |id: String| watched.as_ref().is_some_and(|watched| *watched != id);
            block_until(deadline, async { while changes.recv().await.is_ok_and(is_other) {} });
        }
        Ok(())
    }

    fn files(&self) -> Vec<String> {
        Vec::new()
    }
}
