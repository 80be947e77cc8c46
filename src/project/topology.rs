//! Topologies on disk.

use std::path::{Path, PathBuf};

use jiff::civil::Date;

use super::compose::is_compose;
use super::{Error, built_in_name, read_text};
use crate::analysis::reach::System;
use crate::topology::import::compose;
use crate::topology::{LARGEST_FILE, Topology};

/// Reads one topology file, or the files of one Compose project, and compiles the policies that
/// its nodes name. No kill path may have been tested after `today`.
pub fn load(
    paths: &[PathBuf],
    options: &compose::ImportOptions,
    today: Date,
) -> Result<System, Error> {
    match paths {
        [file] if !is_compose(file) => parse(file, &read_text(file, LARGEST_FILE)?, today),
        _ => {
            let topology = super::compose::load(paths, options, today)?;
            with_policies(topology, paths.first().map_or(Path::new("."), PathBuf::as_path))
        }
    }
}

/// As [`load`], for a topology file whose text is at hand.
pub(crate) fn parse(file: &Path, text: &str, today: Date) -> Result<System, Error> {
    with_policies(Topology::parse(&file.to_string_lossy(), text, today)?, file)
}

/// `source` is the file, or the folder, that the topology came from.
fn with_policies(topology: Topology, source: &Path) -> Result<System, Error> {
    System::new(topology, |name| match built_in_name(Path::new(name)) {
        Some(name) => super::load(name),
        None if source.is_dir() => super::load(source.join(name)),
        None => super::load(source.with_file_name(name)),
    })
}
