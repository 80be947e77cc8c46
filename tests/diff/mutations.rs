//! Seeded mutations of `std/control`.

use opgate::Policy;
use opgate::check::{CheckOptions, LossReason};

use crate::{CONTROL, Dice, compile, diff};

const STATES: [&str; 6] = ["running", "throttled", "paused", "draining", "terminating", "stopped"];

/// The policy without its tests, with its groups spelt out in `from`, and with a refusal for each
/// state, so that any state can be dropped.
fn base() -> Vec<String> {
    let policy = CONTROL.split("\ntest ").next().unwrap();
    let line = |line: &str| match line {
        "state running     initial" | "state throttled" => format!("{line} refuses NOT_PAUSED"),
        _ if line.starts_with("  from ") => line
            .replace("live", "running, throttled, paused")
            .replace("halted", "terminating, stopped"),
        _ => line.to_owned(),
    };
    policy.lines().map(line).collect()
}

/// Each mutation is a line's place, and its new text.
fn mutations(lines: &[String]) -> [Vec<(usize, String)>; 3] {
    let [mut dropped, mut swapped, mut granted] = [const { Vec::new() }; 3];
    for (place, line) in lines.iter().enumerate() {
        if line.starts_with("role agent") {
            let each = ["observe", "brake", "nudge", "approve", "control"];
            granted
                .extend(each.map(|it| (place, line.replace("report", &format!("report, {it}")))));
        }
        for state in STATES.iter().filter(|_| line.starts_with("  from ")) {
            let without = line.replacen(&format!("{state}, "), "", 1);
            dropped.extend((without != *line).then_some((place, without)));
            if let Some(old) = line.split(" to ").nth(1).and_then(|it| it.split(' ').next()) {
                let other = line.replace(&format!(" to {old}"), &format!(" to {state}"));
                swapped.extend((old != *state).then_some((place, other)));
            }
        }
    }
    [dropped, swapped, granted]
}

#[test]
fn each_is_caught_by_diff_and_each_broken_requirement_by_check() {
    let lines = base();
    let old = compile(&lines.join("\n"));
    let (mut dice, mut broken) = (Dice(3), 0);
    for (kind, mut all) in mutations(&lines).into_iter().enumerate() {
        for _ in 0..all.len().min(12) {
            let (place, line) = all.swap_remove(dice.below(all.len()));
            let mut mutant = lines.clone();
            mutant[place].clone_from(&line);
            let new = compile(&mutant.join("\n"));
            let found = diff(&old, &new);
            let shown = if kind == 0 { &found.tightened } else { &found.loosened };
            assert!(shown.iter().any(|change| change.example.is_some()), "{line}: {found:#?}");

            let proofs = new.prove(&CheckOptions::default()).requirements;
            let failed: Vec<_> =
                proofs.iter().filter(|it| !it.passes()).map(|it| &it.name).collect();
            assert_eq!(Vec::from_iter(found.requirements.iter().map(|it| &it.name)), failed);
            assert!(found.requirements.iter().all(|it| it.status == LossReason::Refuted));
            broken += usize::from(!failed.is_empty());
        }
    }
    assert!(broken > 0);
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
