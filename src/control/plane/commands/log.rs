//! The commands on the log: reading it, adding a note to it, and erasing a session's payloads.
//!
//! A reader gets only the records of the sessions that it may observe.

use rustc_hash::FxHashMap;

use super::unit_of_work::UnitOfWork;
use crate::control::plane::api::name::validate_name;
use crate::control::plane::api::principal::Privilege;
use crate::control::plane::limits::MAX_PAGE_RECORDS;
use crate::control::plane::log::draft::RecordDraft;
use crate::control::plane::session::stored::SessionState;
use crate::control::plane::time::timestamp_from_millis;
use crate::control::plane::{
    ChainLink, Envelope, Error, Json, LogFilter, LogHead, LogPage, ReasonCode, Record, RecordKind,
    RecordRow, SessionQuery, Watch, items,
};

/// How often a follower of the log asks again even if nothing is recorded. Its asking is what fires
/// the trips that have come due, when nothing else is running.
const FOLLOW_INTERVAL_MILLIS: i64 = 1_000;

/// Whether the principal may read each session that one command has come across, by its id.
type ReadableSessions = FxHashMap<String, bool>;

impl UnitOfWork<'_> {
    /// Reads one page of the log, and has the caller wait if there is nothing new.
    pub(super) fn read_log(&mut self, filter: &LogFilter) -> Result<LogPage, Error> {
        let mut is_host = false;
        let mut session_record_count = None;
        if let Some(id) = &filter.session {
            let index = self.load(id)?;
            let session = &self.sessions[index];
            is_host = session.is_hosted_by(self.principal);
            if !is_host {
                session.authorize(self.principal, Privilege::Observe)?;
            }
            session_record_count = Some(session.record_count);
        }

        let counts_from_end = filter.after < 0;
        let after = if counts_from_end {
            (self.rows.last_cursor()? + filter.after).max(0)
        } else {
            filter.after
        };
        let rows = self.rows.records(filter.session.as_deref(), after, MAX_PAGE_RECORDS)?;
        let cursor = rows.last().map_or(after, |row| row.cursor);
        let more = rows.len() == MAX_PAGE_RECORDS;

        let mut records = Vec::new();
        let mut readable = ReadableSessions::default();
        for row in rows.into_iter().filter(|row| filter.may_match(&row.envelope)) {
            let envelope: Envelope = serde_json::from_str(&row.envelope)?;
            // A host may read the records of what it sent itself, since it learns nothing new.
            let is_own_record = is_host && envelope.sender == self.principal.name;
            if filter.matches(&envelope)
                && (is_own_record || self.may_read(&row.session, &mut readable)?)
            {
                records.push(Record::from_row(row, envelope)?);
            }
        }

        if records.is_empty() && !more {
            self.wait_for_log(Watch {
                session: filter.session.clone(),
                seen: session_record_count.unwrap_or(cursor),
                until: Some(timestamp_from_millis(self.now + FOLLOW_INTERVAL_MILLIS)),
            });
        }
        Ok(LogPage { records, cursor, more })
    }

    /// Reads records exactly as they are stored. The result is empty only at the end of the log, so
    /// pages that the principal may read nothing of are passed over.
    pub(super) fn read_record_rows(&mut self, mut after: i64) -> Result<Vec<RecordRow>, Error> {
        let mut readable = ReadableSessions::default();
        let mut readable_rows = Vec::new();

        while readable_rows.is_empty() {
            let rows = self.rows.records(None, after, MAX_PAGE_RECORDS)?;
            let Some(last_row) = rows.last() else {
                break;
            };
            after = last_row.cursor;

            for row in rows {
                if self.may_read(&row.session, &mut readable)? {
                    readable_rows.push(row);
                }
            }
        }
        Ok(readable_rows)
    }

    /// The number and the hash of each session's last record, as the session's own row has them.
    pub(super) fn read_log_head(&mut self) -> Result<LogHead, Error> {
        let mut readable = ReadableSessions::default();
        let mut head = LogHead::default();

        for row in self.rows.sessions(&SessionQuery::default())? {
            if self.may_read(&row.id, &mut readable)? {
                let hash = SessionState::from_row(&row)?.last_record_hash;
                head.sessions
                    .insert(row.id, ChainLink { number: row.records.unsigned_abs(), hash });
            }
        }
        Ok(head)
    }

    /// Puts something that the loop saw on record.
    pub(super) fn add_note(&mut self, id: &str, name: &str, data: &Json) -> Result<(), Error> {
        let index = self.open_for(Privilege::Loop, id)?;
        validate_name("a note's name", name)?;

        let mut draft = RecordDraft::new(RecordKind::Note, name, "noted");
        draft.trigger = data.value();
        self.record(index, draft)
    }

    /// Erases the payloads, the undo notes and the checkpoints of a session that has ended.
    pub(super) fn erase(&mut self, id: &str) -> Result<(), Error> {
        let index = self.open_for(Privilege::Manage, id)?;
        let session = &self.sessions[index];
        // Privileges limit only principals with a token, and no agent may erase its own history.
        if self.principal.role.is_none() {
            return Err(session.not_permitted(self.principal));
        }
        if !session.has_ended() {
            let message = format!("session `{id}` has not ended");
            return Err(Error::refusal(ReasonCode::SessionLive, message));
        }

        for kind in [items::UNDO_NOTE, items::CHECKPOINT] {
            for (name, _) in self.rows.items(id, kind)? {
                self.remove_item(index, kind, &name);
            }
        }

        // The new record is written after the erasure, and so keeps its payload.
        self.record(index, RecordDraft::new(RecordKind::Erased, "payloads", "erased"))?;
        self.rows.erase_payloads(id)
    }

    /// Whether the principal may read the records of a session.
    fn may_read(&mut self, id: &str, known: &mut ReadableSessions) -> Result<bool, Error> {
        // Somebody who opened the store directly may read all of it, so no session need be loaded.
        if !self.principal.proved && !self.principal.is_confined() {
            return Ok(true);
        }
        if let Some(&is_readable) = known.get(id) {
            return Ok(is_readable);
        }

        let is_readable = match self.load_if_exists(id)? {
            Some(index) => self.sessions[index].permits(self.principal, Privilege::Observe),
            None => false,
        };
        known.insert(id.to_owned(), is_readable);
        Ok(is_readable)
    }
}
