//! Running blocking work from the server's async tasks.

use crate::control::plane::{Error, StoreError};

/// Runs work that may block or take long on a thread of its own, where it delays no connection.
pub(super) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|_| command_lost())?
}

/// The error for work whose thread or channel went away without an answer, as after a panic.
pub(super) fn command_lost() -> Error {
    StoreError::outcome_unknown("the command was lost").into()
}
