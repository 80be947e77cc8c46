//! Reads `opgate.toml`, which gives the commands a project's default policy and other files.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, de};

use super::error::Error;
use super::files::read_text;
use super::policy::built_in_name;
use crate::base::diagnostic::{Diagnostic, Source, SourceSpan};
use crate::base::limits::MAX_FILE_BYTES;

/// What an `opgate.toml` says. In the file, paths are relative to the file's own folder. Here they
/// have been joined to that folder.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    /// The path of `opgate.toml` itself, if there is one.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// A policy file, or `std/NAME`.
    #[serde(default, deserialize_with = "non_empty_path")]
    pub policy: Option<PathBuf>,
    /// The topology on which `check` proves requirements about nodes.
    #[serde(default, deserialize_with = "non_empty_path")]
    pub topology: Option<PathBuf>,
    /// A file of word lists, weights and thresholds that override those of `std/risk.toml`.
    #[serde(default, deserialize_with = "non_empty_path")]
    pub risk: Option<PathBuf>,
}

impl Settings {
    /// The name of the settings file.
    pub const FILE_NAME: &str = "opgate.toml";

    /// Reads the settings in `folder`, or else in the nearest folder above it that has any. If
    /// there is no settings file, nothing is set.
    pub fn nearest(folder: &Path) -> Result<Self, Error> {
        let folder = std::path::absolute(folder)
            .map_err(|cause| Error::Unreadable { path: folder.into(), cause })?;

        // A broken symbolic link counts as a file that can't be read, and not as a missing file.
        let mut candidates = folder.ancestors().map(|folder| folder.join(Self::FILE_NAME));
        let Some(file) = candidates.find(|file| file.symlink_metadata().is_ok()) else {
            return Ok(Self::default());
        };

        // A relative path is shorter in messages.
        let working_folder = std::env::current_dir().unwrap_or_default();
        Self::read(file.strip_prefix(working_folder).unwrap_or(&file))
    }

    fn read(file: &Path) -> Result<Self, Error> {
        let source = Source::new(file.to_string_lossy(), &read_text(file, MAX_FILE_BYTES)?);
        let written: Self = toml::from_str(&source.text).map_err(|error| {
            let span = SourceSpan::new(&source, error.span().unwrap_or_default());
            Error::Invalid(Diagnostic::error("bad-settings", error.message(), span).into())
        })?;

        let resolve = |path: PathBuf| file.with_file_name(path);
        let policy = match written.policy {
            Some(name) if built_in_name(&name).is_some() => Some(name),
            path => path.map(resolve),
        };
        Ok(Self {
            file: Some(file.to_owned()),
            policy,
            topology: written.topology.map(resolve),
            risk: written.risk.map(resolve),
        })
    }
}

fn non_empty_path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PathBuf>, D::Error> {
    let path = PathBuf::deserialize(deserializer)?;
    if path.as_os_str().is_empty() {
        return Err(de::Error::custom("a path can't be empty"));
    }
    Ok(Some(path))
}
