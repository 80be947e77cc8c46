//! Checking the chains, from the stored bytes alone.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::json::digest;
use super::{Envelope, RecordKind, RecordRow};

/// The last record of each session. Kept out of the store's reach, it shows a log cut short.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct LogHead {
    /// By session.
    pub sessions: BTreeMap<String, ChainLink>,
}

/// One record of a chain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ChainLink {
    /// Its place in the chain.
    pub number: u64,
    /// Its hash.
    pub hash: String,
}

/// What a check of the log found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VerifyReport {
    /// Whether there is no flaw.
    pub ok: bool,
    /// How many records were read.
    pub records: u64,
    /// In how many chains.
    pub sessions: usize,
    /// How many of them have had their payload erased, on record.
    pub erased: u64,
    /// The first flaw in each chain that has one.
    pub flaws: Vec<ChainError>,
}

/// Where a chain is broken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChainError {
    /// The session.
    pub session: String,
    /// The number of the first record that is not as it was written.
    pub number: u64,
    /// What is wrong with it.
    pub problem: String,
}

/// Takes the whole log in order. Its memory grows with the sessions, and not with the records.
pub(crate) struct Verifier<'a> {
    /// The store's own head, read before any record, and perhaps one that was saved.
    heads: Vec<&'a LogHead>,
    chains: FxHashMap<String, Chain>,
    records: u64,
}

#[derive(Default)]
struct Chain {
    last: ChainLink,
    /// The first record without a payload that no later record accounts for, and how many such.
    bare: Option<(u64, u64)>,
    erased: u64,
    flaw: Option<(u64, &'static str)>,
}

impl<'a> Verifier<'a> {
    pub fn new(heads: Vec<&'a LogHead>) -> Self {
        Self { heads, chains: FxHashMap::default(), records: 0 }
    }

    pub fn take(&mut self, entry: RecordRow) {
        self.records += 1;
        let chain = self.chains.entry(entry.session.clone()).or_default();
        if chain.flaw.is_some() {
            return;
        }
        let number = chain.last.number + 1;
        let mut links = self.heads.iter().filter_map(|head| head.sessions.get(&entry.session));
        let is_other = links.any(|link| link.number == number && link.hash != entry.hash);
        let problem = chain.extend(entry).err().or(is_other.then_some("it differs from the head"));
        chain.flaw = problem.map(|problem| (number, problem));
    }

    pub fn finish(mut self) -> VerifyReport {
        for (session, link) in self.heads.iter().flat_map(|head| &head.sessions) {
            let chain = self.chains.entry(session.clone()).or_default();
            if chain.last.number < link.number {
                chain.flaw.get_or_insert((
                    chain.last.number + 1,
                    "it is missing: the chain is cut short",
                ));
            }
        }
        let flaw = |(session, chain): (&String, &Chain)| {
            let bare = chain.bare.map(|(number, _)| (number, "its payload was removed"));
            let (number, problem) = chain.flaw.or(bare)?;
            Some(ChainError { session: session.clone(), number, problem: problem.to_owned() })
        };
        let mut flaws: Vec<ChainError> = self.chains.iter().filter_map(flaw).collect();
        flaws.sort_by(|a, b| a.session.cmp(&b.session));
        let erased = self.chains.values().map(|chain| chain.erased).sum();
        VerifyReport {
            ok: flaws.is_empty(),
            records: self.records,
            sessions: self.chains.len(),
            erased,
            flaws,
        }
    }
}

impl Chain {
    fn extend(&mut self, entry: RecordRow) -> Result<(), &'static str> {
        let envelope = serde_json::from_str::<Envelope>(&entry.envelope).ok();
        let envelope =
            envelope.filter(|_| digest(&entry.envelope) == entry.hash).ok_or("it was edited")?;
        if envelope.session != entry.session {
            return Err("it belongs to another session");
        }
        if envelope.number != self.last.number + 1 {
            return Err("it is missing, or out of order");
        }
        if envelope.previous != self.last.hash {
            return Err("it does not follow from the record before, so one of them was replaced");
        }
        match &entry.payload {
            Some(payload) if digest(payload) != envelope.payload => {
                return Err("its payload was edited");
            }
            Some(_) => {}
            None => self.bare.get_or_insert((envelope.number, 0)).1 += 1,
        }
        if envelope.event == RecordKind::Erased {
            self.erased += self.bare.take().map_or(0, |(_, count)| count);
        }
        self.last = ChainLink { number: envelope.number, hash: entry.hash };
        Ok(())
    }
}
