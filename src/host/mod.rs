//! Hooks, the MCP gate and the process supervisor.

pub(crate) mod disk;
#[cfg(feature = "cli")]
pub(crate) mod govern;
pub(crate) mod hook;
pub(crate) mod mcp;
pub(crate) mod process;
pub(crate) mod supervise;
mod watcher;
pub(crate) mod wording;

use std::io;

#[cfg(fuzzing)]
pub use {hook::fuzz::hook_input, mcp::fuzz::mcp_line};

pub use mcp::{DraftedTool, ListingError, draft_tools};

/// Why a program could not be supervised to its end, or an event answered.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    System(#[from] io::Error),
    #[error("{0}")]
    Plane(#[from] crate::control::service::Error),
    #[error("{0}")]
    Policy(#[from] crate::project::Error),
}
