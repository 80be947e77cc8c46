//! Runs the `opgate` binary in a temporary folder that has a store of its own.

#[path = "../engine/command_output.rs"]
mod command_output;

use std::path::PathBuf;
use std::process::{Command, Stdio};

pub use command_output::CommandOutput;
use tempfile::TempDir;

/// A temporary folder in which commands run. Dropping the value deletes the folder.
pub struct TestFolder(TempDir);

impl TestFolder {
    /// Creates an empty folder.
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Adds or replaces a file.
    pub fn with_file(self, name: &str, text: impl ToString) -> Self {
        std::fs::write(self.path(name), text.to_string()).unwrap();
        self
    }

    /// Returns the full path of the file `name` in this folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Prepares an `opgate` command whose arguments are `line`, split at spaces. Its store is
    /// `store.db` in this folder, and it inherits no environment variable.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_opgate"));
        command.args(line.split_whitespace()).current_dir(self.0.path()).env_clear();
        command.env("OPGATE_STORE", self.path("store.db")).env("PATH", "/usr/bin:/bin");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs [`Self::command`] to its end.
    pub fn run(&self, line: &str) -> CommandOutput {
        self.command(line).output().unwrap().into()
    }
}
