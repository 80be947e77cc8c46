//! Runs the binary in a scratch folder that holds the tour.

#[path = "../engine/ran.rs"]
mod ran;

use std::path::Path;
use std::process::Command;

use ran::Ran;
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
            .with("tour.opg", crate::TOUR_POLICY)
            .with("tour.toml", include_str!("../../policies/examples/tour.toml"))
    }

    pub fn with(self, name: &str, text: &str) -> Self {
        let file = self.0.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
        self
    }

    /// `line` is split at spaces.
    pub fn run(&self, line: &str) -> Ran {
        run_in(self.0.path(), line)
    }
}

pub fn run_in(folder: &Path, line: &str) -> Ran {
    let today =
        if line.contains("--as-of") { String::new() } else { format!("--as-of {}", crate::TODAY) };
    Command::new(env!("CARGO_BIN_EXE_opgate"))
        .args(line.split_whitespace().chain(today.split_whitespace()))
        .current_dir(folder)
        .env_clear()
        .output()
        .unwrap()
        .into()
}
