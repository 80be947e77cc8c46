//! What one command has read and changed, none of which is written until it has succeeded.

use rustc_hash::FxHashMap;

use super::live::{LoadedSession, timestamp};
use super::principal::Privilege;
use super::{
    CommandContext, CommandRequest, Error, Plane, Principal, RecordRow, SessionRow,
    TransactionRows, Watch,
};

pub(super) struct UnitOfWork<'a> {
    pub plane: &'a Plane,
    pub rows: &'a mut dyn TransactionRows,
    pub by: &'a Principal,
    pub patient: bool,
    /// Milliseconds since 1970.
    pub now: i64,
    pub salt: String,
    /// A name for a session that is given none.
    pub fresh_name: String,
    /// Other modules refer to a session by its place here.
    pub sessions: Vec<LoadedSession>,
    places: FxHashMap<String, usize>,
    pub entries: Vec<RecordRow>,
    items: Vec<Item>,
    pub wait: Option<Wait>,
}

struct Item {
    session: String,
    kind: &'static str,
    name: String,
    text: Option<String>,
}

/// Why a reply is not final.
pub(super) enum Wait {
    Session { place: usize, until: Option<i64> },
    Log { session: Option<String>, seen: i64, until: i64 },
}

impl<'a> UnitOfWork<'a> {
    pub fn new(
        plane: &'a Plane,
        rows: &'a mut dyn TransactionRows,
        order: &'a CommandRequest,
        moment: CommandContext,
    ) -> Self {
        let (salt, name) = moment.entropy.split_at(16);
        Self {
            plane,
            rows,
            by: &order.by,
            patient: order.patient,
            now: moment.now.as_millisecond(),
            salt: hex::encode(salt),
            fresh_name: format!("s-{}", hex::encode(&name[..6])),
            sessions: Vec::new(),
            places: FxHashMap::default(),
            entries: Vec::new(),
            items: Vec::new(),
            wait: None,
        }
    }

    /// Opens a session for a principal who needs something of it.
    pub fn open_for(&mut self, need: Privilege, id: &str) -> Result<usize, Error> {
        let place = self.open(id)?;
        self.by.must(need, &self.sessions[place])?;
        Ok(place)
    }

    /// Reads a session and its ancestors, and does what has come due in them.
    pub fn open(&mut self, id: &str) -> Result<usize, Error> {
        let place = self.known(id)?;
        self.catch_up_with_ancestors(place)?;
        Ok(place)
    }

    pub fn catch_up_with_ancestors(&mut self, place: usize) -> Result<(), Error> {
        for ancestor in self.ancestors(place)? {
            self.catch_up(ancestor)?;
        }
        self.catch_up(place)
    }

    pub fn known(&mut self, id: &str) -> Result<usize, Error> {
        let unknown = || Error::refused("UNKNOWN_SESSION", format!("there is no session `{id}`"));
        self.find(id)?.ok_or_else(unknown)
    }

    pub fn find(&mut self, id: &str) -> Result<Option<usize>, Error> {
        match self.places.get(id) {
            Some(place) => Ok(Some(*place)),
            None => self.rows.session(id)?.map(|row| self.admit(row)).transpose(),
        }
    }

    /// From the root down to the parent.
    pub fn ancestors(&mut self, place: usize) -> Result<Vec<usize>, Error> {
        let ids = self.sessions[place].body.ancestors.clone();
        let lost = |id| Error::Damaged(format!("the store has lost session `{id}`"));
        ids.iter().map(|id| self.find(id)?.ok_or_else(|| lost(id))).collect()
    }

    /// The place of a row's session, which may have been read, and changed, already.
    pub fn admit(&mut self, row: SessionRow) -> Result<usize, Error> {
        match self.places.get(&row.id) {
            Some(place) => Ok(*place),
            None => {
                let live = self.read(row)?;
                Ok(self.add(live))
            }
        }
    }

    pub fn read(&mut self, row: SessionRow) -> Result<LoadedSession, Error> {
        LoadedSession::read(self.plane, self.rows, row, self.now)
    }

    pub fn add(&mut self, live: LoadedSession) -> usize {
        self.places.insert(live.id.clone(), self.sessions.len());
        self.sessions.push(live);
        self.sessions.len() - 1
    }

    /// An item as it was before this command.
    pub fn item(&mut self, place: usize, kind: &str, name: &str) -> Result<Option<String>, Error> {
        self.rows.item(&self.sessions[place].id, kind, name)
    }

    /// Whether this command has put an item for a session that has ended in it.
    pub fn has_put(&self, place: usize, kind: &str, name: &str) -> bool {
        let live = &self.sessions[place];
        let is_it = |item: &Item| item.session == live.id && item.kind == kind && item.name == name;
        live.has_ended() && live.changed && self.items.iter().rev().any(is_it)
    }

    /// Keeps text for a session, or for none. `None` removes it.
    pub fn put_item(
        &mut self,
        place: Option<usize>,
        kind: &'static str,
        name: &str,
        text: Option<String>,
    ) {
        let session = place.map(|place| self.sessions[place].id.clone()).unwrap_or_default();
        self.items.push(Item { session, kind, name: name.to_owned(), text });
    }

    /// Tells a patient caller to ask again when the session changes, or at `until`.
    pub fn wait_on(&mut self, place: usize, until: Option<i64>) {
        self.wait = Some(Wait::Session { place, until });
    }

    pub fn watch(&self) -> Option<Watch> {
        Some(match *self.wait.as_ref().filter(|_| self.patient)? {
            Wait::Log { ref session, seen, until } => {
                Watch { session: session.clone(), seen, until: Some(timestamp(until)) }
            }
            Wait::Session { place, until } => {
                let live = &self.sessions[place];
                let line = self.sessions.iter().filter(|other| live.is_within(&other.id));
                let until = line.filter_map(LoadedSession::due).chain(until).min().map(timestamp);
                Watch { session: Some(live.id.clone()), seen: live.records, until }
            }
        })
    }

    pub fn flush(self) -> Result<(), Error> {
        let mut updates = Vec::new();
        for live in self.sessions.into_iter().filter(|live| live.changed) {
            let is_new = live.stored_due.is_none();
            // Other rows may have been written by now, so any error must undo the transaction.
            let row = live.into_row().map_err(|error| Error::store(error.to_string()))?;
            if is_new { self.rows.insert_session(&row)? } else { updates.push(row) }
        }
        if !updates.is_empty() {
            self.rows.update_sessions(&updates)?;
        }
        if !self.entries.is_empty() {
            self.rows.append(&self.entries)?;
        }
        for Item { session, kind, name, text } in &self.items {
            self.rows.put_item(session, kind, name, text.as_deref())?;
        }
        Ok(())
    }
}
