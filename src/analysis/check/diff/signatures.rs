//! Compares the arguments that an op or a tool takes in the two policies.
//!
//! A request whose arguments don't fit is refused as `MALFORMED` before any condition is evaluated.
//! So a policy that takes more arguments, or wider types, is milder even if its rules are the same.

use rust_decimal::Decimal;

use super::replay::Difference;
use super::side::{BySide, Side};
use super::test_input::{ExampleTarget, TestInput};
use super::{ChangeSubject, Example, PolicyComparison};
use crate::analysis::check::candidate_values::CandidateValues;
use crate::analysis::explore::sample_value;
use crate::analysis::solver::{
    EnumIdentity, Formula, InputValue, PolicyInput, Solution, type_signature,
};
use crate::base::value::{RecordType, Type, TypedValue, Value};
use crate::engine::eval::NamedValues;
use crate::engine::policy::{ExprInput, RuleTarget};

impl PolicyComparison<'_> {
    /// Reports arguments that one policy takes and the other refuses as `MALFORMED`. An example
    /// starts from a request that makes `passes` true.
    pub(super) fn compare_signatures(
        &mut self,
        subject: ChangeSubject<'_>,
        target: ExampleTarget<'_>,
        parameters: BySide<&RecordType>,
        passes: &[Formula],
    ) {
        for milder in Side::NEW_FIRST {
            if accepts_all_arguments_of(parameters[milder.other()], parameters[milder]) {
                continue;
            }

            let base = self.solve(passes).unwrap_or_default();
            let example = self
                .vary_declared_arguments(milder, target, parameters[milder], &base)
                .or_else(|| self.add_undeclared_argument(milder, target, parameters, &base));
            let message = match milder {
                Side::Old => format!("{} takes fewer arguments", subject.label),
                Side::New => format!("{} takes more arguments", subject.label),
            };
            self.record(milder, self.change(message, subject.location, example));
        }
    }

    /// Builds the formula for "each enum argument has one of its declared values".
    pub(super) fn has_valid_enums(
        &mut self,
        side: Side,
        target: RuleTarget,
        parameters: &RecordType,
    ) -> Formula {
        let mut constraints = Vec::new();
        for ((_, ty), index) in parameters.fields.iter().zip(0..) {
            if let Type::Enum(values) = ty.non_optional() {
                constraints.push(self.is_one_of(
                    side,
                    target,
                    ExprInput::Argument(index),
                    values.names(),
                ));
            }
        }
        self.solver.all(constraints)
    }

    /// Looks for an example in `base`, and then in `base` with other values for one argument.
    fn vary_declared_arguments(
        &mut self,
        milder: Side,
        target: ExampleTarget<'_>,
        parameters: &RecordType,
        base: &Solution,
    ) -> Option<Example> {
        let mut solutions = vec![base.clone()];
        for (name, ty) in &parameters.fields {
            let mut values = CandidateValues::default().of_type(ty);
            // It takes a fraction to tell a `decimal` from an `int`.
            if *ty.non_optional() == Type::Decimal {
                values.push(Value::Decimal(Decimal::new(5, 1)));
            }

            for value in values {
                // The first value for an input is the one that counts.
                let mut solution = base.clone();
                let input = PolicyInput::Argument(name.clone());
                solution.values.insert(0, InputValue { input, ty: ty.clone(), value });
                solutions.push(solution);
            }
        }

        let difference = Difference::Milder(milder);
        solutions
            .iter()
            .find_map(|solution| self.find_example(milder, target, solution, difference))
    }

    /// Looks for an example with an argument that `milder` does not declare, if it takes those. The
    /// names to try are the ones that only the other policy declares, and one that neither does.
    fn add_undeclared_argument(
        &self,
        milder: Side,
        target: ExampleTarget<'_>,
        parameters: BySide<&RecordType>,
        base: &Solution,
    ) -> Option<Example> {
        if !parameters[milder].open {
            return None;
        }

        let other_names = parameters[milder.other()].fields.iter().map(|(name, _)| name.as_str());
        let undeclared = other_names.filter(|name| parameters[milder].index_of(name).is_none());
        undeclared.chain(["extra"]).find_map(|name| {
            let mut request = TestInput::new(self.policies[milder], target, base).request?;
            let some_text = TypedValue(&sample_value(&Type::Text), &Type::Text).to_json();
            request.args.insert(name.to_owned(), some_text);
            self.replay(NamedValues::new(), vec![request], Difference::Milder(milder))
        })
    }
}

/// Tells whether `wide` accepts every set of arguments that `narrow` accepts. An *open* signature
/// accepts arguments that it does not declare.
fn accepts_all_arguments_of(wide: &RecordType, narrow: &RecordType) -> bool {
    if narrow.open && !wide.open {
        return false;
    }

    let accepts_declared = narrow.fields.iter().all(|(name, ty)| match wide.index_of(name) {
        Some(index) => accepts_all_values_of(&wide.fields[index].1, ty),
        None => wide.open,
    });
    // An argument that only `wide` declares must be optional. If `narrow` is open, it also accepts
    // that argument with any other type.
    let mut only_in_wide = wide.fields.iter().filter(|(name, _)| narrow.index_of(name).is_none());
    accepts_declared && only_in_wide.all(|(_, ty)| ty.is_optional() && !narrow.open)
}

fn accepts_all_values_of(wide: &Type, narrow: &Type) -> bool {
    if narrow.is_optional() && !wide.is_optional() {
        return false;
    }
    match (wide.non_optional(), narrow.non_optional()) {
        (Type::Enum(wide), Type::Enum(narrow)) => {
            narrow.names().all(|name| wide.index_of(name).is_some())
        }
        (wide, narrow) => {
            type_signature(wide, EnumIdentity::ByIndex)
                == type_signature(narrow, EnumIdentity::ByIndex)
        }
    }
}
