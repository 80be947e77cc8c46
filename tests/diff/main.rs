//! Tests of the comparison of two policies (`opgate diff`), and of remedies for refused ops.
//!
//! A diff sorts changes into three kinds. A *loosened* change comes with an example of something
//! that only the new policy allows, an *unproved* change could not be shown to be safe, and a
//! *tightened* change only allows less. A diff also lists the requirements that the new policy has
//! *lost*.

#![expect(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod changes;
mod command;
mod mutations;
mod remedies;
mod soundness;

use opgate::check::{CheckOptions, Diff, Example};
use opgate::{Policy, Verdict};

/// The text of the built-in policy `std/control`.
const CONTROL: &str = include_str!("../../policies/std/control.opg");

/// Compiles a policy as the file `p.opg`, and panics if it has errors.
fn compile(text: &str) -> Policy {
    Policy::compile("p.opg", text).unwrap_or_else(|errors| panic!("{errors}\n{text}"))
}

/// Compares two policies, and asserts that the example of each loosened change is real, by running
/// it under both policies through the public API.
fn checked_diff(old: &Policy, new: &Policy) -> Diff {
    let diff = old.diff(new, &CheckOptions::default());

    for change in &diff.loosened {
        let example = change.example.as_ref().unwrap();
        let (old_verdict, old_state) = replay(old, example);
        let (new_verdict, new_state) = replay(new, example);
        assert_eq!(
            (old_verdict, &old_state),
            (example.old.verdict, &example.old.state),
            "{example}"
        );
        assert_eq!(
            (new_verdict, &new_state),
            (example.new.verdict, &example.new.state),
            "{example}"
        );

        // Verdicts are ordered from `pass` to `fail`, so the lesser one is the looser.
        let is_looser = new_verdict < old_verdict;
        assert!(is_looser || new_state != old_state || !example.old.vars.is_empty(), "{example}");
    }
    diff
}

/// Runs an example under `policy`. Returns the verdict on its last request, if it has a request,
/// and the state afterwards.
fn replay(policy: &Policy, example: &Example) -> (Option<Verdict>, String) {
    // The example's session may hold values that only the other policy accepts.
    let mut given = example.session.clone();
    given.retain(|name, value| {
        policy.restore(&serde_json::json!({ name: value }).to_string()).is_ok()
    });
    let mut session = policy.restore(&serde_json::to_string(&given).unwrap()).unwrap();

    // Trips may be due in a new session, and an example without requests is about the due trips.
    if given.is_empty() || example.requests.is_empty() {
        policy.run_trips(&mut session);
    }

    let mut verdict = None;
    for sent in &example.requests {
        let request = policy.request(serde_json::to_vec(sent).unwrap());
        verdict = Some(policy.apply(&mut session, &request).decision.verdict());
    }
    (verdict, session.state(policy).to_owned())
}

/// A linear congruential generator, which makes the same choices for a seed on every platform.
struct SeededRng(u64);

impl SeededRng {
    /// Returns a number that is less than `bound`.
    fn below(&mut self, bound: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        // The low bits of such a generator repeat quickly, so only the high bits are used.
        (self.0 >> 33) as usize % bound
    }

    /// Returns one of `items`.
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }
}
