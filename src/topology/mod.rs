//! The system around an agent: its nodes, the edges between them, and how each can be stopped.
//!
//! ```
//! use opgate::topology::{Access, Edge, Kind, Node, Topology};
//!
//! let mut topology = Topology::default();
//! let agent = topology.insert(Node::new("triage", Kind::Agent));
//! let tickets = topology.insert(Node::new("tickets", Kind::Datastore));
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
pub(crate) use read::LARGEST_FILE;

// REMOVE: use `KillLevel` and `NodeKind`
pub use keywords::{KillLevel as Level, NodeKind as Kind};
// REMOVE: use `impl_names` and `named_enum`
pub(crate) use keywords::{impl_names as labels, named_enum as words};

/// A declared system. `Display` prints it as a topology file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topology {
    /// What its author or importer took for granted. Every answer repeats these.
    pub assumptions: Vec<String>,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    ids: FxHashMap<Text, NodeId>,
}

/// A node of one [`Topology`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

/// Something that acts or is acted on.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    name: Text,
    /// What it is.
    pub kind: Kind,
    /// Free labels.
    pub tags: Vec<String>,
    /// Whether it lies outside the organisation.
    pub external: bool,
    /// The permissions that it holds.
    pub permissions: Vec<String>,
    /// Its resource limits, by name.
    pub limits: serde_json::Map<String, serde_json::Value>,
    /// The policy that governs its calls: `std/NAME`, or a file relative to the topology's.
    pub policy: Option<String>,
    /// The ways to stop it, at most one a level, mildest first.
    pub kill: Vec<KillPath>,
}

/// One way to slow or stop a node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KillPath {
    /// How far it goes.
    pub level: Level,
    /// The op of the node's policy that does it.
    pub op: Option<String>,
    /// What does it, in prose.
    pub how: Option<String>,
    /// The node that it depends on.
    pub via: Option<NodeId>,
    /// When it was last seen to work.
    pub tested: Option<Date>,
}

/// One node's use of another.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Edge {
    /// The user.
    pub from: NodeId,
    /// What it uses.
    pub to: NodeId,
    /// Whether it can change what it uses.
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
    /// Every independent fault of the file, each with its line.
    pub fn parse(name: &str, text: &str, today: Date) -> Result<Self, Diagnostics> {
        read::read(name, text, today)
    }

    /// Adds a node. If its name is taken, the earlier node stays as it is and that id is returned.
    pub fn insert(&mut self, node: Node) -> NodeId {
        let next = NodeId::new(self.nodes.len());
        let id = *self.ids.entry(node.name.clone()).or_insert(next);
        if id == next {
            self.nodes.push(node);
        }
        id
    }

    /// Adds an edge between two nodes of this topology.
    pub fn connect(&mut self, edge: Edge) {
        self.edges.push(edge);
    }

    /// The node with this name.
    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.ids.get(name).copied()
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

    /// Its place in [`Topology::nodes`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Node {
    /// An internal node with nothing else declared.
    pub fn new(name: impl AsRef<str>, kind: Kind) -> Self {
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

    /// Its name, which is unique in its topology.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl KillPath {
    /// A path of this level with nothing else declared.
    pub fn new(level: Level) -> Self {
        Self { level, op: None, how: None, via: None, tested: None }
    }
}

impl Edge {
    /// An edge that goes through no tool.
    pub fn new(from: NodeId, to: NodeId, access: Access) -> Self {
        Self { from, to, access, tool: None, evidence: None }
    }
}

/// The first few names and a count of the rest, if there are any.
pub(crate) fn listed<'n>(names: impl IntoIterator<Item = &'n str>) -> Option<String> {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(8).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => Some(shown).filter(|shown| !shown.is_empty()),
        more => Some(format!("{shown} and {more} more")),
    }
}
