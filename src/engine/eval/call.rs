//! Judges a tool call, which gets the strictest verdict of any of its parts.
//!
//! [`part`](super::part) judges each part. This module combines their verdicts, and works out the
//! effects of the rules that matched.

use std::borrow::Cow;
use std::slice;

use rustc_hash::FxHashSet;

use super::decision::{Decision, DecisionCause, EvalError};
use super::effects::{self, VarChanges};
use super::oracle::Oracle;
use super::part::{ConditionCache, EffectMatch, EffectMatches, RankedVerdict, judge_part};
use super::request::ToolCall;
use super::scope::EvalScope;
use super::session::state_of;
use crate::engine::parts::Part;
use crate::engine::policy::{Effect, Policy, Verdict};

/// A call with more parts than this gets a [`ConditionCache`], which costs an allocation.
const MAX_PARTS_WITHOUT_CACHE: usize = 32;

/// Judges a real call. If `changes` is given, it gets the effects that go with the verdict.
#[inline]
pub(super) fn judge_call<O: Oracle>(
    policy: &Policy,
    scope: &EvalScope<'_, O>,
    call: &ToolCall,
    changes: Option<&mut VarChanges>,
) -> Result<Decision, EvalError> {
    let mut matches = EffectMatches::new();
    let decision = mildest_decision(policy, scope, call, &mut matches)?;

    // The effects are evaluated even if nobody wants the changes, since one that fails must
    // refuse the call.
    if !matches.is_empty() {
        let evaluated = evaluate_call_effects(policy, scope, call, decision.verdict, &mut matches)?;
        if let Some(changes) = changes {
            *changes = evaluated;
        }
    }
    Ok(decision)
}

/// The mildest answer that the call could get for any data. A real call has no unknown data, so
/// this is its answer. `matches` gets the rules with effects that match, or may match, some part.
#[inline]
pub(super) fn mildest_decision<O: Oracle>(
    policy: &Policy,
    scope: &EvalScope<'_, O>,
    call: &ToolCall,
    matches: &mut EffectMatches,
) -> Result<Decision, EvalError> {
    let has_many_parts = call.parts.len() > MAX_PARTS_WITHOUT_CACHE;
    let cache = has_many_parts.then(ConditionCache::default);

    let mut strictest = RankedVerdict::NONE;
    let mut deciding_part = 0;
    let mut mildest_uncertain = RankedVerdict::new(Verdict::Fail, None);
    for index in 0..call.part_count() {
        let ranked = judge_part(policy, scope, call, index, cache.as_ref(), matches)?;
        if !O::IS_CONCRETE && !call.is_part_certain(index) {
            mildest_uncertain = mildest_uncertain.min(ranked);
        } else if ranked > strictest {
            strictest = ranked;
            deciding_part = index as u32;
        }
    }

    // Every call has some part. So if none is certain, the call has at least one of the others.
    let ranked = if strictest == RankedVerdict::NONE { mildest_uncertain } else { strictest };
    let verdict = ranked.verdict();
    let (reason, cause) = match ranked.rule() {
        Some(rule) => (policy[rule].reason, DecisionCause::Rule(rule)),
        None if verdict == Verdict::Pass => (None, DecisionCause::Default),
        None => (Some(policy.default.reason), DecisionCause::Default),
    };

    Ok(Decision {
        policy_id: policy.id,
        verdict,
        reason,
        cause,
        state: state_of(scope.vars),
        part_index: deciding_part,
    })
}

/// Evaluates the effects of the rules in `matches`. A refused call has the effects of its `fail`
/// rules alone, and any other call has those of all but the `fail` rules.
fn evaluate_call_effects<O: Oracle>(
    policy: &Policy,
    scope: &EvalScope<'_, O>,
    call: &ToolCall,
    verdict: Verdict,
    matches: &mut EffectMatches,
) -> Result<VarChanges, EvalError> {
    let is_refused = verdict == Verdict::Fail;
    matches.retain(|matched| matched.is_of_fail_rule(policy) == is_refused);
    matches.sort_unstable();

    let mut changes = VarChanges::new();
    for same_rule in matches.chunk_by(|left, right| left.rule == right.rule) {
        for effect in &policy[same_rule[0].rule].effects {
            evaluate_effect_once(policy, scope, call, effect, same_rule, &mut changes)?;
        }
    }
    Ok(changes)
}

/// Evaluates one effect of a rule that matched the parts in `matches`.
///
/// The effect acts once for each distinct value that the parts give. If a call writes `a`, `b` and
/// `a` again, an effect that appends `path` appends two items, and one that adds 1 to a count adds
/// 1.
fn evaluate_effect_once<O: Oracle>(
    policy: &Policy,
    scope: &EvalScope<'_, O>,
    call: &ToolCall,
    effect: &Effect,
    matches: &[EffectMatch],
    changes: &mut VarChanges,
) -> Result<(), EvalError> {
    let varies_by_part = matches.len() > 1 && effect.value.reads_part();
    let matches = if varies_by_part { matches } else { &matches[..1] };

    let mut seen = FxHashSet::default();
    for matched in matches {
        let part = call.part(matched.part_index);
        let part_changes = evaluate_part_effects(policy, scope, part, slice::from_ref(effect))?;

        for change in part_changes {
            let is_repeat = varies_by_part && !seen.insert(change.clone());
            if !is_repeat {
                effects::merge_change(scope.oracle, changes, change)?;
            }
        }
    }
    Ok(())
}

/// Evaluates a rule's effects on one part.
pub(super) fn evaluate_part_effects<O: Oracle>(
    policy: &Policy,
    scope: &EvalScope<'_, O>,
    part: &Part,
    effects: &[Effect],
) -> Result<VarChanges, EvalError> {
    // An effect needs one value for `path`. For a part that stands for many paths, such as a
    // recursive read, that is the folder which holds them.
    let part = match part.extent {
        Some(_) => Cow::Owned(Part { extent: None, ..part.clone() }),
        None => Cow::Borrowed(part),
    };

    let mut changes = VarChanges::new();
    effects::evaluate_effects(policy, &scope.with_part(&part), effects, &mut changes)?;
    Ok(changes)
}
