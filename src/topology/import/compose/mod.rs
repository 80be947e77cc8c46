//! Reads a Docker Compose project as a topology.
//!
//! The files are layered into services (`load`, `service`), whose settings then become nodes and
//! edges (`graph`). A variable's value is only searched for hosts, and never copied.

mod annotation;
mod clues;
mod excerpt;
mod graph;
mod hosts;
mod load;
mod mounts;
mod network;
mod service;
mod variables;
mod yaml;

use std::io;
use std::path::{Path, PathBuf};

use jiff::civil::Date;

use crate::base::diagnostic::{Diagnostics, printable};
use crate::topology::Topology;

/// Where a project's files and variables come from.
pub trait ProjectFiles {
    /// The text of a file.
    fn read(&self, path: &Path) -> io::Result<String>;

    /// A variable of the environment that Compose would run in. It wins over env files.
    fn variable(&self, name: &str) -> Option<String>;
}

/// Which project the files stand for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Files of variables, read in place of the `.env` beside the first Compose file.
    pub env_files: Vec<PathBuf>,
    /// The active profiles. With none, every service is taken.
    pub profiles: Vec<String>,
    /// Whether services that share a network get edges to each other.
    pub networks: bool,
}

/// Why a project could not be imported.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file that the caller named could not be read.
    #[error("can't read {}: {cause}", printable(&path.to_string_lossy()))]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// Compose would refuse the project too.
    #[error(transparent)]
    Invalid(#[from] Diagnostics),
}

/// The topology of the project in `files`, each of which overrides those before it.
///
/// No kill path may have been tested after `today`.
pub fn import(
    files: &[PathBuf],
    options: &ImportOptions,
    loader: &dyn ProjectFiles,
    today: Date,
) -> Result<Topology, Error> {
    let mut imported = load::load(files, &options.env_files, loader)
        .and_then(|project| Ok(graph::build(&project, options, today)?));
    if let Err(Error::Invalid(errors)) = &mut imported {
        errors.0.iter_mut().for_each(excerpt::mask_values);
    }
    imported
}
