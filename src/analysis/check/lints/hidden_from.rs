//! `hidden-from`.

use std::collections::BTreeSet;

use super::{Context, Finding, Lint};
use crate::analysis::solver::Formula;
use crate::base::diagnostic::Severity;
use crate::engine::policy::{Expr, OpDefinition, OpId, Otherwise, RuleTarget};

pub(super) const LINT: Lint = Lint {
    code: "hidden-from",
    severity: Severity::Warning,
    summary: "A `from` is never taken, because an earlier one always fits first",
    explanation: "\
An op takes the first `from` that fits. This one fits only where an earlier one does too, so the
special case has to go before the general one.

A `from` that is hidden in only some of its states is not reported.",
    fires: "\
role operator can control
state running initial
state slow
op pace(gap: duration) {
  needs control
  from running, slow to running when args.gap >= 0s
  from running, slow to slow when args.gap > 1s
  refuse MALFORMED in running, slow
}",
    mend: ("args.gap >= 0s", "args.gap <= 1s"),
    find,
};

/// Earlier clauses that are tried against one, in one state.
const MOST_EARLIER: usize = 64;

fn find(context: &Context<'_>) -> Vec<Finding> {
    let policy = context.policy;
    let mut found = Vec::new();
    for (op, id) in policy.ops.iter().zip((0..).map(OpId)) {
        if op.transitions.len() < 2 || !policy.is_own(op.span) {
            continue;
        }
        let guards = op.transitions.iter().map(|it| it.when.as_ref().unwrap_or(&Expr::TRUE));
        let guards: Vec<Formula> =
            guards.map(|guard| context.logic.formula(guard, RuleTarget::Op(id))).collect();
        for (place, transition) in op.transitions.iter().enumerate().skip(1) {
            let Some(earlier) = hiding(context, op, &guards, place) else { continue };
            let message = format!("this `from` of `{}` is never taken", op.name);
            let spans = earlier.into_iter().map(|place| op.transitions[place].span);
            let help = "the first `from` that fits is taken: move this one up, or remove it";
            found.push(
                Finding::new(transition.span, message, help).related(spans, "this fits first"),
            );
        }
    }
    found
}

/// The earlier clauses that between them fit wherever number `place` does, if it fits anywhere.
fn hiding(
    context: &Context<'_>,
    op: &OpDefinition,
    guards: &[Formula],
    place: usize,
) -> Option<BTreeSet<usize>> {
    let (logic, mut hiding) = (&context.logic, BTreeSet::new());
    for state in &op.transitions[place].from {
        let (cell, there) = (&op.table[state.index()], logic.in_states([*state]));
        let fits = [there, guards[place]];
        let unguarded = if let Otherwise::Accept(it) = cell.otherwise { Some(it) } else { None };
        let tried = cell.guarded.iter().copied().take(MOST_EARLIER).chain(unguarded);
        let earlier: Vec<usize> = tried
            .map(|other| other as usize)
            .filter(|other| *other < place)
            .filter(|other| !logic.excludes(fits.into_iter().chain([guards[*other]])))
            .collect();
        let none_fits = earlier.iter().map(|other| !guards[*other]);
        if !logic.excludes(none_fits.chain(fits)) {
            return None;
        }
        hiding.extend(earlier);
    }
    (!hiding.is_empty()).then_some(hiding)
}
