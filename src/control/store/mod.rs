//! Where sessions and records are kept. A store knows rows and transactions, and no verdicts.

#[cfg(feature = "server")]
mod postgres;
mod sql;
mod sqlite;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::control::plane::{Error, TransactionRows, Watch};
use sqlite::Sqlite;

/// Durable rows. Any number of processes may share one store.
pub trait Store: Send + Sync {
    /// Runs `work` in one transaction, which is on the disk before this returns `Ok`, and is rolled
    /// back if `work` fails. One that `writes` is as if it ran alone; any other sees one snapshot.
    /// After a conflict or a lost connection, a store may drop what `work` did and run it again.
    ///
    /// After an `Err`, either all of it was stored or none. Only a connection that was lost during
    /// the commit leaves it open which, and the error then says so.
    fn transact(
        &self,
        writes: bool,
        work: &mut dyn FnMut(&mut dyn TransactionRows) -> Result<(), Error>,
    ) -> Result<(), Error>;

    /// Returns once there is a record that `watch` has not seen, or after `timeout`, or sooner.
    fn wait(&self, watch: &Watch, timeout: Duration) -> Result<(), Error>;

    /// The absolute paths of its files, which policies keep from agents as `own_files`.
    fn files(&self) -> Vec<String>;
}

/// Opens the store at `location`, making it if need be: the path of a SQLite file, or a
/// `postgres://` URL. No error holds a URL's password.
pub fn open(location: impl AsRef<Path>) -> Result<Arc<dyn Store>, Error> {
    let is_scheme = |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || it == '+');
    let text = location.as_ref().to_string_lossy();
    let url = text.trim().split_once("://").filter(|(scheme, _)| is_scheme(scheme));
    let Some((scheme, _rest)) = url else { return Ok(Arc::new(Sqlite::open(&location)?)) };
    match scheme.to_ascii_lowercase().as_str() {
        #[cfg(feature = "server")]
        "postgres" | "postgresql" => Ok(Arc::new(postgres::Postgres::open(_rest)?)),
        _ => Err(Error::store(format!(
            "can't open a {scheme}:// store: give the path of a SQLite file or, with the feature \
             `server`, a postgres:// URL"
        ))),
    }
}
