//! The lint `dead-end`, which searches the state graph backwards from the final states. A node that
//! the search does not reach is a dead end.

use fixedbitset::FixedBitSet;
use petgraph::graph::NodeIndex;
use petgraph::visit::{Dfs, Reversed};

use super::context::describe_path;
use super::{Lint, LintContext, LintFinding};
use crate::analysis::explore::{StateGraph, StateIndex};
use crate::base::diagnostic::Severity;
use crate::engine::policy::State;

pub(super) const LINT: Lint = Lint {
    code: "dead-end",
    severity: Severity::Warning,
    summary: "From a state, no final state can be reached",
    explanation: "\
A session that comes there can never end. The lint also fires where only some values of the `bool`
and enum vars close the way, and then it shows the ops that lead there.

It is silent in a policy in which no session can end at all, as in one without a `final` state.",
    example: "\
reason ENDED \"the session has ended\"
role operator can control
state running initial
state paused waits refuses NOT_RUNNING
state stopped final refuses ENDED
op hold { needs control  from running to paused }
op stop { needs control  from running to stopped }",
    fix: ("running to stopped", "running, paused to stopped"),
    find,
};

/// How the nodes that have one lifecycle state fare.
#[derive(Clone, Default)]
struct StateSummary {
    /// The node nearest to the start from which no final state can be reached.
    nearest_dead_end: Option<StateIndex>,
    /// Whether a final state can be reached from any of the nodes.
    can_sometimes_end: bool,
}

fn find(context: &LintContext<'_>) -> Vec<LintFinding> {
    let policy = context.policy;
    let Some(graph) = context.graph else { return Vec::new() };
    let final_nodes = context.nodes_with_state(|state| policy[state].mark.has_ended());
    if final_nodes.is_clear() {
        return Vec::new();
    }
    let can_end = nodes_that_reach(graph, final_nodes);

    // Nodes are numbered in breadth-first order, so a state's first dead end is its nearest.
    let mut summaries = vec![StateSummary::default(); policy.states.len()];
    for (node, state) in context.node_states().iter().enumerate() {
        let summary = &mut summaries[state.index()];
        if can_end[node] {
            summary.can_sometimes_end = true;
        } else {
            summary.nearest_dead_end.get_or_insert(node as StateIndex);
        }
    }

    let states = policy.states.iter().zip(&summaries);
    states.filter_map(|(state, summary)| check_state(context, graph, state, summary)).collect()
}

/// Adds to `nodes` every node from which one of them can be reached.
fn nodes_that_reach(graph: &StateGraph<'_>, mut nodes: FixedBitSet) -> FixedBitSet {
    let edges = graph.subgraph(|_| true);
    let mut search = Dfs::empty(&edges);
    search.stack.extend(nodes.ones().map(NodeIndex::new));
    while let Some(node) = search.next(Reversed(&edges)) {
        nodes.insert(node.index());
    }
    nodes
}

fn check_state(
    context: &LintContext<'_>,
    graph: &StateGraph<'_>,
    state: &State,
    summary: &StateSummary,
) -> Option<LintFinding> {
    let policy = context.policy;
    let path = graph.path_to(summary.nearest_dead_end?);
    let last_op = path.last().and_then(|edge| graph.move_of(edge).op(policy));
    let span =
        context.first_editable(state.span.into_iter().chain(last_op.map(|op| policy[op].span)))?;

    let mut message = format!("no final state can be reached from `{}`", state.name);
    if summary.can_sometimes_end {
        // A path that depends on data may be one that no real session can take.
        if graph.trace(&path).iter().any(|step| step.depends_on_data) {
            return None;
        }
        message += &format!(" after {}", describe_path(graph, &path));
    }
    Some(LintFinding::new(span, message, "let an op that ends the session pass from there"))
}
