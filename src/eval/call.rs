//! Judging a tool call: each part takes its strictest rule, and the call its strictest part.

use std::borrow::Cow;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::effects::{self, Changes};
use super::oracle::Oracle;
use super::session::state_of;
use super::{Call, Cause, Decision, Fault, Scope};
use crate::parts::{Kind, Part};
use crate::policy::{Candidate, Field, Policy, Read, RuleId, Target, Verdict};
use crate::value::{Truth, Value};

/// A verdict and what gave it, packed so that the greater is the one to report: the stricter,
/// then a rule before the default, then the rule that is first in the source.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Finding(u64);

impl Finding {
    const NOTHING: Self = Self(0);

    #[inline]
    fn new(verdict: Verdict, rule: Option<RuleId>) -> Self {
        Self((verdict as u64 + 1) << 32 | u64::from(rule.map_or(0, |rule| !rule.0)))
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

/// Judges a real call. `changes` gets the effects that go with the verdict.
#[inline]
pub(super) fn judge<O: Oracle>(
    policy: &Policy,
    scope: &Scope<'_, O>,
    call: &Call,
    changes: Option<&mut Changes>,
) -> Result<Decision, Fault> {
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
    scope: &Scope<'_, O>,
    call: &Call,
    matches: &mut Matches,
) -> Result<Decision, Fault> {
    let (mut strictest, mut deciding) = (Finding::NOTHING, 0);
    let mut mildest_possible = Finding::new(Verdict::Fail, None);
    for (place, part) in call.all_parts().enumerate() {
        let finding = judge_part(policy, &scope.on(part), call, (place, part), matches)?;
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
        Some(rule) => (policy[rule].reason, Cause::Rule(rule)),
        None => ((verdict != Verdict::Pass).then_some(policy.default.reason), Cause::Default),
    };
    Ok(Decision { verdict, reason, cause, state: state_of(scope.vars), part: deciding })
}

#[inline]
fn judge_part<O: Oracle>(
    policy: &Policy,
    scope: &Scope<'_, O>,
    call: &Call,
    (place, part): (usize, &Part),
    matches: &mut Matches,
) -> Result<Finding, Fault> {
    // The strictest rule that matches; whether any that matches stands in for the default; and,
    // in an analysis, the mildest that might.
    let (mut strictest, mut covered) = (Finding::NOTHING, false);
    let mut might_cover = Finding::new(Verdict::Fail, None);
    let is_unknown = part.kind == Kind::Unknown;
    for (target, bucket) in policy.index.buckets(call.tool, part.kind) {
        let consider = |candidate: &Candidate| {
            let verdict = match candidate.verdict {
                Some(Verdict::Pass) if is_unknown && target != Target::Kind(Kind::Unknown) => None,
                verdict => verdict,
            };
            let mut finding = verdict
                .map_or(Finding::NOTHING, |verdict| Finding::new(verdict, Some(candidate.rule)));
            if O::LIVE
                && covered
                && finding <= strictest
                && !candidate.has_effects
                && !candidate.can_fail
            {
                return Ok(());
            }
            // A rule on a tool may read `path` or `url`, which these kinds of part lack.
            if candidate.reads_subject && matches!(part.kind, Kind::Call | Kind::Unknown) {
                return Ok(());
            }
            let mut covers =
                verdict.is_some_and(|verdict| verdict != Verdict::Review || target != Target::Any);
            let mut truth = scope.truth(&candidate.when)?;
            if O::LIVE && truth == Truth::Unknown {
                // The rule may match only some of the paths that the part stands for.
                if scope.fails_of_every_listed_path(&candidate.when) {
                    return Ok(());
                }
                match candidate.verdict {
                    Some(Verdict::Pass) => (finding, covers) = (Finding::NOTHING, false),
                    Some(Verdict::Fail) if scope.holds_of_named_path(&candidate.when) => {}
                    Some(_) => {
                        (finding, covers) =
                            (Finding::new(Verdict::Review, Some(candidate.rule)), false)
                    }
                    None => {}
                }
                truth = Truth::True;
            }
            match truth {
                Truth::False => return Ok(()),
                Truth::True => (strictest, covered) = (strictest.max(finding), covered | covers),
                Truth::Unknown if covers => might_cover = might_cover.min(finding),
                Truth::Unknown => {}
            }
            if candidate.has_effects && (candidate.verdict != Some(Verdict::Fail) || covers) {
                let truth = if O::LIVE || call.is_sure_of(place) { truth } else { Truth::Unknown };
                matches.push(Matched { rule: candidate.rule, part: place, truth });
            }
            Ok(())
        };
        bucket.nominate(|read| key_text(scope, part, read), consider)?;
    }
    if covered {
        return Ok(strictest);
    }
    let lifted = match &policy.default.unless {
        Some(unless) if !is_unknown => scope.truth(unless)? != Truth::False,
        _ => false,
    };
    let default = Finding::new(if lifted { Verdict::Pass } else { policy.default.verdict }, None);
    Ok(strictest.max(default.min(might_cover)))
}

/// The one text that `read` gives, for the index to look up.
#[inline]
fn key_text<'a, O: Oracle>(scope: &Scope<'a, O>, part: &'a Part, read: Read) -> Option<&'a str> {
    match (read, &part.subject) {
        (Read::Part(Field::Host), Value::Url(url)) => url.host_str(),
        _ => match scope.read(read).ok()? {
            Cow::Borrowed(value) => value.as_str(),
            Cow::Owned(_) => None,
        },
    }
}

/// The effects of the `fail` rules that match if the call is `refused`, and otherwise of the rest.
fn gather<O: Oracle>(
    policy: &Policy,
    scope: &Scope<'_, O>,
    call: &Call,
    refused: bool,
    matches: &mut Matches,
) -> Result<Changes, Fault> {
    matches.retain(|matched| (policy[matched.rule].verdict == Some(Verdict::Fail)) == refused);
    matches.sort_unstable();
    let mut changes = Changes::new();
    for of_rule in matches.chunk_by(|a, b| a.rule == b.rule) {
        // A rule that matches several parts acts once, with each distinct value that they give.
        let mut seen = FxHashSet::default();
        for matched in of_rule {
            let mut own = Changes::new();
            effects_of(policy, scope, call, *matched, &mut own)?;
            for (effect, change) in own.into_iter().enumerate() {
                if of_rule.len() == 1 || seen.insert((effect, change.clone())) {
                    effects::join(scope.oracle, &mut changes, change)?;
                }
            }
        }
    }
    Ok(changes)
}

/// The effects of one rule on one part. For them, a part that stands for many paths is its folder.
pub(super) fn effects_of<O: Oracle>(
    policy: &Policy,
    scope: &Scope<'_, O>,
    call: &Call,
    matched: Matched,
    changes: &mut Changes,
) -> Result<(), Fault> {
    let part = call.all_parts().nth(matched.part).ok_or(Fault::Undefined)?;
    let part = if part.extent.is_some() {
        Cow::Owned(Part { extent: None, ..part.clone() })
    } else {
        Cow::Borrowed(part)
    };
    effects::gather(policy, &scope.on(&part), &policy[matched.rule].effects, changes)
}
