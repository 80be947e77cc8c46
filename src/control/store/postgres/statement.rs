//! Statements with their values, and rows read back.
//!
//! PostgreSQL's text can't hold NUL, so all text is stored with U+0000 as U+0001 `0` and U+0001 as
//! U+0001 `1`. JSON holds neither, and so is stored as it is.

use std::borrow::Cow;

use tokio_postgres::types::ToSql;
use tokio_postgres::{Error, Row};

use crate::control::plane::{RecordRow, SessionRow};
use crate::control::store::sql::{Sql, Value};

pub(super) struct Statement<'a> {
    pub text: Cow<'static, str>,
    pub values: Vec<Box<dyn ToSql + Sync + 'a>>,
}

impl<'a> Statement<'a> {
    pub fn new(text: impl Into<Cow<'static, str>>) -> Self {
        Self { text: text.into(), values: Vec::new() }
    }

    pub fn with(mut self, value: impl ToSql + Sync + 'a) -> Self {
        self.values.push(Box::new(value));
        self
    }

    /// With an array as its next value.
    pub fn column<T: ToSql + Sync + 'a>(self, values: impl Iterator<Item = T>) -> Self {
        self.with(values.collect::<Vec<_>>())
    }
}

impl<'a> From<Sql<'a>> for Statement<'a> {
    fn from(sql: Sql<'a>) -> Self {
        sql.values.into_iter().fold(Self::new(sql.text), |statement, value| match value {
            Value::Text(text) => statement.with(escape(text)),
            Value::Int(number) => statement.with(number),
        })
    }
}

pub(super) fn escape(text: &str) -> Cow<'_, str> {
    match memchr::memchr2(0, 1, text.as_bytes()) {
        Some(_) => text.replace('\x01', "\x011").replace('\0', "\x010").into(),
        None => text.into(),
    }
}

pub(super) fn unescape(text: String) -> String {
    if text.contains('\x01') { text.replace("\x010", "\0").replace("\x011", "\x01") } else { text }
}

pub(super) fn session(row: &Row) -> Result<SessionRow, Error> {
    let flag = |at| row.try_get::<_, i16>(at).map(|flag| flag != 0);
    Ok(SessionRow {
        id: text(row, 0)?,
        root: text(row, 1)?,
        parent: row.try_get::<_, Option<String>>(2)?.map(unescape),
        lane: text(row, 3)?,
        wave: text(row, 4)?,
        ended: flag(5)?,
        asking: flag(6)?,
        due: row.try_get(7)?,
        records: row.try_get(8)?,
        body: text(row, 9)?,
    })
}

pub(super) fn entry(row: &Row) -> Result<RecordRow, Error> {
    Ok(RecordRow {
        cursor: row.try_get(0)?,
        session: text(row, 1)?,
        envelope: text(row, 2)?,
        payload: row.try_get::<_, Option<String>>(3)?.map(unescape),
        hash: text(row, 4)?,
    })
}

pub(super) fn item(row: &Row) -> Result<(String, String), Error> {
    Ok((text(row, 0)?, text(row, 1)?))
}

fn text(row: &Row, at: usize) -> Result<String, Error> {
    row.try_get(at).map(unescape)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_as_it_was() {
        for code in 0..4_usize.pow(6) {
            let text: String =
                (0..6).map(|at| ['\0', '\x01', '0', '1'][(code >> (2 * at)) & 3]).collect();
            assert!(!escape(&text).contains('\0'));
            assert_eq!(unescape(escape(&text).into_owned()), text);
        }
    }
}
