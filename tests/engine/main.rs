//! Tests of the policy engine, through the library and the command line.
//!
//! They cover the language (`language`, `hosts`, `diagnostics`), the evaluator (`requests`,
//! `index`, `sizes`, `limits`), the prover (`proofs`), the built-in `std/control` policy
//! (`control`) and the basic commands (`commands`). `docs` checks the manual, and `layers` checks
//! the crate's layout.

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
