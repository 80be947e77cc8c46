//! Runs the binary in a scratch folder, with a store of its own.

#[path = "../engine/ran.rs"]
mod ran;

use std::path::PathBuf;
use std::process::{Command, Stdio};

pub use ran::Ran;
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(self, name: &str, text: impl ToString) -> Self {
        std::fs::write(self.path(name), text.to_string()).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_opgate"));
        command.args(line.split_whitespace()).current_dir(self.0.path()).env_clear();
        command.env("OPGATE_STORE", self.path("store.db")).env("PATH", "/usr/bin:/bin");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }
}
