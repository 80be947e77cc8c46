//! Seeded workloads, shared by the criterion benchmarks and by the comparison with other engines.
//!
//! A *workload* is a policy with the requests that it decides. It is held as plain data, so that
//! each engine can write the policy in its own language. The order in which random numbers are
//! drawn defines a workload, so reordering the draws changes what is measured.

pub mod control;
pub mod gate;
pub mod growth;
pub mod layers;
pub mod shell;
pub mod two_phase;

use opgate::{Decider, Policy, Request, Session, Verdict};

use control::Control;
use gate::Gate;

/// The numbers of rules in the gate workloads.
pub const SIZES: [usize; 4] = [10, 100, 1_000, 10_000];
/// The number of requests in a workload, too many for a branch predictor to learn their order.
pub const REQUESTS: usize = 4_096;

/// Returns the name, opgate's policy and the requests of each workload of decisions.
pub fn decisions() -> Vec<(String, String, Vec<String>)> {
    let control = Control::generate();
    let mut workloads = vec![("control".into(), control.policy(), control.requests)];

    for size in SIZES {
        let gate = Gate::many_tools(size);
        workloads.push((format!("gate {size}"), gate.policy(), gate.requests));
    }

    let gate = Gate::one_tool(10_000);
    workloads.push(("one-tool 10000".into(), gate.policy(), gate.requests));
    workloads
}

/// Requests that are already parsed, so that deciding them can be timed without reading JSON.
pub struct Built {
    /// Each distinct session that the requests carry.
    pub sessions: Vec<Session>,
    /// Each request, after the index of its session in `sessions`.
    pub requests: Vec<(usize, Request)>,
}

impl Built {
    /// Parses each of `requests`, which are JSON.
    pub fn new(policy: &Policy, requests: &[String]) -> Self {
        let mut decider = Decider::new(policy);
        let mut sessions = Vec::new();
        let mut parsed = Vec::with_capacity(requests.len());

        for json in requests {
            let request = decider.read(json.as_bytes());
            let session_index =
                match sessions.iter().position(|session| session == decider.session()) {
                    Some(index) => index,
                    None => {
                        sessions.push(decider.session().clone());
                        sessions.len() - 1
                    }
                };
            parsed.push((session_index, request));
        }
        Self { sessions, requests: parsed }
    }

    /// Decides each request, and counts those that pass.
    pub fn passes(&self, policy: &Policy) -> usize {
        let decide = |(session_index, request): &(usize, _)| {
            policy.decide(&self.sessions[*session_index], request)
        };
        self.requests.iter().filter(|request| decide(request).verdict() == Verdict::Pass).count()
    }
}

/// A linear congruential generator, so that a seed gives the same workload on every machine.
struct Random(u64);

impl Random {
    /// Returns a number in `0..bound`.
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    /// Returns true `percent` times in a hundred.
    fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    /// Returns one of `items`.
    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// Returns `count` different elements of `items`.
    fn pick_distinct<T: Copy>(&mut self, count: usize, items: &[T]) -> Vec<T> {
        let mut remaining = items.to_vec();
        (0..count).map(|_| remaining.swap_remove(self.below(remaining.len()))).collect()
    }
}

/// Turns each of `items` into text, and joins the texts with `separator`.
pub fn join<T>(
    items: impl IntoIterator<Item = T>,
    separator: &str,
    text: impl FnMut(T) -> String,
) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(separator)
}
