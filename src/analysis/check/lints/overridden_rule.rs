//! `overridden-rule`.

use std::collections::BTreeSet;

use super::rules::{Rival, Site};
use super::{Context, Finding, Lint, listed};
use crate::base::diagnostic::Severity;
use crate::engine::policy::{RuleId, Verdict};

pub(super) const LINT: Lint = Lint {
    code: "overridden-rule",
    severity: Severity::Warning,
    summary: "Wherever a rule matches, a stricter one does too",
    explanation: "\
The strictest rule decides, however narrow the others are and wherever they stand, so this rule's
verdict is never given. An exception has to be written into the stricter rule's condition.

A rule with effects is reported only if `fail` rules override it, since its effects still apply
when a person approves the call.",
    fires: "\
tool open(file: path) only reads file
rule no-system: fail on read when path under \"/etc\"
rule certificates: pass on read when path under \"/etc/ssl\"",
    mend: ("under \"/etc\"", "under \"/etc\" and not path under \"/etc/ssl\""),
    find,
};

/// Rules that are tried together against one.
const MOST_TOGETHER: usize = 8;

fn find(context: &Context<'_>) -> Vec<Finding> {
    let policy = context.policy;
    let report = |id: RuleId, sites: &[Site]| {
        let mut stricter = BTreeSet::new();
        for site in sites {
            stricter.extend(overriding(context, site)?.into_iter().map(|rival| rival.rule));
        }
        let (rule, verdict) = (&policy[id], policy[id].verdict.filter(|_| !sites.is_empty())?);
        let names = listed(stricter.iter().map(|other| policy[*other].name.as_str()));
        let message = format!("`{}` is always overridden by {names}", rule.name);
        let help = format!(
            "the strictest rule decides, so to get `{verdict}` leave these calls out of the stricter"
        );
        let spans = stricter.iter().map(|other| policy[*other].span);
        Some(Finding::new(rule.span, message, help).related(spans, "this is stricter"))
    };
    context.rules().own.iter().filter_map(|(id, sites)| report(*id, sites)).collect()
}

/// Stricter rules that between them match wherever the site's does, none of which could be spared.
fn overriding(context: &Context<'_>, site: &Site) -> Option<Vec<Rival>> {
    let (policy, logic, rules) = (context.policy, &context.logic, context.rules());
    let rule = &policy[site.rule];
    let stricter = || {
        site.rivals.iter().copied().filter(|rival| {
            let verdict = policy[rival.rule].verdict;
            verdict > rule.verdict && (rule.effects.is_empty() || verdict == Some(Verdict::Fail))
        })
    };
    if let Some(one) = stricter().find(|rival| rules.is_within(policy, logic, site, *rival)) {
        return Some(vec![one]);
    }
    stricter().nth(1)?;
    let overlaps = |it: &Rival| !logic.excludes(rules.matching(site).chain([rules.condition(*it)]));
    let cover = |these: &[Rival]| {
        let none_matches = these.iter().map(|rival| !rules.condition(*rival));
        logic.excludes(rules.matching(site).chain(none_matches))
    };
    let mut together: Vec<Rival> = stricter().filter(overlaps).take(MOST_TOGETHER).collect();
    if !cover(&together) {
        return None;
    }
    for place in (0..together.len()).rev() {
        let spared = together.remove(place);
        if !cover(&together) {
            together.insert(place, spared);
        }
    }
    Some(together)
}
