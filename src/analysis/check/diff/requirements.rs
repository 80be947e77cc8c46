//! Requirements that were dropped or weakened, or that no longer hold.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Comparison, NEW, OLD};
use crate::analysis::check::{CheckOptions, Proof, ProofStatus, TraceStep};
use crate::analysis::solver::{Formula, View};
use crate::base::diagnostic::Position;
use crate::engine::policy::{Claim, Expr, NodeClaim, RuleTarget};

/// A requirement on which the new policy can't be relied.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LostRequirement {
    /// Its name.
    pub name: String,
    /// What became of it.
    pub status: LossReason,
    /// Where it stands: in the new policy, unless it was dropped.
    #[serde(flatten)]
    pub position: Position,
    /// What goes wrong at the end of the trace, or why nothing is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A shortest sequence of moves that refutes it under the new policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Vec<TraceStep>>,
}

/// How a requirement was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LossReason {
    /// The new policy has nothing that says as much.
    Dropped,
    /// The one of this name now says less, or something else.
    Weakened,
    /// It was proved, and now there is a counterexample.
    Refuted,
    /// It was proved, and now it is not.
    Unproved,
}

/// A claim, in pieces that compare across policies.
#[derive(PartialEq)]
struct Said {
    /// What must be the same.
    form: String,
    /// The wider each of these, the more it says.
    conditions: Vec<Formula>,
    /// The lower, the more it says.
    bound: u64,
}

impl Comparison<'_> {
    pub(super) fn requirements(&mut self, options: &CheckOptions<'_>) {
        let [old, new] = self.policies;
        if old.requirements.is_empty() {
            return;
        }
        let [was, is] = [OLD, NEW].map(|side| {
            let all = self.policies[side].requirements.iter();
            all.map(|it| self.said(side, &it.claim)).collect::<Vec<_>>()
        });
        let proofs = new.prove(options).requirements;
        let earlier = std::cell::LazyCell::new(|| old.prove(options).requirements);
        let by_name: FxHashMap<&str, _> =
            is.iter().zip(&proofs).map(|both| (both.1.name.as_str(), both)).collect();
        for (place, (requirement, said)) in old.requirements.iter().zip(&was).enumerate() {
            let namesake = by_name.get(requirement.name.as_str());
            // Most are kept as they were, and need not be compared with all the others.
            if let Some((now, proof)) = namesake
                && self.says_as_much(now, said)
                && (proof.passes() || !earlier[place].passes())
            {
                continue;
            }
            let heirs = is.iter().zip(&proofs).filter(|(it, _)| self.says_as_much(it, said));
            let heirs: Vec<&Proof> = heirs.map(|(_, proof)| proof).collect();
            let lost = |status, position| {
                let name = requirement.name.to_string();
                LostRequirement { name, status, position, message: None, trace: None }
            };
            self.diff.requirements.push(match (heirs.first(), namesake) {
                (None, None) => lost(LossReason::Dropped, old.position(requirement.span)),
                (None, Some((_, proof))) => lost(LossReason::Weakened, proof.position.clone()),
                _ if heirs.iter().any(|proof| proof.passes()) || !earlier[place].passes() => {
                    continue;
                }
                (Some(&first), _) => {
                    let proof =
                        heirs.iter().find(|it| it.name == requirement.name).unwrap_or(&first);
                    let status = if proof.status == ProofStatus::Refuted {
                        LossReason::Refuted
                    } else {
                        LossReason::Unproved
                    };
                    let (message, trace) = (proof.message.clone(), proof.trace.clone());
                    LostRequirement { message, trace, ..lost(status, proof.position.clone()) }
                }
            });
        }
    }

    fn says_as_much(&mut self, new: &Said, old: &Said) -> bool {
        let mut pairs = new.conditions.iter().zip(&old.conditions);
        new.form == old.form
            && new.bound <= old.bound
            && pairs.all(|(new, old)| self.model(&[*old, !*new]).is_none())
    }

    fn said(&mut self, side: usize, claim: &Claim) -> Said {
        let policy = self.policies[side];
        let mut lowering = self.lower(side, RuleTarget::Any);
        let mut truth = |condition: &Expr| lowering.truth(condition, View::Exact);
        let (form, conditions, bound) = match claim {
            Claim::Never(condition) => ("never".to_owned(), vec![truth(condition)], 0),
            Claim::OnceNever(first, then) => {
                ("once".to_owned(), vec![truth(first), truth(then)], 0)
            }
            Claim::CannotCause(role, condition) => {
                let holds = truth(condition);
                (format!("cause {}", policy.role_name(*role)), vec![holds, !holds], 0)
            }
            Claim::CanForce(role, condition, within) => {
                (format!("force {}", policy.role_name(*role)), vec![!truth(condition)], *within)
            }
            Claim::Nodes(nodes, NodeClaim::Has { levels, tested_within }) => {
                let levels = std::collections::BTreeSet::from_iter(levels);
                let age = tested_within.map_or(u64::MAX, i64::unsigned_abs);
                (format!("has {levels:?}"), vec![truth(nodes)], age)
            }
            Claim::Nodes(nodes, NodeClaim::CannotReach { others, when }) => {
                let conditions = [nodes, others, when.as_ref().unwrap_or(&Expr::TRUE)];
                ("reach".to_owned(), conditions.map(truth).into(), 0)
            }
            Claim::Nodes(nodes, NodeClaim::CannotReachKillPaths) => {
                ("kill paths".to_owned(), vec![truth(nodes)], 0)
            }
        };
        Said { form, conditions, bound }
    }
}
