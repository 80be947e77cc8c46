//! Test coverage: which rules, op clauses and trips count as reached by a policy's `test` blocks.

use crate::compile;

/// Runs a policy's tests, which must pass, and returns what they don't reach: the text of each op
/// clause, and the name of each rule or trip.
fn uncovered(text: &str) -> Vec<String> {
    let (results, coverage) = compile(text).run_tests_with_coverage();
    assert!(results.iter().all(|test| test.ok), "{results:?}");

    let uncovered = coverage.items.into_iter().filter(|item| !item.covered);
    uncovered.map(|item| item.clause.unwrap_or(item.name)).collect()
}

#[test]
fn a_rule_is_reached_only_if_it_has_a_share_in_the_answer() {
    let text = r#"
        role agent can report untrusted
        var seen: bool = false
        tool copy(from: path, to: path) only reads from writes to
        rule reading: pass on read
        rule writing: pass on write
        rule closed: fail on write when path under "/etc"
        rule notes: on write then set seen = true"#;
    let uncovered_after_copy = |to, verdict| {
        uncovered(&format!(
            "{text} test \"t\" {{ agent calls copy(from: \"/a\", to: \"{to}\") => {verdict} }}"
        ))
    };

    assert_eq!(uncovered_after_copy("/b", "pass"), ["closed"]);
    assert_eq!(uncovered_after_copy("/etc/b", "fail"), ["reading", "writing", "notes"]);
}

#[test]
fn each_clause_counts_and_a_trip_reaches_that_of_its_op() {
    let text = "role operator can control
        state running initial  state paused waits  state stopped final
        op hold(n: int?) {
          needs control
          from running to stopped when has args.n
          from running to paused
          noop in paused
          refuse REFUSED in stopped
          refuse MALFORMED when (args.n ?? 0) < 0
        }
        rule odd: fail on op hold when (args.n ?? 0) == 7
        trip tired: send hold because REFUSED when used.turns > 3
        trip slow: send hold because REFUSED when used.wall > 1h
        test \"t\" {
          operator sends hold(n: -1) => fail MALFORMED
          operator sends hold(n: 7) => fail REFUSED
          given used.turns = 4
          operator sends hold => pass
        }";

    let expected = ["from running to stopped when has args.n", "refuse REFUSED in stopped", "slow"];
    assert_eq!(uncovered(text), expected);
}

#[test]
fn a_call_that_the_state_refuses_reaches_no_rule() {
    let text = "use \"std/control\"  rule all: fail on any
        test \"t\" { given state = paused  agent calls search => fail SESSION_PAUSED }";

    assert_eq!(uncovered(text), ["all"]);
}
