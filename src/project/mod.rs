//! Reads policies, topologies and `opgate.toml` from disk.
//!
//! The layers below this one are pure: they take text, and never open a file. This module finds
//! the files, reads them within their size limits, and hands their text down.

pub(crate) mod compose;
mod error;
mod files;
mod policy;
mod settings;
pub mod topology;

pub use error::Error;
pub(crate) use files::{absolute_paths, read_all, read_text};
pub(crate) use policy::{DiskLoader, built_in_name};
pub use policy::{load, own_files};
pub(crate) use settings::Settings;
