//! The plane's requests and replies.
//!
//! These types are plain data. They are the public interface of the library, and their JSON is
//! that of the HTTP server, so their doc comments also appear in its OpenAPI document. Nothing in
//! this folder knows how a session is stored.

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
