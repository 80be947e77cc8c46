//! Blast radius: what each node of a topology can read, influence or write.
//!
//! ```
//! use opgate::reach::{Gates, Graph};
//! use opgate::topology::{Access, Edge, Kind, Node, Topology};
//!
//! let mut topology = Topology::default();
//! let agent = topology.insert(Node::new("agent", Kind::Agent));
//! let api = topology.insert(Node::new("api", Kind::Service));
//! let db = topology.insert(Node::new("db", Kind::Datastore));
//! topology.connect(Edge::new(agent, api, Access::Write));
//! topology.connect(Edge::new(api, db, Access::Read));
//!
//! let (graph, gates) = (Graph::new(&topology), Gates::open(&topology));
//! assert_eq!(graph.counts(&gates), [2, 1, 0]);
//! let reach = graph.reach(agent, &gates);
//! assert_eq!(reach.path(&reach.nodes()[1].mildest), [agent, api, db]);
//! ```

mod analysis;
mod blast;
mod choke;
mod compare;
mod governor;
mod graph;
mod scene;
mod search;
mod sweep;
mod system;

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::Serialize;

use crate::topology::{Edge, Topology};

pub use analysis::Analysis;
pub use blast::{Blast, Choke, Exposure, Opening, Rank, Ranking, ReachAfterStop, ReachedNode};
pub use choke::ChokePoint;
pub use compare::{Gain, NewReach};
pub(crate) use governor::Governor;
pub use graph::Graph;
pub use scene::{QuestionError, Scenario, Scene};
pub use search::{Reach, Reached, Route};
pub use system::System;

/// What stands in the way of an edge or a path, mildest first.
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

/// What one node can do to another, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Impact {
    /// See what it holds.
    Read,
    /// Write something that it, an agent, reads.
    Influence,
    /// Change it.
    Write,
}

/// The gate of each edge of a topology, by the edge's place in [`Topology::edges`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gates(Vec<Gate>);

impl Gates {
    /// Every edge open, as if no policy were enforced.
    pub fn open(topology: &Topology) -> Self {
        Self::new(topology, |_| Gate::Open)
    }

    /// Asks `gate` about each edge.
    pub fn new(topology: &Topology, gate: impl FnMut(&Edge) -> Gate) -> Self {
        Self(topology.edges().iter().map(gate).collect())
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

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Impact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
