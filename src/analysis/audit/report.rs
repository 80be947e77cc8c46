//! What an audit of a topology finds.

use jiff::civil::Date;
use serde::Serialize;

use crate::analysis::check::{KillProof, Proof};
use crate::analysis::reach::{Analysis, Gates};
use crate::analysis::risk::{BlastRadius, KillPathScore, ResilienceVerdict};
use crate::topology::Kind;

/// The audit of every node of a system.
#[derive(Serialize)]
#[serde(tag = "pipeline_status", rename = "ok")]
#[non_exhaustive]
pub struct AuditReport<'a> {
    /// Whether a deployment may go ahead: every verdict passes, and every requirement is proved.
    pub ok: bool,
    /// The worst verdict of any node.
    pub resilience_verdict: ResilienceVerdict,
    /// The policy whose requirements were checked.
    pub policy: &'a str,
    /// The day against which tests were dated.
    pub as_of: Date,
    /// The policy's requirements about nodes, in its order.
    pub requirements: Vec<Proof>,
    /// Every node, in the order of the topology.
    pub nodes: Vec<NodeReport<'a>>,
    /// What the answer takes for granted.
    pub assumptions: Vec<String>,
    /// The topology and its graph.
    #[serde(skip)]
    pub(crate) analysis: &'a Analysis<'a>,
    /// The mildest gate of each edge, in any state.
    #[serde(skip)]
    pub(crate) gates: Gates,
}

/// One node's risk, set against its means of being stopped.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeReport<'a> {
    /// Which one.
    pub node: &'a str,
    /// What it is.
    pub kind: Kind,
    /// How many nodes it reaches. These are its dependencies.
    pub reach_count: u32,
    /// Whether its kill paths are enough for its risk.
    pub resilience_verdict: ResilienceVerdict,
    /// What it could damage.
    pub blast_radius: BlastRadius,
    /// The score of those of its kill paths that count.
    pub kill_path: KillPathScore,
    /// Each kill path that it declares, and whether that counts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kill_paths: Vec<KillProof<'a>>,
}
