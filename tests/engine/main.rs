//! The engine, through the library and the command line.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod commands;
mod control;
mod diagnostics;
mod docs;
mod hosts;
mod index;
mod language;
mod layers;
mod limits;
mod proofs;
mod requests;
mod sizes;
mod support;
