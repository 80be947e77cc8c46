//! Translates comparisons into formulas.
//!
//! The aim is one normal form, so that conditions which say the same in other words become the same
//! formula. Every comparison of a number becomes upper bounds: for an integer `x`, the conditions
//! `x < 6`, `x <= 5` and `not x > 5` are all the atom "`x` is at most 5". Every comparison of an
//! enum becomes tests of its values' names, which mean the same in two policies.

use std::sync::Arc;

use rust_decimal::Decimal;

use super::{ExprTranslator, reads_path};
use crate::analysis::solver::Formula;
use crate::analysis::solver::atom::{AtomTest, BoundKind, PathView};
use crate::analysis::solver::term::{TermDomain, TermId};
use crate::base::value::{EnumType, Type, Value};
use crate::engine::policy::{Comparison, Expr, ExprInput};

/// A comparison with an enum input is split into a case for each value only up to this many values.
const MAX_ENUM_CASES: usize = 32;

impl ExprTranslator<'_> {
    /// Translates a comparison of any two expressions.
    pub(super) fn compare_expressions(
        &mut self,
        comparison: Comparison,
        [left, right]: &[Expr; 2],
        view: PathView,
    ) -> Formula {
        if let Expr::Const(constant) = right {
            return self.compare_with_constant(left, comparison, constant, view);
        }

        // A small enum on the right is taken one value at a time. That won't do for `role`, since a
        // call may come with no role at all, and the declared roles are then not every case.
        if *right != Expr::Read(ExprInput::Role)
            && let Some(enum_type) = self.enum_type_of(right)
            && enum_type.values.len() <= MAX_ENUM_CASES
        {
            let mut cases = Vec::new();
            for value in (0..enum_type.values.len() as u32).map(Value::Enum) {
                let is_case = self.compare_with_constant(right, Comparison::Equal, &value, view);
                let holds = self.compare_with_constant(left, comparison, &value, view);
                cases.push(self.solver.all([is_case, holds]));
            }
            return self.solver.any(cases);
        }

        // `a < b` becomes `a - b < 0`. The term with the lower id always goes first, so that `b >
        // a` gives the same formula.
        let left = self.opaque_term(left);
        let right = self.opaque_term(right);
        let comparison = if left < right { comparison } else { comparison.mirrored() };
        let difference = self.difference_term(left.min(right), left.max(right));
        self.compare_term(difference, comparison, &Value::Int(0), view)
    }

    /// Translates a comparison that has `expr` on the left and `constant` on the right.
    pub(super) fn compare_with_constant(
        &mut self,
        expr: &Expr,
        comparison: Comparison,
        constant: &Value,
        view: PathView,
    ) -> Formula {
        match expr {
            Expr::Const(value) => Formula::from(comparison_holds(value, comparison, constant)),
            // The comparison moves into both branches of an `if`, and both sides of a fallback.
            Expr::If(operands) if !reads_path(expr) => {
                let when = self.condition(&operands[0], view);
                let then = self.compare_with_constant(&operands[1], comparison, constant, view);
                let otherwise =
                    self.compare_with_constant(&operands[2], comparison, constant, view);
                self.if_then_else(when, then, otherwise)
            }
            Expr::Fallback(sides) if self.as_input(&sides[0]).is_some() && !reads_path(expr) => {
                let is_present = self.condition(&Expr::Has(Box::new(sides[0].clone())), view);
                let if_present = self.compare_with_constant(&sides[0], comparison, constant, view);
                let if_absent = self.compare_with_constant(&sides[1], comparison, constant, view);
                self.if_then_else(is_present, if_present, if_absent)
            }
            _ if comparison == Comparison::Unequal => {
                !self.compare_with_constant(expr, Comparison::Equal, constant, view.for_negation())
            }
            _ => match self.enum_type_of(expr) {
                Some(enum_type) => self.compare_enum(expr, &enum_type, comparison, constant, view),
                None => {
                    let term = self.term(expr);
                    self.compare_term(term, comparison, constant, view)
                }
            },
        }
    }

    /// Translates a comparison of an enum input into "its name is one of these", or "none of
    /// these".
    ///
    /// The solver knows that a term has at most one name, but not that it has at least one. So one
    /// value, the *implicit* one, gets no atom, and is said by denying all the others. With the
    /// values `low`, `mid` and `high`, `x == high` becomes "`x` is neither `low` nor `mid`", and it
    /// then follows that `x` can't differ from all three.
    fn compare_enum(
        &mut self,
        expr: &Expr,
        enum_type: &EnumType,
        comparison: Comparison,
        constant: &Value,
        view: PathView,
    ) -> Formula {
        let term = self.term(expr);
        let value_count = enum_type.values.len() as u32;
        let implicit_index = if *expr == Expr::Read(ExprInput::Role) {
            // "No role at all" has no name, and orders after every role.
            Some(value_count)
        } else if self.solver.has_closed_enums {
            Some(value_count - 1)
        } else {
            None
        };

        // If the implicit value satisfies the comparison, list the values that don't, and negate.
        let satisfies = |index: u32| comparison_holds(&Value::Enum(index), comparison, constant);
        let lists_satisfying = !implicit_index.is_some_and(satisfies);
        let candidates = match (comparison, constant) {
            // Only one value can be equal, so a large enum need not be scanned.
            (Comparison::Equal, Value::Enum(index)) if lists_satisfying => {
                *index..value_count.min(index + 1)
            }
            _ => 0..value_count,
        };

        let mut listed = Vec::new();
        for index in candidates.filter(|index| satisfies(*index) == lists_satisfying) {
            let name = Value::Text(enum_type.values[index as usize].clone());
            listed.push(self.atom(term, AtomTest::Equals(name), view));
        }
        self.solver.any(listed).has_truth(lists_satisfying)
    }

    fn compare_term(
        &mut self,
        term: TermId,
        comparison: Comparison,
        constant: &Value,
        view: PathView,
    ) -> Formula {
        use BoundKind::{Exclusive, Inclusive};

        let negated_view = view.for_negation();
        match comparison {
            Comparison::Equal => self.term_equals(term, constant, view),
            Comparison::Unequal => !self.term_equals(term, constant, negated_view),
            Comparison::Less => self.term_below(term, constant, Exclusive, view),
            Comparison::AtMost => self.term_below(term, constant, Inclusive, view),
            Comparison::AtLeast => !self.term_below(term, constant, Exclusive, negated_view),
            Comparison::Greater => !self.term_below(term, constant, Inclusive, negated_view),
        }
    }

    fn term_equals(&mut self, term: TermId, constant: &Value, view: PathView) -> Formula {
        match constant {
            Value::Bool(false) => !self.atom(term, AtomTest::IS_TRUE, view.for_negation()),
            Value::Int(_) | Value::Decimal(_) | Value::Duration(_) => {
                let at_most = self.term_below(term, constant, BoundKind::Inclusive, view);
                let less =
                    self.term_below(term, constant, BoundKind::Exclusive, view.for_negation());
                self.solver.all([at_most, !less])
            }
            _ => self.atom(term, AtomTest::Equals(constant.clone()), view),
        }
    }

    fn term_below(
        &mut self,
        term: TermId,
        bound: &Value,
        kind: BoundKind,
        view: PathView,
    ) -> Formula {
        let domain = self.solver.terms[term].domain;
        let whole_bound = match domain {
            TermDomain::Integer | TermDomain::Count => greatest_whole_value_below(bound, kind),
            TermDomain::Unrestricted => None,
        };

        match whole_bound {
            Some(Value::Int(..0)) if domain == TermDomain::Count => Formula::FALSE,
            Some(whole) => self.atom(term, AtomTest::Below(whole, BoundKind::Inclusive), view),
            None => self.atom(term, AtomTest::Below(bound.clone(), kind), view),
        }
    }

    /// Returns the type of `expr`, if `expr` is an input of an enum type.
    pub(super) fn enum_type_of(&self, expr: &Expr) -> Option<Arc<EnumType>> {
        let (_, ty) = self.as_input(expr)?;
        match ty.non_optional() {
            Type::Enum(enum_type) => Some(Arc::clone(enum_type)),
            _ => None,
        }
    }
}

/// Returns the greatest integer or duration that the bound admits, if that fits an `i64`.
fn greatest_whole_value_below(bound: &Value, kind: BoundKind) -> Option<Value> {
    let round_down = |bound: Decimal| {
        let whole = match kind {
            BoundKind::Inclusive => bound.floor(),
            BoundKind::Exclusive => bound.ceil().checked_sub(Decimal::ONE)?,
        };
        i64::try_from(whole).ok()
    };
    match bound {
        Value::Duration(millis) => round_down(Decimal::from(*millis)).map(Value::Duration),
        _ => round_down(bound.as_decimal()?).map(Value::Int),
    }
}

fn comparison_holds(left: &Value, comparison: Comparison, right: &Value) -> bool {
    match comparison {
        Comparison::Equal => left == right,
        Comparison::Unequal => left != right,
        _ => left.compare(right).is_some_and(|order| comparison.accepts(order)),
    }
}
