//! Helpers that compile policies, decide requests, and run the binary in a temporary folder.
//!
//! The `authors` test binary includes this file by its path.

#[allow(dead_code, reason = "each test binary uses a part of it")]
#[path = "command_output.rs"]
mod command_output;

use std::fs;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

pub use command_output::CommandOutput;
use opgate::{Decider, Policy};
use tempfile::TempDir;

/// The root of the repository.
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The example policy that shows each feature of the language.
pub const TOUR: &str = include_str!("../../policies/examples/tour.opg");

/// Compiles a policy as the file `p.opg`, and panics if it has errors.
pub fn compile(text: &str) -> Policy {
    Policy::compile("p.opg", text).unwrap_or_else(|errors| panic!("{errors}"))
}

/// Returns the codes of a policy's compile errors, or no codes if it compiles.
pub fn errors(text: &str) -> Vec<&'static str> {
    match Policy::compile("p.opg", text) {
        Ok(_) => Vec::new(),
        Err(errors) => errors.0.iter().map(|error| error.code).collect(),
    }
}

/// Asserts that a policy compiles, has at least one `test` block, and passes them all.
pub fn passes_its_tests(text: &str) {
    let results = compile(text).run_tests();

    assert!(!results.is_empty());
    for result in results {
        assert!(result.ok, "{}\n{}", result.name, result.failure.unwrap());
    }
}

/// Decides a JSON request, and returns the verdict and the reason as a policy's `test` block writes
/// them, such as `pass` or `fail NO_RULE`.
pub fn answer(policy: &Policy, request: impl AsRef<[u8]>) -> String {
    let answer = Decider::new(policy).answer(request);
    format!("{} {}", answer.verdict, answer.reason.unwrap_or_default()).trim_end().to_owned()
}

/// A temporary folder in which to run the binary. Dropping the value deletes the folder.
pub struct Folder(pub TempDir);

impl Folder {
    /// Creates a folder that holds `files`, each given as a relative path and a text.
    pub fn with(files: &[(&str, &str)]) -> Self {
        // The space and the non-ASCII letter show up code that mishandles such paths.
        let folder = Self(tempfile::Builder::new().prefix("a földer ").tempdir().unwrap());
        for (name, text) in files {
            folder.write(name, text);
        }
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file in the folder, and creates any missing parent folders.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// Prepares to run `opgate` in the folder with `arguments`, which are split at whitespace. The
    /// environment holds only `HOME`, which is the folder too.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_opgate"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.path())
            .env_clear()
            .env("HOME", self.path());
        command
    }

    /// Runs `opgate` to its end with an empty standard input.
    pub fn run(&self, arguments: &str) -> CommandOutput {
        self.feed(arguments, "")
    }

    /// Runs `opgate` to its end with `input` as its standard input.
    pub fn feed(&self, arguments: &str, input: impl AsRef<[u8]>) -> CommandOutput {
        // Unlike a pipe, a file takes input of any size without blocking the test.
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();

        self.command(arguments).stdin(file).output().unwrap().into()
    }
}
