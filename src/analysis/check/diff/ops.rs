//! Ops: who may send each, when it passes, and what it does.

use std::collections::{BTreeMap, BTreeSet};

use super::effects::Writes;
use super::trial::Aim;
use super::witness::Wanted;
use super::{Comparison, NEW, OLD, other};
use crate::analysis::solver::{Formula, View};
use crate::engine::policy::{Expr, OpId, Otherwise, Read, RuleTarget, VarId};

/// An op as formulas over its arguments, its sender and the session.
pub(super) struct Judged<'p> {
    /// That it passes, if its sender may send it and its arguments are well formed.
    pub passes: Formula,
    /// That it is accepted and not a no-op, if it passes.
    acts: Formula,
    /// That a `from` takes it to each state, if it passes.
    goes_to: BTreeMap<&'p str, Formula>,
    senders: Formula,
}

impl<'p> Comparison<'p> {
    pub(super) fn ops(&mut self) {
        for side in [NEW, OLD] {
            let (policy, others) = (self.policies[side], &self.policies[other(side)].names.ops);
            for (op, id) in policy.ops.iter().zip((0..).map(OpId)) {
                match others.get(&op.name) {
                    None => self.lone_op(side, id),
                    Some(old) if side == NEW => self.op([*old, id]),
                    Some(_) => {}
                }
            }
        }
    }

    fn lone_op(&mut self, side: usize, id: OpId) {
        let (op, judged) = (&self.policies[side][id], self.judged(side, id));
        let Some(model) = self.model(&[judged.senders, judged.passes]) else { return };
        let example = self.witness(side, Aim::Op(&op.name), &model, Wanted::Milder(side));
        let message = format!("op `{}` is {}", op.name, ["gone", "new"][side]);
        self.record(side, self.change(message, Some((side, op.span)), example));
    }

    fn op(&mut self, ids: [OpId; 2]) {
        let [old, new] = [OLD, NEW].map(|side| &self.policies[side][ids[side]]);
        let (subject, at, aim) =
            (format!("op `{}`", new.name), Some((NEW, new.span)), Aim::Op(&new.name));
        let judged = [OLD, NEW].map(|side| self.judged(side, ids[side]));
        let well_formed = self.well_formed(NEW, RuleTarget::Op(ids[NEW]), &new.parameters);
        let sent = judged.each_ref().map(|it| self.logic.all([it.senders, it.passes]));
        self.signatures((&subject, at), aim, [&old.parameters, &new.parameters], &[sent[NEW]]);
        for side in [NEW, OLD] {
            let goals = [sent[side], !sent[other(side)], well_formed];
            let Some(model) = self.model(&goals) else { continue };
            let example = self.witness(side, aim, &model, Wanted::Milder(side));
            let verb = ["is now refused", "now passes"][side];
            let message = format!("{subject} {verb}{}", self.extent(side, ids[side], &goals));
            self.record(side, self.change(message, at, example));
        }

        // Trips send it too, whoever else may.
        let engine = self.sent_by_trip();
        let is_tripped = self.policies[NEW].trips.iter().any(|trip| trip.op == ids[NEW]);
        let senders =
            self.logic.any([judged[NEW].senders].into_iter().chain(is_tripped.then_some(engine)));
        let was_well_formed = self.well_formed(OLD, RuleTarget::Op(ids[OLD]), &old.parameters);
        let both = [senders, judged[OLD].passes, judged[NEW].passes, well_formed, was_well_formed];
        let moved = self.destinations(&subject, ids[NEW], &judged, &both);
        let acts = self.logic.all(judged.iter().map(|it| it.acts));
        let mut writes = [Writes::new(), Writes::new()];
        for (side, op) in [(OLD, old), (NEW, new)] {
            self.add_writes(
                &mut writes[side],
                (side, RuleTarget::Op(ids[side])),
                &op.effects,
                acts,
            );
        }
        self.compare_writes((&subject, at), aim, &writes, &both, &mut Vec::new());
        let differ = self.logic.differ(judged[OLD].acts, judged[NEW].acts);
        let clauses = [
            ("`noop in`", !moved && self.model(&[&[differ], &both[..]].concat()).is_some()),
            ("`at` or `witness`", old.delivery != new.delivery),
            ("`cascades`", old.cascades != new.cascades),
            ("`does`", old.does != new.does),
            (
                "`provides`",
                BTreeSet::from_iter(&old.provides) != BTreeSet::from_iter(&new.provides),
            ),
        ];
        for (clause, _) in clauses.into_iter().filter(|(_, differs)| *differs) {
            self.record(NEW, self.change(format!("{subject} differs in its {clause}"), at, None));
        }
    }

    /// Reports an op that passes under both policies, and ends in different states.
    fn destinations(
        &mut self,
        subject: &str,
        id: OpId,
        judged: &[Judged<'p>; 2],
        both: &[Formula],
    ) -> bool {
        let op = &self.policies[NEW][id];
        let stays = judged.each_ref().map(|it| !self.logic.any(it.goes_to.values().copied()));
        let mut differ = Vec::new();
        for state in judged.iter().flat_map(|it| it.goes_to.keys()) {
            let is_there =
                self.lower(NEW, RuleTarget::Any).is_named(Read::Var(VarId::STATE), state);
            let [old, new] = [OLD, NEW].map(|side| {
                let stays = self.logic.all([stays[side], is_there]);
                self.logic.any(judged[side].goes_to.get(state).copied().into_iter().chain([stays]))
            });
            differ.push(self.logic.differ(old, new));
        }
        let differ = self.logic.any(differ);
        let Some(model) = self.model(&[&[differ], both].concat()) else { return false };
        let example = self.witness(NEW, Aim::Op(&op.name), &model, Wanted::State);
        let message = format!("{subject} leads to another state");
        self.record(NEW, self.change(message, Some((NEW, op.span)), example));
        true
    }

    /// From whom and where `goals` may hold, in words.
    fn extent(&mut self, side: usize, op: OpId, goals: &[Formula]) -> String {
        const MOST_TRIED: usize = 32;
        let policy = self.policies[side];
        let roles: Vec<&str> = policy.senders(op).map(|role| policy.role_name(role)).collect();
        let states: Vec<&str> = policy.names.states.names().collect();
        let each = [("from", Read::Role, roles), ("in", Read::Var(VarId::STATE), states)];
        let phrases = each.into_iter().filter(|(.., names)| names.len() <= MOST_TRIED).map(
            |(word, read, mut names)| {
                names.retain(|name| {
                    let is = self.lower(side, RuleTarget::Any).is_named(read, name);
                    self.model(&[&[is], goals].concat()).is_some()
                });
                format!(" {word} `{}`", names.join("`, `"))
            },
        );
        phrases.collect()
    }

    pub(super) fn sent_by_trip(&mut self) -> Formula {
        let policy = self.policies[NEW];
        self.one_of(NEW, RuleTarget::Any, Read::Role, [policy.role_name(policy.engine_role())])
    }

    /// It follows the steps of the evaluator's judgement of an op.
    pub(super) fn judged(&mut self, side: usize, id: OpId) -> Judged<'p> {
        let (policy, target) = (self.policies[side], RuleTarget::Op(id));
        let op = &policy[id];
        let stops = |this: &mut Self, when: &Expr| {
            let mut lowering = this.lower(side, target);
            let either = [lowering.truth(when, View::Exact), lowering.fault(when, View::Exact)];
            this.logic.any(either)
        };
        let mut refused: Vec<_> =
            op.rules.iter().map(|it| stops(self, &policy[*it].when)).collect();
        let mut cells: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        for (cell, state) in op.table.iter().zip(&policy.states) {
            let otherwise = match cell.otherwise {
                Otherwise::Accept(place) => Ok(place),
                Otherwise::Noop(_) => Err(true),
                Otherwise::Refuse(..) => Err(false),
            };
            cells.entry((&cell.guarded, otherwise)).or_default().push(&state.name);
        }
        let (mut taken, mut noops) = (Vec::new(), Vec::new());
        for ((guarded, otherwise), states) in cells {
            let mut rest = self.one_of(side, target, Read::Var(VarId::STATE), states);
            for place in guarded {
                let when = op.transitions[*place as usize].when.as_ref().unwrap_or(&Expr::TRUE);
                let mut lowering = self.lower(side, target);
                let (holds, fault) =
                    (lowering.truth(when, View::Exact), lowering.fault(when, View::Exact));
                refused.push(self.logic.all([rest, fault]));
                taken.push((*place, self.logic.all([rest, holds])));
                rest = self.logic.all([rest, !holds]);
            }
            match otherwise {
                Ok(place) => taken.push((place, rest)),
                Err(true) => noops.push(rest),
                Err(false) => {}
            }
        }
        let mut goes_to = BTreeMap::new();
        for (place, when) in &taken {
            let Some(to) = op.transitions[*place as usize].to else { continue };
            let known = goes_to.entry(policy[to].name.as_str()).or_insert(Formula::FALSE);
            *known = self.logic.any([*known, *when]);
        }
        let acts = self.logic.any(taken.iter().map(|(_, when)| *when));
        let mut clear: Vec<_> = op.refusals.iter().map(|it| !stops(self, &it.when)).collect();
        clear.extend([acts, !self.effects_fail(side, id)]);
        noops.push(self.logic.all(clear));
        let fits = self.logic.any(noops);
        let passes = self.logic.all(refused.into_iter().map(|it| !it).chain([fits]));
        let senders = policy.senders(id).map(|role| policy.role_name(role));
        Judged { passes, acts, goes_to, senders: self.one_of(side, target, Read::Role, senders) }
    }

    /// That the op's effects overflow, disagree, or store a pattern that is not valid.
    fn effects_fail(&mut self, side: usize, id: OpId) -> Formula {
        let policy = self.policies[side];
        let mut lowering = self.lower(side, RuleTarget::Op(id));
        let mut failures = Vec::new();
        let mut earlier: Vec<(VarId, Formula, (bool, String))> = Vec::new();
        for effect in &policy[id].effects {
            let when = effect.when.as_ref().unwrap_or(&Expr::TRUE);
            let applies = lowering.truth(when, View::Exact);
            let overflows = [applies, lowering.fault(&effect.value, View::Exact)];
            failures.extend([lowering.fault(when, View::Exact), lowering.logic.all(overflows)]);
            let value = (effect.adds, lowering.value(&effect.value, &policy[effect.var].ty));
            for matcher in &policy[effect.var].matchers {
                let invalid = lowering.logic.flag(format!("{} is no {matcher:?}", value.1));
                failures.push(lowering.logic.all([applies, invalid]));
            }
            for (_, also, other) in earlier.iter().filter(|(var, ..)| *var == effect.var) {
                let mut pair: [&(bool, String); 2] = [&value, other];
                pair.sort_unstable();
                if pair[0] != pair[1] && !pair[0].0 {
                    let disagree = lowering.logic.flag(format!("disagree {pair:?}"));
                    failures.push(lowering.logic.all([applies, *also, disagree]));
                }
            }
            earlier.push((effect.var, applies, value));
        }
        self.logic.any(failures)
    }
}
