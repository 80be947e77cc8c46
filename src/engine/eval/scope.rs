//! The scope of an expression: the session, the request and the part that it can read.
//!
//! [`expr`](super::expr) and [`matching`](super::matching) add the methods that evaluate
//! expressions in a scope.

use std::borrow::Cow;

use super::decision::EvalError;
use super::fields::{derived_field, stored_field};
use super::oracle::Oracle;
use super::request::{Request, RequestKind};
use super::session::Session;
use crate::base::value::Value;
use crate::base::value::path::BaseDirs;
use crate::engine::parts::Part;
use crate::engine::policy::{Expr, ExprInput, Fact};

/// All that an expression can read, and the oracle that deals with unknown values and errors.
pub(crate) struct EvalScope<'a, O> {
    /// The session's vars. They are held apart from `session`, so that a read takes one step.
    pub vars: &'a [Value],
    /// The request's arguments, held apart for the same reason.
    pub arguments: &'a [Value],
    pub session: Option<&'a Session>,
    pub request: Option<&'a Request>,
    /// The part of a call that is being judged.
    pub part: Option<&'a Part>,
    /// The current item of the innermost `any` or `all`.
    pub(super) item: Option<&'a BoundItem<'a>>,
    pub oracle: &'a O,
}

// Deriving these would require the oracle to be `Copy`, although the scope only borrows it.
impl<O> Clone for EvalScope<'_, O> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O> Copy for EvalScope<'_, O> {}

/// The current item of an `any` or `all`. Nested ones form a linked list on the call stack.
pub(super) struct BoundItem<'a> {
    pub value: &'a Value,
    /// The current item of the enclosing `any` or `all`.
    pub outer: Option<&'a BoundItem<'a>>,
}

/// The value of an expression, which is borrowed wherever it is already stored.
pub(super) type ValueResult<'a> = Result<Cow<'a, Value>, EvalError>;

impl<'a, O: Oracle> EvalScope<'a, O> {
    /// The scope in which a request is judged.
    #[inline]
    pub fn new(session: &'a Session, request: &'a Request, oracle: &'a O) -> Self {
        Self {
            arguments: &request.arguments,
            request: Some(request),
            ..Self::of_session(session, oracle)
        }
    }

    /// A scope with no request, for trips, requirements and a test's `expect`.
    #[inline]
    pub fn of_session(session: &'a Session, oracle: &'a O) -> Self {
        Self { vars: &session.vars, session: Some(session), ..Self::of_arguments(&[], oracle) }
    }

    /// A scope with no session, for constants and for the fields of a topology's node.
    #[inline]
    pub fn of_arguments(arguments: &'a [Value], oracle: &'a O) -> Self {
        Self { vars: &[], arguments, session: None, request: None, part: None, item: None, oracle }
    }

    /// The same scope, for judging one part of its call.
    #[inline]
    pub fn with_part<'p>(&self, part: &'p Part) -> EvalScope<'p, O>
    where
        'a: 'p,
    {
        EvalScope { part: Some(part), ..*self }
    }

    /// The value that `read` gives.
    pub(super) fn read(&self, read: ExprInput) -> ValueResult<'a> {
        if let Some(value) = self.read_stored(read) {
            return Ok(Cow::Borrowed(value));
        }

        let derived = match read {
            ExprInput::Role => self.request.map(|request| Value::Enum(request.role.0)),
            ExprInput::Part(field) => self.part.and_then(|part| derived_field::<O>(part, field)),
            ExprInput::Fact(fact) => Some(self.read_fact(fact)),
            // These are always stored, so this scope doesn't have them.
            ExprInput::Argument(_) | ExprInput::Var(_) | ExprInput::Item(_) | ExprInput::Tool => {
                None
            }
        };
        derived.map(Cow::Owned).ok_or(EvalError::Undefined)
    }

    /// The value that `read` gives, if it is already stored and can be borrowed.
    #[inline]
    pub(super) fn read_stored(&self, read: ExprInput) -> Option<&'a Value> {
        match read {
            ExprInput::Argument(index) => self.arguments.get(index as usize),
            ExprInput::Var(var) => self.vars.get(var.index()),
            _ => self.read_stored_uncommon(read),
        }
    }

    /// The cases of [`Self::read_stored`] that are not worth inlining.
    fn read_stored_uncommon(&self, read: ExprInput) -> Option<&'a Value> {
        match read {
            ExprInput::Part(field) => stored_field(self.part?, field),
            ExprInput::Item(depth) => {
                let mut items = std::iter::successors(self.item, |item| item.outer);
                Some(items.nth(depth as usize)?.value)
            }
            ExprInput::Tool if let RequestKind::Call(call) = &self.request?.kind => {
                Some(&call.name)
            }
            _ => None,
        }
    }

    fn read_fact(&self, fact: Fact) -> Value {
        let sender = self.request.and_then(|request| request.sender.as_deref());
        match (fact, sender) {
            (Fact::SenderName, Some(sender)) => Value::Text(sender.name.clone()),
            (Fact::SenderGroups, Some(sender)) => Value::List(sender.groups.clone().into()),
            _ => self.concrete_session().map_or(Value::Unknown, |session| session.fact(fact)),
        }
    }

    /// The session, unless this is an analysis. A session's usage and identity are data, so an
    /// analysis must treat them as unknown.
    pub(super) fn concrete_session(&self) -> Option<&'a Session> {
        if O::IS_CONCRETE { self.session } else { None }
    }

    /// The folders that the policy's own relative paths and patterns start from. The session's
    /// root comes before the request's `cwd`, so that changing folder can't move a rule.
    pub(super) fn base_dirs(&self) -> BaseDirs<'a> {
        let of_request = self.request.map(Request::bases).unwrap_or_default();
        let prepared = self.concrete_session().and_then(|session| session.identity.as_deref());
        let root = prepared.and_then(|prepared| prepared.identity.root.as_deref());

        BaseDirs { cwd: root.or(of_request.cwd), home: of_request.home }
    }

    /// Counts a walk over `items` against the limit on work, if it is inside `any` or `all`. Only
    /// nested walks can take more than linear time.
    pub(super) fn charge_for_walk(&self, items: &[Value]) -> Result<(), EvalError> {
        if self.item.is_some() {
            self.oracle.charge_steps(items.len())?;
        }
        Ok(())
    }

    /// In an analysis, tells the oracle if a real request might make `expr` fail.
    pub(super) fn mark_if_fallible(&self, expr: &Expr) {
        if !O::IS_CONCRETE && expr.can_fail_itself() {
            self.oracle.mark_may_fail();
        }
    }
}
