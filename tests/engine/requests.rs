//! Requests and sessions as JSON, well formed and not.

use std::time::Duration;

use opgate::{Decider, Identity, Policy, Verdict};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{TOUR, answer, compile};

const TYPES: &str = r#"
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
    let policy = compile(TYPES);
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
    assert_eq!(
        answer(&policy, b"{\"tool\":\"open\",\"args\":{\"x\":1,\"y\":\"\xff\"}}"),
        "fail MALFORMED"
    );
}

#[test]
fn a_key_that_stands_twice_is_malformed_at_any_depth() {
    let policy = compile(TYPES);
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
    let policy = compile(TYPES);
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
    assert_eq!(call(r#""d":50.000000000000000001"#), "fail REFUSED");
    assert_eq!(answer(&policy, r#"{"tool":"open","args":{"y":1}}"#), "fail MALFORMED");
    assert_eq!(answer(&policy, r#"{"tool":"open","args":{"y":1,"x":1}}"#), "pass");
}

#[test]
fn keys_may_come_in_any_order() {
    let policy = compile(TYPES);
    let entries = [r#""tool":"t""#, r#""args":{"p":"../etc/x"}"#, r#""cwd":"/srv""#];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        assert_eq!(
            answer(&policy, format!("{{{}}}", order.map(|place| entries[place]).join(","))),
            "fail REFUSED"
        );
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
    let (goal, worst) = (r#"{"goal":"g"}"#, r#"{"state":"stopped","tainted":true}"#);
    assert_eq!(send("nothing", r#""nobody""#, "{}", worst), "fail UNKNOWN_OP");
    for role in [r#""nobody""#, r#""viewer""#, r#""engine""#, "null"] {
        assert_eq!(send("redirect", role, "{}", worst), "fail NOT_PERMITTED");
    }
    let operator = r#""operator""#;
    assert_eq!(send("redirect", operator, "{}", worst), "fail MALFORMED");
    assert_eq!(send("redirect", operator, goal, worst), "fail TAINTED");
    assert_eq!(send("redirect", operator, goal, r#"{"state":"stopped"}"#), "fail SESSION_STOPPED");
    assert_eq!(send("redirect", operator, goal, "{}"), "fail NO_OBJECTIVE");
    assert_eq!(send("redirect", operator, goal, r#"{"objective":"o"}"#), "pass");
}

#[test]
fn one_request_leaves_nothing_behind_for_the_next() {
    let policy = compile(TOUR);
    let mut decider = Decider::new(&policy);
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
    let (labels, root) = (vec!["é".to_owned()], Some("/srv".to_owned()));
    session.identify(Identity {
        id: "s".into(),
        lane: "l".into(),
        wave: "w".into(),
        labels,
        own_files: vec!["/p".into()],
        root,
    });
    session.advance(Duration::from_millis(61_001));
    session.used.spend = "0.1234567890123456789012".parse().unwrap();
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
    let (lax, other) = (compile("rule r: pass on any"), compile(TOUR));
    for (session, request) in
        [(other.session(), lax.call("t").build()), (lax.session(), other.call("refund").build())]
    {
        assert_eq!(lax.decide(&session, &request).reason(&lax), Some("POLICY_ERROR"));
    }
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

fn mutated(text: &str, edits: &[(usize, usize, usize)]) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for (at, from, length) in edits {
        let piece: Vec<u8> = text.bytes().skip(from % text.len()).take(length % 7).collect();
        let at = at % (bytes.len() + 1);
        bytes.splice(at..(at + length % 4).min(bytes.len()), piece);
    }
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn only_valid_json_can_pass(edits in prop::collection::vec(any::<(usize, usize, usize)>(), 1..4)) {
        let request = r#"{"tool":"t","args":{"d":1.5e1,"p":"~/é","j":[{}],"r":{"x":1}},"home":"/h","session":{"used":{"wall":"1s"}}}"#;
        let bytes = mutated(request, &edits);
        let is_json = serde_json::from_slice::<serde_json::Value>(&bytes).is_ok();
        prop_assert!(is_json || answer(&compile(TYPES), &bytes) == "fail MALFORMED");
    }

    #[test]
    fn a_damaged_policy_compiles_or_gets_errors_within_its_text(edits in prop::collection::vec(any::<(usize, usize, usize)>(), 1..4)) {
        let text = String::from_utf8(mutated(TOUR, &edits)).unwrap();
        if let Err(errors) = Policy::compile("p.opg", &text) {
            prop_assert!(errors.0.iter().all(|error| error.position.line <= text.lines().count() + 1));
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
    assert_eq!(["Files", "FILES", "fileſ"].map(call), ["fail MALFORMED"; 3]);
}
