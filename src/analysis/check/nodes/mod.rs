//! The requirements about the nodes of a topology.

mod kill_paths;
mod survey;

use std::fmt;

use jiff::civil::Date;
use serde::Serialize;

use super::{Proof, ProofStatus};
use crate::analysis::reach::PolicyGates;
use crate::base::value::duration;
use crate::engine::policy::{Claim, Expr, NodeClaim, Policy, Requirement};
use crate::topology::{Level, NodeId};

pub use kill_paths::{KillPathFinding, KillPathStatus, KillProof};
pub(crate) use survey::NodeFacts;

/// The edges that the searches for one requirement's paths may look at, in all.
const EFFORT: usize = 20_000_000;
/// As much, once the requirement is refuted and a search can only add an example.
const EFFORT_FOR_EXAMPLES: usize = 500_000;
const DAY: i64 = 86_400_000;

/// One way in which one node breaks a requirement.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// Which node.
    pub node: String,
    /// What it lacks or reaches, worded to follow its name.
    pub message: String,
    /// The path that it shouldn't have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<String>,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.node, self.message)?;
        if self.path.is_empty() { Ok(()) } else { write!(f, ": {}", self.path.join(" → ")) }
    }
}

impl NodeFacts<'_, '_> {
    /// The answer to each of `policy`'s requirements about nodes.
    pub fn requirements(&self, policy: &Policy) -> Vec<Proof> {
        policy.requirements.iter().filter_map(|it| self.requirement(policy, it)).collect()
    }

    /// The answer to one requirement, if it is about nodes.
    pub fn requirement(&self, policy: &Policy, requirement: &Requirement) -> Option<Proof> {
        let Claim::Nodes(condition, claim) = &requirement.claim else { return None };
        let mut proof = Proof::new(policy, requirement);
        let settled = self.settle(policy, condition, claim, &mut proof);
        match settled {
            _ if !proof.violations.is_empty() => proof.status = ProofStatus::Refuted,
            Err(reason) => (proof.status, proof.message) = (ProofStatus::Unknown, Some(reason)),
            Ok(()) => {}
        }
        let file = &policy.sources[requirement.span.file as usize];
        proof.vacuous &= proof.status == ProofStatus::Proved;
        if proof.vacuous {
            proof.message =
                Some("nothing meets one of its conditions, so it says nothing".to_owned());
        }
        // A built-in requirement is written for any system, so it is no slip if it fits none here.
        proof.vacuous &= !file.is_built_in();
        Some(proof)
    }

    /// Adds the violations to `proof`. An error says why some may have been missed.
    fn settle(
        &self,
        policy: &Policy,
        condition: &Expr,
        claim: &NodeClaim,
        proof: &mut Proof,
    ) -> Result<(), String> {
        let meets = self.matching(condition)?;
        let nodes: Vec<_> = self.analysis.topology().ids().filter(|id| meets[id.index()]).collect();
        proof.vacuous = nodes.is_empty();
        match claim {
            NodeClaim::Has { levels, tested_within } => {
                self.have(&nodes, levels, *tested_within, &mut proof.violations)
            }
            NodeClaim::CannotReach { others, when } => {
                self.cannot_reach(&nodes, others, when.as_ref().map(|when| (policy, when)), proof)
            }
            NodeClaim::CannotReachKillPaths => self.cannot_tamper(&nodes, &mut proof.violations),
        }
    }

    fn have(
        &self,
        nodes: &[NodeId],
        levels: &[Level],
        within: Option<i64>,
        violations: &mut Vec<Violation>,
    ) -> Result<(), String> {
        let topology = self.analysis.topology();
        let mut doubt = Ok(());
        for (id, level) in nodes.iter().flat_map(|id| levels.iter().map(move |it| (*id, *it))) {
            let Some(path) = topology[id].kill.iter().find(|path| path.level == level) else {
                violations.push(self.violation(id, format!("has no {level}"), Vec::new()));
                continue;
            };
            let ruling = self.ruling(id, path);
            let message = match ruling.reason {
                Some(why) if ruling.status == KillPathStatus::Refuted => {
                    Some(format!("has no {level} that counts: {why}"))
                }
                why => {
                    doubt = why.map_or(doubt, Err);
                    within.and_then(|within| self.overdue(level, path.tested, within))
                }
            };
            violations.extend(message.map(|message| self.violation(id, message, Vec::new())));
        }
        doubt
    }

    fn overdue(&self, level: Level, tested: Option<Date>, within: i64) -> Option<String> {
        let Some(day) = tested else { return Some(format!("has never tested its {level}")) };
        let days = self.days_since(day);
        (i64::from(days) * DAY > within).then(|| {
            let limit = duration::format(within);
            format!("last tested its {level} {days} days ago, on {day}, and not within {limit}")
        })
    }

    /// Only a path's first node is held to `when`. Any other agent on it has a session of its own.
    fn cannot_reach(
        &self,
        nodes: &[NodeId],
        others: &Expr,
        when: Option<(&Policy, &Expr)>,
        proof: &mut Proof,
    ) -> Result<(), String> {
        let (analysis, graph) = (self.analysis, &self.analysis.graph);
        let is_other = self.matching(others)?;
        let is_other = |node: NodeId| is_other[node.index()];
        proof.vacuous |= !analysis.topology().ids().any(is_other);
        let counts = graph.condense(&self.gates).count_reached(is_other);
        let own_gates = |governor: &PolicyGates| match when {
            Some((policy, when)) => governor.gates_when(policy, when),
            None => Some(governor.widest_gates()),
        };
        let own_gates: Vec<_> = analysis.policies.iter().map(own_gates).collect();
        let (mut effort, mut has_such_state) = (EFFORT, false);
        for id in nodes.iter().copied() {
            let own = match analysis.policy_index_of(id).map(|governor| &own_gates[governor]) {
                Some(None) => continue,
                Some(Some(own)) => &own[..],
                None => &[],
            };
            has_such_state = true;
            if counts[id.index()] == 0 {
                continue;
            }
            if effort == 0 {
                return Err("the topology has too many paths to search".to_owned());
            }
            let gate = analysis.override_gates(&self.gates, id, own);
            if let Some(path) = graph.shortest_path(id, gate, |node, _| is_other(node), &mut effort)
            {
                self.explored()?;
                let message = format!("reaches {}", analysis.names(path.last().copied()).concat());
                proof.violations.push(self.violation(id, message, path));
                effort = effort.min(EFFORT_FOR_EXAMPLES);
            }
        }
        proof.vacuous |= !has_such_state;
        Ok(())
    }

    fn cannot_tamper(
        &self,
        nodes: &[NodeId],
        violations: &mut Vec<Violation>,
    ) -> Result<(), String> {
        let topology = self.analysis.topology();
        let mut effort = EFFORT_FOR_EXAMPLES;
        for id in nodes.iter().copied() {
            for path in &topology[id].kill {
                let Some(via) = path.via.filter(|via| self.can_change(id, *via)) else { continue };
                self.explored()?;
                let (name, level) = (topology[via].name(), path.level);
                let message = match via == id {
                    true => format!("is itself what its {level} goes via"),
                    false => format!("can change {name}, which its {level} goes via"),
                };
                violations.push(self.violation(id, message, self.tampering(id, via, &mut effort)));
            }
        }
        Ok(())
    }

    /// The tools of a policy with too many states are taken as open, so a path proves nothing.
    fn explored(&self) -> Result<(), String> {
        self.analysis.unexplored().map_or(Ok(()), |it| Err(it.to_string()))
    }

    fn violation(&self, node: NodeId, message: String, path: Vec<NodeId>) -> Violation {
        let name = |node: NodeId| self.analysis.topology()[node].name().to_owned();
        Violation { node: name(node), message, path: path.into_iter().map(name).collect() }
    }
}
