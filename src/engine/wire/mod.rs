//! Requests, sessions and answers as JSON.
//!
//! JSON is read in one pass, straight into the types that the policy declares, so that a number
//! keeps all its digits and a key that stands twice is seen.

mod builder;
mod decider;
mod json;
mod request;
mod session;

pub use builder::RequestBuilder;
pub use decider::{DecideResponse, Decider};
pub(crate) use json::well_formed;
pub use session::InvalidSession;
pub(crate) use session::as_json;
