//! What the lints say of random rules, against the real evaluator on every request of a small world.

use std::collections::BTreeSet;

use opgate::{Policy, Verdict};
use proptest::prelude::{Strategy, prop_oneof};
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;

use crate::{compile, lint};

const ATOMS: &[&str] = &[
    "args.n < 1",
    "args.n <= 1",
    "args.n > 1",
    "args.n >= 1.5",
    "args.n != 2",
    "args.n in [0, 2]",
    "args.d < 1",
    "args.d <= 1",
    "args.d > 0",
    "args.d == 1",
    "args.n < args.d",
    "args.n >= args.d",
    "args.p under \"/a\"",
    "args.p under [\"/a/b\", \"/c\"]",
    "args.p under \"~/b\"",
    "args.p matches \"**/b\"",
    "args.p matches \"/a/**/b\"",
    "args.p imatches \"/a/**\"",
    "args.p == \"/a/b\"",
    "args.h under \"x.org\"",
    "args.h under \"w.x.org\"",
    "args.h == \"W.x.org\"",
];
const HEAD: &str = "tool t(n: int, d: decimal, p: path, h: text)";

fn rule() -> impl Strategy<Value = String> {
    let atom = select(ATOMS).prop_map(str::to_owned);
    let condition = atom.prop_recursive(2, 4, 2, |inner| {
        prop_oneof![
            1 => inner.clone().prop_map(|it| format!("not ({it})")),
            3 => (inner.clone(), select(&["and", "and", "or"][..]), inner)
                .prop_map(|(left, word, right)| format!("({left}) {word} ({right})")),
        ]
    });
    (select(&["pass", "review", "fail"][..]), condition)
        .prop_map(|(verdict, condition)| format!("{verdict} on t when {condition}"))
}

/// The verdict and the deciding rule for each request.
fn answers(policy: &Policy, world: &[String]) -> Vec<(Verdict, Option<String>)> {
    let session = policy.session();
    let answer = |arguments: &String| {
        let decision =
            policy.decide(&session, &policy.call("t").args(arguments).home("/a").build());
        (decision.verdict(), decision.rule(policy).map(str::to_owned))
    };
    world.iter().map(answer).collect()
}

fn world() -> Vec<String> {
    let mut world = Vec::new();
    for (n, d) in (0..4).flat_map(|n| [0.0, 0.5, 1.0, 2.5].map(|d| (n, d))) {
        for p in ["/a", "/a/b", "/a/b/c", "/A/b", "/c", "/d"] {
            let hosts = ["x.org", "W.x.org", "w.x.org", "y.org"];
            world.extend(hosts.map(|h| json!({ "n": n, "d": d, "p": p, "h": h }).to_string()));
        }
    }
    world
}

#[test]
fn the_rules_that_are_reported_can_all_go() {
    let (mut runner, world, mut seen) = (TestRunner::deterministic(), world(), BTreeSet::new());
    for _ in 0..250 {
        let rules =
            proptest::collection::vec(rule(), 2..9).new_tree(&mut runner).unwrap().current();
        let lines = rules.iter().enumerate().map(|(n, rule)| format!("rule r{n}: {rule}"));
        let lines: Vec<String> = [HEAD.to_owned()].into_iter().chain(lines).collect();
        let text = lines.join("\n");
        let found = lint(&text);
        if found.is_empty() {
            continue;
        }
        let is_reported = |line: usize| found.iter().any(|it| it.position.line == line);
        let kept = lines.iter().zip(1..).filter(|(_, line)| !is_reported(*line));
        let kept = kept.map(|(text, _)| text.as_str()).collect::<Vec<_>>().join("\n");
        let (before, after) = (answers(&compile(&text), &world), answers(&compile(&kept), &world));
        assert!(before.iter().zip(&after).all(|(a, b)| a.0 == b.0), "{text}\n\n{kept}");
        for finding in found {
            let name = Some(format!("r{}", finding.position.line - 2));
            let decides = before.iter().any(|(_, rule)| *rule == name);
            assert!(finding.code == "repeated-rule" || !decides, "{text}\n{finding}");
            seen.insert(finding.code);
        }
    }
    assert_eq!(seen, ["overridden-rule", "repeated-rule", "rule-never-matches"].into());
}
