//! `dead-end`.

use petgraph::graph::NodeIndex;
use petgraph::visit::{Dfs, Reversed};

use super::context::tell;
use super::{Context, Finding, Lint};
use crate::analysis::explore::StateIndex;
use crate::base::diagnostic::Severity;
use crate::engine::policy::{Mark, StateId};

pub(super) const LINT: Lint = Lint {
    code: "dead-end",
    severity: Severity::Warning,
    summary: "From a state, no final state can be reached",
    explanation: "\
A session that comes there can never end. The lint also fires where only some values of the `bool`
and enum vars close the way, and then it shows the ops that lead there.

It is silent in a policy in which no session can end at all, as in one without a `final` state.",
    fires: "\
reason ENDED \"the session has ended\"
role operator can control
state running initial
state paused waits refuses NOT_RUNNING
state stopped final refuses ENDED
op hold { needs control  from running to paused }
op stop { needs control  from running to stopped }",
    mend: ("running to stopped", "running, paused to stopped"),
    find,
};

fn find(context: &Context<'_>) -> Vec<Finding> {
    let policy = context.policy;
    let mut can_end = context.nodes_in(|state| policy[state].mark == Mark::Final);
    let Some(graph) = context.graph.filter(|_| !can_end.is_clear()) else { return Vec::new() };
    let edges = graph.graph(|_| true);
    let mut search = Dfs::empty(&edges);
    search.stack.extend(can_end.ones().map(NodeIndex::new));
    while let Some(node) = search.next(Reversed(&edges)) {
        can_end.insert(node.index());
    }
    // For each state: the nearest of its nodes that can't end, and whether any other can.
    let mut states = vec![(None, false); policy.states.len()];
    for (node, state) in context.states().iter().enumerate() {
        let (nearest, some_end) = &mut states[state.index()];
        if can_end[node] {
            *some_end = true;
        } else {
            nearest.get_or_insert(node as StateIndex);
        }
    }
    let report = |((nearest, some_end), id): ((Option<StateIndex>, bool), u32)| {
        let (state, path) = (&policy[StateId(id)], graph.path(nearest?));
        let by = path.last().and_then(|edge| graph.by(edge).op(policy));
        let span = context.first_own(state.span.into_iter().chain(by.map(|op| policy[op].span)))?;
        let when = match some_end {
            true if graph.trace(&path).iter().any(|step| step.leans_on_data) => return None,
            true => format!(" after {}", tell(graph, &path)),
            false => String::new(),
        };
        let message = format!("no final state can be reached from `{}`{when}", state.name);
        Some(Finding::new(span, message, "let an op that ends the session pass from there"))
    };
    states.into_iter().zip(0..).filter_map(report).collect()
}
