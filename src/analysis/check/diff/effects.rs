//! Compares effects, which are the `set` and `add` clauses of ops and rules.
//!
//! Effects are put in the form "this var gets this value under this condition". Two policies have
//! the same effects if, for each var and value, the two conditions are equivalent.
//!
//! A `bool` or an enum is split into its values, so `set busy = args.count > 0` becomes "`busy`
//! gets `true` where `args.count > 0`" and "`busy` gets `false` elsewhere". A value of any other
//! type is known only by its expression, so rewriting that expression counts as a change.

use std::collections::BTreeMap;

use super::replay::Difference;
use super::side::{BySide, Side};
use super::test_input::ExampleTarget;
use super::{ChangeSubject, PolicyComparison};
use crate::analysis::solver::{ExprTranslator, Formula, PathView, reads_path};
use crate::base::value::{Text, TypedValue};
use crate::engine::policy::{Effect, RuleTarget, Var};

/// For each thing that can be written, the conditions of the effects that write it.
pub(super) type VarWrites = BTreeMap<VarWrite, Vec<Formula>>;

/// One thing that an effect can do to one var.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct VarWrite {
    var: Text,
    /// Whether the value is added to a list, and does not replace the var's value.
    adds: bool,
    /// A name for the value, which means the same in both policies.
    value: String,
}

impl PolicyComparison<'_> {
    /// Adds `effects` of the policy `side` to `writes`. They take place where `applies` is true.
    ///
    /// A var that only the new policy has is left out, since everything else is compared for every
    /// value that such a var could have.
    pub(super) fn add_writes(
        &mut self,
        writes: &mut VarWrites,
        side: Side,
        target: RuleTarget,
        effects: &[Effect],
        applies: Formula,
    ) {
        for effect in effects {
            let var = &self.policies[side][effect.var];
            if side == Side::New && self.counterpart_var(side, var).is_none() {
                continue;
            }

            let mut translator = self.translator(side, target);
            let guard = match &effect.when {
                Some(when) => translator.condition(when, PathView::Chosen),
                None => Formula::TRUE,
            };
            for (value, is_that_value) in possible_results(&mut translator, effect, var) {
                let condition = self.solver.all([applies, is_that_value, guard]);
                let mut write = VarWrite { var: var.name.clone(), adds: effect.adds, value };

                // To add the same item twice gives two items, so each repeat gets a name of its
                // own.
                if effect.adds && is_that_value == Formula::TRUE {
                    while writes.contains_key(&write) {
                        write.value.push('+');
                    }
                }
                writes.entry(write).or_default().push(condition);
            }
        }
    }

    /// Reports each var that `subject` may write differently where all `goals` are true. A var that
    /// is in `reported_vars` is skipped, and one that is reported is added there.
    pub(super) fn compare_writes(
        &mut self,
        subject: ChangeSubject<'_>,
        target: ExampleTarget<'_>,
        writes: &BySide<VarWrites>,
        goals: &[Formula],
        reported_vars: &mut Vec<Text>,
    ) {
        for write in writes.iter().flat_map(VarWrites::keys) {
            let happens = BySide::from_fn(|side| {
                self.solver.any(writes[side].get(write).into_iter().flatten().copied())
            });
            let differs = self.solver.xor(happens.old, happens.new);

            let var = &write.var;
            if reported_vars.contains(var) {
                continue;
            }
            let Some(solution) = self.solve(&[&[differs], goals].concat()) else { continue };
            reported_vars.push(var.clone());

            // Another value in a var is a loosening only if some verdict is milder because of it.
            let message = format!("{} changes `{var}` differently", subject.label);
            if let Some(example) = self.find_loosening_through_var(var) {
                self.record(Side::New, self.change(message, subject.location, Some(example)));
            } else {
                let example = self.find_example(Side::New, target, &solution, Difference::Var(var));
                self.diff.unproved.push(self.change(message, subject.location, example));
            }
        }
    }
}

/// Lists a name for each result that `effect` can have, with the condition under which it has it.
///
/// Besides the values, the list has the ways in which the effect can fail, so that those are
/// compared too: its expression fails, or the var holds patterns and the value is not a valid one.
fn possible_results(
    translator: &mut ExprTranslator<'_>,
    effect: &Effect,
    var: &Var,
) -> Vec<(String, Formula)> {
    let fails = translator.evaluation_fails(&effect.value, PathView::Chosen);
    let mut results = vec![("fault".to_owned(), fails)];
    for matcher in &var.matchers {
        let value = translator.value_name(&effect.value, &var.ty);
        results.push((format!("{value} is checked as {matcher:?}"), Formula::TRUE));
    }

    match var.ty.cardinality() {
        Some(value_count) if !reads_path(&effect.value) => {
            for index in 0..value_count {
                let name = TypedValue(&var.ty.nth_value(index), &var.ty).to_string();
                results.push((name, translator.has_nth_value(&effect.value, &var.ty, index)));
            }
        }
        _ => results.push((translator.value_name(&effect.value, &var.ty), Formula::TRUE)),
    }
    results
}
