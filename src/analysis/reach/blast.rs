//! The three answers of a [`Scene`]: what a node reaches ([`Blast`]), who reaches a node
//! ([`Exposure`]), and which nodes reach most ([`Ranking`]).
//!
//! The answers give nodes by name, and serialise as the JSON of `opgate blast`. An agent's *own
//! moves* are the ops, calls and trips that it can bring about without a trusted role.

use std::cmp::Reverse;

use serde::Serialize;

use super::analysis::Analysis;
use super::gates::{Gate, Gates};
use super::graph::Impact;
use super::routes::{Reach, Route};
use super::scene::{Scene, ToolOpening};
use crate::topology::{KillLevel, NodeId, NodeKind};

/// How many names the paths of one list may hold in all. Without a limit, the paths along a chain
/// would grow with the square of its length.
pub(super) const MAX_PATH_NAMES: usize = 4_000_000;

/// How many of the nodes that a node reaches are named in a ranking.
const MAX_NEAREST_NODES: usize = 3;

/// What one node reaches, now and in the states that its session could come to.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Blast<'a> {
    /// The name of the node that was asked about.
    pub node: &'a str,
    /// Each node that it reaches, by the path with the mildest gate.
    pub reach: Vec<ReachedNode<'a>>,
    /// What it reaches, or reaches with more access, only if a person approves a call.
    pub after_approval: Vec<ReachedNode<'a>>,
    /// What it reaches besides, or more easily, after agents' own moves.
    pub after_own_moves: Vec<ReachedNode<'a>>,
    /// Those moves, for the first ten tools that they open.
    pub own_moves: Vec<ToolOpening<'a>>,
    /// What is left after each op of its policy that isolates or stops it.
    pub once_stopped: Vec<ReachAfterStop<'a>>,
    /// The nodes without which at least half of the reach is lost, the greatest first.
    pub choke_points: Vec<NamedChokePoint<'a>>,
    /// The nodes that the removals take out of its reach. Only a scenario with removals has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_off: Option<Vec<&'a str>>,
    /// What the answer takes for granted.
    pub assumptions: Vec<String>,
}

/// A node that a search found, with the path between it and the node that was asked about.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReachedNode<'a> {
    /// The name of the node that the search found.
    pub node: &'a str,
    /// What the path's first node can do to its last.
    pub access: Impact,
    /// The strictest gate on the path.
    pub gate: Gate,
    /// A shortest such path. A very large answer keeps only the end at which `node` lies.
    pub path: Vec<&'a str>,
    /// How many edges the whole path has.
    pub hops: usize,
    /// The tool of the path's edge at `node`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<&'a str>,
    /// How that edge is known to exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<&'a str>,
    /// The kind of `node`.
    pub kind: NodeKind,
    /// Whether `node` lies outside the organisation.
    pub external: bool,
    /// The tags of `node`.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub tags: &'a [String],
    /// The index in the topology of the path's edge at `node`.
    #[serde(skip)]
    edge: usize,
}

/// What a node still reaches after a kill op.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReachAfterStop<'a> {
    /// The kill level that the op provides.
    pub level: KillLevel,
    /// The name of the op.
    pub op: &'a str,
    /// What the op leaves within reach, whatever moves the node then makes.
    pub reach: Vec<ReachedNode<'a>>,
}

/// A [`ChokePoint`](super::ChokePoint) that gives its node by name.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NamedChokePoint<'a> {
    /// The name of the node.
    pub node: &'a str,
    /// How many nodes are out of reach without it.
    pub cuts: usize,
}

/// Who reaches one node.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Exposure<'a> {
    /// The name of the node that was asked about.
    pub to: &'a str,
    /// Each node that reaches it, by the path with the mildest gate.
    pub reached_by: Vec<ReachedNode<'a>>,
    /// Who reaches it, or reaches it with more access, only if a person approves a call.
    pub after_approval: Vec<ReachedNode<'a>>,
    /// Who reaches it besides, or more easily, after agents' own moves.
    pub after_own_moves: Vec<ReachedNode<'a>>,
    /// What the answer takes for granted.
    pub assumptions: Vec<String>,
}

/// Every node, widest reach first.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ranking<'a> {
    /// One entry for each node. Nodes with equal counts keep the order of the topology.
    pub nodes: Vec<Rank<'a>>,
    /// What the answer takes for granted.
    pub assumptions: Vec<String>,
}

/// One node's entry in a [`Ranking`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rank<'a> {
    /// The name of the node.
    pub node: &'a str,
    /// How many nodes it reaches, with or without an approval.
    pub reach_count: u32,
    /// The kind of the node.
    pub kind: NodeKind,
    /// The nearest three of the nodes that it reaches.
    pub nearest: Vec<&'a str>,
}

impl<'a> Scene<'a> {
    /// Finds what `origin` reaches now. This is [`Blast::reach`] without the rest of the answer.
    pub fn reach(&self, origin: NodeId) -> Vec<ReachedNode<'a>> {
        self.analysis.list_mildest(&self.analysis.graph.reach(origin, &self.gates))
    }

    /// Finds what `origin` reaches, now and in the states that its session could come to.
    pub fn blast(&self, origin: NodeId) -> Blast<'a> {
        let analysis = self.analysis;
        let graph = &analysis.graph;
        let topology = analysis.topology();
        let reach = graph.reach(origin, &self.gates);

        let later_gates = self.gates_after_own_moves();
        let later_reach = graph.reach(origin, &later_gates);
        let after_own_moves = analysis.list_gains(&later_reach, &reach, MAX_PATH_NAMES);
        let gained_edges = after_own_moves.iter().map(|gained| gained.edge);
        let own_moves = self.tool_openings(gained_edges, &later_gates);

        let once_stopped = [KillLevel::Isolate, KillLevel::HardStop]
            .into_iter()
            .filter_map(|level| self.reach_after_kill(origin, level, &later_gates))
            .collect();

        let choke_points = graph
            .choke_points(origin, &self.gates)
            .into_iter()
            .map(|point| NamedChokePoint { node: topology[point.node].name(), cuts: point.cuts })
            .collect();

        let cut_off = self.gates_before_removal.as_ref().map(|gates| {
            let reach_before = graph.reach(origin, gates);
            let nodes_before = reach_before.nodes().iter().map(|found| found.node);
            analysis.node_names(nodes_before.filter(|&node| reach.get(node).is_none()))
        });

        Blast {
            node: topology[origin].name(),
            reach: analysis.list_mildest(&reach),
            after_approval: analysis.list_reviewed(&reach),
            after_own_moves,
            own_moves,
            once_stopped,
            choke_points,
            cut_off,
            assumptions: self.assumptions(),
        }
    }

    /// Finds who reaches `target`.
    pub fn exposure(&self, target: NodeId) -> Exposure<'a> {
        let analysis = self.analysis;
        let now = analysis.graph.reached_by(target, &self.gates);
        let later = analysis.graph.reached_by(target, &self.gates_after_own_moves());
        Exposure {
            to: analysis.topology()[target].name(),
            reached_by: analysis.list_mildest(&now),
            after_approval: analysis.list_reviewed(&now),
            after_own_moves: analysis.list_gains(&later, &now, MAX_PATH_NAMES),
            assumptions: self.assumptions(),
        }
    }

    /// Counts how many nodes each node reaches.
    pub fn ranking(&self) -> Ranking<'a> {
        let graph = &self.analysis.graph;
        let topology = graph.topology;

        let mut nodes = Vec::with_capacity(topology.nodes().len());
        for (id, reach_count) in topology.ids().zip(graph.counts(&self.gates)) {
            let nearest =
                graph.nearest_reached(id, &self.gates, MAX_NEAREST_NODES.min(reach_count as usize));
            nodes.push(Rank {
                node: topology[id].name(),
                reach_count,
                kind: topology[id].kind,
                nearest: self.analysis.node_names(nearest),
            });
        }

        nodes.sort_by_key(|rank| Reverse(rank.reach_count));
        Ranking { nodes, assumptions: self.assumptions() }
    }

    /// Finds what `origin` still reaches after an op that provides `level`, if its policy has one.
    /// The op stops only `origin`, so the edges of all other nodes have `later_gates`.
    fn reach_after_kill(
        &self,
        origin: NodeId,
        level: KillLevel,
        later_gates: &Gates,
    ) -> Option<ReachAfterStop<'a>> {
        let (op, tool_gates) = self.gates_after_kill(origin, level)?;
        let gate_of = self.analysis.override_gates(later_gates, origin, &tool_gates);
        let remaining = self.analysis.graph.reach_through(origin, |edge| {
            if self.is_removed(edge) { Gate::Closed } else { gate_of(edge) }
        });
        Some(ReachAfterStop { level, op, reach: self.analysis.list_mildest(&remaining) })
    }
}

impl<'a> Analysis<'a> {
    /// Lists each node of `reach` with its mildest route.
    fn list_mildest(&self, reach: &Reach) -> Vec<ReachedNode<'a>> {
        let routes = reach.nodes().iter().map(|found| (found.node, found.mildest));
        self.list_routes(reach, routes, MAX_PATH_NAMES)
    }

    /// Lists the nodes of `reach` that have a route through a review, each with that route.
    fn list_reviewed(&self, reach: &Reach) -> Vec<ReachedNode<'a>> {
        let routes = reach.nodes().iter().filter_map(|found| {
            let reviewed = found.routes().find(|route| route.gate == Gate::Review)?;
            Some((found.node, reviewed))
        });
        self.list_routes(reach, routes, MAX_PATH_NAMES)
    }

    /// Lists what `reach` has beyond `before`, with about `max_names` names in all paths at most.
    pub(super) fn list_gains(
        &self,
        reach: &Reach,
        before: &Reach,
        max_names: usize,
    ) -> Vec<ReachedNode<'a>> {
        self.list_routes(reach, reach.gains_over(before), max_names)
    }

    fn list_routes(
        &self,
        reach: &Reach,
        routes: impl Iterator<Item = (NodeId, Route)>,
        max_names: usize,
    ) -> Vec<ReachedNode<'a>> {
        let topology = self.topology();
        // Each path gets an equal share of the names, and always keeps both ends of its far edge.
        let max_path_length = (max_names / reach.nodes().len().max(1)).max(2);

        let describe = |(id, route): (NodeId, Route)| {
            let node = &topology[id];
            let edge = &topology.edges()[route.far_edge()];
            ReachedNode {
                node: node.name(),
                access: route.impact,
                gate: route.gate,
                path: self.node_names(reach.trace_back(route.end, max_path_length)),
                hops: route.hops(),
                tool: edge.tool.as_deref(),
                evidence: edge.evidence.as_deref(),
                kind: node.kind,
                external: node.external,
                tags: &node.tags,
                edge: route.far_edge(),
            }
        };
        routes.map(describe).collect()
    }
}
