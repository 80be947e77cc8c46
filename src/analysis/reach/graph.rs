//! The rules of reach, written once, as the arcs of a plain graph.
//!
//! Each node has two vertices. To arrive at the first is to *act* as the node, with all its edges.
//! To arrive at the second is to *feed* it, and so to influence the agents that read it. Everything
//! else in this module's neighbours is ordinary reachability over these arcs.

use std::ops::Index;
use std::sync::OnceLock;

use super::Impact;
use crate::topology::{Access, Kind, NodeId, Topology};

/// A topology, prepared for questions about reach under any [`Gates`](super::Gates).
#[derive(Debug)]
pub struct Graph<'t> {
    pub(super) topology: &'t Topology,
    pub(super) out: Lists<Arc>,
    into: OnceLock<Lists<Arc>>,
}

pub(crate) type Vertex = u32;

/// One step along an edge of the topology, or against a `read` edge.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Arc {
    pub from: Vertex,
    pub to: Vertex,
    pub edge: u32,
    /// What the step does to the node of `to`.
    pub effect: Option<Impact>,
    /// Whether a path goes on from `to`.
    pub goes_on: bool,
}

impl<'t> Graph<'t> {
    /// Takes time and room in proportion to the topology.
    pub fn new(topology: &'t Topology) -> Self {
        let kinds: Vec<Kind> = topology.nodes().iter().map(|node| node.kind).collect();
        let kind = |node: NodeId| kinds[node.index()];
        let mut is_heeded = vec![false; kinds.len()];
        for edge in topology.edges().iter().filter(|edge| edge.access == Access::Read) {
            is_heeded[edge.to.index()] |= matches!(kind(edge.from), Kind::Agent | Kind::Secret);
        }

        let mut arcs = Vec::with_capacity(topology.edges().len());
        for (index, edge) in topology.edges().iter().enumerate() {
            let (user, used) = (edge.from, edge.to);
            let mut add = |from, to, effect, goes_on| {
                arcs.push(Arc { from, to, edge: index as u32, effect, goes_on });
            };
            if edge.access == Access::Write {
                add(acts(user), acts(used), Some(Impact::Write), true);
                if is_heeded[used.index()] {
                    add(acts(user), feeds(used), None, true);
                }
                continue;
            }
            add(acts(user), acts(used), Some(Impact::Read), kind(used) == Kind::Secret);
            match kind(user) {
                Kind::Agent => add(feeds(used), acts(user), Some(Impact::Influence), true),
                // Whoever holds the secret reads what the secret reads.
                Kind::Secret => add(feeds(used), feeds(user), None, true),
                _ => {}
            }
        }
        let out = Lists::new(2 * kinds.len(), arcs.iter().map(|arc| (arc.from, *arc)));
        Self { topology, out, into: OnceLock::new() }
    }

    /// Every arc, in the order of the vertices that they leave.
    pub(crate) fn arcs(&self) -> &[Arc] {
        &self.out.items
    }

    /// The arcs that end at each vertex.
    pub(super) fn incoming(&self) -> &Lists<Arc> {
        let arcs = self.out.items.iter().map(|arc| (arc.to, *arc));
        self.into.get_or_init(|| Lists::new(self.out.len(), arcs))
    }
}

pub(super) fn acts(node: NodeId) -> Vertex {
    2 * node.index() as Vertex
}

fn feeds(node: NodeId) -> Vertex {
    acts(node) + 1
}

pub(super) fn node_of(vertex: Vertex) -> NodeId {
    NodeId::new(vertex as usize / 2)
}

/// A list for each of the numbers below some bound, all in one allocation.
#[derive(Debug)]
pub(super) struct Lists<T> {
    starts: Vec<u32>,
    pub items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// A counting sort, so each list keeps the order of `entries`.
    pub fn new(lists: usize, entries: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0; lists + 2];
        entries.clone().for_each(|(list, _)| starts[list as usize + 2] += 1);
        for list in 2..starts.len() {
            starts[list] += starts[list - 1];
        }
        let mut items = vec![T::default(); starts[lists + 1] as usize];
        entries.for_each(|(list, item)| {
            let next = &mut starts[list as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        starts.pop();
        Self { starts, items }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }
}

impl<T> Index<u32> for Lists<T> {
    type Output = [T];

    fn index(&self, list: u32) -> &[T] {
        let list = list as usize;
        &self.items[self.starts[list] as usize..self.starts[list + 1] as usize]
    }
}
