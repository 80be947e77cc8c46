//! Requests and sessions at the library's boundary.
//!
//! The tests cover JSON that is well formed and JSON that is not, the types of arguments, saving
//! and restoring a session, and values that are passed to a policy other than the one that made
//! them.

use std::collections::BTreeMap;
use std::time::Duration;

use opgate::{Decider, Identity, Policy, Verdict};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Serialize;
use serde_json::json;

use crate::support::{TOUR, answer, compile};

/// A policy whose tool `t` has an optional argument of every type. It passes every well-formed
/// call, unless `d` is over 50 or `p` is under `/etc`.
const TYPED_POLICY: &str = r#"
enum Colour = red, green
tool t(b: bool?, i: int?, d: decimal?, w: duration?, s: text?, p: path?, u: url?, j: json?, e: Colour?,
       l: [int]?, r: { x: int, y: text? }?)
tool open(x: int, ..)
rule all-pass: pass on any
rule exact: fail on t when has args.d and args.d > 50
rule etc: fail on t when has args.p and args.p under "/etc"
"#;

#[test]
fn what_is_no_request_is_malformed() {
    let policy = compile(TYPED_POLICY);

    for text in [
        "",
        "null",
        "7",
        "[]",
        "{}",
        "{",
        r#"{"tool":"t"} x"#,
        r#"{"tool":"t",}"#,
        r#"{"tool":7}"#,
        r#"{"tool":"t","op":"x"}"#,
        r#"{"tool":"t","arg":{}}"#,
        r#"{"tool":"t","args":[]}"#,
        r#"{"tool":"other","args":"x"}"#,
        r#"{"tool":"t","cwd":"relative"}"#,
        r#"{"tool":"t","role":1}"#,
        r#"{"tool":"t","session":{"state":"gone"}}"#,
        r#"{"tool":"t","session":{"nothing":1}}"#,
        r#"{"tool":"t","session":{"used":{"turns":"1"}}}"#,
        r#"{"tool":"t","args":{"d":NaN}}"#,
        r#"{"tool":"open","args":{"x":1,"y":"\ud800"}}"#,
    ] {
        assert_eq!(answer(&policy, text), "fail MALFORMED", "{text}");
    }

    // This request is not valid UTF-8.
    assert_eq!(
        answer(&policy, b"{\"tool\":\"open\",\"args\":{\"x\":1,\"y\":\"\xff\"}}"),
        "fail MALFORMED"
    );
}

#[test]
fn a_key_that_stands_twice_is_malformed_at_any_depth() {
    let policy = compile(TYPED_POLICY);

    for text in [
        r#"{"tool":"t","tool":"t"}"#,
        r#"{"tool":"t","args":{"i":1,"i":1}}"#,
        r#"{"tool":"t","args":{"i":null,"\u0069":1}}"#,
        r#"{"args":{"r":{"x":1,"x":2}},"tool":"t"}"#,
        r#"{"tool":"t","args":{"j":[{"a":1,"b":2,"a":1}]}}"#,
        r#"{"tool":"open","args":{"x":1,"y":1,"y":1}}"#,
        r#"{"tool":"other","args":{"y":{"z":1,"z":1}}}"#,
        r#"{"op":"other","args":{"y":1,"y":1}}"#,
        r#"{"tool":"t","session":{"state":"running","state":"running"}}"#,
        r#"{"tool":"t","session":{"used":{"turns":1,"turns":1}}}"#,
        r#"{"tool":"t","session":{"used":{},"used":{}}}"#,
        r#"{"tool":"t","sender":{"name":"a","name":"b"}}"#,
    ] {
        assert_eq!(answer(&policy, text), "fail MALFORMED", "{text}");
    }
}

#[test]
fn arguments_are_held_to_their_types() {
    let policy = compile(TYPED_POLICY);
    let call =
        |arguments: &str| answer(&policy, format!(r#"{{"tool":"t","args":{{{arguments}}}}}"#));

    for good in [
        "",
        r#""i":null"#,
        r#""b":true"#,
        r#""i":-9223372036854775808"#,
        r#""i":2.0"#,
        r#""d":5"#,
        r#""d":5e1"#,
        r#""d":50.000000000000000000000000"#,
        r#""w":"1h30m""#,
        r#""u":"HTTPS://A.b/c""#,
        r#""j":{"a":[1.5]}"#,
        r#""e":"green""#,
        r#""l":[]"#,
        r#""r":{"x":1}"#,
        r#""p":"/etcetera""#,
    ] {
        assert_eq!(call(good), "pass", "{good}");
    }

    for bad in [
        r#""b":1"#,
        r#""i":1.5"#,
        r#""i":"1""#,
        r#""i":9223372036854775808"#,
        r#""d":"5""#,
        r#""d":1e99"#,
        r#""d":50.00000000000000000000000000000001"#,
        r#""d":5000000000000000000000000000001e-29"#,
        r#""w":90"#,
        r#""w":"soon""#,
        r#""s":1"#,
        r#""p":"""#,
        r#""p":"a""#,
        r#""p":"/a\u0000""#,
        r#""u":"a.b""#,
        r#""e":"Green""#,
        r#""l":[1,null]"#,
        r#""l":1"#,
        r#""r":{}"#,
        r#""r":{"x":1,"z":1}"#,
        r#""other":1"#,
    ] {
        assert_eq!(call(bad), "fail MALFORMED", "{bad}");
    }

    // A decimal is compared exactly. As a float, this number would round to 50 and pass.
    assert_eq!(call(r#""d":50.000000000000000001"#), "fail REFUSED");

    // A tool that accepts undeclared arguments still needs its declared ones.
    assert_eq!(answer(&policy, r#"{"tool":"open","args":{"y":1}}"#), "fail MALFORMED");
    assert_eq!(answer(&policy, r#"{"tool":"open","args":{"y":1,"x":1}}"#), "pass");
}

#[test]
fn keys_may_come_in_any_order() {
    let policy = compile(TYPED_POLICY);
    let entries = [r#""tool":"t""#, r#""args":{"p":"../etc/x"}"#, r#""cwd":"/srv""#];

    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let request = format!("{{{}}}", order.map(|index| entries[index]).join(","));
        assert_eq!(answer(&policy, request), "fail REFUSED");
    }
}

#[test]
fn an_op_is_judged_in_the_stated_order() {
    let policy = compile(&format!("{TOUR} rule frozen: fail TAINTED on op redirect when tainted"));
    let send = |op, role, arguments, session| {
        answer(
            &policy,
            format!(r#"{{"op":"{op}","role":{role},"args":{arguments},"session":{session}}}"#),
        )
    };
    let goal = r#"{"goal":"g"}"#;
    let stopped_and_tainted = r#"{"state":"stopped","tainted":true}"#;

    // The first request has every fault. Each step mends one, which uncovers the next reason.
    assert_eq!(send("nothing", r#""nobody""#, "{}", stopped_and_tainted), "fail UNKNOWN_OP");
    for role in [r#""nobody""#, r#""viewer""#, r#""engine""#, "null"] {
        assert_eq!(send("redirect", role, "{}", stopped_and_tainted), "fail NOT_PERMITTED");
    }

    let operator = r#""operator""#;
    assert_eq!(send("redirect", operator, "{}", stopped_and_tainted), "fail MALFORMED");
    assert_eq!(send("redirect", operator, goal, stopped_and_tainted), "fail TAINTED");
    assert_eq!(send("redirect", operator, goal, r#"{"state":"stopped"}"#), "fail SESSION_STOPPED");
    assert_eq!(send("redirect", operator, goal, "{}"), "fail NO_OBJECTIVE");
    assert_eq!(send("redirect", operator, goal, r#"{"objective":"o"}"#), "pass");
}

#[test]
fn one_request_leaves_nothing_behind_for_the_next() {
    let policy = compile(TOUR);
    let mut decider = Decider::new(&policy);

    // One request changes the session, and another fails when its session is partly read.
    assert_eq!(
        decider.answer(r#"{"op":"set-budget","role":"operator","args":{"turns":0}}"#).state,
        "draining"
    );
    assert_eq!(
        decider.answer(r#"{"session":{"isolated":true,"state":"paused","x":1}}"#).reason,
        Some("MALFORMED")
    );

    let answer = decider.answer(r#"{"tool":"refund","args":{"order":"a","amount":1}}"#);
    assert_eq!((answer.verdict, answer.state), (Verdict::Pass, "running"));
}

#[test]
fn a_saved_session_comes_back_whole() {
    let policy = compile(r#"use "std/control" tool t() rule few: pass on t when calls(t, 1m) < 2"#);
    let mut session = policy.session();

    let mut identity = Identity::new("s");
    identity.lane = "l".into();
    identity.wave = "w".into();
    identity.labels = vec!["é".into()];
    identity.own_files = vec!["/p".into()];
    identity.root = Some("/srv".into());
    session.identify(identity);

    session.advance(Duration::from_millis(61_001));
    session.used.spend = "0.1234567890123456789012".parse().unwrap();

    // Each request changes another part of the session.
    for request in [
        r#"{"tool":"t"}"#,
        r#"{"op":"set-envelope","role":"operator","args":{"spend":1234567890.1234567890123}}"#,
        r#"{"op":"add-constraint","role":"operator","args":{"folder":"/a","deny_path":"~/b"}}"#,
        r#"{"op":"hold","role":"operator"}"#,
        r#"{"op":"set-budget","role":"operator","args":{"turns":0}}"#,
    ] {
        assert_eq!(
            policy.apply(&mut session, &policy.request(request)).decision.verdict(),
            Verdict::Pass
        );
        assert_eq!(policy.restore(&policy.save(&session)).unwrap(), session);
    }

    assert!(policy.restore("").is_err() && policy.restore(r#"{"state":"gone"}"#).is_err());
}

#[test]
fn another_policys_session_or_request_is_refused() {
    let lax = compile("rule r: pass on any");
    let other = compile(TOUR);
    let foreign_session = (other.session(), lax.call("t").build());
    let foreign_request = (lax.session(), other.call("refund").build());

    for (session, request) in [foreign_session, foreign_request] {
        assert_eq!(lax.decide(&session, &request).reason(&lax), Some("POLICY_ERROR"));
    }
}

#[test]
fn another_policys_session_or_request_never_passes_and_changes_nothing() {
    // The two policies have the same ids for everything, so only their identity tells them apart.
    let text = r#"use "std/control" tool t() rule r: pass on any"#;
    let policy = compile(text);
    let other = compile(&text.replace("rule r", "rule s"));

    for json in [r#"{"tool":"t"}"#, r#"{"op":"hold","role":"operator"}"#] {
        assert_eq!(answer(&policy, json), "pass");
        assert_eq!(Decider::new(&policy).apply(&other.request(json)).verdict, Verdict::Fail);

        for (session_maker, request_maker) in
            [(&other, &policy), (&policy, &other), (&other, &other)]
        {
            let mut session = session_maker.session();
            let request = request_maker.request(json);

            let decisions = [
                policy.decide(&session, &request),
                policy.apply(&mut session, &request).decision,
                policy.apply_approved(&mut session, &request).decision,
            ];
            for decision in decisions {
                assert_eq!(decision.verdict(), Verdict::Fail);
                assert_eq!(decision.reason(&policy), Some("POLICY_ERROR"));
                assert_eq!(decision.state(&policy), session.state(&policy));
            }
            assert_eq!(policy.apply_approved_named(&mut session, &request).verdict, Verdict::Fail);
            assert!(policy.explain(&session, &request).message.contains("another policy"));
            assert_eq!(session, session_maker.session());
        }
    }
}

#[test]
fn another_policy_gives_no_names() {
    let policy = compile(TOUR);
    let mut session = policy.session();
    let secret = policy.call("read_file").args(r#"{"file":"/srv/.env"}"#).cwd("/srv").home("/h");
    let refusal = policy.decide(&session, &secret.build());
    let budget = policy.op("set-budget").role("operator").args(r#"{"turns":0}"#).build();
    let trip = policy.apply(&mut session, &budget).trips.remove(0);

    // A policy that is compiled from the same text is the same policy.
    let same = compile(TOUR);
    assert_eq!(refusal.reason(&same), Some("SECRET_PATH"));
    assert_eq!(refusal.rule(&same), Some("no-secrets"));
    assert_eq!(trip.name(&same), "out-of-turns");
    assert_eq!(session.state(&same), "draining");

    let smaller = compile("rule r: pass on any");
    let larger = compile(&format!("{TOUR} rule one-more: pass on any"));
    for other in [&smaller, &larger] {
        assert_eq!(refusal.reason(other), None);
        assert_eq!(refusal.rule(other), None);
        assert_eq!(refusal.state(other), "");
        assert_eq!([trip.name(other), trip.reason(other), trip.op(other)], [""; 3]);
        assert_eq!(trip.arguments(other), "null");
        assert_eq!(session.state(other), "");
        assert_eq!(session.var(other, "state"), None);
    }
}

#[test]
fn another_policy_cannot_give_a_draining_session_its_turn_back() {
    let policy = compile(r#"use "std/control" rule r: pass on any"#);
    let call = policy.call("t").build();
    let mut session = policy.restore(r#"{"state":"draining"}"#).unwrap();
    assert_eq!(policy.decide(&session, &call).verdict(), Verdict::Pass);

    session.finish_turn(&policy);
    session.finish_turn(&compile(TOUR));
    assert_eq!(policy.decide(&session, &call).verdict(), Verdict::Fail);
}

#[test]
fn a_named_decision_is_the_deciders_answer_and_outlives_its_policy() {
    let policy = compile(TOUR);
    let mut answers = Vec::new();
    for json in [
        r#"{"op":"set-budget","role":"operator","args":{"turns":0}}"#,
        r#"{"tool":"read_file","args":{"file":".env"},"cwd":"/srv","home":"/h"}"#,
    ] {
        let request = policy.request(json);
        let mut session = policy.session();

        let named = policy.decide_named(&session, &request);
        assert_eq!(named, Decider::new(&policy).answer(json).into_owned());
        assert_eq!(named, policy.apply_named(&mut session, &request));
        assert_eq!(named.state, session.state(&policy));
        answers.push(named);
    }
    drop(policy);

    let serialised = std::thread::spawn(move || json!(answers)).join().unwrap();
    let expected = json!([
        { "verdict": "pass", "state": "draining", "trips": ["out-of-turns"] },
        { "verdict": "fail", "reason": "SECRET_PATH", "rule": "no-secrets", "state": "running" },
    ]);
    assert_eq!(serialised, expected);
}

#[test]
fn a_named_decision_passes_a_review_only_once_it_is_approved() {
    let policy = compile("tool t() rule r: review on t");
    let mut session = policy.session();
    let call = policy.call("t").build();

    assert_eq!(policy.apply_named(&mut session, &call).verdict, Verdict::Review);
    assert_eq!(session.used.calls, 0);
    assert_eq!(policy.apply_approved_named(&mut session, &call).verdict, Verdict::Pass);
    assert_eq!(session.used.calls, 1);
}

/// Returns the verdict and the reason for a call of the tool `t` of [`TYPED_POLICY`].
fn answer_with_args(arguments: &impl Serialize) -> String {
    let policy = compile(TYPED_POLICY);
    let request = policy.call("t").cwd("/etc").build_with_args(arguments);
    let answer = policy.decide_named(&policy.session(), &request);
    format!("{} {}", answer.verdict, answer.reason.unwrap_or_default()).trim_end().to_owned()
}

#[test]
fn arguments_may_be_any_serialisable_value() {
    #[derive(Serialize)]
    struct Amount {
        d: Option<f64>,
    }

    assert_eq!(answer_with_args(&Amount { d: Some(49.5) }), "pass");
    assert_eq!(answer_with_args(&Amount { d: None }), "pass");
    assert_eq!(answer_with_args(&Amount { d: Some(50.5) }), "fail REFUSED");
    assert_eq!(answer_with_args(&BTreeMap::from([("p", "passwd")])), "fail REFUSED");
    assert_eq!(answer_with_args(&json!({ "r": { "x": 1 }, "l": [1, 2] })), "pass");
    assert_eq!(answer_with_args(&json!({ "i": "one" })), "fail MALFORMED");
    assert_eq!(answer_with_args(&[1, 2]), "fail MALFORMED");
}

#[test]
fn arguments_that_json_cannot_hold_are_malformed() {
    let keys_are_not_text = BTreeMap::from([((1, 2), 3)]);
    assert_eq!(answer_with_args(&keys_are_not_text), "fail MALFORMED");

    // As `null`, these would count as an argument that was left out, and would pass.
    for number in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        assert_eq!(answer_with_args(&BTreeMap::from([("d", number)])), "fail MALFORMED");
        let nested = vec![(1, Some(number as f32))];
        assert_eq!(answer_with_args(&BTreeMap::from([("j", nested)])), "fail MALFORMED");
    }

    let policy = compile(TOUR);
    let hold = policy.op("hold").role("operator").build_with_args(&keys_are_not_text);
    let explanation = policy.explain(&policy.session(), &hold);
    assert!(explanation.message.contains("can't be serialised"), "{explanation}");
}

#[test]
fn a_policy_can_be_shared_between_threads() {
    let policy = compile(TOUR);
    let hold = policy.op("hold").role("operator");

    let verdict = std::thread::scope(|scope| {
        scope.spawn(|| policy.decide(&policy.session(), &hold.build()).verdict()).join()
    });

    assert_eq!(verdict.unwrap(), Verdict::Pass);
}

/// Damages `text`. Each edit overwrites up to 3 bytes with up to 6 bytes from elsewhere in the
/// text.
///
/// An edit is three arbitrary numbers, which are reduced to fit: where to write, where to copy
/// from, and one number that gives both lengths.
fn mutated(text: &str, edits: &[(usize, usize, usize)]) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for (target, source, length) in edits {
        let inserted: Vec<u8> = text.bytes().skip(source % text.len()).take(length % 7).collect();
        let start = target % (bytes.len() + 1);
        let end = (start + length % 4).min(bytes.len());
        bytes.splice(start..end, inserted);
    }
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Damages a valid request at random, and compares the engine's JSON reader with `serde_json`:
    /// whatever `serde_json` rejects must be malformed.
    #[test]
    fn only_valid_json_can_pass(
        edits in prop::collection::vec(any::<(usize, usize, usize)>(), 1..4),
    ) {
        let request = r#"{"tool":"t","args":{"d":1.5e1,"p":"~/é","j":[{}],"r":{"x":1}},"home":"/h","session":{"used":{"wall":"1s"}}}"#;
        let bytes = mutated(request, &edits);

        let is_json = serde_json::from_slice::<serde_json::Value>(&bytes).is_ok();
        prop_assert!(is_json || answer(&compile(TYPED_POLICY), &bytes) == "fail MALFORMED");
    }

    /// Damages the tour at random. The compiler must not panic, and each error must point into the
    /// file.
    #[test]
    fn a_damaged_policy_compiles_or_gets_errors_within_its_text(
        edits in prop::collection::vec(any::<(usize, usize, usize)>(), 1..4),
    ) {
        let text = String::from_utf8(mutated(TOUR, &edits)).unwrap();

        if let Err(errors) = Policy::compile("p.opg", &text) {
            let last_line = text.lines().count() + 1;
            prop_assert!(errors.0.iter().all(|error| error.position.line <= last_line));
            prop_assert!(errors.to_string().contains("p.opg:"));
        }
    }
}

#[test]
fn zeros_that_pad_a_number_change_nothing() {
    let policy = compile("tool t(n: decimal) rule r: pass on t when args.n == 10");
    let padding = "0".repeat(40);
    let call = |n: String| answer(&policy, format!(r#"{{"tool":"t","args":{{"n":{n}}}}}"#));

    assert_eq!(call(format!("10.{padding}")), "pass");
    assert_eq!(call(format!("0.1{padding}e2")), "pass");

    // These numbers have more digits than a decimal can hold.
    assert_eq!(call(format!("10.{padding}1")), "fail MALFORMED");
    assert_eq!(call(format!("1{padding}")), "fail MALFORMED");
}

#[test]
fn an_explanation_shows_the_whole_clause_or_marks_the_cut() {
    let policy = compile(
        "role a can x  op o { needs x from running refuse REFUSED when true\n  or false }
         rule r: fail on any\n           when true",
    );
    let clause = |request| policy.explain(&policy.session(), &policy.request(request)).clause;

    assert_eq!(clause(r#"{"op":"o","role":"a"}"#).unwrap(), "refuse REFUSED when true or false");
    assert_eq!(clause(r#"{"tool":"t"}"#).unwrap(), "rule r: fail on any …");
}

#[test]
fn an_undeclared_argument_may_not_pass_for_a_declared_one() {
    let policy = compile("tool t(files: [path]?, ..) rule r: pass on t");
    let call = |key| answer(&policy, format!(r#"{{"tool":"t","args":{{"{key}":["/etc"]}}}}"#));

    assert_eq!(["files", "filed", "filés"].map(call), ["pass"; 3]);

    // A tool that ignores case would read each of these keys as `files`. `ſ` folds to `s`.
    assert_eq!(["Files", "FILES", "fileſ"].map(call), ["fail MALFORMED"; 3]);
}
