//! Live sessions: the library, the command line, and real processes on one store.
#![cfg(feature = "cli")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod authority;
mod budgets;
mod commands;
mod crashes;
mod inbox;
mod log;
mod ops;
mod process;
mod running;
mod store;
mod trees;
mod world;
