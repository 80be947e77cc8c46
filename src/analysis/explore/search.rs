//! Finds shortest paths from the start of the state graph.
//!
//! Among the edges between two states, a certain one, which depends on no data, is preferred, since
//! it is easier for a person to reproduce.

use fixedbitset::FixedBitSet;

use super::graph::StateGraph;
use super::{START, StateEdge, StateIndex};

/// A small number in which a search remembers something about the path so far, such as whether a
/// condition has held on it. The caller gives tags their meaning.
pub(crate) type PathTag = usize;

/// A pair of a state and a tag that a search has reached, and how it got there.
#[derive(Clone, Copy)]
struct SearchEntry {
    state: StateIndex,
    tag: u32,
    /// The index of the entry that this one was reached from.
    parent: u32,
    /// The index of the edge that was taken, among the parent's edges with the certain ones first.
    edge_index: u32,
}

impl StateGraph<'_> {
    /// A shortest path to `target`.
    pub fn path_to(&self, target: StateIndex) -> Vec<StateEdge> {
        let mut path = Vec::new();
        let mut state = target;
        while state != START {
            let parent = self.parents[state as usize];
            path.extend(self.best_edge(parent, |edge| edge.to == state));
            state = parent;
        }

        path.reverse();
        path
    }

    /// A shortest path whose last edge meets `test`.
    pub fn path_through(&self, mut test: impl FnMut(&StateEdge) -> bool) -> Option<Vec<StateEdge>> {
        let last_edge = self.state_indexes().find_map(|state| self.best_edge(state, &mut test))?;

        let mut path = self.path_to(last_edge.from);
        path.push(last_edge);
        Some(path)
    }

    /// A breadth-first search over pairs of a state and a tag, from the start with `start_tag`.
    ///
    /// `follow` gets the tag of a path, an edge that extends the path, and an empty list. It
    /// returns true if the edge ends the search, and the path is then returned. Otherwise it pushes
    /// to the list each tag with which the search goes on after the edge. To push none is to skip
    /// the edge.
    pub fn search_with_tags(
        &self,
        start_tag: PathTag,
        mut follow: impl FnMut(PathTag, &StateEdge, &mut Vec<PathTag>) -> bool,
    ) -> Option<Vec<StateEdge>> {
        let pair_index = |state: StateIndex, tag: PathTag| tag * self.len() + state as usize;
        let mut seen = FixedBitSet::new();
        seen.grow_and_insert(pair_index(START, start_tag));

        // `entries` is also the queue: those from `current` on have yet to be expanded.
        let mut entries =
            vec![SearchEntry { state: START, tag: start_tag as u32, parent: 0, edge_index: 0 }];
        let mut current = 0;
        let mut next_tags = Vec::new();

        while let Some(&entry) = entries.get(current) {
            for (edge, edge_index) in self.edges_certain_first(entry.state).into_iter().zip(0..) {
                if follow(entry.tag as PathTag, &edge, &mut next_tags) {
                    let mut path = self.path_to_entry(&entries, current);
                    path.push(edge);
                    return Some(path);
                }

                for tag in next_tags.drain(..) {
                    let pair = pair_index(edge.to, tag);
                    if !seen.contains(pair) {
                        seen.grow_and_insert(pair);
                        entries.push(SearchEntry {
                            state: edge.to,
                            tag: tag as u32,
                            parent: current as u32,
                            edge_index,
                        });
                    }
                }
            }
            current += 1;
        }
        None
    }

    /// The path by which a search reached the entry at `index`.
    fn path_to_entry(&self, entries: &[SearchEntry], mut index: usize) -> Vec<StateEdge> {
        let mut path = Vec::new();
        while index != 0 {
            let entry = entries[index];
            index = entry.parent as usize;
            path.push(self.edges_certain_first(entries[index].state)[entry.edge_index as usize]);
        }

        path.reverse();
        path
    }

    /// The first edge out of `state` that meets `test`, with a certain edge before any other.
    fn best_edge(
        &self,
        state: StateIndex,
        test: impl FnMut(&StateEdge) -> bool,
    ) -> Option<StateEdge> {
        self.edges(state).into_iter().filter(test).min_by_key(|edge| !edge.is_certain)
    }

    fn edges_certain_first(&self, state: StateIndex) -> Vec<StateEdge> {
        let mut edges = self.edges(state);
        edges.sort_by_key(|edge| !edge.is_certain);
        edges
    }
}
