//! The errors of the control plane and its stores.
//!
//! An op or a call that the policy refuses is not an error. It gets an ordinary reply whose
//! verdict is `fail`. An error means that the command as a whole was not carried out.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::reason::ReasonCode;

/// Why a command was not carried out. A refused op or call is a reply, and not an error.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Error {
    /// The command itself is at fault, and nothing was written.
    #[error("{reason}: {message}")]
    Refused {
        /// The text of a [`ReasonCode`], or a reason that the session's policy declares.
        reason: String,
        /// The explanation for a person.
        message: String,
    },
    /// The store or the server could not be read or written. No call may go ahead.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A row of the store is not as it was written.
    #[error("{0}")]
    Damaged(String),
    /// The caller cancelled its wait for an answer. Only the client gives this error.
    #[error("the wait was cancelled")]
    Cancelled,
}

impl Error {
    /// A refusal with a built-in reason.
    pub fn refusal(code: ReasonCode, message: impl Into<String>) -> Self {
        Self::Refused { reason: code.as_str().to_owned(), message: message.into() }
    }

    /// The reason of a refusal, as text. Other errors have none.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Refused { reason, .. } => Some(reason),
            Self::Store(_) | Self::Damaged(_) | Self::Cancelled => None,
        }
    }

    /// The reason of a refusal, if that reason is built in.
    pub fn code(&self) -> Option<ReasonCode> {
        ReasonCode::parse(self.reason()?)
    }

    pub(crate) fn malformed(message: impl Into<String>) -> Self {
        Self::refusal(ReasonCode::Malformed, message)
    }

    pub(crate) fn unauthenticated() -> Self {
        Self::refusal(ReasonCode::Unauthenticated, "the token is missing, unknown or revoked")
    }

    pub(crate) fn not_permitted(message: impl Into<String>) -> Self {
        Self::refusal(ReasonCode::NotPermitted, message)
    }
}

/// The plane parses JSON only from stored rows, so a failure to parse means a damaged row.
impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(format!("the store holds a row that can't be read: {error}"))
    }
}

/// A failure of the store, or of the server in front of it, and what the caller may do next.
///
/// | Constructor | [`is_retryable`](Self::is_retryable) | [`may_have_committed`](Self::may_have_committed) |
/// |---|---|---|
/// | [`transient`](Self::transient) | yes | no |
/// | [`permanent`](Self::permanent) | no | no |
/// | [`outcome_unknown`](Self::outcome_unknown) | no | yes |
///
/// The message is complete by itself, and already includes what the source says.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    kind: StoreErrorKind,
    message: String,
    /// Shared, because one failed commit is reported to every command of its batch.
    #[source]
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum StoreErrorKind {
    Transient,
    Permanent,
    OutcomeUnknown,
}

impl StoreError {
    /// Nothing was stored, and the same command may succeed later. For example, the store was
    /// busy, or no connection to it could be made.
    pub fn transient(message: impl Into<String>) -> Self {
        Self { kind: StoreErrorKind::Transient, message: message.into(), source: None }
    }

    /// Nothing was stored, and trying again won't help until somebody removes the cause. For
    /// example, the store's URL is not valid.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self { kind: StoreErrorKind::Permanent, message: message.into(), source: None }
    }

    /// The command may or may not have been stored. For example, a request was sent and its answer
    /// was lost. This is also the constructor to use when in doubt.
    pub fn outcome_unknown(message: impl Into<String>) -> Self {
        Self { kind: StoreErrorKind::OutcomeUnknown, message: message.into(), source: None }
    }

    /// Attaches the lower-level error that caused this one.
    #[must_use]
    pub fn with_source(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    /// Whether sending the same command again is safe, and may succeed.
    pub fn is_retryable(&self) -> bool {
        self.kind == StoreErrorKind::Transient
    }

    /// Whether the command may have been stored in spite of this error. If so, read the session
    /// before sending the command again, or send an op again under the same idempotency key.
    pub fn may_have_committed(&self) -> bool {
        self.kind == StoreErrorKind::OutcomeUnknown
    }

    /// The operating system gave no random bits, so the command was not begun.
    pub(crate) fn no_randomness(cause: impl std::fmt::Display) -> Self {
        Self::permanent(format!("no randomness: {cause}"))
    }

    /// The server is shutting down and did not take the command.
    pub(crate) fn server_stopping() -> Self {
        Self::transient("the server is stopping")
    }
}

/// Sources can't be compared, so they are left out.
impl PartialEq for StoreError {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.message == other.message
    }
}

impl Eq for StoreError {}

/// The JSON form is the message alone.
impl Serialize for StoreError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.message.serialize(serializer)
    }
}

/// A message alone does not say what was stored, so the outcome is taken to be unknown.
impl<'de> Deserialize<'de> for StoreError {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::outcome_unknown)
    }
}
