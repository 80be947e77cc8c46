//! Live sessions.
//!
//! [`plane`] decides what each command does to a session, [`store`] keeps the rows in SQLite or
//! PostgreSQL, and [`service`] is the client that runtimes, adapters and the command line use.

// The plane is pure: its caller hands it the time, the random bits and the rows.
#[deny(clippy::disallowed_methods, clippy::disallowed_macros, clippy::disallowed_types)]
pub(crate) mod plane;
pub mod service;
pub(crate) mod store;
