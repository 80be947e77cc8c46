//! A property test that the lints on rules never report a rule that matters.
//!
//! The test generates random rules for one tool, and deletes those that the lints report. It then
//! compares the real evaluator's verdicts before and after, on every call of a small grid of
//! arguments.

use std::collections::BTreeSet;

use opgate::{Policy, Verdict};
use proptest::prelude::{Strategy, prop_oneof};
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;

use crate::{compile, lint};

/// The comparisons from which conditions are built. Many of them imply or exclude each other.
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

/// The first line of each generated policy.
const TOOL: &str = "tool t(n: int, d: decimal, p: path, h: text)";

/// Generates the text of a rule from its verdict onwards.
fn any_rule() -> impl Strategy<Value = String> {
    let atom = select(ATOMS).prop_map(str::to_owned);
    let condition = atom.prop_recursive(2, 4, 2, |inner| {
        prop_oneof![
            1 => inner.clone().prop_map(|operand| format!("not ({operand})")),
            3 => (inner.clone(), select(&["and", "and", "or"][..]), inner)
                .prop_map(|(left, word, right)| format!("({left}) {word} ({right})")),
        ]
    });

    (select(&["pass", "review", "fail"][..]), condition)
        .prop_map(|(verdict, condition)| format!("{verdict} on t when {condition}"))
}

/// Returns the verdict and the deciding rule for a call with each of the given arguments.
fn answers(policy: &Policy, grid: &[String]) -> Vec<(Verdict, Option<String>)> {
    let session = policy.session();
    let answer = |arguments: &String| {
        let decision =
            policy.decide(&session, &policy.call("t").args(arguments).home("/a").build());
        (decision.verdict(), decision.rule(policy).map(str::to_owned))
    };
    grid.iter().map(answer).collect()
}

/// Returns every combination of a few values for each argument, as JSON. The values lie on both
/// sides of the bounds in [`ATOMS`].
fn argument_grid() -> Vec<String> {
    let mut grid = Vec::new();
    for n in 0..4 {
        for d in [0.0, 0.5, 1.0, 2.5] {
            for p in ["/a", "/a/b", "/a/b/c", "/A/b", "/c", "/d"] {
                for h in ["x.org", "W.x.org", "w.x.org", "y.org"] {
                    grid.push(json!({ "n": n, "d": d, "p": p, "h": h }).to_string());
                }
            }
        }
    }
    grid
}

/// Generates the lines of a policy: [`TOOL`], and then the rules `r0`, `r1` and so on.
fn random_policy_lines(runner: &mut TestRunner) -> Vec<String> {
    let rules = proptest::collection::vec(any_rule(), 2..9).new_tree(runner).unwrap().current();

    let mut lines = vec![TOOL.to_owned()];
    for (n, rule) in rules.iter().enumerate() {
        lines.push(format!("rule r{n}: {rule}"));
    }
    lines
}

#[test]
fn the_rules_that_are_reported_can_all_go() {
    let mut runner = TestRunner::deterministic();
    let grid = argument_grid();
    let mut seen_codes = BTreeSet::new();

    for _ in 0..250 {
        let lines = random_policy_lines(&mut runner);
        let text = lines.join("\n");
        let findings = lint(&text);
        if findings.is_empty() {
            continue;
        }

        // Deleting all the reported rules at once changes no verdict.
        let mut kept_lines = Vec::new();
        for (line, number) in lines.iter().zip(1..) {
            if !findings.iter().any(|finding| finding.position.line == number) {
                kept_lines.push(line.as_str());
            }
        }
        let kept = kept_lines.join("\n");
        let before = answers(&compile(&text), &grid);
        let after = answers(&compile(&kept), &grid);
        let same_verdicts = before.iter().zip(&after).all(|((old, _), (new, _))| old == new);
        assert!(same_verdicts, "{text}\n\n{kept}");

        // A reported rule decides no call, unless it only repeats another rule.
        for finding in findings {
            // Rule `r0` is on line 2.
            let name = Some(format!("r{}", finding.position.line - 2));
            let decides = before.iter().any(|(_, rule)| *rule == name);
            assert!(finding.code == "repeated-rule" || !decides, "{text}\n{finding}");
            seen_codes.insert(finding.code);
        }
    }

    // The random policies must have set off each of the lints.
    assert_eq!(seen_codes, ["overridden-rule", "repeated-rule", "rule-never-matches"].into());
}
