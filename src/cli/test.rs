//! `opgate test`.

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::options::{Format, Global};
use super::output::{self, BAD, GOOD, Outcome};
use crate::check::TestResult;
use crate::diagnostic::printable;
use crate::project;

/// Run a policy's tests
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate test policy.opg")]
pub(super) struct Args {
    /// The policies, as files or std/NAME
    files: Vec<PathBuf>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    passed: usize,
    failed: usize,
    tests: Vec<TestResult>,
}

pub(super) fn run(args: Args, global: &Global) -> Outcome {
    let mut tests = Vec::new();
    for path in global.policy_paths(args.files)? {
        tests.extend(project::load(path)?.run_tests());
    }
    let failed = tests.iter().filter(|test| !test.ok).count();
    let report = Report { ok: failed == 0, passed: tests.len() - failed, failed, tests };
    if args.format == Format::Json {
        output::json(&report)?;
        return Ok(output::status(report.ok));
    }
    let mut out = output::text();
    for test in &report.tests {
        let (style, word) = if test.ok { (GOOD, "ok") } else { (BAD, "FAILED") };
        writeln!(out, "{style}{word:<6}{style:#}  {}", printable(&test.name))?;
    }
    writeln!(out)?;
    output::diagnostics(&mut out, report.tests.iter().filter_map(|test| test.failure.as_ref()))?;
    writeln!(out, "{} passed, {failed} failed", report.passed)?;
    out.flush()?;
    Ok(output::status(report.ok))
}
