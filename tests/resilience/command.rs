//! Runs the `opgate` binary in a temporary folder that holds the tour's policy and topology.

#[path = "../engine/command_output.rs"]
mod command_output;

use std::path::Path;
use std::process::Command;

use command_output::CommandOutput;
use tempfile::TempDir;

/// A temporary folder in which commands run. Dropping the value deletes the folder.
pub struct TestFolder(TempDir);

impl TestFolder {
    /// Creates a folder that holds `tour.opg` and `tour.toml`.
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
            .with_file("tour.opg", crate::TOUR_POLICY)
            .with_file("tour.toml", include_str!("../../policies/examples/tour.toml"))
    }

    /// Adds or replaces a file, and creates any folders that `name` mentions.
    pub fn with_file(self, name: &str, text: &str) -> Self {
        let file = self.0.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
        self
    }

    /// Runs `opgate` in this folder, as [`run_in`] does.
    pub fn run(&self, line: &str) -> CommandOutput {
        run_in(self.0.path(), line)
    }
}

/// Runs `opgate` in `folder` with an empty environment, and with `line` split at spaces as its
/// arguments. The date is [`crate::TODAY`], unless `line` gives another.
pub fn run_in(folder: &Path, line: &str) -> CommandOutput {
    let date_option =
        if line.contains("--as-of") { String::new() } else { format!("--as-of {}", crate::TODAY) };

    Command::new(env!("CARGO_BIN_EXE_opgate"))
        .args(line.split_whitespace().chain(date_option.split_whitespace()))
        .current_dir(folder)
        .env_clear()
        .output()
        .unwrap()
        .into()
}
