//! Rules and the default. A call takes the strictest verdict of its parts, so if no part of any
//! kind of any tool gets a milder one, no call does.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::clauses::{Group, Levels, Say, Suspicion};
use super::effects::Writes;
use super::tools::Scene;
use super::witness::Wanted;
use super::{Comparison, Example, NEW, OLD, other};
use crate::analysis::solver::{Formula, View};
use crate::base::diagnostic::Span;
use crate::base::value::Text;
use crate::engine::parts::PartKind;
use crate::engine::policy::{RuleTarget, Verdict};

/// How often an example of one change is sought.
const TRIES: usize = 24;
/// Rules that one change names, where they have the same example.
const MOST_NAMED: usize = 4;

/// The milder side, and the name of a rule or none for the default.
type Suspect = (usize, Option<Text>);

/// What each side calls the target, the kind of part, and whether a call can have many.
type GroupKey = ([Option<RuleTarget>; 2], PartKind, bool);

#[derive(Default)]
struct Findings {
    /// With how often an example was sought.
    examples: BTreeMap<Suspect, (Option<Example>, usize)>,
    groups: FxHashMap<GroupKey, Rc<Group>>,
    /// Those whose writes have been reported.
    vars: Vec<Text>,
}

/// All that judges the parts of one scene.
struct Judges<'a> {
    scene: &'a Scene<'a>,
    /// Of the tool, of the kind of part, and of `any`.
    groups: [Rc<Group>; 3],
    defaults: [Levels; 2],
    setting: Formula,
}

impl Comparison<'_> {
    pub(super) fn calls(&mut self) {
        let mut findings = Findings::default();
        let scenes = self.scenes();
        // One path at a time gives the plainer examples, so it goes first.
        for many in [false, true] {
            for scene in scenes.iter().filter(|scene| !many || scene.takes_many) {
                self.scene(scene, many, &mut findings);
            }
        }
        self.report(findings);
    }

    fn scene(&mut self, scene: &Scene<'_>, many: bool, findings: &mut Findings) {
        let tool = scene.tools.map(|id| id.map(RuleTarget::Tool));
        let targets = [tool, [Some(RuleTarget::Kind(scene.kind)); 2], [Some(RuleTarget::Any); 2]];
        let groups = targets.map(|targets| {
            let entry = findings.groups.entry((targets, scene.kind, many));
            Rc::clone(entry.or_insert_with(|| Rc::new(self.group(targets, scene.kind, many))))
        });
        let defaults = [OLD, NEW].map(|side| self.default(side, scene.kind, many));
        let is_same = |group: &Rc<Group>| group.sides.iter().all(|side| side.own == 0);
        if defaults[OLD] == defaults[NEW] && groups.iter().all(is_same) {
            return;
        }
        let judges = Judges { scene, groups, defaults, setting: self.setting(scene) };
        for (milder, level) in [(NEW, 0), (NEW, 1), (OLD, 0), (OLD, 1)] {
            let gap = self.logic.all([defaults[other(milder)][level], !defaults[milder][level]]);
            self.examine(&judges, (milder, level), gap, None, findings);
        }
        for suspicion in judges.groups.iter().flat_map(|group| &group.suspicions) {
            let &Suspicion { milder, side, level, matches, .. } = suspicion;
            let default = defaults[other(milder)][level];
            let matches = if side == milder { self.logic.all([matches, default]) } else { matches };
            self.examine(&judges, (milder, level), matches, Some(suspicion), findings);
        }
        self.call_effects(&judges, findings);
    }

    /// Looks for a part that `matches`, and on which only the other policy reaches `level`.
    fn examine(
        &mut self,
        judges: &Judges<'_>,
        (milder, level): (usize, usize),
        matches: Formula,
        suspicion: Option<&Suspicion>,
        findings: &mut Findings,
    ) {
        let suspect = (milder, suspicion.map(|it| self.policies[it.side][it.rule].name.clone()));
        let known = findings.examples.get(&suspect);
        if known.is_some_and(|(example, tries)| example.is_some() || *tries >= TRIES) {
            return;
        }
        let (aim, tries) = (judges.scene.aim(), known.map_or(0, |(_, tries)| *tries) + 1);
        // In most cases the rule alone points to an example, however many others there are.
        let Some(mut model) = self.model(&[judges.setting, matches]) else { return };
        if !self.shows(milder, aim, &model) {
            let mut goals = vec![judges.setting, matches];
            if suspicion.is_none_or(|it| it.side == milder) {
                goals.push(!self.say(judges, other(milder), suspicion).covers);
            }
            let say = self.say(judges, milder, suspicion);
            goals.push(!self.reaches(say, judges.defaults[milder], level));
            let Some(exact) = self.model(&goals) else { return };
            model = exact;
        }
        let example = self.witness(milder, aim, &model, Wanted::Milder(milder));
        findings.examples.insert(suspect, (example, tries));
    }

    /// What the rules of `side` make of a part, where the suspected one bears on it.
    fn say(&mut self, judges: &Judges<'_>, side: usize, suspicion: Option<&Suspicion>) -> Say {
        let each = judges.groups.iter().map(|group| &group.sides[side]);
        let says: Vec<Say> = match suspicion.and_then(|it| it.demand.as_ref()) {
            Some(demand) => each.flat_map(|clauses| clauses.near(demand)).collect(),
            None => each.map(|clauses| clauses.together).collect(),
        };
        self.together(&says)
    }

    fn reaches(&mut self, say: Say, default: Levels, level: usize) -> Formula {
        let by_default = self.logic.all([!say.covers, default[level]]);
        self.logic.any([say.levels[level], by_default])
    }

    /// For a part that no rule covers.
    fn default(&mut self, side: usize, kind: PartKind, many: bool) -> Levels {
        let default = &self.policies[side].default;
        let view = if many { View::Possible } else { View::Exact };
        let (mut lifted, mut fault) = (Formula::FALSE, Formula::FALSE);
        if let Some(unless) = default.unless.as_ref().filter(|_| kind != PartKind::Unknown) {
            let mut lowering = self.lower(side, RuleTarget::Any);
            (lifted, fault) = (lowering.truth(unless, view), lowering.fault(unless, view));
        }
        [Verdict::Review, Verdict::Fail].map(|level| {
            let stands = self.logic.all([!lifted, (default.verdict >= level).into()]);
            self.logic.any([stands, fault])
        })
    }

    /// The effects of `fail` rules must be the same, and those of the rest where the call can go ahead.
    fn call_effects(&mut self, judges: &Judges<'_>, findings: &mut Findings) {
        let Judges { scene, groups, defaults, setting } = judges;
        let policies = self.policies;
        for refusing in [false, true] {
            let acting = |side: usize, own_only: bool| {
                let clauses = groups.iter().map(move |group| &group.sides[side]);
                let all = clauses
                    .flat_map(move |it| &it.all[..if own_only { it.own } else { it.all.len() }]);
                all.map(move |(id, clause)| (*id, &policies[side][*id], clause.acts)).filter(
                    move |(_, rule, _)| {
                        !rule.effects.is_empty()
                            && (rule.verdict == Some(Verdict::Fail)) == refusing
                    },
                )
            };
            let changed =
                [NEW, OLD].into_iter().find_map(|it| Some((it, acting(it, true).next()?.1)));
            let Some((side, rule)) = changed else { continue };
            let writes = [OLD, NEW].map(|side| {
                let (mut writes, mut seen) = (Writes::new(), FxHashSet::default());
                for (_, rule, acts) in
                    acting(side, false).filter(|(id, _, acts)| seen.insert((*id, *acts)))
                {
                    self.add_writes(&mut writes, (side, scene.target(side)), &rule.effects, acts);
                }
                writes
            });
            let mut cases = vec![("", Formula::TRUE)];
            if !refusing {
                let says = [OLD, NEW].map(|side| self.say(judges, side, None));
                let [pass, go_ahead] = [0, 1].map(|level| {
                    let each =
                        [OLD, NEW].map(|side| !self.reaches(says[side], defaults[side], level));
                    self.logic.all(each)
                });
                cases = vec![("", pass), (", on a call that is approved,", go_ahead)];
            }
            for (case, goal) in cases {
                let subject = (&*format!("rule `{}`{case}", rule.name), Some((side, rule.span)));
                self.compare_writes(
                    subject,
                    scene.aim(),
                    &writes,
                    &[*setting, goal],
                    &mut findings.vars,
                );
            }
        }
    }

    /// In the order of the source. Rules that have the same example are one change.
    fn report(&mut self, findings: Findings) {
        let spans: [FxHashMap<&Text, Span>; 2] =
            self.policies.map(|policy| policy.rules.iter().map(|it| (&it.name, it.span)).collect());
        let describe = |((milder, name), (example, _)): (Suspect, (Option<Example>, usize))| {
            let Some(name) = name else {
                let at = self.policies[NEW].default.span.map(|it| (NEW, it));
                return (at, milder, "the default changed".to_owned(), example);
            };
            let (what, at) = match spans.each_ref().map(|it| it.get(&name).copied()) {
                [was, Some(is)] => {
                    (if was.is_some() { "changed" } else { "is new" }, Some((NEW, is)))
                }
                [was, None] => ("is gone", was.map(|it| (OLD, it))),
            };
            (at, milder, format!("rule `{name}` {what}"), example)
        };
        let mut found: Vec<_> = findings.examples.into_iter().map(describe).collect();
        found.sort_by_key(|(at, ..)| at.map(|(side, span)| (other(side), span)));
        let (mut changes, mut firsts) = (Vec::new(), FxHashMap::default());
        for (at, milder, message, example) in found {
            let key = example.as_ref().map(|it| (milder, it.to_string()));
            let first = key.map(|key| firsts.entry(key).or_insert((changes.len(), 0)));
            match first.map(|(place, count)| (*place, std::mem::replace(count, *count + 1))) {
                None | Some((_, 0)) => changes.push((milder, self.change(message, at, example))),
                Some((place, 1..MOST_NAMED)) => changes[place].1.message += &format!(", {message}"),
                Some((place, MOST_NAMED)) => changes[place].1.message += ", and more",
                Some(_) => {}
            }
        }
        changes.into_iter().for_each(|(milder, change)| self.record(milder, change));
    }
}
