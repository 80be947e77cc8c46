//! `rule-never-matches`.

use super::conditions::Conditions;
use super::rules::unlisted_programs;
use super::{Context, Finding, Lint};
use crate::base::diagnostic::Severity;
use crate::base::value::Value;
use crate::engine::policy::{Rule, RuleTarget};

pub(super) const LINT: Lint = Lint {
    code: "rule-never-matches",
    severity: Severity::Warning,
    summary: "A rule can never match",
    explanation: "\
Its condition contradicts itself, holds in no reachable state in which the rule is asked, or is for
a kind of part that none of the declared tools gives. A `fail` rule of this kind guards nothing.
Or it asks for a `subcommand` of a program that has none, since the table of programs doesn't list it.

A policy that declares no tool is taken to be for others to use, which bring their own.",
    fires: "\
tool open(file: path) only reads file
rule no-keys: fail on read when path under \"/etc/ssh\" and path under \"/root/.ssh\"",
    mend: ("\" and path", "\" or path"),
    find,
};

fn find(context: &Context<'_>) -> Vec<Finding> {
    let policy = context.policy;
    let (in_any_state, given) = (Conditions::new(policy, None), policy.kinds_given());
    let report = |rule: &Rule| {
        let is_absurd = |target: &RuleTarget| {
            in_any_state.excludes([in_any_state.formula(&rule.when, *target)])
        };
        let is_not_given =
            |target: &RuleTarget| matches!(target, RuleTarget::Kind(it) if !given.contains(it));
        let unlisted = unlisted_programs(policy, rule).into_iter().find_map(Value::as_str);
        let help = if rule.targets.iter().all(is_absurd) {
            "its condition contradicts itself".to_owned()
        } else if rule.targets.iter().all(is_not_given) && !policy.tools.is_empty() {
            "no tool gives such a part: say what each does, as in `tool save(file: path) writes file`".to_owned()
        } else if let Some(name) = unlisted {
            format!(
                "`{name}` is not in the table of programs, so it has no `subcommand`: test `operands`, or add an entry"
            )
        } else {
            "its condition holds for none of its targets, in any reachable state where it is asked"
                .to_owned()
        };
        Finding::new(rule.span, format!("`{}` can never match", rule.name), help)
    };
    let dead = context.rules().own.iter().filter(|(_, sites)| sites.is_empty());
    dead.map(|(rule, _)| report(&policy[*rule])).collect()
}
