//! `opgate run` and `opgate mcp`, through the real binary and real processes.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod client;
mod draft;
mod mcp;
mod official;
mod run;
mod terminal;
mod world;
