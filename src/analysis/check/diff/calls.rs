//! Compares the verdicts that the two policies' rules and defaults give to tool calls.
//!
//! A call takes the strictest verdict of its parts. So if no single part gets a milder verdict, no
//! call does, and it is enough to compare one part at a time. There is a [`PartCase`] for each tool
//! and each kind of part that the tool can have.
//!
//! Within a case, one policy can be milder only because of its default or because of a changed rule
//! (see `rule_group`). Each of those is examined by itself. That keeps the solver's questions
//! small, and lets the report name the rule that is responsible.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::PolicyComparison;
use super::call_report::{CallFindings, ChangeCause, ExampleAttempts};
use super::replay::Difference;
use super::rule_formula::{PathCount, Strictness, Threshold, VerdictFormula};
use super::rule_group::{CandidateChange, RuleGroup, RuleGroupKey};
use super::side::{BySide, Side};
use super::tools::PartCase;
use crate::analysis::solver::{Formula, RequiredPrefix};
use crate::base::value::Text;
use crate::engine::policy::RuleTarget;

/// The most searches for an example of one change. A rule on `any` comes up in every case.
const MAX_SEARCHES_PER_CHANGE: usize = 24;

/// Everything in both policies that judges the part of one [`PartCase`].
pub(super) struct CaseRules<'a> {
    pub case: &'a PartCase<'a>,
    /// The rules on the tool, those on the kind of part, and those on `any`.
    pub groups: [Rc<RuleGroup>; 3],
    pub defaults: BySide<Strictness>,
    /// What is known of every call in this case, such as the tool's name.
    pub assumptions: Formula,
}

/// The rule groups that have been built. Those on a kind of part and on `any` serve many cases.
type RuleGroupCache = FxHashMap<RuleGroupKey, Rc<RuleGroup>>;

/// A question for the solver: is there a part on which only the other policy reaches `threshold`?
struct MilderQuery<'a> {
    milder: Side,
    threshold: Threshold,
    /// What must be true for the rule or the default to cause that.
    condition: Formula,
    /// The changed rule that is examined, or `None` if it is the default.
    candidate: Option<&'a CandidateChange>,
}

impl PolicyComparison<'_> {
    pub(super) fn compare_calls(&mut self) {
        let cases = self.compare_tools_and_list_cases();
        let mut groups = RuleGroupCache::default();
        let mut findings = CallFindings::new();
        let mut reported_vars: Vec<Text> = Vec::new();

        // A single path gives the plainer examples, so it goes first.
        for paths in [PathCount::One, PathCount::Many] {
            for case in &cases {
                if paths == PathCount::Many && !case.may_have_many_paths {
                    continue;
                }
                if let Some(rules) = self.rules_if_changed(case, paths, &mut groups) {
                    self.compare_verdicts(&rules, &mut findings);
                    self.compare_rule_effects(&rules, &mut reported_vars);
                }
            }
        }
        self.report_call_findings(findings);
    }

    /// Gathers what judges `case`. Returns `None` if all of it is the same in both policies.
    fn rules_if_changed<'a>(
        &mut self,
        case: &'a PartCase<'a>,
        paths: PathCount,
        cache: &mut RuleGroupCache,
    ) -> Option<CaseRules<'a>> {
        let kind = case.kind;
        let targets = [
            case.tools.map(|tool| tool.map(RuleTarget::Tool)),
            BySide::from_fn(|_| Some(RuleTarget::Kind(kind))),
            BySide::from_fn(|_| Some(RuleTarget::Any)),
        ];
        let groups = targets.map(|targets| {
            let key = RuleGroupKey { targets, kind, paths };
            Rc::clone(cache.entry(key).or_insert_with(|| Rc::new(self.build_rule_group(key))))
        });
        let defaults = BySide::from_fn(|side| self.default_strictness(side, kind, paths));

        let has_changed_rule = groups
            .iter()
            .flat_map(|group| group.rules.iter())
            .any(|rules| !rules.changed().is_empty());
        if defaults.old == defaults.new && !has_changed_rule {
            return None;
        }
        Some(CaseRules { case, groups, defaults, assumptions: self.case_assumptions(case) })
    }

    /// Examines the default, and then each changed rule.
    fn compare_verdicts(&mut self, rules: &CaseRules<'_>, findings: &mut CallFindings) {
        for milder in Side::NEW_FIRST {
            for threshold in Threshold::ALL {
                let stricter_default = rules.defaults[milder.other()].reaches(threshold);
                let milder_default = rules.defaults[milder].reaches(threshold);
                let condition = self.solver.all([stricter_default, !milder_default]);
                let query = MilderQuery { milder, threshold, condition, candidate: None };
                self.find_milder_part(rules, &query, findings);
            }
        }

        for candidate in rules.groups.iter().flat_map(|group| &group.candidates) {
            let CandidateChange { milder, threshold, mut condition, .. } = *candidate;
            if candidate.rule_side == milder {
                // To cover a part helps only where the other policy's default is that strict.
                let stricter_default = rules.defaults[milder.other()].reaches(threshold);
                condition = self.solver.all([condition, stricter_default]);
            }
            let query = MilderQuery { milder, threshold, condition, candidate: Some(candidate) };
            self.find_milder_part(rules, &query, findings);
        }
    }

    /// Answers `query`. Unless the solver proves that there is no such part, adds a finding.
    fn find_milder_part(
        &mut self,
        rules: &CaseRules<'_>,
        query: &MilderQuery<'_>,
        findings: &mut CallFindings,
    ) {
        let milder = query.milder;
        let rule_name = query
            .candidate
            .map(|candidate| self.policies[candidate.rule_side][candidate.rule].name.clone());
        let cause = ChangeCause { milder, rule_name };
        let earlier_searches = match findings.get(&cause) {
            Some(attempts) if attempts.example.is_some() => return,
            Some(attempts) if attempts.searches >= MAX_SEARCHES_PER_CHANGE => return,
            Some(attempts) => attempts.searches,
            None => 0,
        };

        // The changed rule alone usually leads to an example, however many other rules there are.
        // They are brought in only if the evaluator disagrees with that first suggestion.
        let target = rules.case.request_target();
        let Some(mut solution) = self.solve(&[rules.assumptions, query.condition]) else { return };
        if !self.is_milder_on(milder, target, &solution) {
            let goals = self.goals_with_other_rules(rules, query);
            let Some(refined) = self.solve(&goals) else { return };
            solution = refined;
        }

        let example = self.find_example(milder, target, &solution, Difference::Milder(milder));
        findings.insert(cause, ExampleAttempts { example, searches: earlier_searches + 1 });
    }

    /// States `query` in full, with the other rules that may cancel the difference.
    fn goals_with_other_rules(
        &mut self,
        rules: &CaseRules<'_>,
        query: &MilderQuery<'_>,
    ) -> Vec<Formula> {
        let milder = query.milder;
        let prefix = query.candidate.and_then(|candidate| candidate.prefix.as_ref());
        let mut goals = vec![rules.assumptions, query.condition];

        // If the other policy is stricter by its default, then none of its rules may cover the
        // part.
        let is_stricter_by_default =
            query.candidate.is_none_or(|candidate| candidate.rule_side == milder);
        if is_stricter_by_default {
            goals.push(!self.combined_verdict(rules, milder.other(), prefix).covers);
        }

        let verdict = self.combined_verdict(rules, milder, prefix);
        let default = rules.defaults[milder];
        goals.push(!verdict.reaches_with_default(&mut self.solver, default, query.threshold));
        goals
    }

    /// Builds what the rules of `side` contribute to the verdict on the part. Given a prefix that
    /// the part is known to have, it leaves out the rules that can't match such a part.
    pub(super) fn combined_verdict(
        &mut self,
        rules: &CaseRules<'_>,
        side: Side,
        prefix: Option<&RequiredPrefix>,
    ) -> VerdictFormula {
        let rule_lists = rules.groups.iter().map(|group| &group.rules[side]);
        let verdicts: Vec<VerdictFormula> = match prefix {
            Some(prefix) => rule_lists.flat_map(|list| list.overlapping(prefix)).collect(),
            None => rule_lists.map(|list| list.combined).collect(),
        };
        VerdictFormula::combine(&mut self.solver, &verdicts)
    }
}
