//! Seeded workloads, shared by the criterion benchmarks and by the comparison with other engines.
//!
//! Each is plain data, which every engine writes out in its own language.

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
/// Requests in a workload: too many for a branch predictor to learn their order.
pub const REQUESTS: usize = 4_096;

/// The name, opgate's policy and the requests of each workload of decisions.
pub fn decisions() -> Vec<(String, String, Vec<String>)> {
    let control = Control::generate();
    let of_gate = |name: String, gate: Gate| (name, gate.policy(), gate.requests);
    let mut all = vec![("control".into(), control.policy(), control.requests)];
    all.extend(SIZES.map(|size| of_gate(format!("gate {size}"), Gate::many_tools(size))));
    all.push(of_gate("one-tool 10000".into(), Gate::one_tool(10_000)));
    all
}

/// Requests in opgate's own form.
pub struct Built {
    /// Each distinct session that they carry.
    pub sessions: Vec<Session>,
    /// Each request, after the place of its session.
    pub requests: Vec<(usize, Request)>,
}

impl Built {
    /// Reads each of `requests`.
    pub fn new(policy: &Policy, requests: &[String]) -> Self {
        let (mut decider, mut sessions) = (Decider::new(policy), Vec::new());
        let build = |json: &String| {
            let request = decider.read(json.as_bytes());
            let known = sessions.iter().position(|session| session == decider.session());
            let place = known.unwrap_or_else(|| {
                sessions.push(decider.session().clone());
                sessions.len() - 1
            });
            (place, request)
        };
        Self { requests: requests.iter().map(build).collect(), sessions }
    }

    /// Decides each request, and counts those that pass.
    pub fn passes(&self, policy: &Policy) -> usize {
        let decide = |(place, request): &(usize, _)| policy.decide(&self.sessions[*place], request);
        self.requests.iter().filter(|request| decide(request).verdict() == Verdict::Pass).count()
    }
}

/// A linear congruential generator, so that a seed gives the same workload on every machine.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// `count` different ones of `items`.
    fn several<T: Copy>(&mut self, count: usize, items: &[T]) -> Vec<T> {
        let mut left = items.to_vec();
        (0..count).map(|_| left.swap_remove(self.below(left.len()))).collect()
    }
}

/// The text of each of `items`, with `separator` between them.
pub fn join<T>(
    items: impl IntoIterator<Item = T>,
    separator: &str,
    text: impl FnMut(T) -> String,
) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(separator)
}
