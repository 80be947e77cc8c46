//! Tests of the commands that host an agent or a server, `opgate run` and `opgate mcp`, through the
//! real binary and real processes. They also cover the client library that those commands share.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod client;
mod draft;
mod mcp;
mod official;
mod run;
mod terminal;
mod world;
