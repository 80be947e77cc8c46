//! What every lint is given to work with. The costly parts are computed when a lint first asks.
//!
//! In the lints, a *state* is a lifecycle state such as `running`, and a *node* is a state of the
//! state graph: a lifecycle state together with a value for each `bool` and enum var.

use std::cell::OnceCell;

use fixedbitset::FixedBitSet;

use super::allow::AllowComments;
use super::conditions::{ConditionSolver, state_is_one_of};
use super::rule_analysis::RuleAnalysis;
use crate::analysis::check::Proofs;
use crate::analysis::explore::{StateEdge, StateGraph, TraceStep};
use crate::base::diagnostic::Span;
use crate::engine::policy::{Policy, StateId};

pub(super) struct LintContext<'a> {
    pub policy: &'a Policy,
    /// The state graph, or `None` if it was too large to build.
    pub graph: Option<&'a StateGraph<'a>>,
    pub proofs: &'a Proofs,
    pub solver: ConditionSolver<'a>,
    pub allow_comments: AllowComments,
    rules: OnceCell<RuleAnalysis>,
    node_states: OnceCell<Vec<StateId>>,
}

impl<'a> LintContext<'a> {
    pub fn new(policy: &'a Policy, graph: Option<&'a StateGraph<'a>>, proofs: &'a Proofs) -> Self {
        Self {
            policy,
            graph,
            proofs,
            solver: ConditionSolver::new(policy, graph),
            allow_comments: AllowComments::read(policy),
            rules: OnceCell::new(),
            node_states: OnceCell::new(),
        }
    }

    pub fn rules(&self) -> &RuleAnalysis {
        self.rules.get_or_init(|| RuleAnalysis::new(self.policy, &self.solver))
    }

    /// Returns the lifecycle state of each node, by the node's index. Without a graph, it is empty.
    pub fn node_states(&self) -> &[StateId] {
        self.node_states.get_or_init(|| self.graph.map(find_node_states).unwrap_or_default())
    }

    /// Returns the nodes whose lifecycle state meets `test`.
    pub fn nodes_with_state(&self, test: impl Fn(StateId) -> bool) -> FixedBitSet {
        let states = self.node_states();
        let mut nodes = FixedBitSet::with_capacity(states.len());
        nodes.extend((0..states.len()).filter(|node| test(states[*node])));
        nodes
    }

    /// Returns the first of `spans` that the author can change, which is where to report a finding.
    pub fn first_editable(&self, spans: impl IntoIterator<Item = Span>) -> Option<Span> {
        spans.into_iter().find(|span| self.policy.is_editable(*span))
    }
}

/// Works out the lifecycle state of every node.
///
/// Each question to the graph is a pass over all nodes. So this asks for one bit of the state's
/// index at a time, which takes 8 passes for 256 states, and not 256.
fn find_node_states(graph: &StateGraph<'_>) -> Vec<StateId> {
    let state_count = graph.policy.states.len() as u32;
    let bit_count = state_count.next_power_of_two().ilog2();

    let mut states = vec![StateId(0); graph.len()];
    for bit in (0..bit_count).map(|position| 1 << position) {
        let states_with_bit = (0..state_count).filter(|index| index & bit != 0).map(StateId);
        for node in graph.may_hold(&state_is_one_of(states_with_bit)).ones() {
            states[node].0 |= bit;
        }
    }
    states
}

/// Describes a path from a new session on one line, as in `` `agent` sends `begin`, then … ``.
pub(super) fn describe_path(graph: &StateGraph<'_>, path: &[StateEdge]) -> String {
    let steps: Vec<String> = graph.trace(path).into_iter().map(describe_step).collect();
    steps.join(", then ")
}

fn describe_step(step: TraceStep) -> String {
    if let Some(trip) = step.trip {
        format!("`{trip}` trips")
    } else if let Some(op) = step.op {
        format!("`{}` sends `{op}`", step.role)
    } else {
        format!("`{}` calls `{}`", step.role, step.tool.unwrap_or_default())
    }
}
