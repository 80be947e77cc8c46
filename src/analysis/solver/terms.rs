//! Expressions as subjects. Two get the same subject only if they always have the same value.

use std::sync::Arc;

use super::lower::address;
use super::{Address, Input, Lowering, Range, Shape, Subject, SubjectId};
use crate::analysis::explore::sample;
use crate::base::value::{Type, Value};
use crate::engine::policy::{Expr, Field, Patterns, Policy, Read, RuleTarget};

impl Lowering<'_> {
    pub fn subject(&mut self, expr: &Expr) -> SubjectId {
        match (self.input(expr), expr) {
            (Some(input), _) => self.shaped(input, Shape::Plain),
            (_, Expr::Has(inner)) if let Some(input) = self.input(inner) => {
                self.shaped(input, Shape::Presence)
            }
            (_, Expr::Size(inner)) if let Some(input) = self.input(inner) => {
                self.shaped(input, Shape::Size)
            }
            _ => self.term(expr),
        }
    }

    /// What `expr` is, if it only reads something.
    pub(super) fn input(&self, expr: &Expr) -> Option<(Input, Type)> {
        let policy = self.policy;
        let argument = |place: usize| {
            let (name, ty) = match self.target {
                RuleTarget::Op(op) => policy[op].parameters.fields.get(place)?,
                RuleTarget::Tool(tool) => policy[tool].parameters.fields.get(place)?,
                _ => return None,
            };
            Some((Input::Argument(name.clone()), ty.clone()))
        };
        Some(match expr {
            Expr::Read(Read::Argument(place)) => return argument(*place as usize),
            Expr::ArgumentOf(places) => {
                return argument(places.iter().find(|(target, _)| *target == self.target)?.1);
            }
            Expr::Read(Read::Var(var)) => {
                (Input::Var(policy[*var].name.clone()), policy[*var].ty.clone())
            }
            Expr::Read(Read::Role) => (Input::Role, Type::Enum(policy.names.roles.clone())),
            Expr::Read(Read::Tool) => (Input::Tool, Type::Text),
            Expr::Read(Read::Part(field)) => (Input::Part(*field), field.ty()),
            Expr::Read(Read::Fact(fact)) => (Input::Fact(*fact), fact.ty()),
            _ => return None,
        })
    }

    fn shaped(&mut self, (input, ty): (Input, Type), shape: Shape) -> SubjectId {
        let name = format!("{} {input:?} {}", shape as u8, meaning(&input, &ty, false));
        let policy = self.policy;
        self.logic.subject(name, || {
            let usual = usual(policy, &input, &ty);
            let usual = match (shape, usual, ty.present()) {
                (Shape::Presence, usual, _) => Value::Bool(usual != Value::None),
                (Shape::Size, Value::Text(text), _) => Value::Int(text.len() as i64),
                (Shape::Size, usual, _) => Value::Int(usual.items().len() as i64),
                (_, Value::None, present) => by_name(sample(present), present),
                (_, usual, present) => by_name(usual, present),
            };
            let range = match (shape, ty.present()) {
                (Shape::Size, _) => Range::Count,
                (Shape::Plain, Type::Int | Type::Duration) => Range::Whole,
                _ => Range::Any,
            };
            Subject { shape, range, inputs: vec![(input, ty)], usual: Some(usual) }
        })
    }

    /// A subject of which only the form is known. Enum values stay numbers in it, so the types
    /// that it reads are part of its name.
    pub fn term(&mut self, expr: &Expr) -> SubjectId {
        if let Expr::Test(read, comparison, value) = expr {
            let sides = [Expr::Read(*read), Expr::Const(value.clone())];
            return self.term(&Expr::Compare(*comparison, Box::new(sides)));
        }
        let input = self.input(expr);
        let own = match (expr, &input) {
            (_, Some((input, ty))) => format!("{input:?} {}", meaning(input, ty, true)),
            (Expr::Compare(comparison, _), _) => format!("{comparison:?}"),
            (Expr::InSet(_, set), _) => self.constant((Arc::as_ptr(set).addr(), "set"), || {
                let mut items: Vec<_> = set.iter().map(|item| format!("{item:?}")).collect();
                items.sort_unstable();
                format!("in {items:?}")
            }),
            (Expr::Const(Value::List(items)), _) => {
                self.constant((items.as_ptr().addr(), "list"), || format!("{expr:?}"))
            }
            (Expr::Match(_, patterns), _) if let Some(address) = address(patterns) => {
                self.constant(address, || format!("{patterns:?}"))
            }
            (Expr::Match(_, Patterns::Computed(matcher, _)), _) => format!("{matcher:?}"),
            (Expr::Quantifier { all, .. }, _) => format!("all {all}"),
            (Expr::Arithmetic { operator, exact, .. }, _) => format!("{operator:?} {exact}"),
            (Expr::Calls(tool, window), _) => {
                format!("calls {:?} {window}", self.policy[*tool].name())
            }
            (Expr::Field(_, place), _) => format!("field {place}"),
            (Expr::UrlField(_, field), _) => format!("url {field:?}"),
            _ if expr.children().next().is_none() => format!("{expr:?}"),
            _ => format!("{:?}", std::mem::discriminant(expr)),
        };
        let children: Vec<_> = expr.children().map(|child| self.term(child)).collect();
        let inputs = self.inputs(Vec::from_iter(input), &children);
        let (shape, range) = match expr {
            Expr::Read(Read::Item(0)) => (Shape::Item, Range::Any),
            Expr::Size(_) | Expr::Calls(..) => (Shape::Opaque, Range::Count),
            _ => (Shape::Opaque, Range::Any),
        };
        let subject = || Subject { shape, range, inputs, usual: None };
        self.logic.subject(format!("{own} {children:?}"), subject)
    }

    /// What is below, at or above zero as `a` is below, equal to or above `b`. If they have no
    /// order, only zero means anything.
    pub(super) fn difference(&mut self, a: SubjectId, b: SubjectId) -> SubjectId {
        let inputs = self.inputs(Vec::new(), &[a, b]);
        self.logic.subject(format!("{a} - {b}"), || Subject { inputs, ..Subject::default() })
    }

    fn inputs(&self, mut inputs: Vec<(Input, Type)>, of: &[SubjectId]) -> Vec<(Input, Type)> {
        for input in of.iter().flat_map(|subject| &self.logic.subjects[*subject].inputs) {
            if !inputs.contains(input) {
                inputs.push(input.clone());
            }
        }
        inputs
    }

    /// A short name for the constant at `address`, which is spelt out only once.
    fn constant(&mut self, address: Address, spell: impl FnOnce() -> String) -> String {
        let known = self.logic.constants.get(&address).copied();
        let id = known.unwrap_or_else(|| self.logic.subject(spell(), Subject::default));
        self.logic.constants.insert(address, id);
        format!("#{id}")
    }

    /// The value of `expr` where it is given to something of type `ty`.
    pub fn value(&mut self, expr: &Expr, ty: &Type) -> String {
        format!("{} as {}", self.term(expr), describe(ty.present(), true))
    }
}

/// A var that became optional is another var: it may start, and be set, otherwise.
fn meaning(input: &Input, ty: &Type, order: bool) -> String {
    describe(if matches!(input, Input::Var(_)) { ty } else { ty.present() }, order)
}

/// The type as far as it gives values their meaning. An enum that is read by name needs no `order`.
pub(in crate::analysis) fn describe(ty: &Type, order: bool) -> String {
    match ty {
        Type::Enum(values) if order => format!("{:?}", values.values),
        Type::Enum(_) => "enum".to_owned(),
        Type::List(item) => format!("[{}]", describe(item, true)),
        Type::Optional(present) => format!("{}?", describe(present, order)),
        Type::Record(record) => {
            let fields = record.fields.iter().map(|(name, ty)| (name, describe(ty, true)));
            format!("{:?} {}", fields.collect::<Vec<_>>(), record.open)
        }
        _ => ty.to_string(),
    }
}

fn usual(policy: &Policy, input: &Input, ty: &Type) -> Value {
    match input {
        Input::Var(name) => {
            policy.names.vars.get(name).map_or(Value::None, |it| policy[*it].initial.clone())
        }
        Input::Fact(fact) => policy.blank_session().fact(*fact),
        Input::Role => Value::text(policy.role_name(policy.default_caller())),
        Input::Part(Field::Program | Field::Subcommand) => Value::text(""),
        Input::Part(Field::Scheme) => Value::text("https"),
        Input::Part(Field::Host) => Value::text("example.com"),
        Input::Part(Field::Port) => Value::Int(443),
        Input::Argument(_) | Input::Tool | Input::Part(_) => sample(ty),
    }
}

/// An enum's value as its name, and any other value as it is.
fn by_name(value: Value, ty: &Type) -> Value {
    match (&value, ty) {
        (Value::Enum(n), Type::Enum(all)) => {
            all.values.get(*n as usize).cloned().map_or(value, Value::Text)
        }
        _ => value,
    }
}
