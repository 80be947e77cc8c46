//! Tests of `opgate hook`, which a host (Claude Code, Codex or Gemini CLI) runs at each event of a
//! conversation. They cover its answers to recorded events, its installation in the hosts'
//! settings, and, in `agents`, its effect on the real hosts.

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
