//! Any Compose project imports as a topology that can be analysed, or gets an error.
#![no_main]

use std::io;
use std::path::Path;

use opgate::compose::{self, ImportOptions, ProjectFiles};
use opgate_fuzz::{TODAY, analyse};

/// What follows a NUL is every file but the main one: an env file, an include or a base.
struct Files<'a>(&'a str);

impl ProjectFiles for Files<'_> {
    fn read(&self, path: &Path) -> io::Result<String> {
        let file = self.0.split('\0').nth(usize::from(!path.ends_with("compose.yaml")));
        file.map(str::to_owned).ok_or(io::ErrorKind::NotFound.into())
    }

    fn variable(&self, _: &str) -> Option<String> {
        None
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut options = ImportOptions::default();
    options.networks = text.len().is_multiple_of(2);
    match compose::import(&["compose.yaml".into()], &options, &Files(text), TODAY) {
        Ok(topology) => analyse(topology),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
