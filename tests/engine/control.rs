//! `std/control`, held to the control vocabulary as it is specified.

use opgate::check::CheckOptions;

use crate::support::passes_its_tests;
use opgate::{Decider, Landing, Policy};
use serde_json::json;

const STATES: [&str; 6] = ["running", "throttled", "paused", "draining", "terminating", "stopped"];
const ROLES: [&str; 5] = ["operator", "viewer", "approver", "autopilot", "agent"];

const NOW: Option<Landing> = Some(Landing::Immediate);
const TURN: Option<Landing> = Some(Landing::NextTurn);
const QUIET: Option<Landing> = Some(Landing::Quiesce);
const ENGINE: Option<Landing> = None;

/// An op, its arguments, when it lands, and a letter for each state: the first letter of the state
/// that it leads to (`x` for terminating), `=` if the state stays, `n` for a no-op, `-` for the
/// state's own refusal, and `!` for `NOT_PAUSED`.
const OPS: [(&str, &str, Option<Landing>, &str); 27] = [
    ("hold", "{}", TURN, "ppn---"),
    ("resume", "{}", NOW, "!rr---"),
    ("throttle", "{}", TURN, "t===--"),
    ("drain", "{}", QUIET, "dddn--"),
    ("terminate", "{}", NOW, "xxxxn-"),
    ("set-budget", r#"{"turns":9}"#, TURN, "===---"),
    ("set-pace", r#"{"gap":"1s"}"#, TURN, "===---"),
    ("set-priority", r#"{"priority":1}"#, ENGINE, "===---"),
    ("set-envelope", r#"{"spend":1.5}"#, TURN, "===---"),
    ("set-objective", r#"{"goal":"g"}"#, TURN, "===---"),
    ("redirect", r#"{"goal":"g"}"#, TURN, "===---"),
    ("add-constraint", r#"{"folder":"/a"}"#, ENGINE, "====--"),
    ("set-autonomy", r#"{"level":"free"}"#, ENGINE, "===---"),
    ("isolate", "{}", ENGINE, "====--"),
    ("rejoin", "{}", ENGINE, "===---"),
    ("edit-state", r#"{"key":"k","value":1}"#, TURN, "===---"),
    ("signal", r#"{"name":"n"}"#, TURN, "===---"),
    ("steer", r#"{"text":"t"}"#, TURN, "===---"),
    ("approve", r#"{"call":"c"}"#, ENGINE, "===---"),
    ("deny", r#"{"call":"c"}"#, ENGINE, "====--"),
    ("query", "{}", ENGINE, "======"),
    ("subscribe", "{}", ENGINE, "======"),
    ("checkpoint", "{}", QUIET, "======"),
    ("fork", r#"{"id":"i"}"#, QUIET, "===---"),
    ("broadcast", "{}", ENGINE, "======"),
    ("progress", r#"{"score":1}"#, ENGINE, "===---"),
    ("finish", "{}", ENGINE, "sssss-"),
];

fn may_send(role: &str, op: &str) -> bool {
    let observes = ["query", "subscribe"].contains(&op);
    match role {
        "operator" => !["progress", "finish"].contains(&op),
        "viewer" => observes,
        "approver" => observes || ["approve", "deny"].contains(&op),
        "autopilot" => observes || ["hold", "throttle", "drain", "steer", "redirect"].contains(&op),
        _ => ["progress", "finish"].contains(&op),
    }
}

/// The reason, the state afterwards, and whether it is a no-op.
fn specified(
    op: &str,
    letter: char,
    state: &'static str,
    role: &str,
) -> (Option<&'static str>, &'static str, bool) {
    match letter {
        _ if !may_send(role, op) => (Some("NOT_PERMITTED"), state, false),
        '-' if state == "stopped" => (Some("SESSION_STOPPED"), state, false),
        '-' => (Some("SESSION_STOPPING"), state, false),
        '!' => (Some("NOT_PAUSED"), state, false),
        '=' | 'n' => (None, state, letter == 'n'),
        'x' => (None, "terminating", false),
        _ => (None, STATES.into_iter().find(|state| state.starts_with(letter)).unwrap(), false),
    }
}

fn control() -> Policy {
    Policy::built_in("std/control").unwrap()
}

#[test]
fn every_op_in_every_state_from_every_role() {
    let policy = control();
    let (vocabulary, mut decider) = (policy.vocabulary(), Decider::new(&policy));
    assert_eq!(
        (&vocabulary.states[..], &vocabulary.roles[..], vocabulary.ops.len()),
        (&STATES[..], &ROLES[..], OPS.len())
    );
    for (op, arguments, landing, letters) in OPS {
        let entry = vocabulary.ops.iter().find(|entry| entry.name == op).unwrap();
        assert_eq!((entry.at, entry.witness.is_some()), (landing, landing.is_some()), "{op}");
        assert_eq!(entry.cascades, ["drain", "terminate"].contains(&op), "{op}");
        for (state, letter) in STATES.into_iter().zip(letters.chars()) {
            for role in ROLES {
                let session = json!({ "state": state, "objective": "o", "health": "stalled" });
                let answer = decider.answer(format!(
                    r#"{{"op":"{op}","role":"{role}","args":{arguments},"session":{session}}}"#
                ));
                let wanted = specified(op, letter, state, role);
                assert_eq!(
                    (answer.reason, answer.state, answer.noop),
                    wanted,
                    "{role} sends {op} in {state}"
                );
                let listed =
                    entry.answers.iter().find(|it| (it.state, it.role) == (state, role)).unwrap();
                assert_eq!(
                    (listed.reason, listed.to, listed.noop),
                    wanted,
                    "the table's {op} in {state}"
                );
            }
        }
    }
}

#[test]
fn it_proves_its_requirements_and_passes_its_tests() {
    let policy = control();
    let proofs = policy.prove(&CheckOptions::default());
    assert!(proofs.all_proved() && proofs.requirements.len() > 10, "{proofs:?}");
    assert!(policy.run_tests().iter().all(|test| test.ok));
}

#[test]
fn each_kill_level_has_its_op() {
    let policy = control();
    let vocabulary = policy.vocabulary();
    let levels = vocabulary
        .ops
        .iter()
        .flat_map(|op| op.provides.iter().map(|level| (level.name(), op.name)));
    let wanted = [
        ("throttle", "throttle"),
        ("hard_stop", "terminate"),
        ("degrade", "set-autonomy"),
        ("isolate", "isolate"),
    ];
    assert_eq!(levels.collect::<Vec<_>>(), wanted);
}

#[test]
fn constraints_and_autonomy_hold_on_a_users_tools() {
    passes_its_tests(
        r#"use "std/control"
        tool look(file: path) only reads file
        tool save(file: path) only writes file
        rule looking: pass on read
        rule saving: pass on write
        test "a folder confines writes alone" {
          operator sends add-constraint(folder: "/srv/app") => pass
          agent calls save(file: "/srv/app/a") => pass
          agent calls save(file: "/srv/app/../a") => fail OUTSIDE_FOLDER
          agent calls save(file: "/srv/app2/a") => fail OUTSIDE_FOLDER
          agent calls look(file: "/srv/a") => pass
        }
        test "a denied path is a file, a folder or a glob" {
          operator sends add-constraint(deny_path: "/srv/keys") => pass
          operator sends add-constraint(deny_path: "**/*.pem") => pass
          agent calls look(file: "/srv/keys") => fail DENIED_PATH
          agent calls save(file: "/srv/keys/a/b") => fail DENIED_PATH
          agent calls look(file: "/etc/a.pem") => fail DENIED_PATH
          agent calls look(file: "/srv/keys2") => pass
        }
        test "a glob closes what is in the folders that it matches" {
          operator sends add-constraint(deny_path: "secrets/*") => pass
          operator sends add-constraint(deny_path: "/home/*/.{ssh,aws}/") => pass
          operator sends add-constraint(deny_path: "/app/[id]") => pass
          agent calls save(file: "secrets/a/b.key") => fail DENIED_PATH
          agent calls look(file: "/home/ana/.ssh") => fail DENIED_PATH
          agent calls look(file: "/home/ana/.aws/config") => fail DENIED_PATH
          agent calls look(file: "/app/[id]/page") => fail DENIED_PATH
          agent calls look(file: "/home/ana/.ssh2/a") => pass
        }
        test "lower autonomy overrides a rule that passes" {
          operator sends set-autonomy(level: ask) => pass
          agent calls save(file: "/a") => review ASK_FIRST
          agent calls look(file: "/a") => pass
          operator sends set-autonomy(level: read_only) => pass
          agent calls save(file: "/a") => fail READ_ONLY
          agent calls look(file: "/a") => pass
        }"#,
    );
}

#[test]
fn lower_autonomy_never_loosens_a_default_that_fails() {
    passes_its_tests(
        r#"use "std/control"
        default fail UNLISTED
        tool listed()
        rule listed: pass on listed
        test "it" {
          operator sends set-autonomy(level: read_only) => pass
          agent calls other => fail UNLISTED
          agent calls listed => review ASK_FIRST
        }"#,
    );
}

#[test]
fn a_faulty_glob_is_refused_before_it_can_fail_every_call() {
    passes_its_tests(
        r#"use "std/control"
        test "it" {
          operator sends add-constraint(deny_path: "/srv/[a") => fail POLICY_ERROR
          operator sends add-constraint(deny_path: "") => fail POLICY_ERROR
          expect size(denied_paths) == 0
        }"#,
    );
}
