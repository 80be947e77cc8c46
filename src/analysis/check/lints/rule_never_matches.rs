//! The lint `rule-never-matches`. `rule_analysis` finds such rules, and this file says why they
//! can't match.

use std::collections::BTreeSet;

use super::conditions::ConditionSolver;
use super::rule_analysis::unlisted_programs;
use super::{Lint, LintContext, LintFinding};
use crate::base::diagnostic::Severity;
use crate::base::value::Value;
use crate::engine::parts::PartKind;
use crate::engine::policy::{Policy, Rule, RuleTarget};

pub(super) const LINT: Lint = Lint {
    code: "rule-never-matches",
    severity: Severity::Warning,
    summary: "A rule can never match",
    explanation: "\
Its condition contradicts itself, holds in no reachable state in which the rule is asked, or is for
a kind of part that none of the declared tools gives. A `fail` rule of this kind guards nothing.
Or it asks for a `subcommand` of a program that has none, since the table of programs doesn't list it.

A policy that declares no tool is taken to be for others to use, which bring their own.",
    example: "\
tool open(file: path) only reads file
rule no-keys: fail on read when path under \"/etc/ssh\" and path under \"/root/.ssh\"",
    fix: ("\" and path", "\" or path"),
    find,
};

fn find(context: &LintContext<'_>) -> Vec<LintFinding> {
    let policy = context.policy;
    let solver_without_graph = ConditionSolver::new(policy, None);
    let possible_kinds = policy.possible_part_kinds();

    let mut findings = Vec::new();
    for analysed in &context.rules().editable_rules {
        if analysed.sites.is_empty() {
            let rule = &policy[analysed.id];
            let help = explain(policy, rule, &solver_without_graph, &possible_kinds);
            findings.push(LintFinding::new(
                rule.span,
                format!("`{}` can never match", rule.name),
                help,
            ));
        }
    }
    findings
}

/// Says why `rule` never matches. `solver` has no state graph, so what it finds impossible is
/// impossible in any state, reachable or not.
fn explain(
    policy: &Policy,
    rule: &Rule,
    solver: &ConditionSolver<'_>,
    possible_kinds: &BTreeSet<PartKind>,
) -> String {
    let is_contradictory =
        |target: &RuleTarget| solver.is_unsatisfiable([solver.formula(&rule.when, *target)]);
    if rule.targets.iter().all(is_contradictory) {
        return "its condition contradicts itself".to_owned();
    }

    let never_occurs = |target: &RuleTarget| match target {
        RuleTarget::Kind(kind) => !possible_kinds.contains(kind),
        _ => false,
    };
    if rule.targets.iter().all(never_occurs) && !policy.tools.is_empty() {
        return "no tool gives such a part: say what each does, \
                as in `tool save(file: path) writes file`"
            .to_owned();
    }

    if let Some(program) = unlisted_programs(policy, rule).into_iter().find_map(Value::as_str) {
        return format!(
            "`{program}` is not in the table of programs, so it has no `subcommand`: \
             test `operands`, or add an entry"
        );
    }
    "its condition holds for none of its targets, in any reachable state where it is asked"
        .to_owned()
}
