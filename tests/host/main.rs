//! `opgate run` and `opgate mcp`, through the real binary and real processes.

mod draft;
mod mcp;
mod official;
mod run;
mod terminal;
mod world;
