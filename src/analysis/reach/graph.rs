//! The rules of reach, written once, as the arcs of a petgraph graph.
//!
//! A topology has *nodes* and *edges*. To avoid confusion, the graph that is built from it has
//! *vertices* and *arcs*. Each node has two vertices:
//!
//! - A path that arrives at the node's **control vertex** can act as the node, with all its edges.
//! - A path that arrives at its **content vertex** can change what the node holds, and so
//!   influences the agents that read the node.
//!
//! Each edge gives one or two arcs:
//!
//! | Edge | Arc | Impact | Does the path continue? |
//! |---|---|---|---|
//! | `a` writes `b` | control of `a` → control of `b` | write | yes |
//! | … and an agent or secret reads `b` | control of `a` → content of `b` | none | yes |
//! | `a` reads `b` | control of `a` → control of `b` | read | only if `b` is a secret |
//! | … and `a` is an agent | content of `b` → control of `a` | influence | yes |
//! | … and `a` is a secret | content of `b` → content of `a` | none | yes |
//!
//! A secret's edges are the access that it grants to whoever reads it. An edge also has a *gate*,
//! which says whether the policy lets calls along it.
//!
//! Every search in the neighbouring modules is then ordinary reachability over these arcs.

use std::fmt;

use petgraph::Direction;
use petgraph::csr::Csr;
use petgraph::graph::{DiGraph, EdgeReference, NodeIndex};
use petgraph::visit::{EdgeFiltered, EdgeRef};
use serde::Serialize;

use super::gates::Gates;
use crate::topology::{Access, NodeId, NodeKind, Topology};

/// A topology, prepared for questions about reach under any [`Gates`].
#[derive(Debug)]
pub struct Graph<'t> {
    pub(super) topology: &'t Topology,
    /// The vertices and arcs. This is a `DiGraph` and not the more compact `Csr`, which can neither
    /// hold two arcs between the same vertices nor keep arcs in the order of their declarations.
    digraph: ArcGraph,
}

/// What one node can do to another. The variants are ordered from weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Impact {
    /// See what the other node holds.
    Read,
    /// Write something that the other node, an agent, reads.
    Influence,
    /// Change the other node.
    Write,
}

/// The number of a vertex. Node `n` has the control vertex `2n` and the content vertex `2n + 1`.
pub(crate) type Vertex = u32;

/// One step of a path: along an edge of the topology, or against a `read` edge.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ReachArc {
    pub from: Vertex,
    pub to: Vertex,
    /// The index of the topology's edge that gives this arc, and whose gate applies to it.
    pub edge: u32,
    /// What the step does to the node of `to`.
    pub impact: Option<Impact>,
    /// Whether a path may continue from `to`.
    pub continues: bool,
}

/// The fields of a [`ReachArc`] other than its two ends, which petgraph stores itself.
#[derive(Clone, Copy, Debug)]
pub(super) struct ArcWeight {
    edge: u32,
    impact: Option<Impact>,
    continues: bool,
}

type ArcGraph = DiGraph<(), ArcWeight, Vertex>;

impl<'t> Graph<'t> {
    /// Builds the graph, in memory that is proportional to the size of the topology.
    pub fn new(topology: &'t Topology) -> Self {
        let mut arcs = arcs_of(topology);
        arcs.sort_by_key(|arc| arc.from);

        let vertex_count = 2 * topology.nodes().len();
        let mut digraph = ArcGraph::with_capacity(vertex_count, arcs.len());
        for _ in 0..vertex_count {
            digraph.add_node(());
        }

        // petgraph lists the arcs of a vertex newest first. Adding them in reverse makes searches
        // meet them in the order of the topology, which decides between equally short paths. The
        // sort above puts the arcs that leave one vertex side by side in memory.
        for arc in arcs.iter().rev() {
            let weight = ArcWeight { edge: arc.edge, impact: arc.impact, continues: arc.continues };
            digraph.add_edge(arc.from.into(), arc.to.into(), weight);
        }
        Self { topology, digraph }
    }

    /// Every arc, in the order of the vertices that the arcs leave.
    pub(crate) fn all_arcs(&self) -> impl Iterator<Item = ReachArc> {
        self.digraph.edge_references().rev().map(ReachArc::from_reference)
    }

    pub(super) fn vertex_count(&self) -> usize {
        self.digraph.node_count()
    }

    /// The arcs that leave `vertex`, in the order of the topology's edges.
    pub(super) fn arcs_from(&self, vertex: Vertex) -> impl Iterator<Item = ReachArc> {
        self.digraph.edges(vertex.into()).map(ReachArc::from_reference)
    }

    /// The arcs that end at `vertex`, in the order of the vertices that they leave.
    pub(super) fn arcs_into(&self, vertex: Vertex) -> impl Iterator<Item = ReachArc> {
        let arcs = self.digraph.edges_directed(vertex.into(), Direction::Incoming);
        arcs.map(ReachArc::from_reference)
    }

    /// A view for petgraph's algorithms, with only the arcs that a path can take and continue from.
    pub(super) fn continuing_arcs<'g>(
        &'g self,
        gates: &'g Gates,
    ) -> EdgeFiltered<&'g ArcGraph, impl Fn(EdgeReference<'g, ArcWeight>) -> bool> {
        EdgeFiltered::from_fn(&self.digraph, |arc| {
            arc.weight().continues && gates.is_passable(arc.weight().edge)
        })
    }
}

/// Applies the table in the module's documentation to each edge, in order.
fn arcs_of(topology: &Topology) -> Vec<ReachArc> {
    // Nodes are large, so their kinds are copied to where random access is cheap.
    let kinds: Vec<NodeKind> = topology.nodes().iter().map(|node| node.kind).collect();

    // A node's content vertex leads somewhere only if an agent or a secret reads the node.
    let mut content_matters = vec![false; kinds.len()];
    for edge in topology.edges().iter().filter(|edge| edge.access == Access::Read) {
        if matches!(kinds[edge.from.index()], NodeKind::Agent | NodeKind::Secret) {
            content_matters[edge.to.index()] = true;
        }
    }

    let mut arcs = Vec::with_capacity(topology.edges().len());
    for (index, edge) in (0..).zip(topology.edges()) {
        let arc = |from, to, impact| ReachArc { from, to, edge: index, impact, continues: true };
        let from_control = control_vertex(edge.from);
        let to_control = control_vertex(edge.to);
        let to_content = content_vertex(edge.to);

        match edge.access {
            Access::Write => {
                arcs.push(arc(from_control, to_control, Some(Impact::Write)));
                if content_matters[edge.to.index()] {
                    arcs.push(arc(from_control, to_content, None));
                }
            }
            Access::Read => {
                let reads_secret = kinds[edge.to.index()] == NodeKind::Secret;
                arcs.push(ReachArc {
                    continues: reads_secret,
                    ..arc(from_control, to_control, Some(Impact::Read))
                });
                match kinds[edge.from.index()] {
                    NodeKind::Agent => {
                        arcs.push(arc(to_content, from_control, Some(Impact::Influence)))
                    }
                    // Whoever holds the secret reads what the secret reads.
                    NodeKind::Secret => arcs.push(arc(to_content, content_vertex(edge.from), None)),
                    _ => {}
                }
            }
        }
    }
    arcs
}

impl ReachArc {
    fn from_reference(arc: EdgeReference<'_, ArcWeight>) -> Self {
        let weight = arc.weight();
        Self {
            from: vertex_number(arc.source()),
            to: vertex_number(arc.target()),
            edge: weight.edge,
            impact: weight.impact,
            continues: weight.continues,
        }
    }
}

impl fmt::Display for Impact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub(super) fn control_vertex(node: NodeId) -> Vertex {
    2 * node.index() as Vertex
}

pub(super) fn content_vertex(node: NodeId) -> Vertex {
    control_vertex(node) + 1
}

pub(super) fn is_control_vertex(vertex: Vertex) -> bool {
    vertex.is_multiple_of(2)
}

/// The node that `vertex` belongs to.
pub(super) fn node_of(vertex: Vertex) -> NodeId {
    NodeId::new(vertex as usize / 2)
}

pub(super) fn vertex_number(index: NodeIndex<Vertex>) -> Vertex {
    index.index() as Vertex
}

/// Builds a graph in compressed sparse row form from `(from, to)` pairs, in any order and with any
/// repeats. Every number below `min_size` is in the graph, even if no pair names it.
pub(super) fn csr_from_pairs(mut pairs: Vec<(u32, u32)>, min_size: usize) -> Csr {
    // One comparison of 64 bits is much faster than two of 32.
    pairs.sort_unstable_by_key(|&(from, to)| u64::from(from) << 32 | u64::from(to));
    pairs.dedup();

    #[expect(clippy::expect_used, reason = "the pairs have just been sorted and made unique")]
    let mut csr = Csr::from_sorted_edges(&pairs).expect("the pairs are sorted");
    while csr.node_count() < min_size {
        csr.add_node(());
    }
    csr
}
