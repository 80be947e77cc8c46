//! The nodes through which most of a reach passes.
//!
//! A node that cuts off half of a reach lies on half of the paths of any one search. That names the
//! few candidates, and a search without each gives its exact figure.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use super::graph::{Arc, Graph, node_of};
use super::search::Step;
use super::{Gate, Gates};
use crate::topology::NodeId;

const MOST_POINTS: usize = 5;
/// Only a reach that is both vast and deep has more candidates than this many steps can try.
const EFFORT: usize = 50_000_000;

/// A node without which at least half of a reach is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChokePoint {
    /// Which one.
    pub node: NodeId,
    /// How many nodes are lost, itself included if it is reached.
    pub cuts: usize,
}

impl Graph<'_> {
    /// Up to five choke points of the reach of `origin`, the greatest first. A node that cuts off
    /// only itself is none.
    pub fn choke_points(&self, origin: NodeId, gates: &Gates) -> Vec<ChokePoint> {
        let (trail, ends) = self.paths_without(origin, None, gates);
        let mut below = vec![0; trail.len()];
        let mut on_paths = vec![0; self.topology.nodes().len()];
        for end in &ends {
            below[end.back as usize] += 1;
            on_paths[end.node().index()] += 1;
        }
        for (at, step) in trail.iter().enumerate().skip(1).rev() {
            below[step.back as usize] += below[at];
            on_paths[step.node().index()] += below[at];
        }

        let is_most = |cuts: usize| cuts > 1 && 2 * cuts >= ends.len();
        let others = self.topology.ids().filter(|node| *node != origin);
        let mut candidates: Vec<_> =
            others.filter(|node| is_most(on_paths[node.index()])).collect();
        candidates.sort_by_key(|node| Reverse(on_paths[node.index()]));
        candidates.truncate(MOST_POINTS.max(EFFORT / self.out.items.len().max(1)));

        let mut points: Vec<ChokePoint> = Vec::new();
        for node in candidates {
            if points.get(MOST_POINTS - 1).is_some_and(|least| least.cuts >= on_paths[node.index()])
            {
                break;
            }
            let cuts = ends.len() - self.paths_without(origin, Some(node), gates).1.len();
            if is_most(cuts) {
                points.push(ChokePoint { node, cuts });
                points.sort_by_key(|point| Reverse(point.cuts));
            }
        }
        points.truncate(MOST_POINTS);
        points
    }

    /// A search's trail, and the last step of one path to each node that it reaches.
    fn paths_without(
        &self,
        origin: NodeId,
        removed: Option<NodeId>,
        gates: &Gates,
    ) -> (Vec<Step>, Vec<Step>) {
        let (mut trail, mut ends) = (Vec::new(), Vec::new());
        let mut is_reached = vec![false; self.topology.nodes().len()];
        let passes = |arc: &Arc| {
            gates[arc.edge as usize] != Gate::Closed && Some(node_of(arc.to)) != removed
        };
        let _ = self.walk(origin, &mut trail, passes, |_, end| {
            if !std::mem::replace(&mut is_reached[end.node().index()], true) {
                ends.push(end);
            }
            ControlFlow::<()>::Continue(())
        });
        (trail, ends)
    }
}
