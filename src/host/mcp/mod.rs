//! A transparent gate on the standard streams of an MCP server.
//!
//! In the Model Context Protocol (MCP), a *client* (an agent's host) sends JSON-RPC messages, one a
//! line, to a *server* that provides tools. `opgate mcp` starts the server and stands between the
//! two. It forwards a call only if the session's policy passes it, and all else as it is.
//!
//! - `relay` is the event loop. It moves bytes with `pipes`.
//! - `gate` decides which lines go where. It reads them with `message`, and writes its own with
//!   `reply`.
//! - `judge` puts one call to the session, with the checks in `arguments`. `continuations` recognises
//!   a call that the client repeats because the server wanted more input.
//! - `ops` takes the session's ops.
//!
//! `listing` and `draft` serve `opgate init`. They ask a server for its tools, and draft a policy's
//! declarations for them.

mod arguments;
mod continuations;
mod draft;
#[cfg(fuzzing)]
pub(super) mod fuzz;
mod gate;
mod judge;
mod listing;
mod message;
mod ops;
mod pipes;
mod relay;
mod reply;
mod schema;

pub(crate) use arguments::ServerFolders;
pub use draft::{DraftedTool, draft_tools};
pub use listing::ListingError;
pub(crate) use ops::SessionOwnership;
pub(crate) use relay::relay;
