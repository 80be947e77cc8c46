//! Statements with their values, and the rows that come back.
//!
//! PostgreSQL's `text` can't hold the character NUL, which a session's id or an undo note may
//! contain. So all text is escaped on its way in: U+0000 is stored as U+0001 followed by `0`, and
//! U+0001 as U+0001 followed by `1`. JSON holds neither character, and so is stored unchanged.

use std::borrow::Cow;

use tokio_postgres::types::ToSql;
use tokio_postgres::{Error, Row};

use crate::control::plane::{RecordRow, SessionRow};
use crate::control::store::sql::{Sql, SqlValue};

/// A statement with the values of its parameters, in the form that the driver takes.
pub(super) struct Statement<'a> {
    pub text: Cow<'static, str>,
    pub values: Vec<Box<dyn ToSql + Sync + 'a>>,
}

impl<'a> Statement<'a> {
    pub fn new(text: impl Into<Cow<'static, str>>) -> Self {
        Self { text: text.into(), values: Vec::new() }
    }

    /// Gives the next parameter its value. The caller escapes any text.
    pub fn bind(mut self, value: impl ToSql + Sync + 'a) -> Self {
        self.values.push(Box::new(value));
        self
    }

    /// Gives the next parameter an array as its value.
    pub fn bind_array<T: ToSql + Sync + 'a>(self, values: impl Iterator<Item = T>) -> Self {
        self.bind(values.collect::<Vec<_>>())
    }
}

impl<'a> From<Sql<'a>> for Statement<'a> {
    fn from(sql: Sql<'a>) -> Self {
        let mut statement = Self::new(sql.text);
        for value in sql.values {
            statement = match value {
                SqlValue::Text(text) => statement.bind(escape(text)),
                SqlValue::Int(number) => statement.bind(number),
            };
        }
        statement
    }
}

/// Turns text into the form in which it is stored.
pub(super) fn escape(text: &str) -> Cow<'_, str> {
    match memchr::memchr2(0, 1, text.as_bytes()) {
        Some(_) => text.replace('\x01', "\x011").replace('\0', "\x010").into(),
        None => text.into(),
    }
}

/// Undoes [`escape`].
pub(super) fn unescape(text: String) -> String {
    if text.contains('\x01') { text.replace("\x010", "\0").replace("\x011", "\x01") } else { text }
}

pub(super) fn read_session(row: &Row) -> Result<SessionRow, Error> {
    Ok(SessionRow {
        id: read_text(row, 0)?,
        root: read_text(row, 1)?,
        parent: read_optional_text(row, 2)?,
        lane: read_text(row, 3)?,
        wave: read_text(row, 4)?,
        ended: read_flag(row, 5)?,
        asking: read_flag(row, 6)?,
        due: row.try_get(7)?,
        records: row.try_get(8)?,
        body: read_text(row, 9)?,
    })
}

pub(super) fn read_record(row: &Row) -> Result<RecordRow, Error> {
    Ok(RecordRow {
        cursor: row.try_get(0)?,
        session: read_text(row, 1)?,
        envelope: read_text(row, 2)?,
        payload: read_optional_text(row, 3)?,
        hash: read_text(row, 4)?,
    })
}

/// Reads an item's name and its text.
pub(super) fn read_item(row: &Row) -> Result<(String, String), Error> {
    Ok((read_text(row, 0)?, read_text(row, 1)?))
}

pub(super) fn read_text(row: &Row, column: usize) -> Result<String, Error> {
    row.try_get(column).map(unescape)
}

fn read_optional_text(row: &Row, column: usize) -> Result<Option<String>, Error> {
    Ok(row.try_get::<_, Option<String>>(column)?.map(unescape))
}

/// Flags are stored as 0 and 1, so that the SQL which is shared with SQLite can test them.
fn read_flag(row: &Row, column: usize) -> Result<bool, Error> {
    Ok(row.try_get::<_, i16>(column)? != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_as_it_was() {
        // Each number, written in base 4, picks one text of six of these characters.
        const ALPHABET: [char; 4] = ['\0', '\x01', '0', '1'];
        for number in 0..4_usize.pow(6) {
            let text: String = (0..6).map(|digit| ALPHABET[(number >> (2 * digit)) & 3]).collect();

            assert!(!escape(&text).contains('\0'));
            assert_eq!(unescape(escape(&text).into_owned()), text);
        }
    }
}
