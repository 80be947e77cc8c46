//! The rules of one target, as they bear on one kind of part in each policy.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::effects::Writes;
use super::{Comparison, NEW, OLD, other};
use crate::analysis::solver::{Formula, Key, View, reads_path};
use crate::engine::parts::PartKind;
use crate::engine::policy::{CandidateRule, RuleId, RuleTarget, Verdict};

/// That a part gets at least `review`, and that it gets `fail`.
pub(super) type Levels = [Formula; 2];

/// What a rule, or several together, make of a part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Say {
    /// That the default is left out.
    pub covers: Formula,
    pub levels: Levels,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Clause {
    pub say: Say,
    /// That its effects apply, if the call gets a verdict that goes with them.
    pub acts: Formula,
    /// That it has any bearing on the part.
    bears: Formula,
}

/// One policy's.
pub(super) struct Clauses {
    /// Those that the other policy lacks come first.
    pub all: Vec<(RuleId, Clause)>,
    pub own: usize,
    pub together: Say,
    /// The places of the clauses by what they demand of one subject, sorted by that text.
    filed: BTreeMap<Option<Key>, Vec<(String, usize)>>,
}

/// Where a rule that the other policy lacks could leave `milder` below a level that the other
/// reaches: by covering a part in the milder policy, or by restricting it in the stricter.
pub(super) struct Suspicion {
    pub milder: usize,
    pub side: usize,
    pub rule: RuleId,
    pub level: usize,
    pub matches: Formula,
    /// What the rule demands of one subject.
    pub demand: Option<(Key, String)>,
}

pub(super) struct Group {
    pub sides: [Clauses; 2],
    pub suspicions: Vec<Suspicion>,
}

impl Say {
    pub const NOTHING: Self = Self { covers: Formula::FALSE, levels: [Formula::FALSE; 2] };
}

impl Clauses {
    /// What the clauses say, but for those whose demand can't be met together with this one.
    pub fn near(&self, (key, text): &(Key, String)) -> Vec<Say> {
        let mut places = Vec::new();
        for (own, filed) in &self.filed {
            if *own != Some(*key) {
                places.extend(filed);
                continue;
            }
            let from = |text: &str| &filed[filed.partition_point(|(it, _)| it.as_str() < text)..];
            places.extend(from(text).iter().take_while(|(it, _)| it.starts_with(text)));
            for wider in text.match_indices('/').map(|(end, _)| &text[..=end]) {
                places.extend(from(wider).iter().take_while(|(it, _)| it == wider && it != text));
            }
        }
        places.into_iter().map(|(_, place)| self.all[*place].1.say).collect()
    }
}

impl Comparison<'_> {
    /// `many` if the part may stand for many paths.
    pub(super) fn group(
        &mut self,
        targets: [Option<RuleTarget>; 2],
        kind: PartKind,
        many: bool,
    ) -> Group {
        let keyed = [OLD, NEW].map(|side| {
            let (policy, mut all) = (self.policies[side], Vec::new());
            let tool =
                if let Some(RuleTarget::Tool(tool)) = targets[side] { Some(tool) } else { None };
            let buckets = policy.index.buckets(tool, kind);
            for (target, bucket) in buckets.filter(|it| Some(it.0) == targets[side]) {
                for candidate in bucket.candidates() {
                    let clause = self.clause((side, target), candidate, kind, many);
                    let (mut writes, effects) = (Writes::new(), &policy[candidate.rule].effects);
                    self.add_writes(&mut writes, (side, target), effects, clause.acts);
                    all.push((candidate.rule, (candidate.verdict, clause, writes)));
                }
            }
            all
        });
        let sides = [OLD, NEW].map(|side| {
            let mut spare: FxHashMap<_, usize> = FxHashMap::default();
            keyed[other(side)].iter().for_each(|(_, key)| *spare.entry(key).or_default() += 1);
            let (shared, own): (Vec<_>, Vec<_>) = keyed[side].iter().partition(|(_, key)| {
                spare.get_mut(key).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
            });
            let all = own.iter().chain(&shared).map(|(id, (_, clause, _))| (*id, *clause));
            self.clauses(all.collect(), own.len())
        });
        let suspicions =
            [NEW, OLD].into_iter().flat_map(|it| self.suspicions(&sides, it)).collect();
        Group { sides, suspicions }
    }

    pub(super) fn together(&mut self, says: &[Say]) -> Say {
        let covers = self.logic.any(says.iter().map(|it| it.covers));
        Say { covers, levels: [0, 1].map(|n| self.logic.any(says.iter().map(|it| it.levels[n]))) }
    }

    fn clauses(&mut self, all: Vec<(RuleId, Clause)>, own: usize) -> Clauses {
        let mut filed: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (place, (_, clause)) in all.iter().enumerate() {
            let (key, text) = self.logic.demand(clause.bears).unzip();
            filed.entry(key).or_default().push((text.unwrap_or_default(), place));
        }
        filed.values_mut().for_each(|places| places.sort_unstable());
        let says: Vec<Say> = all.iter().map(|(_, clause)| clause.say).collect();
        Clauses { all, own, together: self.together(&says), filed }
    }

    /// A rule can make a difference only where the other policy's of the same name falls short.
    fn suspicions(&mut self, sides: &[Clauses; 2], side: usize) -> Vec<Suspicion> {
        let policies = self.policies;
        let own = |side: usize| &sides[side].all[..sides[side].own];
        let twins =
            own(other(side)).iter().map(|(id, it)| (&policies[other(side)][*id].name, it.say));
        let twins: FxHashMap<_, _> = twins.collect();
        let mut all = Vec::new();
        for &(rule, Clause { say, bears, .. }) in own(side) {
            let twin = twins.get(&policies[side][rule].name).unwrap_or(&Say::NOTHING);
            for level in [0, 1] {
                let lifts = !self.logic.implies(say.covers, say.levels[level]);
                let covers = lifts.then_some((side, say.covers, twin.covers));
                let restricts = (other(side), say.levels[level], twin.levels[level]);
                for (milder, own, twin) in covers.into_iter().chain([restricts]) {
                    if !self.logic.implies(own, twin) {
                        let (matches, demand) =
                            (self.logic.all([own, !twin]), self.logic.demand(bears));
                        all.push(Suspicion { milder, side, rule, level, matches, demand });
                    }
                }
            }
        }
        all
    }

    /// It follows the evaluator's judgement of a part.
    fn clause(
        &mut self,
        (side, target): (usize, RuleTarget),
        rule: &CandidateRule,
        kind: PartKind,
        many: bool,
    ) -> Clause {
        let when = &self.policies[side][rule.rule].when;
        let mut lowering = self.lower(side, target);
        let is_out_of_reach = kind == PartKind::Unknown && target != RuleTarget::Kind(kind);
        let verdict = rule.verdict.filter(|it| *it != Verdict::Pass || !is_out_of_reach);
        let mut fault = lowering.fault(when, if many { View::Possible } else { View::Exact });
        let exact = lowering.truth(when, View::Exact);
        let (mut sure, mut possible, mut refuses) = (exact, exact, exact);
        let lacks_subject =
            rule.reads_subject && matches!(kind, PartKind::Call | PartKind::Unknown);
        if lacks_subject {
            // It can still restrict the part, by a condition that holds whatever the subject.
            let restricts = verdict > Some(Verdict::Pass);
            possible =
                if restricts { lowering.without_subject(when, true) } else { Formula::FALSE };
            (sure, refuses) = (Formula::FALSE, possible);
            fault = match restricts && fault != Formula::FALSE {
                true => {
                    let term = lowering.term(when);
                    lowering.logic.flag(format!("fault of {term} without a subject"))
                }
                false => Formula::FALSE,
            };
        } else if many && reads_path(when) {
            sure = lowering.truth(when, View::Sure);
            possible = lowering.truth(when, View::Possible);
            let named =
                [lowering.names_path(when), lowering.logic.flag("the part names it".to_owned())];
            let named = [lowering.logic.any(named), exact];
            let either = [sure, lowering.logic.all(named)];
            refuses = lowering.logic.any(either);
        }
        let only_if = |holds: bool, formula| if holds { formula } else { Formula::FALSE };
        let is_fail = verdict == Some(Verdict::Fail);
        let levels = [only_if(verdict > Some(Verdict::Pass), possible), only_if(is_fail, refuses)];
        let levels = levels.map(|level| self.logic.any([level, fault]));
        let covers = only_if(verdict.is_some() && rule.replaces_default(target), sure);
        let acts = only_if(!lacks_subject, if is_fail { refuses } else { possible });
        Clause { say: Say { covers, levels }, acts, bears: self.logic.any([possible, fault]) }
    }
}
