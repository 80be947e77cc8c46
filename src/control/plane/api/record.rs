//! The records of the log.
//!
//! A record has two parts. The [`Envelope`] says who did what and is kept for ever. The *payload*
//! is a [`Lineage`] with a random salt. It says why, holds the arguments, and can be erased.
//!
//! The records of each session form a hash chain. A record's hash is over the stored text of its
//! envelope, and the envelope holds the hash of the previous record and the digest of the payload.
//! So editing either part breaks the chain, while erasing the payload leaves it whole.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::encoding::is_default;
use super::error::Error;
use crate::engine::policy::Verdict;

/// One record of the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Record {
    /// The record's position in the whole log. Reading `after` it goes on with no gap.
    pub cursor: i64,
    /// The part that the hash covers.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// Why the decision was made, unless that has been erased.
    #[serde(flatten)]
    pub lineage: Option<Lineage>,
    /// `complete` if the record has its lineage, and `partial` if that has been erased.
    pub integrity_check: String,
    /// The SHA-256 of the stored envelope.
    pub hash: String,
}

/// The part of a record that is kept for ever. It holds no arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Envelope {
    /// The version of the record format.
    pub format: u32,
    /// The id of the session.
    pub session: String,
    /// The record's number within its session, from 1.
    pub number: u64,
    /// When the record was made.
    #[cfg_attr(feature = "server", schema(value_type = String, format = DateTime))]
    pub time: Timestamp,
    /// What happened.
    pub event: RecordKind,
    /// The name of the op, the tool or the note.
    pub name: String,
    /// The id of the op, or of the call in the inbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The name of the principal who asked.
    pub sender: String,
    /// The role of that principal.
    pub role: String,
    /// Whether a token proved the name and the role. If not, they were only claimed.
    pub proved: bool,
    /// The verdict on an op or a call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// The code of the reason for the verdict, or for the trip that sent the op.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The name of the rule that decided, or of the trip.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The session's state before, if the state changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The session's state afterwards.
    pub state: String,
    /// The session's revision afterwards.
    pub revision: u64,
    /// The digest of the session's policy.
    pub policy: String,
    /// The SHA-256 of the stored payload.
    pub payload: String,
    /// The hash of the session's previous record. It is empty in the first record.
    pub previous: String,
}

/// The kind of event that a record describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RecordKind {
    /// The session began.
    Created,
    /// A loop attached.
    Attached,
    /// An op was judged.
    Op,
    /// The loop witnessed an op.
    Applied,
    /// An accepted op will never be applied.
    Undelivered,
    /// A call was judged.
    Call,
    /// A call left the inbox without being made.
    Voided,
    /// The loop reported usage.
    Usage,
    /// A checkpoint was taken. Its digest is the record's name.
    Checkpoint,
    /// The loop noted something.
    Note,
    /// The session ended without an op to say so.
    Ended,
    /// The payloads of the records before this one were erased.
    Erased,
}

/// Why something was decided. Secrets are masked, and long text is cut short.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Lineage {
    /// The request that led to the decision, such as a call with its arguments.
    pub trigger: Value,
    /// What was known at the time, such as the session's state and usage.
    pub knowledge: Value,
    /// The clause, the trip or the check that decided.
    pub rules_applied: Vec<String>,
    /// What else could have been done.
    pub alternatives_considered: Vec<String>,
    /// What was done.
    pub action_taken: String,
    /// Whether the verdict is the policy's, and not one of the plane's own refusals.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_policy: bool,
    /// Whether some of `trigger` was masked or cut, so that it can't be judged again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub masked: bool,
}

/// A record exactly as it is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct RecordRow {
    /// The record's position in the whole log.
    pub cursor: i64,
    /// The id of the session.
    pub session: String,
    /// The envelope, as the exact text that `hash` is over.
    pub envelope: String,
    /// The payload, as the exact text that the envelope has a digest of, unless it was erased.
    pub payload: Option<String>,
    /// The SHA-256 of `envelope`, in hexadecimal.
    pub hash: String,
}

impl Record {
    /// Parses the payload of a row whose envelope the caller has parsed already.
    pub(crate) fn from_row(row: RecordRow, envelope: Envelope) -> Result<Self, Error> {
        let lineage: Option<Lineage> =
            row.payload.as_deref().map(serde_json::from_str).transpose()?;
        let integrity_check = if lineage.is_some() { "complete" } else { "partial" };

        Ok(Self {
            cursor: row.cursor,
            envelope,
            lineage,
            integrity_check: integrity_check.to_owned(),
            hash: row.hash,
        })
    }
}

impl RecordKind {
    /// The kind as it is written in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Attached => "attached",
            Self::Op => "op",
            Self::Applied => "applied",
            Self::Undelivered => "undelivered",
            Self::Call => "call",
            Self::Voided => "voided",
            Self::Usage => "usage",
            Self::Checkpoint => "checkpoint",
            Self::Note => "note",
            Self::Ended => "ended",
            Self::Erased => "erased",
        }
    }
}
