//! Gates: whether a policy lets calls through an edge of a topology.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::Serialize;

use crate::topology::{Edge, Topology};

/// What stands in the way of an edge or a path. The variants are ordered from mildest to strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    /// Some call passes, or no policy is asked.
    Open,
    /// Some call goes ahead if a person approves it.
    Review,
    /// Every call fails.
    Closed,
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The gate of each edge of a topology, by the edge's index in [`Topology::edges`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gates(pub(super) Vec<Gate>);

impl Gates {
    /// Opens every edge, as if no policy were enforced.
    pub fn open(topology: &Topology) -> Self {
        Self::new(topology, |_| Gate::Open)
    }

    /// Calls `gate_of` for each edge, in order.
    pub fn new(topology: &Topology, gate_of: impl FnMut(&Edge) -> Gate) -> Self {
        Self(topology.edges().iter().map(gate_of).collect())
    }

    /// Whether a path may use the edge with this index, with or without an approval.
    pub(super) fn is_passable(&self, edge: u32) -> bool {
        self.0[edge as usize] != Gate::Closed
    }
}

impl Index<usize> for Gates {
    type Output = Gate;

    fn index(&self, edge: usize) -> &Gate {
        &self.0[edge]
    }
}

impl IndexMut<usize> for Gates {
    fn index_mut(&mut self, edge: usize) -> &mut Gate {
        &mut self.0[edge]
    }
}
