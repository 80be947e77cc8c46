//! Imports a Docker Compose project from disk, with the environment variables of this process.

use std::path::{Path, PathBuf};
use std::{env, io};

use jiff::civil::Date;

use super::error::Error;
use super::files::read_file;
use crate::base::limits::MAX_FILE_BYTES;
use crate::topology::Topology;
use crate::topology::import::compose::{self, ImportError, ImportOptions, ProjectFiles};

/// The files that Compose looks for in a folder, in its order of preference.
const COMPOSE_FILE_NAMES: [&str; 4] =
    ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];

/// Whether `path` stands for a Compose project, by being a YAML file or a folder.
pub fn is_compose(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml") || path.is_dir()
}

/// Imports the project in `paths`. A folder stands for its Compose file and that file's override.
pub fn load(paths: &[PathBuf], options: &ImportOptions, today: Date) -> Result<Topology, Error> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            let main_file = find_compose_file(path);
            let override_file = find_override(&main_file);
            files.push(main_file);
            files.extend(override_file);
        } else {
            files.push(path.clone());
        }
    }

    let imported = compose::import(&files, options, &DiskProjectFiles, today);
    let mut topology = imported.map_err(|error| match error {
        ImportError::Unreadable { path, cause } => Error::Unreadable { path, cause },
        ImportError::Invalid(errors) => Error::Invalid(errors),
    })?;

    // Compose too ignores the override of a file that is named outright, but that is easy to miss.
    if let [only_file] = &files[..]
        && let Some(ignored) = find_override(only_file)
    {
        topology.assumptions.push(format!("{} is not applied.", ignored.display()));
    }
    Ok(topology)
}

/// The Compose file in `folder`. If there is none, the preferred name is returned, so that the
/// error from reading it names that file.
fn find_compose_file(folder: &Path) -> PathBuf {
    let mut candidates = COMPOSE_FILE_NAMES.iter().map(|name| folder.join(name));
    candidates.find(|file| file.exists()).unwrap_or_else(|| folder.join(COMPOSE_FILE_NAMES[0]))
}

/// The override beside `file`, such as `compose.override.yaml` for `compose.yaml`.
fn find_override(file: &Path) -> Option<PathBuf> {
    ["override.yaml", "override.yml"]
        .into_iter()
        .map(|extension| file.with_extension(extension))
        .find(|candidate| candidate.exists())
}

/// Gives the importer the real file system and environment.
struct DiskProjectFiles;

impl ProjectFiles for DiskProjectFiles {
    fn read(&self, path: &Path) -> io::Result<String> {
        read_file(path, MAX_FILE_BYTES)
    }

    fn variable(&self, name: &str) -> Option<String> {
        env::var(name).ok()
    }
}
