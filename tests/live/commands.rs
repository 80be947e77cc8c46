//! `ps`, `send`, `inbox` and `log`, on the real binary.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::world::*;

pub fn command(site: &Site, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_opgate"));
    command.env_clear().env("OPGATE_STORE", &site.location).env("USER", "ann");
    command.current_dir(&site.folder).args(shlex::split(line).unwrap());
    command
}

/// The exit status, and all that was printed.
pub fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[track_caller]
fn expect(world: &World, line: &str, status: i32, text: &str) -> String {
    let (got, printed) = outcome(&mut command(&world.site, line));
    assert!(got == status && printed.contains(text), "{line} exited {got}:\n{printed}");
    printed
}

fn json_of(world: &World, line: &str, status: i32) -> Value {
    serde_json::from_str(&expect(world, &format!("{line} --format json"), status, "")).unwrap()
}

#[test]
fn send_types_its_arguments_and_says_what_became_of_the_op() {
    let (world, agent) = World::with_session();
    let sent = json!({ "session": "s", "verdict": "pass", "state": "paused", "id": "o-1", "status": "accepted", "revision": 1 });
    assert_eq!(json_of(&world, "send hold s", 0), sent);
    expect(&world, "send hold s --wait --timeout 10ms", 1, "not applied in time");
    expect(&world, "send redirect s goal=x", 1, "set-objective");
    expect(&world, "send set-objective s goal=42", 0, "s: set-objective accepted (o-2); paused");
    expect(&world, "send set-budget s turns=many", 1, "MALFORMED");
    expect(&world, "send set-budget s turns=5 turns=6", 1, "MALFORMED");
    expect(&world, "send add-constraint s folder=src", 0, "applied");
    expect(&world, "send resume s --if-revision 1", 1, "STALE_REVISION");
    expect(&world, "send resume s --role viewer", 1, "NOT_PERMITTED");
    expect(&world, "send hodl s", 1, "did you mean `hold`");
    assert_eq!(json_of(&world, "send hold t", 1)["reason"], "UNKNOWN_SESSION");
    expect(&world, "send drain", 2, "name a session");
    expect(&world, "send drain s --lane x", 2, "not both");
    expect(&world, "send drain --lane ''", 2, "EMPTY_SELECTOR");
    expect(&world, "send drain --lane x", 1, "no live session");
    let status = json_of(&world, "ps", 0)[0].take();
    assert_eq!((&status["state"], &status["vars"]["objective"]), (&json!("paused"), &json!("42")));
    assert!(status["vars"]["folder"].as_str().unwrap().ends_with("/src"));
    expect(&world, "ps", 0, "hold, set-objective");
    agent.finish().unwrap();
    assert_eq!(json_of(&world, "ps", 0), json!([]));
    expect(&world, "ps --all", 0, "stopped");
}

#[test]
fn what_a_session_starts_sends_as_its_agent() {
    let (world, _) = World::with_session();
    let inside = |line| outcome(command(&world.site, line).env("OPGATE_SESSION", "s")).0;
    let lines = ["send hold s", "send hold s --role operator", "send progress s score=1"];
    assert_eq!(lines.map(inside), [1, 2, 0]);
    assert_eq!(world.state("s"), "running");
}

#[test]
fn an_agents_text_cannot_move_the_terminal() {
    let (world, agent) = World::with_session();
    let text = "\u{1b}[2J\u{9b}0m\u{202e}\r";
    gate(&agent, Call { cwd: Some(format!("/{text}")), ..Call::new(text, json!({ text: text })) });
    world.accept("s", "set-objective", json!({ "goal": text }));
    for line in ["inbox", "log", "ps s"] {
        let (_, printed) = outcome(command(&world.site, line).env("CLICOLOR_FORCE", "1"));
        assert!(printed.contains("[2J") && !printed.contains("\u{1b}[2J"), "{printed:?}");
        assert!(!printed.contains(['\u{9b}', '\u{202e}', '\r']), "{printed:?}");
    }
}

#[test]
fn the_log_is_listed_verified_and_replayed() {
    let (world, agent) = World::with_session();
    assert_eq!([40, 5000].map(|amount| gate(&agent, refund(amount))), ["pass", "fail HUGE"]);
    assert_eq!(
        expect(&world, "log s --verdict fail --since 1h", 0, "HUGE refund").lines().count(),
        1
    );
    assert_eq!(expect(&world, "log --until 2020-01-01", 0, ""), "");
    expect(&world, "log t", 2, "UNKNOWN_SESSION");
    let write =
        |name, text: String| std::fs::write(world.site.folder.path().join(name), text).unwrap();
    write("head.json", format!("\u{feff}{}\r\n", expect(&world, "log head", 0, "")));
    write("new.opg", SHOP.replace("50", "20"));
    expect(&world, "log verify --head head.json", 0, "intact: 3 records in 1 session");
    expect(&world, "log verify --head new.opg", 2, "is not what");
    expect(&world, "log replay --policy new.opg", 1, "1 of 2 decisions would change");
    world.site.sql("DELETE FROM records; DELETE FROM sessions");
    expect(&world, "log verify --head head.json", 1, "s: record 1: it is missing");
    expect(&world, "log verify --store mistyped.db", 2, "the log is empty");
}

#[test]
fn following_goes_on_from_a_cursor() {
    let (world, agent) = World::with_session();
    gate(&agent, search());
    let mut follower = command(&world.site, "log s --follow --after 1 --format json");
    let mut follower = follower.stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let records = lines.map(|line| serde_json::from_str::<Record>(&line.unwrap()).unwrap());
    let cursors: Vec<i64> =
        records.inspect(|_| drop(gate(&agent, search()))).take(3).map(|it| it.cursor).collect();
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert_eq!(cursors, [2, 3, 4]);
}
