//! The unit of work: all that one command has read and changed.
//!
//! A command changes sessions in memory, and collects new records and items here. Nothing goes to
//! the store until the command has succeeded and [`UnitOfWork::write_changes`] runs. So a command
//! may fail at any point without undoing anything. Each session is loaded at most once, and is then
//! referred to by its [`SessionIndex`].

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use crate::control::plane::api::principal::Privilege;
use crate::control::plane::log::draft::RecordDraft;
use crate::control::plane::session::pinned::PolicyCache;
use crate::control::plane::session::{LoadedSession, RowState};
use crate::control::plane::time::timestamp_from_millis;
use crate::control::plane::{
    CommandContext, CommandRequest, Error, Principal, ReasonCode, RecordRow, SessionRow,
    StoreError, TransactionRows, Watch, items,
};

/// The state of one command while it is carried out.
pub struct UnitOfWork<'a> {
    pub(super) policies: &'a PolicyCache,
    /// The paths of the store's own files.
    pub(super) store_files: &'a [String],
    pub(super) rows: &'a mut dyn TransactionRows,

    /// Who gave the command.
    pub(super) principal: &'a Principal,
    /// Whether the caller will wait and ask again if the reply is not final.
    pub(super) can_wait: bool,
    /// The time of the command, in milliseconds since 1970.
    pub(super) now: i64,
    /// A random id, for a new session that is given none.
    pub(super) generated_id: String,
    /// The random salt of the command's records.
    salt: String,

    pub(super) sessions: LoadedSessions,
    new_records: Vec<RecordRow>,
    item_writes: Vec<ItemWrite>,
    /// What the caller should wait for, if the reply is not final.
    wait: Option<WaitTarget>,
}

/// Refers to one of the sessions in a [`UnitOfWork`].
#[derive(Clone, Copy)]
pub(super) struct SessionIndex(usize);

/// The sessions that a command has loaded or created.
#[derive(Default)]
pub(super) struct LoadedSessions {
    sessions: Vec<LoadedSession>,
    index_by_id: FxHashMap<String, SessionIndex>,
}

/// A change to one item.
struct ItemWrite {
    session: String,
    kind: &'static str,
    name: String,
    /// The new text, or `None` to remove the item.
    text: Option<String>,
}

enum WaitTarget {
    /// A change to a loaded session, or the time `until`.
    Session { index: SessionIndex, until: Option<i64> },
    /// A new record in the log.
    Log(Watch),
}

impl<'a> UnitOfWork<'a> {
    pub fn new(
        policies: &'a PolicyCache,
        store_files: &'a [String],
        rows: &'a mut dyn TransactionRows,
        request: &'a CommandRequest,
        context: CommandContext,
    ) -> Self {
        let (salt_bytes, id_bytes) = context.entropy.split_at(16);
        Self {
            policies,
            store_files,
            rows,
            principal: &request.by,
            can_wait: request.can_wait,
            now: context.now.as_millisecond(),
            generated_id: format!("s-{}", hex::encode(&id_bytes[..6])),
            salt: hex::encode(salt_bytes),
            sessions: LoadedSessions::default(),
            new_records: Vec::new(),
            item_writes: Vec::new(),
            wait: None,
        }
    }

    /// Writes everything that the command has changed to the transaction.
    pub fn write_changes(self) -> Result<(), Error> {
        let mut updated_rows = Vec::new();
        for session in self.sessions.sessions.into_iter().filter(|session| session.is_dirty) {
            let row_state = session.row_state;
            let due = session.next_due();
            // Other rows may have been written by now. Only a store's error makes the caller roll
            // the transaction back, so any error becomes one.
            let row = session
                .into_row(due)
                .map_err(|error| StoreError::permanent(error.to_string()).with_source(error))?;
            match row_state {
                RowState::New => self.rows.insert_session(&row)?,
                RowState::Stored { .. } => updated_rows.push(row),
            }
        }
        if !updated_rows.is_empty() {
            self.rows.update_sessions(&updated_rows)?;
        }

        if !self.new_records.is_empty() {
            self.rows.append(&self.new_records)?;
        }
        for ItemWrite { session, kind, name, text } in &self.item_writes {
            self.rows.put_item(session, kind, name, text.as_deref())?;
        }
        Ok(())
    }
}

/// Getting sessions. To *load* one only reads it. To *open* one also brings it up to date, which
/// may write, and so is for commands that may write.
impl UnitOfWork<'_> {
    /// Opens a session, and checks that the principal has `privilege` over it.
    pub(super) fn open_for(
        &mut self,
        privilege: Privilege,
        id: &str,
    ) -> Result<SessionIndex, Error> {
        let index = self.open(id)?;
        self.sessions[index].authorize(self.principal, privilege)?;
        Ok(index)
    }

    /// Loads a session and its ancestors, and does what has come due in them.
    pub(super) fn open(&mut self, id: &str) -> Result<SessionIndex, Error> {
        let index = self.load(id)?;
        self.catch_up_with_ancestors(index)?;
        Ok(index)
    }

    /// Loads a session, or fails with `UNKNOWN_SESSION`.
    pub(super) fn load(&mut self, id: &str) -> Result<SessionIndex, Error> {
        self.load_if_exists(id)?.ok_or_else(|| {
            Error::refusal(ReasonCode::UnknownSession, format!("there is no session `{id}`"))
        })
    }

    pub(super) fn load_if_exists(&mut self, id: &str) -> Result<Option<SessionIndex>, Error> {
        if let Some(index) = self.sessions.find(id) {
            return Ok(Some(index));
        }
        self.rows.session(id)?.map(|row| self.load_row(row)).transpose()
    }

    /// Loads a session's ancestors, from the root down to the parent.
    pub(super) fn load_ancestors(
        &mut self,
        index: SessionIndex,
    ) -> Result<Vec<SessionIndex>, Error> {
        let ids = self.sessions[index].stored.ancestors.clone();
        let load_ancestor = |id: &String| {
            let lost = || Error::Damaged(format!("the store has lost session `{id}`"));
            self.load_if_exists(id)?.ok_or_else(lost)
        };
        ids.iter().map(load_ancestor).collect()
    }

    /// Loads the session of a row that a query gave. If the session is loaded already, the row is
    /// ignored, because the command may have changed the session since.
    pub(super) fn load_row(&mut self, row: SessionRow) -> Result<SessionIndex, Error> {
        if let Some(index) = self.sessions.find(&row.id) {
            return Ok(index);
        }
        let session = self.parse_row(row)?;
        Ok(self.sessions.add(session))
    }

    /// Reads a row without keeping the session, for a command that only lists many sessions.
    pub(super) fn parse_row(&mut self, row: SessionRow) -> Result<LoadedSession, Error> {
        LoadedSession::from_row(row, self.policies, self.rows, self.store_files, self.now)
    }
}

/// Records and items. `items` lists the kinds of item.
impl UnitOfWork<'_> {
    /// Adds a record to a session's log.
    pub(super) fn record(
        &mut self,
        index: SessionIndex,
        draft: RecordDraft<'_>,
    ) -> Result<(), Error> {
        let row = draft.seal(&mut self.sessions[index], self.principal, &self.salt, self.now)?;
        self.new_records.push(row);
        Ok(())
    }

    /// Reads one of a session's items, as it was before this command.
    pub(super) fn item(
        &mut self,
        index: SessionIndex,
        kind: &str,
        name: &str,
    ) -> Result<Option<String>, Error> {
        self.rows.item(&self.sessions[index].id, kind, name)
    }

    /// Reads an item that belongs to no session, as it was before this command.
    pub(super) fn shared_item(&mut self, kind: &str, name: &str) -> Result<Option<String>, Error> {
        self.rows.item(items::SHARED, kind, name)
    }

    /// Whether this command has put or removed the item. The search takes linear time.
    pub(super) fn has_written_item(&self, index: SessionIndex, kind: &str, name: &str) -> bool {
        let session = &self.sessions[index].id;
        let mut newest_first = self.item_writes.iter().rev();
        newest_first.any(|item| item.session == *session && item.kind == kind && item.name == name)
    }

    pub(super) fn put_item(
        &mut self,
        index: SessionIndex,
        kind: &'static str,
        name: &str,
        text: String,
    ) {
        self.write_item(self.sessions[index].id.clone(), kind, name, Some(text));
    }

    pub(super) fn remove_item(&mut self, index: SessionIndex, kind: &'static str, name: &str) {
        self.write_item(self.sessions[index].id.clone(), kind, name, None);
    }

    pub(super) fn put_shared_item(&mut self, kind: &'static str, name: &str, text: String) {
        self.write_item(items::SHARED.to_owned(), kind, name, Some(text));
    }

    pub(super) fn remove_shared_item(&mut self, kind: &'static str, name: &str) {
        self.write_item(items::SHARED.to_owned(), kind, name, None);
    }

    fn write_item(
        &mut self,
        session: String,
        kind: &'static str,
        name: &str,
        text: Option<String>,
    ) {
        self.item_writes.push(ItemWrite { session, kind, name: name.to_owned(), text });
    }
}

/// Telling a caller who can wait when to ask again.
impl UnitOfWork<'_> {
    /// Marks the reply as not final until the session changes, or until the time `until`.
    pub(super) fn wait_for_session(&mut self, index: SessionIndex, until: Option<i64>) {
        self.wait = Some(WaitTarget::Session { index, until });
    }

    /// Marks the reply as not final until the log has a new record.
    pub(super) fn wait_for_log(&mut self, watch: Watch) {
        self.wait = Some(WaitTarget::Log(watch));
    }

    /// What the caller should wait for. This is `None` if the reply is final.
    pub fn watch(&self) -> Option<Watch> {
        if !self.can_wait {
            return None;
        }

        match self.wait.as_ref()? {
            WaitTarget::Log(watch) => Some(watch.clone()),
            WaitTarget::Session { index, until } => {
                // Nothing else may be running to fire a trip that comes due. So the waiter asks
                // again when one may be due in the session, or in an ancestor that could cascade.
                let session = &self.sessions[*index];
                let loaded = self.sessions.sessions.iter();
                let with_ancestors = loaded.filter(|other| session.is_in_subtree_of(&other.id));
                let wake_at =
                    with_ancestors.filter_map(LoadedSession::next_due).chain(*until).min();

                Some(Watch {
                    session: Some(session.id.clone()),
                    seen: session.record_count,
                    until: wake_at.map(timestamp_from_millis),
                })
            }
        }
    }
}

impl LoadedSessions {
    pub fn add(&mut self, session: LoadedSession) -> SessionIndex {
        let index = SessionIndex(self.sessions.len());
        self.index_by_id.insert(session.id.clone(), index);
        self.sessions.push(session);
        index
    }

    /// Makes room for this many more sessions.
    pub fn reserve(&mut self, additional: usize) {
        self.sessions.reserve(additional);
    }

    fn find(&self, id: &str) -> Option<SessionIndex> {
        self.index_by_id.get(id).copied()
    }
}

impl Index<SessionIndex> for LoadedSessions {
    type Output = LoadedSession;

    fn index(&self, index: SessionIndex) -> &LoadedSession {
        &self.sessions[index.0]
    }
}

impl IndexMut<SessionIndex> for LoadedSessions {
    fn index_mut(&mut self, index: SessionIndex) -> &mut LoadedSession {
        &mut self.sessions[index.0]
    }
}
