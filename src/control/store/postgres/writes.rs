//! The writes that a transaction has made and not yet sent to the database.
//!
//! Writes are buffered so that they can travel with the `COMMIT`, in one round trip. Any number of
//! them takes at most five statements, because each statement gets its rows as arrays, one array
//! for each column, and turns them back into rows with `unnest`.
//!
//! No statement joins those arrays with a table. Plans are cached, and the plan of a join that was
//! made for one row would take quadratic time for many.

use std::collections::BTreeMap;
use std::mem;

use super::statement::{Statement, escape};
use crate::control::plane::{RecordRow, SessionRow};

const INSERT_SESSIONS: &str = "
    INSERT INTO sessions (id, ended, asking, due, records, body, root, parent, lane, wave)
    SELECT * FROM unnest(
        $1::text[], $2::smallint[], $3::smallint[], $4::bigint[], $5::bigint[], $6::text[],
        $7::text[], $8::text[], $9::text[], $10::text[]
    )";

/// Appended to [`INSERT_SESSIONS`], this updates existing sessions without a join.
const OR_UPDATE_SESSIONS: &str = "
    ON CONFLICT (id) DO UPDATE SET (ended, asking, due, records, body) =
        (excluded.ended, excluded.asking, excluded.due, excluded.records, excluded.body)";

const PUT_ITEMS: &str = "
    INSERT INTO items SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[])
    ON CONFLICT (session, kind, name) DO UPDATE SET text = excluded.text";

/// Looks up each item's physical address, its `ctid`, and deletes by that, to avoid a join.
const DELETE_ITEMS: &str = "
    DELETE FROM items WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM items WHERE session = k.session AND kind = k.kind AND name = k.name)
        FROM unnest($1::text[], $2::text[], $3::text[]) AS k (session, kind, name)
    ))";

/// Gives the records their cursors, inserts them, and notifies the waiters.
///
/// The cursors come from a counter in a row, which stays locked until the commit. With a sequence,
/// a later cursor could be committed first, and a reader of the log would skip the earlier one.
const APPEND_RECORDS: &str = "
    WITH counter AS (
        UPDATE opgate SET cursor = cursor + cardinality($1::text[]) RETURNING cursor
    ), added AS (
        INSERT INTO records
        SELECT (SELECT cursor FROM counter) - cardinality($1) + n, session, envelope, payload, hash
        FROM unnest($1, $2::text[], $3::text[], $4::text[])
            WITH ORDINALITY AS e (session, envelope, payload, hash, n)
        RETURNING session
    )
    SELECT count(pg_notify(current_schema(), session)) FROM added";

/// Writes that wait to be sent. A later write to a session or an item replaces an earlier one.
#[derive(Default)]
pub(super) struct WriteBuffer {
    /// The sessions, by id.
    sessions: BTreeMap<String, SessionWrite>,
    /// The new text of each item, or `None` for an item that is to be deleted.
    pub items: BTreeMap<ItemKey, Option<String>>,
    pub records: Vec<RecordRow>,
}

struct SessionWrite {
    row: SessionRow,
    /// For a new session, a number that sorts it among the other new ones by time of creation.
    creation_order: Option<usize>,
}

/// The primary key of an item.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ItemKey {
    session: String,
    kind: String,
    name: String,
}

impl ItemKey {
    pub fn new(session: &str, kind: &str, name: &str) -> Self {
        Self { session: session.to_owned(), kind: kind.to_owned(), name: name.to_owned() }
    }
}

impl WriteBuffer {
    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty() && self.items.is_empty() && self.records.is_empty()
    }

    /// The buffered row of a session, if it has one.
    pub fn session(&self, id: &str) -> Option<&SessionRow> {
        self.sessions.get(id).map(|write| &write.row)
    }

    pub fn insert_session(&mut self, row: &SessionRow) {
        let creation_order = Some(self.sessions.len());
        self.sessions.insert(row.id.clone(), SessionWrite { row: row.clone(), creation_order });
    }

    /// Buffers an update. A session whose insert is still buffered remains an insert.
    pub fn update_session(&mut self, row: &SessionRow) {
        let creation_order = self.sessions.get(&row.id).and_then(|write| write.creation_order);
        self.sessions.insert(row.id.clone(), SessionWrite { row: row.clone(), creation_order });
    }

    /// Moves the writes to sessions into a buffer of their own.
    pub fn take_sessions(&mut self) -> Self {
        Self { sessions: mem::take(&mut self.sessions), ..Self::default() }
    }

    /// Moves the writes to items into a buffer of their own.
    pub fn take_items(&mut self) -> Self {
        Self { items: mem::take(&mut self.items), ..Self::default() }
    }

    /// The statements that carry out every buffered write.
    pub fn statements(&self) -> Vec<Statement<'_>> {
        let mut statements = Vec::new();

        let (mut inserts, updates): (Vec<_>, Vec<_>) =
            self.sessions.values().partition(|write| write.creation_order.is_some());
        if !inserts.is_empty() {
            inserts.sort_unstable_by_key(|write| write.creation_order);
            statements.push(bind_sessions(Statement::new(INSERT_SESSIONS), &inserts));
        }
        if !updates.is_empty() {
            let text = [INSERT_SESSIONS, OR_UPDATE_SESSIONS].concat();
            statements.push(bind_sessions(Statement::new(text), &updates));
        }

        let (puts, deletes): (Vec<_>, Vec<_>) =
            self.items.iter().partition(|(_, text)| text.is_some());
        if !puts.is_empty() {
            let texts = puts.iter().map(|&(_, text)| text.as_deref().map(escape));
            statements.push(bind_item_keys(Statement::new(PUT_ITEMS), &puts).bind_array(texts));
        }
        if !deletes.is_empty() {
            statements.push(bind_item_keys(Statement::new(DELETE_ITEMS), &deletes));
        }

        // The records come last, because no other transaction can commit any from then on.
        if !self.records.is_empty() {
            statements.push(append_records(&self.records));
        }
        statements
    }
}

fn bind_sessions<'a>(statement: Statement<'a>, writes: &[&'a SessionWrite]) -> Statement<'a> {
    let rows = || writes.iter().map(|&write| &write.row);
    statement
        .bind_array(rows().map(|row| escape(&row.id)))
        .bind_array(rows().map(|row| i16::from(row.ended)))
        .bind_array(rows().map(|row| i16::from(row.asking)))
        .bind_array(rows().map(|row| row.due))
        .bind_array(rows().map(|row| row.records))
        .bind_array(rows().map(|row| escape(&row.body)))
        .bind_array(rows().map(|row| escape(&row.root)))
        .bind_array(rows().map(|row| row.parent.as_deref().map(escape)))
        .bind_array(rows().map(|row| escape(&row.lane)))
        .bind_array(rows().map(|row| escape(&row.wave)))
}

fn bind_item_keys<'a>(
    statement: Statement<'a>,
    items: &[(&'a ItemKey, &Option<String>)],
) -> Statement<'a> {
    let keys = || items.iter().map(|&(key, _)| key);
    statement
        .bind_array(keys().map(|key| escape(&key.session)))
        .bind_array(keys().map(|key| escape(&key.kind)))
        .bind_array(keys().map(|key| escape(&key.name)))
}

fn append_records(records: &[RecordRow]) -> Statement<'_> {
    Statement::new(APPEND_RECORDS)
        .bind_array(records.iter().map(|record| escape(&record.session)))
        .bind_array(records.iter().map(|record| escape(&record.envelope)))
        .bind_array(records.iter().map(|record| record.payload.as_deref().map(escape)))
        .bind_array(records.iter().map(|record| escape(&record.hash)))
}
