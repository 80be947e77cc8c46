//! The commands `ps`, `send`, `inbox` and `log`, run as the real binary on a local store.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::fixture::*;

/// Prepares `opgate` to run on a store as the user `ann`. `line` is split as a shell would split
/// it.
pub fn opgate_command(store: &TempStore, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_opgate"));
    command.env_clear().env("OPGATE_STORE", &store.location).env("USER", "ann");
    command.current_dir(&store.folder).args(shlex::split(line).unwrap());
    command
}

/// Runs a command, and returns its exit status and all that it printed, standard output first.
pub fn run_command(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    let status = output.status.code().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (status, printed)
}

/// Runs `opgate`, which must exit with `status` and print `text`. Returns all that it printed.
#[track_caller]
fn check_run(fixture: &Fixture, line: &str, status: i32, text: &str) -> String {
    let (got, printed) = run_command(&mut opgate_command(&fixture.store, line));
    assert!(got == status && printed.contains(text), "{line} exited {got}:\n{printed}");
    printed
}

/// Runs `opgate`, which must exit with `status`, and returns its output as JSON.
fn run_for_json(fixture: &Fixture, line: &str, status: i32) -> Value {
    let printed = check_run(fixture, &format!("{line} --format json"), status, "");
    serde_json::from_str(&printed).unwrap()
}

#[test]
fn send_types_its_arguments_and_says_what_became_of_the_op() {
    let (fixture, agent) = Fixture::with_session();

    let expected = json!({
        "session": "s", "verdict": "pass", "state": "paused",
        "id": "o-1", "status": "accepted", "revision": 1,
    });
    assert_eq!(run_for_json(&fixture, "send hold s", 0), expected);

    // The exit status is 0 for an accepted op, and 1 for one that is refused or not applied in
    // time.
    check_run(&fixture, "send hold s --wait --timeout 10ms", 1, "not applied in time");
    check_run(&fixture, "send redirect s goal=x", 1, "set-objective");
    check_run(
        &fixture,
        "send set-objective s goal=42",
        0,
        "s: set-objective accepted (o-2); paused",
    );
    check_run(&fixture, "send set-budget s turns=many", 1, "MALFORMED");
    check_run(&fixture, "send set-budget s turns=5 turns=6", 1, "MALFORMED");
    check_run(&fixture, "send add-constraint s folder=src", 0, "applied");
    check_run(&fixture, "send resume s --if-revision 1", 1, "STALE_REVISION");
    check_run(&fixture, "send resume s --role viewer", 1, "NOT_PERMITTED");
    check_run(&fixture, "send hodl s", 1, "did you mean `hold`");
    assert_eq!(run_for_json(&fixture, "send hold t", 1)["reason"], "UNKNOWN_SESSION");

    // An op needs either a session or a selector.
    check_run(&fixture, "send drain", 2, "name a session");
    check_run(&fixture, "send drain s --lane x", 2, "not both");
    check_run(&fixture, "send drain --lane ''", 2, "EMPTY_SELECTOR");
    check_run(&fixture, "send drain --lane x", 1, "no live session");

    // The arguments took their parameters' types: `42` is a text, and `src` has become a full path.
    let status = run_for_json(&fixture, "ps", 0)[0].take();
    assert_eq!(status["state"], json!("paused"));
    assert_eq!(status["vars"]["objective"], json!("42"));
    assert!(status["vars"]["folder"].as_str().unwrap().ends_with("/src"));
    check_run(&fixture, "ps", 0, "hold, set-objective");

    agent.finish().unwrap();
    assert_eq!(run_for_json(&fixture, "ps", 0), json!([]));
    check_run(&fixture, "ps --all", 0, "stopped");
}

#[test]
fn what_a_session_starts_sends_as_its_agent() {
    let (fixture, _) = Fixture::with_session();
    let status_inside_session =
        |line| run_command(opgate_command(&fixture.store, line).env("OPGATE_SESSION", "s")).0;

    let lines = ["send hold s", "send hold s --role operator", "send progress s score=1"];
    assert_eq!(lines.map(status_inside_session), [1, 2, 0]);
    assert_eq!(fixture.state("s"), "running");
}

#[test]
fn an_agents_text_cannot_move_the_terminal() {
    let (fixture, agent) = Fixture::with_session();
    // The text clears the screen, resets the style, reverses the writing and returns the cursor.
    let text = "\u{1b}[2J\u{9b}0m\u{202e}\r";
    gate(&agent, Call { cwd: Some(format!("/{text}")), ..Call::new(text, json!({ text: text })) });
    fixture.send_ok("s", "set-objective", json!({ "goal": text }));

    for line in ["inbox", "log", "ps s"] {
        let mut command = opgate_command(&fixture.store, line);
        let (_, printed) = run_command(command.env("CLICOLOR_FORCE", "1"));

        assert!(printed.contains("[2J") && !printed.contains("\u{1b}[2J"), "{printed:?}");
        assert!(!printed.contains(['\u{9b}', '\u{202e}', '\r']), "{printed:?}");
    }
}

#[test]
fn the_log_is_listed_verified_and_replayed() {
    let (fixture, agent) = Fixture::with_session();
    assert_eq!([40, 5000].map(|amount| gate(&agent, refund(amount))), ["pass", "fail HUGE"]);

    let failures = check_run(&fixture, "log s --verdict fail --since 1h", 0, "HUGE refund");
    assert_eq!(failures.lines().count(), 1);
    assert_eq!(check_run(&fixture, "log --until 2020-01-01", 0, ""), "");
    check_run(&fixture, "log t", 2, "UNKNOWN_SESSION");

    // The head is saved as a Windows editor might save it, with a byte order mark and CRLF.
    let folder = fixture.store.folder.path();
    let head = check_run(&fixture, "log head", 0, "");
    std::fs::write(folder.join("head.json"), format!("\u{feff}{}\r\n", head)).unwrap();
    std::fs::write(folder.join("new.opg"), SHOP.replace("50", "20")).unwrap();
    check_run(&fixture, "log verify --head head.json", 0, "intact: 3 records in 1 session");
    check_run(&fixture, "log verify --head new.opg", 2, "is not what");
    check_run(&fixture, "log replay --policy new.opg", 1, "1 of 2 decisions would change");

    fixture.store.execute_sql("DELETE FROM records; DELETE FROM sessions");
    check_run(&fixture, "log verify --head head.json", 1, "s: record 1: it is missing");
    check_run(&fixture, "log verify --store mistyped.db", 2, "the log is empty");
}

#[test]
fn following_goes_on_from_a_cursor() {
    let (fixture, agent) = Fixture::with_session();
    gate(&agent, search());
    let mut command = opgate_command(&fixture.store, "log s --follow --after 1 --format json");
    let mut follower = command.stdout(Stdio::piped()).spawn().unwrap();

    // Each record that the follower prints is answered with a call, which makes the next record.
    let mut cursors = Vec::new();
    for line in BufReader::new(follower.stdout.take().unwrap()).lines().take(3) {
        let record: Record = serde_json::from_str(&line.unwrap()).unwrap();
        gate(&agent, search());
        cursors.push(record.cursor);
    }
    follower.kill().unwrap();
    follower.wait().unwrap();

    assert_eq!(cursors, [2, 3, 4]);
}
