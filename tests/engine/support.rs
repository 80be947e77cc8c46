//! What the tests share.

#[allow(dead_code, reason = "each test binary uses a part of it")]
#[path = "ran.rs"]
mod ran;

use std::fs;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use opgate::{Decider, Policy};
pub use ran::Ran;
use tempfile::TempDir;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const TOUR: &str = include_str!("../../policies/examples/tour.opg");

pub fn compile(text: &str) -> Policy {
    Policy::compile("p.opg", text).unwrap_or_else(|errors| panic!("{errors}"))
}

/// The codes of a policy's errors.
pub fn errors(text: &str) -> Vec<&'static str> {
    Policy::compile("p.opg", text)
        .err()
        .map_or_else(Vec::new, |errors| errors.0.iter().map(|it| it.code).collect())
}

/// Compiles a policy, and holds it to its own tests.
pub fn passes_its_tests(text: &str) {
    let results = compile(text).run_tests();
    assert!(!results.is_empty());
    for result in results {
        assert!(result.ok, "{}\n{}", result.name, result.failure.unwrap());
    }
}

/// The verdict and the reason, as a test writes them.
pub fn answer(policy: &Policy, request: impl AsRef<[u8]>) -> String {
    let answer = Decider::new(policy).answer(request);
    format!("{} {}", answer.verdict, answer.reason.unwrap_or_default()).trim_end().to_owned()
}

/// A scratch folder in which to run the binary.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::Builder::new().prefix("a földer ").tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_opgate"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.path())
            .env_clear()
            .env("HOME", self.path());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.feed(arguments, "")
    }

    pub fn feed(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        self.command(arguments).stdin(file).output().unwrap().into()
    }
}
