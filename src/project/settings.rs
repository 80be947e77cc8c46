//! `opgate.toml`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, de};

use super::{Error, built_in_name, read_text};
use crate::base::diagnostic::{Diagnostic, Source, SourceSpan};
use crate::base::limits;

/// What an `opgate.toml` says. Its paths start from the file's own folder.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    /// The file itself, if there is one.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// A policy file, or `std/NAME`.
    #[serde(default, deserialize_with = "path")]
    pub policy: Option<PathBuf>,
    /// The topology that `check` proves node requirements on.
    #[serde(default, deserialize_with = "path")]
    pub topology: Option<PathBuf>,
    /// Word lists, weights and thresholds to lay over `std/risk.toml`.
    #[serde(default, deserialize_with = "path")]
    pub risk: Option<PathBuf>,
}

impl Settings {
    /// The name of the file.
    pub const FILE: &str = "opgate.toml";

    /// The settings in `folder` or the nearest folder above it. With no file, none is set.
    pub fn nearest(folder: &Path) -> Result<Self, Error> {
        let folder = std::path::absolute(folder)
            .map_err(|cause| Error::Unreadable { path: folder.into(), cause })?;
        // A link that leads nowhere is a file that can't be read, and not the lack of one.
        let mut files = folder.ancestors().map(|folder| folder.join(Self::FILE));
        let Some(file) = files.find(|file| file.symlink_metadata().is_ok()) else {
            return Ok(Self::default());
        };
        let here = std::env::current_dir().unwrap_or_default();
        Self::read(file.strip_prefix(here).unwrap_or(&file))
    }

    fn read(file: &Path) -> Result<Self, Error> {
        let source = Source::new(file.to_string_lossy(), &read_text(file, limits::MAX_FILE_BYTES)?);
        let written: Self = toml::from_str(&source.text).map_err(|error| {
            let place = SourceSpan::new(&source, error.span().unwrap_or_default());
            Error::Invalid(Diagnostic::error("bad-settings", error.message(), place).into())
        })?;
        let beside = |path: PathBuf| file.with_file_name(path);
        Ok(Self {
            file: Some(file.to_owned()),
            policy: written
                .policy
                .map(|path| if built_in_name(&path).is_some() { path } else { beside(path) }),
            topology: written.topology.map(beside),
            risk: written.risk.map(beside),
        })
    }
}

fn path<'de, D: Deserializer<'de>>(from: D) -> Result<Option<PathBuf>, D::Error> {
    match PathBuf::deserialize(from)? {
        path if path.as_os_str().is_empty() => Err(de::Error::custom("a path can't be empty")),
        path => Ok(Some(path)),
    }
}
