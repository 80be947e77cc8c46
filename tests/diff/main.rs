//! Remedies, and `opgate diff`.

#![expect(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod changes;
mod command;
mod mutations;
mod remedies;
mod soundness;

use opgate::check::{CheckOptions, Diff, Example};
use opgate::{Policy, Verdict};

const CONTROL: &str = include_str!("../../policies/std/control.opg");

fn compile(text: &str) -> Policy {
    Policy::compile("p.opg", text).unwrap_or_else(|errors| panic!("{errors}\n{text}"))
}

/// The diff, with every example in it run again through the public API.
fn diff(old: &Policy, new: &Policy) -> Diff {
    let diff = old.diff(new, &CheckOptions::default());
    for change in &diff.loosened {
        let example = change.example.as_ref().unwrap();
        let (was, is) = (replay(old, example), replay(new, example));
        assert_eq!(was, (example.old.verdict, example.old.state.clone()), "{example}");
        assert_eq!(is, (example.new.verdict, example.new.state.clone()), "{example}");
        assert!(is.0 < was.0 || is.1 != was.1 || !example.old.vars.is_empty(), "{example}");
    }
    diff
}

fn replay(policy: &Policy, example: &Example) -> (Option<Verdict>, String) {
    let mut given = example.session.clone();
    given.retain(|name, it| policy.restore(&serde_json::json!({ name: it }).to_string()).is_ok());
    let mut session = policy.restore(&serde_json::to_string(&given).unwrap()).unwrap();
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

/// A seeded source of choices.
struct Dice(u64);

impl Dice {
    fn below(&mut self, n: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % n
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }
}
