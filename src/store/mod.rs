//! Where sessions and records are kept. A store knows rows and transactions, and no verdicts.

mod sqlite;

use std::time::Duration;

use crate::plane::{Error, Rows, Watch};
pub use sqlite::Sqlite;

/// Durable rows. Any number of processes may share one store.
pub trait Store: Send + Sync {
    /// Runs `work` in one transaction, which is on the disk before this returns `Ok`, and is rolled
    /// back if `work` fails. One that `writes` is as if it ran alone; any other sees one snapshot.
    /// After a conflict, a store may run `work` again.
    fn transact(
        &self,
        writes: bool,
        work: &mut dyn FnMut(&mut dyn Rows) -> Result<(), Error>,
    ) -> Result<(), Error>;

    /// Returns once there is a record that `watch` has not seen, or after `timeout`, or sooner.
    fn wait(&self, watch: &Watch, timeout: Duration) -> Result<(), Error>;

    /// The absolute paths of its files, which policies keep from agents as `own_files`.
    fn files(&self) -> Vec<String>;
}
