//! Whether a declared kill path counts, and whether its node could tamper with it.

use jiff::civil::Date;
use serde::Serialize;

use super::NodeFacts;
use crate::analysis::explore::{ExploreError, TraceStep};
use crate::analysis::reach::{Impact, PolicyGates};
use crate::base::diagnostic::closest;
use crate::engine::policy::OpId;
use crate::topology::{KillPath, Level, NodeId};

/// A declared kill path, judged.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KillProof<'a> {
    /// How far it goes.
    pub level: Level,
    /// Whether it counts, and why.
    #[serde(flatten)]
    pub ruling: KillPathFinding<'a>,
    /// The op of the node's policy that does it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<&'a str>,
    /// What does it, in prose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub how: Option<&'a str>,
    /// The node that it depends on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<&'a str>,
    /// When it was last seen to work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tested: Option<Date>,
    /// Whether the node can write or influence `via`.
    pub can_be_tampered_with: bool,
}

/// The standing of a kill path, with its grounds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KillPathFinding<'a> {
    /// How far it can be relied on.
    pub status: KillPathStatus,
    /// A trusted role that can always force the op.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<&'a str>,
    /// Why it doesn't count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The moves from a new session to a state in which the op can't be forced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trap: Option<Vec<TraceStep>>,
}

/// How far a kill path can be relied on. The first two count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KillPathStatus {
    /// Its op provides the level, and a trusted role can force it from every reachable state.
    Proved,
    /// It is given in prose, and taken on trust.
    Declared,
    /// Its op fails that test, or its prose is a placeholder.
    Refuted,
    /// The policy has too many states to tell.
    Unknown,
}

impl<'a> NodeFacts<'a, '_> {
    /// The kill paths that `node` declares, mildest first.
    pub fn kill_paths(&self, node: NodeId) -> Vec<KillProof<'a>> {
        let topology = self.analysis.topology();
        let judge = |path: &'a KillPath| KillProof {
            level: path.level,
            ruling: self.ruling(node, path),
            op: path.op.as_deref(),
            how: path.how.as_deref(),
            via: path.via.map(|via| topology[via].name()),
            tested: path.tested,
            can_be_tampered_with: path.via.is_some_and(|via| self.can_change(node, via)),
        };
        topology[node].kill.iter().map(judge).collect()
    }

    pub(super) fn ruling(&self, node: NodeId, path: &'a KillPath) -> KillPathFinding<'a> {
        match (path.op.as_deref(), path.how.as_deref(), self.analysis.policy_index_of(node)) {
            (Some(op), _, Some(governor)) => {
                let prove = || prove(&self.analysis.policies[governor], op, path.level);
                let mut rulings = self.rulings.borrow_mut();
                rulings.entry((governor, op, path.level)).or_insert_with(prove).clone()
            }
            (Some(op), _, None) => KillPathFinding::refuted(format!(
                "the node has no policy in which to find the op `{op}`"
            )),
            (None, Some(how), _) if !self.scorer.is_placeholder(how) => {
                KillPathFinding::new(KillPathStatus::Declared)
            }
            (None, how, _) => KillPathFinding::refuted(format!(
                "\"{}\" is a placeholder",
                how.unwrap_or_default()
            )),
        }
    }

    /// Whether `node` can write or influence `via`, which one of its kill paths goes through.
    pub(super) fn can_change(&self, node: NodeId, via: NodeId) -> bool {
        let changes = self.changes.get_or_init(|| {
            let topology = self.analysis.topology();
            let vias =
                |node| topology[node].kill.iter().filter_map(move |it| Some((node, it.via?)));
            match &topology.ids().flat_map(vias).collect::<Vec<_>>()[..] {
                [] => Vec::new(),
                pairs => self.analysis.graph.condense(&self.gates).pairs_that_can_change(pairs),
            }
        });
        node == via || changes.binary_search(&(node, via)).is_ok()
    }

    /// A shortest path by which `node` changes `via`, while there is effort left to find one.
    pub(super) fn tampering(&self, node: NodeId, via: NodeId, effort: &mut usize) -> Vec<NodeId> {
        if node == via || *effort == 0 {
            return Vec::new();
        }
        let changes = |other, effect| other == via && effect > Impact::Read;
        let path =
            self.analysis.graph.shortest_path(node, |edge| self.gates[edge], changes, effort);
        path.unwrap_or_default()
    }
}

fn prove<'a>(governor: &PolicyGates<'a>, name: &str, level: Level) -> KillPathFinding<'a> {
    let (policy, file) = (governor.policy, governor.policy_name());
    let Some(op) = policy.names.ops.get(name).copied() else {
        let near = closest(name, policy.ops.iter().map(|op| op.name.as_str()));
        let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
        return KillPathFinding::refuted(format!("{file} has no op `{name}`{hint}"));
    };
    if !policy[op].provides.contains(&level) {
        return KillPathFinding::refuted(format!(
            "in {file}, the op `{name}` does not provide {level}"
        ));
    }
    force(governor, op).unwrap_or_else(|why| KillPathFinding {
        reason: Some(format!("in {file}, {why}")),
        ..KillPathFinding::new(KillPathStatus::Unknown)
    })
}

/// Finds a trusted role that can always force `op`, or else shows the trap of the first.
fn force<'a>(governor: &PolicyGates<'a>, op: OpId) -> Result<KillPathFinding<'a>, ExploreError> {
    let (policy, name) = (governor.policy, &governor.policy[op].name);
    let mut first_trap = None;
    for role in policy.senders(op).filter(|role| !policy[*role].untrusted) {
        let Some(trap) = governor.state_graph()?.trap_for_op(role, op)? else {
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
    let graph = governor.state_graph()?;
    let reason = format!("`{name}` can't be forced from every reachable state");
    Ok(KillPathFinding {
        trap: Some(graph.trace(&graph.path(trap))),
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
    /// Whether it counts towards its node's coverage.
    pub fn counts(&self) -> bool {
        self.ruling.reason.is_none()
    }

    pub(crate) fn is_taken_on_trust(&self) -> bool {
        self.ruling.status == KillPathStatus::Declared
    }

    /// What is wrong with it, a line for each fault.
    pub(crate) fn gaps(&self) -> impl Iterator<Item = String> {
        let level = self.level;
        let void =
            self.ruling.reason.iter().map(move |why| format!("{level} doesn't count: {why}"));
        let via = self.via.filter(|_| self.can_be_tampered_with);
        void.chain(via.map(|via| format!("{level} goes via {via}, which the node can change")))
    }
}
