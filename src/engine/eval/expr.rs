//! The value of an expression, and the truth of a condition.

use std::borrow::Cow;

use rust_decimal::Decimal;
use rustc_hash::FxHashSet;

use super::fields::{derived_field, stored_field, url_field};
use super::oracle::Oracle;
use super::{EvalError, Request, RequestKind, Session};
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{Truth, Value};
use crate::engine::parts::Part;
use crate::engine::policy::{Arithmetic, Comparison, Expr, Fact, Read, RuleTarget};

/// All that an expression can read.
pub(crate) struct EvalScope<'a, O> {
    pub vars: &'a [Value],
    pub arguments: &'a [Value],
    pub session: Option<&'a Session>,
    pub request: Option<&'a Request>,
    pub part: Option<&'a Part>,
    item: Option<&'a Item<'a>>,
    pub oracle: &'a O,
}

impl<O> Clone for EvalScope<'_, O> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O> Copy for EvalScope<'_, O> {}

/// The item that an `any` or `all` has come to.
struct Item<'a> {
    value: &'a Value,
    outer: Option<&'a Item<'a>>,
}

/// Text is measured far quicker than a list is walked.
const BYTES_IN_A_STEP: usize = 8;

type Evaluated<'a> = Result<Cow<'a, Value>, EvalError>;

impl<'a, O: Oracle> EvalScope<'a, O> {
    #[inline]
    pub fn new(session: &'a Session, request: &'a Request, oracle: &'a O) -> Self {
        Self {
            arguments: &request.arguments,
            request: Some(request),
            ..Self::of_session(session, oracle)
        }
    }

    /// For what no request is part of: trips, requirements and `expect`.
    #[inline]
    pub fn of_session(session: &'a Session, oracle: &'a O) -> Self {
        Self { vars: &session.vars, session: Some(session), ..Self::of_arguments(&[], oracle) }
    }

    /// For what reads no session: constants, and the fields of a topology's node.
    #[inline]
    pub fn of_arguments(arguments: &'a [Value], oracle: &'a O) -> Self {
        Self { vars: &[], arguments, session: None, request: None, part: None, item: None, oracle }
    }

    /// The same scope, on one part of its call.
    #[inline]
    pub fn on<'p>(&self, part: &'p Part) -> EvalScope<'p, O>
    where
        'a: 'p,
    {
        EvalScope { part: Some(part), ..*self }
    }

    /// Whether a condition holds, where the judgement has to go one way or the other.
    #[inline]
    pub fn holds(&self, condition: &Expr) -> Result<bool, EvalError> {
        self.oracle.settle(self.truth(condition)?)
    }

    /// The commonest conditions are settled here, in the caller's frame.
    #[inline(always)]
    pub fn truth(&self, condition: &Expr) -> Result<Truth, EvalError> {
        match condition {
            Expr::Test(read, comparison, constant) if let Some(value) = self.stored(*read) => {
                compare(value, *comparison, constant)
            }
            Expr::And(items) => self.chain(items, Truth::False),
            Expr::Match(subject, patterns) => self.matches(condition, subject, patterns),
            Expr::In(operands) => self.membership(operands),
            Expr::InSet(item, set) if let Some(item) = self.at_hand(item) => Ok(is_in(item, set)),
            Expr::Or(items) => self.chain(items, Truth::True),
            _ => self.rarer_truth(condition),
        }
    }

    #[inline(never)]
    fn chain(&self, items: &[Expr], stop: Truth) -> Result<Truth, EvalError> {
        fold(items, stop, |item| self.truth(item))
    }

    #[inline(never)]
    fn membership(&self, [item, list]: &[Expr; 2]) -> Result<Truth, EvalError> {
        let among = |item: &Value, list: &Value| match self.walk(list.items())? {
            _ if list.is_unknown() => Ok(Truth::Unknown),
            [] => Ok(Truth::False),
            items => Ok(known(item, |item| items.contains(item))),
        };
        match (self.at_hand(item), self.at_hand(list)) {
            (Some(item), Some(list)) => among(item, list),
            _ => among(&*self.value(item)?, &*self.value(list)?),
        }
    }

    fn rarer_truth(&self, condition: &Expr) -> Result<Truth, EvalError> {
        Ok(match condition {
            Expr::Const(Value::Bool(known)) => Truth::from(*known),
            Expr::Test(read, comparison, constant) => {
                compare(&*self.read(*read)?, *comparison, constant)?
            }

            Expr::Not(inner) => !self.truth(inner)?,
            Expr::Has(inner) => known(&*self.value(inner)?, |value| !matches!(value, Value::None)),
            Expr::InSet(item, set) => is_in(&*self.value(item)?, set),
            Expr::Compare(comparison, sides) => {
                compare(&*self.value(&sides[0])?, *comparison, &*self.value(&sides[1])?)?
            }
            Expr::Quantifier { all, operands } => {
                let stop = Truth::from(!all);
                let body = |value: &Value| {
                    let item = Item { value, outer: self.item };
                    EvalScope { item: Some(&item), ..*self }.truth(&operands[1])
                };
                self.doubt(condition);
                match &*self.value(&operands[0])? {
                    // The list may be empty, so the most that can be known is that no item ends the walk.
                    Value::Unknown if body(&Value::Unknown)? == !stop => !stop,
                    Value::Unknown => Truth::Unknown,
                    list => fold(self.walk(list.items())?, stop, body)?,
                }
            }
            _ => match &*self.value(condition)? {
                Value::Bool(known) => Truth::from(*known),
                Value::Unknown => Truth::Unknown,
                _ => return Err(EvalError::Undefined),
            },
        })
    }

    #[inline]
    pub fn value<'e>(&'e self, expr: &'e Expr) -> Evaluated<'e> {
        self.at_hand(expr).map_or_else(|| self.computed(expr), |value| Ok(Cow::Borrowed(value)))
    }

    /// The value of `expr`, if it takes no working out.
    #[inline]
    pub(super) fn at_hand<'e>(&'e self, expr: &'e Expr) -> Option<&'e Value> {
        match expr {
            Expr::Read(read) => self.stored(*read),
            Expr::Const(value) => Some(value),
            _ => None,
        }
    }

    fn computed<'e>(&'e self, expr: &'e Expr) -> Evaluated<'e> {
        let value = match expr {
            Expr::Const(value) => return Ok(Cow::Borrowed(value)),
            Expr::Read(read) => return self.read(*read),
            Expr::If(branches) => match self.truth(&branches[0])? {
                Truth::True => return self.value(&branches[1]),
                Truth::False => return self.value(&branches[2]),
                Truth::Unknown => {
                    let (then, otherwise) = (self.value(&branches[1])?, self.value(&branches[2])?);
                    return Ok(if then == otherwise { then } else { Cow::Owned(Value::Unknown) });
                }
            },
            Expr::Fallback(sides) => {
                let first = self.value(&sides[0])?;
                return match *first {
                    Value::None => self.value(&sides[1]),
                    Value::Unknown => self.value(&sides[1]).and(Ok(first)),
                    _ => Ok(first),
                };
            }
            Expr::Arithmetic { operator, exact, operands } => {
                let (left, right) = (self.value(&operands[0])?, self.value(&operands[1])?);
                if left.is_unknown() || right.is_unknown() {
                    self.oracle.doubt();
                    Value::Unknown
                } else {
                    self.or_fault(calculate(&left, *operator, &right, *exact), EvalError::Overflow)?
                }
            }
            Expr::Size(inner) => {
                let value = self.value(inner)?;
                let size = match &*value {
                    Value::Unknown => return Ok(value),
                    Value::List(items) => return Ok(Cow::Owned(Value::Int(items.len() as i64))),
                    Value::Json(json) => json.to_string().len(),
                    text => text.as_str().map_or(0, |text| text.chars().count()),
                };
                if self.item.is_some() && !inner.is_own_item() {
                    self.oracle.spend(size / BYTES_IN_A_STEP)?;
                }
                Value::Int(size as i64)
            }
            Expr::Field(inner, place) => {
                self.derived(inner, |record| record.items().get(*place).cloned())?
            }
            Expr::UrlField(inner, field) => self.derived(inner, |url| url_field(url, *field))?,
            Expr::List(items) => {
                let items: Vec<Value> = items
                    .iter()
                    .map(|item| Ok(self.value(item)?.into_owned()))
                    .collect::<Result<_, _>>()?;
                if items.iter().any(Value::is_unknown) {
                    Value::Unknown
                } else {
                    Value::List(items.into())
                }
            }
            Expr::Calls(tool, window) => self
                .live_session()
                .map_or(Value::Unknown, |it| Value::Int(it.calls(*tool, *window))),
            Expr::Path(written) => self.or_fault(
                path::resolve(written, self.bases()).ok().map(Value::Text),
                EvalError::NoBase,
            )?,
            Expr::ArgumentOf(places) => {
                let target = match self.request.map(|request| &request.intent) {
                    Some(RequestKind::Op(op)) => Some(RuleTarget::Op(*op)),
                    Some(RequestKind::Call(call)) => call.tool.map(RuleTarget::Tool),
                    _ => None,
                };
                let place = places
                    .iter()
                    .find(|(other, _)| Some(*other) == target)
                    .map(|(_, place)| *place);
                return place
                    .and_then(|place| self.arguments.get(place))
                    .map(Cow::Borrowed)
                    .ok_or(EvalError::Undefined);
            }
            _ => match self.truth(expr)? {
                Truth::Unknown => Value::Unknown,
                truth => Value::Bool(truth == Truth::True),
            },
        };
        Ok(Cow::Owned(value))
    }

    /// What `read` gives, if that is a value which is already at hand.
    #[inline]
    pub(super) fn stored(&self, read: Read) -> Option<&'a Value> {
        match read {
            Read::Argument(place) => self.arguments.get(place as usize),
            Read::Var(var) => self.vars.get(var.index()),
            _ => self.stored_elsewhere(read),
        }
    }

    fn stored_elsewhere(&self, read: Read) -> Option<&'a Value> {
        match read {
            Read::Part(field) => stored_field(self.part?, field),
            Read::Item(depth) => {
                let mut items = std::iter::successors(self.item, |item| item.outer);
                Some(items.nth(depth as usize)?.value)
            }
            Read::Tool if let RequestKind::Call(call) = &self.request?.intent => Some(&call.name),
            _ => None,
        }
    }

    pub(super) fn read(&self, read: Read) -> Evaluated<'a> {
        if let Some(value) = self.stored(read) {
            return Ok(Cow::Borrowed(value));
        }
        Ok(Cow::Owned(match read {
            Read::Argument(_) | Read::Var(_) | Read::Item(_) | Read::Tool => {
                return Err(EvalError::Undefined);
            }
            Read::Role => Value::Enum(self.request.ok_or(EvalError::Undefined)?.role.0),
            Read::Part(field) => self
                .part
                .and_then(|part| derived_field(part, field, O::LIVE))
                .ok_or(EvalError::Undefined)?,
            Read::Fact(fact) => {
                match (fact, self.request.and_then(|request| request.sender.as_deref())) {
                    (Fact::SenderName, Some(sender)) => Value::Text(sender.name.clone()),
                    (Fact::SenderGroups, Some(sender)) => Value::List(sender.groups.clone().into()),
                    _ => self.live_session().map_or(Value::Unknown, |session| session.fact(fact)),
                }
            }
        }))
    }

    /// What the engine offers about a session is data, so an analysis does not know it.
    fn live_session(&self) -> Option<&'a Session> {
        self.session.filter(|_| O::LIVE)
    }

    /// Where the policy's own relative paths and patterns start.
    pub(super) fn bases(&self) -> BaseDirs<'a> {
        let given = self.request.map(Request::bases).unwrap_or_default();
        let root = self
            .live_session()
            .and_then(|session| session.identity.as_ref()?.identity.root.as_deref());
        BaseDirs { cwd: root.or(given.cwd), ..given }
    }

    /// `items`, paid for if this walk is nested in another.
    pub(super) fn walk<'v>(&self, items: &'v [Value]) -> Result<&'v [Value], EvalError> {
        if self.item.is_some() {
            self.oracle.spend(items.len())?;
        }
        Ok(items)
    }

    /// In an analysis, notes that a real request might make `expr` fail.
    pub(super) fn doubt(&self, expr: &Expr) {
        if !O::LIVE && expr.can_fail_itself() {
            self.oracle.doubt();
        }
    }

    fn derived(
        &self,
        inner: &Expr,
        derive: impl Fn(&Value) -> Option<Value>,
    ) -> Result<Value, EvalError> {
        match &*self.value(inner)? {
            Value::Unknown => Ok(Value::Unknown),
            value => self.or_fault(derive(value), EvalError::Undefined),
        }
    }

    fn or_fault(&self, value: Option<Value>, fault: EvalError) -> Result<Value, EvalError> {
        value.map_or_else(|| self.oracle.fault(fault).map(|()| Value::Unknown), Ok)
    }
}

/// `or` over the items if `stop` is true, and `and` if it is false.
#[inline]
pub(super) fn fold<T>(
    items: &[T],
    stop: Truth,
    mut truth: impl FnMut(&T) -> Result<Truth, EvalError>,
) -> Result<Truth, EvalError> {
    let mut result = !stop;
    for item in items {
        match truth(item)? {
            Truth::Unknown => result = Truth::Unknown,
            known if known == stop => return Ok(stop),
            _ => {}
        }
    }
    Ok(result)
}

#[inline(never)]
fn is_in(item: &Value, set: &FxHashSet<Value>) -> Truth {
    known(item, |item| set.contains(item))
}

#[inline]
fn known(value: &Value, test: impl FnOnce(&Value) -> bool) -> Truth {
    if value.is_unknown() { Truth::Unknown } else { Truth::from(test(value)) }
}

#[inline(always)]
fn compare(left: &Value, comparison: Comparison, right: &Value) -> Result<Truth, EvalError> {
    let order = match (left, right) {
        (Value::Int(a), Value::Int(b)) => a.cmp(b),
        (Value::Unknown, _) | (_, Value::Unknown) => return Ok(Truth::Unknown),
        _ if matches!(comparison, Comparison::Equal | Comparison::Unequal) => {
            return Ok(Truth::from((left == right) == (comparison == Comparison::Equal)));
        }
        _ => left.order(right).ok_or(EvalError::Undefined)?,
    };
    Ok(Truth::from(comparison.accepts(order)))
}

fn calculate(left: &Value, operator: Arithmetic, right: &Value, exact: bool) -> Option<Value> {
    if exact {
        return calculate_exactly(left.as_decimal()?, operator, right.as_decimal()?)
            .map(Value::Decimal);
    }
    let (Value::Int(a) | Value::Duration(a), Value::Int(b) | Value::Duration(b)) = (left, right)
    else {
        return None;
    };
    let result = match operator {
        Arithmetic::Add => a.checked_add(*b),
        Arithmetic::Subtract => a.checked_sub(*b),
        Arithmetic::Multiply => a.checked_mul(*b),
    }?;
    Some(if matches!((left, right), (Value::Int(_), Value::Int(_))) {
        Value::Int(result)
    } else {
        Value::Duration(result)
    })
}

/// `Decimal`'s own operators round when digits run out, so this works on the whole digits.
fn calculate_exactly(left: Decimal, operator: Arithmetic, right: Decimal) -> Option<Decimal> {
    let (left, right) = (left.normalize(), right.normalize());
    let scale = left.scale().max(right.scale());
    let aligned = |n: Decimal| n.mantissa().checked_mul(10_i128.pow(scale - n.scale()));
    let (digits, scale) = match operator {
        Arithmetic::Add => (aligned(left)?.checked_add(aligned(right)?)?, scale),
        Arithmetic::Subtract => (aligned(left)?.checked_sub(aligned(right)?)?, scale),
        Arithmetic::Multiply => {
            (left.mantissa().checked_mul(right.mantissa())?, left.scale() + right.scale())
        }
    };
    Decimal::try_from_i128_with_scale(digits, scale).ok()
}
