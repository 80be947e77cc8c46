//! Compares the ops of the two policies: who may send each, when it passes, and what it does.
//!
//! Ops are matched by name. An op that passes more often is a loosening. So is one that passes
//! under both policies and does something else, unless that can't be shown, and then it is
//! unproved.

use std::collections::BTreeSet;

use super::effects::VarWrites;
use super::op_formula::OpFormula;
use super::replay::Difference;
use super::side::{BySide, Side};
use super::test_input::ExampleTarget;
use super::{ChangeSubject, PolicyComparison};
use crate::analysis::solver::Formula;
use crate::engine::policy::{ExprInput, OpDefinition, OpId, RuleTarget, VarId};

/// A message lists the roles, or the states, that a change concerns only if there are at most this
/// many to try.
const MAX_NAMES_TRIED: usize = 32;

/// An op that both policies have.
struct SharedOp<'a, 'p> {
    ids: BySide<OpId>,
    definitions: BySide<&'p OpDefinition>,
    formulas: BySide<OpFormula<'p>>,
    /// The arguments are well formed under the new policy.
    is_well_formed: Formula,
    subject: ChangeSubject<'a>,
    target: ExampleTarget<'p>,
}

impl<'p> PolicyComparison<'p> {
    pub(super) fn compare_ops(&mut self) {
        let BySide { old, new } = self.policies;

        for (op, id) in new.ops.iter().zip((0..).map(OpId)) {
            match old.names.ops.get(&op.name) {
                Some(old_id) => self.compare_shared_op(BySide { old: *old_id, new: id }),
                None => self.report_unmatched_op(Side::New, id),
            }
        }
        for (op, id) in old.ops.iter().zip((0..).map(OpId)) {
            if !new.names.ops.contains_key(&op.name) {
                self.report_unmatched_op(Side::Old, id);
            }
        }
    }

    /// Reports an op that only `side` has, unless it can never pass.
    fn report_unmatched_op(&mut self, side: Side, id: OpId) {
        let op = &self.policies[side][id];
        let formula = self.op_formula(side, id);
        let Some(solution) = self.solve(&[formula.is_permitted, formula.passes]) else { return };

        let target = ExampleTarget::Op(&op.name);
        let example = self.find_example(side, target, &solution, Difference::Milder(side));
        let message = match side {
            Side::Old => format!("op `{}` is gone", op.name),
            Side::New => format!("op `{}` is new", op.name),
        };
        self.record(side, self.change(message, Some(side.at(op.span)), example));
    }

    fn compare_shared_op(&mut self, ids: BySide<OpId>) {
        let definitions = BySide::from_fn(|side| &self.policies[side][ids[side]]);
        let label = format!("op `{}`", definitions.new.name);
        let formulas = BySide::from_fn(|side| self.op_formula(side, ids[side]));
        let is_well_formed =
            self.has_valid_enums(Side::New, RuleTarget::Op(ids.new), &definitions.new.parameters);
        let op = SharedOp {
            ids,
            definitions,
            formulas,
            is_well_formed,
            subject: ChangeSubject {
                label: &label,
                location: Some(Side::New.at(definitions.new.span)),
            },
            target: ExampleTarget::Op(&definitions.new.name),
        };

        self.compare_op_verdicts(&op);

        let passes_in_both = self.passes_in_both(&op);
        let state_differs = self.compare_destinations(&op, &passes_in_both);
        self.compare_op_effects(&op, &passes_in_both);

        // An op that leads to another state is reported already, whether or not it is a no-op.
        let noop_differs =
            self.solver.xor(op.formulas.old.takes_transition, op.formulas.new.takes_transition);
        if !state_differs && self.solve(&[&[noop_differs], &passes_in_both[..]].concat()).is_some()
        {
            self.report_changed_clause(&op, "`noop in`");
        }
        self.compare_runtime_clauses(&op);
    }

    /// Reports the requests that pass under one policy and are refused under the other.
    fn compare_op_verdicts(&mut self, op: &SharedOp<'_, 'p>) {
        let succeeds = BySide::from_fn(|side| {
            self.solver.all([op.formulas[side].is_permitted, op.formulas[side].passes])
        });
        let parameters = op.definitions.map(|definition| &definition.parameters);
        self.compare_signatures(op.subject, op.target, parameters, &[succeeds.new]);

        for milder in Side::NEW_FIRST {
            let goals = [succeeds[milder], !succeeds[milder.other()], op.is_well_formed];
            let Some(solution) = self.solve(&goals) else { continue };

            let example =
                self.find_example(milder, op.target, &solution, Difference::Milder(milder));
            let verb = match milder {
                Side::Old => "is now refused",
                Side::New => "now passes",
            };
            let circumstances = self.describe_roles_and_states(milder, op.ids[milder], &goals);
            let message = format!("{} {verb}{circumstances}", op.subject.label);
            self.record(milder, self.change(message, op.subject.location, example));
        }
    }

    /// Lists the goals that confine a question to the requests which pass under both policies.
    fn passes_in_both(&mut self, op: &SharedOp<'_, 'p>) -> [Formula; 5] {
        // A trip can send the op even if no role may.
        let is_sent_by_trip = self.is_sent_by_trip();
        let mut is_permitted = op.formulas.new.is_permitted;
        if self.policies.new.trips.iter().any(|trip| trip.op == op.ids.new) {
            is_permitted = self.solver.any([is_permitted, is_sent_by_trip]);
        }

        let old_parameters = &op.definitions.old.parameters;
        let was_well_formed =
            self.has_valid_enums(Side::Old, RuleTarget::Op(op.ids.old), old_parameters);
        [
            is_permitted,
            op.formulas.old.passes,
            op.formulas.new.passes,
            op.is_well_formed,
            was_well_formed,
        ]
    }

    /// Reports the op if it can leave the session in different states, and tells whether it did.
    fn compare_destinations(&mut self, op: &SharedOp<'_, 'p>, passes_in_both: &[Formula]) -> bool {
        let keeps_state =
            BySide::from_fn(|side| !self.solver.any(op.formulas[side].leads_to.values().copied()));

        // The session ends up in a state if the op leads there, or if it is there and stays.
        let mut differences = Vec::new();
        for state in op.formulas.iter().flat_map(|formula| formula.leads_to.keys()) {
            let mut translator = self.translator(Side::New, RuleTarget::Any);
            let starts_there = translator.equals_name(ExprInput::Var(VarId::STATE), state);
            let ends_there = BySide::from_fn(|side| {
                let stays_there = self.solver.all([keeps_state[side], starts_there]);
                let moves_there = op.formulas[side].leads_to.get(state).unwrap_or(&Formula::FALSE);
                self.solver.any([*moves_there, stays_there])
            });
            differences.push(self.solver.xor(ends_there.old, ends_there.new));
        }

        let differs = self.solver.any(differences);
        let Some(solution) = self.solve(&[&[differs], passes_in_both].concat()) else {
            return false;
        };
        let example = self.find_example(Side::New, op.target, &solution, Difference::State);
        let message = format!("{} leads to another state", op.subject.label);
        self.record(Side::New, self.change(message, op.subject.location, example));
        true
    }

    fn compare_op_effects(&mut self, op: &SharedOp<'_, 'p>, passes_in_both: &[Formula]) {
        let is_no_noop =
            self.solver.all(op.formulas.iter().map(|formula| formula.takes_transition));
        let writes = BySide::from_fn(|side| {
            let mut writes = VarWrites::new();
            let target = RuleTarget::Op(op.ids[side]);
            self.add_writes(&mut writes, side, target, &op.definitions[side].effects, is_no_noop);
            writes
        });
        self.compare_writes(op.subject, op.target, &writes, passes_in_both, &mut Vec::new());
    }

    /// Compares the clauses that tell the runtime what to do. No verdict shows a change in those.
    fn compare_runtime_clauses(&mut self, op: &SharedOp<'_, 'p>) {
        let BySide { old, new } = op.definitions;
        if old.delivery != new.delivery {
            self.report_changed_clause(op, "`at` or `witness`");
        }
        if old.cascades != new.cascades {
            self.report_changed_clause(op, "`cascades`");
        }
        if old.does != new.does {
            self.report_changed_clause(op, "`does`");
        }
        if BTreeSet::from_iter(&old.provides) != BTreeSet::from_iter(&new.provides) {
            self.report_changed_clause(op, "`provides`");
        }
    }

    fn report_changed_clause(&mut self, op: &SharedOp<'_, 'p>, clause: &str) {
        let message = format!("{} differs in its {clause}", op.subject.label);
        self.record(Side::New, self.change(message, op.subject.location, None));
    }

    /// Says from which roles and in which states `goals` may be true, as the end of a message such
    /// as ``now passes from `agent` in `running`, `paused` ``.
    fn describe_roles_and_states(&mut self, side: Side, op: OpId, goals: &[Formula]) -> String {
        let policy = self.policies[side];
        let roles: Vec<&str> = policy.senders(op).map(|role| policy.role_name(role)).collect();
        let states: Vec<&str> = policy.names.states.names().collect();

        let mut description = String::new();
        let lists =
            [("from", ExprInput::Role, roles), ("in", ExprInput::Var(VarId::STATE), states)];
        for (preposition, read, mut names) in lists {
            if names.len() > MAX_NAMES_TRIED {
                continue;
            }
            names.retain(|name| {
                let has_name = self.translator(side, RuleTarget::Any).equals_name(read, name);
                self.solve(&[&[has_name], goals].concat()).is_some()
            });
            description += &format!(" {preposition} `{}`", names.join("`, `"));
        }
        description
    }
}
