//! Remedies. A remedy is a sequence of ops after which a refused op would pass.

use opgate::check::Remedy;
use opgate::{Decider, Policy, Verdict};

use crate::{CONTROL, compile};

/// Returns the text of the remedy for a JSON request, or `None` if the request is not a refused op.
///
/// If the remedy has steps, this function also sends them, and asserts that the request then
/// passes.
fn checked_remedy(policy: &Policy, request: &str) -> Option<String> {
    let mut decider = Decider::new(policy);
    let request = decider.read(request.as_bytes());
    let mut session = decider.session().clone();

    let remedy = policy.remedy(&session, &request)?;

    if let Remedy::Found { steps } = &remedy {
        for step in steps {
            let args = serde_json::to_string(&step.args).unwrap();
            let sent = policy.op(&step.op).role(step.roles.last().unwrap()).args(&args).build();
            assert_eq!(policy.apply(&mut session, &sent).decision.verdict(), Verdict::Pass);
            assert_eq!(session.state(policy), step.state);
        }
        assert_eq!(policy.decide(&session, &request).verdict(), Verdict::Pass);
    }
    Some(remedy.to_string())
}

/// The remedy's text when the search has shown that no remedy exists.
const IMPOSSIBLE: &str = "no sequence of ops makes it pass";

#[test]
fn the_control_ops_get_their_remedies() {
    let policy = compile(CONTROL);
    let overlong_steer =
        format!(r#"{{"op":"steer","role":"operator","args":{{"text":"{}"}}}}"#, "x".repeat(4001));

    for (request, expected) in [
        (
            r#"{"op":"redirect","role":"operator","args":{"goal":"a"}}"#,
            r#"operator sends set-objective(goal: "x")"#,
        ),
        (r#"{"op":"resume","role":"operator"}"#, "operator or autopilot sends hold"),
        (r#"{"op":"resume","role":"operator","session":{"state":"draining"}}"#, IMPOSSIBLE),
        (r#"{"op":"terminate","role":"agent"}"#, IMPOSSIBLE),
        (r#"{"op":"redirect","role":"operator"}"#, IMPOSSIBLE),
        (&overlong_steer, IMPOSSIBLE),
    ] {
        assert_eq!(checked_remedy(&policy, request).as_deref(), Some(expected), "{request}");
    }
}

#[test]
fn only_a_refused_op_has_one() {
    let policy = compile(CONTROL);

    for request in
        [r#"{"op":"hold","role":"operator"}"#, r#"{"op":"hodl"}"#, r#"{"tool":"x"}"#, "?"]
    {
        assert_eq!(checked_remedy(&policy, request), None);
    }
}

/// A policy in which `take` passes only after a trip has opened the vault, which needs the right
/// number and the right text. `forge` never passes, because no integer is half of 7.
const VAULT: &str = r#"
    reason NO "no"
    role keeper can keep
    role guest can visit
    state shut initial refuses NO
    state open refuses NO
    var level: int = 0
    var code: text = ""
    op raise(by: int) { needs keep from shut refuse NO when args.by > 4 set level = level + args.by }
    op enter(word: text) { needs visit from shut set code = args.word }
    op swing { needs keep from shut to open refuse NO when role != engine }
    trip unlock: send swing because NO when level >= 8 and code == "sesame"
    op take { needs visit from open }
    op forge { needs visit from shut refuse NO when level * 2 != 7 }
"#;

#[test]
fn a_remedy_goes_through_data_and_trips() {
    let remedy = checked_remedy(&compile(VAULT), r#"{"op":"take","role":"guest"}"#).unwrap();

    let expected = r#"keeper sends raise(by: 4), then keeper sends raise(by: 4), then guest sends enter(word: "sesame")"#;
    assert_eq!(remedy, expected);
}

#[test]
fn what_turns_on_data_is_never_called_impossible() {
    let remedy = checked_remedy(&compile(VAULT), r#"{"op":"forge","role":"guest"}"#).unwrap();

    assert_eq!(remedy, "no sequence of ops was found that makes it pass");
}
