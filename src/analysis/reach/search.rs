//! Reach from one node, or to one node, with a shortest path for each answer.
//!
//! All of these are breadth-first searches over petgraph's arcs. They don't use petgraph's `Bfs`,
//! which tells neither the arc by which it came to a vertex nor the arcs at which a path ends.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::gates::{Gate, Gates};
use super::graph::{Graph, Impact, ReachArc, control_vertex, is_control_vertex, node_of};
use super::routes::{Reach, Route, TrailStep};
use crate::topology::NodeId;

impl Graph<'_> {
    /// Finds every node that `origin` reaches.
    pub fn reach(&self, origin: NodeId, gates: &Gates) -> Reach {
        self.reach_through(origin, |edge| gates[edge])
    }

    /// As [`Graph::reach`], with a function from an edge's index to its gate.
    pub(super) fn reach_through(&self, origin: NodeId, gate_of: impl Fn(usize) -> Gate) -> Reach {
        let mut reach = Reach::default();
        let mut trail = Vec::new();

        // The first search takes open edges only. The second also takes edges under review, and
        // can find nothing new unless the first met such an edge.
        for strictest_gate in [Gate::Open, Gate::Review] {
            let mut met_review = false;
            let may_take = |arc: &ReachArc| {
                let gate = gate_of(arc.edge as usize);
                met_review |= gate == Gate::Review;
                gate <= strictest_gate
            };
            self.search_forward(origin, &mut trail, may_take, |impact, end| {
                reach.record(Route { impact, gate: strictest_gate, end });
                ControlFlow::Continue(())
            });
            if !met_review {
                break;
            }
        }

        reach.trail = trail;
        reach
    }

    /// Finds every node that reaches `target`.
    pub fn reached_by(&self, target: NodeId, gates: &Gates) -> Reach {
        let mut reach = Reach::backward();
        reach.trail.push(TrailStep::start(target));

        for strictest_gate in [Gate::Open, Gate::Review] {
            // A path's impact is that of its last arc, so there is one search for each impact.
            // The strongest goes first, and the later ones skip the vertices that it has visited.
            let mut visited = FixedBitSet::with_capacity(self.vertex_count());
            for impact in [Impact::Write, Impact::Influence, Impact::Read] {
                self.search_backward(&mut reach, &mut visited, gates, strictest_gate, impact);
            }
        }
        reach
    }

    /// Records in `reach` the nodes that have `impact` on the target, which is the first step of
    /// its trail, through gates that are no stricter than `strictest_gate`.
    fn search_backward(
        &self,
        reach: &mut Reach,
        visited: &mut FixedBitSet,
        gates: &Gates,
        strictest_gate: Gate,
        impact: Impact,
    ) {
        let target = reach.trail[0].node();

        // The queue is the target, and then the steps that this search adds to the trail.
        for index in std::iter::once(0).chain(reach.trail.len()..) {
            let Some(&step) = reach.trail.get(index) else { break };
            for arc in self.arcs_into(step.vertex) {
                let fits_path = if index == 0 { arc.impact == Some(impact) } else { arc.continues };
                if !fits_path || gates[arc.edge as usize] > strictest_gate {
                    continue;
                }
                let was_visited = visited.put(arc.from as usize);
                if was_visited {
                    continue;
                }

                let end = step.followed_by(index, &arc, arc.from);
                reach.trail.push(end);
                if is_control_vertex(arc.from) && end.node() != target {
                    reach.record(Route { impact, gate: strictest_gate, end });
                }
            }
        }
    }

    /// Finds a shortest path from `origin` whose last node and impact satisfy `is_wanted`.
    ///
    /// The search takes one from `arc_budget` for each arc that it looks at. It runs to its end
    /// even if the budget reaches zero, so `None` always means that there is no such path.
    pub(crate) fn shortest_path(
        &self,
        origin: NodeId,
        gate_of: impl Fn(usize) -> Gate,
        is_wanted: impl Fn(NodeId, Impact) -> bool,
        arc_budget: &mut usize,
    ) -> Option<Vec<NodeId>> {
        let mut reach = Reach::default();
        let may_take = |arc: &ReachArc| {
            *arc_budget = arc_budget.saturating_sub(1);
            gate_of(arc.edge as usize) != Gate::Closed
        };
        let end = self.search_forward(origin, &mut reach.trail, may_take, |impact, end| {
            if is_wanted(end.node(), impact) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        Some(reach.trace_back(end, usize::MAX))
    }

    /// Finds up to `max_nodes` of the nodes that `origin` reaches, nearest first.
    pub(crate) fn nearest_reached(
        &self,
        origin: NodeId,
        gates: &Gates,
        max_nodes: usize,
    ) -> Vec<NodeId> {
        let mut found = Vec::with_capacity(max_nodes);
        let may_take = |arc: &ReachArc| gates.is_passable(arc.edge);
        self.search_forward(origin, &mut Vec::new(), may_take, |_, end| {
            if !found.contains(&end.node()) {
                found.push(end.node());
            }
            if found.len() < max_nodes { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        found
    }

    /// Finds, for each node, the nearest target that it reaches. A node that is its own nearest
    /// target gets `None`, as does one that reaches no target.
    pub(crate) fn nearest_targets(
        &self,
        is_target: impl Fn(NodeId) -> bool,
        gates: &Gates,
    ) -> Vec<Option<NodeId>> {
        // One backward search starts from all targets at once. The queue holds a vertex, and the
        // target that it leads to.
        let mut queue = VecDeque::new();
        for arc in self.all_arcs() {
            if gates.is_passable(arc.edge) && arc.impact.is_some() && is_target(node_of(arc.to)) {
                queue.push_back((arc.from, node_of(arc.to)));
            }
        }

        let mut nearest = vec![None; self.vertex_count()];
        while let Some((vertex, target)) = queue.pop_front() {
            if nearest[vertex as usize].is_some() {
                continue;
            }
            nearest[vertex as usize] = Some(target);
            for arc in self.arcs_into(vertex) {
                if arc.continues && gates.is_passable(arc.edge) {
                    queue.push_back((arc.from, target));
                }
            }
        }

        let nearest_other =
            |node| nearest[control_vertex(node) as usize].filter(|&target| target != node);
        self.topology.ids().map(nearest_other).collect()
    }

    /// Searches from `origin` over the arcs that `may_take` allows, and appends its steps to
    /// `trail`. It calls `on_impact` for each impact on another node, nearest first. If that stops
    /// the search, the step at which it did so is returned.
    ///
    /// The visited vertices are kept in a hash set, so a small reach is cheap in a large topology.
    fn search_forward(
        &self,
        origin: NodeId,
        trail: &mut Vec<TrailStep>,
        mut may_take: impl FnMut(&ReachArc) -> bool,
        mut on_impact: impl FnMut(Impact, TrailStep) -> ControlFlow<()>,
    ) -> Option<TrailStep> {
        let mut visited = FxHashSet::from_iter([control_vertex(origin)]);

        // The part of the trail from `index` on is the search's queue.
        let mut index = trail.len();
        trail.push(TrailStep::start(origin));
        while let Some(&step) = trail.get(index) {
            for arc in self.arcs_from(step.vertex) {
                if !may_take(&arc) {
                    continue;
                }
                let end = step.followed_by(index, &arc, arc.to);
                if let Some(impact) = arc.impact
                    && end.node() != origin
                    && on_impact(impact, end).is_break()
                {
                    return Some(end);
                }
                if arc.continues && visited.insert(arc.to) {
                    trail.push(end);
                }
            }
            index += 1;
        }
        None
    }
}
