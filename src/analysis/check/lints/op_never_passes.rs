//! The lint `op-never-passes`, which has two tests. The state graph shows that an op passes in no
//! reachable state. The solver shows that its conditions on data contradict each other, which the
//! graph can't see, since it takes each such condition as free to go either way.

use fixedbitset::FixedBitSet;

use super::{Lint, LintContext, LintFinding};
use crate::analysis::solver::Formula;
use crate::base::diagnostic::Severity;
use crate::engine::policy::{Expr, OpId, RuleTarget, UnguardedAnswer};

pub(super) const LINT: Lint = Lint {
    code: "op-never-passes",
    severity: Severity::Warning,
    summary: "An op is refused in every reachable state",
    explanation: "\
Whoever sends it, with whatever arguments, the op is refused: its states can't be reached, its
guards can't hold, or its refusals and the rules on it leave nothing over.",
    example: "\
reason BAD_LIMIT \"the limit is out of range\"
role operator can control
var limit: int?
op set-limit(turns: int) {
  needs control
  from running
  refuse BAD_LIMIT when args.turns > 0 or args.turns < 1000
  set limit = args.turns
}",
    fix: ("> 0 or args.turns < 1000", "< 0 or args.turns > 1000"),
    find,
};

fn find(context: &LintContext<'_>) -> Vec<LintFinding> {
    let policy = context.policy;
    let ops = (0..policy.ops.len() as u32).map(OpId);
    let editable_ops: Vec<OpId> = ops.filter(|op| policy.is_editable(policy[*op].span)).collect();
    let absent_from_graph = ops_absent_from_graph(context, &editable_ops);

    let mut findings = Vec::new();
    for op in editable_ops {
        if absent_from_graph[op.index()] || is_refused_for_all_data(context, op) {
            let message = format!("`{}` can never pass", policy[op].name);
            let help =
                "in each state that a session can come to, it is refused whatever its arguments";
            findings.push(LintFinding::new(policy[op].span, message, help));
        }
    }
    findings
}

/// Returns those of `ops` that no edge of the state graph sends. Without a graph, it returns none.
fn ops_absent_from_graph(context: &LintContext<'_>, ops: &[OpId]) -> FixedBitSet {
    let policy = context.policy;
    let mut absent = FixedBitSet::with_capacity(policy.ops.len());
    let Some(graph) = context.graph else { return absent };

    absent.extend(ops.iter().map(|op| op.index()));
    for node in graph.state_indexes() {
        if absent.is_clear() {
            break;
        }
        for op in graph.edges(node).iter().filter_map(|edge| graph.move_of(edge).op(policy)) {
            absent.remove(op.index());
        }
    }
    absent
}

/// Tells whether a rule or a `refuse` clause surely applies wherever one of the op's `from` clauses
/// fits.
fn is_refused_for_all_data(context: &LintContext<'_>, id: OpId) -> bool {
    let policy = context.policy;
    let solver = &context.solver;
    let op = &policy[id];
    // A no-op passes without any `from` clause.
    if op.table.iter().any(|cell| matches!(cell.otherwise, UnguardedAnswer::Noop(_))) {
        return false;
    }

    let translate = |condition: &Expr| solver.formula(condition, RuleTarget::Op(id));
    let rule_conditions = op.rules.iter().map(|rule| &policy[*rule].when);
    let clause_conditions = op.refusals.iter().map(|refusal| &refusal.when);
    let not_refused: Vec<Formula> =
        rule_conditions.chain(clause_conditions).map(|condition| !translate(condition)).collect();

    op.transitions.iter().all(|transition| {
        let guard = translate(transition.when.as_ref().unwrap_or(&Expr::TRUE));
        let clause_fits = [solver.in_states(transition.from.iter().copied()), guard];

        // With no condition at all, only the state matters, and the graph has settled that.
        let has_conditions = transition.when.is_some() || !not_refused.is_empty();
        has_conditions
            && solver.is_unsatisfiable(clause_fits.into_iter().chain(not_refused.iter().copied()))
    })
}
