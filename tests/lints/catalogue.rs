//! Each lint's own examples, and the reference page that is made of them.

use std::fmt::Write;

use opgate::Severity;
use opgate::check::Lint;

use crate::lint;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/lints.md");
/// What follows this line in the page is generated.
const MARK: &str = "<!-- The rest is made from src/analysis/check/lints by `UPDATE_DOCS=1 cargo test --test lints`. -->\n";

#[test]
fn each_lint_fires_on_its_example_and_not_on_its_near_miss() {
    for it in Lint::ALL {
        let found: Vec<_> =
            lint(it.example).iter().map(|found| (found.code, found.severity)).collect();
        assert_eq!(found, [(it.code, it.severity)]);
        assert_eq!(it.example.matches(it.fix.0).count(), 1, "{}", it.code);
        let found = lint(&it.near_miss());
        assert!(found.is_empty(), "{}: {}", it.code, found[0]);
    }
}

#[test]
fn the_reference_page_is_current() {
    let page = std::fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let wanted = format!("{}{MARK}{}", page.split_once(MARK).unwrap().0, reference());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, &wanted).unwrap();
    } else {
        assert!(page == wanted, "run `UPDATE_DOCS=1 cargo test --test lints`");
    }
}

fn reference() -> String {
    let mut page = String::from("\n## All lints\n\n| Code | Level | Finds |\n|---|---|---|\n");
    for Lint { code, severity, summary, .. } in Lint::ALL {
        let level = if *severity == Severity::Error { "error" } else { "warning" };
        writeln!(page, "| [`{code}`](#{code}) | {level} | {summary} |").unwrap();
    }
    for it @ Lint { code, summary, explanation, example: fires, .. } in Lint::ALL {
        let (finding, near_miss) = (&lint(fires)[0], it.near_miss());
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
