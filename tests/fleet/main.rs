//! Two real servers on one PostgreSQL, which `.ci/setup/postgres.sh` starts.
#![cfg(feature = "cli")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod faults;
mod fleet;
mod sharing;
#[expect(dead_code, reason = "only PostgreSQL is used here")]
#[path = "../live/site.rs"]
mod site;
#[expect(dead_code, unused_imports, reason = "only some of it serves a fleet")]
#[path = "../live/world.rs"]
mod world;
