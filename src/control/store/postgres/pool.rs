//! The pool of one process's connections, and the retrying of work that failed for a passing cause.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::address::DatabaseAddress;
use super::blocking::block_until;
use super::connection::{Connection, RESPONSE_TIMEOUT};
use super::error::PostgresError;

const MAX_CONNECTIONS: usize = 8;
const MAX_CONFLICT_RETRIES: usize = 20;
/// How long to keep trying a database that can't be reached.
const MAX_OUTAGE: Duration = Duration::from_secs(10);
const RECONNECT_INTERVAL: Duration = Duration::from_millis(100);

/// Connections to one database, which are opened as they are needed.
pub(super) struct ConnectionPool {
    pub address: DatabaseAddress,
    idle: Mutex<Vec<Connection>>,
    /// One permit for each connection. Permits are handed out in the order of asking, so agents
    /// that call without pause can't starve an operator's stop.
    permits: Semaphore,
}

impl ConnectionPool {
    pub fn new(address: DatabaseAddress, first_connection: Connection) -> Self {
        Self {
            address,
            idle: Mutex::new(vec![first_connection]),
            permits: Semaphore::new(MAX_CONNECTIONS),
        }
    }

    /// Runs `attempt` on a connection, and runs it again after a conflict or an outage.
    pub fn run_with_retries<T>(
        &self,
        mut attempt: impl FnMut(&mut Connection) -> Result<T, PostgresError>,
    ) -> Result<T, PostgresError> {
        let mut conflicts = 0;
        let mut outage_start = None;

        loop {
            match self.run_once(&mut attempt) {
                Err(PostgresError::Conflict) if conflicts < MAX_CONFLICT_RETRIES => conflicts += 1,
                Err(error) if error.is_outage() => {
                    if outage_start.get_or_insert_with(Instant::now).elapsed() >= MAX_OUTAGE {
                        return Err(error);
                    }
                    thread::sleep(RECONNECT_INTERVAL);
                }
                result => return result,
            }
        }
    }

    fn run_once<T>(
        &self,
        attempt: &mut impl FnMut(&mut Connection) -> Result<T, PostgresError>,
    ) -> Result<T, PostgresError> {
        let _permit = block_until(Instant::now() + RESPONSE_TIMEOUT, self.permits.acquire())
            .ok_or(PostgresError::PoolBusy)?;
        let mut connection = self.take_connection()?;

        // After any other error, or a panic, the connection is dropped. Closing it makes the
        // database roll its transaction back.
        let result = attempt(&mut connection);
        if matches!(result, Ok(_) | Err(PostgresError::Conflict)) {
            self.idle().push(connection);
        }
        result
    }

    /// Takes an idle connection that is still open, or else opens a new one.
    fn take_connection(&self) -> Result<Connection, PostgresError> {
        loop {
            let idle_connection = self.idle().pop();
            match idle_connection {
                Some(connection) if connection.is_open() => return Ok(connection),
                Some(_closed) => {}
                None => return Connection::open(&self.address),
            }
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
