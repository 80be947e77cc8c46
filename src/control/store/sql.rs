//! The SQL that every store shares: all of the reads, and the one write that needs no batching.

use crate::control::plane::{SessionQuery, Watch};

/// The version of the tables, and of the JSON in them.
pub(super) const FORMAT: i64 = 1;
/// `opgt`, which tells a store from whatever else is in a database.
pub(super) const APPLICATION: i64 = 0x6f70_6774;
pub(super) const FOREIGN: &str = "it is some other program's database";

const SESSIONS: &str =
    "SELECT id, root, parent, lane, wave, ended, asking, due, records, body FROM sessions";
const RECORDS: &str = "SELECT cursor, session, envelope, payload, hash FROM records";

/// A statement, and the values of its `$1`, `$2` and so on, which appear in that order.
pub(super) struct Sql<'a> {
    pub text: String,
    pub values: Vec<Value<'a>>,
}

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Text(&'a str),
    Int(i64),
}

impl<'a> Sql<'a> {
    pub fn session(id: &'a str) -> Self {
        Self::new(SESSIONS).then(" WHERE id = ", id)
    }

    pub fn sessions(query: &SessionQuery<'a>) -> Self {
        let mut sql = Self::new(SESSIONS);
        sql.text.push_str(" WHERE TRUE");
        let texts = [
            (" AND lane = ", query.lane),
            (" AND wave = ", query.wave),
            (" AND parent = ", query.parent),
        ];
        for (condition, value) in texts {
            if let Some(value) = value {
                sql = sql.then(condition, value);
            }
        }
        sql.text.push_str(if query.unended { " AND ended = 0" } else { "" });
        sql.text.push_str(if query.asking { " AND asking = 1" } else { "" });
        let limit = query.limit.unwrap_or(usize::MAX);
        match query.due_by {
            Some(time) => sql.then(" AND due <= ", time).then(" ORDER BY due LIMIT ", limit),
            None => sql.then(" ORDER BY place LIMIT ", limit),
        }
    }

    pub fn entries(session: Option<&'a str>, after: i64, limit: usize) -> Self {
        let mut sql = Self::new(RECORDS).then(" WHERE cursor > ", after);
        if let Some(id) = session {
            sql = sql.then(" AND session = ", id);
        }
        sql.then(" ORDER BY cursor LIMIT ", limit)
    }

    pub fn last_cursor() -> Self {
        Self::new("SELECT coalesce(max(cursor), 0) FROM records")
    }

    /// What `watch.seen` would be now. There is no row for a session that doesn't exist.
    pub fn latest(watch: &'a Watch) -> Self {
        let of_session = |id| Self::new("SELECT records FROM sessions").then(" WHERE id = ", id);
        watch.session.as_deref().map_or_else(Self::last_cursor, of_session)
    }

    pub fn erase(session: &'a str) -> Self {
        Self::new("UPDATE records SET payload = NULL").then(" WHERE session = ", session)
    }

    /// The name and the text of each item of a kind.
    pub fn items(session: &'a str, kind: &'a str) -> Self {
        let sql = Self::new("SELECT name, text FROM items");
        sql.then(" WHERE session = ", session).then(" AND kind = ", kind)
    }

    pub fn item(session: &'a str, kind: &'a str, name: &'a str) -> Self {
        Self::items(session, kind).then(" AND name = ", name)
    }

    fn new(start: &str) -> Self {
        let mut text = String::with_capacity(256);
        text.push_str(start);
        Self { text, values: Vec::new() }
    }

    fn then(mut self, text: &str, value: impl Into<Value<'a>>) -> Self {
        self.values.push(value.into());
        self.text.extend([text, "$", &self.values.len().to_string()]);
        self
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Self::Int(count.try_into().unwrap_or(i64::MAX))
    }
}

/// Why a store of another format is refused.
pub(super) fn unknown_format(format: i64) -> String {
    format!("its format is {format}, and this opgate knows only {FORMAT}; use a newer opgate")
}
