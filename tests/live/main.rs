//! Live sessions: the library, the command line, and real processes on one store.
//!
//! All but the modules `sqlite` and `postgres` hold for both kinds of store.
#![cfg(feature = "cli")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod authority;
mod budgets;
mod commands;
mod crashes;
mod inbox;
mod log;
mod ops;
mod postgres;
mod process;
mod running;
mod site;
mod sqlite;
mod status;
mod store;
mod trees;
mod world;
