//! A topology describes the system around an agent.
//!
//! Its *nodes* are agents, services, datastores and the like. An *edge* says that one node reads or
//! writes another, perhaps through a tool that a policy can refuse. A node's *kill paths* are the
//! ways to slow or stop it.
//!
//! A topology is read from a TOML file, imported from a Compose project, or built in code:
//!
//! ```
//! use opgate::topology::{Access, Edge, Node, NodeKind, Topology};
//!
//! let mut topology = Topology::default();
//! let agent = topology.insert(Node::new("triage", NodeKind::Agent));
//! let tickets = topology.insert(Node::new("tickets", NodeKind::Datastore));
//! topology.connect(Edge::new(agent, tickets, Access::Read));
//!
//! let today = jiff::civil::date(2027, 1, 1);
//! assert_eq!(Topology::parse("system.toml", &topology.to_string(), today)?, topology);
//! # Ok::<(), opgate::Diagnostics>(())
//! ```

pub(crate) mod import;
mod keywords;
mod print;
mod read;

use std::ops::{Index, IndexMut};

use jiff::civil::Date;
use rustc_hash::FxHashMap;

use crate::base::diagnostic::Diagnostics;
use crate::base::value::Text;

pub use keywords::{Access, KillLevel, NodeKind};
pub(crate) use keywords::{impl_names, named_enum};
#[cfg(feature = "project")]
pub(crate) use read::MAX_TOPOLOGY_BYTES;

/// A declared system. `Display` prints it as a topology file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topology {
    /// What the topology's author or importer took for granted. Every answer repeats these.
    pub assumptions: Vec<String>,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    ids_by_name: FxHashMap<Text, NodeId>,
}

/// Identifies a node within one [`Topology`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

/// A part of the system that acts or is acted on.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    name: Text,
    /// What sort of thing the node is.
    pub kind: NodeKind,
    /// Labels of the author's choice, which requirements can test.
    pub tags: Vec<String>,
    /// Whether the node lies outside the organisation.
    pub external: bool,
    /// The permissions that the node holds.
    pub permissions: Vec<String>,
    /// The node's resource limits, by name.
    pub limits: serde_json::Map<String, serde_json::Value>,
    /// The policy that governs the node's calls: `std/NAME`, or a path from the topology's file.
    pub policy: Option<String>,
    /// The ways to stop the node, mildest first, with at most one for each level.
    pub kill: Vec<KillPath>,
}

/// One way to slow or stop a node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KillPath {
    /// How far the path goes.
    pub level: KillLevel,
    /// The op of the node's policy that carries the path out.
    pub op: Option<String>,
    /// What carries the path out, in prose.
    pub how: Option<String>,
    /// The node that the path depends on, such as a gateway.
    pub via: Option<NodeId>,
    /// When the path was last seen to work.
    pub tested: Option<Date>,
}

/// One node's use of another.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Edge {
    /// The node that acts.
    pub from: NodeId,
    /// The node that is acted on.
    pub to: NodeId,
    /// Whether `from` can change `to`, or only read it.
    pub access: Access,
    /// The tool that the use goes through, and that a policy can therefore refuse.
    pub tool: Option<String>,
    /// How the edge is known to exist.
    pub evidence: Option<String>,
}

impl Topology {
    /// Reads a topology file. `name` is for messages, and no test may be dated after `today`.
    ///
    /// # Errors
    /// Returns every independent error of the file, each with its line.
    pub fn parse(name: &str, text: &str, today: Date) -> Result<Self, Diagnostics> {
        read::read_topology(name, text, today)
    }

    /// Adds a node. If its name is taken, the earlier node stays as it is and that id is returned.
    pub fn insert(&mut self, node: Node) -> NodeId {
        let new_id = NodeId::new(self.nodes.len());
        let id = *self.ids_by_name.entry(node.name.clone()).or_insert(new_id);
        if id == new_id {
            self.nodes.push(node);
        }
        id
    }

    /// Adds an edge between two nodes of this topology.
    pub fn connect(&mut self, edge: Edge) {
        self.edges.push(edge);
    }

    /// Finds the node with this name.
    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.ids_by_name.get(name).copied()
    }

    /// The nodes, in the order of their declarations and of [`NodeId::index`].
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The id of each node, in the same order.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = NodeId> + Clone + use<> {
        (0..self.nodes.len()).map(NodeId::new)
    }

    /// The edges, in the order of their declarations.
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }
}

impl Index<NodeId> for Topology {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl IndexMut<NodeId> for Topology {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }
}

impl NodeId {
    pub(crate) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    /// The node's index in [`Topology::nodes`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Node {
    /// Makes a node that is not external, with nothing else declared.
    pub fn new(name: impl AsRef<str>, kind: NodeKind) -> Self {
        Self {
            name: name.as_ref().into(),
            kind,
            tags: Vec::new(),
            external: false,
            permissions: Vec::new(),
            limits: serde_json::Map::new(),
            policy: None,
            kill: Vec::new(),
        }
    }

    /// The node's name, which is unique in its topology.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl KillPath {
    /// Makes a path of this level with nothing else declared.
    pub fn new(level: KillLevel) -> Self {
        Self { level, op: None, how: None, via: None, tested: None }
    }
}

impl Edge {
    /// Makes an edge that goes through no tool.
    pub fn new(from: NodeId, to: NodeId, access: Access) -> Self {
        Self { from, to, access, tool: None, evidence: None }
    }
}

/// Lists the first few names for a message, and counts the rest, as in `a, b, c and 5 more`.
/// Returns `None` if there are no names.
pub(crate) fn summarize_names<'n>(names: impl IntoIterator<Item = &'n str>) -> Option<String> {
    const MAX_SHOWN: usize = 8;

    let mut names = names.into_iter();
    let shown = names.by_ref().take(MAX_SHOWN).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 if shown.is_empty() => None,
        0 => Some(shown),
        more => Some(format!("{shown} and {more} more")),
    }
}
