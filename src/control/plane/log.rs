//! Reading the log.

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::checkpoint::CHECKPOINT;
use super::gate::UNDO;
use super::live::{SessionState, is_default};
use super::principal::Privilege;
use super::record::{Draft, RecordKind};
use super::work::{UnitOfWork, Wait};
use super::{ChainLink, Envelope, Error, LogHead, Record, RecordRow, Reply, SessionQuery, limits};
use crate::engine::policy::Verdict;

/// How often one who follows the log looks for trips that have come due.
const SWEEP_MILLIS: i64 = 1_000;

/// Which records to read: those that meet every condition given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogFilter {
    /// Those of one session.
    pub session: Option<String>,
    /// Those with this verdict.
    pub verdict: Option<Verdict>,
    /// Those with this reason.
    pub reason: Option<String>,
    /// Those that this rule or trip decided.
    pub rule: Option<String>,
    /// Those made at or after this time.
    pub since: Option<Timestamp>,
    /// Those made before this time.
    pub until: Option<Timestamp>,
    /// Those past this cursor. A negative one counts back from the end of the whole log.
    pub after: i64,
    /// Whether to fire the trips that are due first, as one who follows the log wants.
    #[serde(skip_serializing_if = "is_default")]
    pub live: bool,
}

/// Some of the log, oldest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LogPage {
    /// The records that met the filter. There may be none, and yet `more`.
    pub records: Vec<Record>,
    /// What to give as `after` for the next page.
    pub cursor: i64,
    /// Whether the log goes on.
    pub more: bool,
}

impl LogFilter {
    /// All the records of one session.
    pub fn session(id: impl Into<String>) -> Self {
        Self { session: Some(id.into()), ..Self::default() }
    }

    /// A quick test that most records which don't match fail, before they are parsed.
    fn may_match(&self, envelope: &str) -> bool {
        let words = [self.verdict.map(Verdict::name), self.reason.as_deref(), self.rule.as_deref()];
        words.into_iter().flatten().all(|word| envelope.contains(word))
    }

    fn matches(&self, envelope: &Envelope) -> bool {
        (self.verdict.is_none() || self.verdict == envelope.verdict)
            && (self.reason.is_none() || self.reason == envelope.reason)
            && (self.rule.is_none() || self.rule == envelope.rule)
            && self.since.is_none_or(|since| envelope.time >= since)
            && self.until.is_none_or(|until| envelope.time < until)
    }
}

impl UnitOfWork<'_> {
    pub(super) fn log(&mut self, filter: &LogFilter) -> Result<LogPage, Error> {
        let (mut readable, mut watched, mut is_host) = (FxHashMap::default(), None, false);
        if let Some(id) = &filter.session {
            let place = self.known(id)?;
            is_host = self.by.hosts(&self.sessions[place]);
            if !is_host {
                self.by.must(Privilege::Observe, &self.sessions[place])?;
            }
            watched = Some(self.sessions[place].records);
        }
        let after = match filter.after {
            back if back < 0 => (self.rows.last_cursor()? + back).max(0),
            after => after,
        };
        let entries =
            self.rows.entries(filter.session.as_deref(), after, limits::MAX_PAGE_RECORDS)?;
        let cursor = entries.last().map_or(after, |entry| entry.cursor);
        let mut page = LogPage {
            records: Vec::new(),
            cursor,
            more: entries.len() == limits::MAX_PAGE_RECORDS,
        };
        for entry in entries.into_iter().filter(|entry| filter.may_match(&entry.envelope)) {
            let envelope: Envelope = serde_json::from_str(&entry.envelope)?;
            // A host learns nothing from what it sent itself.
            let is_own = is_host && envelope.sender == self.by.name;
            if filter.matches(&envelope)
                && (is_own || self.may_read(&entry.session, &mut readable)?)
            {
                page.records.push(Record::new(entry, envelope)?);
            }
        }
        if page.records.is_empty() && !page.more {
            let (session, seen) = (filter.session.clone(), watched.unwrap_or(cursor));
            self.wait = Some(Wait::Log { session, seen, until: self.now + SWEEP_MILLIS });
        }
        Ok(page)
    }

    fn may_read(&mut self, id: &str, known: &mut FxHashMap<String, bool>) -> Result<bool, Error> {
        if !self.by.proved && !self.by.is_confined() {
            return Ok(true);
        }
        if let Some(may) = known.get(id) {
            return Ok(*may);
        }
        let may = self
            .find(id)?
            .is_some_and(|place| self.by.may(Privilege::Observe, &self.sessions[place]));
        known.insert(id.to_owned(), may);
        Ok(may)
    }

    /// A page of what the principal may read, which is empty only at the end of the log.
    pub(super) fn entries(&mut self, mut after: i64) -> Result<Vec<RecordRow>, Error> {
        let (mut readable, mut kept) = (FxHashMap::default(), Vec::new());
        while kept.is_empty() {
            let entries = self.rows.entries(None, after, limits::MAX_PAGE_RECORDS)?;
            let Some(last) = entries.last() else { break };
            after = last.cursor;
            for entry in entries {
                if self.may_read(&entry.session, &mut readable)? {
                    kept.push(entry);
                }
            }
        }
        Ok(kept)
    }

    pub(super) fn head(&mut self) -> Result<LogHead, Error> {
        let (mut head, mut readable) = (LogHead::default(), FxHashMap::default());
        for row in self.rows.sessions(&SessionQuery::default())? {
            if self.may_read(&row.id, &mut readable)? {
                let SessionState { head: hash, .. } = SessionState::of(&row)?;
                head.sessions
                    .insert(row.id, ChainLink { number: row.records.unsigned_abs(), hash });
            }
        }
        Ok(head)
    }

    pub(super) fn erase(&mut self, id: &str) -> Result<Reply, Error> {
        let place = self.open_for(Privilege::Manage, id)?;
        if self.by.role.is_none() {
            return Err(self.by.out_of_bounds(id));
        }
        if !self.sessions[place].has_ended() {
            return Err(Error::refused("SESSION_LIVE", format!("session `{id}` has not ended")));
        }
        for kind in [UNDO, CHECKPOINT] {
            for (name, _) in self.rows.items(id, kind)? {
                self.put_item(Some(place), kind, &name, None);
            }
        }
        self.record(place, Draft::new(RecordKind::Erased, "payloads", "erased"))?;
        self.rows.erase(id)?;
        Ok(Reply::Done)
    }
}
