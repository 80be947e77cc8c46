//! Fuzzes the import of Docker Compose projects. Any project must either become a topology that can
//! be analysed, or get an error with a message.
#![no_main]

use std::io;
use std::path::Path;

use opgate::compose::{self, ImportOptions, ProjectFiles};
use opgate_fuzz::{TODAY, check_topology};

/// A project whose files are the fuzzer's input, split at NUL characters. The first piece is
/// `compose.yaml`. The second is every other file: an env file, an include or a base.
struct FuzzedProject<'a> {
    input: &'a str,
}

impl ProjectFiles for FuzzedProject<'_> {
    fn read(&self, path: &Path) -> io::Result<String> {
        let piece_index = if path.ends_with("compose.yaml") { 0 } else { 1 };
        match self.input.split('\0').nth(piece_index) {
            Some(contents) => Ok(contents.to_owned()),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn variable(&self, _name: &str) -> Option<String> {
        None
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let project = FuzzedProject { input: text };
    let mut options = ImportOptions::default();
    // The input's length picks the option, so that the fuzzer tries both of its values.
    options.networks = text.len().is_multiple_of(2);

    match compose::import(&["compose.yaml".into()], &options, &project, TODAY) {
        Ok(topology) => check_topology(topology),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
