//! The reads and writes of one SQLite transaction. Each is executed at once.

use rusqlite::types::{Assign, ToSql};
use rusqlite::{Connection, Row, params, params_from_iter};

use crate::control::plane::{Error, RecordRow, SessionQuery, SessionRow, TransactionRows};
use crate::control::store::sql::{Sql, SqlValue};

/// A connection on which a transaction is open. A writer has locked the whole file, so it needs no
/// lock on a tree of sessions.
pub(super) struct SqliteTransaction<'a>(pub &'a Connection);

impl SqliteTransaction<'_> {
    /// Runs a query, and converts each row with `read`.
    fn query<T>(
        &self,
        sql: &Sql<'_>,
        read: fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        let mut select = self.0.prepare_cached(&sql.text)?;
        let rows = select.query_map(params_from_iter(&sql.values), read)?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Runs a query that gives one number, or no row.
    pub fn query_number(&self, sql: &Sql<'_>) -> Result<Option<i64>, Error> {
        Ok(self.query(sql, |row| row.get(0))?.pop())
    }

    fn execute(&self, sql: &str, values: &[&dyn ToSql]) -> Result<(), Error> {
        self.0.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }
}

impl TransactionRows for SqliteTransaction<'_> {
    fn session(&mut self, id: &str) -> Result<Option<SessionRow>, Error> {
        Ok(self.query(&Sql::session(id), read_session)?.pop())
    }

    fn sessions(&mut self, query: &SessionQuery<'_>) -> Result<Vec<SessionRow>, Error> {
        self.query(&Sql::sessions(query), read_session)
    }

    fn insert_session(&mut self, row: &SessionRow) -> Result<(), Error> {
        let SessionRow { id, root, parent, lane, wave, ended, asking, due, records, body } = row;
        self.execute(
            "INSERT INTO sessions (id, root, parent, lane, wave, ended, asking, due, records, body)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![id, root, parent, lane, wave, ended, asking, due, records, body],
        )
    }

    fn update_sessions(&mut self, rows: &[SessionRow]) -> Result<(), Error> {
        let mut update = self.0.prepare_cached(
            "UPDATE sessions SET ended = ?, asking = ?, due = ?, records = ?, body = ? WHERE id = ?",
        )?;
        for SessionRow { id, ended, asking, due, records, body, .. } in rows {
            update.execute(params![ended, asking, due, records, body, id])?;
        }
        Ok(())
    }

    fn append(&mut self, records: &[RecordRow]) -> Result<(), Error> {
        let mut insert = self.0.prepare_cached(
            "INSERT INTO records (session, envelope, payload, hash) VALUES (?, ?, ?, ?)",
        )?;
        for RecordRow { session, envelope, payload, hash, .. } in records {
            insert.execute(params![session, envelope, payload, hash])?;
        }
        Ok(())
    }

    fn records(
        &mut self,
        session: Option<&str>,
        after: i64,
        limit: usize,
    ) -> Result<Vec<RecordRow>, Error> {
        self.query(&Sql::records(session, after, limit), read_record)
    }

    fn last_cursor(&mut self) -> Result<i64, Error> {
        Ok(self.query_number(&Sql::last_cursor())?.unwrap_or_default())
    }

    fn erase_payloads(&mut self, session: &str) -> Result<(), Error> {
        // This makes SQLite overwrite the freed bytes, which would otherwise stay in the file.
        self.0.execute_batch("PRAGMA secure_delete = ON")?;
        self.query(&Sql::erase_payloads(session), |_| Ok(()))?;
        Ok(())
    }

    fn item(&mut self, session: &str, kind: &str, name: &str) -> Result<Option<String>, Error> {
        Ok(self.query(&Sql::item(session, kind, name), |row| row.get(1))?.pop())
    }

    fn items(&mut self, session: &str, kind: &str) -> Result<Vec<(String, String)>, Error> {
        self.query(&Sql::items(session, kind), |row| row.try_into())
    }

    fn put_item(
        &mut self,
        session: &str,
        kind: &str,
        name: &str,
        text: Option<&str>,
    ) -> Result<(), Error> {
        match text {
            Some(text) => self.execute(
                "INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?)",
                params![session, kind, name, text],
            ),
            None => self.execute(
                "DELETE FROM items WHERE session = ? AND kind = ? AND name = ?",
                params![session, kind, name],
            ),
        }
    }
}

impl ToSql for SqlValue<'_> {
    fn to_sql(&self, slot: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Text(text) => text.to_sql(slot),
            Self::Int(number) => number.to_sql(slot),
        }
    }
}

fn read_session(row: &Row<'_>) -> rusqlite::Result<SessionRow> {
    let (id, root, parent, lane, wave, ended, asking, due, records, body) = row.try_into()?;
    Ok(SessionRow { id, root, parent, lane, wave, ended, asking, due, records, body })
}

fn read_record(row: &Row<'_>) -> rusqlite::Result<RecordRow> {
    let (cursor, session, envelope, payload, hash) = row.try_into()?;
    Ok(RecordRow { cursor, session, envelope, payload, hash })
}
