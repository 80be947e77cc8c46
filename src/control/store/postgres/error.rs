//! PostgreSQL's failures, sorted by what may be done about them.

use std::error::Error as _;
use std::io;
use std::sync::Arc;

use tokio_postgres::error::{Severity, SqlState};

use crate::control::plane::{Error, StoreError};
use crate::control::store::format::FormatError;

/// Why a transaction did not go through. Nothing was stored, except perhaps after
/// `CommitInterrupted` and `CommitInDoubt`.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum PostgresError {
    /// The transaction collided with another one, or has found that it needs other locks.
    #[error("other transactions kept getting in the way")]
    Conflict,
    /// The connection could not be made, or it broke.
    #[error("{}", describe(.0))]
    Connection(#[source] Arc<tokio_postgres::Error>),
    #[error("the database closed the connection")]
    Closed,
    #[error("the database did not answer in time")]
    Timeout,
    /// The database refused a statement, and kept the connection open.
    #[error("{}", describe(.0))]
    Rejected(#[source] Arc<tokio_postgres::Error>),
    /// A row's columns don't have the expected types.
    #[error("{}", describe(.0))]
    UnreadableRow(#[source] Arc<tokio_postgres::Error>),
    #[error("the connection was lost during a commit, which may or may not have been stored ({0})")]
    CommitInterrupted(#[source] Box<Self>),
    /// A commit was answered with an error that does not prove a rollback.
    #[error("{}", describe(.0))]
    CommitInDoubt(#[source] Arc<tokio_postgres::Error>),
    #[error("all of its connections stayed busy")]
    PoolBusy,
    /// The thread that does the sockets' work could not be started.
    #[error("{0}")]
    NoRuntime(#[source] &'static io::Error),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error("its encoding is {0}, and must be UTF8")]
    WrongEncoding(String),
    #[error("schema `{0}` holds some other program's tables")]
    SchemaInUse(String),
}

impl PostgresError {
    /// Whether the database can't be reached just now, so that a new connection may help.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Connection(_) | Self::Closed | Self::Timeout)
    }

    /// Reinterprets an error that came while a `COMMIT` may have been on its way.
    pub fn during_commit(self) -> Self {
        // PostgreSQL rolls back before it reports an error. These SQLSTATEs may come from a
        // connection pooler or a damaged server instead: connection exceptions, "statement
        // completion unknown", operator intervention, system errors and internal errors.
        const DOUBTFUL_STATES: [&str; 5] = ["08", "40003", "57", "58", "XX"];

        match self {
            Self::Rejected(cause) if has_state(&cause, &DOUBTFUL_STATES) => {
                Self::CommitInDoubt(cause)
            }
            _ if self.is_outage() => Self::CommitInterrupted(Box::new(self)),
            _ => self,
        }
    }

    /// Converts to the public error, whose message is `context`, a colon, and this error's own.
    pub fn into_store_error(self, context: &str) -> StoreError {
        // The SQLSTATEs of a refused login and of a database that doesn't exist.
        const MISCONFIGURED_STATES: [&str; 2] = ["28", "3D"];
        // The SQLSTATEs of `lock_timeout` and `statement_timeout`.
        const TIMEOUT_STATES: [&str; 2] = ["55P03", "57014"];

        let message = format!("{context}: {self}");
        let error = match &self {
            Self::CommitInterrupted(_) | Self::CommitInDoubt(_) => {
                StoreError::outcome_unknown(message)
            }
            Self::Connection(cause) if has_state(cause, &MISCONFIGURED_STATES) => {
                StoreError::permanent(message)
            }
            Self::Rejected(cause) if has_state(cause, &TIMEOUT_STATES) => {
                StoreError::transient(message)
            }
            Self::Conflict
            | Self::Connection(_)
            | Self::Closed
            | Self::Timeout
            | Self::PoolBusy => StoreError::transient(message),
            Self::Rejected(_)
            | Self::UnreadableRow(_)
            | Self::NoRuntime(_)
            | Self::Format(_)
            | Self::WrongEncoding(_)
            | Self::SchemaInUse(_) => StoreError::permanent(message),
        };
        error.with_source(self)
    }
}

impl From<tokio_postgres::Error> for PostgresError {
    fn from(error: tokio_postgres::Error) -> Self {
        // A unique violation means that two transactions created the same session at once. When
        // the loser runs again, it finds the winner's row.
        const CONFLICTS: [SqlState; 3] = [
            SqlState::T_R_DEADLOCK_DETECTED,
            SqlState::T_R_SERIALIZATION_FAILURE,
            SqlState::UNIQUE_VIOLATION,
        ];

        match error.as_db_error() {
            Some(report) if CONFLICTS.contains(report.code()) => Self::Conflict,
            Some(report) if report.parsed_severity() == Some(Severity::Error) => {
                Self::Rejected(Arc::new(error))
            }
            // The severities `FATAL` and `PANIC` end the connection.
            Some(_) | None => Self::Connection(Arc::new(error)),
        }
    }
}

impl From<PostgresError> for Error {
    fn from(error: PostgresError) -> Self {
        error.into_store_error("the store failed").into()
    }
}

/// The database's own message if there is one, and otherwise the driver's with all of its causes.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    if let Some(report) = error.as_db_error() {
        return report.message().to_owned();
    }

    let mut text = error.to_string();
    let mut next_cause = error.source();
    while let Some(cause) = next_cause {
        text = format!("{text}: {cause}");
        next_cause = cause.source();
    }
    text
}

/// Whether the error's SQLSTATE, its five-character code, begins with one of `prefixes`.
fn has_state(error: &tokio_postgres::Error, prefixes: &[&str]) -> bool {
    error.code().is_some_and(|state| prefixes.iter().any(|prefix| state.code().starts_with(prefix)))
}
