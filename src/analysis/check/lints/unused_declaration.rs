//! The lint `unused-declaration`. The compiler lists the declarations that nothing refers to by
//! name, and this file drops those that are used in some other way.

use std::cell::LazyCell;

use rustc_hash::FxHashSet;

use super::{Lint, LintContext, LintFinding};
use crate::analysis::check::policy_facts::MAIN_FILE;
use crate::base::diagnostic::{Severity, Span};
use crate::base::value::Value;
use crate::engine::parts::PartKind;
use crate::engine::policy::{
    Comparison, Expr, ExprInput, Policy, ReasonId, Role, Rule, RuleTarget, ToolId, Verdict,
};

pub(super) const LINT: Lint = Lint {
    code: "unused-declaration",
    severity: Severity::Warning,
    summary: "A reason, role, group, enum, var, const or tool is never used",
    explanation: "\
Nothing names it, not even a test. A role also counts as used if it may send an op or is the one
that calls tools, and a tool if a rule is written for what it does.

Only the file that is checked is searched, since a file that it uses may serve other policies too.",
    example: "\
reason LARGE_REFUND \"a large refund needs a person's approval\"
tool refund(amount: decimal)
rule large-refunds: review on refund when args.amount > 50",
    fix: ("review on", "review LARGE_REFUND on"),
    find,
};

fn find(context: &LintContext<'_>) -> Vec<LintFinding> {
    let policy = context.policy;
    // Going through every rule is costly, so it waits until a tool needs it.
    let tool_uses = LazyCell::new(|| IndirectToolUses::new(policy));

    let mut findings = Vec::new();
    for &(keyword, span) in policy.unreferenced.iter().filter(|(_, span)| span.file == MAIN_FILE) {
        let name = declared_name(policy, span);
        let is_used = match keyword {
            // The engine gives its own reasons, which a policy may declare to reword them.
            "reason" => ReasonId::PREDECLARED.iter().any(|(predeclared, _)| *predeclared == name),
            "role" => policy.roles.iter().any(|role| role.span == span && can_act(policy, role)),
            "tool" => {
                let tool = policy.names.tools.get(name.as_str());
                tool.is_some_and(|tool| tool_uses.include(policy, *tool))
            }
            _ => false,
        };
        if is_used {
            continue;
        }

        let help = match keyword {
            "reason" => "nothing gives it",
            "role" => "no op needs any of its capabilities",
            "tool" => "no rule is written for it, so its calls fall to the default",
            _ => "use it, or remove it",
        };
        findings.push(LintFinding::new(
            span,
            format!("the {keyword} `{name}` is never used"),
            help,
        ));
    }
    findings
}

/// Returns the name that is written at `span`, without its quotes if it has any.
fn declared_name(policy: &Policy, span: Span) -> String {
    let written = policy.text(span);
    serde_json::from_str(written).unwrap_or_else(|_| written.to_owned())
}

/// Tells whether `role` may send some op, or is one that calls tools. Untrusted roles call tools,
/// and in a policy that has rules and no untrusted role, any role may.
fn can_act(policy: &Policy, role: &Role) -> bool {
    let any_role_calls =
        !policy.rules.is_empty() && policy.roles.iter().all(|role| !role.untrusted);
    role.untrusted
        || any_role_calls
        || policy.ops.iter().any(|op| role.capabilities.contains(&op.needs))
}

/// The ways in which rules apply to tools without having them as targets.
#[derive(Default)]
struct IndirectToolUses<'p> {
    /// The targets, such as `read` or `any`, through which rules apply to whole classes of tools.
    targets: FxHashSet<RuleTarget>,
    /// Every constant in a condition that reads `tool`. Any of them may be a tool's name.
    names: FxHashSet<&'p Value>,
}

impl<'p> IndirectToolUses<'p> {
    fn new(policy: &'p Policy) -> Self {
        let mut uses = Self::default();
        for rule in &policy.rules {
            uses.add_rule(policy, rule);
        }
        uses
    }

    fn add_rule(&mut self, policy: &Policy, rule: &'p Rule) {
        let reads_tool = rule.when.reads(|read| read == ExprInput::Tool);
        if reads_tool {
            self.add_names(&rule.when);
        }

        // A rule on every call is not written for every tool if it lists its tools by name, or if
        // it is a built-in restriction.
        let lists_its_tools = reads_tool && !rule.when.any(&mut can_select_unnamed_tools);
        let is_built_in_restriction =
            rule.verdict != Some(Verdict::Pass) && !policy.is_editable(rule.span);
        let is_for_every_tool = !lists_its_tools && !is_built_in_restriction;

        self.targets.extend(rule.targets.iter().filter(|target| match target {
            RuleTarget::Any | RuleTarget::Kind(PartKind::Call) => is_for_every_tool,
            RuleTarget::Kind(kind) => *kind != PartKind::Unknown,
            _ => false,
        }));
    }

    fn add_names(&mut self, condition: &'p Expr) {
        match condition {
            Expr::Const(value) | Expr::CompareToConst(_, _, value) => {
                self.names.extend(value.items())
            }
            Expr::InSet(_, set) => self.names.extend(set.iter()),
            _ => {}
        }
        for child in condition.children() {
            self.add_names(child);
        }
    }

    /// Tells whether some rule applies to `tool`.
    fn include(&self, policy: &Policy, tool: ToolId) -> bool {
        let mut kinds = policy.part_kinds_of(tool).into_iter();
        self.names.contains(&policy[tool].name)
            || self.targets.contains(&RuleTarget::Any)
            || kinds.any(|kind| self.targets.contains(&RuleTarget::Kind(kind)))
    }
}

/// Tells whether `expr` is a pattern or a negation, which can be true of tools that it doesn't
/// name.
fn can_select_unnamed_tools(expr: &Expr) -> bool {
    matches!(expr, Expr::Match(..) | Expr::Not(_) | Expr::CompareToConst(_, Comparison::Unequal, _))
}
