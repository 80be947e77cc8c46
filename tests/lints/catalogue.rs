//! The examples that each lint carries, and the reference page that is generated from them.
//!
//! A lint's example is a policy that sets it off. Its near miss is the same policy with a small
//! fix.

use std::fmt::Write;

use opgate::Severity;
use opgate::check::Lint;

use crate::lint;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/lints.md");

/// The line of the page after which all text is generated.
const MARK: &str = "<!-- The rest is made from src/analysis/check/lints by `UPDATE_DOCS=1 cargo test --test lints`. -->\n";

#[test]
fn each_lint_fires_on_its_example_and_not_on_its_near_miss() {
    for entry in Lint::ALL {
        let reported: Vec<_> =
            lint(entry.example).iter().map(|finding| (finding.code, finding.severity)).collect();
        assert_eq!(reported, [(entry.code, entry.severity)]);

        // The text that the fix replaces must occur exactly once.
        assert_eq!(entry.example.matches(entry.fix.0).count(), 1, "{}", entry.code);
        let findings = lint(&entry.near_miss());
        assert!(findings.is_empty(), "{}: {}", entry.code, findings[0]);
    }
}

#[test]
fn the_reference_page_is_current() {
    let page = std::fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let (introduction, _) = page.split_once(MARK).unwrap();
    let expected = format!("{}{MARK}{}", introduction, generated_reference());

    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, &expected).unwrap();
    } else {
        assert!(page == expected, "run `UPDATE_DOCS=1 cargo test --test lints`");
    }
}

/// Writes the generated part of the page: a table of the lints, and then a section for each.
fn generated_reference() -> String {
    let mut page = String::from("\n## All lints\n\n| Code | Level | Finds |\n|---|---|---|\n");
    for Lint { code, severity, summary, .. } in Lint::ALL {
        let level = if *severity == Severity::Error { "error" } else { "warning" };
        writeln!(page, "| [`{code}`](#{code}) | {level} | {summary} |").unwrap();
    }

    for entry in Lint::ALL {
        let Lint { code, summary, explanation, example: fires, .. } = entry;
        let finding = &lint(fires)[0];
        let near_miss = entry.near_miss();
        let changed = fires.lines().zip(near_miss.lines()).filter(|(old, new)| old != new);
        let change: String = changed.map(|(old, new)| format!("-{old}\n+{new}\n")).collect();

        write!(
            page,
            "\n### {code}\n\n{summary}.\n\n{explanation}\n\n```opg,fragment\n{fires}\n```\n\n\
             ```text\n{finding}\n```\n\nThis near miss is not reported:\n\n```diff\n{change}```\n"
        )
        .unwrap();
    }
    page
}
