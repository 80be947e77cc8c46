//! Judges one part of a call, such as one file that it reads.
//!
//! A part gets the strictest verdict of the rules that match it. A rule *covers* a part if it
//! matches and its verdict takes the place of the policy's `default`. Where no rule covers the
//! part, the default counts as one more verdict.
//!
//! A part's *subject* is its path or URL. A condition can be unknown in two cases. In an analysis
//! it may depend on data. In a real call the part may stand for many paths, as a recursive read
//! does, and the condition may hold for only some of them.

use std::cell::RefCell;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::decision::EvalError;
use super::oracle::Oracle;
use super::request::ToolCall;
use super::scope::EvalScope;
use crate::base::value::{Truth, Value};
use crate::engine::parts::{Part, PartKind};
use crate::engine::policy::{CandidateRule, ExprInput, Field, Policy, RuleId, RuleTarget, Verdict};

/// Judges the part of `call` at `part_index`. In an analysis, this gives the mildest verdict that
/// the part could get. `matches` gets the rules with effects that match, or may match.
#[inline]
pub(super) fn judge_part<O: Oracle>(
    policy: &Policy,
    call_scope: &EvalScope<'_, O>,
    call: &ToolCall,
    part_index: usize,
    cache: Option<&ConditionCache>,
    matches: &mut EffectMatches,
) -> Result<RankedVerdict, EvalError> {
    let part = call.part(part_index);
    let scope = &call_scope.with_part(part);
    let is_certain = O::IS_CONCRETE || call.is_part_certain(part_index);

    let mut tally = RuleTally::EMPTY;
    for (target, bucket) in policy.index.buckets(call.tool, part.kind) {
        let matcher = RuleMatcher { scope, target, part, part_index, is_certain, cache };
        bucket.try_for_each_candidate_slice(
            |read| index_key(scope, part, read),
            |rules| matcher.try_rules(rules, &mut tally, matches),
        )?;
    }
    if tally.is_covered {
        return Ok(tally.strictest);
    }

    // `default … unless` makes the default a pass, but never for a part that could not be read.
    let is_default_lifted = match &policy.default.unless {
        Some(unless) if part.kind != PartKind::Unknown => scope.truth(unless)? != Truth::False,
        _ => false,
    };
    let default_verdict = if is_default_lifted { Verdict::Pass } else { policy.default.verdict };
    let default = RankedVerdict::new(default_verdict, None);
    Ok(tally.strictest.max(default.min(tally.mildest_possible_cover)))
}

/// The text under which the rule index looks up `read`, if that is one known text.
#[inline]
fn index_key<'a, O: Oracle>(
    scope: &EvalScope<'a, O>,
    part: &'a Part,
    read: ExprInput,
) -> Option<&'a str> {
    match (read, &part.subject) {
        (ExprInput::Part(Field::Host), Value::Url(url)) => url.host_str(),
        _ => scope.read_stored(read)?.as_str(),
    }
}

/// A verdict and the rule that gave it, ordered so that the greatest is the one to report.
///
/// A stricter verdict is greater. Among equal verdicts, a rule is greater than the default, and an
/// earlier rule is greater than a later one. To compare all of that in one instruction, the high 32
/// bits hold the verdict plus one. The low 32 bits hold the complement of the rule's id, or zero
/// for the default.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RankedVerdict(u64);

impl RankedVerdict {
    /// No verdict, which is less than any verdict.
    pub const NONE: Self = Self(0);

    /// `rule` is `None` for the policy's default.
    #[inline]
    pub const fn new(verdict: Verdict, rule: Option<RuleId>) -> Self {
        let verdict_bits = (verdict as u64 + 1) << 32;
        let rule_bits = match rule {
            Some(rule) => !rule.0 as u64,
            None => 0,
        };
        Self(verdict_bits | rule_bits)
    }

    /// `verdict` is `None` for a rule that only has effects.
    #[inline]
    fn of_rule(verdict: Option<Verdict>, rule: RuleId) -> Self {
        verdict.map_or(Self::NONE, |verdict| Self::new(verdict, Some(rule)))
    }

    #[inline]
    pub fn verdict(self) -> Verdict {
        match self.0 >> 32 {
            1 => Verdict::Pass,
            2 => Verdict::Review,
            _ => Verdict::Fail,
        }
    }

    #[inline]
    pub fn rule(self) -> Option<RuleId> {
        match self.0 as u32 {
            0 => None,
            rule_bits => Some(RuleId(!rule_bits)),
        }
    }
}

/// A rule with effects that matches a part, or in an analysis may match it. These sort by rule.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct EffectMatch {
    pub rule: RuleId,
    pub part_index: usize,
    /// `True` if the rule certainly matches, and otherwise `Unknown`.
    pub truth: Truth,
}

pub(super) type EffectMatches = SmallVec<[EffectMatch; 4]>;

impl EffectMatch {
    pub fn is_of_fail_rule(&self, policy: &Policy) -> bool {
        policy[self.rule].verdict == Some(Verdict::Fail)
    }
}

/// The truth of each condition that reads nothing of the part, and so is the same for a whole call.
///
/// Such a condition may walk the very list that gave the call its parts. Evaluating it again for
/// each part would then take quadratic time.
pub(super) type ConditionCache = RefCell<FxHashMap<RuleId, Truth>>;

/// What the rules that have been tried so far say about one part.
struct RuleTally {
    /// The strictest verdict among the rules that match.
    strictest: RankedVerdict,
    /// Whether some rule covers the part.
    is_covered: bool,
    /// In an analysis, the mildest verdict among the rules that cover the part for some data.
    mildest_possible_cover: RankedVerdict,
}

impl RuleTally {
    const EMPTY: Self = Self {
        strictest: RankedVerdict::NONE,
        is_covered: false,
        mildest_possible_cover: RankedVerdict::new(Verdict::Fail, None),
    };
}

/// Tries the rules of one target, such as `on write`, against one part.
struct RuleMatcher<'a, O> {
    scope: &'a EvalScope<'a, O>,
    target: RuleTarget,
    part: &'a Part,
    part_index: usize,
    /// Whether the call has this part whatever its data.
    is_certain: bool,
    cache: Option<&'a ConditionCache>,
}

impl<O: Oracle> RuleMatcher<'_, O> {
    // This loop runs once for every rule. It uses `&` in place of `&&` to save branches.
    fn try_rules(
        &self,
        rules: &[CandidateRule],
        tally: &mut RuleTally,
        matches: &mut EffectMatches,
    ) -> Result<(), EvalError> {
        // A rule on a tool may read `path` or `url`, which these kinds of part don't have.
        let lacks_subject = matches!(self.part.kind, PartKind::Call | PartKind::Unknown);

        for rule in rules {
            let cannot_change_verdict = if O::IS_CONCRETE {
                let ranked = RankedVerdict::of_rule(rule.verdict, rule.rule);
                tally.is_covered & (ranked <= tally.strictest)
            } else {
                // An analysis asks how mild the verdict can be, and not which rule gives it.
                let may_already_pass = tally.mildest_possible_cover.verdict() == Verdict::Pass;
                may_already_pass & (rule.verdict == Some(Verdict::Pass))
            };
            // A rule whose condition can fail is still tried, since its error would refuse the
            // call.
            if cannot_change_verdict & !rule.has_effects & !rule.can_fail {
                continue;
            }

            if rule.reads_subject & lacks_subject {
                self.try_without_subject(rule, tally)?;
                continue;
            }

            let truth = match self.cache {
                Some(cache) if rule.ignores_part => self.cached_truth(rule, cache)?,
                _ => self.scope.truth(&rule.when)?,
            };
            if truth != Truth::False {
                self.record_match(rule, truth, tally, matches);
            }
        }
        Ok(())
    }

    #[cold]
    fn cached_truth(
        &self,
        rule: &CandidateRule,
        cache: &ConditionCache,
    ) -> Result<Truth, EvalError> {
        match cache.borrow_mut().entry(rule.rule) {
            Entry::Occupied(entry) => Ok(*entry.get()),
            Entry::Vacant(entry) => Ok(*entry.insert(self.scope.truth(&rule.when)?)),
        }
    }

    /// Tries a rule that reads the subject against a part that has none.
    ///
    /// If the rule would hold for any subject, it can still make the verdict stricter. It never
    /// passes or covers the part, and has no effects.
    #[cold]
    fn try_without_subject(
        &self,
        rule: &CandidateRule,
        tally: &mut RuleTally,
    ) -> Result<(), EvalError> {
        if !matches!(rule.verdict, Some(Verdict::Review | Verdict::Fail)) {
            return Ok(());
        }

        let part = Part { subject: Value::Unknown, ..self.part.clone() };
        if self.scope.with_part(&part).truth(&rule.when)? == Truth::True {
            tally.strictest = tally.strictest.max(RankedVerdict::of_rule(rule.verdict, rule.rule));
        }
        Ok(())
    }

    /// Records a rule whose condition is true or unknown.
    #[inline]
    fn record_match(
        &self,
        rule: &CandidateRule,
        mut truth: Truth,
        tally: &mut RuleTally,
        matches: &mut EffectMatches,
    ) {
        // A part that could not be read can only be passed by a rule that is `on unknown`.
        let may_pass = self.part.kind != PartKind::Unknown
            || self.target == RuleTarget::Kind(PartKind::Unknown);
        let mut verdict = match rule.verdict {
            Some(Verdict::Pass) if !may_pass => None,
            verdict => verdict,
        };
        let mut covers = verdict.is_some() && rule.replaces_default(self.target);

        if O::IS_CONCRETE && truth == Truth::Unknown {
            // The part stands for many paths, and the rule may match only some of them.
            if self.scope.is_false_for_every_listed_path(&rule.when) {
                return;
            }
            match rule.verdict {
                // To pass some of the paths is not to pass the part.
                Some(Verdict::Pass) => {
                    verdict = None;
                    covers = false;
                }
                Some(Verdict::Fail) if self.scope.is_true_for_a_named_path(&rule.when) => {}
                // The paths that the rule objects to may not exist, so a person decides.
                Some(Verdict::Review | Verdict::Fail) => {
                    verdict = Some(Verdict::Review);
                    covers = false;
                }
                None => {}
            }
            truth = Truth::True;
        }

        let ranked = RankedVerdict::of_rule(verdict, rule.rule);
        if truth == Truth::True {
            tally.strictest = tally.strictest.max(ranked);
            tally.is_covered |= covers;
        } else if covers {
            tally.mildest_possible_cover = tally.mildest_possible_cover.min(ranked);
        }

        // A `fail` rule that has been softened to `review` has no effects.
        if rule.has_effects && (rule.verdict != Some(Verdict::Fail) || covers) {
            let truth = if self.is_certain { truth } else { Truth::Unknown };
            matches.push(EffectMatch { rule: rule.rule, part_index: self.part_index, truth });
        }
    }
}
