//! The files of a policy, read from disk.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::Error;
use crate::base::limits;
use crate::engine::compile::Loader;

/// Follows `use` on disk.
pub(crate) struct Files {
    /// The name and the real path of each file so far.
    known: RefCell<Vec<(String, PathBuf)>>,
}

impl Files {
    /// The name of the policy at `path`, and a loader for what it uses.
    pub fn starting_at(path: &Path) -> (String, Self) {
        let name = name_of(path);
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        (name.clone(), Self { known: RefCell::new(vec![(name, real)]) })
    }
}

impl Loader for Files {
    fn load(&self, from: &str, path: &str) -> io::Result<(String, String)> {
        let mut known = self.known.borrow_mut();
        let folder =
            known.iter().find(|(name, _)| name == from).and_then(|(_, real)| real.parent());
        let real = folder.ok_or(io::ErrorKind::NotFound)?.join(path).canonicalize()?;
        if let Some((name, _)) = known.iter().find(|(_, other)| *other == real) {
            // A file that is known loads no second time, so its text is not looked at.
            return Ok((name.clone(), String::new()));
        }
        let text = read(&real, limits::MAX_FILE_BYTES)?;
        let here = std::env::current_dir().unwrap_or_default();
        let name = name_of(real.strip_prefix(here).unwrap_or(&real));
        known.push((name.clone(), real));
        Ok((name, text))
    }
}

/// Only built-in policies have names that start with `std/`.
fn name_of(path: &Path) -> String {
    format!("{}{}", if path.starts_with("std") { "./" } else { "" }, path.display())
}

/// The text of a UTF-8 file of at most `limit` bytes.
pub(crate) fn read_text(path: &Path, limit: usize) -> Result<String, Error> {
    read(path, limit).map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })
}

fn read(path: &Path, limit: usize) -> io::Result<String> {
    let file = File::open(path)?;
    let size = file.metadata()?.len() as usize;
    read_into(Vec::with_capacity(size.min(limit) + 1), file, limit)
}

/// As [`read_text`], from a stream.
pub(crate) fn read_all(input: impl Read, limit: usize) -> io::Result<String> {
    read_into(Vec::new(), input, limit)
}

fn read_into(mut bytes: Vec<u8>, input: impl Read, limit: usize) -> io::Result<String> {
    if input.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {} MiB",
            limit >> 20
        )));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text"))
}
