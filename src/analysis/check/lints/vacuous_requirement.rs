//! `vacuous-requirement`.

use super::conditions::Conditions;
use super::{Context, Finding, Lint};
use crate::analysis::check::{Proof, ProofStatus};
use crate::base::diagnostic::Severity;
use crate::engine::policy::{Claim, Expr, Requirement, RuleTarget};

pub(super) const LINT: Lint = Lint {
    code: "vacuous-requirement",
    severity: Severity::Error,
    summary: "A requirement holds only because nothing matches it",
    explanation: "\
It is proved, and says nothing of the policy. That is so of:

- `once A never B`, where no reachable state has A;
- `ROLE cannot cause C`, where C holds in every reachable state already;
- `node where C …`, where no node of the topology meets C;
- a condition that contradicts itself, or after `can force` one that can't be false.

`never C` and `ROLE cannot cause C` are not reported just because no reachable state has C, since
that is what they are there to keep so.",
    fires: "\
role operator can control
var sealed: bool = false
op seal { needs control  from running  set sealed = false }
require stays-sealed: once sealed never not sealed",
    mend: ("set sealed = false", "set sealed = true"),
    find,
};

fn find(context: &Context<'_>) -> Vec<Finding> {
    let policy = context.policy;
    let in_any_policy = Conditions::new(policy, None);
    let is_never = |condition: &Expr, truth| {
        in_any_policy.excludes([in_any_policy.formula(condition, RuleTarget::Any).signed(truth)])
    };
    let report = |(requirement, proof): (&Requirement, &Proof)| {
        if proof.status != ProofStatus::Proved || !policy.is_own(requirement.span) {
            return None;
        }
        let why = match &requirement.claim {
            Claim::Never(condition)
            | Claim::OnceNever(_, condition)
            | Claim::CannotCause(_, condition)
                if is_never(condition, true) =>
            {
                "what it forbids contradicts itself"
            }
            Claim::OnceNever(first, _) if context.graph?.may_hold(first).is_clear() => {
                "no reachable state meets its first condition"
            }
            Claim::CannotCause(_, condition) if context.graph?.must_hold(condition).is_full() => {
                "its condition is true in every reachable state already"
            }
            Claim::CanForce(_, condition, _) if is_never(condition, false) => {
                "its condition can't be false"
            }
            Claim::Nodes(..) if proof.vacuous => "nothing in the topology meets its conditions",
            _ => return None,
        };
        let message = format!("`{}` holds only because {why}", requirement.name);
        let help = "mend the condition, or whatever was meant to match it";
        Some(Finding::new(requirement.span, message, help))
    };
    policy.requirements.iter().zip(&context.proofs.requirements).filter_map(report).collect()
}
