//! `opgate diff` as CI runs it: its exit status, its output formats, and the reach that a change
//! adds in a topology.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const TOUR: &str = include_str!("../../policies/examples/tour.opg");
const TOPOLOGY: &str = include_str!("../../policies/examples/tour.toml");

/// The exit status and the standard output of one run of the binary.
struct CommandOutput {
    status: i32,
    text: String,
}

/// Runs `opgate diff` on two policy texts, in a folder that also holds the tour's topology.
fn run_diff(old: &str, new: &str, flags: &[&str]) -> CommandOutput {
    let folder = TempDir::new().unwrap();
    for (name, text) in [("old.opg", old), ("new.opg", new), ("tour.toml", TOPOLOGY)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }

    let mut command = Command::new(env!("CARGO_BIN_EXE_opgate"));
    command.args(["diff", "old.opg", "new.opg"]).args(flags).current_dir(folder.path());
    let output = command.output().unwrap();

    CommandOutput {
        status: output.status.code().unwrap(),
        text: String::from_utf8(output.stdout).unwrap(),
    }
}

/// Returns the tour with each pair's first text replaced by its second.
fn tour_with(edits: &[(&str, &str)]) -> String {
    let mut text = TOUR.to_owned();
    for (from, to) in edits {
        assert!(text.contains(from), "{from}");
        text = text.replace(from, to);
    }
    text
}

#[test]
fn the_status_says_whether_anything_may_have_loosened() {
    let lower = tour_with(&[("50.00", "20.00")]);
    assert_eq!(run_diff(TOUR, &lower, &[]).status, 0);
    assert_eq!(run_diff(&lower, TOUR, &[]).status, 1);

    // A change that is not shown to be safe fails as a loosening does.
    assert_eq!(run_diff(TOUR, &tour_with(&[("  cascades\n", "")]), &[]).status, 1);

    let faulty = run_diff(TOUR, "rule r: pass on nothing", &[]);
    assert_eq!(faulty.status, 2);
    assert!(faulty.text.is_empty());

    // A byte order mark, blank lines and CRLF line endings are no change.
    let saved = format!("\u{feff}\n\n{}", TOUR.replace('\n', "\r\n"));
    let unchanged = run_diff(TOUR, &saved, &[]);
    assert_eq!(unchanged.status, 0);
    assert_eq!(unchanged.text, "nothing loosened, and nothing tightened\n");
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
        insta::assert_snapshot!(format, run_diff(TOUR, &new, &["--format", format]).text);
    }

    let report: Value =
        serde_json::from_str(&run_diff(TOUR, &new, &["--format", "json"]).text).unwrap();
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
        let CommandOutput { status, text } = run_diff(old, new, &flags);
        let report: Value = serde_json::from_str(&text).unwrap();
        let gains = report["reach"]["gains"].as_array().unwrap();
        (status, gains.iter().map(|gain| gain["path"].clone()).collect::<Vec<_>>())
    };

    let paths =
        [json!(["support-agent", "payments"]), json!(["support-agent", "payments", "ledger"])];
    assert_eq!(gains(&closed, TOUR), (1, paths.into()));
    assert_eq!(gains(TOUR, &closed), (0, Vec::new()));

    // Without `--format json`, the report is text.
    let text = run_diff(&closed, TOUR, &flags[..2]).text;
    assert!(text.contains("New reach\n") && text.contains("payments → ledger"), "{text}");
}

/// A tool's name must not become HTML, a heading or a terminal escape in the Markdown report.
#[test]
fn a_name_stays_text() {
    for name in [r"a`<img src=x>`b", r"`<b>`", r"a\n# b", r"\u001b[2J", "``<i>"] {
        let new = format!("tool \"{name}\"(file: path) only reads file  rule r: pass on read");

        let CommandOutput { status, text } = run_diff("", &new, &["--format", "markdown"]);

        assert_eq!(status, 1);
        assert!(!text.contains('\u{1b}') && !text.contains("\n# b"), "{text}");
        for line in text.lines().filter(|line| line.starts_with("- ")) {
            assert!(!line.replace(r"\<", "").contains('<'), "{text}");
        }
    }
}
