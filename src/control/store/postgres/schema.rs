//! Making a store's tables, or checking that they are of this format.

use super::connection::{Connection, Fault};
use super::statement::Statement;
use crate::control::store::sql::{APPLICATION, FOREIGN, FORMAT, unknown_format};

/// What is in the schema.
#[derive(PartialEq)]
enum Found {
    NoSchema,
    Nothing,
    Store,
}

pub(super) fn prepare(connection: &mut Connection, schema: &str) -> Result<(), Fault> {
    if look(connection, schema)? != Found::Store {
        // Of all who start at once, one makes the tables, and the rest then find them.
        connection.script(&format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({APPLICATION})"
        ))?;
        let found = look(connection, schema)?;
        // Even with IF NOT EXISTS this needs a privilege that the owner of a schema may lack.
        if found == Found::NoSchema {
            connection.script(&format!("CREATE SCHEMA \"{schema}\""))?;
        }
        if found != Found::Store {
            let tables = include_str!("schema.sql");
            connection.script(&format!("{tables} INSERT INTO opgate VALUES ({FORMAT}, 0)"))?;
        }
        connection.script("COMMIT")?;
    }
    let rows = connection.query(Statement::new("SELECT format FROM opgate"))?;
    match rows.first().map(|row| row.try_get(0)).transpose()? {
        Some(FORMAT) => Ok(()),
        Some(other) => Err(Fault::Failed(unknown_format(other))),
        None => Err(Fault::Failed(FOREIGN.to_owned())),
    }
}

fn look(connection: &mut Connection, schema: &str) -> Result<Found, Fault> {
    let select = "
        SELECT current_setting('server_encoding'), space.oid IS NOT NULL, EXISTS (
            SELECT FROM pg_class WHERE relname = 'opgate' AND relnamespace = space.oid
        ) FROM (SELECT (SELECT oid FROM pg_namespace WHERE nspname = $1)) AS space (oid)";
    let rows = connection.query(Statement::new(select).with(schema))?;
    let row = rows.first().ok_or_else(|| Fault::Failed(FOREIGN.to_owned()))?;
    let encoding: &str = row.try_get(0)?;
    if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        return Err(Fault::Failed(format!("its encoding is {encoding}, and must be UTF8")));
    }
    if row.try_get(2)? {
        return Ok(Found::Store);
    }
    if !row.try_get::<_, bool>(1)? {
        return Ok(Found::NoSchema);
    }
    let others =
        "SELECT FROM pg_tables WHERE schemaname = $1 HAVING bool_and(tablename <> 'opgate')";
    if connection.query(Statement::new(others).with(schema))?.is_empty() {
        return Ok(Found::Nothing);
    }
    Err(Fault::Failed(format!("schema `{schema}` holds some other program's tables")))
}
