//! Tests of live sessions: the library, the command line, and real processes that share a store.
//!
//! Most tests start from a [`fixture::Fixture`], which is a service on a new store. The modules
//! `sqlite` and `postgres` each test one kind of store. The other modules run on SQLite by default,
//! and a test in `postgres` runs them all again on PostgreSQL.
#![cfg(feature = "cli")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod authority;
mod budgets;
mod commands;
mod crashes;
mod fixture;
mod inbox;
mod log;
mod ops;
mod postgres;
mod process;
mod running;
mod sqlite;
mod status;
mod store;
mod temp_store;
mod trees;
