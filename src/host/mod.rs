//! Adapters that put existing programs under a session's control.
//!
//! A *host* is a program that runs an agent. An adapter plays the agent's side of a session on the
//! host's behalf, through the public client in `control::service`.
//!
//! | Module | Command | What it controls |
//! |---|---|---|
//! | `hook` | `opgate hook` | a coding agent, through the hooks that its host starts |
//! | `mcp` | `opgate mcp` | an MCP server, by standing between it and its client |
//! | `supervise` | `opgate run` | any program, with signals |
//! | `govern` | `opgate govern` | one proposed action and its command |
//!
//! They share `process`, which starts, suspends and kills process trees, `watcher`, which follows a
//! session from an event loop, and `wording`, which has the sentences that a model is told.

mod error;
#[cfg(feature = "cli")]
pub(crate) mod govern;
pub(crate) mod hook;
pub(crate) mod mcp;
pub(crate) mod process;
pub(crate) mod supervise;
mod watcher;
pub(crate) mod wording;

pub(crate) use error::HostError;
pub use mcp::{DraftedTool, ListingError, draft_tools};
#[cfg(fuzzing)]
pub use {hook::fuzz::hook_input, mcp::fuzz::mcp_line};
