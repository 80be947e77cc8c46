//! The SQL that SQLite and PostgreSQL share: all of the reads, and the erasing of payloads.
//!
//! The other writes differ between the two, because PostgreSQL sends them in batches.

use crate::control::plane::{SessionQuery, Watch};

/// Each store's `read_session` relies on this order of columns.
const SELECT_SESSIONS: &str =
    "SELECT id, root, parent, lane, wave, ended, asking, due, records, body FROM sessions";
/// Each store's `read_record` relies on this order of columns.
const SELECT_RECORDS: &str = "SELECT cursor, session, envelope, payload, hash FROM records";

/// A statement with the values of its parameters `$1`, `$2` and so on, which appear in that order.
pub(super) struct Sql<'a> {
    pub text: String,
    pub values: Vec<SqlValue<'a>>,
}

/// The value of one parameter.
#[derive(Clone, Copy)]
pub(super) enum SqlValue<'a> {
    Text(&'a str),
    Int(i64),
}

impl<'a> Sql<'a> {
    /// Selects one session by its id.
    pub fn session(id: &'a str) -> Self {
        Self::new(SELECT_SESSIONS).bind(" WHERE id = ", id)
    }

    /// Selects the sessions that meet `query`.
    pub fn sessions(query: &SessionQuery<'a>) -> Self {
        let mut sql = Self::new(SELECT_SESSIONS);
        sql.text.push_str(" WHERE TRUE");
        if let Some(lane) = query.lane {
            sql = sql.bind(" AND lane = ", lane);
        }
        if let Some(wave) = query.wave {
            sql = sql.bind(" AND wave = ", wave);
        }
        if let Some(parent) = query.parent {
            sql = sql.bind(" AND parent = ", parent);
        }
        if query.unended {
            sql.text.push_str(" AND ended = 0");
        }
        if query.asking {
            sql.text.push_str(" AND asking = 1");
        }

        // The column `place` numbers the sessions in the order in which they were created.
        let limit = query.limit.unwrap_or(usize::MAX);
        match query.due_by {
            Some(time) => sql.bind(" AND due <= ", time).bind(" ORDER BY due LIMIT ", limit),
            None => sql.bind(" ORDER BY place LIMIT ", limit),
        }
    }

    /// Selects the first `limit` records past the cursor `after`, of one session or of all.
    pub fn records(session: Option<&'a str>, after: i64, limit: usize) -> Self {
        let mut sql = Self::new(SELECT_RECORDS).bind(" WHERE cursor > ", after);
        if let Some(id) = session {
            sql = sql.bind(" AND session = ", id);
        }
        sql.bind(" ORDER BY cursor LIMIT ", limit)
    }

    /// Selects the cursor of the newest record, or 0.
    pub fn last_cursor() -> Self {
        Self::new("SELECT coalesce(max(cursor), 0) FROM records")
    }

    /// Selects the number to compare with `watch.seen`: the watched session's count of records, or
    /// the last cursor of the whole log. A session that doesn't exist gives no row.
    pub fn watched_position(watch: &'a Watch) -> Self {
        match watch.session.as_deref() {
            Some(id) => Self::new("SELECT records FROM sessions").bind(" WHERE id = ", id),
            None => Self::last_cursor(),
        }
    }

    /// Drops the payload of each of a session's records.
    pub fn erase_payloads(session: &'a str) -> Self {
        Self::new("UPDATE records SET payload = NULL").bind(" WHERE session = ", session)
    }

    /// Selects the name and the text of each item of a kind.
    pub fn items(session: &'a str, kind: &'a str) -> Self {
        Self::new("SELECT name, text FROM items")
            .bind(" WHERE session = ", session)
            .bind(" AND kind = ", kind)
    }

    /// Selects the name and the text of one item.
    pub fn item(session: &'a str, kind: &'a str, name: &'a str) -> Self {
        Self::items(session, kind).bind(" AND name = ", name)
    }

    fn new(start: &str) -> Self {
        let mut text = String::with_capacity(256);
        text.push_str(start);
        Self { text, values: Vec::new() }
    }

    /// Appends `text`, and after it a parameter that has `value`.
    fn bind(mut self, text: &str, value: impl Into<SqlValue<'a>>) -> Self {
        self.values.push(value.into());
        self.text.extend([text, "$", &self.values.len().to_string()]);
        self
    }
}

impl<'a> From<&'a str> for SqlValue<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl From<i64> for SqlValue<'_> {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<usize> for SqlValue<'_> {
    fn from(count: usize) -> Self {
        Self::Int(count.try_into().unwrap_or(i64::MAX))
    }
}
