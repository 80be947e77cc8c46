//! The result of a search: the nodes that it found, and the routes to each of them.
//!
//! A search records its *trail*, a list of steps in which each step names the one before it. A
//! [`Route`] holds only its last step, so all routes together take no more memory than the trail.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::gates::Gate;
use super::graph::{Impact, ReachArc, Vertex, control_vertex, node_of};
use crate::topology::NodeId;

/// The answer of [`Graph::reach`](super::Graph::reach) or
/// [`Graph::reached_by`](super::Graph::reached_by).
#[derive(Clone, Debug, Default)]
pub struct Reach {
    nodes: Vec<NodeRoutes>,
    /// The index in `nodes` of each node that was found.
    node_indexes: FxHashMap<NodeId, usize>,
    pub(super) trail: Vec<TrailStep>,
    direction: SearchDirection,
}

/// A node that a search found, with its one or two best routes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct NodeRoutes {
    /// The node that was found.
    pub node: NodeId,
    /// The route with the strongest impact, among those with the mildest gate.
    pub mildest: Route,
    /// A route with a stronger impact than `mildest`, which passes through a review.
    pub after_review: Option<Route>,
}

/// One path between two nodes. [`Reach::path`] lists its nodes.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    /// What the path's first node can do to its last.
    pub impact: Impact,
    /// The strictest gate on the path.
    pub gate: Gate,
    /// The step that lies furthest from where the search began.
    pub(super) end: TrailStep,
}

/// A search's arrival at one vertex.
#[derive(Clone, Copy, Debug)]
pub(super) struct TrailStep {
    pub vertex: Vertex,
    /// The index in the trail of the step before this one. It means nothing if `hops` is 0.
    previous: u32,
    /// The index of the topology's edge between the two steps.
    edge: u32,
    /// How many steps lie between the start of the search and this one.
    hops: u32,
}

/// Whether a search follows arcs or goes against them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum SearchDirection {
    #[default]
    Forward,
    Backward,
}

impl Reach {
    /// An empty answer for a search that goes against the arcs.
    pub(super) fn backward() -> Self {
        Self { direction: SearchDirection::Backward, ..Self::default() }
    }

    /// The nodes behind open gates and then those behind a review, each group in the order found.
    pub fn nodes(&self) -> &[NodeRoutes] {
        &self.nodes
    }

    /// The routes of `node`, if the search found it.
    pub fn get(&self, node: NodeId) -> Option<&NodeRoutes> {
        self.node_indexes.get(&node).map(|&index| &self.nodes[index])
    }

    /// The nodes of one of this answer's routes, from the one that acts to the one acted on.
    pub fn path(&self, route: &Route) -> Vec<NodeId> {
        self.trace_back(route.end, usize::MAX)
    }

    /// Follows the trail back from `end` for at most `max_nodes` nodes, and returns them in the
    /// same order as [`Reach::path`].
    pub(super) fn trace_back(&self, end: TrailStep, max_nodes: usize) -> Vec<NodeId> {
        let mut path = Vec::new();
        let mut step = end;
        while path.len() < max_nodes {
            path.push(step.node());
            if step.hops == 0 {
                break;
            }
            step = self.trail[step.previous as usize];
        }

        if self.direction == SearchDirection::Forward {
            path.reverse();
        }
        path
    }

    /// The nodes that this answer reaches and `before` does not, or reaches through a milder gate
    /// or with a stronger impact. Each comes with its strongest such route.
    pub(super) fn gains_over<'r>(
        &'r self,
        before: &'r Reach,
    ) -> impl Iterator<Item = (NodeId, Route)> + 'r {
        self.nodes.iter().filter_map(|found| {
            let old_routes = before.get(found.node).into_iter().flat_map(NodeRoutes::routes);
            let is_gain = |new: &Route| {
                !old_routes.clone().any(|old| old.gate <= new.gate && old.impact >= new.impact)
            };
            let strongest_gain = found.routes().filter(is_gain).last()?;
            Some((found.node, strongest_gain))
        })
    }

    /// Keeps `route` unless an earlier route to its node has as strong an impact.
    ///
    /// Routes must arrive in the order of their gates, and the shortest first among equals.
    pub(super) fn record(&mut self, route: Route) {
        let node = route.end.node();
        match self.node_indexes.entry(node) {
            Entry::Vacant(entry) => {
                entry.insert(self.nodes.len());
                self.nodes.push(NodeRoutes { node, mildest: route, after_review: None });
            }
            Entry::Occupied(entry) => {
                let known = &mut self.nodes[*entry.get()];
                if known.routes().any(|old| old.impact >= route.impact) {
                    return;
                }
                if route.gate == known.mildest.gate {
                    known.mildest = route;
                } else {
                    known.after_review = Some(route);
                }
            }
        }
    }
}

impl NodeRoutes {
    /// Yields `mildest`, and then `after_review` if there is one.
    pub fn routes(&self) -> impl Iterator<Item = Route> + Clone + use<> {
        std::iter::once(self.mildest).chain(self.after_review)
    }
}

impl Route {
    /// How many edges the route follows.
    pub fn hops(&self) -> usize {
        self.end.hops as usize
    }

    /// The index in the topology of the edge that lies furthest from where the search began.
    pub(super) fn far_edge(&self) -> usize {
        self.end.edge as usize
    }
}

impl TrailStep {
    /// The first step of a search from `node`.
    pub fn start(node: NodeId) -> Self {
        Self { vertex: control_vertex(node), previous: 0, edge: 0, hops: 0 }
    }

    /// The step that crosses `arc` to `vertex` from this step, which is at `index` in the trail.
    pub fn followed_by(self, index: usize, arc: &ReachArc, vertex: Vertex) -> Self {
        Self { vertex, previous: index as u32, edge: arc.edge, hops: self.hops + 1 }
    }

    pub fn node(self) -> NodeId {
        node_of(self.vertex)
    }
}
