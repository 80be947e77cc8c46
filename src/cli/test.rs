//! `opgate test`.

mod junit;

use std::io::{self, Write};
use std::path::PathBuf;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::check::from_here;
use super::options::Global;
use super::output::{self, BAD, DOUBTFUL, FAINT, GOOD, Outcome};
use crate::analysis::check::{Coverage, CoverageItem, CoverageItemKind, TestResult};
use crate::base::diagnostic::printable;
use crate::project;

/// Run a policy's tests
#[derive(clap::Args)]
#[command(after_help = "Example:\n  opgate test policy.opg --min-coverage 100")]
pub(super) struct Args {
    /// The policies, as files or std/NAME [default: that of opgate.toml]
    files: Vec<PathBuf>,
    /// List the rules, transitions, refusals and trips that no test reaches
    #[arg(long)]
    coverage: bool,
    /// As --coverage, and fail if the tests reach a smaller share
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min_coverage: Option<f64>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// For people
    #[default]
    Text,
    /// The same facts, for programs
    Json,
    /// JUnit XML, for a CI server's test report
    Junit,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    passed: usize,
    failed: usize,
    tests: Vec<TestResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    coverage: Option<CoverageReport>,
}

#[derive(Serialize)]
struct CoverageReport {
    ok: bool,
    covered: usize,
    total: usize,
    percent: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    minimum: Option<f64>,
    uncovered: Vec<CoverageItem>,
}

pub(super) fn run(args: Args, global: &Global) -> Outcome {
    let measures = args.coverage || args.min_coverage.is_some();
    let (mut tests, mut items, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
    for path in global.policy_paths(args.files)? {
        let policy = project::load(from_here(&path))?;
        let (results, coverage) = match measures {
            true => policy.run_tests_with_coverage(),
            false => (policy.run_tests(), Coverage::default()),
        };
        // A file that several of the policies use passes its tests once, and fails them in each.
        let is_new = |test: &TestResult| seen.insert(test.position.to_string()) || !test.ok;
        tests.extend(results.into_iter().filter(is_new));
        items.extend(coverage.items);
    }
    let coverage =
        measures.then(|| CoverageReport::new(items.into_iter().collect(), args.min_coverage));
    let failed = tests.iter().filter(|test| !test.ok).count();
    let ok = failed == 0 && coverage.as_ref().is_none_or(|coverage| coverage.ok);
    let report = Report { ok, passed: tests.len() - failed, failed, tests, coverage };
    match args.format {
        Format::Text => show(&report)?,
        Format::Json => output::json(&report)?,
        Format::Junit => junit::write(&report)?,
    }
    Ok(output::status(report.ok))
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("give a number from 0 to 100")
}

impl CoverageReport {
    fn new(coverage: Coverage, minimum: Option<f64>) -> Self {
        Self {
            ok: minimum.is_none_or(|minimum| coverage.percent() >= minimum),
            covered: coverage.covered(),
            total: coverage.items.len(),
            percent: coverage.percent(),
            minimum,
            uncovered: coverage.items.into_iter().filter(|item| !item.covered).collect(),
        }
    }

    /// The share is rounded down, so that only full coverage shows as 100%.
    fn summary(&self) -> String {
        let percent = (self.percent * 10.0).floor() / 10.0;
        let short = self.minimum.filter(|_| !self.ok);
        let short = short.map(|minimum| format!(", under the minimum of {minimum}%"));
        format!(
            "{} of {} covered ({percent}%){}",
            self.covered,
            self.total,
            short.unwrap_or_default()
        )
    }
}

fn describe(item: &CoverageItem) -> String {
    let name = &item.name;
    match (item.kind, &item.clause) {
        (_, Some(clause)) => format!("op {name}: {}", printable(clause)),
        (CoverageItemKind::Trip, None) => format!("trip {name}"),
        (_, None) => format!("rule {name}"),
    }
}

fn show(report: &Report) -> io::Result<()> {
    let mut out = output::text();
    for test in &report.tests {
        let (style, word) = if test.ok { (GOOD, "ok") } else { (BAD, "FAILED") };
        writeln!(out, "{style}{word:<6}{style:#}  {}", printable(&test.name))?;
    }
    writeln!(out)?;
    output::diagnostics(&mut out, report.tests.iter().filter_map(|test| test.failure.as_ref()))?;
    if let Some(coverage) = &report.coverage {
        for item in &coverage.uncovered {
            let (what, place) = (describe(item), &item.position);
            writeln!(out, "{DOUBTFUL}uncovered{DOUBTFUL:#}  {what} {FAINT}({place}){FAINT:#}")?;
        }
        writeln!(out, "{}", coverage.summary())?;
    }
    writeln!(out, "{} passed, {} failed", report.passed, report.failed)?;
    out.flush()
}
