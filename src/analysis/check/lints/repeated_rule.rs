//! The lint `repeated-rule`. A rule is *repeated* if, on each of its targets, another rule with the
//! same verdict matches wherever it does.

use std::collections::BTreeSet;

use super::rule_analysis::{AnalysedRule, RuleSite};
use super::{Lint, LintContext, LintFinding, list_names};
use crate::base::diagnostic::Severity;
use crate::engine::policy::RuleId;

pub(super) const LINT: Lint = Lint {
    code: "repeated-rule",
    severity: Severity::Warning,
    summary: "Wherever a rule matches, another gives the same verdict",
    explanation: "\
Removing the rule would change no verdict. Often the other rule is wider than it was meant to be. Of
two rules that say the same, the later is reported.

A rule with effects is not reported, nor is one that stands before the wider rule to give a reason
of its own.",
    example: "\
tool browse(link: url) only fetches link
rule company: pass on fetch when host under \"example.com\"
rule manuals: pass on fetch when host under \"docs.example.com\"",
    fix: ("host under \"example.com\"", "host == \"example.com\""),
    find,
};

/// Goes from the last rule to the first. A rule that has been reported no longer counts as
/// repeating another, so of two equal rules only the later is reported, and all reported rules can
/// go at once.
fn find(context: &LintContext<'_>) -> Vec<LintFinding> {
    let policy = context.policy;
    let mut is_reported = vec![false; policy.rules.len()];
    let mut findings = Vec::new();

    for AnalysedRule { id, sites } in context.rules().editable_rules.iter().rev() {
        let rule = &policy[*id];
        if sites.is_empty() || !rule.effects.is_empty() {
            continue;
        }
        let wider_rules: Option<BTreeSet<RuleId>> =
            sites.iter().map(|site| find_wider_rule(context, site, &is_reported)).collect();
        let Some(wider_rules) = wider_rules else { continue };
        is_reported[id.index()] = true;

        let names = list_names(wider_rules.iter().map(|other| policy[*other].name.as_str()));
        let message = format!("`{}` adds nothing to {names}", rule.name);
        let finding = LintFinding::new(rule.span, message, "remove it, or make the other narrower");
        let spans = wider_rules.iter().map(|other| policy[*other].span);
        findings.push(finding.with_related(spans, "this gives the same verdict"));
    }
    findings
}

/// Finds a rule that gives the same answer wherever the rule at `site` matches.
fn find_wider_rule(
    context: &LintContext<'_>,
    site: &RuleSite,
    is_reported: &[bool],
) -> Option<RuleId> {
    let policy = context.policy;
    let rule = &policy[site.rule];

    let wider = site.rivals.iter().find(|rival| {
        let other = &policy[rival.rule];
        // Of the rules that give the verdict, the first in the source gives the reason.
        let keeps_reason = rival.rule < site.rule || other.reason == rule.reason;
        other.verdict == rule.verdict
            && keeps_reason
            && !is_reported[rival.rule.index()]
            && context.rules().is_subsumed_by(policy, &context.solver, site, **rival)
    })?;
    Some(wider.rule)
}
