//! Where sessions and their records are kept: a SQLite file, or a schema of a PostgreSQL database.
//!
//! A store knows rows and transactions, and nothing of policies or verdicts. Its three tables hold
//! *sessions*, the *records* of the log, and *items*, which are pieces of text under a key. The
//! plane reads and writes them through [`TransactionRows`].
//!
//! [`sql`] has the statements that both databases share, and [`mod@format`] tells a store from other
//! databases.

mod format;
#[cfg(feature = "server")]
mod postgres;
mod sql;
mod sqlite;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::control::plane::{Error, StoreError, TransactionRows, Watch};

/// Durable rows. Any number of processes may share one store.
pub trait Store: Send + Sync {
    /// Runs `work` in one transaction, which is on the disk before this returns `Ok`, and is rolled
    /// back if `work` fails.
    ///
    /// A transaction that `may_write` behaves as if it ran alone. Any other sees one snapshot.
    /// After a conflict or a lost connection, a store may drop what `work` did and run it again.
    ///
    /// After an `Err`, either all of the transaction was stored or none of it. Only a failure
    /// during the commit leaves it open which, and [`StoreError::may_have_committed`] then says so.
    fn transact(
        &self,
        may_write: bool,
        work: &mut dyn FnMut(&mut dyn TransactionRows) -> Result<(), Error>,
    ) -> Result<(), Error>;

    /// Blocks until there is a record that `watch` has not seen, or until `timeout` has passed. It
    /// may return sooner, so the caller must look for itself.
    fn wait(&self, watch: &Watch, timeout: Duration) -> Result<(), Error>;

    /// The absolute paths of the store's files. They join each session's `own_files`, by which a
    /// policy keeps agents away from them.
    fn files(&self) -> Vec<String>;
}

/// Opens the store at `location`, and creates it if need be. The location is the path of a SQLite
/// file, or a `postgres://` URL. No error holds a URL's password.
pub fn open(location: impl AsRef<Path>) -> Result<Arc<dyn Store>, Error> {
    let location = location.as_ref();
    let text = location.to_string_lossy();
    let Some((scheme, _after_scheme)) = split_url_scheme(text.trim()) else {
        return Ok(Arc::new(sqlite::SqliteStore::open(location)?));
    };

    match scheme.to_ascii_lowercase().as_str() {
        #[cfg(feature = "server")]
        "postgres" | "postgresql" => Ok(Arc::new(postgres::PostgresStore::open(_after_scheme)?)),
        _ => {
            let message = format!(
                "can't open a {scheme}:// store: give the path of a SQLite file or, with the \
                 feature `server`, a postgres:// URL"
            );
            Err(StoreError::permanent(message).into())
        }
    }
}

/// Splits a URL at its `://`. A path gives `None`, even if it has `://` somewhere inside.
fn split_url_scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, after_scheme) = text.split_once("://")?;
    let is_scheme = scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    if is_scheme { Some((scheme, after_scheme)) } else { None }
}
