//! Choke points: the nodes without which at least half of a reach is lost.
//!
//! A vertex *dominates* another if every path from the origin to the other passes through it. So
//! what is lost without a vertex is exactly what the vertex dominates, and petgraph's dominator
//! tree gives that for all vertices at once (Cooper, Harvey and Kennedy, 2001).
//!
//! But to remove a node is to remove both its control and its content vertex, and two vertices
//! together can cut off what neither dominates. [`OriginGraph`] arranges that one vertex stands for
//! the whole node wherever it can. It can't for a *split* node, whose two vertices paths enter
//! separately, such as an agent that is influenced by one path and written by another.
//!
//! The loss of a split node is found by removing the node and searching again. To save searches,
//! nodes are removed in groups. No member loses more than its whole group does, so a group that
//! loses too little is dismissed at once, and any other is halved (best-first branch and bound).
//! Both methods give exact losses. Only a vast graph of split nodes can use up the searches, and
//! the list may then lack a split node.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fixedbitset::FixedBitSet;
use petgraph::algo::dominators;
use petgraph::csr::Csr;
use petgraph::visit::{Bfs, Dfs, Walker};

use super::gates::Gates;
use super::graph::{
    Graph, Impact, ReachArc, Vertex, content_vertex, control_vertex, csr_from_pairs,
    is_control_vertex, node_of, vertex_number,
};
use crate::topology::NodeId;

const MAX_CHOKE_POINTS: usize = 5;

/// In a graph that is deeper than this, removing groups is tried before dominators. petgraph's
/// algorithm takes quadratic time on some deep graphs, such as a long two-way ring, or a long chain
/// whose nodes all write to one log. The depth is only a hint, and does not catch every such graph.
const SHALLOW_DEPTH: u32 = 256;

/// The searches that such a try may use. They are enough to halve a million nodes five times over.
const QUICK_SEARCHES: usize = 256;

/// Bounds the arcs that the searches for split nodes visit, which could be quadratic in number.
const MAX_ARC_VISITS: usize = 50_000_000;

/// A node without which at least half of a reach is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChokePoint {
    /// The node that the paths pass through.
    pub node: NodeId,
    /// How many nodes are lost without it, itself included if it is reached.
    pub cuts: usize,
}

impl Graph<'_> {
    /// Finds up to five choke points of the reach of `origin`. The greatest comes first, and equals
    /// keep the order of the topology. A node that cuts off only itself is not a choke point.
    pub fn choke_points(&self, origin: NodeId, gates: &Gates) -> Vec<ChokePoint> {
        let graph = OriginGraph::new(self, origin, gates);
        let reach_size = graph.count_reached_without(&[]);
        let search = ChokeSearch { graph, reach_size, min_loss: reach_size.div_ceil(2).max(2) };

        // Most wide reaches have no choke point, which one search shows faster than dominators.
        let mut suspects = search.graph.nodes_that_may_lose(search.min_loss);
        if suspects.is_empty() {
            return Vec::new();
        }

        if search.graph.depth > SHALLOW_DEPTH {
            let result = search.rank(Vec::new(), suspects.clone(), QUICK_SEARCHES);
            if result.is_complete {
                return result.points;
            }
        }

        let measured = search.graph.losses_by_dominators().collect();
        suspects.retain(|node| search.graph.split_nodes.contains(node.index()));
        let max_searches = MAX_ARC_VISITS / search.graph.csr.edge_count().max(1);
        search.rank(measured, suspects, max_searches.max(QUICK_SEARCHES)).points
    }
}

/// The search for the choke points of one origin.
struct ChokeSearch {
    graph: OriginGraph,
    reach_size: usize,
    /// The fewest nodes that a choke point must cut off.
    min_loss: usize,
}

struct RankedChokePoints {
    points: Vec<ChokePoint>,
    /// False if the searches ran out. Each loss is still exact, but a choke point may be missing.
    is_complete: bool,
}

impl ChokeSearch {
    /// Picks the greatest choke points among the nodes whose loss is `measured` and those whose
    /// loss is still `unmeasured`. It searches the graph about `max_searches` times at most.
    fn rank(
        &self,
        measured: Vec<(NodeId, usize)>,
        unmeasured: Vec<NodeId>,
        max_searches: usize,
    ) -> RankedChokePoints {
        let mut candidates = BinaryHeap::new();
        for (node, loss) in measured.into_iter().filter(|(_, loss)| *loss >= self.min_loss) {
            candidates.push(ChokeCandidate::new(vec![node], loss));
        }
        if !unmeasured.is_empty() {
            candidates.push(self.measure_group(unmeasured));
        }

        // When a single node is on top of the heap, no node that remains can lose more.
        let mut result = RankedChokePoints { points: Vec::new(), is_complete: true };
        let mut searches = 0;
        while result.points.len() < MAX_CHOKE_POINTS
            && let Some(ChokeCandidate { loss, nodes: Reverse(nodes), .. }) = candidates.pop()
            && loss >= self.min_loss
        {
            if let [node] = nodes[..] {
                result.points.push(ChokePoint { node, cuts: loss });
            } else if searches >= max_searches {
                result.is_complete = false;
            } else {
                // Nodes at one distance from the origin often cut the graph together though none
                // does alone. They are neighbours in the list, so each half takes every other node.
                for start in [0, 1] {
                    let half = nodes[start..].iter().copied().step_by(2).collect();
                    candidates.push(self.measure_group(half));
                    searches += 1;
                }
            }
        }
        result
    }

    fn measure_group(&self, nodes: Vec<NodeId>) -> ChokeCandidate {
        let loss = self.reach_size - self.graph.count_reached_without(&nodes);
        ChokeCandidate::new(nodes, loss)
    }
}

/// A node, or a group of nodes, that may be or hold a choke point.
///
/// The fields are in the order in which candidates are compared. Of equal losses, groups come
/// first, so that all nodes with that loss are known before the earliest of them is taken.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ChokeCandidate {
    /// How many nodes are out of reach without all of `nodes`.
    loss: usize,
    is_group: bool,
    nodes: Reverse<Vec<NodeId>>,
}

impl ChokeCandidate {
    fn new(nodes: Vec<NodeId>, loss: usize) -> Self {
        Self { loss, is_group: nodes.len() > 1, nodes: Reverse(nodes) }
    }
}

/// The part of a [`Graph`] that one origin can get to, in a form that suits dominators.
///
/// It differs from the graph in two ways:
///
/// - Each node has a third vertex, its *goal*, which no arc leaves. A node is in the reach exactly
///   when there is a path to its goal, whether that path controls the node or only reads it.
/// - A node that only writes enter has its content vertex behind its control vertex, since a write
///   gives both. The control vertex then stands for the whole node.
struct OriginGraph {
    csr: Csr,
    root: Vertex,
    /// The goal of the first node. The goals come after all control and content vertices.
    first_goal: Vertex,
    /// The nodes, other than the origin, that a path can pass through, nearest first.
    inner_nodes: Vec<NodeId>,
    /// The indexes of the nodes that no single vertex stands for.
    split_nodes: FixedBitSet,
    /// The length of the longest of the shortest paths from the origin.
    depth: u32,
}

impl OriginGraph {
    fn new(graph: &Graph<'_>, origin: NodeId, gates: &Gates) -> Self {
        let root = control_vertex(origin);
        let node_count = graph.topology.nodes().len();

        // Collect the arcs that paths from the origin can take, and each vertex's distance.
        let mut arcs = Vec::new();
        let mut inner_nodes = Vec::new();
        let mut listed = FixedBitSet::with_capacity(node_count);
        listed.insert(origin.index());
        let mut distances = vec![None; graph.vertex_count()];
        let mut depth = 0;
        let continuing_arcs = graph.continuing_arcs(gates);
        for vertex in Bfs::new(&continuing_arcs, root.into()).iter(&continuing_arcs) {
            let vertex = vertex_number(vertex);
            depth = *distances[vertex as usize].get_or_insert(0);
            let was_listed = listed.put(node_of(vertex).index());
            if !was_listed {
                inner_nodes.push(node_of(vertex));
            }
            for arc in graph.arcs_from(vertex).filter(|arc| gates.is_passable(arc.edge)) {
                if arc.continues {
                    distances[arc.to as usize].get_or_insert(depth + 1);
                }
                arcs.push(arc);
            }
        }

        // The origin counts as split, since paths start with its control but not its content.
        let mut split_nodes = FixedBitSet::with_capacity(node_count);
        split_nodes.insert(origin.index());
        let is_entered = |vertex: Vertex| distances[vertex as usize].is_some();
        for arc in arcs.iter().filter(|arc| arc.continues && !is_from_write_edge(arc)) {
            let node = node_of(arc.to);
            if is_entered(control_vertex(node)) && is_entered(content_vertex(node)) {
                split_nodes.insert(node.index());
            }
        }

        // The origin is not in its own reach, so nothing leads to its goal.
        let first_goal = graph.vertex_count() as Vertex;
        let goal = |node: NodeId| first_goal + node.index() as Vertex;
        let mut pairs = Vec::with_capacity(arcs.len() + inner_nodes.len());
        for arc in &arcs {
            let node = node_of(arc.to);
            let writes_content = is_from_write_edge(arc) && !is_control_vertex(arc.to);
            if writes_content && !split_nodes.contains(node.index()) {
                pairs.push((control_vertex(node), arc.to));
            } else if arc.continues {
                pairs.push((arc.from, arc.to));
            } else if node != origin {
                pairs.push((arc.from, goal(node)));
            }
        }
        for &node in inner_nodes.iter().filter(|&&node| is_entered(control_vertex(node))) {
            pairs.push((control_vertex(node), goal(node)));
        }

        let csr = csr_from_pairs(pairs, graph.vertex_count() + node_count);
        Self { csr, root, first_goal, inner_nodes, split_nodes, depth }
    }

    /// The inner nodes, except those that are seen to cut off fewer than `min_loss` nodes.
    ///
    /// A breadth-first search picks one path to each goal. A goal is lost without a node only if
    /// that path passes through the node, so the number of such paths bounds the node's loss.
    fn nodes_that_may_lose(&self, min_loss: usize) -> Vec<NodeId> {
        let order: Vec<Vertex> = Bfs::new(&self.csr, self.root).iter(&self.csr).collect();
        let mut parents: Vec<Option<Vertex>> = vec![None; self.csr.node_count()];
        for &vertex in &order {
            for &successor in self.csr.neighbors_slice(vertex) {
                if successor != self.root {
                    parents[successor as usize].get_or_insert(vertex);
                }
            }
        }

        let paths = self.count_goals_below(&order, |vertex| parents[vertex as usize]);
        let max_loss = |node: NodeId| {
            // The node itself may be lost too, though the path to its goal avoids both vertices.
            paths[control_vertex(node) as usize] + paths[content_vertex(node) as usize] + 1
        };
        self.inner_nodes.iter().copied().filter(|&node| max_loss(node) >= min_loss).collect()
    }

    /// Counts the goals at or below each vertex of a tree. `order` must list each vertex after its
    /// parent, so that in reverse a count is complete before it is added to the parent's.
    fn count_goals_below(
        &self,
        order: &[Vertex],
        parent_of: impl Fn(Vertex) -> Option<Vertex>,
    ) -> Vec<usize> {
        let mut counts = vec![0; self.csr.node_count()];
        for &vertex in order.iter().rev() {
            if self.is_goal(vertex) {
                counts[vertex as usize] = 1;
            }
            if let Some(parent) = parent_of(vertex) {
                counts[parent as usize] += counts[vertex as usize];
            }
        }
        counts
    }

    /// How many nodes are lost without each inner node that is not split.
    fn losses_by_dominators(&self) -> impl Iterator<Item = (NodeId, usize)> {
        let tree = dominators::simple_fast(&self.csr, self.root);

        // A breadth-first search meets each vertex after its dominators.
        let order: Vec<Vertex> = Bfs::new(&self.csr, self.root).iter(&self.csr).collect();
        let dominated_goals =
            self.count_goals_below(&order, |vertex| tree.immediate_dominator(vertex));

        let whole_nodes =
            self.inner_nodes.iter().filter(|node| !self.split_nodes.contains(node.index()));
        whole_nodes.map(move |&node| {
            let control = control_vertex(node);
            let loss = match tree.immediate_dominator(self.goal(node)) {
                // The node is a secret that passes influence on, and is not itself reached.
                None => dominated_goals[content_vertex(node) as usize],
                Some(dominator) if dominator == control => dominated_goals[control as usize],
                // A path that avoids the control vertex reads the node, which is lost too.
                Some(_) => dominated_goals[control as usize] + 1,
            };
            (node, loss)
        })
    }

    /// Counts the nodes that are still reached when `removed` are taken away.
    fn count_reached_without(&self, removed: &[NodeId]) -> usize {
        // The search does not enter a vertex that it takes to be discovered already.
        let mut search = Dfs::new(&self.csr, self.root);
        for &node in removed {
            for vertex in [control_vertex(node), content_vertex(node), self.goal(node)] {
                search.discovered.insert(vertex as usize);
            }
        }
        search.iter(&self.csr).filter(|&vertex| self.is_goal(vertex)).count()
    }

    fn goal(&self, node: NodeId) -> Vertex {
        self.first_goal + node.index() as Vertex
    }

    fn is_goal(&self, vertex: Vertex) -> bool {
        vertex >= self.first_goal
    }
}

/// Whether `arc` is one of the two that a `write` edge gives.
fn is_from_write_edge(arc: &ReachArc) -> bool {
    match arc.impact {
        Some(impact) => impact == Impact::Write,
        None => is_control_vertex(arc.from),
    }
}
