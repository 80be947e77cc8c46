//! The embedded store: one SQLite file in write-ahead log (WAL) mode, with no daemon.
//!
//! Processes share the file through SQLite's own locks. A writer locks the whole file, so writing
//! transactions run one at a time. SQLite can't notify another process of a commit, so a waiter
//! polls.

mod error;
mod open;
mod transaction;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::Store;
use super::sql::Sql;
use crate::control::plane::{Error, TransactionRows, Watch};
use transaction::SqliteTransaction;

/// How often a waiter looks for another process's commit.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// On close, the write-ahead log is merged into the main file only if it is at least this large.
///
/// The first process to open a store reads all of that log, and the last to close it pays several
/// syncs to merge it. `opgate hook` opens and closes the store for every tool call, so both must
/// stay cheap.
const MIN_WAL_BYTES_TO_MERGE: u64 = 512 << 10;

/// A store in one SQLite file, which only its owner can read.
#[derive(Debug)]
pub(super) struct SqliteStore {
    /// The file's canonical path.
    path: PathBuf,
    connection: Mutex<Connection>,
}

impl SqliteStore {
    /// Opens the store at `path`, and creates it and its folders if need be.
    pub fn open(path: &Path) -> Result<Self, Error> {
        match open::open_or_create(path) {
            Ok((path, connection)) => Ok(Self { path, connection: Mutex::new(connection) }),
            Err(error) => Err(error.into_store_error(path).into()),
        }
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The path of one of the files that SQLite keeps beside the store.
    fn path_with_suffix(&self, suffix: &str) -> String {
        format!("{}{suffix}", self.path.display())
    }

    /// Whether the log has a record newer than `watch.seen`, or the watched session doesn't exist.
    fn is_wait_over(&self, watch: &Watch) -> Result<bool, Error> {
        let connection = self.connection();
        let position =
            SqliteTransaction(&connection).query_number(&Sql::watched_position(watch))?;
        Ok(position.is_none_or(|position| position > watch.seen))
    }
}

impl Store for SqliteStore {
    fn transact(
        &self,
        may_write: bool,
        work: &mut dyn FnMut(&mut dyn TransactionRows) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let connection = self.connection();
        // A thread that panicked may have left its transaction open.
        roll_back_if_open(&connection)?;

        let result = run_and_commit(&connection, may_write, work);
        // If this fails too, the first error matters more, and the next transaction tries again.
        let _ = roll_back_if_open(&connection);
        result
    }

    fn wait(&self, watch: &Watch, timeout: Duration) -> Result<(), Error> {
        let start = Instant::now();
        while let Some(time_left) = timeout.checked_sub(start.elapsed())
            && !self.is_wait_over(watch)?
        {
            thread::sleep(time_left.min(POLL_INTERVAL));
        }
        Ok(())
    }

    fn files(&self) -> Vec<String> {
        ["", "-wal", "-shm", "-journal"].map(|suffix| self.path_with_suffix(suffix)).into()
    }
}

impl Drop for SqliteStore {
    fn drop(&mut self) {
        let wal = fs::metadata(self.path_with_suffix("-wal"));
        if wal.is_ok_and(|wal| wal.len() < MIN_WAL_BYTES_TO_MERGE) {
            let skip_merge = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
            let _ = self.connection().set_db_config(skip_merge, true);
        }
    }
}

/// Runs `work` between `BEGIN` and `COMMIT`. After an error the transaction may still be open.
fn run_and_commit(
    connection: &Connection,
    may_write: bool,
    work: &mut dyn FnMut(&mut dyn TransactionRows) -> Result<(), Error>,
) -> Result<(), Error> {
    // A writer takes the lock at once, so that what it reads can't change before it writes.
    execute(connection, if may_write { "BEGIN IMMEDIATE" } else { "BEGIN" })?;
    work(&mut SqliteTransaction(connection))?;

    match execute(connection, "COMMIT") {
        Ok(()) => Ok(()),
        Err(cause) if may_write => Err(error::failed_commit(cause).into()),
        Err(cause) => Err(cause.into()),
    }
}

fn roll_back_if_open(connection: &Connection) -> rusqlite::Result<()> {
    if connection.is_autocommit() { Ok(()) } else { execute(connection, "ROLLBACK") }
}

fn execute(connection: &Connection, sql: &str) -> rusqlite::Result<()> {
    connection.prepare_cached(sql)?.execute([])?;
    Ok(())
}
