//! Test results as JUnit XML: a suite for each file, and one for coverage.

use std::io::{self, Write};

use super::{CoverageReport, Report, describe};
use crate::analysis::check::{CoverageItem, TestResult};
use crate::cli::output::{self, xml};

pub(super) fn write(report: &Report) -> io::Result<()> {
    let mut out = output::raw();
    let is_short = report.coverage.as_ref().is_some_and(|coverage| !coverage.ok);
    let tests = report.tests.len() + usize::from(report.coverage.is_some());
    let failures = report.failed + usize::from(is_short);
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<testsuites name="opgate" tests="{tests}" failures="{failures}" errors="0">"#
    )?;
    for tests in report.tests.chunk_by(|a, b| a.position.file == b.position.file) {
        let cases: Vec<Case> = tests.iter().map(Case::of_test).collect();
        suite(&mut out, &tests[0].position.file, &cases)?;
    }
    if let Some(coverage) = &report.coverage {
        suite(&mut out, "coverage", &[Case::of_coverage(coverage)])?;
    }
    writeln!(out, "</testsuites>")?;
    out.flush()
}

/// A `testcase`, as XML.
struct Case {
    attributes: String,
    content: String,
    failed: bool,
}

impl Case {
    fn of_test(test: &TestResult) -> Self {
        let (name, file, line) = (xml(&test.name), xml(&test.position.file), test.position.line);
        let content =
            test.failure.as_ref().map(|it| failure(it.code, &it.message, &it.to_string()));
        Self {
            attributes: format!(r#"name="{name}" file="{file}" line="{line}""#),
            content: content.unwrap_or_default(),
            failed: !test.ok,
        }
    }

    fn of_coverage(coverage: &CoverageReport) -> Self {
        let line =
            |item: &CoverageItem| format!("uncovered: {} ({})\n", describe(item), item.position);
        let text = coverage.uncovered.iter().map(line).collect::<String>() + &coverage.summary();
        let content = match coverage.ok {
            true => format!("<system-out>{}</system-out>", escape_lines(&text)),
            false => failure("coverage", &coverage.summary(), &text),
        };
        Self { attributes: r#"name="coverage""#.to_owned(), content, failed: !coverage.ok }
    }
}

fn suite(out: &mut impl Write, name: &str, cases: &[Case]) -> io::Result<()> {
    let (name, tests) = (xml(name), cases.len());
    let failures = cases.iter().filter(|case| case.failed).count();
    writeln!(
        out,
        r#"  <testsuite name="{name}" tests="{tests}" failures="{failures}" errors="0">"#
    )?;
    for Case { attributes, content, .. } in cases {
        writeln!(out, r#"    <testcase classname="{name}" {attributes}>{content}</testcase>"#)?;
    }
    writeln!(out, "  </testsuite>")
}

fn failure(kind: &str, message: &str, text: &str) -> String {
    let (message, text) = (xml(message), escape_lines(text));
    format!(r#"<failure type="{kind}" message="{message}">{text}</failure>"#)
}

fn escape_lines(text: &str) -> String {
    text.lines().map(xml).collect::<Vec<_>>().join("\n")
}
