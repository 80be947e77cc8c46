//! Expressions as subjects. Two get the same subject only if they always have the same value.

use super::{Input, Lowering, Shape, Subject, SubjectId};
use crate::explore::sample;
use crate::policy::{Expr, Field, Patterns, Policy, Read, Target};
use crate::value::{Type, Value};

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
                Target::Op(op) => policy[op].parameters.fields.get(place)?,
                Target::Tool(tool) => policy[tool].parameters.fields.get(place)?,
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
        let name = format!("{} {input:?} {}", shape as u8, describe(ty.present(), false));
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
            Subject { shape, inputs: vec![(input, ty)], usual: Some(usual) }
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
            (_, Some((input, ty))) => format!("{input:?} {}", describe(ty.present(), true)),
            (Expr::Compare(comparison, _), _) => format!("{comparison:?}"),
            (Expr::InSet(_, set), _) => {
                let mut items: Vec<_> = set.iter().map(|item| format!("{item:?}")).collect();
                items.sort_unstable();
                format!("in {items:?}")
            }
            (Expr::Match(_, Patterns::Computed(matcher, _)), _) => format!("{matcher:?}"),
            (Expr::Match(_, patterns), _) => format!("{patterns:?}"),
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
        let mut inputs = Vec::from_iter(input);
        for input in children.iter().flat_map(|child| &self.logic.subjects[*child].inputs) {
            if !inputs.contains(input) {
                inputs.push(input.clone());
            }
        }
        self.logic
            .subject(format!("{own} {children:?}"), || Subject { inputs, ..Subject::default() })
    }

    /// The value of `expr` where it is given to something of type `ty`.
    pub fn value(&mut self, expr: &Expr, ty: &Type) -> String {
        format!("{} as {}", self.term(expr), describe(ty.present(), true))
    }
}

/// The type as far as it gives values their meaning. An enum that is read by name needs no `order`.
pub(in crate::check::diff) fn describe(ty: &Type, order: bool) -> String {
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
pub(super) fn by_name(value: Value, ty: &Type) -> Value {
    match (&value, ty) {
        (Value::Enum(n), Type::Enum(all)) => {
            all.values.get(*n as usize).cloned().map_or(value, Value::Text)
        }
        _ => value,
    }
}
