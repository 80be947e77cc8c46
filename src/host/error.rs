//! The error that the adapters share.

use std::io;

use crate::control::service;
use crate::project;

/// Why a program could not be supervised to its end, or why a hook could not answer an event.
#[derive(Debug, thiserror::Error)]
pub(crate) enum HostError {
    /// A file, a pipe or a process could not be used.
    #[error("{0}")]
    System(#[from] io::Error),
    /// The control plane refused a command, or could not be reached.
    #[error("{0}")]
    Plane(#[from] service::Error),
    /// The policy for a new session could not be loaded.
    #[error("{0}")]
    Policy(#[from] project::Error),
}
