//! Judging a tool call: each part takes its strictest rule, and the call its strictest part.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::slice;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::effects::{self, Changes};
use super::oracle::Oracle;
use super::session::state_of;
use super::{Decision, DecisionCause, EvalError, EvalScope, ToolCall};
use crate::base::value::{Truth, Value};
use crate::engine::parts::{Part, PartKind};
use crate::engine::policy::{
    CandidateRule, Effect, Field, Policy, Read, RuleId, RuleTarget, Verdict,
};

/// A verdict and what gave it, packed so that the greater is the one to report: the stricter,
/// then a rule before the default, then the rule that is first in the source.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Finding(u64);

impl Finding {
    const NOTHING: Self = Self(0);

    #[inline]
    const fn new(verdict: Verdict, rule: Option<RuleId>) -> Self {
        Self((verdict as u64 + 1) << 32 | if let Some(rule) = rule { !rule.0 as u64 } else { 0 })
    }

    #[inline]
    fn of(verdict: Option<Verdict>, rule: RuleId) -> Self {
        verdict.map_or(Self::NOTHING, |verdict| Self::new(verdict, Some(rule)))
    }

    #[inline]
    fn verdict(self) -> Verdict {
        match self.0 >> 32 {
            1 => Verdict::Pass,
            2 => Verdict::Review,
            _ => Verdict::Fail,
        }
    }

    #[inline]
    fn rule(self) -> Option<RuleId> {
        Some(self.0 as u32).filter(|bits| *bits != 0).map(|bits| RuleId(!bits))
    }
}

/// A rule with effects that matches, or in an analysis may match, a part.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Matched {
    pub rule: RuleId,
    pub part: usize,
    pub truth: Truth,
}

pub(super) type Matches = SmallVec<[Matched; 4]>;

/// The truth of the conditions that are the same for every part. They may walk the very list that
/// gave the parts, so a call with many tries each once.
type Remembered = RefCell<FxHashMap<RuleId, Truth>>;

const WORTH_REMEMBERING: usize = 32;

/// Judges a real call. `changes` gets the effects that go with the verdict.
#[inline]
pub(super) fn judge<O: Oracle>(
    policy: &Policy,
    scope: &EvalScope<'_, O>,
    call: &ToolCall,
    changes: Option<&mut Changes>,
) -> Result<Decision, EvalError> {
    let mut matches = Matches::new();
    let decision = mildest(policy, scope, call, &mut matches)?;
    if !matches.is_empty() {
        let gathered =
            gather(policy, scope, call, decision.verdict == Verdict::Fail, &mut matches)?;
        if let Some(changes) = changes {
            *changes = gathered;
        }
    }
    Ok(decision)
}

/// The mildest answer that the call could get, which for a real call is its answer.
#[inline]
pub(super) fn mildest<O: Oracle>(
    policy: &Policy,
    scope: &EvalScope<'_, O>,
    call: &ToolCall,
    matches: &mut Matches,
) -> Result<Decision, EvalError> {
    let (mut strictest, mut deciding) = (Finding::NOTHING, 0);
    let mut mildest_possible = Finding::new(Verdict::Fail, None);
    let remembered = (call.parts.len() > WORTH_REMEMBERING).then(Remembered::default);
    for place in 0..call.parts.len() + usize::from(call.whole) {
        let part = call.part(place);
        let finding =
            judge_part(policy, &scope.on(part), call, (place, part), remembered.as_ref(), matches)?;
        if !O::LIVE && !call.is_sure_of(place) {
            mildest_possible = mildest_possible.min(finding);
        } else if finding > strictest {
            (strictest, deciding) = (finding, place as u32);
        }
    }
    // A call that is sure of no part has at least one of those that are possible.
    let finding = if strictest == Finding::NOTHING { mildest_possible } else { strictest };
    let verdict = finding.verdict();
    let (reason, cause) = match finding.rule() {
        Some(rule) => (policy[rule].reason, DecisionCause::Rule(rule)),
        None => {
            ((verdict != Verdict::Pass).then_some(policy.default.reason), DecisionCause::Default)
        }
    };
    Ok(Decision { verdict, reason, cause, state: state_of(scope.vars), part: deciding })
}

#[inline]
fn judge_part<O: Oracle>(
    policy: &Policy,
    scope: &EvalScope<'_, O>,
    call: &ToolCall,
    (place, part): (usize, &Part),
    remembered: Option<&Remembered>,
    matches: &mut Matches,
) -> Result<Finding, EvalError> {
    let mut tally = Tally::NONE;
    for (target, bucket) in policy.index.buckets(call.tool, part.kind) {
        let is_sure = O::LIVE || call.is_sure_of(place);
        let trial = Trial { scope, target, part, place, is_sure, remembered };
        bucket.nominate_in_runs(
            |read| key_text(scope, part, read),
            |rules| trial.run(rules, &mut tally, matches),
        )?;
    }
    let Tally { strictest, covered, might_cover } = tally;
    if covered {
        return Ok(strictest);
    }
    let lifted = match &policy.default.unless {
        Some(unless) if part.kind != PartKind::Unknown => scope.truth(unless)? != Truth::False,
        _ => false,
    };
    let default = Finding::new(if lifted { Verdict::Pass } else { policy.default.verdict }, None);
    Ok(strictest.max(default.min(might_cover)))
}

/// What the rules that have been tried make of one part.
struct Tally {
    /// The strictest that matches.
    strictest: Finding,
    /// Whether any that matches stands in for the default.
    covered: bool,
    /// In an analysis, the mildest that might stand in for it.
    might_cover: Finding,
}

impl Tally {
    const NONE: Self = Self {
        strictest: Finding::NOTHING,
        covered: false,
        might_cover: Finding::new(Verdict::Fail, None),
    };
}

/// One part, before the rules of one target.
struct Trial<'a, O> {
    scope: &'a EvalScope<'a, O>,
    target: RuleTarget,
    part: &'a Part,
    place: usize,
    /// Whether the call surely has the part.
    is_sure: bool,
    remembered: Option<&'a Remembered>,
}

impl<O: Oracle> Trial<'_, O> {
    fn run(
        &self,
        rules: &[CandidateRule],
        tally: &mut Tally,
        matches: &mut Matches,
    ) -> Result<(), EvalError> {
        // A rule on a tool may read `path` or `url`, which these kinds of part lack.
        let lacks_subject = matches!(self.part.kind, PartKind::Call | PartKind::Unknown);
        for rule in rules {
            let is_outdone = if O::LIVE {
                tally.covered & (Finding::of(rule.verdict, rule.rule) <= tally.strictest)
            } else {
                // An analysis asks how mild the verdict can be, and not by which rule.
                (tally.might_cover.verdict() == Verdict::Pass)
                    & (rule.verdict == Some(Verdict::Pass))
            };
            if is_outdone & !rule.has_effects & !rule.can_fail {
                continue;
            }
            let truth = match self.remembered {
                _ if rule.reads_subject & lacks_subject => {
                    self.try_without_subject(rule, tally)?;
                    continue;
                }
                Some(remembered) if rule.ignores_part => self.recall(rule, remembered)?,
                _ => self.scope.truth(&rule.when)?,
            };
            if truth != Truth::False {
                self.count(rule, truth, tally, matches);
            }
        }
        Ok(())
    }

    #[cold]
    fn recall(&self, rule: &CandidateRule, remembered: &Remembered) -> Result<Truth, EvalError> {
        Ok(match remembered.borrow_mut().entry(rule.rule) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => *place.insert(self.scope.truth(&rule.when)?),
        })
    }

    /// A rule that would hold whatever the path or URL still makes the verdict stricter. It
    /// passes nothing, and has no effects.
    #[cold]
    fn try_without_subject(
        &self,
        rule: &CandidateRule,
        tally: &mut Tally,
    ) -> Result<(), EvalError> {
        let part = Part { subject: Value::Unknown, ..self.part.clone() };
        if rule.verdict > Some(Verdict::Pass)
            && self.scope.on(&part).truth(&rule.when)? == Truth::True
        {
            tally.strictest = tally.strictest.max(Finding::of(rule.verdict, rule.rule));
        }
        Ok(())
    }

    /// Counts a rule whose condition is not false.
    #[inline]
    fn count(
        &self,
        rule: &CandidateRule,
        mut truth: Truth,
        tally: &mut Tally,
        matches: &mut Matches,
    ) {
        let may_pass = self.part.kind != PartKind::Unknown
            || self.target == RuleTarget::Kind(PartKind::Unknown);
        let mut verdict = rule.verdict.filter(|verdict| may_pass || *verdict != Verdict::Pass);
        let mut covers = verdict.is_some() && rule.replaces_default(self.target);
        if O::LIVE && truth == Truth::Unknown {
            // The rule may match only some of the paths that the part stands for.
            if self.scope.fails_of_every_listed_path(&rule.when) {
                return;
            }
            match rule.verdict {
                Some(Verdict::Pass) => (verdict, covers) = (None, false),
                Some(Verdict::Fail) if self.scope.holds_of_named_path(&rule.when) => {}
                Some(_) => (verdict, covers) = (Some(Verdict::Review), false),
                None => {}
            }
            truth = Truth::True;
        }
        let finding = Finding::of(verdict, rule.rule);
        if truth == Truth::True {
            tally.strictest = tally.strictest.max(finding);
            tally.covered |= covers;
        } else if covers {
            tally.might_cover = tally.might_cover.min(finding);
        }
        if rule.has_effects && (rule.verdict != Some(Verdict::Fail) || covers) {
            let truth = if self.is_sure { truth } else { Truth::Unknown };
            matches.push(Matched { rule: rule.rule, part: self.place, truth });
        }
    }
}

/// The one text that `read` gives, for the index to look up.
#[inline]
fn key_text<'a, O: Oracle>(
    scope: &EvalScope<'a, O>,
    part: &'a Part,
    read: Read,
) -> Option<&'a str> {
    match (read, &part.subject) {
        (Read::Part(Field::Host), Value::Url(url)) => url.host_str(),
        _ => scope.stored(read)?.as_str(),
    }
}

/// The effects of the `fail` rules that match if the call is `refused`, and otherwise of the rest.
fn gather<O: Oracle>(
    policy: &Policy,
    scope: &EvalScope<'_, O>,
    call: &ToolCall,
    refused: bool,
    matches: &mut Matches,
) -> Result<Changes, EvalError> {
    matches.retain(|matched| (policy[matched.rule].verdict == Some(Verdict::Fail)) == refused);
    matches.sort_unstable();
    let mut changes = Changes::new();
    for of_rule in matches.chunk_by(|a, b| a.rule == b.rule) {
        for effect in &policy[of_rule[0].rule].effects {
            // A rule that matches several parts acts once, with each distinct value that they give.
            let varies = of_rule.len() > 1 && effect.value.reads_part();
            let mut seen = FxHashSet::default();
            for matched in if varies { of_rule } else { &of_rule[..1] } {
                let mut own = Changes::new();
                effects_on(
                    policy,
                    scope,
                    call.part(matched.part),
                    slice::from_ref(effect),
                    &mut own,
                )?;
                for change in own.into_iter().filter(|it| !varies || seen.insert(it.clone())) {
                    effects::join(scope.oracle, &mut changes, change)?;
                }
            }
        }
    }
    Ok(changes)
}

/// Works out a rule's effects on one part. For them, one that stands for many paths is its folder.
pub(super) fn effects_on<O: Oracle>(
    policy: &Policy,
    scope: &EvalScope<'_, O>,
    part: &Part,
    effects: &[Effect],
    changes: &mut Changes,
) -> Result<(), EvalError> {
    let part = if part.extent.is_some() {
        Cow::Owned(Part { extent: None, ..part.clone() })
    } else {
        Cow::Borrowed(part)
    };
    effects::gather(policy, &scope.on(&part), effects, changes)
}
