//! The connections of one process, and trying again.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::address::Address;
use super::connection::{ANSWER, Connection, Fault, block_until};
use crate::control::plane::Error;

const CONNECTIONS: usize = 8;
/// How long a database that has gone is waited for, and how often it is tried.
const OUTAGE: Duration = Duration::from_secs(10);
const RECONNECT: Duration = Duration::from_millis(100);
const CONFLICTS: usize = 20;

pub(super) struct Pool {
    pub address: Address,
    idle: Mutex<Vec<Connection>>,
    /// Fair, so that busy loops can't starve a stop.
    turns: Semaphore,
}

impl Pool {
    pub fn new(address: Address, first: Connection) -> Self {
        Self { address, idle: Mutex::new(vec![first]), turns: Semaphore::new(CONNECTIONS) }
    }

    /// Lends `attempt` a connection, and does so again while it fails in a way that may pass.
    pub fn run<T>(
        &self,
        mut attempt: impl FnMut(&mut Connection) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        let (mut conflicts, mut lost) = (0, None);
        loop {
            match self.lend(&mut attempt) {
                Ok(done) => return Ok(done),
                Err(Fault::Conflict) if conflicts < CONFLICTS => conflicts += 1,
                Err(Fault::Lost(_)) if lost.get_or_insert_with(Instant::now).elapsed() < OUTAGE => {
                    thread::sleep(RECONNECT);
                }
                Err(fault) => return Err(fault.into()),
            }
        }
    }

    /// A connection that fails or meets a panic is closed, which rolls its transaction back.
    fn lend<T>(
        &self,
        attempt: &mut impl FnMut(&mut Connection) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let _turn = block_until(Instant::now() + ANSWER, self.turns.acquire())
            .ok_or_else(|| Fault::Failed("all of its connections stayed busy".to_owned()))?;
        let idle = std::iter::from_fn(|| self.idle().pop()).find(Connection::is_open);
        let mut connection = idle.map_or_else(|| Connection::open(&self.address), Ok)?;
        let done = attempt(&mut connection);
        if matches!(done, Ok(_) | Err(Fault::Conflict)) {
            self.idle().push(connection);
        }
        done
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::store(format!("the store failed: {fault}"))
    }
}
