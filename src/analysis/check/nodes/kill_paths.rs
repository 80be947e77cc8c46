//! Judges whether a declared kill path counts, and whether its node could tamper with it.
//!
//! A path that names an op is proved on the state graph of the node's policy. A role can *force* an
//! op if it can bring the op about whatever the other roles do, and a state from which it can't is
//! a *trap*. A path that is given only in prose can't be proved, and is taken on trust.

use jiff::civil::Date;
use serde::Serialize;

use super::facts::NodeFacts;
use crate::analysis::explore::{ExploreError, TraceStep};
use crate::analysis::reach::PolicyGates;
use crate::base::diagnostic::closest_name;
use crate::engine::policy::OpId;
use crate::topology::{KillLevel, KillPath, NodeId};

/// A declared kill path, with the judgement on it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KillProof<'a> {
    /// How far the path goes.
    pub level: KillLevel,
    /// Whether the path counts, and why.
    #[serde(flatten)]
    pub finding: KillPathFinding<'a>,
    /// The op of the node's policy that carries the path out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<&'a str>,
    /// What carries the path out, in prose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub how: Option<&'a str>,
    /// The name of the node that the path depends on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<&'a str>,
    /// When the path was last seen to work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tested: Option<Date>,
    /// Whether the node can write or influence `via`.
    pub can_be_tampered_with: bool,
}

/// The status of a kill path, with the grounds for it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KillPathFinding<'a> {
    /// How far the path can be relied on.
    pub status: KillPathStatus,
    /// A trusted role that can always force the op.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<&'a str>,
    /// Why the path doesn't count, if it is refuted or unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The moves from a new session to a state in which the op can't be forced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trap: Option<Vec<TraceStep>>,
}

/// How far a kill path can be relied on. Only `Proved` and `Declared` paths count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KillPathStatus {
    /// The path's op provides the level, and a trusted role can force it from any reachable state.
    Proved,
    /// The path is given in prose, and taken on trust.
    Declared,
    /// The path's op can't be relied on, or its prose is a placeholder.
    Refuted,
    /// The policy has too many states to tell.
    Unknown,
}

/// Everything that the finding for a kill path with an op depends on.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct KillOpKey<'a> {
    policy_index: usize,
    op: &'a str,
    level: KillLevel,
}

impl<'a> NodeFacts<'a, '_> {
    /// Judges the kill paths that `node` declares, mildest first.
    pub fn kill_paths(&self, node: NodeId) -> Vec<KillProof<'a>> {
        let topology = self.analysis.topology();
        let judge = |path: &'a KillPath| KillProof {
            level: path.level,
            finding: self.judge_kill_path(node, path),
            op: path.op.as_deref(),
            how: path.how.as_deref(),
            via: path.via.map(|via| topology[via].name()),
            tested: path.tested,
            can_be_tampered_with: path.via.is_some_and(|via| self.can_tamper_with(node, via)),
        };
        topology[node].kill.iter().map(judge).collect()
    }

    /// Judges one kill path of `node`. If the path has both an op and prose, the op decides.
    pub(super) fn judge_kill_path(&self, node: NodeId, path: &'a KillPath) -> KillPathFinding<'a> {
        let Some(op) = path.op.as_deref() else {
            return self.judge_prose(path.how.as_deref());
        };
        let Some(policy_index) = self.analysis.policy_index_of(node) else {
            let reason = format!("the node has no policy in which to find the op `{op}`");
            return KillPathFinding::refuted(reason);
        };

        let mut findings = self.op_findings.borrow_mut();
        let finding = findings
            .entry(KillOpKey { policy_index, op, level: path.level })
            .or_insert_with(|| judge_op(&self.analysis.policies[policy_index], op, path.level));
        finding.clone()
    }

    fn judge_prose(&self, prose: Option<&str>) -> KillPathFinding<'a> {
        if prose.is_some_and(|prose| !self.scorer.is_placeholder(prose)) {
            return KillPathFinding::new(KillPathStatus::Declared);
        }
        KillPathFinding::refuted(format!("\"{}\" is a placeholder", prose.unwrap_or_default()))
    }
}

/// Checks that the policy has the op `name`, that the op provides `level`, and that a trusted role
/// can always force it.
fn judge_op<'a>(gates: &PolicyGates<'a>, name: &str, level: KillLevel) -> KillPathFinding<'a> {
    let policy = gates.policy;
    let file = gates.policy_name();

    let Some(&op) = policy.names.ops.get(name) else {
        let similar = closest_name(name, policy.ops.iter().map(|op| op.name.as_str()));
        let hint =
            similar.map(|similar| format!("; did you mean `{similar}`?")).unwrap_or_default();
        return KillPathFinding::refuted(format!("{file} has no op `{name}`{hint}"));
    };
    if !policy[op].provides.contains(&level) {
        let reason = format!("in {file}, the op `{name}` does not provide {level}");
        return KillPathFinding::refuted(reason);
    }

    prove_forceable(gates, op).unwrap_or_else(|error| KillPathFinding {
        reason: Some(format!("in {file}, {error}")),
        ..KillPathFinding::new(KillPathStatus::Unknown)
    })
}

/// Finds a trusted role that can force `op` from every reachable state. If there is none, the
/// finding shows a trap for the first trusted role that may send the op.
fn prove_forceable<'a>(
    gates: &PolicyGates<'a>,
    op: OpId,
) -> Result<KillPathFinding<'a>, ExploreError> {
    let policy = gates.policy;
    let name = &policy[op].name;

    let mut first_trap = None;
    for role in policy.senders(op).filter(|&role| !policy[role].untrusted) {
        let Some(trap) = gates.state_graph()?.find_trap_for_op(role, op)? else {
            return Ok(KillPathFinding {
                role: Some(&policy[role].name),
                ..KillPathFinding::new(KillPathStatus::Proved)
            });
        };
        first_trap.get_or_insert(trap);
    }

    let Some(trap) = first_trap else {
        return Ok(KillPathFinding::refuted(format!("no trusted role may send `{name}`")));
    };
    let graph = gates.state_graph()?;
    let reason = format!("`{name}` can't be forced from every reachable state");
    Ok(KillPathFinding {
        trap: Some(graph.trace(&graph.path_to(trap))),
        ..KillPathFinding::refuted(reason)
    })
}

impl KillPathFinding<'_> {
    fn new(status: KillPathStatus) -> Self {
        Self { status, role: None, reason: None, trap: None }
    }

    fn refuted(reason: String) -> Self {
        Self { reason: Some(reason), ..Self::new(KillPathStatus::Refuted) }
    }
}

impl KillProof<'_> {
    /// Whether the path counts towards its node's kill-path coverage.
    pub fn counts(&self) -> bool {
        self.finding.reason.is_none()
    }

    /// Whether the path counts only because its prose is believed.
    pub(crate) fn is_taken_on_trust(&self) -> bool {
        self.finding.status == KillPathStatus::Declared
    }

    /// Describes what is wrong with the path, in one line for each fault.
    pub(crate) fn gaps(&self) -> impl Iterator<Item = String> {
        let level = self.level;
        let mut gaps = Vec::new();
        if let Some(reason) = &self.finding.reason {
            gaps.push(format!("{level} doesn't count: {reason}"));
        }
        if self.can_be_tampered_with
            && let Some(via) = self.via
        {
            gaps.push(format!("{level} goes via {via}, which the node can change"));
        }
        gaps.into_iter()
    }
}
