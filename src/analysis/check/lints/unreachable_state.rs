//! The lint `unreachable-state`, which finds the lifecycle states that no node of the state graph
//! has.

use fixedbitset::FixedBitSet;

use super::{Lint, LintContext, LintFinding};
use crate::base::diagnostic::Severity;
use crate::engine::policy::{Policy, StateId};

pub(super) const LINT: Lint = Lint {
    code: "unreachable-state",
    severity: Severity::Warning,
    summary: "No session can come to a state",
    explanation: "\
No sequence of ops, trips and calls leads from a new session to the state, whatever the data. Either
no `from` goes there, or none that does can be taken.",
    example: "\
role operator can control
state running initial
state paused waits
op hold { needs control  from running, paused to running }",
    fix: ("to running", "to paused"),
    find,
};

fn find(context: &LintContext<'_>) -> Vec<LintFinding> {
    let policy = context.policy;
    if context.graph.is_none() {
        return Vec::new();
    }

    let reached: FixedBitSet = context.node_states().iter().map(|state| state.index()).collect();
    let states = (0..policy.states.len() as u32).map(StateId);
    let unreached = states.filter(|state| !reached.contains(state.index()));
    unreached.filter_map(|state| describe_unreached(policy, state)).collect()
}

fn describe_unreached(policy: &Policy, id: StateId) -> Option<LintFinding> {
    let state = &policy[id];
    let mut transitions = policy.ops.iter().flat_map(|op| &op.transitions);
    let way_in = transitions.find(|transition| transition.to == Some(id));

    let message = format!("no session can come to `{}`", state.name);
    let help = match way_in {
        Some(_) => "no `from` that leads to it can be taken",
        None => "give some op a `from … to` that leads to it, or remove it",
    };
    let finding = LintFinding::new(state.span?, message, help);
    Some(finding.with_related(way_in.map(|transition| transition.span), "this is never taken"))
}
