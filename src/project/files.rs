//! Reads text within a size limit, and makes paths absolute.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::error::Error;

/// Reads a UTF-8 file of at most `max_bytes` bytes.
pub(crate) fn read_text(path: &Path, max_bytes: usize) -> Result<String, Error> {
    read_file(path, max_bytes).map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })
}

/// As [`read_text`], but the error does not name the file.
pub(super) fn read_file(path: &Path, max_bytes: usize) -> io::Result<String> {
    let file = File::open(path)?;
    let size = file.metadata()?.len() as usize;
    read_into(Vec::with_capacity(size.min(max_bytes) + 1), file, max_bytes)
}

/// Reads a stream to its end, as UTF-8 text of at most `max_bytes` bytes.
pub(crate) fn read_all(input: impl Read, max_bytes: usize) -> io::Result<String> {
    read_into(Vec::new(), input, max_bytes)
}

fn read_into(mut buffer: Vec<u8>, input: impl Read, max_bytes: usize) -> io::Result<String> {
    // One byte past the limit is enough to tell that the input is too large.
    let length = input.take(max_bytes as u64 + 1).read_to_end(&mut buffer)?;
    if length > max_bytes {
        let message = format!("it is larger than the limit of {} MiB", max_bytes >> 20);
        return Err(io::Error::other(message));
    }
    String::from_utf8(buffer).map_err(|_| io::Error::other("it is not UTF-8 text"))
}

/// The absolute paths by which a file is known: `path` as it is written, and also with its
/// symbolic links resolved, if that differs.
pub(crate) fn absolute_paths(path: &Path) -> Vec<String> {
    let forms = [std::path::absolute(path), path.canonicalize()];
    let mut paths: Vec<String> =
        forms.into_iter().flatten().map(|form| form.to_string_lossy().into_owned()).collect();
    paths.dedup();
    paths
}
