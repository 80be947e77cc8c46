//! Evaluates expressions: the truth of a condition, and the value of anything else.
//!
//! Truth has three values (Kleene's logic). A condition that depends on an unknown value is
//! `Unknown`, unless its known operands already decide it: `false and x` is false for any `x`.
//!
//! This is the evaluator's innermost loop. The commonest cases are inlined into their callers, and
//! the others are kept out of line so that they don't enlarge every caller's stack frame.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::decision::EvalError;
use super::fields::url_field;
use super::operators::{NumberKind, calculate, compare, short_circuit};
use super::oracle::Oracle;
use super::request::RequestKind;
use super::scope::{BoundItem, EvalScope, ValueResult};
use crate::base::value::{Truth, Value, path};
use crate::engine::policy::{ArithmeticOperator, Expr, RuleTarget};

/// Measuring this many bytes of text takes about as long as one step of a walk over a list.
const BYTES_PER_STEP: usize = 8;

impl<O: Oracle> EvalScope<'_, O> {
    /// Whether a condition holds, where the evaluator must take one branch or the other.
    #[inline]
    pub fn holds(&self, condition: &Expr) -> Result<bool, EvalError> {
        self.oracle.choose_branch(self.truth(condition)?)
    }

    /// The truth of a condition.
    #[inline(always)]
    pub fn truth(&self, condition: &Expr) -> Result<Truth, EvalError> {
        match condition {
            Expr::CompareToConst(read, comparison, constant)
                if let Some(value) = self.read_stored(*read) =>
            {
                compare(value, *comparison, constant)
            }
            Expr::And(operands) => self.connective_truth(operands, Truth::False),
            Expr::Match(subject, patterns) => self.match_truth(condition, subject, patterns),
            Expr::In(operands) => self.membership_truth(operands),
            Expr::InSet(item, set) if let Some(item) = self.stored_value(item) => {
                Ok(is_in_set(item, set))
            }
            Expr::Or(operands) => self.connective_truth(operands, Truth::True),
            _ => self.uncommon_truth(condition),
        }
    }

    /// The truth of `and`, for which `False` is decisive, or of `or`, for which `True` is.
    #[inline(never)]
    fn connective_truth(&self, operands: &[Expr], decisive: Truth) -> Result<Truth, EvalError> {
        short_circuit(operands, decisive, |operand| self.truth(operand))
    }

    /// The truth of `item in list`.
    #[inline(never)]
    fn membership_truth(&self, [item, list]: &[Expr; 2]) -> Result<Truth, EvalError> {
        let is_member = |item: &Value, list: &Value| {
            let items = list.items();
            self.charge_for_walk(items)?;

            if list.is_unknown() {
                Ok(Truth::Unknown)
            } else if items.is_empty() {
                Ok(Truth::False)
            } else {
                Ok(test_if_known(item, |item| items.contains(item)))
            }
        };

        match (self.stored_value(item), self.stored_value(list)) {
            (Some(item), Some(list)) => is_member(item, list),
            _ => is_member(&*self.value(item)?, &*self.value(list)?),
        }
    }

    /// The cases of [`Self::truth`] that are not inlined.
    fn uncommon_truth(&self, condition: &Expr) -> Result<Truth, EvalError> {
        match condition {
            Expr::Const(Value::Bool(constant)) => Ok(Truth::from(*constant)),
            Expr::CompareToConst(read, comparison, constant) => {
                compare(&*self.read(*read)?, *comparison, constant)
            }
            Expr::Not(operand) => Ok(!self.truth(operand)?),
            Expr::Has(operand) => {
                let value = self.value(operand)?;
                Ok(test_if_known(&value, |value| !matches!(value, Value::None)))
            }
            Expr::InSet(item, set) => Ok(is_in_set(&*self.value(item)?, set)),
            Expr::Compare(comparison, operands) => {
                let [left, right] = &**operands;
                compare(&*self.value(left)?, *comparison, &*self.value(right)?)
            }
            Expr::Quantifier { all, operands } => {
                self.mark_if_fallible(condition);
                let decisive = if *all { Truth::False } else { Truth::True };
                self.quantifier_truth(operands, decisive)
            }
            _ => match &*self.value(condition)? {
                Value::Bool(value) => Ok(Truth::from(*value)),
                Value::Unknown => Ok(Truth::Unknown),
                _ => Err(EvalError::Undefined),
            },
        }
    }

    /// The truth of `all`, for which `False` is decisive, or of `any`, for which `True` is.
    fn quantifier_truth(
        &self,
        [list, body]: &[Expr; 2],
        decisive: Truth,
    ) -> Result<Truth, EvalError> {
        let truth_for = |value: &Value| {
            let item = BoundItem { value, outer: self.item };
            EvalScope { item: Some(&item), ..*self }.truth(body)
        };

        let list = self.value(list)?;
        if list.is_unknown() {
            // The list may be empty. So the result is known only if no item at all could be
            // decisive.
            let is_never_decisive = truth_for(&Value::Unknown)? == !decisive;
            return Ok(if is_never_decisive { !decisive } else { Truth::Unknown });
        }

        self.charge_for_walk(list.items())?;
        short_circuit(list.items(), decisive, truth_for)
    }

    /// The value of an expression.
    #[inline]
    pub fn value<'e>(&'e self, expr: &'e Expr) -> ValueResult<'e> {
        match self.stored_value(expr) {
            Some(value) => Ok(Cow::Borrowed(value)),
            None => self.compute_value(expr),
        }
    }

    /// The value of `expr`, if it is already stored and can be borrowed.
    #[inline]
    pub(super) fn stored_value<'e>(&'e self, expr: &'e Expr) -> Option<&'e Value> {
        match expr {
            Expr::Read(read) => self.read_stored(*read),
            Expr::Const(value) => Some(value),
            _ => None,
        }
    }

    fn compute_value<'e>(&'e self, expr: &'e Expr) -> ValueResult<'e> {
        let value = match expr {
            // These may borrow their value.
            Expr::Const(value) => return Ok(Cow::Borrowed(value)),
            Expr::Read(read) => return self.read(*read),
            Expr::If(operands) => return self.conditional_value(operands),
            Expr::Fallback(operands) => return self.fallback_value(operands),
            Expr::ArgumentByTarget(indexes) => return self.argument_by_target(indexes),

            // These make a new one.
            Expr::Arithmetic { operator, is_decimal, operands } => {
                let kind = if *is_decimal { NumberKind::Decimal } else { NumberKind::Whole };
                self.arithmetic_value(*operator, kind, operands)?
            }
            Expr::Size(operand) => self.size_value(operand)?,
            Expr::Field(record, index) => {
                self.field_value(record, |record| record.items().get(*index).cloned())?
            }
            Expr::UrlField(url, field) => self.field_value(url, |url| url_field(url, *field))?,
            Expr::List(items) => self.list_value(items)?,
            Expr::Calls(tool, window) => match self.concrete_session() {
                Some(session) => Value::Int(session.calls_within(*tool, *window)),
                None => Value::Unknown,
            },
            Expr::RelativePath(written) => {
                let resolved = path::to_absolute(written, self.base_dirs()).ok();
                self.value_or_raise(resolved.map(Value::Text), EvalError::NoBase)?
            }

            // Every other expression is a condition.
            _ => match self.truth(expr)? {
                Truth::Unknown => Value::Unknown,
                truth => Value::Bool(truth == Truth::True),
            },
        };
        Ok(Cow::Owned(value))
    }

    /// The value of `if … then … else …`.
    fn conditional_value<'e>(
        &'e self,
        [condition, then_branch, else_branch]: &'e [Expr; 3],
    ) -> ValueResult<'e> {
        match self.truth(condition)? {
            Truth::True => self.value(then_branch),
            Truth::False => self.value(else_branch),
            Truth::Unknown => {
                let then_value = self.value(then_branch)?;
                let else_value = self.value(else_branch)?;
                Ok(if then_value == else_value { then_value } else { Cow::Owned(Value::Unknown) })
            }
        }
    }

    /// The value of an optional, or of its fallback if it is absent.
    fn fallback_value<'e>(&'e self, [optional, fallback]: &'e [Expr; 2]) -> ValueResult<'e> {
        let value = self.value(optional)?;
        match *value {
            Value::None => self.value(fallback),
            Value::Unknown => {
                // The fallback may be needed, so the oracle must hear of any error in it.
                self.value(fallback)?;
                Ok(value)
            }
            _ => Ok(value),
        }
    }

    /// The value of an argument in a rule with several targets, which each declare it at their own
    /// index.
    fn argument_by_target(&self, indexes: &[(RuleTarget, usize)]) -> ValueResult<'_> {
        let request_target = match self.request.map(|request| &request.kind) {
            Some(RequestKind::Op(op)) => Some(RuleTarget::Op(*op)),
            Some(RequestKind::Call(call)) => call.tool.map(RuleTarget::Tool),
            _ => None,
        };

        let entry = indexes.iter().find(|(target, _)| Some(*target) == request_target);
        let argument = entry.and_then(|(_, index)| self.arguments.get(*index));
        argument.map(Cow::Borrowed).ok_or(EvalError::Undefined)
    }

    fn arithmetic_value(
        &self,
        operator: ArithmeticOperator,
        kind: NumberKind,
        [left, right]: &[Expr; 2],
    ) -> Result<Value, EvalError> {
        let left = self.value(left)?;
        let right = self.value(right)?;
        if left.is_unknown() || right.is_unknown() {
            // The real operands could overflow.
            self.oracle.mark_may_fail();
            return Ok(Value::Unknown);
        }

        self.value_or_raise(calculate(&left, operator, &right, kind), EvalError::Overflow)
    }

    /// The size of a list in items, of a text in characters, or of JSON in bytes.
    fn size_value(&self, operand: &Expr) -> Result<Value, EvalError> {
        let size = match &*self.value(operand)? {
            Value::Unknown => return Ok(Value::Unknown),
            Value::List(items) => return Ok(Value::Int(items.len() as i64)),
            Value::Json(json) => json.to_string().len(),
            text => text.as_str().map_or(0, |text| text.chars().count()),
        };

        // Inside `any` or `all`, measuring the current item takes linear time in all. Anything else
        // is measured again for each item, which counts as nested work.
        if self.item.is_some() && !operand.is_innermost_item() {
            self.oracle.charge_steps(size / BYTES_PER_STEP)?;
        }
        Ok(Value::Int(size as i64))
    }

    /// The field that `get_field` takes from the value of `owner`, which is a record or a URL.
    fn field_value(
        &self,
        owner: &Expr,
        get_field: impl Fn(&Value) -> Option<Value>,
    ) -> Result<Value, EvalError> {
        match &*self.value(owner)? {
            Value::Unknown => Ok(Value::Unknown),
            value => self.value_or_raise(get_field(value), EvalError::Undefined),
        }
    }

    /// The value of a list or a record. If any item is unknown, so is the whole.
    fn list_value(&self, items: &[Expr]) -> Result<Value, EvalError> {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            values.push(self.value(item)?.into_owned());
        }

        if values.iter().any(Value::is_unknown) {
            return Ok(Value::Unknown);
        }
        Ok(Value::List(values.into()))
    }

    /// Unwraps `value`, or raises `error`. An analysis then goes on with an unknown value.
    fn value_or_raise(&self, value: Option<Value>, error: EvalError) -> Result<Value, EvalError> {
        match value {
            Some(value) => Ok(value),
            None => {
                self.oracle.raise(error)?;
                Ok(Value::Unknown)
            }
        }
    }
}

#[inline(never)]
fn is_in_set(item: &Value, set: &FxHashSet<Value>) -> Truth {
    test_if_known(item, |item| set.contains(item))
}

#[inline]
fn test_if_known(value: &Value, test: impl FnOnce(&Value) -> bool) -> Truth {
    if value.is_unknown() { Truth::Unknown } else { Truth::from(test(value)) }
}
