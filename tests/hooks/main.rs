//! `opgate hook`: on recorded events, in the hosts' settings, and under the real hosts.

#![allow(clippy::unwrap_used, clippy::panic)]

mod agents;
mod control;
mod failures;
mod hook;
mod run;
mod server;
mod settings;
mod verdicts;
#[expect(dead_code, reason = "the tests of the supervisor use the rest")]
#[path = "../host/world.rs"]
mod world;
