//! Blast radius: what each node of a topology can read, influence or write.
//!
//! A node's *reach* is the set of other nodes that it can affect along some path of edges. Each
//! edge has a [`Gate`], which says whether a policy lets calls through it, and each path has an
//! [`Impact`] on the node at its end.
//!
//! There are two levels to work at:
//!
//! - [`Graph`] has the bare searches. The caller supplies the [`Gates`].
//! - [`Analysis`] works the gates out from policies. It puts a [`System`] under a policy, and
//!   [`Analysis::scene`] sets it up in a [`Scenario`]. The resulting [`Scene`] says what a node
//!   reaches, who reaches a node, and which nodes reach most.
//!
//! ```
//! use opgate::reach::{Gates, Graph};
//! use opgate::topology::{Access, Edge, Node, NodeKind, Topology};
//!
//! let mut topology = Topology::default();
//! let agent = topology.insert(Node::new("agent", NodeKind::Agent));
//! let api = topology.insert(Node::new("api", NodeKind::Service));
//! let db = topology.insert(Node::new("db", NodeKind::Datastore));
//! topology.connect(Edge::new(agent, api, Access::Write));
//! topology.connect(Edge::new(api, db, Access::Read));
//!
//! let graph = Graph::new(&topology);
//! let gates = Gates::open(&topology);
//! assert_eq!(graph.counts(&gates), [2, 1, 0]);
//!
//! let reach = graph.reach(agent, &gates);
//! assert_eq!(reach.path(&reach.nodes()[1].mildest), [agent, api, db]);
//! ```

mod analysis;
mod blast;
mod choke_points;
mod compare;
mod gates;
mod graph;
mod policy_gates;
mod routes;
mod scenario;
mod scene;
mod search;
mod sweep;
mod system;

pub use analysis::Analysis;
pub use blast::{Blast, Exposure, NamedChokePoint, Rank, Ranking, ReachAfterStop, ReachedNode};
pub use choke_points::ChokePoint;
pub use compare::{Gain, NewReach};
pub use gates::{Gate, Gates};
pub use graph::{Graph, Impact};
pub(crate) use policy_gates::{PolicyGates, UnexploredPolicy};
pub use routes::{NodeRoutes, Reach, Route};
pub use scenario::{Removal, Scenario, ScenarioError, VarSetting};
pub use scene::{Scene, ToolOpening};
pub use system::System;
