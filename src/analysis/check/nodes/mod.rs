//! Proves the requirements about the nodes of a topology.
//!
//! Such a requirement picks nodes by a condition, and claims one of three things about them: that
//! they have certain kill paths, that they cannot reach certain other nodes, or that they cannot
//! tamper with their own kill paths. A *kill path* is a declared way to slow or stop a node.
//!
//! - `facts` works out what is known of each node. The audit reads the same facts.
//! - `kill_paths` judges whether a declared kill path counts.
//! - `requirements` checks each claim, and lists the nodes that break it.

mod facts;
mod kill_paths;
mod requirements;

pub(crate) use facts::NodeFacts;
pub use kill_paths::{KillPathFinding, KillPathStatus, KillProof};
pub use requirements::Violation;
