//! The lint `untrusted-approver`, which looks in the state graph for an untrusted role that sends
//! an op which `does approve`.

use super::{Lint, LintContext, LintFinding};
use crate::analysis::explore::{MoveKind, StateEdge, StateGraph};
use crate::base::diagnostic::Severity;
use crate::engine::policy::{Action, ExprInput, Fact, OpId, RoleId};

pub(super) const LINT: Lint = Lint {
    code: "untrusted-approver",
    severity: Severity::Warning,
    summary: "An untrusted role can approve a call that waits for review",
    explanation: "\
The role has the capability of an op that `does approve`, so an agent can release its own calls and
every `review` is as good as a `pass`.

It is silent where the op, or a rule on it, refuses that role or looks at `sender`.",
    example: "\
role operator can approve
role agent can report, approve untrusted
op approve(call: text) { needs approve  from running  does approve }",
    fix: ("report, approve", "report"),
    find,
};

fn find(context: &LintContext<'_>) -> Vec<LintFinding> {
    let policy = context.policy;
    let Some(graph) = context.graph else { return Vec::new() };

    let mut findings = Vec::new();
    for (op, id) in policy.ops.iter().zip((0..).map(OpId)) {
        if op.does != Some(Action::Approve) {
            continue;
        }

        for role in policy.senders(id).filter(|role| policy[*role].untrusted) {
            let Some(span) = context.first_editable([policy[role].span, op.span]) else { continue };
            if !can_get_op_to_pass(graph, role, id) {
                continue;
            }

            let role = &policy[role].name;
            let message =
                format!("the untrusted role `{role}` can approve calls with `{}`", op.name);
            let help = format!("let `{}` need a capability that `{role}` lacks", op.name);
            let label = format!("this needs `{}`", op.needs);
            findings.push(LintFinding::new(span, message, help).with_related([op.span], &label));
        }
    }
    findings
}

/// Tells whether `op` passes from `role` in some reachable state, and not just as a no-op.
fn can_get_op_to_pass(graph: &StateGraph<'_>, role: RoleId, op: OpId) -> bool {
    // A sender chooses its own arguments, but not who it is. So if the op reads `sender`, an edge
    // that depends on data proves nothing.
    let is_about_sender =
        |read| matches!(read, ExprInput::Fact(Fact::SenderName | Fact::SenderGroups));
    let reads_sender = graph.policy.op_expressions(op).any(|expr| expr.reads(is_about_sender));

    let is_approval = |edge: &StateEdge| {
        let edge_move = graph.move_of(edge);
        matches!(edge_move.kind, MoveKind::Op(sent, _) if sent == op)
            && edge_move.roles.contains(role)
            && !edge.noop
            && (edge.is_certain || !reads_sender)
    };
    graph.path_through(is_approval).is_some()
}
