//! `untrusted-approver`.

use super::{Context, Finding, Lint};
use crate::analysis::explore::{MoveKind, StateEdge};
use crate::base::diagnostic::Severity;
use crate::engine::policy::{Action, Fact, OpId, Read, RoleId};

pub(super) const LINT: Lint = Lint {
    code: "untrusted-approver",
    severity: Severity::Warning,
    summary: "An untrusted role can approve a call that waits for review",
    explanation: "\
The role has the capability of an op that `does approve`, so an agent can release its own calls and
every `review` is as good as a `pass`.

It is silent where the op, or a rule on it, refuses that role or looks at `sender`.",
    fires: "\
role operator can approve
role agent can report, approve untrusted
op approve(call: text) { needs approve  from running  does approve }",
    mend: ("report, approve", "report"),
    find,
};

fn find(context: &Context<'_>) -> Vec<Finding> {
    let policy = context.policy;
    let mut found = Vec::new();
    for (op, id) in policy.ops.iter().zip((0..).map(OpId)) {
        if op.does != Some(Action::Approve) {
            continue;
        }
        for role in policy.senders(id).filter(|role| policy[*role].untrusted) {
            let span = context.first_own([policy[role].span, op.span]);
            let Some(span) = span.filter(|_| can_send(context, role, id)) else { continue };
            let role = &policy[role].name;
            let message =
                format!("the untrusted role `{role}` can approve calls with `{}`", op.name);
            let help = format!("let `{}` need a capability that `{role}` lacks", op.name);
            let label = format!("this needs `{}`", op.needs);
            found.push(Finding::new(span, message, help).related([op.span], &label));
        }
    }
    found
}

fn can_send(context: &Context<'_>, role: RoleId, op: OpId) -> bool {
    let is_of_sender = |read| matches!(read, Read::Fact(Fact::SenderName | Fact::SenderGroups));
    let asks_who = context.policy.op_expressions(op).any(|expr| expr.reads(is_of_sender));
    context.graph.is_some_and(|graph| {
        let passes = |edge: &StateEdge| {
            let by = graph.by(edge);
            matches!(by.act, MoveKind::Op(sent, _) if sent == op)
                && by.roles.contains(role)
                && !edge.noop
                && (edge.sure || !asks_who)
        };
        graph.path_through(passes).is_some()
    })
}
