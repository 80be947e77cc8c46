//! Translates an op into formulas over its arguments, its sender and the session.
//!
//! This file mirrors how the evaluator judges an op, and has to change whenever that does. An op
//! passes if no rule refuses it, and either it is a no-op in the current state, or all of these
//! hold: one of its `from` clauses fits, none of its `refuse` clauses applies, and its effects
//! don't fail.

use std::collections::BTreeMap;

use super::PolicyComparison;
use super::side::Side;
use crate::analysis::solver::{Formula, PathView};
use crate::engine::policy::{Expr, ExprInput, OpId, RuleTarget, UnguardedAnswer, VarId};

/// One policy's op, as formulas.
pub(super) struct OpFormula<'p> {
    /// The sender has a declared role that may send the op.
    pub is_permitted: Formula,
    /// The op passes, supposing that it is permitted and that its arguments are well formed.
    pub passes: Formula,
    /// A `from` clause fits, so that the op is not a no-op, supposing that it passes.
    pub takes_transition: Formula,
    /// For each state, by name: a `from … to` leads there, supposing that the op passes.
    pub leads_to: BTreeMap<&'p str, Formula>,
}

/// What an op does in a state if none of its guarded `from` clauses fits. It is [`UnguardedAnswer`]
/// without the spans and reasons, which make no difference to a verdict.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum AnswerKind {
    /// It takes the `from` clause at this index.
    Transition(u32),
    Refuse,
    Noop,
}

/// The conditions under which an op's table of states gives each of its answers.
#[derive(Default)]
struct TableFormulas {
    /// The index of a `from` clause, and a condition under which it is the one that is taken.
    transitions: Vec<(u32, Formula)>,
    noops: Vec<Formula>,
    /// The conditions under which evaluating the guard of a `from` clause fails.
    guard_errors: Vec<Formula>,
}

/// What one effect stores. Two effects on one var must agree, unless both add to a list.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct StoredValue {
    adds: bool,
    name: String,
}

impl<'p> PolicyComparison<'p> {
    pub(super) fn op_formula(&mut self, side: Side, id: OpId) -> OpFormula<'p> {
        let policy = self.policies[side];
        let op = &policy[id];

        let refused_by_rules: Vec<Formula> = op
            .rules
            .iter()
            .map(|rule| self.holds_or_fails(side, id, &policy[*rule].when))
            .collect();
        let table = self.table_formulas(side, id);

        let mut leads_to = BTreeMap::new();
        for (index, is_taken) in &table.transitions {
            let Some(state) = op.transitions[*index as usize].to else { continue };
            let condition = leads_to.entry(policy[state].name.as_str()).or_insert(Formula::FALSE);
            *condition = self.solver.any([*condition, *is_taken]);
        }
        let takes_transition =
            self.solver.any(table.transitions.iter().map(|(_, is_taken)| *is_taken));

        let mut conditions: Vec<Formula> = op
            .refusals
            .iter()
            .map(|refusal| !self.holds_or_fails(side, id, &refusal.when))
            .collect();
        conditions.push(takes_transition);
        conditions.push(!self.op_effects_fail(side, id));
        let is_accepted = self.solver.all(conditions);

        let is_accepted_or_noop = self.solver.any(table.noops.into_iter().chain([is_accepted]));
        let refusals = refused_by_rules.into_iter().chain(table.guard_errors);
        let passes = self.solver.all(refusals.map(|refused| !refused).chain([is_accepted_or_noop]));

        let roles = policy.senders(id).map(|role| policy.role_name(role));
        let is_permitted = self.is_one_of(side, RuleTarget::Op(id), ExprInput::Role, roles);
        OpFormula { is_permitted, passes, takes_transition, leads_to }
    }

    /// Builds the formula for "the request comes from a trip", whose role is `engine`.
    pub(super) fn is_sent_by_trip(&mut self) -> Formula {
        let policy = self.policies.new;
        let engine = policy.role_name(policy.engine_role());
        self.is_one_of(Side::New, RuleTarget::Any, ExprInput::Role, [engine])
    }

    /// Builds the formula under which a refusing condition stops the op: it is true, or it fails.
    fn holds_or_fails(&mut self, side: Side, op: OpId, condition: &Expr) -> Formula {
        let mut translator = self.translator(side, RuleTarget::Op(op));
        let holds = translator.condition(condition, PathView::Chosen);
        let fails = translator.evaluation_fails(condition, PathView::Chosen);
        self.solver.any([holds, fails])
    }

    fn table_formulas(&mut self, side: Side, id: OpId) -> TableFormulas {
        let policy = self.policies[side];
        let op = &policy[id];
        let target = RuleTarget::Op(id);

        // The states in which the op does the same are translated together.
        let mut states_by_behaviour: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        for (cell, state) in op.table.iter().zip(&policy.states) {
            let unguarded = match cell.otherwise {
                UnguardedAnswer::Accept(index) => AnswerKind::Transition(index),
                UnguardedAnswer::Noop(_) => AnswerKind::Noop,
                UnguardedAnswer::Refuse(..) => AnswerKind::Refuse,
            };
            states_by_behaviour.entry((&cell.guarded, unguarded)).or_default().push(&state.name);
        }

        let mut table = TableFormulas::default();
        for ((guarded, unguarded), states) in states_by_behaviour {
            // The session is in one of these states, and no clause that was tried so far fits.
            let mut gets_this_far =
                self.is_one_of(side, target, ExprInput::Var(VarId::STATE), states);
            for index in guarded {
                let guard = op.transitions[*index as usize].when.as_ref().unwrap_or(&Expr::TRUE);
                let mut translator = self.translator(side, target);
                let holds = translator.condition(guard, PathView::Chosen);
                let fails = translator.evaluation_fails(guard, PathView::Chosen);

                table.guard_errors.push(self.solver.all([gets_this_far, fails]));
                table.transitions.push((*index, self.solver.all([gets_this_far, holds])));
                gets_this_far = self.solver.all([gets_this_far, !holds]);
            }

            match unguarded {
                AnswerKind::Transition(index) => table.transitions.push((index, gets_this_far)),
                AnswerKind::Noop => table.noops.push(gets_this_far),
                AnswerKind::Refuse => {}
            }
        }
        table
    }

    /// Builds the formula for "the op's effects fail": an expression overflows, a stored pattern is
    /// not valid, or two effects give one var different values.
    fn op_effects_fail(&mut self, side: Side, id: OpId) -> Formula {
        let policy = self.policies[side];
        let mut translator = self.translator(side, RuleTarget::Op(id));
        let mut failures = Vec::new();
        let mut earlier_effects: Vec<(VarId, Formula, StoredValue)> = Vec::new();

        for effect in &policy[id].effects {
            let var = &policy[effect.var];
            let guard = effect.when.as_ref().unwrap_or(&Expr::TRUE);
            let applies = translator.condition(guard, PathView::Chosen);
            let value_fails = translator.evaluation_fails(&effect.value, PathView::Chosen);
            failures.push(translator.evaluation_fails(guard, PathView::Chosen));
            failures.push(translator.solver.all([applies, value_fails]));

            let name = translator.value_name(&effect.value, &var.ty);
            let solver = &mut *translator.solver;
            for matcher in &var.matchers {
                let is_invalid = solver.free_variable(format!("{name} is no {matcher:?}"));
                failures.push(solver.all([applies, is_invalid]));
            }

            let value = StoredValue { adds: effect.adds, name };
            for (earlier_var, earlier_applies, earlier_value) in &earlier_effects {
                let both_add = value.adds && earlier_value.adds;
                if *earlier_var != effect.var || value == *earlier_value || both_add {
                    continue;
                }
                // The pair is sorted, so that reordering the effects gives the same formula.
                let mut pair = [&value, earlier_value];
                pair.sort_unstable();
                let disagree = solver.free_variable(format!("disagree {pair:?}"));
                failures.push(solver.all([applies, *earlier_applies, disagree]));
            }
            earlier_effects.push((effect.var, applies, value));
        }
        self.solver.any(failures)
    }
}
