//! Prints test results as JUnit XML.
//!
//! Each policy file becomes a test suite. Coverage, if it was measured, becomes one more suite with
//! a single case, which fails if the coverage is below the minimum.

use std::io::{self, Write};

use super::report::{CoverageReport, TestReport, describe_item};
use crate::analysis::check::TestResult;
use crate::cli::output::{self, escape_xml};

pub(super) fn print_report(report: &TestReport) -> io::Result<()> {
    let mut test_count = report.tests.len();
    let mut failure_count = report.failed;
    if let Some(coverage) = &report.coverage {
        test_count += 1;
        failure_count += usize::from(!coverage.ok);
    }

    let mut out = output::raw_stdout();
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<testsuites name="opgate" tests="{test_count}" failures="{failure_count}" errors="0">"#
    )?;

    for file_tests in report.tests.chunk_by(|a, b| a.position.file == b.position.file) {
        let cases: Vec<JunitCase> = file_tests.iter().map(JunitCase::from_test).collect();
        write_suite(&mut out, &file_tests[0].position.file, &cases)?;
    }
    if let Some(coverage) = &report.coverage {
        write_suite(&mut out, "coverage", &[JunitCase::from_coverage(coverage)])?;
    }

    writeln!(out, "</testsuites>")?;
    out.flush()
}

/// The pieces of a `<testcase>` element. Both strings are XML that is already escaped.
struct JunitCase {
    attributes: String,
    content: String,
    failed: bool,
}

impl JunitCase {
    fn from_test(test: &TestResult) -> Self {
        let name = escape_xml(&test.name);
        let file = escape_xml(&test.position.file);
        let line = test.position.line;
        let content = match &test.failure {
            Some(failure) => failure_element(failure.code, &failure.message, &failure.to_string()),
            None => String::new(),
        };

        Self {
            attributes: format!(r#"name="{name}" file="{file}" line="{line}""#),
            content,
            failed: !test.ok,
        }
    }

    fn from_coverage(coverage: &CoverageReport) -> Self {
        let summary = coverage.summary();
        let mut details = String::new();
        for item in &coverage.uncovered {
            details += &format!("uncovered: {} ({})\n", describe_item(item), item.position);
        }
        details += &summary;

        let content = if coverage.ok {
            format!("<system-out>{}</system-out>", escape_lines(&details))
        } else {
            failure_element("coverage", &summary, &details)
        };
        Self { attributes: r#"name="coverage""#.to_owned(), content, failed: !coverage.ok }
    }
}

fn write_suite(out: &mut impl Write, name: &str, cases: &[JunitCase]) -> io::Result<()> {
    let name = escape_xml(name);
    let test_count = cases.len();
    let failure_count = cases.iter().filter(|case| case.failed).count();

    writeln!(
        out,
        r#"  <testsuite name="{name}" tests="{test_count}" failures="{failure_count}" errors="0">"#
    )?;
    for JunitCase { attributes, content, .. } in cases {
        writeln!(out, r#"    <testcase classname="{name}" {attributes}>{content}</testcase>"#)?;
    }
    writeln!(out, "  </testsuite>")
}

fn failure_element(code: &str, message: &str, details: &str) -> String {
    let message = escape_xml(message);
    let details = escape_lines(details);
    format!(r#"<failure type="{code}" message="{message}">{details}</failure>"#)
}

/// Escapes text for XML, and keeps its line breaks.
fn escape_lines(text: &str) -> String {
    text.lines().map(escape_xml).collect::<Vec<_>>().join("\n")
}
