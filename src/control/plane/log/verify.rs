//! Checking each session's hash chain, from the stored text of its records alone.
//!
//! The chain shows a record that was edited, removed or moved. It can't show that records were cut
//! off its end, or that all of it was written anew. For that, the chains are compared with a
//! [`LogHead`] that was saved somewhere else.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::control::plane::api::encoding::sha256_hex;
use crate::control::plane::api::log::{ChainLink, LogHead};
use crate::control::plane::api::record::{Envelope, RecordKind, RecordRow};

/// What a check of the log found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VerifyReport {
    /// Whether every chain is whole.
    pub ok: bool,
    /// How many records were read.
    pub records: u64,
    /// How many sessions, and so how many chains, there are.
    pub sessions: usize,
    /// How many records have had their payload erased, with a record to say so.
    pub erased: u64,
    /// The first break in each chain that has one, by session.
    pub flaws: Vec<ChainError>,
}

/// Where and how a session's chain is broken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChainError {
    /// The id of the session.
    pub session: String,
    /// The number of the first record that is not as it was written.
    pub number: u64,
    /// What is wrong with that record.
    pub problem: String,
}

/// Checks a log that it is given one record at a time, in order. Its memory grows with the number
/// of sessions, and not with the number of records.
pub(crate) struct LogVerifier<'a> {
    /// The store's own head, which was read before any record, and perhaps one that was saved.
    heads: Vec<&'a LogHead>,
    /// The progress in each chain, by the session's id.
    chains: FxHashMap<String, ChainProgress>,
    record_count: u64,
}

/// How far one session's chain has been checked.
#[derive(Default)]
struct ChainProgress {
    last_link: ChainLink,
    /// The records without a payload that no later record of an erasure accounts for, so far.
    missing_payloads: Option<MissingPayloads>,
    erased_count: u64,
    /// The first break, after which the chain is not checked any further.
    first_break: Option<ChainBreak>,
}

struct MissingPayloads {
    first_number: u64,
    count: u64,
}

#[derive(Clone, Copy)]
struct ChainBreak {
    number: u64,
    error: RecordError,
}

/// What can be wrong with a record.
#[derive(Clone, Copy, Debug, thiserror::Error)]
enum RecordError {
    #[error("it was edited")]
    EnvelopeEdited,
    #[error("it belongs to another session")]
    WrongSession,
    #[error("it is missing, or out of order")]
    WrongNumber,
    #[error("it does not follow from the record before, so one of them was replaced")]
    WrongPreviousHash,
    #[error("its payload was edited")]
    PayloadEdited,
    #[error("its payload was removed")]
    PayloadRemoved,
    #[error("it differs from the head")]
    DiffersFromHead,
    #[error("it is missing: the chain is cut short")]
    CutShort,
}

impl<'a> LogVerifier<'a> {
    /// A verifier that also requires the log to have each record that one of `heads` names.
    pub fn new(heads: Vec<&'a LogHead>) -> Self {
        Self { heads, chains: FxHashMap::default(), record_count: 0 }
    }

    /// Checks the next record of the log.
    pub fn check_record(&mut self, row: RecordRow) {
        self.record_count += 1;
        let chain = self.chains.entry(row.session.clone()).or_default();
        if chain.first_break.is_some() {
            return;
        }

        let number = chain.last_link.number + 1;
        let mut head_links = self.heads.iter().filter_map(|head| head.sessions.get(&row.session));
        let differs_from_head =
            head_links.any(|link| link.number == number && link.hash != row.hash);

        let error = match chain.extend(row) {
            Err(error) => error,
            Ok(()) if differs_from_head => RecordError::DiffersFromHead,
            Ok(()) => return,
        };
        chain.first_break = Some(ChainBreak { number, error });
    }

    /// Reports on the log, once all of its records have been checked.
    pub fn finish(mut self) -> VerifyReport {
        for (session, head_link) in self.heads.iter().flat_map(|head| &head.sessions) {
            let chain = self.chains.entry(session.clone()).or_default();
            if chain.last_link.number < head_link.number {
                let number = chain.last_link.number + 1;
                chain
                    .first_break
                    .get_or_insert(ChainBreak { number, error: RecordError::CutShort });
            }
        }

        let mut flaws = Vec::new();
        for (session, chain) in &self.chains {
            if let Some(ChainBreak { number, error }) = chain.break_to_report() {
                let problem = error.to_string();
                flaws.push(ChainError { session: session.clone(), number, problem });
            }
        }
        flaws.sort_by(|a, b| a.session.cmp(&b.session));

        VerifyReport {
            ok: flaws.is_empty(),
            records: self.record_count,
            sessions: self.chains.len(),
            erased: self.chains.values().map(|chain| chain.erased_count).sum(),
            flaws,
        }
    }
}

impl ChainProgress {
    /// Checks that `row` is the chain's next record, and moves on to it.
    fn extend(&mut self, row: RecordRow) -> Result<(), RecordError> {
        let envelope: Envelope =
            serde_json::from_str(&row.envelope).map_err(|_| RecordError::EnvelopeEdited)?;
        if sha256_hex(&row.envelope) != row.hash {
            return Err(RecordError::EnvelopeEdited);
        }
        if envelope.session != row.session {
            return Err(RecordError::WrongSession);
        }
        if envelope.number != self.last_link.number + 1 {
            return Err(RecordError::WrongNumber);
        }
        if envelope.previous != self.last_link.hash {
            return Err(RecordError::WrongPreviousHash);
        }

        match &row.payload {
            Some(payload) if sha256_hex(payload) != envelope.payload => {
                return Err(RecordError::PayloadEdited);
            }
            Some(_) => {}
            None => {
                let none_yet = MissingPayloads { first_number: envelope.number, count: 0 };
                self.missing_payloads.get_or_insert(none_yet).count += 1;
            }
        }
        if envelope.event == RecordKind::Erased
            && let Some(missing) = self.missing_payloads.take()
        {
            self.erased_count += missing.count;
        }

        self.last_link = ChainLink { number: envelope.number, hash: row.hash };
        Ok(())
    }

    /// At the end of the log, payloads that are missing without a record of erasure are a break.
    fn break_to_report(&self) -> Option<ChainBreak> {
        if self.first_break.is_some() {
            return self.first_break;
        }
        let missing = self.missing_payloads.as_ref()?;
        Some(ChainBreak { number: missing.first_number, error: RecordError::PayloadRemoved })
    }
}
