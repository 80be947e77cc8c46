//! Opening a SQLite file as a store, and creating its tables if it is new.
//!
//! Any number of processes may do this to the same new file at once. One of them creates the
//! tables, and the others find them there.

use std::fs::{self, DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{io, thread};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::error::OpenError;
use crate::control::store::format::{APPLICATION_ID, FORMAT_VERSION, FormatError};

/// How long to sleep before trying a lock again. SQLite's own busy handler backs off to 100 ms,
/// which lets agents that call without pause starve an operator's stop.
const LOCK_RETRY_INTERVAL: Duration = Duration::from_micros(250);
const MAX_LOCK_RETRIES: i32 = 100_000;

/// What a database's header says that it is.
#[derive(PartialEq)]
enum Header {
    /// Nothing is set, as in a new file. Other programs' databases may look like this too.
    Blank,
    Store {
        version: i64,
    },
    OtherProgram,
}

/// Gives the store's canonical path and a connection to it.
pub(super) fn open_or_create(path: &Path) -> Result<(PathBuf, Connection), OpenError> {
    let path = create_private_file(path)?;
    let connection = connect(&path)?;

    match read_header(&connection)? {
        Header::Store { version: FORMAT_VERSION } => {}
        Header::Store { version } => return Err(FormatError::UnknownVersion(version).into()),
        Header::OtherProgram => return Err(FormatError::NotAStore.into()),
        Header::Blank => {
            create_tables_if_empty(&connection, &path)?;
            if read_header(&connection)? != (Header::Store { version: FORMAT_VERSION }) {
                return Err(FormatError::NotAStore.into());
            }
        }
    }
    Ok((path, connection))
}

/// Creates the file and its folders for their owner alone, unless the file exists, and gives its
/// canonical path. SQLite gives the files beside the store the same permissions.
fn create_private_file(path: &Path) -> io::Result<PathBuf> {
    // Under POSIX, closing any descriptor of a file drops all of this process's locks on that file.
    // So only SQLite may open a store that exists, and no other thread may get as far as that while
    // the descriptor below is open.
    static CREATING: Mutex<()> = Mutex::new(());
    let _guard = CREATING.lock().unwrap_or_else(PoisonError::into_inner);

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

    connection.busy_handler(Some(|retries| {
        thread::sleep(LOCK_RETRY_INTERVAL);
        retries < MAX_LOCK_RETRIES
    }))?;
    connection.set_prepared_statement_cache_capacity(32);
    // Every commit is synced to the disk. A negative cache size is in KiB.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA cache_size = -32768")?;
    Ok(connection)
}

fn read_header(connection: &Connection) -> rusqlite::Result<Header> {
    let read_pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    // Another process may create the tables between these two reads. In this order, that shows as
    // opgate's id with version 0, which counts as blank.
    let version = read_pragma("user_version")?;
    let application_id = read_pragma("application_id")?;

    Ok(match (application_id, version) {
        (0 | APPLICATION_ID, 0) => Header::Blank,
        (APPLICATION_ID, _) => Header::Store { version },
        _ => Header::OtherProgram,
    })
}

/// Creates the tables, unless the database has any tables already.
fn create_tables_if_empty(connection: &Connection, path: &Path) -> Result<(), OpenError> {
    if !is_empty(connection)? {
        return Ok(());
    }
    fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
    enable_write_ahead_log(connection)?;

    // Another process may have created the tables while this one waited for the lock.
    connection.execute_batch("BEGIN IMMEDIATE")?;
    if is_empty(connection)? {
        connection.execute_batch(include_str!("schema.sql"))?;
        connection.pragma_update(None, "application_id", APPLICATION_ID)?;
        connection.pragma_update(None, "user_version", FORMAT_VERSION)?;
    }
    connection.execute_batch("COMMIT")?;
    Ok(())
}

fn is_empty(connection: &Connection) -> rusqlite::Result<bool> {
    connection.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))
}

/// Changing the journal mode doesn't always call the busy handler when another process is doing
/// the same, so this retries by itself.
fn enable_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let mut retries = 0;
    while let Err(error) = connection.execute_batch("PRAGMA journal_mode = WAL") {
        let is_busy = error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
        if !is_busy || retries == MAX_LOCK_RETRIES {
            return Err(error);
        }
        retries += 1;
        thread::sleep(LOCK_RETRY_INTERVAL);
    }
    Ok(())
}
