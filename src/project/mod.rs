//! Policies on disk, and `opgate.toml`.

pub(crate) mod compose;
mod files;
mod settings;
pub mod topology;

use std::io;
use std::path::{Path, PathBuf};

use crate::base::diagnostic::{Diagnostics, printable};
use crate::engine::policy::Policy;
pub(crate) use files::{Files, read_all, read_text};
pub(crate) use settings::Settings;

/// Why a file could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It could not be read.
    #[error("cannot read `{}`: {cause}", printable(&path.to_string_lossy()))]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// It has errors.
    #[error(transparent)]
    Invalid(#[from] Diagnostics),
}

/// Compiles the policy in a file, or a built-in one such as `std/control`.
pub fn load(policy: impl AsRef<Path>) -> Result<Policy, Error> {
    let path = policy.as_ref();
    if let Some(name) = built_in_name(path) {
        return Ok(Policy::built_in(name)?);
    }
    let text = read_text(path, crate::base::limits::MAX_FILE_BYTES)?;
    let (name, files) = Files::starting_at(path);
    Ok(Policy::compile_with(&name, &text, &files)?)
}

/// The absolute paths of the files that a policy was just loaded from, for `own_files`.
pub fn own_files(policy: &Policy) -> Vec<String> {
    let sources = policy.sources.iter().filter(|source| !source.is_built_in());
    sources.flat_map(|source| spellings(Path::new(&source.name))).collect()
}

/// A path as it is written, made absolute, and where its links lead if that differs.
pub(crate) fn spellings(path: &Path) -> Vec<String> {
    let both = [std::path::absolute(path), path.canonicalize()];
    let mut texts: Vec<String> =
        both.into_iter().flatten().map(|path| path.to_string_lossy().into_owned()).collect();
    texts.dedup();
    texts
}

pub(crate) fn built_in_name(policy: &Path) -> Option<&str> {
    policy.to_str().filter(|name| name.starts_with("std/") && policy.extension().is_none())
}
