//! Reading the log: the filter, a page of results, and the head by which a log is verified.
//!
//! The log has the records of all sessions in one order. A record's *cursor* is its position in
//! that order, and a reader goes on from the last cursor that it saw.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::encoding::is_default;
use super::record::{Envelope, Record};
use crate::engine::policy::Verdict;

/// Which records to read: those that meet every condition that is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogFilter {
    /// Only the records of this session.
    pub session: Option<String>,
    /// Only the records with this verdict.
    pub verdict: Option<Verdict>,
    /// Only the records with this reason.
    pub reason: Option<String>,
    /// Only the records that this rule or trip decided.
    pub rule: Option<String>,
    /// Only the records made at or after this time.
    pub since: Option<Timestamp>,
    /// Only the records made before this time.
    pub until: Option<Timestamp>,
    /// Only the records past this cursor. A negative number counts back from the end of the log.
    pub after: i64,
    /// Whether to fire the trips that are due before reading, as a follower of the log wants.
    #[serde(skip_serializing_if = "is_default")]
    pub live: bool,
}

/// One page of the log, oldest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LogPage {
    /// The records that met the filter. There may be none even though `more` is true.
    pub records: Vec<Record>,
    /// The value to give as `after` for the next page.
    pub cursor: i64,
    /// Whether the log may go on past this page.
    pub more: bool,
}

/// The last record of each session. A copy that is kept away from the store shows later whether
/// the log has been cut short.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct LogHead {
    /// The last record of each session, by the session's id.
    pub sessions: BTreeMap<String, ChainLink>,
}

/// Identifies one record in a session's hash chain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ChainLink {
    /// The record's number within its session, from 1.
    pub number: u64,
    /// The record's hash.
    pub hash: String,
}

impl LogFilter {
    /// All the records of one session.
    pub fn session(id: impl Into<String>) -> Self {
        Self { session: Some(id.into()), ..Self::default() }
    }

    /// A quick test on an envelope's text, which saves parsing most records that don't match.
    pub(crate) fn may_match(&self, envelope_text: &str) -> bool {
        let words = [self.verdict.map(Verdict::name), self.reason.as_deref(), self.rule.as_deref()];
        words.into_iter().flatten().all(|word| envelope_text.contains(word))
    }

    /// Tests every condition except `session` and `after`, by which the store selects.
    pub(crate) fn matches(&self, envelope: &Envelope) -> bool {
        (self.verdict.is_none() || self.verdict == envelope.verdict)
            && (self.reason.is_none() || self.reason == envelope.reason)
            && (self.rule.is_none() || self.rule == envelope.rule)
            && self.since.is_none_or(|since| envelope.time >= since)
            && self.until.is_none_or(|until| envelope.time < until)
    }
}
