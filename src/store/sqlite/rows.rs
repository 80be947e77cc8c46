//! The plane's rows, in SQLite's SQL.

use rusqlite::types::ToSql;
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::plane::{Entry, Error, Query, Rows, SessionRow};

pub(super) const LAST_CURSOR: &str = "SELECT coalesce(max(cursor), 0) FROM records";

macro_rules! select_sessions {
    ($rest:literal) => {
        concat!(
            "SELECT id, root, parent, lane, wave, ended, asking, due, records, body FROM sessions ",
            $rest
        )
    };
}

macro_rules! select_records {
    ($rest:literal) => {
        concat!("SELECT cursor, session, envelope, payload, hash FROM records ", $rest)
    };
}

/// A connection within a transaction. A writer has the whole file, and so every tree.
pub(super) struct Transaction<'a>(pub &'a Connection);

impl Transaction<'_> {
    fn all<T>(
        &self,
        sql: &str,
        values: &[&dyn ToSql],
        read: fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        Ok(self.0.prepare_cached(sql)?.query_map(values, read)?.collect::<Result<_, _>>()?)
    }

    fn run(&self, sql: &str, values: &[&dyn ToSql]) -> Result<(), Error> {
        Ok(self.0.prepare_cached(sql)?.execute(values).map(drop)?)
    }
}

impl Rows for Transaction<'_> {
    fn session(&mut self, id: &str) -> Result<Option<SessionRow>, Error> {
        Ok(self.all(select_sessions!("WHERE id = ?"), &[&id], session)?.pop())
    }

    fn sessions(&mut self, query: &Query<'_>) -> Result<Vec<SessionRow>, Error> {
        let (mut sql, mut values) =
            (String::from(select_sessions!("WHERE 1")), Vec::<&dyn ToSql>::new());
        let texts = [
            (" AND lane = ?", &query.lane),
            (" AND wave = ?", &query.wave),
            (" AND parent = ?", &query.parent),
        ];
        for (condition, value) in texts.into_iter().filter(|(_, value)| value.is_some()) {
            sql.push_str(condition);
            values.push(value);
        }
        sql.push_str(if query.unended { " AND ended = 0" } else { "" });
        sql.push_str(if query.asking { " AND asking = 1" } else { "" });
        match &query.due_by {
            Some(time) => {
                sql.push_str(" AND due <= ? ORDER BY due LIMIT ?");
                values.push(time);
            }
            None => sql.push_str(" ORDER BY place LIMIT ?"),
        }
        let limit = query.limit.map_or(-1, |limit| limit as i64);
        values.push(&limit);
        self.all(&sql, &values, session)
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

    fn append(&mut self, entries: &[Entry]) -> Result<(), Error> {
        let mut insert = self.0.prepare_cached(
            "INSERT INTO records (session, envelope, payload, hash) VALUES (?, ?, ?, ?)",
        )?;
        for Entry { session, envelope, payload, hash, .. } in entries {
            insert.execute(params![session, envelope, payload, hash])?;
        }
        Ok(())
    }

    fn entries(
        &mut self,
        session: Option<&str>,
        after: i64,
        limit: usize,
    ) -> Result<Vec<Entry>, Error> {
        let limit = limit as i64;
        match session {
            Some(id) => self.all(
                select_records!("WHERE session = ? AND cursor > ? ORDER BY cursor LIMIT ?"),
                params![id, after, limit],
                entry,
            ),
            None => self.all(
                select_records!("WHERE cursor > ? ORDER BY cursor LIMIT ?"),
                params![after, limit],
                entry,
            ),
        }
    }

    fn last_cursor(&mut self) -> Result<i64, Error> {
        Ok(self.0.prepare_cached(LAST_CURSOR)?.query_row([], |row| row.get(0))?)
    }

    fn erase(&mut self, session: &str) -> Result<(), Error> {
        self.0.execute_batch("PRAGMA secure_delete = ON")?;
        self.run("UPDATE records SET payload = NULL WHERE session = ?", &[&session])
    }

    fn item(&mut self, session: &str, kind: &str, name: &str) -> Result<Option<String>, Error> {
        let mut select = self
            .0
            .prepare_cached("SELECT text FROM items WHERE session = ? AND kind = ? AND name = ?")?;
        Ok(select.query_row([session, kind, name], |row| row.get(0)).optional()?)
    }

    fn items(&mut self, session: &str, kind: &str) -> Result<Vec<(String, String)>, Error> {
        let sql = "SELECT name, text FROM items WHERE session = ? AND kind = ?";
        self.all(sql, params![session, kind], |row| Ok((row.get(0)?, row.get(1)?)))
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

fn session(row: &Row<'_>) -> rusqlite::Result<SessionRow> {
    let (id, root, parent, lane, wave, ended, asking, due, records, body) = row.try_into()?;
    Ok(SessionRow { id, root, parent, lane, wave, ended, asking, due, records, body })
}

fn entry(row: &Row<'_>) -> rusqlite::Result<Entry> {
    let (cursor, session, envelope, payload, hash) = row.try_into()?;
    Ok(Entry { cursor, session, envelope, payload, hash })
}
