//! Tests of a *fleet*: two real `opgate serve` processes that share one PostgreSQL store.
//!
//! The tests are ignored by default, because they need the database that `.ci/setup/postgres.sh`
//! starts.
#![cfg(feature = "cli")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod faults;
#[expect(dead_code, unused_imports, reason = "only some of it serves a fleet")]
#[path = "../live/fixture.rs"]
mod fixture;
mod fleet;
mod sharing;
#[expect(dead_code, reason = "only PostgreSQL is used here")]
#[path = "../live/temp_store.rs"]
mod temp_store;
