//! Rules and the default. A call takes the strictest verdict of its parts, so if no part of any
//! kind of any tool gets a milder one, no call does.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::effects::Writes;
use super::tools::Scene;
use super::witness::Wanted;
use super::{Change, Comparison, NEW, OLD, other};
use crate::check::logic::{Formula, View, reads_path};
use crate::diagnostic::Span;
use crate::parts::Kind;
use crate::policy::{Candidate, RuleId, Target, Verdict};
use crate::value::Text;

/// Scenes in which an example of one change is sought.
const TRIES: usize = 12;

/// A rule as it bears on one kind of part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Clause {
    verdict: Option<Verdict>,
    /// Whether a sure match stands in for the default.
    covers: bool,
    sure: Formula,
    possible: Formula,
    /// That a `fail` rule refuses, and doesn't just ask for review.
    refuses: Formula,
    fault: Formula,
}

/// The rules of one target, for one kind of part. Those that the other policy lacks come first.
#[derive(Default)]
struct Clauses {
    all: Vec<(RuleId, Clause)>,
    own: usize,
}

/// A rule, or the default, that may make a policy milder.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Suspect {
    milder: usize,
    rule: Option<(usize, RuleId)>,
}

#[derive(Default)]
struct Findings {
    /// With how often an example was sought.
    changes: BTreeMap<Suspect, (Change, usize)>,
    clauses: FxHashMap<([Option<Target>; 2], Kind, bool), Rc<[Clauses; 2]>>,
    /// Those whose writes have been reported.
    vars: Vec<Text>,
    /// Each rule, by its name.
    spans: [FxHashMap<Text, Span>; 2],
}

impl Comparison<'_> {
    pub(super) fn calls(&mut self) {
        let spans =
            self.policies.map(|it| it.rules.iter().map(|it| (it.name.clone(), it.span)).collect());
        let mut findings = Findings { spans, ..Findings::default() };
        let scenes = self.scenes();
        // One path at a time gives the plainer examples, so it goes first.
        for many in [false, true] {
            for scene in scenes.iter().filter(|scene| !many || scene.takes_many) {
                self.scene(scene, many, &mut findings);
            }
        }
        let mut seen = FxHashSet::default();
        let mut changes: Vec<_> = findings.changes.into_iter().collect();
        changes.sort_by_key(|(_, (change, _))| change.example.is_none());
        for (suspect, (change, _)) in changes {
            if seen.insert((suspect.milder, change.message.clone())) {
                self.record(suspect.milder, change);
            }
        }
    }

    fn scene(&mut self, scene: &Scene<'_>, many: bool, findings: &mut Findings) {
        let tool = scene.tools.map(|id| id.map(Target::Tool));
        let groups =
            [tool, [Some(Target::Kind(scene.kind)); 2], [Some(Target::Any); 2]].map(|targets| {
                let entry = findings.clauses.entry((targets, scene.kind, many));
                Rc::clone(entry.or_insert_with(|| Rc::new(self.paired(targets, scene.kind, many))))
            });
        let defaults = [OLD, NEW].map(|side| self.default(side, scene.kind, many));
        let rules = |side: usize| groups.iter().flat_map(move |group| &group[side].all);
        let own = |side: usize| groups.iter().flat_map(move |it| &it[side].all[..it[side].own]);
        if defaults[OLD] == defaults[NEW] && own(OLD).chain(own(NEW)).next().is_none() {
            return;
        }
        let levels = [OLD, NEW].map(|side| self.levels(rules(side).map(|it| it.1), defaults[side]));
        let setting = self.setting(scene);
        for milder in [NEW, OLD] {
            let strict = other(milder);
            let each = [0, 1].map(|it| self.logic.all([levels[strict][it], !levels[milder][it]]));
            let is_milder = self.logic.any(each);
            let mut suspects =
                Vec::from_iter((defaults[OLD] != defaults[NEW]).then_some((None, Formula::TRUE)));
            for side in [NEW, OLD] {
                let policy = self.policies[other(side)];
                let twins: FxHashMap<_, _> =
                    own(other(side)).map(|(id, it)| (&policy[*id].name, it)).collect();
                for (id, clause) in own(side) {
                    let twin = twins.get(&self.policies[side][*id].name).copied();
                    suspects
                        .push((Some((side, *id)), self.suspicion(clause, twin, side == milder)));
                }
            }
            for (rule, matches) in suspects {
                let suspect = Suspect { milder, rule };
                self.examine(scene, suspect, &[setting, matches, is_milder], findings);
            }
        }
        let has_effects =
            |side: usize| own(side).any(|(id, _)| !self.policies[side][*id].effects.is_empty());
        if has_effects(OLD) || has_effects(NEW) {
            self.call_effects(scene, &groups, [setting, !levels[NEW][1]], findings);
        }
    }

    /// Where a rule that the other policy lacks could make a difference in one direction: by
    /// covering a part in the milder policy, or by restricting it in the stricter.
    fn suspicion(&mut self, clause: &Clause, twin: Option<&Clause>, in_milder: bool) -> Formula {
        let twin = twin.filter(|it| (it.verdict, it.covers) == (clause.verdict, clause.covers));
        let mut beyond = |get: fn(&Clause) -> Formula| match twin {
            Some(twin) if self.logic.implies(get(clause), get(twin)) => Formula::FALSE,
            Some(twin) => self.logic.all([get(clause), !get(twin)]),
            None => get(clause),
        };
        let each = match (in_milder, clause.verdict) {
            (true, Some(Verdict::Pass | Verdict::Review)) => vec![beyond(|it| it.sure)],
            (true, _) => Vec::new(),
            (false, Some(Verdict::Review | Verdict::Fail)) => {
                vec![beyond(|it| it.possible), beyond(|it| it.refuses), beyond(|it| it.fault)]
            }
            (false, _) => vec![beyond(|it| it.fault)],
        };
        self.logic.any(each)
    }

    fn examine(
        &mut self,
        scene: &Scene<'_>,
        suspect: Suspect,
        goals: &[Formula; 3],
        findings: &mut Findings,
    ) {
        let known = findings.changes.get(&suspect);
        if known.is_some_and(|(change, tries)| change.example.is_some() || *tries >= TRIES) {
            return;
        }
        let tries = known.map_or(0, |(_, tries)| *tries) + 1;
        // In most cases the rule alone points to an example, however many others there are.
        let Some(plain) = self.model(&goals[..2]) else { return };
        let is_enough = self.shows(suspect.milder, scene.aim(), &plain);
        let Some(model) = (if is_enough { Some(plain) } else { self.model(goals) }) else { return };
        let example =
            self.witness(suspect.milder, scene.aim(), &model, Wanted::Milder(suspect.milder));
        let (message, at) = match suspect.rule {
            None => (
                "the default changed".to_owned(),
                self.policies[NEW].default.span.map(|it| (NEW, it)),
            ),
            Some((side, id)) => {
                let rule = &self.policies[side][id];
                let twin = findings.spans[other(side)].get(&rule.name);
                let what = if twin.is_some() { "changed" } else { ["is gone", "is new"][side] };
                let at = twin.filter(|_| side == OLD).map_or((side, rule.span), |it| (NEW, *it));
                (format!("rule `{}` {what}", rule.name), Some(at))
            }
        };
        findings.changes.insert(suspect, (self.change(message, at, example), tries));
    }

    /// The effects of `fail` rules must be the same, and those of the rest where the call can go ahead.
    fn call_effects(
        &mut self,
        scene: &Scene<'_>,
        groups: &[Rc<[Clauses; 2]>],
        [setting, goes_ahead]: [Formula; 2],
        findings: &mut Findings,
    ) {
        for refusing in [false, true] {
            let (mut writes, mut changed) = ([Writes::new(), Writes::new()], None);
            for (side, policy) in self.policies.into_iter().enumerate() {
                let (target, mut seen) = (scene.target(side), FxHashSet::default());
                for (place, (id, clause), own) in groups.iter().flat_map(|it| {
                    it[side].all.iter().enumerate().map(|(place, rule)| (place, rule, it[side].own))
                }) {
                    let rule = &policy[*id];
                    if (rule.verdict == Some(Verdict::Fail)) == refusing && seen.insert(*id) {
                        let applies = if refusing { clause.refuses } else { clause.possible };
                        self.add_writes(&mut writes[side], (side, target), &rule.effects, applies);
                        changed = (place < own && !rule.effects.is_empty())
                            .then_some((side, rule))
                            .or(changed);
                    }
                }
            }
            let Some((side, rule)) = changed else { continue };
            let (subject, goals) = (format!("rule `{}`", rule.name), [setting, goes_ahead]);
            let (at, goals) = (Some((side, rule.span)), &goals[..if refusing { 1 } else { 2 }]);
            self.compare_writes((&subject, at), scene.aim(), &writes, goals, &mut findings.vars);
        }
    }

    /// That a part gets at least `review`, and that it gets `fail`.
    fn levels(
        &mut self,
        clauses: impl Iterator<Item = Clause>,
        default: [Formula; 2],
    ) -> [Formula; 2] {
        let (mut covered, mut levels) = (Vec::new(), [Vec::new(), Vec::new()]);
        for clause in clauses {
            covered.extend(clause.covers.then_some(clause.sure));
            levels[0].extend(
                [clause.fault]
                    .into_iter()
                    .chain((clause.verdict > Some(Verdict::Pass)).then_some(clause.possible)),
            );
            levels[1].extend([clause.fault, clause.refuses]);
        }
        let covered = self.logic.any(covered);
        [0, 1].map(|it| {
            let by_default = self.logic.all([!covered, default[it]]);
            self.logic.any(levels[it].drain(..).chain([by_default]))
        })
    }

    /// As [`Self::levels`], for a part that no rule covers.
    fn default(&mut self, side: usize, kind: Kind, many: bool) -> [Formula; 2] {
        let default = &self.policies[side].default;
        let view = if many { View::Possible } else { View::Exact };
        let (mut lifted, mut fault) = (Formula::FALSE, Formula::FALSE);
        if let Some(unless) = default.unless.as_ref().filter(|_| kind != Kind::Unknown) {
            let mut lowering = self.lower(side, Target::Any);
            (lifted, fault) = (lowering.truth(unless, view), lowering.fault(unless, view));
        }
        [Verdict::Review, Verdict::Fail].map(|level| {
            let stands = self.logic.all([!lifted, (default.verdict >= level).into()]);
            self.logic.any([stands, fault])
        })
    }

    /// The rules of one target in each policy, with those that both have set apart.
    fn paired(&mut self, targets: [Option<Target>; 2], kind: Kind, many: bool) -> [Clauses; 2] {
        let keyed = [OLD, NEW].map(|side| {
            let (policy, mut all) = (self.policies[side], Vec::new());
            let tool = if let Some(Target::Tool(tool)) = targets[side] { Some(tool) } else { None };
            for (target, bucket) in
                policy.index.buckets(tool, kind).filter(|it| Some(it.0) == targets[side])
            {
                let has_subject = !matches!(kind, Kind::Call | Kind::Unknown);
                for candidate in
                    bucket.candidates().iter().filter(|it| has_subject || !it.reads_subject)
                {
                    let (clause, mut writes) =
                        (self.clause(side, target, candidate, kind, many), Writes::new());
                    self.add_writes(
                        &mut writes,
                        (side, target),
                        &policy[candidate.rule].effects,
                        Formula::TRUE,
                    );
                    all.push((candidate.rule, (clause, writes)));
                }
            }
            all
        });
        [OLD, NEW].map(|side| {
            let mut spare: FxHashMap<_, usize> = FxHashMap::default();
            keyed[other(side)].iter().for_each(|(_, key)| *spare.entry(key).or_default() += 1);
            let (shared, mut own): (Vec<_>, Vec<_>) = keyed[side].iter().partition(|(_, key)| {
                spare.get_mut(key).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
            });
            let count = own.len();
            own.extend(shared);
            Clauses {
                all: own.into_iter().map(|(id, (clause, _))| (*id, *clause)).collect(),
                own: count,
            }
        })
    }

    /// It follows the evaluator's judgement of a part. `many` if that may stand for many paths.
    fn clause(
        &mut self,
        side: usize,
        target: Target,
        rule: &Candidate,
        kind: Kind,
        many: bool,
    ) -> Clause {
        let is_out_of_reach = kind == Kind::Unknown && target != Target::Kind(kind);
        let verdict = rule.verdict.filter(|it| *it != Verdict::Pass || !is_out_of_reach);
        let covers = verdict.is_some_and(|it| it != Verdict::Review || target != Target::Any);
        let when = &self.policies[side][rule.rule].when;
        let mut lowering = self.lower(side, target);
        let exact = lowering.truth(when, View::Exact);
        let (mut sure, mut possible, mut refuses) = (exact, exact, exact);
        if many && reads_path(when) {
            (sure, possible) =
                (lowering.truth(when, View::Sure), lowering.truth(when, View::Possible));
            let named =
                [lowering.names_path(when), lowering.logic.flag("the part names it".to_owned())];
            let named = [lowering.logic.any(named), exact];
            let either = [sure, lowering.logic.all(named)];
            refuses = lowering.logic.any(either);
        }
        let fault = lowering.fault(when, if many { View::Possible } else { View::Exact });
        let refuses = if verdict == Some(Verdict::Fail) { refuses } else { Formula::FALSE };
        Clause { verdict, covers, sure, possible, refuses, fault }
    }
}
