//! Creating a store's tables in a PostgreSQL schema, or checking that they have the known format.

use super::connection::Connection;
use super::error::PostgresError;
use super::statement::Statement;
use crate::control::store::format::{APPLICATION_ID, FORMAT_VERSION, FormatError};

/// Gives the database's encoding, whether the schema `$1` exists, and whether that schema has the
/// table `opgate`, which marks a store.
const INSPECT_SCHEMA: &str = "
    SELECT current_setting('server_encoding'), space.oid IS NOT NULL, EXISTS (
        SELECT FROM pg_class WHERE relname = 'opgate' AND relnamespace = space.oid
    ) FROM (SELECT (SELECT oid FROM pg_namespace WHERE nspname = $1)) AS space (oid)";

/// Gives one row if the schema `$1` has tables and none of them is `opgate`.
const FIND_OTHER_TABLES: &str =
    "SELECT FROM pg_tables WHERE schemaname = $1 HAVING bool_and(tablename <> 'opgate')";

/// What was found under the schema's name.
#[derive(PartialEq)]
enum SchemaState {
    Missing,
    Empty,
    HoldsStore,
}

/// Makes sure that `schema` holds a store of this version's format.
pub(super) fn create_or_check(
    connection: &mut Connection,
    schema: &str,
) -> Result<(), PostgresError> {
    if inspect(connection, schema)? != SchemaState::HoldsStore {
        create(connection, schema)?;
    }

    let rows = connection.query(Statement::new("SELECT format FROM opgate"))?;
    let row = rows.first().ok_or(FormatError::NotAStore)?;
    match row.try_get(0)? {
        FORMAT_VERSION => Ok(()),
        version => Err(FormatError::UnknownVersion(version).into()),
    }
}

fn create(connection: &mut Connection, schema: &str) -> Result<(), PostgresError> {
    // Servers that start at once take turns under this lock. The first creates the tables, and the
    // others find them when they look again.
    connection.run_script(&format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({APPLICATION_ID})"
    ))?;
    let state = inspect(connection, schema)?;

    // Even with `IF NOT EXISTS`, this needs a privilege that the owner of a schema may lack.
    if state == SchemaState::Missing {
        connection.run_script(&format!("CREATE SCHEMA \"{schema}\""))?;
    }
    if state != SchemaState::HoldsStore {
        let tables = include_str!("schema.sql");
        connection
            .run_script(&format!("{tables} INSERT INTO opgate VALUES ({FORMAT_VERSION}, 0)"))?;
    }
    connection.run_script("COMMIT")
}

/// Fails if the database's encoding can't hold all text, or the schema is another program's.
fn inspect(connection: &mut Connection, schema: &str) -> Result<SchemaState, PostgresError> {
    let rows = connection.query(Statement::new(INSPECT_SCHEMA).bind(schema))?;
    let row = rows.first().ok_or(FormatError::NotAStore)?;
    let encoding: &str = row.try_get(0)?;
    let schema_exists: bool = row.try_get(1)?;
    let holds_store: bool = row.try_get(2)?;

    if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        return Err(PostgresError::WrongEncoding(encoding.to_owned()));
    }
    if holds_store {
        return Ok(SchemaState::HoldsStore);
    }
    if !schema_exists {
        return Ok(SchemaState::Missing);
    }

    let other_tables = connection.query(Statement::new(FIND_OTHER_TABLES).bind(schema))?;
    if other_tables.is_empty() {
        Ok(SchemaState::Empty)
    } else {
        Err(PostgresError::SchemaInUse(schema.to_owned()))
    }
}
