//! The lint `vacuous-requirement`. A requirement is *vacuous* if it is proved only because nothing
//! can meet one of its conditions.

use super::conditions::ConditionSolver;
use super::{Lint, LintContext, LintFinding};
use crate::analysis::check::{Proof, ProofStatus};
use crate::base::diagnostic::Severity;
use crate::engine::policy::{Claim, Expr, RuleTarget};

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
    example: "\
role operator can control
var sealed: bool = false
op seal { needs control  from running  set sealed = false }
require stays-sealed: once sealed never not sealed",
    fix: ("set sealed = false", "set sealed = true"),
    find,
};

fn find(context: &LintContext<'_>) -> Vec<LintFinding> {
    let policy = context.policy;
    let solver_without_graph = ConditionSolver::new(policy, None);

    let mut findings = Vec::new();
    for (requirement, proof) in policy.requirements.iter().zip(&context.proofs.requirements) {
        if proof.status != ProofStatus::Proved || !policy.is_editable(requirement.span) {
            continue;
        }
        if let Some(cause) = why_vacuous(context, &solver_without_graph, &requirement.claim, proof)
        {
            let message = format!("`{}` holds only because {cause}", requirement.name);
            let help = "mend the condition, or whatever was meant to match it";
            findings.push(LintFinding::new(requirement.span, message, help));
        }
    }
    findings
}

/// Says why a proved claim is vacuous, if it is.
///
/// `solver` has no state graph. With one, every proved `never` would look like a contradiction,
/// since no reachable state meets its condition.
fn why_vacuous(
    context: &LintContext<'_>,
    solver: &ConditionSolver<'_>,
    claim: &Claim,
    proof: &Proof,
) -> Option<&'static str> {
    let translate = |condition: &Expr| solver.formula(condition, RuleTarget::Any);
    match claim {
        Claim::Never(forbidden)
        | Claim::OnceNever(_, forbidden)
        | Claim::CannotCause(_, forbidden)
            if solver.is_unsatisfiable([translate(forbidden)]) =>
        {
            Some("what it forbids contradicts itself")
        }
        Claim::OnceNever(first, _) if context.graph?.may_hold(first).is_clear() => {
            Some("no reachable state meets its first condition")
        }
        Claim::CannotCause(_, condition) if context.graph?.must_hold(condition).is_full() => {
            Some("its condition is true in every reachable state already")
        }
        Claim::CanForce(_, goal, _) if solver.is_unsatisfiable([!translate(goal)]) => {
            Some("its condition can't be false")
        }
        Claim::Nodes(..) if proof.vacuous => Some("nothing in the topology meets its conditions"),
        _ => None,
    }
}
