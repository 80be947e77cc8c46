//! The shared store: one schema of a PostgreSQL database, for any number of servers.
//!
//! | Module | Job |
//! |---|---|
//! | [`address`], [`tls`] | read the store's URL |
//! | [`connection`], [`blocking`] | give the asynchronous driver a blocking interface |
//! | [`pool`] | lend connections, and retry after a conflict or an outage |
//! | [`schema`] | create or check the tables |
//! | [`transaction`] | take the locks and read rows |
//! | [`writes`], [`statement`] | batch the writes and encode their values |
//!
//! Each commit that adds records sends a `NOTIFY` with their sessions' ids, which wakes the
//! waiters of every server.

mod address;
mod blocking;
mod connection;
mod error;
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
use crate::control::plane::{Error, StoreError, TransactionRows, Watch};
use address::DatabaseAddress;
use blocking::block_until;
use connection::Connection;
use error::PostgresError;
use pool::ConnectionPool;
use statement::{Statement, escape};
use transaction::{LockPlan, PostgresTransaction};

/// The listening connection can be cut off silently, so no waiter relies on it for longer.
const MAX_WAIT: Duration = Duration::from_secs(5);

/// A store in a PostgreSQL database.
pub(super) struct PostgresStore {
    pool: ConnectionPool,
    /// The connection that is notified of commits. It is opened when somebody first waits.
    listener: Mutex<Option<Connection>>,
}

impl PostgresStore {
    /// Opens the store at a URL, which is given without its `postgres://`.
    pub fn open(url: &str) -> Result<Self, Error> {
        let address = DatabaseAddress::parse(url).map_err(|error| {
            StoreError::permanent(format!("can't use the store's URL: {error}")).with_source(error)
        })?;
        let connection = connect_and_prepare(&address)
            .map_err(|error| error.into_store_error(&format!("can't open the store {address}")))?;

        Ok(Self { pool: ConnectionPool::new(address, connection), listener: Mutex::default() })
    }

    /// Subscribes to the escaped ids of the sessions that get records from now on.
    fn subscribe(&self) -> Result<Receiver<String>, PostgresError> {
        let mut listener = self.listener.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(connection) = listener.as_ref()
            && connection.is_open()
        {
            return Ok(connection.notifications());
        }

        // The channel is named after the schema, so that stores in one database stay apart.
        let address = &self.pool.address;
        let connection = Connection::listen(address, &address.schema)?;
        Ok(listener.insert(connection).notifications())
    }
}

impl Store for PostgresStore {
    fn transact(
        &self,
        may_write: bool,
        work: &mut dyn FnMut(&mut dyn TransactionRows) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // The plan outlives each attempt, so that a retry knows which locks to take first.
        let mut locks = LockPlan::default();
        self.pool.run_with_retries(|connection| {
            PostgresTransaction::new(connection, may_write, &mut locks).run(work)
        })?
    }

    fn wait(&self, watch: &Watch, timeout: Duration) -> Result<(), Error> {
        if timeout.is_zero() {
            return Ok(());
        }
        let deadline = Instant::now() + timeout.min(MAX_WAIT);

        let (mut changed_sessions, position) = self.pool.run_with_retries(|connection| {
            // Subscribing comes before reading, so that no commit falls between the two.
            let changed_sessions = self.subscribe()?;
            let rows = connection.query(Statement::from(Sql::watched_position(watch)))?;
            let position = rows.first().map(|row| row.try_get::<_, i64>(0)).transpose()?;
            Ok((changed_sessions, position))
        })?;
        if position.is_none_or(|position| position > watch.seen) {
            return Ok(());
        }

        // An error of the channel ends the wait too, since a notification may have been missed.
        let watched_id = watch.session.as_deref().map(escape);
        block_until(deadline, async {
            while let Ok(id) = changed_sessions.recv().await {
                if watched_id.as_ref().is_none_or(|watched_id| *watched_id == id) {
                    break;
                }
            }
        });
        Ok(())
    }

    fn files(&self) -> Vec<String> {
        Vec::new()
    }
}

fn connect_and_prepare(address: &DatabaseAddress) -> Result<Connection, PostgresError> {
    let mut connection = Connection::open(address)?;
    schema::create_or_check(&mut connection, &address.schema)?;
    Ok(connection)
}
