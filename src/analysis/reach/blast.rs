//! The answers of `opgate blast`: what a node reaches, who reaches it, and who reaches most.

use std::cmp::Reverse;

use serde::Serialize;

use super::{Analysis, Gate, Impact, Reach, Route, Scene};
use crate::analysis::explore::TraceStep;
use crate::topology::{Kind, Level, NodeId};

/// The names that the paths of one list may hold. The paths of a chain grow with its square.
pub(super) const PATH_NAMES: usize = 4_000_000;
const NEAREST: usize = 3;

/// What one node reaches, now and in the states that its session could come to.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Blast<'a> {
    /// The node asked about.
    pub node: &'a str,
    /// Each node that it reaches, by the path with the mildest gate.
    pub reach: Vec<ReachedNode<'a>>,
    /// What it reaches, or reaches with more access, only if a person approves a call.
    pub after_approval: Vec<ReachedNode<'a>>,
    /// What it reaches besides, or more easily, after moves that agents can make alone.
    pub after_own_moves: Vec<ReachedNode<'a>>,
    /// Those moves, for the first ten tools that they open.
    pub own_moves: Vec<Opening<'a>>,
    /// What is left after each op of its policy that isolates or stops it.
    pub once_stopped: Vec<ReachAfterStop<'a>>,
    /// The nodes without which at least half of the reach is lost, the greatest first.
    pub choke_points: Vec<Choke<'a>>,
    /// What it would reach but for the removed nodes and edges, if any were removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_off: Option<Vec<&'a str>>,
    /// What the answer takes for granted.
    pub assumptions: Vec<String>,
}

/// A node at the far end of a path.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReachedNode<'a> {
    /// Which one.
    pub node: &'a str,
    /// What the path's first node can do to its last.
    pub access: Impact,
    /// The strictest gate on the path.
    pub gate: Gate,
    /// A shortest such path. In a vast answer, only the end of it at which `node` lies.
    pub path: Vec<&'a str>,
    /// How many edges the whole path has.
    pub hops: usize,
    /// The tool of the path's edge at `node`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<&'a str>,
    /// How that edge is known to exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<&'a str>,
    /// What `node` is.
    pub kind: Kind,
    /// Whether it lies outside the organisation.
    pub external: bool,
    /// Its labels.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub tags: &'a [String],
    #[serde(skip)]
    edge: usize,
}

/// How an agent can open a tool by itself.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Opening<'a> {
    /// Which one.
    pub tool: &'a str,
    /// The fewest moves that do it.
    pub moves: Vec<TraceStep>,
}

/// What a node still reaches after a kill op.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReachAfterStop<'a> {
    /// What the op provides.
    pub level: Level,
    /// The op.
    pub op: &'a str,
    /// What it leaves within reach, whatever moves the node then makes.
    pub reach: Vec<ReachedNode<'a>>,
}

/// A [`ChokePoint`](super::ChokePoint), by name.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Choke<'a> {
    /// Which node.
    pub node: &'a str,
    /// How many nodes are out of reach without it.
    pub cuts: usize,
}

/// Who reaches one node.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Exposure<'a> {
    /// The node asked about.
    pub to: &'a str,
    /// Each node that reaches it, by the path with the mildest gate.
    pub reached_by: Vec<ReachedNode<'a>>,
    /// Who reaches it, or reaches it with more access, only if a person approves a call.
    pub after_approval: Vec<ReachedNode<'a>>,
    /// Who reaches it besides, or more easily, after moves that agents can make alone.
    pub after_own_moves: Vec<ReachedNode<'a>>,
    /// What the answer takes for granted.
    pub assumptions: Vec<String>,
}

/// Every node, widest reach first.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ranking<'a> {
    /// Equals keep the order of the topology.
    pub nodes: Vec<Rank<'a>>,
    /// What the answer takes for granted.
    pub assumptions: Vec<String>,
}

/// One node's reach, as a number.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rank<'a> {
    /// Which one.
    pub node: &'a str,
    /// How many nodes it reaches, with or without an approval.
    pub reach_count: u32,
    /// What it is.
    pub kind: Kind,
    /// The nearest three of them.
    pub nearest: Vec<&'a str>,
}

impl<'a> Scene<'a> {
    /// What `origin` reaches now: [`Blast::reach`] alone.
    pub fn reach(&self, origin: NodeId) -> Vec<ReachedNode<'a>> {
        self.analysis.mildest(&self.analysis.graph.reach(origin, &self.gates))
    }

    /// What `origin` reaches, now and later.
    pub fn blast(&self, origin: NodeId) -> Blast<'a> {
        let (analysis, graph) = (self.analysis, &self.analysis.graph);
        let now = graph.reach(origin, &self.gates);
        let later = self.after_own_moves();
        let cut_off = self.whole.as_ref().map(|gates| {
            let before = graph.reach(origin, gates);
            let nodes = before.nodes().iter().map(|reached| reached.node);
            analysis.names(nodes.filter(|node| now.get(*node).is_none()))
        });
        let choke = |point: super::ChokePoint| Choke {
            node: graph.topology[point.node].name(),
            cuts: point.cuts,
        };
        let stopped = |level| {
            let (op, own) = self.after_kill(origin, level)?;
            let gate = analysis.with_own(&later, origin, &own);
            let left = graph.reach_through(origin, |edge| self.unless_removed(edge, gate(edge)));
            Some(ReachAfterStop { level, op, reach: analysis.mildest(&left) })
        };
        let after_own_moves = analysis.gained(&graph.reach(origin, &later), &now, PATH_NAMES);
        Blast {
            node: graph.topology[origin].name(),
            reach: analysis.mildest(&now),
            after_approval: analysis.reviewed(&now),
            own_moves: self.openings(after_own_moves.iter().map(|entry| entry.edge), &later),
            after_own_moves,
            once_stopped: [Level::Isolate, Level::HardStop]
                .into_iter()
                .filter_map(stopped)
                .collect(),
            choke_points: graph.choke_points(origin, &self.gates).into_iter().map(choke).collect(),
            cut_off,
            assumptions: self.assumptions(),
        }
    }

    /// Who reaches `target`.
    pub fn exposure(&self, target: NodeId) -> Exposure<'a> {
        let (analysis, graph) = (self.analysis, &self.analysis.graph);
        let now = graph.reached_by(target, &self.gates);
        let later = graph.reached_by(target, &self.after_own_moves());
        Exposure {
            to: graph.topology[target].name(),
            reached_by: analysis.mildest(&now),
            after_approval: analysis.reviewed(&now),
            after_own_moves: analysis.gained(&later, &now, PATH_NAMES),
            assumptions: self.assumptions(),
        }
    }

    /// How much each node reaches.
    pub fn ranking(&self) -> Ranking<'a> {
        let graph = &self.analysis.graph;
        let rank = |(id, reach_count): (NodeId, u32)| Rank {
            node: graph.topology[id].name(),
            reach_count,
            kind: graph.topology[id].kind,
            nearest: self.analysis.names(graph.nearest(
                id,
                &self.gates,
                NEAREST.min(reach_count as usize),
            )),
        };
        let mut nodes: Vec<_> =
            graph.topology.ids().zip(graph.counts(&self.gates)).map(rank).collect();
        nodes.sort_by_key(|rank| Reverse(rank.reach_count));
        Ranking { nodes, assumptions: self.assumptions() }
    }
}

impl<'a> Analysis<'a> {
    fn mildest(&self, reach: &Reach) -> Vec<ReachedNode<'a>> {
        self.entries(
            reach,
            reach.nodes().iter().map(|reached| (reached.node, reached.mildest)),
            PATH_NAMES,
        )
    }

    fn reviewed(&self, reach: &Reach) -> Vec<ReachedNode<'a>> {
        let routes = reach.nodes().iter().filter_map(|reached| {
            Some((reached.node, reached.routes().find(|route| route.gate == Gate::Review)?))
        });
        self.entries(reach, routes, PATH_NAMES)
    }

    /// The paths hold about `names` names in all, or fewer.
    pub(super) fn gained(
        &self,
        reach: &Reach,
        before: &Reach,
        names: usize,
    ) -> Vec<ReachedNode<'a>> {
        self.entries(reach, reach.beyond(before), names)
    }

    fn entries(
        &self,
        reach: &Reach,
        routes: impl Iterator<Item = (NodeId, Route)>,
        names: usize,
    ) -> Vec<ReachedNode<'a>> {
        let topology = self.topology();
        let longest = (names / reach.nodes().len().max(1)).max(2);
        let entry = |(id, route): (NodeId, Route)| {
            let (node, edge) = (&topology[id], &topology.edges()[route.far_edge()]);
            ReachedNode {
                node: node.name(),
                access: route.effect,
                gate: route.gate,
                path: self.names(reach.far_end(&route, longest)),
                hops: route.hops(),
                tool: edge.tool.as_deref(),
                evidence: edge.evidence.as_deref(),
                kind: node.kind,
                external: node.external,
                tags: &node.tags,
                edge: route.far_edge(),
            }
        };
        routes.map(entry).collect()
    }
}
