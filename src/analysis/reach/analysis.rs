//! Which policy judges each edge of a system.
//!
//! A policy *governs* a node if the node names it, or if the node is an agent that names none and
//! the policy is the one under analysis. An edge is judged by a policy if the edge goes through a
//! tool and starts at a governed node. Every other edge is always open.
//!
//! Many edges share one tool, so gates are worked out once for each tool of each policy (*tool
//! gates*), and then copied to the edges.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::gates::{Gate, Gates};
use super::graph::Graph;
use super::policy_gates::{PolicyGates, UnexploredPolicy};
use super::scenario::ScenarioError;
use super::system::System;
use crate::base::diagnostic::closest_name;
use crate::engine::policy::Policy;
use crate::topology::{Node, NodeId, NodeKind, Topology, summarize_names};

/// A system under a policy, which governs the agents that name no policy of their own.
pub struct Analysis<'a> {
    pub(crate) graph: Graph<'a>,
    /// One entry for each distinct policy that governs a node.
    pub(crate) policies: Vec<PolicyGates<'a>>,
    /// For each node, the index in `policies` of the policy that governs it.
    node_policies: Vec<Option<u32>>,
    /// For each edge, its tool, if a policy judges the edge.
    pub(super) edge_tools: Vec<Option<ToolIndex>>,
}

/// Identifies one tool of one policy of an [`Analysis`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ToolIndex {
    /// The index of the policy in [`Analysis::policies`].
    pub policy: u32,
    /// The index of the tool in [`PolicyGates::tools`].
    pub tool: u32,
}

impl<'a> Analysis<'a> {
    /// Puts `system` under `policy`. No state of any policy is explored until an answer needs it.
    pub fn new(system: &'a System, policy: &'a Policy) -> Self {
        Self::replacing(system, policy, policy)
    }

    /// As [`Analysis::new`], but `policy` also governs the nodes that name the policy `replaced`.
    pub(super) fn replacing(system: &'a System, policy: &'a Policy, replaced: &Policy) -> Self {
        let topology = system.topology();
        let mut policies = Vec::new();

        // Many nodes have the same `policy` key, or none, so each key is resolved only once.
        let mut index_by_key = FxHashMap::default();
        let mut node_policies = Vec::with_capacity(topology.nodes().len());
        for node in topology.nodes() {
            let key = node.policy.as_deref();
            if key.is_none() && node.kind != NodeKind::Agent {
                node_policies.push(None);
                continue;
            }
            let index = index_by_key.entry(key).or_insert_with(|| {
                let chosen = match key.and_then(|name| system.policy_named(name)) {
                    Some(named) if !named.has_same_texts(replaced) => named,
                    _ => policy,
                };
                Some(find_or_add_policy(&mut policies, system.enforced_policy(chosen)?))
            });
            node_policies.push(*index);
        }

        let edge_tools = index_tools(topology, &node_policies, &mut policies);
        Self { graph: Graph::new(topology), policies, node_policies, edge_tools }
    }

    /// Limits how many states of each policy are explored.
    pub(crate) fn with_max_states(mut self, max_states: usize) -> Self {
        for policy in &mut self.policies {
            policy.max_states = max_states;
        }
        self
    }

    /// The system's nodes and edges.
    pub fn topology(&self) -> &'a Topology {
        self.graph.topology
    }

    /// Finds the node with this name.
    ///
    /// # Errors
    /// Fails if there is no such node, with the name that may have been meant.
    pub fn node(&self, name: &str) -> Result<NodeId, ScenarioError> {
        if let Some(node) = self.topology().find(name) {
            return Ok(node);
        }

        let known_names = self.topology().nodes().iter().map(Node::name);
        let hint = match closest_name(name, known_names.clone()) {
            Some(similar) => format!("did you mean `{similar}`?"),
            None => {
                format!("the topology has {}", summarize_names(known_names).unwrap_or_default())
            }
        };
        Err(ScenarioError::UnknownNode { name: name.to_owned(), hint })
    }

    /// The name of each of `nodes`.
    pub(crate) fn node_names(&self, nodes: impl IntoIterator<Item = NodeId>) -> Vec<&'a str> {
        let topology = self.topology();
        nodes.into_iter().map(|node| topology[node].name()).collect()
    }

    /// The index in `policies` of the policy that governs `node`.
    pub(crate) fn policy_index_of(&self, node: NodeId) -> Option<usize> {
        self.node_policies[node.index()].map(|index| index as usize)
    }

    /// Gives each edge the gate of its tool. `tool_gates` has one list for each policy.
    pub(super) fn edge_gates(&self, tool_gates: &[Vec<Gate>]) -> Gates {
        let gates = self.edge_tools.iter().map(|edge_tool| match edge_tool {
            Some(index) => tool_gates[index.policy as usize][index.tool as usize],
            None => Gate::Open,
        });
        Gates(gates.collect())
    }

    /// The gate that each edge has while its node's session is new.
    pub(super) fn initial_gates(&self) -> Gates {
        let tool_gates: Vec<_> = self.policies.iter().map(PolicyGates::initial_gates).collect();
        self.edge_gates(&tool_gates)
    }

    /// The mildest gate that each edge has in any state that its node's session can come to.
    pub(crate) fn widest_gates(&self) -> Gates {
        let tool_gates: Vec<_> = self.policies.iter().map(PolicyGates::widest_gates).collect();
        self.edge_gates(&tool_gates)
    }

    /// Returns a function from an edge's index to its gate, for the case that the session of
    /// `origin` alone is in another state. The tools of `origin` have `origin_tool_gates`, and all
    /// other edges keep `gates`.
    pub(crate) fn override_gates<'g>(
        &'g self,
        gates: &'g Gates,
        origin: NodeId,
        origin_tool_gates: &'g [Gate],
    ) -> impl Fn(usize) -> Gate + 'g {
        let edges = self.topology().edges();
        move |edge| match self.edge_tools[edge] {
            Some(index) if edges[edge].from == origin => origin_tool_gates[index.tool as usize],
            _ => gates[edge],
        }
    }

    /// The first policy that has too many states to explore. Its tools are taken as open, so
    /// [`Analysis::widest_gates`] may be too wide.
    pub(crate) fn unexplored_policy(&self) -> Option<UnexploredPolicy> {
        self.policies.iter().find_map(PolicyGates::unexplored)
    }

    /// What every answer takes for granted. `when` says in which states the tools were judged.
    pub(crate) fn assumptions(&self, when: &str) -> Vec<String> {
        let topology = self.topology();
        let mut assumptions = vec!["The topology lists every edge that there is.".to_owned()];

        for (index, gates) in self.policies.iter().enumerate() {
            let name = gates.policy_name();
            if gates.tools.is_empty() {
                let governed = topology.ids().filter(|&id| self.policy_index_of(id) == Some(index));
                let nodes = summarize_names(self.node_names(governed)).unwrap_or_default();
                assumptions
                    .push(format!("{name} governs {nodes}, but gates no edge: none names a tool."));
                continue;
            }
            assumptions.push(format!("{name} is enforced on tool calls; they are judged {when}."));

            // A policy that declares no tools at all gives no ground to suspect a misspelling.
            let declared = &gates.policy.names.tools;
            let undeclared =
                gates.tools.iter().copied().filter(|&tool| !declared.contains_key(tool));
            if !declared.is_empty()
                && let Some(tools) = summarize_names(undeclared)
            {
                assumptions.push(format!(
                    "These tools are spelt right, though {name} lacks them: {tools}."
                ));
            }
        }

        let mut ungoverned_callers = BTreeSet::new();
        for (edge, edge_tool) in topology.edges().iter().zip(&self.edge_tools) {
            if edge.tool.is_some() && edge_tool.is_none() {
                ungoverned_callers.insert(edge.from);
            }
        }
        if let Some(nodes) = summarize_names(self.node_names(ungoverned_callers)) {
            assumptions.push(format!(
                "These are no agents and name no policy, so their tools are open: {nodes}."
            ));
        }

        assumptions.extend(topology.assumptions.iter().cloned());
        assumptions
    }
}

/// Returns the index of `policy` in `policies`, to which it is added if it is new.
fn find_or_add_policy<'a>(policies: &mut Vec<PolicyGates<'a>>, policy: &'a Policy) -> u32 {
    if let Some(index) = policies.iter().position(|known| known.policy.has_same_texts(policy)) {
        return index as u32;
    }
    policies.push(PolicyGates::new(policy));
    policies.len() as u32 - 1
}

/// Adds the tool of each judged edge to the tools of its policy, and returns each edge's tool.
fn index_tools<'a>(
    topology: &'a Topology,
    node_policies: &[Option<u32>],
    policies: &mut [PolicyGates<'a>],
) -> Vec<Option<ToolIndex>> {
    let mut known_tools = FxHashMap::default();
    let edge_tools = topology.edges().iter().map(|edge| {
        let name = edge.tool.as_deref()?;
        let policy = node_policies[edge.from.index()]?;
        let tool = *known_tools.entry((policy, name)).or_insert_with(|| {
            let tools = &mut policies[policy as usize].tools;
            tools.push(name);
            tools.len() as u32 - 1
        });
        Some(ToolIndex { policy, tool })
    });
    edge_tools.collect()
}
