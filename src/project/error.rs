//! The error of everything in `project`.

use std::io;
use std::path::PathBuf;

use crate::base::diagnostic::{Diagnostics, printable};

/// Why a file could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read, is too large, or is not UTF-8.
    #[error("cannot read `{}`: {cause}", printable(&path.to_string_lossy()))]
    Unreadable {
        /// The path of the file.
        path: PathBuf,
        /// Why reading failed.
        #[source]
        cause: io::Error,
    },
    /// The file was read, and has errors.
    #[error(transparent)]
    Invalid(#[from] Diagnostics),
}
