//! The exit status and the output of a finished `opgate` process.
//!
//! Other test binaries include this file by its path.

use std::process::Output;

use serde_json::Value;

/// The result of running the binary once.
pub struct CommandOutput {
    /// The exit status.
    pub status: i32,
    /// The text on standard output.
    pub out: String,
    /// The text on standard error.
    pub err: String,
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code().unwrap(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl CommandOutput {
    /// Parses standard output as JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}{}", self.out, self.err))
    }

    /// Asserts that the command exited with 2, printed nothing on standard output, and printed an
    /// error that contains `message`.
    #[track_caller]
    pub fn assert_refused(&self, message: &str) {
        assert!(self.err.contains(message), "{}", self.err);
        assert_eq!((self.status, self.out.as_str()), (2, ""));
    }
}
