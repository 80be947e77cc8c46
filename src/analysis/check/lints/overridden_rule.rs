//! The lint `overridden-rule`. A rule is *overridden* if, on each of its targets, it can't match
//! unless a stricter rule does. It may take several stricter rules together.

use std::collections::BTreeSet;

use super::rivals::RivalRule;
use super::rule_analysis::{AnalysedRule, RuleSite};
use super::{Lint, LintContext, LintFinding, list_names};
use crate::base::diagnostic::Severity;
use crate::engine::policy::Verdict;

pub(super) const LINT: Lint = Lint {
    code: "overridden-rule",
    severity: Severity::Warning,
    summary: "Wherever a rule matches, a stricter one does too",
    explanation: "\
The strictest rule decides, however narrow the others are and wherever they stand, so this rule's
verdict is never given. An exception has to be written into the stricter rule's condition.

A rule with effects is reported only if `fail` rules override it, since its effects still apply
when a person approves the call.",
    example: "\
tool open(file: path) only reads file
rule no-system: fail on read when path under \"/etc\"
rule certificates: pass on read when path under \"/etc/ssl\"",
    fix: ("under \"/etc\"", "under \"/etc\" and not path under \"/etc/ssl\""),
    find,
};

/// The most stricter rules that are tried together against one rule.
const MAX_RULES_COMBINED: usize = 8;

fn find(context: &LintContext<'_>) -> Vec<LintFinding> {
    context.rules().editable_rules.iter().filter_map(|rule| check_rule(context, rule)).collect()
}

fn check_rule(context: &LintContext<'_>, analysed: &AnalysedRule) -> Option<LintFinding> {
    // A rule that never matches is the business of `rule-never-matches`.
    if analysed.sites.is_empty() {
        return None;
    }

    let mut stricter_rules = BTreeSet::new();
    for site in &analysed.sites {
        stricter_rules.extend(overriding_rules(context, site)?.into_iter().map(|rival| rival.rule));
    }

    let policy = context.policy;
    let rule = &policy[analysed.id];
    let verdict = rule.verdict?;
    let names = list_names(stricter_rules.iter().map(|other| policy[*other].name.as_str()));
    let message = format!("`{}` is always overridden by {names}", rule.name);
    let help = format!(
        "the strictest rule decides, so to get `{verdict}` leave these calls out of the stricter"
    );
    let spans = stricter_rules.iter().map(|other| policy[*other].span);
    Some(LintFinding::new(rule.span, message, help).with_related(spans, "this is stricter"))
}

/// Finds stricter rules that together match wherever the rule at `site` does. Each one is needed.
fn overriding_rules(context: &LintContext<'_>, site: &RuleSite) -> Option<Vec<RivalRule>> {
    let policy = context.policy;
    let solver = &context.solver;
    let rules = context.rules();
    let rule = &policy[site.rule];

    // A rule's effects still apply under `review`, so only `fail` overrides a rule that has any.
    let stricter = site.rivals.iter().copied().filter(|rival| {
        let verdict = policy[rival.rule].verdict;
        verdict > rule.verdict && (rule.effects.is_empty() || verdict == Some(Verdict::Fail))
    });
    let single = stricter.clone().find(|rival| rules.is_subsumed_by(policy, solver, site, *rival));
    if let Some(rival) = single {
        return Some(vec![rival]);
    }
    if stricter.clone().count() < 2 {
        return None;
    }

    let overlaps = |rival: &RivalRule| {
        !solver.is_unsatisfiable(rules.site_matches(site).chain([rules.rival_matches(*rival)]))
    };
    let override_together = |rivals: &[RivalRule]| {
        let none_matches = rivals.iter().map(|rival| !rules.rival_matches(*rival));
        solver.is_unsatisfiable(rules.site_matches(site).chain(none_matches))
    };
    let mut combined: Vec<RivalRule> = stricter.filter(overlaps).take(MAX_RULES_COMBINED).collect();
    if !override_together(&combined) {
        return None;
    }

    // The message should name only the rules that are needed, so each is left out on trial.
    for index in (0..combined.len()).rev() {
        let left_out = combined.remove(index);
        if !override_together(&combined) {
            combined.insert(index, left_out);
        }
    }
    Some(combined)
}
