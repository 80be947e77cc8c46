//! Tests of the output that people look at: the diagrams of `opgate graph`, the interactive console
//! `opgate top`, and the way in which agents' text is shown in a terminal.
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
