//! The reach that a change of policy adds.

use serde::Serialize;

use super::blast::PATH_NAMES;
use super::{Analysis, Gates, Governor, ReachedNode, System};
use crate::engine::policy::Policy;
use crate::topology::NodeId;

/// The nodes that the searches of one comparison may reach, in all.
const EFFORT: usize = 1_000_000;

/// What governed nodes reach under a new policy, and did not under the old.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct NewReach<'a> {
    /// Each node that is newly reached, or reached with more access or through a milder gate.
    pub gains: Vec<Gain<'a>>,
    /// Whether a limit cut the comparison short, so that there may be more.
    pub truncated: bool,
}

/// One piece of new reach.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Gain<'a> {
    /// The node that gains it.
    pub from: &'a str,
    /// What it now reaches, and how.
    #[serde(flatten)]
    pub to: ReachedNode<'a>,
    /// Whether a new session has it. Otherwise only some later state does.
    pub at_start: bool,
}

impl System {
    /// Compares two versions of the policy that governs this system's agents. A node that names
    /// either version as its own policy is compared too.
    pub fn new_reach<'a>(&'a self, old: &'a Policy, new: &'a Policy) -> NewReach<'a> {
        let before = Analysis::replacing(self, old, new);
        let after = Analysis::replacing(self, new, old);
        let at_start = |analysis: &Analysis| {
            let of_tools = analysis.governors.iter().map(Governor::first_gates);
            analysis.gates(&of_tools.collect::<Vec<_>>())
        };
        let mut found = NewReach::default();
        let (mut effort, mut names) = (EFFORT, PATH_NAMES);
        let stages =
            [(at_start(&before), at_start(&after)), (before.widest_gates(), after.widest_gates())];
        for origin in loosened(&after, &stages) {
            if effort == 0 {
                found.truncated = true;
                break;
            }
            let [first, widest] = stages.each_ref().map(|(was, is)| {
                let (was, is) = (after.graph.reach(origin, was), after.graph.reach(origin, is));
                effort = effort.saturating_sub(was.nodes().len() + is.nodes().len());
                let gained = after.gained(&is, &was, names);
                names = names.saturating_sub(gained.iter().map(|it| it.path.len()).sum());
                gained
            });
            let key = |entry: &ReachedNode<'a>| (entry.node, entry.access, entry.gate);
            let known: rustc_hash::FxHashSet<_> = first.iter().map(key).collect();
            let later = widest.into_iter().filter(|entry| !known.contains(&key(entry)));
            let from = self.topology()[origin].name();
            found.gains.extend(first.into_iter().map(|to| Gain { from, to, at_start: true }));
            found.gains.extend(later.map(|to| Gain { from, to, at_start: false }));
        }
        // An old policy too large to explore is taken as open, which could hide a gain.
        found.truncated |= before.unexplored().is_some();
        found
    }
}

/// The nodes with an edge whose gate is milder than it was. All new reach begins at one of them.
fn loosened(analysis: &Analysis, stages: &[(Gates, Gates)]) -> Vec<NodeId> {
    let edges = analysis.topology().edges().iter().enumerate();
    let milder = edges.filter(|(at, _)| stages.iter().any(|(was, is)| is[*at] < was[*at]));
    let mut nodes: Vec<NodeId> = milder.map(|(_, edge)| edge.from).collect();
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}
