//! Groups the rules of both policies that have one target, and finds those that changed.
//!
//! A rule is *unchanged* if the other policy has a rule with the same verdict, the same formulas
//! and the same effects, whatever its name. Only a changed rule can make one policy milder than the
//! other, and in just two ways:
//!
//! - it covers a part, and so lifts a default that still applies in the other policy;
//! - it restricts a part that the other policy does not restrict.
//!
//! Each such possibility is a [`CandidateChange`]. `calls` then checks whether it really happens,
//! given all the other rules.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::PolicyComparison;
use super::effects::VarWrites;
use super::rule_formula::{PathCount, RuleFormula, Threshold, VerdictFormula};
use super::side::{BySide, Side};
use crate::analysis::solver::{Formula, PrefixKey, RequiredPrefix, Solver};
use crate::engine::parts::PartKind;
use crate::engine::policy::{RuleId, RuleTarget, Verdict};

/// Says which rules form a group, and on what kind of part they are compared.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RuleGroupKey {
    /// The target in each policy. A tool has an id of its own in each, or none if it is undeclared.
    pub targets: BySide<Option<RuleTarget>>,
    pub kind: PartKind,
    pub paths: PathCount,
}

/// The rules that both policies have for one target, as they apply to one kind of part.
pub(super) struct RuleGroup {
    pub rules: BySide<TargetRules>,
    pub candidates: Vec<CandidateChange>,
}

/// One policy's rules in a [`RuleGroup`].
pub(super) struct TargetRules {
    /// The changed rules, followed by the unchanged ones.
    pub all: Vec<TranslatedRule>,
    changed_count: usize,
    /// What all the rules contribute to the verdict together.
    pub combined: VerdictFormula,
    /// The rules by the prefix that they require, sorted. Those that require none are under `None`.
    by_prefix: BTreeMap<Option<PrefixKey>, Vec<PrefixEntry>>,
}

#[derive(Clone, Copy)]
pub(super) struct TranslatedRule {
    pub id: RuleId,
    pub formula: RuleFormula,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PrefixEntry {
    prefix: String,
    /// An index into [`TargetRules::all`].
    rule_index: usize,
}

/// A way in which one changed rule might leave the policy `milder` below a threshold that the other
/// policy reaches.
pub(super) struct CandidateChange {
    pub milder: Side,
    pub threshold: Threshold,
    /// The policy that has the rule. If this is `milder`, the rule covers more than it does in the
    /// other policy. Otherwise it restricts more.
    pub rule_side: Side,
    pub rule: RuleId,
    /// The condition under which the rule does so and the other policy's rule of that name does
    /// not.
    pub condition: Formula,
    /// The folder, domain or text to which the rule is confined, if there is one.
    pub prefix: Option<RequiredPrefix>,
}

/// All that must be equal for a rule to count as unchanged.
#[derive(PartialEq, Eq, Hash)]
struct RuleBehaviour {
    verdict: Option<Verdict>,
    formula: RuleFormula,
    writes: VarWrites,
}

impl PolicyComparison<'_> {
    pub(super) fn build_rule_group(&mut self, key: RuleGroupKey) -> RuleGroup {
        let behaviours = BySide::from_fn(|side| self.rule_behaviours(side, key));
        let rules = BySide::from_fn(|side| {
            TargetRules::new(&mut self.solver, &behaviours[side], &behaviours[side.other()])
        });

        let mut candidates = self.candidate_changes(&rules, Side::New);
        candidates.extend(self.candidate_changes(&rules, Side::Old));
        RuleGroup { rules, candidates }
    }

    /// Translates each rule that one policy has for the group's target.
    fn rule_behaviours(&mut self, side: Side, key: RuleGroupKey) -> Vec<(RuleId, RuleBehaviour)> {
        let policy = self.policies[side];
        let tool = match key.targets[side] {
            Some(RuleTarget::Tool(tool)) => Some(tool),
            _ => None,
        };

        let mut behaviours = Vec::new();
        for (target, bucket) in policy.index.buckets(tool, key.kind) {
            if Some(target) != key.targets[side] {
                continue;
            }
            for rule in bucket.candidates() {
                let formula = self.rule_formula(side, target, rule, key.kind, key.paths);
                let mut writes = VarWrites::new();
                let effects = &policy[rule.rule].effects;
                self.add_writes(&mut writes, side, target, effects, formula.effects_apply);
                behaviours
                    .push((rule.rule, RuleBehaviour { verdict: rule.verdict, formula, writes }));
            }
        }
        behaviours
    }

    /// Lists the ways in which the changed rules of `side` might make a difference.
    ///
    /// An edited rule usually keeps its name, and can make a difference only where it goes beyond
    /// the other policy's rule of that name, its *namesake*.
    fn candidate_changes(
        &mut self,
        rules: &BySide<TargetRules>,
        side: Side,
    ) -> Vec<CandidateChange> {
        let policy = self.policies[side];
        let other_policy = self.policies[side.other()];
        let namesakes: FxHashMap<_, VerdictFormula> = rules[side.other()]
            .changed()
            .iter()
            .map(|rule| (&other_policy[rule.id].name, rule.formula.verdict))
            .collect();

        let solver = &mut self.solver;
        let mut candidates = Vec::new();
        for rule in rules[side].changed() {
            let verdict = rule.formula.verdict;
            let namesake = namesakes.get(&policy[rule.id].name).unwrap_or(&VerdictFormula::NONE);

            for threshold in Threshold::ALL {
                let restricts = verdict.strictness.reaches(threshold);
                // To replace the default is no relief if the rule itself reaches the threshold.
                let can_lift_default = !solver.obviously_implies(verdict.covers, restricts);

                let mut add_candidate = |milder, by_rule: Formula, by_namesake: Formula| {
                    if !solver.obviously_implies(by_rule, by_namesake) {
                        candidates.push(CandidateChange {
                            milder,
                            threshold,
                            rule_side: side,
                            rule: rule.id,
                            condition: solver.all([by_rule, !by_namesake]),
                            prefix: solver.required_prefix(rule.formula.is_relevant),
                        });
                    }
                };
                if can_lift_default {
                    add_candidate(side, verdict.covers, namesake.covers);
                }
                add_candidate(side.other(), restricts, namesake.strictness.reaches(threshold));
            }
        }
        candidates
    }
}

impl TargetRules {
    /// Sorts one policy's `rules` into changed and unchanged, by the other policy's `other_rules`.
    fn new(
        solver: &mut Solver,
        rules: &[(RuleId, RuleBehaviour)],
        other_rules: &[(RuleId, RuleBehaviour)],
    ) -> Self {
        // Rules are paired one to one, since two equal rules have their effects twice.
        let mut unpaired_counts: FxHashMap<&RuleBehaviour, usize> = FxHashMap::default();
        for (_, behaviour) in other_rules {
            *unpaired_counts.entry(behaviour).or_default() += 1;
        }

        let mut all = Vec::new();
        let mut unchanged = Vec::new();
        for (id, behaviour) in rules {
            let rule = TranslatedRule { id: *id, formula: behaviour.formula };
            match unpaired_counts.get_mut(behaviour) {
                Some(count) if *count > 0 => {
                    *count -= 1;
                    unchanged.push(rule);
                }
                _ => all.push(rule),
            }
        }
        let changed_count = all.len();
        all.extend(unchanged);

        let by_prefix = index_by_prefix(solver, &all);
        let verdicts: Vec<VerdictFormula> = all.iter().map(|rule| rule.formula.verdict).collect();
        let combined = VerdictFormula::combine(solver, &verdicts);
        Self { all, changed_count, combined, by_prefix }
    }

    /// Returns the rules that have no equal in the other policy.
    pub fn changed(&self) -> &[TranslatedRule] {
        &self.all[..self.changed_count]
    }

    /// Lists the contributions of the rules that can match a request which has `required`.
    ///
    /// For the folder `/srv/notes/`, those are the rules on folders within it, the rules on `/srv/`
    /// and `/`, and all rules that don't confine the same term to a folder.
    pub fn overlapping(&self, required: &RequiredPrefix) -> Vec<VerdictFormula> {
        let text = required.text.as_str();
        let mut found: Vec<&PrefixEntry> = Vec::new();
        for (key, entries) in &self.by_prefix {
            if *key != Some(required.key) {
                found.extend(entries);
                continue;
            }

            let entries_from = |prefix: &str| {
                let start = entries.partition_point(|entry| entry.prefix.as_str() < prefix);
                entries[start..].iter()
            };
            found.extend(entries_from(text).take_while(|entry| entry.prefix.starts_with(text)));
            for (slash, _) in text.match_indices('/') {
                let wider = &text[..=slash];
                if wider != text {
                    found.extend(entries_from(wider).take_while(|entry| entry.prefix == wider));
                }
            }
        }
        found.into_iter().map(|entry| self.all[entry.rule_index].formula.verdict).collect()
    }
}

fn index_by_prefix(
    solver: &Solver,
    rules: &[TranslatedRule],
) -> BTreeMap<Option<PrefixKey>, Vec<PrefixEntry>> {
    let mut index: BTreeMap<_, Vec<PrefixEntry>> = BTreeMap::new();
    for (rule_index, rule) in rules.iter().enumerate() {
        let (key, prefix) = match solver.required_prefix(rule.formula.is_relevant) {
            Some(required) => (Some(required.key), required.text),
            None => (None, String::new()),
        };
        index.entry(key).or_default().push(PrefixEntry { prefix, rule_index });
    }

    for entries in index.values_mut() {
        entries.sort_unstable();
    }
    index
}
