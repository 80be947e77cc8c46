//! The control plane's requests and replies.
//!
//! These types are plain data. They are the public interface of the library, and their JSON is
//! that of the HTTP server, so their doc comments also appear in its OpenAPI document. Nothing in
//! this folder knows how a session is stored.
//!
//! - A [`command`] is one request, and a [`principal`] is whoever makes it.
//! - A [`call`] is an agent's use of a tool, and an [`op`] is a control message such as `hold`.
//! - A [`ruling`] is the answer to either: the verdict, together with its [`reason`] and its rule.
//! - A [`delivery`] is an accepted op as the agent's loop receives it.
//! - A [`record`] is one entry of the [`log`].

pub mod call;
pub mod checkpoint;
pub mod command;
pub mod delivery;
pub mod encoding;
pub mod error;
pub mod json;
pub mod log;
pub mod name;
pub mod new_session;
pub mod op;
pub mod principal;
pub mod reason;
pub mod record;
pub mod ruling;
pub mod session_policy;
pub mod status;
pub mod token;
pub mod usage;
