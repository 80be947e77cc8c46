//! The reach that a change of policy adds, for `opgate diff`.
//!
//! The old and the new policy are compared twice: by their gates in a new session, and by their
//! widest gates, which are the mildest in any state that a session can come to.

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::analysis::Analysis;
use super::blast::{MAX_PATH_NAMES, ReachedNode};
use super::gates::Gates;
use super::system::System;
use crate::engine::policy::Policy;
use crate::topology::{NodeId, Topology};

/// How many nodes the searches of one comparison may find in all.
const MAX_VISITED_NODES: usize = 1_000_000;

/// What governed nodes reach under a new policy, and did not reach under the old one.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct NewReach<'a> {
    /// Each node that is newly reached, or reached with more access or through a milder gate.
    pub gains: Vec<Gain<'a>>,
    /// Whether a limit cut the comparison short, so that there may be more gains.
    pub truncated: bool,
}

/// One node's new reach to one other node.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Gain<'a> {
    /// The name of the node that gains the reach.
    pub from: &'a str,
    /// The node that it reaches under the new policy, and how.
    #[serde(flatten)]
    pub to: ReachedNode<'a>,
    /// Whether a new session has the reach. Otherwise only some later state does.
    pub at_start: bool,
}

impl System {
    /// Compares two versions of the policy that governs this system's agents. A node that names
    /// either version as its own policy is compared too.
    pub fn new_reach<'a>(&'a self, old: &'a Policy, new: &'a Policy) -> NewReach<'a> {
        let before = Analysis::replacing(self, old, new);
        let after = Analysis::replacing(self, new, old);
        let initial = GateChange { old: before.initial_gates(), new: after.initial_gates() };
        let widest = GateChange { old: before.widest_gates(), new: after.widest_gates() };

        let mut result = NewReach::default();
        let mut budget = SearchBudget { nodes: MAX_VISITED_NODES, path_names: MAX_PATH_NAMES };
        for origin in nodes_with_milder_edges(self.topology(), [&initial, &widest]) {
            if budget.nodes == 0 {
                result.truncated = true;
                break;
            }
            let initial_gains = initial.gains_of(origin, &after, &mut budget);
            let mut later_gains = widest.gains_of(origin, &after, &mut budget);

            // A gain that a new session already has is not listed a second time.
            let key = |gain: &ReachedNode<'a>| (gain.node, gain.access, gain.gate);
            let initial_keys: FxHashSet<_> = initial_gains.iter().map(key).collect();
            later_gains.retain(|gain| !initial_keys.contains(&key(gain)));

            let from = self.topology()[origin].name();
            result.gains.extend(initial_gains.into_iter().map(|to| Gain {
                from,
                to,
                at_start: true,
            }));
            result.gains.extend(later_gains.into_iter().map(|to| Gain {
                from,
                to,
                at_start: false,
            }));
        }

        // An old policy that is too large to explore is taken as open, which could hide a gain.
        result.truncated |= before.unexplored_policy().is_some();
        result
    }
}

/// The gates of the same edges under the old policy and under the new one.
struct GateChange {
    old: Gates,
    new: Gates,
}

/// What is left of the limits of one comparison.
struct SearchBudget {
    nodes: usize,
    path_names: usize,
}

impl GateChange {
    /// Lists what `origin` reaches under the new gates beyond what it reaches under the old.
    fn gains_of<'a>(
        &self,
        origin: NodeId,
        analysis: &Analysis<'a>,
        budget: &mut SearchBudget,
    ) -> Vec<ReachedNode<'a>> {
        let old_reach = analysis.graph.reach(origin, &self.old);
        let new_reach = analysis.graph.reach(origin, &self.new);
        let gains = analysis.list_gains(&new_reach, &old_reach, budget.path_names);

        let visited_nodes = old_reach.nodes().len() + new_reach.nodes().len();
        let path_names = gains.iter().map(|gain| gain.path.len()).sum();
        budget.nodes = budget.nodes.saturating_sub(visited_nodes);
        budget.path_names = budget.path_names.saturating_sub(path_names);
        gains
    }
}

/// The nodes with an edge whose gate becomes milder, in order. All new reach begins at one of them.
fn nodes_with_milder_edges(topology: &Topology, changes: [&GateChange; 2]) -> Vec<NodeId> {
    let mut nodes = Vec::new();
    for (index, edge) in topology.edges().iter().enumerate() {
        if changes.iter().any(|change| change.new[index] < change.old[index]) {
            nodes.push(edge.from);
        }
    }
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}
