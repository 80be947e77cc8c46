//! The built-in policy `std/control`, compared with its specification.
//!
//! [`OPS`] and [`may_send`] state the specification apart from the policy: what each op does in
//! each state, and which roles may send it.

use opgate::check::CheckOptions;
use opgate::{Decider, Landing, Policy};
use serde_json::json;

use crate::support::passes_its_tests;

const STATES: [&str; 6] = ["running", "throttled", "paused", "draining", "terminating", "stopped"];
const ROLES: [&str; 5] = ["operator", "viewer", "approver", "autopilot", "agent"];

// When an op takes effect in the agent's loop.
const IMMEDIATE: Option<Landing> = Some(Landing::Immediate);
const NEXT_TURN: Option<Landing> = Some(Landing::NextTurn);
const QUIESCE: Option<Landing> = Some(Landing::Quiesce);
/// The engine carries out the op itself, so the op never lands in the loop.
const IN_ENGINE: Option<Landing> = None;

/// Each op's name, valid arguments, landing, and outcomes.
///
/// The outcomes are one character for each of [`STATES`], in order:
///
/// - A letter other than `n`: the op leads to the state with that initial, or with `x` to
///   `terminating`.
/// - `=`: the op passes, and the state stays.
/// - `n`: the op passes as a no-op.
/// - `-`: the state refuses the op with its own reason.
/// - `!`: the op is refused with `NOT_PAUSED`.
const OPS: [(&str, &str, Option<Landing>, &str); 27] = [
    ("hold", "{}", NEXT_TURN, "ppn---"),
    ("resume", "{}", IMMEDIATE, "!rr---"),
    ("throttle", "{}", NEXT_TURN, "t===--"),
    ("drain", "{}", QUIESCE, "dddn--"),
    ("terminate", "{}", IMMEDIATE, "xxxxn-"),
    ("set-budget", r#"{"turns":9}"#, NEXT_TURN, "===---"),
    ("set-pace", r#"{"gap":"1s"}"#, NEXT_TURN, "===---"),
    ("set-priority", r#"{"priority":1}"#, IN_ENGINE, "===---"),
    ("set-envelope", r#"{"spend":1.5}"#, NEXT_TURN, "===---"),
    ("set-objective", r#"{"goal":"g"}"#, NEXT_TURN, "===---"),
    ("redirect", r#"{"goal":"g"}"#, NEXT_TURN, "===---"),
    ("add-constraint", r#"{"folder":"/a"}"#, IN_ENGINE, "====--"),
    ("set-autonomy", r#"{"level":"free"}"#, IN_ENGINE, "===---"),
    ("isolate", "{}", IN_ENGINE, "====--"),
    ("rejoin", "{}", IN_ENGINE, "===---"),
    ("edit-state", r#"{"key":"k","value":1}"#, NEXT_TURN, "===---"),
    ("signal", r#"{"name":"n"}"#, NEXT_TURN, "===---"),
    ("steer", r#"{"text":"t"}"#, NEXT_TURN, "===---"),
    ("approve", r#"{"call":"c"}"#, IN_ENGINE, "===---"),
    ("deny", r#"{"call":"c"}"#, IN_ENGINE, "====--"),
    ("query", "{}", IN_ENGINE, "======"),
    ("subscribe", "{}", IN_ENGINE, "======"),
    ("checkpoint", "{}", QUIESCE, "======"),
    ("fork", r#"{"id":"i"}"#, QUIESCE, "===---"),
    ("broadcast", "{}", IN_ENGINE, "======"),
    ("progress", r#"{"score":1}"#, IN_ENGINE, "===---"),
    ("finish", "{}", IN_ENGINE, "sssss-"),
];

/// Whether the specification lets `role` send `op`.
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

/// The parts of an answer to an op that the specification fixes.
#[derive(Debug, PartialEq)]
struct OpOutcome<'a> {
    /// The reason, if the op is refused.
    reason: Option<&'a str>,
    /// The state afterwards.
    state: &'a str,
    noop: bool,
}

/// Returns the outcome when `role` sends `op` in `state`. `letter` is that state's character in
/// [`OPS`].
fn specified_outcome(
    op: &str,
    letter: char,
    state: &'static str,
    role: &str,
) -> OpOutcome<'static> {
    let refused = |reason| OpOutcome { reason: Some(reason), state, noop: false };
    let leads_to = |state| OpOutcome { reason: None, state, noop: false };

    if !may_send(role, op) {
        return refused("NOT_PERMITTED");
    }
    match letter {
        '-' if state == "stopped" => refused("SESSION_STOPPED"),
        '-' => refused("SESSION_STOPPING"),
        '!' => refused("NOT_PAUSED"),
        '=' => leads_to(state),
        'n' => OpOutcome { reason: None, state, noop: true },
        'x' => leads_to("terminating"),
        _ => leads_to(STATES.into_iter().find(|state| state.starts_with(letter)).unwrap()),
    }
}

fn control_policy() -> Policy {
    Policy::built_in("std/control").unwrap()
}

#[test]
fn every_op_in_every_state_from_every_role() {
    let policy = control_policy();
    let vocabulary = policy.vocabulary();
    let mut decider = Decider::new(&policy);

    assert_eq!(&vocabulary.states[..], &STATES[..]);
    assert_eq!(&vocabulary.roles[..], &ROLES[..]);
    assert_eq!(vocabulary.ops.len(), OPS.len());

    for (op, arguments, landing, letters) in OPS {
        let entry = vocabulary.ops.iter().find(|entry| entry.name == op).unwrap();
        assert_eq!((entry.at, entry.witness.is_some()), (landing, landing.is_some()), "{op}");
        assert_eq!(entry.cascades, ["drain", "terminate"].contains(&op), "{op}");

        for (state, letter) in STATES.into_iter().zip(letters.chars()) {
            for role in ROLES {
                let expected = specified_outcome(op, letter, state, role);

                // The evaluator gives the specified answer.
                let session = json!({ "state": state, "objective": "o", "health": "stalled" });
                let answer = decider.answer(format!(
                    r#"{{"op":"{op}","role":"{role}","args":{arguments},"session":{session}}}"#
                ));
                let decided =
                    OpOutcome { reason: answer.reason, state: answer.state, noop: answer.noop };
                assert_eq!(decided, expected, "{role} sends {op} in {state}");

                // The vocabulary, which `opgate ops` prints, lists the same answer.
                let row = entry
                    .answers
                    .iter()
                    .find(|row| row.state == state && row.role == role)
                    .unwrap();
                let listed = OpOutcome { reason: row.reason, state: row.to, noop: row.noop };
                assert_eq!(listed, expected, "the table's {op} in {state}");
            }
        }
    }
}

#[test]
fn it_proves_its_requirements_and_passes_its_tests() {
    let policy = control_policy();

    let proofs = policy.prove(&CheckOptions::default());

    assert!(proofs.all_proved() && proofs.requirements.len() > 10, "{proofs:?}");
    assert!(policy.run_tests().iter().all(|test| test.ok));
}

#[test]
fn each_kill_level_has_its_op() {
    let policy = control_policy();
    let vocabulary = policy.vocabulary();

    let levels = vocabulary
        .ops
        .iter()
        .flat_map(|op| op.provides.iter().map(|level| (level.name(), op.name)));

    let expected = [
        ("throttle", "throttle"),
        ("hard_stop", "terminate"),
        ("degrade", "set-autonomy"),
        ("isolate", "isolate"),
    ];
    assert_eq!(levels.collect::<Vec<_>>(), expected);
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
