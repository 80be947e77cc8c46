//! Why a command got no reply.

use serde::{Deserialize, Serialize};

/// Why a command was not carried out. A refused op or call is no error, but a reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Error {
    /// The command itself is at fault.
    #[error("{reason}: {message}")]
    Refused {
        /// A code, such as `UNKNOWN_SESSION`, `SESSION_EXISTS`, `NOT_PERMITTED` or `MALFORMED`.
        reason: String,
        /// The same, for a person.
        message: String,
    },
    /// The store or the server could not be read or written. No call may go ahead.
    #[error("{0}")]
    Store(String),
    /// A row of the store is not as it was written.
    #[error("{0}")]
    Damaged(String),
}

impl Error {
    /// The code of a refusal.
    pub fn reason(&self) -> Option<&str> {
        if let Self::Refused { reason, .. } = self { Some(reason) } else { None }
    }

    pub(crate) fn refused(reason: &str, message: impl Into<String>) -> Self {
        Self::Refused { reason: reason.to_owned(), message: message.into() }
    }

    pub(crate) fn store(message: impl Into<String>) -> Self {
        Self::Store(message.into())
    }

    pub(crate) fn malformed(message: impl Into<String>) -> Self {
        Self::refused("MALFORMED", message)
    }

    pub(crate) fn unauthenticated() -> Self {
        Self::refused("UNAUTHENTICATED", "the token is missing, unknown or revoked")
    }

    pub(crate) fn not_permitted(message: impl Into<String>) -> Self {
        Self::refused("NOT_PERMITTED", message)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(format!("the store holds a row that can't be read: {error}"))
    }
}
