//! Making, checking and replaying the records of the log. `api::record` describes their format.
//!
//! | Module | Job |
//! |---|---|
//! | [`draft`] | turns an event into the next record of a session's hash chain |
//! | [`knowledge`] | writes and reads what was known when a decision was made |
//! | [`redact`], [`truncate`] | keep secrets and very long values out of records |
//! | [`verify`] | checks the hash chains |
//! | [`replay`] | judges past requests again, under another policy |

pub mod draft;
pub mod knowledge;
pub mod redact;
pub mod replay;
mod truncate;
pub mod verify;
