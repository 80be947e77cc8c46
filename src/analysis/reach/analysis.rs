//! Which policy judges each edge of a system.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Gate, Gates, Governor, Graph, System};
use crate::engine::policy::Policy;
use crate::topology::{Kind, NodeId, Topology, listed};

/// A system under a policy, which governs the agents that name none of their own.
pub struct Analysis<'a> {
    pub(crate) graph: Graph<'a>,
    /// One for each distinct policy that governs a node.
    pub(crate) governors: Vec<Governor<'a>>,
    governed_by: Vec<Option<u32>>,
    /// For each edge that a policy judges, the governor and the place among its tools.
    pub(super) judged_by: Vec<Option<(u32, u32)>>,
}

impl<'a> Analysis<'a> {
    /// Takes time and room in proportion to the topology.
    pub fn new(system: &'a System, policy: &'a Policy) -> Self {
        Self::replacing(system, policy, policy)
    }

    /// As [`Analysis::new`], with `policy` also in the place of `replaced` wherever a node names it.
    pub(super) fn replacing(system: &'a System, policy: &'a Policy, replaced: &Policy) -> Self {
        let topology = system.topology();
        let mut governors: Vec<Governor> = Vec::new();
        let mut enrol = |name: Option<&str>| {
            let named = name.and_then(|name| system.named(name));
            let own = named.filter(|named| !is_same(named, replaced)).unwrap_or(policy);
            let own = system.enforcing(own)?;
            let known = governors.iter().position(|other| is_same(other.policy, own));
            Some(known.unwrap_or_else(|| {
                governors.push(Governor::new(own));
                governors.len() - 1
            }) as u32)
        };
        let mut enrolled = FxHashMap::default();
        let governed_by: Vec<Option<u32>> = (topology.nodes().iter())
            .map(|node| match node.policy.as_deref() {
                None if node.kind != Kind::Agent => None,
                name => *enrolled.entry(name).or_insert_with(|| enrol(name)),
            })
            .collect();

        let mut places = FxHashMap::default();
        let judged_by = (topology.edges().iter())
            .map(|edge| {
                let (tool, governor) = (edge.tool.as_deref()?, governed_by[edge.from.index()]?);
                let tools = &mut governors[governor as usize].tools;
                let place = places.entry((governor, tool)).or_insert_with(|| {
                    tools.push(tool);
                    tools.len() as u32 - 1
                });
                Some((governor, *place))
            })
            .collect();
        Self { graph: Graph::new(topology), governors, governed_by, judged_by }
    }

    /// The same, exploring no policy past so many states.
    pub(crate) fn with_max_states(mut self, max_states: usize) -> Self {
        self.governors.iter_mut().for_each(|governor| governor.max_states = max_states);
        self
    }

    /// The system's nodes and edges.
    pub fn topology(&self) -> &'a Topology {
        self.graph.topology
    }

    /// The place in `governors` of the policy that governs `node`.
    pub(crate) fn governor_of(&self, node: NodeId) -> Option<usize> {
        self.governed_by[node.index()].map(|place| place as usize)
    }

    /// The gate of every edge, from the gates of each governor's tools.
    pub(crate) fn gates(&self, of_tools: &[Vec<Gate>]) -> Gates {
        let gate = |(governor, tool): (u32, u32)| of_tools[governor as usize][tool as usize];
        Gates(self.judged_by.iter().map(|judge| judge.map_or(Gate::Open, gate)).collect())
    }

    /// The mildest gate that each edge has in any state that its node's session can come to.
    pub(crate) fn widest_gates(&self) -> Gates {
        self.gates(&self.governors.iter().map(Governor::widest_gates).collect::<Vec<_>>())
    }

    /// `gates`, but with `origin` alone in another session, which gives its tools the gates `own`.
    pub(crate) fn with_own<'g>(
        &'g self,
        gates: &'g Gates,
        origin: NodeId,
        own: &'g [Gate],
    ) -> impl Fn(usize) -> Gate + 'g {
        let edges = self.topology().edges();
        move |edge| match self.judged_by[edge] {
            Some((_, tool)) if edges[edge].from == origin => own[tool as usize],
            _ => gates[edge],
        }
    }

    /// Why [`Analysis::widest_gates`] may be too wide: a policy's tools are taken as open.
    pub(crate) fn unexplored(&self) -> Option<String> {
        let why = |it: &Governor| Some(format!("in {}, {}", it.name(), it.unexplored()?));
        self.governors.iter().find_map(why)
    }

    pub(crate) fn names(&self, nodes: impl IntoIterator<Item = NodeId>) -> Vec<&'a str> {
        let topology = self.topology();
        nodes.into_iter().map(|node| topology[node].name()).collect()
    }

    /// What every answer takes for granted. `when` says in which states the tools were judged.
    pub(crate) fn assumptions(&self, when: &str) -> Vec<String> {
        let topology = self.topology();
        let mut all = vec!["The topology lists every edge that there is.".to_owned()];
        for (place, governor) in self.governors.iter().enumerate() {
            let (name, declared) = (governor.name(), &governor.policy.names.tools);
            if governor.tools.is_empty() {
                let nodes = topology.ids().filter(|node| self.governor_of(*node) == Some(place));
                let nodes = listed(self.names(nodes)).unwrap_or_default();
                all.push(format!("{name} governs {nodes}, but gates no edge: none names a tool."));
                continue;
            }
            all.push(format!("{name} is enforced on tool calls; they are judged {when}."));
            let strange = governor.tools.iter().filter(|tool| !declared.contains_key(**tool));
            if let Some(tools) = listed(strange.copied()).filter(|_| !declared.is_empty()) {
                all.push(format!(
                    "These tools are spelt right, though {name} lacks them: {tools}."
                ));
            }
        }
        let unjudged = (topology.edges().iter().zip(&self.judged_by))
            .filter(|(edge, judge)| edge.tool.is_some() && judge.is_none())
            .map(|(edge, _)| edge.from);
        if let Some(nodes) = listed(self.names(unjudged.collect::<BTreeSet<_>>())) {
            all.push(format!(
                "These are no agents and name no policy, so their tools are open: {nodes}."
            ));
        }
        all.extend(topology.assumptions.iter().cloned());
        all
    }
}

/// Whether two policies were compiled from the same texts, under whatever names.
fn is_same(one: &Policy, other: &Policy) -> bool {
    one.sources.iter().map(|it| &it.text).eq(other.sources.iter().map(|it| &it.text))
}
