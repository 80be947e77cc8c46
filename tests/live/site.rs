//! A new, empty store of either kind, and a folder to work in.

use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

/// When this is set, the tests that name no kind of store run on PostgreSQL.
pub const ON_POSTGRES: &str = "OPGATE_TEST_ON_POSTGRES";

pub struct Site {
    pub folder: TempDir,
    /// What `--store` takes.
    pub location: String,
    /// Its schema, if it is on PostgreSQL.
    pub schema: Option<String>,
}

/// The URL of the database that `.ci/setup/postgres.sh` starts.
pub fn database() -> String {
    env::var("OPGATE_POSTGRES").unwrap()
}

impl Site {
    pub fn new() -> Self {
        if env::var_os(ON_POSTGRES).is_some() { Self::postgres() } else { Self::sqlite() }
    }

    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let location = folder.path().join("store.db").display().to_string();
        Self { folder, location, schema: None }
    }

    /// Its connections are named for its schema.
    pub fn postgres() -> Self {
        let schema = format!("test_{:x}", getrandom::u64().unwrap());
        let location =
            format!("{}?schema={schema}&application_name={schema}&sslmode=disable", database());
        Self { folder: TempDir::new().unwrap(), location, schema: Some(schema) }
    }

    /// Goes behind the store's back.
    pub fn sql(&self, statements: &str) {
        if self.schema.is_some() {
            self.psql(statements);
        } else {
            rusqlite::Connection::open(&self.location).unwrap().execute_batch(statements).unwrap();
        }
    }

    pub fn psql(&self, statements: &str) -> String {
        let mut psql = Command::new("psql");
        psql.env("PGOPTIONS", format!("-c search_path={}", self.schema.as_ref().unwrap()));
        let output = psql.args(["-XqAt", "-d", &database(), "-c", statements]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// All that is stored.
    pub fn contents(&self) -> String {
        if self.schema.is_some() {
            return ["sessions", "records", "items"]
                .map(|it| self.psql(&format!("TABLE {it}")))
                .concat();
        }
        let files = fs::read_dir(self.folder.path()).unwrap();
        let bytes = files.flat_map(|file| fs::read(file.unwrap().path()).unwrap());
        String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
    }
}
