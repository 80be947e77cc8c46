//! A new, empty store for one test, on SQLite or on PostgreSQL.
//!
//! The tests in `tests/fleet` include this file too.

use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

/// When this environment variable is set, the tests that name no kind of store run on PostgreSQL.
pub const ON_POSTGRES_VARIABLE: &str = "OPGATE_TEST_ON_POSTGRES";

/// The location of a new store, and a temporary folder for the test's other files.
pub struct TempStore {
    /// The folder to work in. A SQLite store's files are here too.
    pub folder: TempDir,
    /// The store's path or URL, as `--store` takes it.
    pub location: String,
    /// The store's schema, if the store is on PostgreSQL.
    pub schema: Option<String>,
}

impl TempStore {
    /// Makes a store of the kind that this run tests.
    pub fn new() -> Self {
        if env::var_os(ON_POSTGRES_VARIABLE).is_some() { Self::postgres() } else { Self::sqlite() }
    }

    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let location = folder.path().join("store.db").display().to_string();
        Self { folder, location, schema: None }
    }

    /// Makes a store in a schema with a random name. The store's connections carry the same name,
    /// so that a test can find them in `pg_stat_activity`.
    pub fn postgres() -> Self {
        let schema = format!("test_{:x}", getrandom::u64().unwrap());
        let location =
            format!("{}?schema={schema}&application_name={schema}&sslmode=disable", database_url());
        Self { folder: TempDir::new().unwrap(), location, schema: Some(schema) }
    }

    /// Runs SQL directly on the database, bypassing opgate.
    pub fn execute_sql(&self, statements: &str) {
        if self.schema.is_some() {
            self.psql(statements);
        } else {
            rusqlite::Connection::open(&self.location).unwrap().execute_batch(statements).unwrap();
        }
    }

    /// Runs SQL in a PostgreSQL store's schema, and returns the rows, with `|` between columns.
    pub fn psql(&self, statements: &str) -> String {
        let mut psql = Command::new("psql");
        psql.env("PGOPTIONS", format!("-c search_path={}", self.schema.as_ref().unwrap()));
        psql.args(["-XqAt", "-d", &database_url(), "-c", statements]);

        let output = psql.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Returns all that is stored as one text, for a test to search.
    pub fn contents(&self) -> String {
        if self.schema.is_some() {
            let tables = ["sessions", "records", "items"];
            return tables.map(|table| self.psql(&format!("TABLE {table}"))).concat();
        }

        let files = fs::read_dir(self.folder.path()).unwrap();
        let bytes = files.flat_map(|file| fs::read(file.unwrap().path()).unwrap());
        String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
    }
}

/// Returns the URL of the database that `.ci/setup/postgres.sh` starts.
pub fn database_url() -> String {
    env::var("OPGATE_POSTGRES").unwrap()
}
