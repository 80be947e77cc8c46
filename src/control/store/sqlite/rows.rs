//! The plane's rows, in SQLite's SQL.

use rusqlite::types::{Assign, ToSql};
use rusqlite::{Connection, Row, params, params_from_iter};

use crate::control::plane::{Error, RecordRow, SessionQuery, SessionRow, TransactionRows};
use crate::control::store::sql::{Sql, Value};

/// A connection within a transaction. A writer has the whole file, and so every tree.
pub(super) struct Transaction<'a>(pub &'a Connection);

impl Transaction<'_> {
    fn all<T>(
        &self,
        sql: &Sql<'_>,
        read: fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        let mut select = self.0.prepare_cached(&sql.text)?;
        Ok(select.query_map(params_from_iter(&sql.values), read)?.collect::<Result<_, _>>()?)
    }

    pub fn number(&self, sql: &Sql<'_>) -> Result<Option<i64>, Error> {
        Ok(self.all(sql, |row| row.get(0))?.pop())
    }

    fn run(&self, sql: &str, values: &[&dyn ToSql]) -> Result<(), Error> {
        Ok(self.0.prepare_cached(sql)?.execute(values).map(drop)?)
    }
}

impl TransactionRows for Transaction<'_> {
    fn session(&mut self, id: &str) -> Result<Option<SessionRow>, Error> {
        Ok(self.all(&Sql::session(id), session)?.pop())
    }

    fn sessions(&mut self, query: &SessionQuery<'_>) -> Result<Vec<SessionRow>, Error> {
        self.all(&Sql::sessions(query), session)
    }

    fn insert_session(&mut self, row: &SessionRow) -> Result<(), Error> {
        let SessionRow { id, root, parent, lane, wave, ended, asking, due, records, body } = row;
        self.run(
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

    fn append(&mut self, entries: &[RecordRow]) -> Result<(), Error> {
        let mut insert = self.0.prepare_cached(
            "INSERT INTO records (session, envelope, payload, hash) VALUES (?, ?, ?, ?)",
        )?;
        for RecordRow { session, envelope, payload, hash, .. } in entries {
            insert.execute(params![session, envelope, payload, hash])?;
        }
        Ok(())
    }

    fn entries(
        &mut self,
        session: Option<&str>,
        after: i64,
        limit: usize,
    ) -> Result<Vec<RecordRow>, Error> {
        self.all(&Sql::entries(session, after, limit), entry)
    }

    fn last_cursor(&mut self) -> Result<i64, Error> {
        Ok(self.number(&Sql::last_cursor())?.unwrap_or_default())
    }

    fn erase(&mut self, session: &str) -> Result<(), Error> {
        self.0.execute_batch("PRAGMA secure_delete = ON")?;
        self.all(&Sql::erase(session), |_| Ok(())).map(drop)
    }

    fn item(&mut self, session: &str, kind: &str, name: &str) -> Result<Option<String>, Error> {
        Ok(self.all(&Sql::item(session, kind, name), |row| row.get(1))?.pop())
    }

    fn items(&mut self, session: &str, kind: &str) -> Result<Vec<(String, String)>, Error> {
        self.all(&Sql::items(session, kind), |row| row.try_into())
    }

    fn put_item(
        &mut self,
        session: &str,
        kind: &str,
        name: &str,
        text: Option<&str>,
    ) -> Result<(), Error> {
        match text {
            Some(text) => self.run(
                "INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?)",
                params![session, kind, name, text],
            ),
            None => self.run(
                "DELETE FROM items WHERE session = ? AND kind = ? AND name = ?",
                params![session, kind, name],
            ),
        }
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, slot: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Text(text) => text.to_sql(slot),
            Self::Int(number) => number.to_sql(slot),
        }
    }
}

fn session(row: &Row<'_>) -> rusqlite::Result<SessionRow> {
    let (id, root, parent, lane, wave, ended, asking, due, records, body) = row.try_into()?;
    Ok(SessionRow { id, root, parent, lane, wave, ended, asking, due, records, body })
}

fn entry(row: &Row<'_>) -> rusqlite::Result<RecordRow> {
    let (cursor, session, envelope, payload, hash) = row.try_into()?;
    Ok(RecordRow { cursor, session, envelope, payload, hash })
}
