//! `op-never-passes`.

use fixedbitset::FixedBitSet;

use super::{Context, Finding, Lint};
use crate::analysis::solver::Formula;
use crate::base::diagnostic::Severity;
use crate::engine::policy::{Expr, OpId, Otherwise, RuleTarget, Transition};

pub(super) const LINT: Lint = Lint {
    code: "op-never-passes",
    severity: Severity::Warning,
    summary: "An op is refused in every reachable state",
    explanation: "\
Whoever sends it, with whatever arguments, the op is refused: its states can't be reached, its
guards can't hold, or its refusals and the rules on it leave nothing over.",
    fires: "\
reason BAD_LIMIT \"the limit is out of range\"
role operator can control
var limit: int?
op set-limit(turns: int) {
  needs control
  from running
  refuse BAD_LIMIT when args.turns > 0 or args.turns < 1000
  set limit = args.turns
}",
    mend: ("> 0 or args.turns < 1000", "< 0 or args.turns > 1000"),
    find,
};

fn find(context: &Context<'_>) -> Vec<Finding> {
    let policy = context.policy;
    let ids = || (0..policy.ops.len() as u32).map(OpId);
    let mut unseen = FixedBitSet::with_capacity(policy.ops.len());
    if let Some(graph) = context.graph {
        unseen.extend(ids().filter(|op| policy.is_own(policy[*op].span)).map(OpId::index));
        for node in graph.nodes() {
            if unseen.is_clear() {
                break;
            }
            let edges = graph.edges(node);
            let passing = edges.iter().filter_map(|edge| graph.by(edge).op(policy));
            passing.for_each(|op| unseen.remove(op.index()));
        }
    }
    let report = |op: OpId| {
        let help = "in each state that a session can come to, it is refused whatever its arguments";
        Finding::new(policy[op].span, format!("`{}` can never pass", policy[op].name), help)
    };
    let never_passes = |op: &OpId| {
        policy.is_own(policy[*op].span) && (unseen[op.index()] || no_data_passes(context, *op))
    };
    ids().filter(never_passes).map(report).collect()
}

/// The state graph takes each condition on data as free to go either way. This holds them together.
fn no_data_passes(context: &Context<'_>, id: OpId) -> bool {
    let (policy, logic) = (context.policy, &context.logic);
    let op = &policy[id];
    if op.table.iter().any(|cell| matches!(cell.otherwise, Otherwise::Noop(_))) {
        return false;
    }
    let formula = |condition: &Expr| logic.formula(condition, RuleTarget::Op(id));
    let rules = op.rules.iter().map(|rule| &policy[*rule].when);
    let refusals = rules.chain(op.refusals.iter().map(|refusal| &refusal.when));
    let unrefused: Vec<Formula> = refusals.map(|when| !formula(when)).collect();
    op.transitions.iter().all(|Transition { from, when, .. }| {
        let guard = formula(when.as_ref().unwrap_or(&Expr::TRUE));
        let is_plain = when.is_none() && op.rules.is_empty() && op.refusals.is_empty();
        let fits = [logic.in_states(from.iter().copied()), guard];
        !is_plain && logic.excludes(fits.into_iter().chain(unrefused.iter().copied()))
    })
}
