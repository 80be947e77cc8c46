//! What a transaction has written and not yet sent. Any amount of it is at most five statements.
//!
//! None is a join, which a plan that was made for one row would run in quadratic time.

use std::collections::BTreeMap;

use super::statement::{Statement, escape};
use crate::control::plane::{RecordRow, SessionRow};

const INSERT: &str = "
    INSERT INTO sessions (id, ended, asking, due, records, body, root, parent, lane, wave)
    SELECT * FROM unnest(
        $1::text[], $2::smallint[], $3::smallint[], $4::bigint[], $5::bigint[], $6::text[],
        $7::text[], $8::text[], $9::text[], $10::text[]
    )";
const OR_UPDATE: &str = "
    ON CONFLICT (id) DO UPDATE SET (ended, asking, due, records, body) =
        (excluded.ended, excluded.asking, excluded.due, excluded.records, excluded.body)";
const PUT: &str = "
    INSERT INTO items SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[])
    ON CONFLICT (session, kind, name) DO UPDATE SET text = excluded.text";
const REMOVE: &str = "
    DELETE FROM items WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM items WHERE session = k.session AND kind = k.kind AND name = k.name)
        FROM unnest($1::text[], $2::text[], $3::text[]) AS k (session, kind, name)
    ))";
/// A sequence would let a later cursor commit first, and a reader would then pass the earlier by.
const APPEND: &str = "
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

/// A session, a kind and a name.
pub(super) type Key = [String; 3];

#[derive(Default)]
pub(super) struct Writes {
    /// By id, each with its place among the new ones if it is new.
    sessions: BTreeMap<String, (SessionRow, Option<usize>)>,
    pub items: BTreeMap<Key, Option<String>>,
    pub entries: Vec<RecordRow>,
}

impl Writes {
    pub fn session(&self, id: &str) -> Option<&SessionRow> {
        self.sessions.get(id).map(|(row, _)| row)
    }

    pub fn insert(&mut self, row: &SessionRow) {
        self.sessions.insert(row.id.clone(), (row.clone(), Some(self.sessions.len())));
    }

    pub fn update(&mut self, row: &SessionRow) {
        let place = self.sessions.get(&row.id).and_then(|(_, place)| *place);
        self.sessions.insert(row.id.clone(), (row.clone(), place));
    }

    pub fn take_sessions(&mut self) -> Self {
        Self { sessions: std::mem::take(&mut self.sessions), ..Self::default() }
    }

    pub fn take_items(&mut self) -> Self {
        Self { items: std::mem::take(&mut self.items), ..Self::default() }
    }

    /// The records come last, since nobody else can commit any from then on.
    pub fn statements(&self) -> Vec<Statement<'_>> {
        let (mut new, old): (Vec<_>, Vec<_>) =
            self.sessions.values().partition(|(_, place)| place.is_some());
        new.sort_unstable_by_key(|(_, place)| *place);
        let [new, old] =
            [new, old].map(|rows| Vec::from_iter(rows.into_iter().map(|(row, _)| row)));
        let (put, gone): (Vec<_>, Vec<_>) = self.items.iter().partition(|(_, text)| text.is_some());
        let texts = put.iter().map(|&(_, text)| text.as_deref().map(escape));
        let statements = [
            (!new.is_empty()).then(|| with_rows(INSERT.to_owned(), &new)),
            (!old.is_empty()).then(|| with_rows([INSERT, OR_UPDATE].concat(), &old)),
            (!put.is_empty()).then(|| with_keys(PUT, &put).column(texts)),
            (!gone.is_empty()).then(|| with_keys(REMOVE, &gone)),
            (!self.entries.is_empty()).then(|| append(&self.entries)),
        ];
        statements.into_iter().flatten().collect()
    }
}

fn with_rows<'a>(text: String, rows: &[&'a SessionRow]) -> Statement<'a> {
    let each = || rows.iter().copied();
    Statement::new(text)
        .column(each().map(|row| escape(&row.id)))
        .column(each().map(|row| i16::from(row.ended)))
        .column(each().map(|row| i16::from(row.asking)))
        .column(each().map(|row| row.due))
        .column(each().map(|row| row.records))
        .column(each().map(|row| escape(&row.body)))
        .column(each().map(|row| escape(&row.root)))
        .column(each().map(|row| row.parent.as_deref().map(escape)))
        .column(each().map(|row| escape(&row.lane)))
        .column(each().map(|row| escape(&row.wave)))
}

fn with_keys<'a>(text: &'static str, items: &[(&'a Key, &Option<String>)]) -> Statement<'a> {
    (0..3).fold(Statement::new(text), |statement, part| {
        statement.column(items.iter().map(|&(key, _)| escape(&key[part])))
    })
}

fn append(entries: &[RecordRow]) -> Statement<'_> {
    Statement::new(APPEND)
        .column(entries.iter().map(|entry| escape(&entry.session)))
        .column(entries.iter().map(|entry| escape(&entry.envelope)))
        .column(entries.iter().map(|entry| entry.payload.as_deref().map(escape)))
        .column(entries.iter().map(|entry| escape(&entry.hash)))
}
