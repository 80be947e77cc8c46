//! The results of `opgate test`, from which every output format is printed.

use serde::Serialize;

use crate::analysis::check::{Coverage, CoverageItem, CoverageItemKind, TestResult};
use crate::base::diagnostic::printable;

/// The results of all the tests that ran. This is also the JSON output.
#[derive(Serialize)]
pub(super) struct TestReport {
    /// Whether every test passed, and the coverage reached any minimum.
    pub ok: bool,
    pub passed: usize,
    pub failed: usize,
    pub tests: Vec<TestResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<CoverageReport>,
}

/// How many of the policies' rules, op clauses and trips the tests reached.
#[derive(Serialize)]
pub(super) struct CoverageReport {
    /// Whether `percent` reaches `minimum`. It is true if there is no minimum.
    pub ok: bool,
    covered: usize,
    total: usize,
    percent: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    minimum: Option<f64>,
    pub uncovered: Vec<CoverageItem>,
}

impl TestReport {
    pub fn new(tests: Vec<TestResult>, coverage: Option<CoverageReport>) -> Self {
        let failed = tests.iter().filter(|test| !test.ok).count();
        let has_enough_coverage = coverage.as_ref().is_none_or(|coverage| coverage.ok);
        Self {
            ok: failed == 0 && has_enough_coverage,
            passed: tests.len() - failed,
            failed,
            tests,
            coverage,
        }
    }
}

impl CoverageReport {
    pub fn new(coverage: Coverage, minimum: Option<f64>) -> Self {
        Self {
            ok: minimum.is_none_or(|minimum| coverage.percent() >= minimum),
            covered: coverage.covered(),
            total: coverage.items.len(),
            percent: coverage.percent(),
            minimum,
            uncovered: coverage.items.into_iter().filter(|item| !item.covered).collect(),
        }
    }

    /// Returns a line such as `7 of 9 covered (77.7%)`.
    pub fn summary(&self) -> String {
        // Rounding down means that only full coverage shows as 100%.
        let percent = (self.percent * 10.0).floor() / 10.0;
        let mut summary = format!("{} of {} covered ({percent}%)", self.covered, self.total);

        if !self.ok
            && let Some(minimum) = self.minimum
        {
            summary += &format!(", under the minimum of {minimum}%");
        }
        summary
    }
}

/// Names something that a test can cover: a clause of an op, a trip, or a rule.
pub(super) fn describe_item(item: &CoverageItem) -> String {
    let name = &item.name;
    match (item.kind, &item.clause) {
        (_, Some(clause)) => format!("op {name}: {}", printable(clause)),
        (CoverageItemKind::Trip, None) => format!("trip {name}"),
        (_, None) => format!("rule {name}"),
    }
}
