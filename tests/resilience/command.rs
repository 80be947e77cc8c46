//! Runs the binary in a scratch folder that holds the tour.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub struct Folder(TempDir);

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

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
    let output = Command::new(env!("CARGO_BIN_EXE_opgate"))
        .args(line.split_whitespace().chain(today.split_whitespace()))
        .current_dir(folder)
        .env_clear()
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        status: output.status.code().unwrap(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

impl Ran {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}{}", self.out, self.err))
    }

    #[track_caller]
    pub fn assert_refused(&self, saying: &str) {
        assert!(self.err.contains(saying), "{}", self.err);
        assert_eq!((self.status, self.out.as_str()), (2, ""));
    }
}
