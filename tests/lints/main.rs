//! Lints, coverage, and the output of `check` and `test` for CI.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod allow;
mod catalogue;
mod command;
mod coverage;
mod lifecycle;
mod rules;
mod shipped;
mod soundness;

use opgate::check::CheckOptions;
use opgate::{Diagnostic, Policy};

fn compile(text: &str) -> Policy {
    Policy::compile("policy.opg", text).unwrap_or_else(|errors| panic!("{errors}"))
}

fn lint(text: &str) -> Vec<Diagnostic> {
    compile(text).check(&CheckOptions::default()).diagnostics
}

/// Each finding's code and message.
fn findings(text: &str) -> Vec<String> {
    lint(text).iter().map(|found| format!("{}: {}", found.code, found.message)).collect()
}

fn codes(text: &str) -> Vec<&'static str> {
    lint(text).iter().map(|found| found.code).collect()
}
