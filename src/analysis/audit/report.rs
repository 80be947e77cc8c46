//! The result of auditing a system. Serialised, it is the output of `opgate audit --format json`.

use jiff::civil::Date;
use serde::Serialize;

use crate::analysis::check::{KillProof, Proof};
use crate::analysis::reach::{Analysis, Gates};
use crate::analysis::risk::{BlastRadius, KillPathScore, ResilienceVerdict};
use crate::topology::NodeKind;

/// The audit of every node of a system.
#[derive(Serialize)]
#[serde(tag = "pipeline_status", rename = "ok")]
#[non_exhaustive]
pub struct AuditReport<'a> {
    /// Whether a deployment may go ahead: every verdict passes, and every requirement is proved.
    pub ok: bool,
    /// The worst verdict of any node.
    pub resilience_verdict: ResilienceVerdict,
    /// The name of the policy whose requirements were checked.
    pub policy: &'a str,
    /// The date from which the age of each kill path's last test was measured.
    pub as_of: Date,
    /// The result of each of the policy's requirements about nodes, in the policy's order.
    pub requirements: Vec<Proof>,
    /// The result for each node, in the topology's order.
    pub nodes: Vec<NodeReport<'a>>,
    /// What the audit assumes without checking it, as sentences.
    pub assumptions: Vec<String>,
    /// The topology and its graph, which the HTML report draws.
    #[serde(skip)]
    pub(crate) analysis: &'a Analysis<'a>,
    /// For each edge, the most permissive gate (open, review or closed) that it has in any state.
    #[serde(skip)]
    pub(crate) gates: Gates,
}

/// The audit of one node: what it could damage, and the ways to stop it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeReport<'a> {
    /// The node's name.
    pub node: &'a str,
    /// The kind of node, such as an agent or a service.
    pub kind: NodeKind,
    /// How many other nodes it can reach. The risk score counts these as its dependencies.
    pub reach_count: u32,
    /// Whether the node's kill paths are enough for its risk.
    pub resilience_verdict: ResilienceVerdict,
    /// The node's risk score, with the findings behind it.
    pub blast_radius: BlastRadius,
    /// The combined score of the node's kill paths, leaving out those that can't be relied on.
    pub kill_path: KillPathScore,
    /// Each kill path that the node declares, and whether it can be relied on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kill_paths: Vec<KillProof<'a>>,
}
