//! What people look at: `opgate graph`, `opgate top`, and agents' text in a terminal.
#![cfg(all(feature = "cli", unix))]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod calls;
mod escapes;
mod fleet;
mod graph;
mod sessions;
mod terminal;
mod tmux;
#[expect(dead_code, reason = "these tests watch no processes")]
#[path = "../host/world.rs"]
mod world;
