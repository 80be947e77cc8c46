//! What ops and rules write, as conditions under which each var gets each value.

use std::collections::BTreeMap;

use super::trial::Aim;
use super::witness::Wanted;
use super::{Comparison, NEW};
use crate::analysis::solver::{Formula, View, reads_path};
use crate::base::diagnostic::Span;
use crate::base::value::{Text, TypedValue};
use crate::engine::policy::{Effect, RuleTarget};

/// By var and by value, the conditions of the effects that write it.
pub(super) type Writes = BTreeMap<(Text, String), Vec<Formula>>;

impl Comparison<'_> {
    /// Adds `effects`, which apply where `applies` holds. A var that only the new policy has is
    /// left out: all else is compared for every value that it could take.
    pub(super) fn add_writes(
        &mut self,
        writes: &mut Writes,
        (side, target): (usize, RuleTarget),
        effects: &[Effect],
        applies: Formula,
    ) {
        for effect in effects {
            let var = &self.policies[side][effect.var];
            if side == NEW && self.twin(side, var).is_none() {
                continue;
            }
            let mut lowering = self.lower(side, target);
            let when = effect.when.as_ref().map(|when| lowering.truth(when, View::Exact));
            let mut values = vec![("fault".to_owned(), lowering.fault(&effect.value, View::Exact))];
            for matcher in &var.matchers {
                let value = lowering.value(&effect.value, &var.ty);
                values.push((format!("{value} is checked as {matcher:?}"), Formula::TRUE));
            }
            match var.ty.cardinality().filter(|_| !reads_path(&effect.value)) {
                Some(count) => values.extend((0..count).map(|n| {
                    let name = TypedValue(&var.ty.nth(n), &var.ty).to_string();
                    (name, lowering.is_nth(&effect.value, &var.ty, n))
                })),
                None => values.push((lowering.value(&effect.value, &var.ty), Formula::TRUE)),
            }
            for (value, is) in values {
                let mut key = (var.name.clone(), format!("{} {value}", effect.adds));
                let condition = self.logic.all([applies, is].into_iter().chain(when));
                // The same item added twice is two items.
                while effect.adds && writes.contains_key(&key) && is == Formula::TRUE {
                    key.1.push('+');
                }
                writes.entry(key).or_default().push(condition);
            }
        }
    }

    /// Reports each var that `subject` may write differently where `goals` hold.
    pub(super) fn compare_writes(
        &mut self,
        (subject, at): (&str, Option<(usize, Span)>),
        aim: Aim<'_>,
        writes: &[Writes; 2],
        goals: &[Formula],
        reported: &mut Vec<Text>,
    ) {
        for key @ (var, _) in writes.iter().flat_map(Writes::keys) {
            let [old, new] = writes
                .each_ref()
                .map(|it| self.logic.any(it.get(key).into_iter().flatten().copied()));
            let differ = self.logic.differ(old, new);
            if reported.contains(var) {
                continue;
            }
            let Some(model) = self.model(&[&[differ], goals].concat()) else { continue };
            reported.push(var.clone());
            let message = format!("{subject} changes `{var}` differently");
            match self.consequence(var) {
                Some(example) => self.record(NEW, self.change(message, at, Some(example))),
                None => {
                    let example = self.witness(NEW, aim, &model, Wanted::Var(var));
                    self.diff.unproved.push(self.change(message, at, example));
                }
            }
        }
    }
}
