//! Finds the requirements that were dropped or weakened, or that are no longer proved.
//!
//! An old requirement is kept if some new requirement, under any name, *implies* it and is proved.
//! For example, `never a or b` implies `never a`, and `can force … within 2` implies `… within 3`.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::PolicyComparison;
use super::side::{BySide, Side};
use crate::analysis::check::{CheckOptions, Proof, ProofStatus, TraceStep};
use crate::analysis::solver::{Formula, PathView};
use crate::base::diagnostic::Position;
use crate::engine::policy::{Claim, Expr, NodeClaim, Requirement, RuleTarget};

/// A requirement of the old policy that the new one can't be relied on to meet.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LostRequirement {
    /// The requirement's name in the old policy.
    pub name: String,
    /// How the requirement was lost.
    pub status: LossReason,
    /// Where the requirement stands: in the new policy, unless it was dropped.
    #[serde(flatten)]
    pub position: Position,
    /// What goes wrong at the end of the trace, or why nothing is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A shortest sequence of moves that refutes the requirement under the new policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Vec<TraceStep>>,
}

/// How a requirement was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LossReason {
    /// No requirement of the new policy has its name or implies it.
    Dropped,
    /// The new policy's requirement of that name says less, or something else.
    Weakened,
    /// It was proved, and the new policy has a counterexample.
    Refuted,
    /// It was proved, and under the new policy it is unknown or vacuous.
    Unproved,
}

/// A requirement's claim, in a form that compares across policies.
struct ComparableClaim {
    /// The kind of claim, with its role or its kill levels. Only claims of one kind are compared.
    kind: String,
    /// The claim is stronger where each of these is true more often.
    conditions: Vec<Formula>,
    /// The claim is stronger where this is lower. It is a count of ops, or the age of a test.
    bound: u64,
}

impl PolicyComparison<'_> {
    pub(super) fn compare_requirements(&mut self, options: &CheckOptions<'_>) {
        let BySide { old, new } = self.policies;
        if old.requirements.is_empty() {
            return;
        }

        let claims: BySide<Vec<ComparableClaim>> = BySide::from_fn(|side| {
            let requirements = self.policies[side].requirements.iter();
            requirements
                .map(|requirement| self.comparable_claim(side, &requirement.claim))
                .collect()
        });
        let new_proofs = new.prove(options).requirements;
        // The old policy is proved only if a requirement turns out not to pass under the new one.
        let old_proofs = LazyCell::new(|| old.prove(options).requirements);
        let new_by_name: FxHashMap<&str, (&ComparableClaim, &Proof)> = (claims.new.iter())
            .zip(&new_proofs)
            .map(|(claim, proof)| (proof.name.as_str(), (claim, proof)))
            .collect();

        for (index, (requirement, old_claim)) in
            old.requirements.iter().zip(&claims.old).enumerate()
        {
            // A requirement that did not pass before is not lost by not passing now.
            let is_as_good = |proof: &Proof| proof.passes() || !old_proofs[index].passes();

            // Most requirements keep their names, and need not be compared with all the others.
            let namesake = new_by_name.get(requirement.name.as_str());
            if let Some((new_claim, proof)) = namesake
                && self.claim_implies(new_claim, old_claim)
                && is_as_good(proof)
            {
                continue;
            }

            let successors: Vec<&Proof> = (claims.new.iter())
                .zip(&new_proofs)
                .filter(|(new_claim, _)| self.claim_implies(new_claim, old_claim))
                .map(|(_, proof)| proof)
                .collect();
            let lost = match (successors.first(), namesake) {
                (None, None) => {
                    let position = old.position(requirement.span);
                    LostRequirement::new(requirement, LossReason::Dropped, position)
                }
                (None, Some((_, proof))) => {
                    LostRequirement::new(requirement, LossReason::Weakened, proof.position.clone())
                }
                (Some(first), _) => {
                    if successors.iter().any(|proof| proof.passes()) || is_as_good(first) {
                        continue;
                    }
                    let of_same_name =
                        successors.iter().find(|proof| proof.name == requirement.name);
                    LostRequirement::no_longer_proved(requirement, of_same_name.unwrap_or(first))
                }
            };
            self.diff.requirements.push(lost);
        }
    }

    /// Tells whether `new` surely says at least as much as `old`.
    fn claim_implies(&mut self, new: &ComparableClaim, old: &ComparableClaim) -> bool {
        let mut condition_pairs = new.conditions.iter().zip(&old.conditions);
        new.kind == old.kind
            && new.bound <= old.bound
            && condition_pairs.all(|(new, old)| self.solve(&[*old, !*new]).is_none())
    }

    fn comparable_claim(&mut self, side: Side, claim: &Claim) -> ComparableClaim {
        let policy = self.policies[side];
        let mut translator = self.translator(side, RuleTarget::Any);
        let mut translate = |condition: &Expr| translator.condition(condition, PathView::Chosen);
        let unbounded = |kind: &str, conditions| ComparableClaim {
            kind: kind.to_owned(),
            conditions,
            bound: 0,
        };

        match claim {
            Claim::Never(condition) => unbounded("never", vec![translate(condition)]),
            Claim::OnceNever(first, then) => {
                unbounded("once", vec![translate(first), translate(then)])
            }
            // To cause a condition is to go from where it is false to where it is true, so only an
            // equivalent condition says as much.
            Claim::CannotCause(role, condition) => {
                let holds = translate(condition);
                unbounded(&format!("cause {}", policy.role_name(*role)), vec![holds, !holds])
            }
            // A narrower goal is harder to force.
            Claim::CanForce(role, condition, max_ops) => ComparableClaim {
                kind: format!("force {}", policy.role_name(*role)),
                conditions: vec![!translate(condition)],
                bound: *max_ops,
            },
            Claim::Nodes(nodes, NodeClaim::Has { levels, tested_within }) => ComparableClaim {
                kind: format!("has {:?}", BTreeSet::from_iter(levels)),
                conditions: vec![translate(nodes)],
                bound: tested_within.map_or(u64::MAX, i64::unsigned_abs),
            },
            Claim::Nodes(nodes, NodeClaim::CannotReach { others, when }) => {
                let when = when.as_ref().unwrap_or(&Expr::TRUE);
                unbounded("reach", vec![translate(nodes), translate(others), translate(when)])
            }
            Claim::Nodes(nodes, NodeClaim::CannotReachKillPaths) => {
                unbounded("kill paths", vec![translate(nodes)])
            }
        }
    }
}

impl LostRequirement {
    fn new(old: &Requirement, status: LossReason, position: Position) -> Self {
        Self { name: old.name.to_string(), status, position, message: None, trace: None }
    }

    /// Describes `old` by the failed proof of a new requirement that implies it.
    fn no_longer_proved(old: &Requirement, proof: &Proof) -> Self {
        let status = match proof.status {
            ProofStatus::Refuted => LossReason::Refuted,
            ProofStatus::Proved | ProofStatus::Unknown => LossReason::Unproved,
        };
        Self {
            message: proof.message.clone(),
            trace: proof.trace.clone(),
            ..Self::new(old, status, proof.position.clone())
        }
    }
}
