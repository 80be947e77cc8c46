//! The embedded store: one SQLite file in write-ahead mode, with no daemon.

mod rows;

use std::fmt::Display;
use std::fs::{self, DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::Store;
use super::sql::{APPLICATION, FOREIGN, FORMAT, Sql, unknown_format};
use crate::control::plane::{Error, TransactionRows, Watch};
use rows::Transaction;

/// How often a waiter looks for another process's commit.
const POLL: Duration = Duration::from_millis(5);
/// SQLite's own busy handler backs off to 100 ms, and so lets busy loops starve an operator's stop.
const RETRY: Duration = Duration::from_micros(250);
const RETRIES: i32 = 100_000;
/// A process that opens a store nobody has open reads all of its write-ahead log, and the last to
/// close it pays several syncs to fold that log in. Folding only past this size keeps both cheap.
const LONG_LOG_BYTES: u64 = 512 << 10;

/// A store in one SQLite file, which only its owner can read.
#[derive(Debug)]
pub(super) struct Sqlite {
    path: PathBuf,
    connection: Mutex<Connection>,
}

impl Sqlite {
    /// Opens the store at `path`, making it and its folders if need be.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let failed = |why: &dyn Display| {
            Error::store(format!("can't open the store {}: {why}", path.display()))
        };
        let real = make_file(path).map_err(|why| failed(&why))?;
        let connection = connect(&real).map_err(|why| failed(&why))?;
        match format_of(&connection).map_err(|why| failed(&why))? {
            (APPLICATION, FORMAT) => {}
            (0, 0) if lay_out(&connection, &real).map_err(|why| failed(&why))? => {}
            (APPLICATION, other) => return Err(failed(&unknown_format(other))),
            _ => return Err(failed(&FOREIGN)),
        }
        Ok(Self { path: real, connection: Mutex::new(connection) })
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn beside(&self, suffix: &str) -> String {
        format!("{}{suffix}", self.path.display())
    }

    fn has_passed(&self, watch: &Watch) -> Result<bool, Error> {
        let latest = Transaction(&self.connection()).number(&Sql::latest(watch))?;
        Ok(latest.is_none_or(|latest| latest > watch.seen))
    }
}

impl Store for Sqlite {
    fn transact(
        &self,
        writes: bool,
        work: &mut dyn FnMut(&mut dyn TransactionRows) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let connection = self.connection();
        let run = |sql: &str| Ok(connection.prepare_cached(sql)?.execute([]).map(drop)?);
        // A thread that panicked may have left its transaction open.
        if !connection.is_autocommit() {
            run("ROLLBACK")?;
        }
        let done = run(if writes { "BEGIN IMMEDIATE" } else { "BEGIN" })
            .and_then(|()| work(&mut Transaction(&connection)))
            .and_then(|()| run("COMMIT"));
        if !connection.is_autocommit() {
            let _: Result<(), Error> = run("ROLLBACK");
        }
        done
    }

    fn wait(&self, watch: &Watch, timeout: Duration) -> Result<(), Error> {
        let start = Instant::now();
        while let Some(left) = timeout.checked_sub(start.elapsed())
            && !self.has_passed(watch)?
        {
            thread::sleep(left.min(POLL));
        }
        Ok(())
    }

    fn files(&self) -> Vec<String> {
        ["", "-wal", "-shm", "-journal"].map(|suffix| self.beside(suffix)).into()
    }
}

impl Drop for Sqlite {
    fn drop(&mut self) {
        if fs::metadata(self.beside("-wal")).is_ok_and(|log| log.len() < LONG_LOG_BYTES) {
            let _ =
                self.connection().set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::store(format!("the store failed: {error}"))
    }
}

/// SQLite gives the files beside the store the store's own permissions.
fn make_file(path: &Path) -> io::Result<PathBuf> {
    // Closing any descriptor of a file drops all of this process's locks on it, so a store that
    // exists is opened by SQLite alone, and none is while a new one's descriptor is open.
    static MAKING: Mutex<()> = Mutex::new(());
    let _alone = MAKING.lock().unwrap_or_else(PoisonError::into_inner);
    if !path.exists() {
        if let Some(folder) = path.parent() {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
    }
    path.canonicalize()
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(|tries| {
        thread::sleep(RETRY);
        tries < RETRIES
    }))?;
    connection.set_prepared_statement_cache_capacity(32);
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA cache_size = -32768")?;
    Ok(connection)
}

fn format_of(connection: &Connection) -> rusqlite::Result<(i64, i64)> {
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get(0));
    // Another process may lay the store out between the two, so the version is read first.
    match (pragma("user_version")?, pragma("application_id")?) {
        (0, APPLICATION) => Ok((0, 0)),
        (version, application) => Ok((application, version)),
    }
}

/// Makes the tables in an empty database. Says whether it is now a store.
fn lay_out(connection: &Connection, path: &Path) -> Result<bool, Box<dyn std::error::Error>> {
    let is_empty =
        || connection.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0));
    if is_empty()? {
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        // Changing the journal mode doesn't always wait for another process that is doing the same.
        let mut tries = 0..RETRIES;
        while let Err(error) = connection.execute_batch("PRAGMA journal_mode = WAL") {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || tries.next().is_none()
            {
                return Err(error.into());
            }
            thread::sleep(RETRY);
        }
        connection.execute_batch("BEGIN IMMEDIATE")?;
        if is_empty()? {
            connection.execute_batch(include_str!("schema.sql"))?;
            connection.pragma_update(None, "application_id", APPLICATION)?;
            connection.pragma_update(None, "user_version", FORMAT)?;
        }
        connection.execute_batch("COMMIT")?;
    }
    Ok(format_of(connection)? == (APPLICATION, FORMAT))
}
