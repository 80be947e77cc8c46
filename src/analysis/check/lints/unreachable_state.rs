//! `unreachable-state`.

use fixedbitset::FixedBitSet;

use super::{Context, Finding, Lint};
use crate::base::diagnostic::Severity;
use crate::engine::policy::StateId;

pub(super) const LINT: Lint = Lint {
    code: "unreachable-state",
    severity: Severity::Warning,
    summary: "No session can come to a state",
    explanation: "\
No sequence of ops, trips and calls leads from a new session to the state, whatever the data. Either
no `from` goes there, or none that does can be taken.",
    fires: "\
role operator can control
state running initial
state paused waits
op hold { needs control  from running, paused to running }",
    mend: ("to running", "to paused"),
    find,
};

fn find(context: &Context<'_>) -> Vec<Finding> {
    let policy = context.policy;
    if context.graph.is_none() {
        return Vec::new();
    }
    let reached: FixedBitSet = context.states().iter().map(|state| state.index()).collect();
    let unreached = (0..policy.states.len()).filter(|state| !reached.contains(*state));
    let report = |id: StateId| {
        let transitions = policy.ops.iter().flat_map(|op| &op.transitions);
        let way_in = transitions.filter(|it| it.to == Some(id)).map(|it| it.span).next();
        let help = match way_in {
            Some(_) => "no `from` that leads to it can be taken",
            None => "give some op a `from … to` that leads to it, or remove it",
        };
        let message = format!("no session can come to `{}`", policy[id].name);
        Some(Finding::new(policy[id].span?, message, help).related(way_in, "this is never taken"))
    };
    unreached.filter_map(|state| report(StateId(state as u32))).collect()
}
