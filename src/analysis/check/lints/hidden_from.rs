//! The lint `hidden-from`. A `from` clause is *hidden* if, in each of its states, its guard can't
//! be true unless the guard of an earlier clause is.

use std::collections::BTreeSet;

use super::{Lint, LintContext, LintFinding};
use crate::analysis::solver::Formula;
use crate::base::diagnostic::Severity;
use crate::engine::policy::{Expr, OpDefinition, OpId, RuleTarget, UnguardedAnswer};

pub(super) const LINT: Lint = Lint {
    code: "hidden-from",
    severity: Severity::Warning,
    summary: "A `from` is never taken, because an earlier one always fits first",
    explanation: "\
An op takes the first `from` that fits. This one fits only where an earlier one does too, so the
special case has to go before the general one.

A `from` that is hidden in only some of its states is not reported.",
    example: "\
role operator can control
state running initial
state slow
op pace(gap: duration) {
  needs control
  from running, slow to running when args.gap >= 0s
  from running, slow to slow when args.gap > 1s
  refuse MALFORMED in running, slow
}",
    fix: ("args.gap >= 0s", "args.gap <= 1s"),
    find,
};

/// The most guarded clauses that are compared with one clause in one state.
const MAX_CLAUSES_COMPARED: usize = 64;

fn find(context: &LintContext<'_>) -> Vec<LintFinding> {
    let policy = context.policy;
    let mut findings = Vec::new();
    for (op, id) in policy.ops.iter().zip((0..).map(OpId)) {
        if op.transitions.len() < 2 || !policy.is_editable(op.span) {
            continue;
        }

        let guards: Vec<Formula> = (op.transitions.iter())
            .map(|transition| transition.when.as_ref().unwrap_or(&Expr::TRUE))
            .map(|guard| context.solver.formula(guard, RuleTarget::Op(id)))
            .collect();
        for (index, transition) in op.transitions.iter().enumerate().skip(1) {
            let Some(hiding) = hiding_clauses(context, op, &guards, index) else { continue };

            let message = format!("this `from` of `{}` is never taken", op.name);
            let help = "the first `from` that fits is taken: move this one up, or remove it";
            let spans = hiding.into_iter().map(|earlier| op.transitions[earlier].span);
            let finding = LintFinding::new(transition.span, message, help);
            findings.push(finding.with_related(spans, "this fits first"));
        }
    }
    findings
}

/// Returns the indexes of the earlier clauses that together fit wherever the clause at `index`
/// does. Returns `None` if the clause may be taken, and also if it fits nowhere, since nothing
/// hides it then.
fn hiding_clauses(
    context: &LintContext<'_>,
    op: &OpDefinition,
    guards: &[Formula],
    index: usize,
) -> Option<BTreeSet<usize>> {
    let solver = &context.solver;
    let mut hiding = BTreeSet::new();

    for state in &op.transitions[index].from {
        let clause_fits = [solver.in_states([*state]), guards[index]];
        let cell = &op.table[state.index()];
        let unguarded = match cell.otherwise {
            UnguardedAnswer::Accept(clause) => Some(clause),
            _ => None,
        };

        let tried_in_state =
            cell.guarded.iter().copied().take(MAX_CLAUSES_COMPARED).chain(unguarded);
        let overlapping: Vec<usize> = tried_in_state
            .map(|other| other as usize)
            .filter(|other| *other < index)
            .filter(|other| {
                !solver.is_unsatisfiable(clause_fits.into_iter().chain([guards[*other]]))
            })
            .collect();

        let none_fits_first = overlapping.iter().map(|other| !guards[*other]);
        if !solver.is_unsatisfiable(none_fits_first.chain(clause_fits)) {
            return None;
        }
        hiding.extend(overlapping);
    }

    if hiding.is_empty() { None } else { Some(hiding) }
}
