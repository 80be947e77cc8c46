//! `opgate diff`, as CI runs it.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const TOUR: &str = include_str!("../../policies/examples/tour.opg");
const TOPOLOGY: &str = include_str!("../../policies/examples/tour.toml");

/// The status and the output for two policies.
fn run(old: &str, new: &str, more: &[&str]) -> (i32, String) {
    let folder = TempDir::new().unwrap();
    for (name, text) in [("old.opg", old), ("new.opg", new), ("tour.toml", TOPOLOGY)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_opgate"));
    command.args(["diff", "old.opg", "new.opg"]).args(more).current_dir(folder.path());
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

fn tour_with(edits: &[(&str, &str)]) -> String {
    edits.iter().fold(TOUR.to_owned(), |text, (from, to)| {
        assert!(text.contains(from), "{from}");
        text.replace(from, to)
    })
}

#[test]
fn the_status_says_whether_anything_may_have_loosened() {
    let lower = tour_with(&[("50.00", "20.00")]);
    assert_eq!(run(TOUR, &lower, &[]).0, 0);
    assert_eq!(run(&lower, TOUR, &[]).0, 1);
    assert_eq!(run(TOUR, &tour_with(&[("  cascades\n", "")]), &[]).0, 1);
    assert_eq!(run(TOUR, "rule r: pass on nothing", &[]), (2, String::new()));
    let saved = format!("\u{feff}\n\n{}", TOUR.replace('\n', "\r\n"));
    assert_eq!(run(TOUR, &saved, &[]), (0, "nothing loosened, and nothing tightened\n".into()));
}

#[test]
fn each_format_puts_loosenings_first() {
    let new = tour_with(&[
        ("50.00", "80.00"),
        ("\"**/.env\"", "\"**/.env\", \"**/*.pem\""),
        ("from live, draining to terminating", "from live to terminating"),
        ("at next_turn witness parked", "at quiesce witness parked"),
    ]);
    for format in ["text", "markdown"] {
        insta::assert_snapshot!(format, run(TOUR, &new, &["--format", format]).1);
    }
    let report: Value = serde_json::from_str(&run(TOUR, &new, &["--format", "json"]).1).unwrap();
    assert_eq!(report["ok"], false);
    let example = &report["loosened"][0]["example"];
    assert_eq!(example["requests"][0]["tool"], "refund");
    assert_eq!([&example["old"]["verdict"], &example["new"]["verdict"]], ["review", "pass"]);
    assert_eq!(report["requirements"][0]["status"], "refuted");
}

#[test]
fn a_topology_shows_new_reach() {
    let closed = format!("{TOUR}\nrule no-refunds: fail on refund");
    let flags = ["--topology", "tour.toml", "--format", "json"];
    let gains = |old: &str, new: &str| {
        let (status, text) = run(old, new, &flags);
        let report: Value = serde_json::from_str(&text).unwrap();
        let gains = report["reach"]["gains"].as_array().unwrap();
        (status, gains.iter().map(|gain| gain["path"].clone()).collect::<Vec<_>>())
    };
    let paths =
        [json!(["support-agent", "payments"]), json!(["support-agent", "payments", "ledger"])];
    assert_eq!(gains(&closed, TOUR), (1, paths.into()));
    assert_eq!(gains(TOUR, &closed), (0, Vec::new()));
    let (_, text) = run(&closed, TOUR, &flags[..2]);
    assert!(text.contains("New reach\n") && text.contains("payments → ledger"), "{text}");
}

#[test]
fn a_name_stays_text() {
    for name in [r"a`<img src=x>`b", r"`<b>`", r"a\n# b", r"\u001b[2J", "``<i>"] {
        let new = format!("tool \"{name}\"(file: path) only reads file  rule r: pass on read");
        let (status, text) = run("", &new, &["--format", "markdown"]);
        assert_eq!(status, 1);
        assert!(!text.contains('\u{1b}') && !text.contains("\n# b"), "{text}");
        for line in text.lines().filter(|line| line.starts_with("- ")) {
            assert!(!line.replace(r"\<", "").contains('<'), "{text}");
        }
    }
}
