//! Mutation tests of the diff and the prover.
//!
//! A mutation changes one line of `std/control`. The diff must show each one with an example, and
//! must list exactly the requirements that the prover finds broken.

use opgate::Policy;
use opgate::check::{CheckOptions, LossReason};

use crate::{CONTROL, SeededRng, checked_diff, compile};

const STATES: [&str; 6] = ["running", "throttled", "paused", "draining", "terminating", "stopped"];

/// Returns the lines of `std/control` in a form that is easy to mutate.
///
/// The tests are cut off, the groups in `from` clauses are spelt out, and every state has a reason
/// to refuse with. So the policy still compiles when a state is dropped from a `from` clause.
fn base_lines() -> Vec<String> {
    let policy = CONTROL.split("\ntest ").next().unwrap();
    let rewrite = |line: &str| match line {
        "state running     initial" | "state throttled" => format!("{line} refuses NOT_PAUSED"),
        _ if line.starts_with("  from ") => line
            .replace("live", "running, throttled, paused")
            .replace("halted", "terminating, stopped"),
        _ => line.to_owned(),
    };
    policy.lines().map(rewrite).collect()
}

/// A new text for one line of the policy.
struct Mutation {
    index: usize,
    line: String,
}

/// The list of the diff in which a mutation must appear.
enum ExpectedChange {
    Tightened,
    Loosened,
}

/// Returns every mutation, in three groups: those that drop a state from a `from` clause, those
/// that swap the state after `to`, and those that grant the agent a capability.
fn mutation_groups(lines: &[String]) -> [(ExpectedChange, Vec<Mutation>); 3] {
    let mut dropped = Vec::new();
    let mut swapped = Vec::new();
    let mut granted = Vec::new();

    for (index, line) in lines.iter().enumerate() {
        if line.starts_with("role agent") {
            for capability in ["observe", "brake", "nudge", "approve", "control"] {
                let line = line.replace("report", &format!("report, {capability}"));
                granted.push(Mutation { index, line });
            }
        }
        if !line.starts_with("  from ") {
            continue;
        }

        let destination = line.split(" to ").nth(1).and_then(|after| after.split(' ').next());
        for state in STATES {
            let without = line.replacen(&format!("{state}, "), "", 1);
            if without != *line {
                dropped.push(Mutation { index, line: without });
            }
            if let Some(old) = destination
                && old != state
            {
                let line = line.replace(&format!(" to {old}"), &format!(" to {state}"));
                swapped.push(Mutation { index, line });
            }
        }
    }

    [
        (ExpectedChange::Tightened, dropped),
        (ExpectedChange::Loosened, swapped),
        (ExpectedChange::Loosened, granted),
    ]
}

#[test]
fn each_is_caught_by_diff_and_each_broken_requirement_by_check() {
    let lines = base_lines();
    let old = compile(&lines.join("\n"));
    let mut rng = SeededRng(3);
    let mut breaking_mutations = 0;

    for (expected, mut untried) in mutation_groups(&lines) {
        // A random sample of each group keeps the test quick.
        for _ in 0..untried.len().min(12) {
            let Mutation { index, line } = untried.swap_remove(rng.below(untried.len()));
            let mut mutant = lines.clone();
            mutant[index].clone_from(&line);
            let new = compile(&mutant.join("\n"));

            let found = checked_diff(&old, &new);

            let changes = match expected {
                ExpectedChange::Tightened => &found.tightened,
                ExpectedChange::Loosened => &found.loosened,
            };
            assert!(changes.iter().any(|change| change.example.is_some()), "{line}: {found:#?}");

            let proofs = new.prove(&CheckOptions::default()).requirements;
            let failed: Vec<_> =
                proofs.iter().filter(|proof| !proof.passes()).map(|proof| &proof.name).collect();
            let lost: Vec<_> = found.requirements.iter().map(|lost| &lost.name).collect();
            assert_eq!(lost, failed);
            assert!(found.requirements.iter().all(|lost| lost.status == LossReason::Refuted));
            if !failed.is_empty() {
                breaking_mutations += 1;
            }
        }
    }

    assert!(breaking_mutations > 0);
}

#[test]
fn check_names_the_requirement_that_a_mutation_breaks() {
    for (from, to, name) in [
        ("from live, draining to terminating", "from live to terminating", "can-stop"),
        ("from live, draining to terminating", "from live, draining to running", "stops-are-final"),
        ("can report untrusted", "can report, control untrusted", "no-self-rejoin"),
    ] {
        let new = Policy::compile("p.opg", &CONTROL.replacen(from, to, 1)).unwrap();
        let proofs = new.prove(&CheckOptions::default()).requirements;

        assert!(proofs.iter().any(|proof| proof.name == name && !proof.passes()), "{name}");
    }
}
