//! Loads a system from disk: a topology, and the policies that its nodes name.

use std::path::{Path, PathBuf};

use jiff::civil::Date;

use super::error::Error;
use super::files::read_text;
use super::{compose, policy};
use crate::analysis::reach::System;
use crate::topology::import::compose::ImportOptions;
use crate::topology::{MAX_TOPOLOGY_BYTES, Topology};

/// Reads one topology file, or the files of one Compose project, and compiles the policies that
/// its nodes name. No kill path may have been tested after `today`.
///
/// # Errors
/// Fails if a file can't be read or has errors.
pub fn load(paths: &[PathBuf], options: &ImportOptions, today: Date) -> Result<System, Error> {
    if let [file] = paths
        && !compose::is_compose(file)
    {
        return parse(file, &read_text(file, MAX_TOPOLOGY_BYTES)?, today);
    }

    let topology = compose::load(paths, options, today)?;
    load_policies(topology, paths.first().map_or(Path::new("."), PathBuf::as_path))
}

/// As [`load`], for a topology file whose text has already been read.
pub(crate) fn parse(file: &Path, text: &str, today: Date) -> Result<System, Error> {
    let topology = Topology::parse(&file.to_string_lossy(), text, today)?;
    load_policies(topology, file)
}

/// Compiles the policies that the nodes name. Their paths are relative to `origin`, which is the
/// file or the folder that the topology came from.
fn load_policies(topology: Topology, origin: &Path) -> Result<System, Error> {
    System::new(topology, |name| {
        if policy::built_in_name(Path::new(name)).is_some() {
            policy::load(name)
        } else if origin.is_dir() {
            policy::load(origin.join(name))
        } else {
            policy::load(origin.with_file_name(name))
        }
    })
}
