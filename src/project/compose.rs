//! Imports a Compose project from disk, with the variables of this process.

use std::path::{Path, PathBuf};
use std::{env, io};

use jiff::civil::Date;

use super::{Error, read_text};
use crate::base::limits;
use crate::topology::Topology;
use crate::topology::import::compose::{self, ImportOptions, ProjectFiles};

/// What Compose looks for in a folder, in its order.
const NAMES: [&str; 4] =
    ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];

/// Whether `path` stands for a Compose project: it is a YAML file, or a folder.
pub fn is_compose(path: &Path) -> bool {
    let is_yaml =
        |it: &std::ffi::OsStr| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml");
    path.extension().is_some_and(is_yaml) || path.is_dir()
}

/// The topology of the project in `paths`. A folder stands for its Compose file and the override.
pub fn load(paths: &[PathBuf], options: &ImportOptions, today: Date) -> Result<Topology, Error> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            let [first, ..] = NAMES;
            let found = NAMES.iter().map(|name| path.join(name)).find(|file| file.exists());
            let main = found.unwrap_or_else(|| path.join(first));
            files.extend([Some(main.clone()), override_of(&main)].into_iter().flatten());
        } else {
            files.push(path.clone());
        }
    }
    let mut topology =
        compose::import(&files, options, &Disk, today).map_err(|error| match error {
            compose::Error::Unreadable { path, cause } => Error::Unreadable { path, cause },
            compose::Error::Invalid(errors) => Error::Invalid(errors),
        })?;
    if let [only] = &files[..]
        && let Some(unread) = override_of(only)
    {
        topology.assumptions.push(format!("{} is not applied.", unread.display()));
    }
    Ok(topology)
}

fn override_of(file: &Path) -> Option<PathBuf> {
    ["override.yaml", "override.yml"]
        .map(|it| file.with_extension(it))
        .into_iter()
        .find(|it| it.exists())
}

struct Disk;

impl ProjectFiles for Disk {
    fn read(&self, path: &Path) -> io::Result<String> {
        read_text(path, limits::MAX_FILE_BYTES).map_err(|error| match error {
            Error::Unreadable { cause, .. } => cause,
            other => io::Error::other(other),
        })
    }

    fn variable(&self, name: &str) -> Option<String> {
        env::var(name).ok()
    }
}
