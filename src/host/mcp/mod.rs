//! A transparent gate on the standard streams of an MCP server.
//!
//! `relay` moves the bytes, `gate` says which may go, and `duties` takes the session's ops.

mod arguments;
mod draft;
mod duties;
#[cfg(fuzzing)]
pub(super) mod fuzz;
mod gate;
mod judge;
mod listing;
mod message;
mod pipes;
mod relay;
mod repeats;
mod reply;

pub(crate) use arguments::Folders;
pub use draft::{DraftedTool, draft_tools};
pub(crate) use duties::Standing;
pub use listing::ListingError;
pub(crate) use relay::relay;
