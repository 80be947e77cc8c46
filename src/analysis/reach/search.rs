//! Reach from one node, or to one, with a shortest path for each answer.
//!
//! A search keeps only what it has visited, so a small reach is cheap in a large topology.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::ops::ControlFlow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Arc, Graph, Vertex, acts, node_of};
use super::{Gate, Gates, Impact};
use crate::topology::NodeId;

/// The answer to [`Graph::reach`] or [`Graph::reached_by`].
#[derive(Clone, Debug, Default)]
pub struct Reach {
    nodes: Vec<Reached>,
    places: FxHashMap<NodeId, usize>,
    trail: Vec<Step>,
    is_backward: bool,
}

/// A node at the far end of some path.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Reached {
    /// Which one.
    pub node: NodeId,
    /// The strongest effect among the paths with the mildest gate.
    pub mildest: Route,
    /// A stronger effect, which only a path through a review has.
    pub after_review: Option<Route>,
}

/// One path. [`Reach::path`] lists its nodes.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    /// What its last step does.
    pub effect: Impact,
    /// The strictest gate on it.
    pub gate: Gate,
    end: Step,
}

/// A node on a path, and the place in the trail of its neighbour towards the search's start.
#[derive(Clone, Copy, Debug)]
struct Step {
    vertex: Vertex,
    back: u32,
    /// The edge between the two.
    edge: u32,
    hops: u32,
}

impl Graph<'_> {
    /// Every node that `origin` reaches.
    pub fn reach(&self, origin: NodeId, gates: &Gates) -> Reach {
        self.reach_through(origin, |edge| gates[edge])
    }

    pub(crate) fn reach_through(&self, origin: NodeId, gate_of: impl Fn(usize) -> Gate) -> Reach {
        let mut reach = Reach::default();
        for gate in [Gate::Open, Gate::Review] {
            let mut met_review = false;
            let passes = |arc: &Arc| {
                let own = gate_of(arc.edge as usize);
                met_review |= own == Gate::Review;
                own <= gate
            };
            let mut trail = std::mem::take(&mut reach.trail);
            let _ = self.walk(origin, &mut trail, passes, |effect, end| {
                reach.record(Route { effect, gate, end });
                ControlFlow::<()>::Continue(())
            });
            reach.trail = trail;
            if !met_review {
                break;
            }
        }
        reach
    }

    /// Every node that reaches `target`.
    pub fn reached_by(&self, target: NodeId, gates: &Gates) -> Reach {
        let incoming = self.incoming();
        let mut reach = Reach { is_backward: true, ..Reach::default() };
        reach.trail.push(Step::start(target));
        for gate in [Gate::Open, Gate::Review] {
            let passes = |arc: &&Arc| gates[arc.edge as usize] <= gate;
            let mut seen = vec![false; incoming.len()];
            for effect in [Impact::Write, Impact::Influence, Impact::Read] {
                let (mut at, mut next) = (0, reach.trail.len());
                while let Some(here) = reach.trail.get(at).copied() {
                    let leads_here =
                        |arc: &&Arc| if at == 0 { arc.effect == Some(effect) } else { arc.goes_on };
                    for arc in incoming[here.vertex].iter().filter(passes).filter(leads_here) {
                        if std::mem::replace(&mut seen[arc.from as usize], true) {
                            continue;
                        }
                        let end = here.then(at, arc, arc.from);
                        reach.trail.push(end);
                        if arc.from == acts(end.node()) && end.node() != target {
                            reach.record(Route { effect, gate, end });
                        }
                    }
                    (at, next) = (next, next + 1);
                }
            }
        }
        reach
    }

    /// A shortest path from `origin` to a node, and an effect on it, that is `wanted`. Each edge
    /// looked at takes one from `effort`.
    pub(crate) fn first_path(
        &self,
        origin: NodeId,
        gate_of: impl Fn(usize) -> Gate,
        wanted: impl Fn(NodeId, Impact) -> bool,
        effort: &mut usize,
    ) -> Option<Vec<NodeId>> {
        let mut reach = Reach::default();
        let passes = |arc: &Arc| {
            *effort = effort.saturating_sub(1);
            gate_of(arc.edge as usize) != Gate::Closed
        };
        let found = self.walk(origin, &mut reach.trail, passes, |effect, end| {
            if wanted(end.node(), effect) {
                ControlFlow::Break(end)
            } else {
                ControlFlow::Continue(())
            }
        });
        Some(reach.steps(found.break_value()?, usize::MAX))
    }

    /// Up to `most` of the nodes that `origin` reaches, nearest first.
    pub(crate) fn nearest(&self, origin: NodeId, gates: &Gates, most: usize) -> Vec<NodeId> {
        let mut found = Vec::with_capacity(most);
        let passes = |arc: &Arc| gates[arc.edge as usize] != Gate::Closed;
        let _ = self.walk(origin, &mut Vec::new(), passes, |_, end| {
            if !found.contains(&end.node()) {
                found.push(end.node());
            }
            if found.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        found
    }

    /// For each node, a nearest one of the `wanted` nodes that it reaches. A node that is nearest
    /// to itself gets none.
    pub(crate) fn nearest_of(
        &self,
        wanted: impl Fn(NodeId) -> bool,
        gates: &Gates,
    ) -> Vec<Option<NodeId>> {
        let passes = |arc: &&Arc| gates[arc.edge as usize] != Gate::Closed;
        let last_steps = self.out.items.iter().filter(passes).filter(|arc| arc.effect.is_some());
        let mut queue: VecDeque<_> = last_steps
            .map(|arc| (arc.from, node_of(arc.to)))
            .filter(|(_, to)| wanted(*to))
            .collect();
        let mut nearest = vec![None; self.out.len()];
        while let Some((vertex, target)) = queue.pop_front() {
            if nearest[vertex as usize].is_none() {
                nearest[vertex as usize] = Some(target);
                let arcs = self.incoming()[vertex].iter().filter(passes).filter(|arc| arc.goes_on);
                queue.extend(arcs.map(|arc| (arc.from, target)));
            }
        }
        let of = |node| nearest[acts(node) as usize].filter(|other| *other != node);
        self.topology.ids().map(of).collect()
    }

    /// Breadth first from `origin`. `arrive` hears of each effect on another node, nearest first.
    fn walk<B>(
        &self,
        origin: NodeId,
        trail: &mut Vec<Step>,
        mut passes: impl FnMut(&Arc) -> bool,
        mut arrive: impl FnMut(Impact, Step) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let mut seen = FxHashSet::from_iter([acts(origin)]);
        let mut at = trail.len();
        trail.push(Step::start(origin));
        while let Some(here) = trail.get(at).copied() {
            for arc in self.out[here.vertex].iter().filter(|arc| passes(arc)) {
                let end = here.then(at, arc, arc.to);
                if let Some(effect) = arc.effect.filter(|_| end.node() != origin) {
                    arrive(effect, end)?;
                }
                if arc.goes_on && seen.insert(arc.to) {
                    trail.push(end);
                }
            }
            at += 1;
        }
        ControlFlow::Continue(())
    }
}

impl Reach {
    /// The nodes behind open gates and then those behind a review, each group in the order found.
    pub fn nodes(&self) -> &[Reached] {
        &self.nodes
    }

    /// The answer for one node, if there is a path.
    pub fn get(&self, node: NodeId) -> Option<&Reached> {
        self.places.get(&node).map(|place| &self.nodes[*place])
    }

    /// The nodes of one of this answer's routes, from the one that acts to the one acted on.
    pub fn path(&self, route: &Route) -> Vec<NodeId> {
        self.steps(route.end, usize::MAX)
    }

    /// The `most` nodes of a route that lie furthest from where the search began.
    pub(crate) fn far_end(&self, route: &Route, most: usize) -> Vec<NodeId> {
        self.steps(route.end, most)
    }

    /// The nodes that are reached here and not in `before`, or here more easily or more strongly.
    pub(super) fn beyond<'r>(
        &'r self,
        before: &'r Reach,
    ) -> impl Iterator<Item = (NodeId, Route)> + 'r {
        self.nodes.iter().filter_map(|reached| {
            let known = before.get(reached.node).into_iter().flat_map(Reached::routes);
            let is_new = |new: &Route| {
                !known.clone().any(|old| old.gate <= new.gate && old.effect >= new.effect)
            };
            reached.routes().filter(is_new).last().map(|route| (reached.node, route))
        })
    }

    fn steps(&self, end: Step, most: usize) -> Vec<NodeId> {
        let back = |step: &Step| (step.hops > 0).then(|| self.trail[step.back as usize]);
        let steps = std::iter::successors(Some(end), back).take(most);
        let mut path: Vec<NodeId> = steps.map(|step| step.node()).collect();
        if !self.is_backward {
            path.reverse();
        }
        path
    }

    /// Routes arrive in the order of their gates, and the first of equals is a shortest.
    fn record(&mut self, route: Route) {
        let node = route.end.node();
        match self.places.entry(node) {
            Entry::Vacant(place) => {
                place.insert(self.nodes.len());
                self.nodes.push(Reached { node, mildest: route, after_review: None });
            }
            Entry::Occupied(place) => {
                let known = &mut self.nodes[*place.get()];
                if known.routes().any(|old| old.effect >= route.effect) {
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

impl Reached {
    /// `mildest`, and then `after_review` if there is one.
    pub fn routes(&self) -> impl Iterator<Item = Route> + Clone + use<> {
        std::iter::once(self.mildest).chain(self.after_review)
    }
}

impl Route {
    /// How many edges it follows.
    pub fn hops(&self) -> usize {
        self.end.hops as usize
    }

    /// The place in the topology of the edge that lies furthest from where the search began.
    pub(crate) fn far_edge(&self) -> usize {
        self.end.edge as usize
    }
}

impl Step {
    fn start(node: NodeId) -> Self {
        Self { vertex: acts(node), back: 0, edge: 0, hops: 0 }
    }

    /// The step from this one, which is at `place` in the trail, over `arc` to `vertex`.
    fn then(self, place: usize, arc: &Arc, vertex: Vertex) -> Self {
        Self { vertex, back: place as u32, edge: arc.edge, hops: self.hops + 1 }
    }

    fn node(self) -> NodeId {
        node_of(self.vertex)
    }
}
