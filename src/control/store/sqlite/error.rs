//! SQLite's failures as [`StoreError`]s: which may pass, and after which a commit may stand.

use std::io;
use std::path::Path;

use rusqlite::ErrorCode;

use crate::control::plane::{Error, StoreError};
use crate::control::store::format::FormatError;

/// Why a file could not be opened as a store.
#[derive(Debug, thiserror::Error)]
pub(super) enum OpenError {
    #[error(transparent)]
    File(#[from] io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Format(#[from] FormatError),
}

impl OpenError {
    pub fn into_store_error(self, path: &Path) -> StoreError {
        let message = format!("can't open the store {}: {self}", path.display());
        match self {
            Self::Sqlite(cause) => nothing_stored(message, cause),
            Self::File(cause) => StoreError::permanent(message).with_source(cause),
            Self::Format(cause) => StoreError::permanent(message).with_source(cause),
        }
    }
}

/// Converts the failure of any statement but a writer's `COMMIT`.
impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        nothing_stored(failure_message(&cause), cause).into()
    }
}

/// Converts the failure of a writer's `COMMIT`.
///
/// A commit that found the file locked wrote nothing. After any other failure, such as a failed
/// sync, the whole transaction may be in the write-ahead log, where the next process finds it.
pub(super) fn failed_commit(cause: rusqlite::Error) -> StoreError {
    let message = failure_message(&cause);
    if is_lock_timeout(&cause) {
        StoreError::transient(message).with_source(cause)
    } else {
        StoreError::outcome_unknown(message).with_source(cause)
    }
}

fn nothing_stored(message: String, cause: rusqlite::Error) -> StoreError {
    if is_lock_timeout(&cause) {
        StoreError::transient(message).with_source(cause)
    } else {
        StoreError::permanent(message).with_source(cause)
    }
}

fn failure_message(cause: &rusqlite::Error) -> String {
    format!("the store failed: {cause}")
}

/// Whether another connection held a lock for longer than this one waited.
fn is_lock_timeout(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
}

#[cfg(test)]
mod tests {
    use rusqlite::ffi;

    use super::*;

    fn failure(code: i32) -> rusqlite::Error {
        rusqlite::Error::SqliteFailure(ffi::Error::new(code), None)
    }

    #[test]
    fn a_failed_commit_may_stand_unless_the_file_was_locked() {
        let locked = failed_commit(failure(ffi::SQLITE_BUSY));
        assert!(locked.is_retryable() && !locked.may_have_committed());

        let unsynced = failed_commit(failure(ffi::SQLITE_IOERR_FSYNC));
        assert!(!unsynced.is_retryable() && unsynced.may_have_committed());
    }

    #[test]
    fn a_failure_before_the_commit_stores_nothing() {
        let error = nothing_stored(String::new(), failure(ffi::SQLITE_FULL));
        assert!(!error.is_retryable() && !error.may_have_committed());
        assert!(std::error::Error::source(&error).is_some());
    }
}
