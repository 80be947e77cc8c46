//! Shortest paths from the start.

use fixedbitset::FixedBitSet;

use super::{StateEdge, StateGraph, StateIndex};

/// What a search remembers of the path that led to a state.
pub(crate) type Tag = usize;

impl StateGraph<'_> {
    /// A shortest path to `node`.
    pub fn path(&self, mut node: StateIndex) -> Vec<StateEdge> {
        let mut path = Vec::new();
        while node != 0 {
            let parent = self.parents[node as usize];
            let edges = self.edges(parent).into_iter().filter(|edge| edge.to == node);
            path.extend(edges.min_by_key(|edge| !edge.sure));
            node = parent;
        }
        path.reverse();
        path
    }

    /// A shortest path that ends in an edge which meets `test`.
    pub fn path_through(&self, mut test: impl FnMut(&StateEdge) -> bool) -> Option<Vec<StateEdge>> {
        let best = |node| {
            self.edges(node).into_iter().filter(|edge| test(edge)).min_by_key(|edge| !edge.sure)
        };
        let last = self.nodes().find_map(best)?;
        Some(self.path(last.from).into_iter().chain([last]).collect())
    }

    /// A breadth-first search over pairs of a state and a tag, from the start with `first`.
    /// `follow` says whether an edge ends the search, and otherwise pushes the tags that it leads to.
    pub fn search(
        &self,
        first: Tag,
        mut follow: impl FnMut(Tag, &StateEdge, &mut Vec<Tag>) -> bool,
    ) -> Option<Vec<StateEdge>> {
        struct Visit {
            node: StateIndex,
            tag: u32,
            before: u32,
            /// The place of the edge among those out of the visit before.
            edge: u32,
        }
        let sure_first = |node| {
            let mut edges = self.edges(node);
            edges.sort_by_key(|edge| !edge.sure);
            edges
        };
        let mut visits = vec![Visit { node: 0, tag: first as u32, before: 0, edge: 0 }];
        let (mut seen, mut tags, mut at) = (FixedBitSet::new(), Vec::new(), 0);
        seen.grow_and_insert(first * self.len());
        while let Some(&Visit { node, tag, .. }) = visits.get(at) {
            for (edge, place) in sure_first(node).into_iter().zip(0..) {
                if follow(tag as Tag, &edge, &mut tags) {
                    let mut path = vec![edge];
                    while at != 0 {
                        let Visit { before, edge, .. } = visits[at];
                        at = before as usize;
                        path.push(sure_first(visits[at].node)[edge as usize]);
                    }
                    path.reverse();
                    return Some(path);
                }
                for tag in tags.drain(..) {
                    let pair = tag * self.len() + edge.to as usize;
                    if !seen.contains(pair) {
                        seen.grow_and_insert(pair);
                        visits.push(Visit {
                            node: edge.to,
                            tag: tag as u32,
                            before: at as u32,
                            edge: place,
                        });
                    }
                }
            }
            at += 1;
        }
        None
    }
}
