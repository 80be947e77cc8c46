//! `unused-declaration`.

use rustc_hash::FxHashSet;

use super::{Context, Finding, Lint};
use crate::base::diagnostic::{Severity, Span};
use crate::base::value::Value;
use crate::engine::parts::PartKind;
use crate::engine::policy::{
    Comparison, Expr, Policy, Read, ReasonId, Role, RuleTarget, ToolId, Verdict,
};

pub(super) const LINT: Lint = Lint {
    code: "unused-declaration",
    severity: Severity::Warning,
    summary: "A reason, role, group, enum, var, const or tool is never used",
    explanation: "\
Nothing names it, not even a test. A role also counts as used if it may send an op or is the one
that calls tools, and a tool if a rule is written for what it does.

Only the file that is checked is searched, since a file that it uses may serve other policies too.",
    fires: "\
reason LARGE_REFUND \"a large refund needs a person's approval\"
tool refund(amount: decimal)
rule large-refunds: review on refund when args.amount > 50",
    mend: ("review on", "review LARGE_REFUND on"),
    find,
};

fn find(context: &Context<'_>) -> Vec<Finding> {
    let policy = context.policy;
    let unnamed: Vec<_> = policy.unreferenced.iter().filter(|(_, span)| span.file == 0).collect();
    let has_tools = unnamed.iter().any(|(keyword, _)| *keyword == "tool");
    let tools = if has_tools { ToolUses::new(policy) } else { ToolUses::default() };
    let report = |(keyword, span): &(&str, Span)| {
        let written = policy.text(*span);
        let name = serde_json::from_str(written).unwrap_or_else(|_| written.to_owned());
        let (is_used, help) = match *keyword {
            "reason" => {
                (ReasonId::PREDECLARED.iter().any(|(own, _)| *own == name), "nothing gives it")
            }
            "role" => (
                policy.roles.iter().any(|role| role.span == *span && can_act(policy, role)),
                "no op needs any of its capabilities",
            ),
            "tool" => (
                policy.names.tools.get(name.as_str()).is_some_and(|id| tools.cover(policy, *id)),
                "no rule is written for it, so its calls fall to the default",
            ),
            _ => (false, "use it, or remove it"),
        };
        (!is_used)
            .then(|| Finding::new(*span, format!("the {keyword} `{name}` is never used"), help))
    };
    unnamed.into_iter().filter_map(report).collect()
}

fn can_act(policy: &Policy, role: &Role) -> bool {
    let all_may_call = !policy.rules.is_empty() && policy.roles.iter().all(|it| !it.untrusted);
    role.untrusted
        || all_may_call
        || policy.ops.iter().any(|op| role.capabilities.contains(&op.needs))
}

/// How rules take in tools that they don't have as targets.
#[derive(Default)]
struct ToolUses<'a> {
    targets: FxHashSet<RuleTarget>,
    /// Every text in a condition that reads `tool`.
    names: FxHashSet<&'a Value>,
}

impl<'a> ToolUses<'a> {
    fn new(policy: &'a Policy) -> Self {
        let mut uses = Self::default();
        for rule in &policy.rules {
            let reads_tool = rule.when.reads(|read| read == Read::Tool);
            let is_listed = !reads_tool || uses.add_names(&rule.when);
            // A built-in restriction on every call says nothing of any one tool.
            let is_for_all = rule.verdict == Some(Verdict::Pass) || policy.is_own(rule.span);
            let counts = |target: &&RuleTarget| match target {
                RuleTarget::Any | RuleTarget::Kind(PartKind::Call) => {
                    is_for_all && !(reads_tool && is_listed)
                }
                RuleTarget::Kind(kind) => *kind != PartKind::Unknown,
                _ => false,
            };
            uses.targets.extend(rule.targets.iter().filter(counts));
        }
        uses
    }

    /// Says whether the condition picks its tools by plain names alone.
    fn add_names(&mut self, condition: &'a Expr) -> bool {
        match condition {
            Expr::Const(value) | Expr::Test(_, _, value) => self.names.extend(value.items()),
            Expr::InSet(_, set) => self.names.extend(set.iter()),
            _ => {}
        }
        let is_plain = !matches!(
            condition,
            Expr::Match(..) | Expr::Not(_) | Expr::Test(_, Comparison::Unequal, _)
        );
        condition.children().fold(is_plain, |all, child| self.add_names(child) & all)
    }

    fn cover(&self, policy: &Policy, tool: ToolId) -> bool {
        let mut targets = policy.kinds_of_parts(tool).into_iter().map(RuleTarget::Kind);
        self.names.contains(&policy[tool].name)
            || self.targets.contains(&RuleTarget::Any)
            || targets.any(|target| self.targets.contains(&target))
    }
}
