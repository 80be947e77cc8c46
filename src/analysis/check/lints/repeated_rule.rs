//! `repeated-rule`.

use std::collections::BTreeSet;

use super::rules::{Rival, Site};
use super::{Context, Finding, Lint, listed};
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
    fires: "\
tool browse(link: url) only fetches link
rule company: pass on fetch when host under \"example.com\"
rule manuals: pass on fetch when host under \"docs.example.com\"",
    mend: ("host under \"example.com\"", "host == \"example.com\""),
    find,
};

/// From the last rule to the first, and only by rules that stay, so all that are reported can go.
fn find(context: &Context<'_>) -> Vec<Finding> {
    let (policy, rules) = (context.policy, context.rules());
    let mut spared = vec![false; policy.rules.len()];
    let mut report = |id: RuleId, sites: &[Site]| {
        let rule = &policy[id];
        if sites.is_empty() || !rule.effects.is_empty() {
            return None;
        }
        let wider = |site: &Site| {
            let says_the_same = |rival: &&Rival| {
                let other = &policy[rival.rule];
                other.verdict == rule.verdict
                    && (rival.rule < id || other.reason == rule.reason)
                    && !spared[rival.rule.index()]
                    && rules.is_within(policy, &context.logic, site, **rival)
            };
            site.rivals.iter().find(says_the_same).map(|rival| rival.rule)
        };
        let wider: BTreeSet<RuleId> = sites.iter().map(wider).collect::<Option<_>>()?;
        spared[id.index()] = true;
        let names = listed(wider.iter().map(|other| policy[*other].name.as_str()));
        let message = format!("`{}` adds nothing to {names}", rule.name);
        let finding = Finding::new(rule.span, message, "remove it, or make the other narrower");
        Some(
            finding.related(wider.iter().map(|it| policy[*it].span), "this gives the same verdict"),
        )
    };
    rules.own.iter().rev().filter_map(|(id, sites)| report(*id, sites)).collect()
}
