//! Compares what the two policies' rules write to vars when a tool is called.
//!
//! A refused call has the effects of the `fail` rules that match it, and a call that goes ahead has
//! those of the other rules. So the two sets of rules are compared apart.

use rustc_hash::FxHashSet;

use super::calls::CaseRules;
use super::effects::VarWrites;
use super::rule_formula::Threshold;
use super::side::{BySide, Side};
use super::{ChangeSubject, PolicyComparison};
use crate::analysis::solver::Formula;
use crate::base::value::Text;
use crate::engine::policy::{Rule, Verdict};

/// What becomes of a call, which decides whose effects apply.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CallOutcome {
    /// It passes, or a person approves it.
    GoesAhead,
    Refused,
}

/// A class of calls on which the effects must be the same in both policies.
struct CallClass {
    /// The words that a change's message has for the class, after the name of the rule.
    qualifier: &'static str,
    condition: Formula,
}

impl<'p> PolicyComparison<'p> {
    /// Reports each var that the rules may write differently, unless it is in `reported_vars`.
    pub(super) fn compare_rule_effects(
        &mut self,
        rules: &CaseRules<'_>,
        reported_vars: &mut Vec<Text>,
    ) {
        for outcome in [CallOutcome::GoesAhead, CallOutcome::Refused] {
            let Some((side, rule)) = self.first_changed_rule_with_effects(rules, outcome) else {
                continue;
            };

            let writes = BySide::from_fn(|side| self.writes_of_rules(rules, side, outcome));
            for class in self.call_classes(rules, outcome) {
                let label = format!("rule `{}`{}", rule.name, class.qualifier);
                let subject = ChangeSubject { label: &label, location: Some(side.at(rule.span)) };
                let goals = [rules.assumptions, class.condition];
                let target = rules.case.request_target();
                self.compare_writes(subject, target, &writes, &goals, reported_vars);
            }
        }
    }

    /// Finds the rule to name in the report. If there is none, the effects can't differ.
    fn first_changed_rule_with_effects(
        &self,
        rules: &CaseRules<'_>,
        outcome: CallOutcome,
    ) -> Option<(Side, &'p Rule)> {
        Side::NEW_FIRST.into_iter().find_map(|side| {
            let policy = self.policies[side];
            let changed = rules.groups.iter().flat_map(|group| group.rules[side].changed());
            let rule =
                changed.map(|rule| &policy[rule.id]).find(|rule| outcome.has_effects_of(rule));
            Some((side, rule?))
        })
    }

    fn writes_of_rules(
        &mut self,
        rules: &CaseRules<'_>,
        side: Side,
        outcome: CallOutcome,
    ) -> VarWrites {
        let policy = self.policies[side];
        let target = rules.case.rule_target(side);
        let mut writes = VarWrites::new();

        // A rule with several targets may be in more than one group, and still acts once.
        let mut seen = FxHashSet::default();
        for translated in rules.groups.iter().flat_map(|group| &group.rules[side].all) {
            let rule = &policy[translated.id];
            let applies = translated.formula.effects_apply;
            if outcome.has_effects_of(rule) && seen.insert((translated.id, applies)) {
                self.add_writes(&mut writes, side, target, &rule.effects, applies);
            }
        }
        writes
    }

    /// The effects of `fail` rules must always be the same. Those of the other rules must be the
    /// same wherever both policies let the call go ahead.
    fn call_classes(&mut self, rules: &CaseRules<'_>, outcome: CallOutcome) -> Vec<CallClass> {
        if outcome == CallOutcome::Refused {
            return vec![CallClass { qualifier: "", condition: Formula::TRUE }];
        }

        let verdicts = BySide::from_fn(|side| self.combined_verdict(rules, side, None));
        let mut neither_reaches = |threshold| {
            let reaches = BySide::from_fn(|side| {
                verdicts[side].reaches_with_default(
                    &mut self.solver,
                    rules.defaults[side],
                    threshold,
                )
            });
            self.solver.all([!reaches.old, !reaches.new])
        };
        vec![
            CallClass { qualifier: "", condition: neither_reaches(Threshold::Review) },
            CallClass {
                qualifier: ", on a call that is approved,",
                condition: neither_reaches(Threshold::Fail),
            },
        ]
    }
}

impl CallOutcome {
    /// Tells whether `rule` has effects that apply to a call which it matches and which ends so.
    fn has_effects_of(self, rule: &Rule) -> bool {
        let is_fail_rule = rule.verdict == Some(Verdict::Fail);
        !rule.effects.is_empty() && is_fail_rule == (self == Self::Refused)
    }
}
