//! Solutions: the values of inputs that a finished search suggests.
//!
//! The search gives values to terms, and a request needs values for inputs. This file goes from the
//! one to the other. For example, if the term `size(args.body)` has the value 3, then the input
//! `args.body` gets the text `xxx`.

use super::atom::Atom;
use super::term::{PolicyInput, Term, TermShape};
use crate::analysis::explore::sample_value;
use crate::base::value::{Type, Value};

/// The greatest size of a text or a list that is made up just to have that size.
const MAX_GENERATED_SIZE: i64 = 1 << 16;

/// The likeliest way to make some formulas true. An input that it leaves out keeps its default.
///
/// It is only a suggestion, since the solver guesses at the conditions that it can't see into.
#[derive(Clone, Default)]
pub(in crate::analysis) struct Solution {
    pub values: Vec<InputValue>,
    /// Inputs that matter, and for which the solver could work out no value. A caller can try some.
    pub open_inputs: Vec<(PolicyInput, Type)>,
    /// Values on and around the bounds that the search met, which are worth trying for open inputs.
    pub hints: Vec<Value>,
}

/// The value that a solution gives to one input.
#[derive(Clone)]
pub(in crate::analysis) struct InputValue {
    pub input: PolicyInput,
    pub ty: Type,
    pub value: Value,
}

impl Solution {
    /// Returns the value that the solution gives to `input`, if it gives one.
    pub fn value_of(&self, input: &PolicyInput) -> Option<&Value> {
        let entry = self.values.iter().find(|entry| entry.input == *input)?;
        Some(&entry.value)
    }

    /// Gives an input a value, in place of any that it had.
    pub fn set(&mut self, new: InputValue) {
        self.values.retain(|entry| entry.input != new.input);
        self.values.push(new);
    }

    /// Adds a term whose `atoms` the search decided, with the value that it found for the term.
    pub(super) fn add_decided_term<'a>(
        &mut self,
        term: &Term,
        term_value: Option<&Value>,
        atoms: impl Iterator<Item = &'a Atom>,
    ) {
        self.hints.extend(atoms.flat_map(|atom| atom.test.boundary_values()));

        if let Some((input, ty)) = term.inputs.first()
            && let Some(term_value) = term_value
            && let Some(value) = input_value_for(term.shape, term_value, ty.non_optional())
        {
            // The first value for an input stands, unless a later term says that it is absent.
            if value == Value::None || self.value_of(input).is_none() {
                self.set(InputValue { input: input.clone(), ty: ty.clone(), value });
            }
        } else {
            self.open_inputs.extend(term.inputs.iter().cloned());
        }
    }

    /// Adds a term on whose default value the solution rests. Most defaults go without saying, but
    /// a request has no role unless it names one.
    pub(super) fn add_undecided_term(&mut self, term: &Term) {
        if let [(PolicyInput::Role, ty)] = &term.inputs[..]
            && let Some(role) = &term.default_value
        {
            let value = role.clone();
            self.values.push(InputValue { input: PolicyInput::Role, ty: ty.clone(), value });
        }
    }

    /// Adds an atom on which the solution rests, and whose term the solver can't evaluate.
    pub(super) fn add_opaque_atom(&mut self, term: &Term, atom: &Atom) {
        self.hints.extend(atom.test.boundary_values());
        for input in &term.inputs {
            if !self.open_inputs.contains(input) {
                self.open_inputs.push(input.clone());
            }
        }
    }
}

/// Makes a value for an input of type `ty`, such that a term of this shape has `term_value`.
fn input_value_for(shape: TermShape, term_value: &Value, ty: &Type) -> Option<Value> {
    match (shape, term_value) {
        (TermShape::Input, _) => Some(term_value.clone()),
        (TermShape::Presence, Value::Bool(true)) => Some(sample_value(ty)),
        (TermShape::Presence, _) => Some(Value::None),
        (TermShape::Size, Value::Int(size @ 0..=MAX_GENERATED_SIZE)) => {
            value_of_size(*size as usize, ty)
        }
        _ => None,
    }
}

fn value_of_size(size: usize, ty: &Type) -> Option<Value> {
    match ty {
        Type::List(item_type) => Some(Value::List(vec![sample_value(item_type); size].into())),
        Type::Text => Some(Value::text("x".repeat(size))),
        // The size of JSON counts the two quotes around a string.
        Type::Json => Some(Value::text("x".repeat(size.checked_sub(2)?))),
        _ => None,
    }
}
