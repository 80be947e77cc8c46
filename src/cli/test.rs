//! `opgate test` runs the `test` blocks in policies, and can report what they leave uncovered.

mod junit;
mod report;

use std::io::{self, Write};
use std::path::PathBuf;

use rustc_hash::FxHashSet;

use super::options::{GlobalArgs, relative_to_cwd};
use super::output::{self, BAD, CliResult, FAINT, GOOD, WARNING};
use crate::analysis::check::Coverage;
use crate::base::diagnostic::printable;
use crate::project;
use report::{CoverageReport, TestReport, describe_item};

/// Run a policy's tests
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate test policy.opg --min-coverage 100")]
pub(super) struct Args {
    /// The policies to test, as files or std/NAME [default: the policy in opgate.toml]
    files: Vec<PathBuf>,
    /// List the rules, transitions, refusals and trips that no test reaches
    #[arg(long)]
    coverage: bool,
    /// Report coverage, and fail if it is below this percentage
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    min_coverage: Option<f64>,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: TestFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum TestFormat {
    /// Text for people to read
    #[default]
    Text,
    /// JSON for programs to read
    Json,
    /// JUnit XML, for a CI server's test report
    Junit,
}

pub(super) fn run(args: Args, global: &GlobalArgs) -> CliResult {
    let wants_coverage = args.coverage || args.min_coverage.is_some();

    let mut tests = Vec::new();
    let mut coverage_items = Vec::new();
    let mut seen_positions = FxHashSet::default();
    for path in global.policies_to_report_on(args.files)? {
        let policy = project::load(relative_to_cwd(&path))?;
        let results = if wants_coverage {
            let (results, coverage) = policy.run_tests_with_coverage();
            coverage_items.extend(coverage.items);
            results
        } else {
            policy.run_tests()
        };

        // If several policies `use` the same file, its tests run under each of them. A repeated
        // test is listed again only if it fails.
        for test in results {
            let is_first_run = seen_positions.insert(test.position.to_string());
            if is_first_run || !test.ok {
                tests.push(test);
            }
        }
    }

    let coverage = if wants_coverage {
        // Collecting merges the items that several policies share.
        let merged: Coverage = coverage_items.into_iter().collect();
        Some(CoverageReport::new(merged, args.min_coverage))
    } else {
        None
    };
    let report = TestReport::new(tests, coverage);

    match args.format {
        TestFormat::Text => print_text(&report)?,
        TestFormat::Json => output::print_json(&report)?,
        TestFormat::Junit => junit::print_report(&report)?,
    }
    Ok(output::exit_code(report.ok))
}

fn print_text(report: &TestReport) -> io::Result<()> {
    let mut out = output::styled_stdout();
    for test in &report.tests {
        let (style, result) = if test.ok { (GOOD, "ok") } else { (BAD, "FAILED") };
        writeln!(out, "{style}{result:<6}{style:#}  {}", printable(&test.name))?;
    }
    writeln!(out)?;

    let failures = report.tests.iter().filter_map(|test| test.failure.as_ref());
    output::write_diagnostics(&mut out, failures)?;

    if let Some(coverage) = &report.coverage {
        let style = WARNING;
        for item in &coverage.uncovered {
            let name = describe_item(item);
            let position = &item.position;
            writeln!(out, "{style}uncovered{style:#}  {name} {FAINT}({position}){FAINT:#}")?;
        }
        writeln!(out, "{}", coverage.summary())?;
    }

    writeln!(out, "{} passed, {} failed", report.passed, report.failed)?;
    out.flush()
}

#[derive(Debug, thiserror::Error)]
#[error("give a number from 0 to 100")]
struct PercentArgError;

/// Parses a percentage, with or without a `%` sign.
fn parse_percent(text: &str) -> Result<f64, PercentArgError> {
    let digits = text.strip_suffix('%').unwrap_or(text);
    match digits.parse() {
        Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(percent),
        _ => Err(PercentArgError),
    }
}
