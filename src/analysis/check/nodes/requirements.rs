//! Checks each requirement about nodes, and lists the nodes that break it.
//!
//! A requirement is refuted as soon as one violation is found. It is proved only if none is found
//! and every check ran to its end. Otherwise its status is unknown.

use std::fmt;

use jiff::civil::Date;
use serde::Serialize;

use super::facts::NodeFacts;
use super::kill_paths::KillPathStatus;
use crate::analysis::check::{Proof, ProofStatus};
use crate::analysis::reach::{Impact, PolicyGates, UnexploredPolicy};
use crate::base::value::{Value, duration};
use crate::engine::eval::{ConcreteOracle, EvalScope};
use crate::engine::policy::{Claim, Expr, ExprInput, NodeClaim, Policy, Requirement};
use crate::topology::{KillLevel, NodeId};

/// How many arcs the searches for one requirement may look at, in all.
const MAX_SEARCHED_ARCS: usize = 20_000_000;
/// The same limit, once the requirement is refuted and a search can only add another example.
const MAX_SEARCHED_ARCS_FOR_EXAMPLES: usize = 500_000;

const MILLIS_PER_DAY: i64 = 86_400_000;

/// How a condition reads `risk_score`, the last of the
/// [`node_fields`](crate::engine::policy::node_fields).
const RISK_SCORE_FIELD: ExprInput = ExprInput::Argument(5);

/// One way in which one node breaks a requirement.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// The name of the node.
    pub node: String,
    /// What the node lacks or reaches, worded to follow its name.
    pub message: String,
    /// The nodes along a path that the node should not have, if one was found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<String>,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.node, self.message)?;
        if !self.path.is_empty() {
            write!(f, ": {}", self.path.join(" → "))?;
        }
        Ok(())
    }
}

/// Why a check may have missed violations.
#[derive(Debug, thiserror::Error)]
enum NodeCheckError {
    #[error("a condition can't be worked out for {node}")]
    ConditionFailed { node: String },
    #[error("the topology has too many paths to search")]
    TooManyPaths,
    #[error(transparent)]
    UnexploredPolicy(#[from] UnexploredPolicy),
    /// A kill path has the status `Unknown`, for this reason.
    #[error("{reason}")]
    UnknownKillPath { reason: String },
}

impl NodeFacts<'_, '_> {
    /// Proves or refutes each of the requirements of `policy` that are about nodes.
    pub fn prove_requirements(&self, policy: &Policy) -> Vec<Proof> {
        let requirements = policy.requirements.iter();
        requirements.filter_map(|requirement| self.prove_requirement(policy, requirement)).collect()
    }

    /// Proves or refutes one requirement. Returns `None` if it is not about nodes.
    pub fn prove_requirement(&self, policy: &Policy, requirement: &Requirement) -> Option<Proof> {
        let Claim::Nodes(condition, claim) = &requirement.claim else { return None };

        let mut proof = Proof::new(policy, requirement);
        let checked = self.check_claim(policy, condition, claim, &mut proof);
        if !proof.violations.is_empty() {
            proof.status = ProofStatus::Refuted;
        } else if let Err(error) = checked {
            proof.status = ProofStatus::Unknown;
            proof.message = Some(error.to_string());
        }

        // A proof is vacuous if the requirement holds only because it applies to nothing.
        proof.vacuous &= proof.status == ProofStatus::Proved;
        if proof.vacuous {
            proof.message =
                Some("nothing meets one of its conditions, so it says nothing".to_owned());
        }
        // A built-in requirement is written for any system, so it is no mistake if it fits no node.
        if policy.sources[requirement.span.file as usize].is_built_in() {
            proof.vacuous = false;
        }
        Some(proof)
    }

    /// Checks `claim` on the nodes that meet `condition`, and adds their violations to `proof`.
    fn check_claim(
        &self,
        policy: &Policy,
        condition: &Expr,
        claim: &NodeClaim,
        proof: &mut Proof,
    ) -> Result<(), NodeCheckError> {
        let is_selected = self.evaluate_for_each_node(condition)?;
        let all_nodes = self.analysis.topology().ids();
        let nodes: Vec<_> = all_nodes.filter(|node| is_selected[node.index()]).collect();
        proof.vacuous = nodes.is_empty();

        match claim {
            NodeClaim::Has { levels, tested_within } => {
                self.check_has_kill_paths(&nodes, levels, *tested_within, &mut proof.violations)
            }
            NodeClaim::CannotReach { others, when } => {
                self.check_cannot_reach(&nodes, others, policy, when.as_ref(), proof)
            }
            NodeClaim::CannotReachKillPaths => {
                self.check_cannot_tamper(&nodes, &mut proof.violations)
            }
        }
    }

    /// Says for each node whether it meets `condition`.
    fn evaluate_for_each_node(&self, condition: &Expr) -> Result<Vec<bool>, NodeCheckError> {
        let topology = self.analysis.topology();
        // A risk score needs the reach of every node, so it is worked out only if it is read.
        let reads_risk_score = condition.reads(|read| read == RISK_SCORE_FIELD);

        let evaluate = |id: NodeId| {
            let node = &topology[id];
            let risk_score = if reads_risk_score {
                self.scorer.risk_score(&self.profile(id), &self.dependencies(id))
            } else {
                0
            };
            // These are in the order of `node_fields`.
            let fields = [
                Value::text(node.name()),
                Value::Enum(node.kind as u32),
                text_list(&node.tags),
                Value::Bool(node.external),
                text_list(&node.permissions),
                Value::Int(risk_score.into()),
            ];
            EvalScope::of_arguments(&fields, &ConcreteOracle::default())
                .holds(condition)
                .map_err(|_| NodeCheckError::ConditionFailed { node: node.name().to_owned() })
        };
        topology.ids().map(evaluate).collect()
    }

    /// Checks that each node has a kill path that counts for each of `levels`, and that the path
    /// was tested no more than `max_age_millis` ago.
    fn check_has_kill_paths(
        &self,
        nodes: &[NodeId],
        levels: &[KillLevel],
        max_age_millis: Option<i64>,
        violations: &mut Vec<Violation>,
    ) -> Result<(), NodeCheckError> {
        let topology = self.analysis.topology();
        let mut result = Ok(());

        for &node in nodes {
            for &level in levels {
                let mut violate = |message| violations.push(self.violation(node, message, &[]));
                let Some(path) = topology[node].kill.iter().find(|path| path.level == level) else {
                    violate(format!("has no {level}"));
                    continue;
                };

                let finding = self.judge_kill_path(node, path);
                if let Some(reason) = finding.reason {
                    if finding.status == KillPathStatus::Refuted {
                        violate(format!("has no {level} that counts: {reason}"));
                        continue;
                    }
                    // The check goes on, since a later violation would still be certain.
                    result = Err(NodeCheckError::UnknownKillPath { reason });
                }

                if let Some(max_age_millis) = max_age_millis
                    && let Some(message) = self.overdue_message(level, path.tested, max_age_millis)
                {
                    violate(message);
                }
            }
        }
        result
    }

    /// Says how the test of a kill path is overdue, if it is.
    fn overdue_message(
        &self,
        level: KillLevel,
        tested: Option<Date>,
        max_age_millis: i64,
    ) -> Option<String> {
        let Some(day) = tested else { return Some(format!("has never tested its {level}")) };
        let days = self.days_since(day);
        if i64::from(days) * MILLIS_PER_DAY <= max_age_millis {
            return None;
        }
        let limit = duration::format(max_age_millis);
        Some(format!("last tested its {level} {days} days ago, on {day}, and not within {limit}"))
    }

    /// Checks that none of `nodes` reaches a node that meets `target_condition`, in the states that
    /// meet `state_condition`. Both conditions belong to `policy`.
    ///
    /// Only a path's first node is held to `state_condition`. Any other agent on the path has a
    /// session of its own, which may be in any state.
    fn check_cannot_reach(
        &self,
        nodes: &[NodeId],
        target_condition: &Expr,
        policy: &Policy,
        state_condition: Option<&Expr>,
        proof: &mut Proof,
    ) -> Result<(), NodeCheckError> {
        let analysis = self.analysis;
        let targets = self.evaluate_for_each_node(target_condition)?;
        let is_target = |node: NodeId| targets[node.index()];
        proof.vacuous |= !targets.contains(&true);

        // One sweep under the widest gates clears most nodes, which then need no search.
        let reached_targets = analysis.graph.condense(&self.gates).count_reached(is_target);

        // A policy has `None` here if none of its states meets the condition.
        let gates_of_policy = |gates: &PolicyGates<'_>| match state_condition {
            Some(condition) => gates.gates_when(policy, condition),
            None => Some(gates.widest_gates()),
        };
        let tool_gates_by_policy: Vec<_> = analysis.policies.iter().map(gates_of_policy).collect();

        let mut arc_budget = MAX_SEARCHED_ARCS;
        let mut any_state_applies = false;
        for &node in nodes {
            let tool_gates = match analysis.policy_index_of(node) {
                Some(index) => tool_gates_by_policy[index].as_deref(),
                None => Some(&[][..]),
            };
            let Some(tool_gates) = tool_gates else { continue };
            any_state_applies = true;
            if reached_targets[node.index()] == 0 {
                continue;
            }
            if arc_budget == 0 {
                return Err(NodeCheckError::TooManyPaths);
            }

            let gate_of = analysis.override_gates(&self.gates, node, tool_gates);
            let is_wanted = |reached, _| is_target(reached);
            if let Some(path) =
                analysis.graph.shortest_path(node, gate_of, is_wanted, &mut arc_budget)
                && let Some(&target) = path.last()
            {
                self.require_explored_policies()?;
                let message = format!("reaches {}", analysis.topology()[target].name());
                proof.violations.push(self.violation(node, message, &path));
                arc_budget = arc_budget.min(MAX_SEARCHED_ARCS_FOR_EXAMPLES);
            }
        }

        proof.vacuous |= !any_state_applies;
        Ok(())
    }

    /// Checks that none of `nodes` can write or influence a node that its kill paths go via.
    fn check_cannot_tamper(
        &self,
        nodes: &[NodeId],
        violations: &mut Vec<Violation>,
    ) -> Result<(), NodeCheckError> {
        let topology = self.analysis.topology();
        let mut arc_budget = MAX_SEARCHED_ARCS_FOR_EXAMPLES;

        for &node in nodes {
            for kill_path in &topology[node].kill {
                let Some(via) = kill_path.via else { continue };
                if !self.can_tamper_with(node, via) {
                    continue;
                }
                self.require_explored_policies()?;

                let level = kill_path.level;
                if via == node {
                    let message = format!("is itself what its {level} goes via");
                    violations.push(self.violation(node, message, &[]));
                } else {
                    let name = topology[via].name();
                    let message = format!("can change {name}, which its {level} goes via");
                    let path = self.tampering_path(node, via, &mut arc_budget);
                    violations.push(self.violation(node, message, &path));
                }
            }
        }
        Ok(())
    }

    /// Finds a shortest path by which `node` changes `via`. The path only illustrates a violation
    /// that is already known, so it is left empty once the budget is spent.
    fn tampering_path(&self, node: NodeId, via: NodeId, arc_budget: &mut usize) -> Vec<NodeId> {
        if *arc_budget == 0 {
            return Vec::new();
        }
        let gate_of = |edge| self.gates[edge];
        let changes_via = |reached, impact| reached == via && impact > Impact::Read;
        self.analysis
            .graph
            .shortest_path(node, gate_of, changes_via, arc_budget)
            .unwrap_or_default()
    }

    /// Fails if a policy has too many states to explore. Its tools are then taken as open, so a
    /// path that was found may not be real.
    fn require_explored_policies(&self) -> Result<(), UnexploredPolicy> {
        self.analysis.unexplored_policy().map_or(Ok(()), Err)
    }

    fn violation(&self, node: NodeId, message: String, path: &[NodeId]) -> Violation {
        let name_of = |node: NodeId| self.analysis.topology()[node].name().to_owned();
        Violation {
            node: name_of(node),
            message,
            path: path.iter().copied().map(name_of).collect(),
        }
    }
}

/// Makes a list value. An empty list, the usual case, needs no allocation.
fn text_list(texts: &[String]) -> Value {
    if texts.is_empty() { Value::empty_list() } else { Value::texts(texts) }
}
