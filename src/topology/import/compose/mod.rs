//! Reads a Docker Compose project as a topology.
//!
//! The import has two stages, and each module uses only those that are listed before it.
//!
//! **Loading** turns the files into a project with nothing left to look up:
//!
//! | Module | Job |
//! |---|---|
//! | `input`, `error` | what the caller passes in, and what can go wrong |
//! | `heuristics` | guesses from the names of images, variables and paths |
//! | `paths`, `masking` | paths of the host; hiding secrets in error messages |
//! | `yaml`, `yaml_parser` | a YAML tree that knows where each value was written |
//! | `env_file`, `variables` | env files, and the expansion of `${NAME}` |
//! | `mount`, `service`, `project` | the settings that bear on reach |
//! | `load` | lays the files over each other, through `include` and `extends` |
//!
//! **Building** turns the project's settings into nodes and edges:
//!
//! | Module | Job |
//! |---|---|
//! | `hosts` | finds host names in values |
//! | `builder` | the topology under construction |
//! | `annotation`, `service_edges`, `network_edges`, `mount_edges` | one group of settings each |
//! | `build` | runs those steps in order |
//!
//! A variable's value may be a secret, so it is only searched for hosts, and never copied.

mod annotation;
mod build;
mod builder;
mod env_file;
mod error;
mod heuristics;
mod hosts;
mod input;
mod load;
mod masking;
mod mount;
mod mount_edges;
mod network_edges;
mod paths;
mod project;
mod service;
mod service_edges;
mod variables;
mod yaml;
mod yaml_parser;

use std::path::PathBuf;

use jiff::civil::Date;

use crate::topology::Topology;

pub use error::ImportError;
pub use input::{ImportOptions, ProjectFiles};

/// Builds the topology of the project in `files`, each of which overrides those before it.
///
/// No kill path may have been tested after `today`.
///
/// # Errors
/// Fails if one of `files` can't be read, or if the project has errors.
pub fn import(
    files: &[PathBuf],
    options: &ImportOptions,
    project_files: &dyn ProjectFiles,
    today: Date,
) -> Result<Topology, ImportError> {
    let mut result = load::load_project(files, &options.env_files, project_files)
        .and_then(|project| Ok(build::build_topology(&project, options, today)?));
    if let Err(ImportError::Invalid(errors)) = &mut result {
        errors.0.iter_mut().for_each(masking::mask_quoted_line);
    }
    result
}
