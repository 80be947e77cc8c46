//! The nodes through which most of a reach passes.
//!
//! A node that cuts off half of a reach lies on half of the paths of every search. One search names
//! the candidates, a few more that keep clear of them rule most out, and a search without each of
//! the rest gives its exact figure.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::graph::{Graph, acts, node_of};
use super::{Gate, Gates};
use crate::topology::NodeId;

const MOST_POINTS: usize = 5;
const DETOURS: usize = 3;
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
        let (whole, mut on_paths) = self.tally(origin, gates, None, |_| false);
        let is_most = |cuts: usize| cuts > 1 && 2 * cuts >= whole;
        let others = self.topology.ids().filter(|node| *node != origin);
        let mut candidates: Vec<_> =
            others.filter(|node| is_most(on_paths[node.index()])).collect();
        for _ in 0..DETOURS {
            let before = candidates.len();
            if before <= MOST_POINTS {
                break;
            }
            let (_, on_detours) =
                self.tally(origin, gates, None, |node| is_most(on_paths[node.index()]));
            on_paths
                .iter_mut()
                .zip(on_detours)
                .for_each(|(least, paths)| *least = paths.min(*least));
            candidates.retain(|node| is_most(on_paths[node.index()]));
            if candidates.len() == before {
                break;
            }
        }
        candidates.sort_by_key(|node| Reverse(on_paths[node.index()]));
        candidates.truncate(MOST_POINTS.max(EFFORT / self.out.items.len().max(1)));

        let mut points: Vec<ChokePoint> = Vec::new();
        for node in candidates {
            if points.get(MOST_POINTS - 1).is_some_and(|least| least.cuts >= on_paths[node.index()])
            {
                break;
            }
            let cuts = whole - self.tally(origin, gates, Some(node), |_| false).0;
            if is_most(cuts) {
                points.push(ChokePoint { node, cuts });
                points.sort_by_key(|point| Reverse(point.cuts));
            }
        }
        points.truncate(MOST_POINTS);
        points
    }

    /// Finds one path to each node that `origin` reaches, through `shunned` nodes only as a last
    /// resort. Returns how many paths there are, and how many each node lies on.
    fn tally(
        &self,
        origin: NodeId,
        gates: &Gates,
        removed: Option<NodeId>,
        shunned: impl Fn(NodeId) -> bool,
    ) -> (usize, Vec<usize>) {
        let mut on_paths = vec![0; self.topology.nodes().len()];
        let mut seen = vec![false; self.out.len()];
        seen[acts(origin) as usize] = true;
        // Each vertex, the place of the one before it, and the paths that go on from it.
        let mut trail = vec![(acts(origin), 0, 0)];
        let (mut open, mut put_off) = (VecDeque::from([0_usize]), VecDeque::new());
        while let Some(at) = open.pop_front().or_else(|| put_off.pop_front()) {
            for arc in &self.out[trail[at].0] {
                let node = node_of(arc.to);
                if gates[arc.edge as usize] == Gate::Closed || Some(node) == removed {
                    continue;
                }
                if arc.effect.is_some() && node != origin && on_paths[node.index()] == 0 {
                    on_paths[node.index()] = 1;
                    trail[at].2 += 1;
                }
                if arc.goes_on && !std::mem::replace(&mut seen[arc.to as usize], true) {
                    let queue = if shunned(node) { &mut put_off } else { &mut open };
                    queue.push_back(trail.len());
                    trail.push((arc.to, at, 0));
                }
            }
        }
        for at in (1..trail.len()).rev() {
            let (vertex, back, paths) = trail[at];
            trail[back].2 += paths;
            on_paths[node_of(vertex).index()] += paths;
        }
        (trail[0].2, on_paths)
    }
}
