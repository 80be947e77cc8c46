//! The importer's error type, and the diagnostics that several of its modules raise.

use std::io;
use std::path::PathBuf;

use crate::base::diagnostic::{Diagnostic, Diagnostics, SourceSpan, printable};

/// Why a project could not be imported.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    /// A file that the caller named, or a `.env` file, could not be read.
    #[error("can't read {}: {cause}", printable(&path.to_string_lossy()))]
    Unreadable {
        /// The path of the file.
        path: PathBuf,
        /// Why reading failed.
        #[source]
        cause: io::Error,
    },
    /// The project has errors, or exceeds a limit.
    #[error(transparent)]
    Invalid(#[from] Diagnostics),
}

/// The error for a value that is not allowed where it stands.
pub(super) fn bad_value(message: impl Into<String>, span: &SourceSpan) -> Diagnostics {
    Diagnostic::error("bad-value", message, span.clone()).into()
}

/// The error for a name that is none of `known`. `noun` says what it should name, such as "volume".
pub(super) fn undefined_name<'a>(
    noun: &str,
    name: &str,
    span: &SourceSpan,
    known: impl IntoIterator<Item = &'a str>,
) -> Diagnostic {
    let message = format!("the {noun} `{name}` is not defined");
    let mut error = Diagnostic::error("unknown-name", message, span.clone());
    error.suggest(name, known);
    error
}
