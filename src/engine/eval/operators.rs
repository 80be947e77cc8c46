//! The language's operators on plain values: logic, comparison and arithmetic.

use rust_decimal::Decimal;

use super::decision::EvalError;
use crate::base::value::{Truth, Value};
use crate::engine::policy::{ArithmeticOperator, Comparison};

/// Combines the truths of `items`, and stops at the first that is `decisive`. So this is `or` when
/// `decisive` is `True`, and `and` when it is `False`.
///
/// If no item is decisive, the result is unknown if any item was, and otherwise the opposite of
/// `decisive`.
#[inline]
pub(super) fn short_circuit<T>(
    items: &[T],
    decisive: Truth,
    mut truth_of: impl FnMut(&T) -> Result<Truth, EvalError>,
) -> Result<Truth, EvalError> {
    let mut result = !decisive;
    for item in items {
        match truth_of(item)? {
            Truth::Unknown => result = Truth::Unknown,
            truth if truth == decisive => return Ok(decisive),
            _ => {}
        }
    }
    Ok(result)
}

#[inline(always)]
pub(super) fn compare(
    left: &Value,
    comparison: Comparison,
    right: &Value,
) -> Result<Truth, EvalError> {
    let order = match (left, right) {
        // The commonest case comes first.
        (Value::Int(left), Value::Int(right)) => left.cmp(right),
        (Value::Unknown, _) | (_, Value::Unknown) => return Ok(Truth::Unknown),
        // Any two values can be tested for equality, but not all have an order.
        _ if matches!(comparison, Comparison::Equal | Comparison::Unequal) => {
            let wants_equal = comparison == Comparison::Equal;
            return Ok(Truth::from((left == right) == wants_equal));
        }
        _ => left.compare(right).ok_or(EvalError::Undefined)?,
    };
    Ok(Truth::from(comparison.accepts(order)))
}

/// The type that the compiler found for the result of a calculation. The operands don't show it,
/// since a `decimal` that was written without a fraction is stored as an `Int`.
#[derive(Clone, Copy)]
pub(super) enum NumberKind {
    /// An `int`, or a `duration` in milliseconds.
    Whole,
    Decimal,
}

/// The exact result of an operator, or `None` if it can't be represented.
pub(super) fn calculate(
    left: &Value,
    operator: ArithmeticOperator,
    right: &Value,
    kind: NumberKind,
) -> Option<Value> {
    match kind {
        NumberKind::Whole => calculate_whole(left, operator, right),
        NumberKind::Decimal => {
            calculate_decimal(left.as_decimal()?, operator, right.as_decimal()?).map(Value::Decimal)
        }
    }
}

/// The result is a duration if either operand is one.
fn calculate_whole(left: &Value, operator: ArithmeticOperator, right: &Value) -> Option<Value> {
    let (Value::Int(left_number) | Value::Duration(left_number)) = left else { return None };
    let (Value::Int(right_number) | Value::Duration(right_number)) = right else { return None };

    let result = match operator {
        ArithmeticOperator::Add => left_number.checked_add(*right_number)?,
        ArithmeticOperator::Subtract => left_number.checked_sub(*right_number)?,
        ArithmeticOperator::Multiply => left_number.checked_mul(*right_number)?,
    };
    match (left, right) {
        (Value::Int(_), Value::Int(_)) => Some(Value::Int(result)),
        _ => Some(Value::Duration(result)),
    }
}

/// `Decimal`'s own operators round when they run out of digits, so this works on the mantissas.
///
/// A `Decimal` is a mantissa divided by ten to the power of its scale. To add 1.5 and 0.25, both
/// are brought to scale 2, which gives 150 + 25. To multiply them, the scales add: 15 × 25 at scale
/// 3.
fn calculate_decimal(
    left: Decimal,
    operator: ArithmeticOperator,
    right: Decimal,
) -> Option<Decimal> {
    let left = left.normalize();
    let right = right.normalize();

    let common_scale = left.scale().max(right.scale());
    let rescaled = |number: Decimal| {
        let factor = 10_i128.pow(common_scale - number.scale());
        number.mantissa().checked_mul(factor)
    };

    let (mantissa, scale) = match operator {
        ArithmeticOperator::Add => (rescaled(left)?.checked_add(rescaled(right)?)?, common_scale),
        ArithmeticOperator::Subtract => {
            (rescaled(left)?.checked_sub(rescaled(right)?)?, common_scale)
        }
        ArithmeticOperator::Multiply => {
            (left.mantissa().checked_mul(right.mantissa())?, left.scale() + right.scale())
        }
    };
    Decimal::try_from_i128_with_scale(mantissa, scale).ok()
}
