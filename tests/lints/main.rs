//! Tests of the lints, of test coverage, and of the output of `check` and `test` for CI.
//!
//! A lint looks for a likely mistake in a policy that compiles. What it reports is a finding.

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

/// Compiles a policy as the file `policy.opg`, and panics if it has errors.
fn compile(text: &str) -> Policy {
    Policy::compile("policy.opg", text).unwrap_or_else(|errors| panic!("{errors}"))
}

/// Runs every lint on a policy, and returns the findings.
fn lint(text: &str) -> Vec<Diagnostic> {
    compile(text).check(&CheckOptions::default()).diagnostics
}

/// Returns each of a policy's findings as `code: message`.
fn findings(text: &str) -> Vec<String> {
    lint(text).iter().map(|finding| format!("{}: {}", finding.code, finding.message)).collect()
}

/// Returns the code of each of a policy's findings.
fn codes(text: &str) -> Vec<&'static str> {
    lint(text).iter().map(|finding| finding.code).collect()
}
