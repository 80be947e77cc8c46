//! Requests, sessions and answers as JSON.
//!
//! JSON text is read in one pass, straight into the types that the policy declares. So a number
//! keeps all its digits, a duplicate key is noticed, and a typical request needs no allocation.
//!
//! | Module | Job |
//! |---|---|
//! | [`builder`] | builds a request from its pieces |
//! | [`serialize`] | turns a Rust value into the JSON text of arguments |
//! | [`request`] | reads a request from one JSON object |
//! | [`target`] | resolves a request's op or tool and its role, for both of those |
//! | [`decider`] | answers requests that carry their own session |
//! | [`save`], [`restore`] | write a session as JSON text, and read it back |
//! | [`carry`] | gives a session values by name, which may come from another policy's session |
//! | [`reader`], [`typed`] | walk JSON text, and read it as a declared type |
//! | [`convert`] | holds the rules by which JSON becomes a value of a declared type |

mod builder;
mod carry;
mod convert;
mod decider;
mod error;
mod reader;
mod request;
mod restore;
mod save;
mod serialize;
mod session_keys;
mod target;
mod typed;

pub use builder::RequestBuilder;
pub use decider::{DecideResponse, Decider};
pub use error::InvalidSession;
pub(crate) use error::JsonError;
pub(crate) use reader::validate_json;
pub(crate) use restore::unquoted_text_to_json;
pub(crate) use serialize::to_json_text;
