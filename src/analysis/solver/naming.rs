//! Turns expressions into terms, by giving each expression a name.
//!
//! Two expressions are the same term just when their names are equal. For the solver to be sound,
//! equal names must mean equal values, even when the expressions come from different policies. So a
//! name never holds an id that is local to one policy, and it holds as much of each input's type as
//! gives the values their meaning. The names are only keys, which no user sees.

use std::sync::Arc;

use super::term::{PolicyInput, Term, TermDomain, TermId, TermShape};
use super::{ExprTranslator, ListAddress, ListKind};
use crate::analysis::explore::sample_value;
use crate::base::value::{Type, Value};
use crate::engine::policy::{Expr, ExprInput, Field, Patterns, Policy, RuleTarget};

/// How an enum's values are told apart, which decides when two enum types count as the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::analysis) enum EnumIdentity {
    /// By name. A name means the same in any enum, so all enum types count as one.
    ByName,
    /// By index. Two enum types are the same only if they list the same values in the same order.
    ByIndex,
}

impl ExprTranslator<'_> {
    /// Returns the term for `expr`. If `expr` is an input, or the presence or the size of one, the
    /// solver can turn a value of the term back into a value of the input.
    pub(super) fn term(&mut self, expr: &Expr) -> TermId {
        let (operand, shape) = match expr {
            Expr::Has(operand) => (&**operand, TermShape::Presence),
            Expr::Size(operand) => (&**operand, TermShape::Size),
            _ => (expr, TermShape::Input),
        };
        match self.as_input(operand) {
            Some((input, ty)) => self.input_term(input, ty, shape),
            None => self.opaque_term(expr),
        }
    }

    /// Returns the input that `expr` reads and its type, if `expr` does nothing but read it.
    pub(super) fn as_input(&self, expr: &Expr) -> Option<(PolicyInput, Type)> {
        let policy = self.policy;
        match expr {
            Expr::Read(ExprInput::Argument(index)) => self.argument_input(*index as usize),
            Expr::ArgumentByTarget(indexes) => {
                let (_, index) = indexes.iter().find(|(target, _)| *target == self.target)?;
                self.argument_input(*index)
            }
            Expr::Read(ExprInput::Var(id)) => {
                let var = &policy[*id];
                Some((PolicyInput::Var(var.name.clone()), var.ty.clone()))
            }
            Expr::Read(ExprInput::Role) => {
                Some((PolicyInput::Role, Type::Enum(policy.names.roles.clone())))
            }
            Expr::Read(ExprInput::Tool) => Some((PolicyInput::Tool, Type::Text)),
            Expr::Read(ExprInput::Part(field)) => Some((PolicyInput::Part(*field), field.ty())),
            Expr::Read(ExprInput::Fact(fact)) => Some((PolicyInput::Fact(*fact), fact.ty())),
            _ => None,
        }
    }

    fn argument_input(&self, index: usize) -> Option<(PolicyInput, Type)> {
        let parameters = match self.target {
            RuleTarget::Op(op) => &self.policy[op].parameters,
            RuleTarget::Tool(tool) => &self.policy[tool].parameters,
            _ => return None,
        };
        let (name, ty) = parameters.fields.get(index)?;
        Some((PolicyInput::Argument(name.clone()), ty.clone()))
    }

    /// Returns the term for the value, the size or the presence of one input.
    fn input_term(&mut self, input: PolicyInput, ty: Type, shape: TermShape) -> TermId {
        let signature = input_signature(&input, &ty, EnumIdentity::ByName);
        let name = format!("{} {input:?} {signature}", shape as u8);

        let policy = self.policy;
        self.solver.intern_term(name, || {
            let default_value = match (shape, default_input_value(policy, &input, &ty)) {
                (TermShape::Presence, value) => Value::Bool(value != Value::None),
                (TermShape::Size, Value::Text(text)) => Value::Int(text.len() as i64),
                (TermShape::Size, value) => Value::Int(value.items().len() as i64),
                // The term stands for the value where it is present, so `none` won't do.
                (_, Value::None) => {
                    enum_as_name(sample_value(ty.non_optional()), ty.non_optional())
                }
                (_, value) => enum_as_name(value, ty.non_optional()),
            };
            let domain = match (shape, ty.non_optional()) {
                (TermShape::Size, _) => TermDomain::Count,
                (TermShape::Input, Type::Int | Type::Duration) => TermDomain::Integer,
                _ => TermDomain::Unrestricted,
            };
            Term { shape, domain, inputs: vec![(input, ty)], default_value: Some(default_value) }
        })
    }

    /// Returns a term that is known only by the structure of `expr`: its operator, and the terms of
    /// its operands. So `a + 1` is the same term wherever it stands, and is unrelated to `1 + a`.
    pub fn opaque_term(&mut self, expr: &Expr) -> TermId {
        // `CompareToConst` is a compact form of `Compare`, and both must give the same term.
        if let Expr::CompareToConst(read, comparison, value) = expr {
            let sides = [Expr::Read(*read), Expr::Const(value.clone())];
            return self.opaque_term(&Expr::Compare(*comparison, Box::new(sides)));
        }

        let input = self.as_input(expr);
        let operator = match &input {
            // Enum constants stay indexes within an opaque term, so the enum's order is in the
            // name.
            Some((input, ty)) => {
                format!("{input:?} {}", input_signature(input, ty, EnumIdentity::ByIndex))
            }
            None => self.operator_name(expr),
        };
        let operands: Vec<TermId> = expr.children().map(|child| self.opaque_term(child)).collect();
        let inputs = self.with_inputs_of(Vec::from_iter(input), &operands);

        let shape = match expr {
            Expr::Read(ExprInput::Item(0)) => TermShape::QuantifierItem,
            _ => TermShape::Opaque,
        };
        let domain = match expr {
            Expr::Size(_) | Expr::Calls(..) => TermDomain::Count,
            _ => TermDomain::Unrestricted,
        };
        let new_term = || Term { shape, domain, inputs, default_value: None };
        self.solver.intern_term(format!("{operator} {operands:?}"), new_term)
    }

    /// Names everything about `expr` except its operands.
    fn operator_name(&mut self, expr: &Expr) -> String {
        match expr {
            Expr::Compare(comparison, _) => format!("{comparison:?}"),
            Expr::InSet(_, set) => {
                let address = ListAddress { address: Arc::as_ptr(set).addr(), kind: ListKind::Set };
                self.list_name(address, || {
                    let mut items: Vec<_> = set.iter().map(|item| format!("{item:?}")).collect();
                    items.sort_unstable();
                    format!("in {items:?}")
                })
            }
            Expr::Const(Value::List(items)) => {
                let address =
                    ListAddress { address: items.as_ptr().addr(), kind: ListKind::Values };
                self.list_name(address, || format!("{expr:?}"))
            }
            Expr::Match(_, patterns) if let Some(address) = ListAddress::of_patterns(patterns) => {
                self.list_name(address, || format!("{patterns:?}"))
            }
            Expr::Match(_, Patterns::Computed(matcher, _)) => format!("{matcher:?}"),
            Expr::Quantifier { all, .. } => format!("all {all}"),
            Expr::Arithmetic { operator, is_decimal, .. } => format!("{operator:?} {is_decimal}"),
            Expr::Calls(tool, window) => format!("calls {:?} {window}", self.policy[*tool].name()),
            Expr::Field(_, index) => format!("field {index}"),
            Expr::UrlField(_, field) => format!("url {field:?}"),
            _ if expr.children().next().is_none() => format!("{expr:?}"),
            _ => format!("{:?}", std::mem::discriminant(expr)),
        }
    }

    /// Returns a short name for a constant list. Lists with the same contents get the same name,
    /// and `describe_contents` runs only once for each address, since a list may be long.
    fn list_name(
        &mut self,
        address: ListAddress,
        describe_contents: impl FnOnce() -> String,
    ) -> String {
        if let Some(term) = self.solver.list_terms.get(&address) {
            return format!("#{term}");
        }

        let term = self.solver.intern_term(describe_contents(), Term::default);
        self.solver.list_terms.insert(address, term);
        format!("#{term}")
    }

    /// Returns a term that is below, at or above zero as `left` is below, equal to or above
    /// `right`. For values that have no order, only "is zero" means anything.
    pub(super) fn difference_term(&mut self, left: TermId, right: TermId) -> TermId {
        let inputs = self.with_inputs_of(Vec::new(), &[left, right]);
        self.solver.intern_term(format!("{left} - {right}"), || Term { inputs, ..Term::default() })
    }

    /// Adds the inputs of `terms` to `inputs`, without repeats.
    fn with_inputs_of(
        &self,
        mut inputs: Vec<(PolicyInput, Type)>,
        terms: &[TermId],
    ) -> Vec<(PolicyInput, Type)> {
        for input in terms.iter().flat_map(|term| &self.solver.terms[*term].inputs) {
            if !inputs.contains(input) {
                inputs.push(input.clone());
            }
        }
        inputs
    }

    /// Names the value that `expr` gives to a var or an argument of type `ty`.
    /// Equal names mean equal values, in either policy.
    pub fn value_name(&mut self, expr: &Expr, ty: &Type) -> String {
        let term = self.opaque_term(expr);
        format!("{term} as {}", type_signature(ty.non_optional(), EnumIdentity::ByIndex))
    }
}

impl ListAddress {
    /// Returns the address of `patterns`, unless they are computed for each request.
    pub(super) fn of_patterns(patterns: &Patterns) -> Option<Self> {
        let (address, kind) = match patterns {
            Patterns::Folders(folders) => (folders.as_ptr().addr(), ListKind::Folders),
            Patterns::Domains(domains) => (domains.as_ptr().addr(), ListKind::Domains),
            Patterns::Fixed { patterns, .. } => (patterns.as_ptr().addr(), ListKind::Globs),
            Patterns::Computed(..) => return None,
        };
        Some(Self { address, kind })
    }
}

/// Describes a type so that two types with the same description give values the same meaning.
/// Enums inside lists and records always go by index.
pub(in crate::analysis) fn type_signature(ty: &Type, enums: EnumIdentity) -> String {
    match ty {
        Type::Enum(enum_type) => match enums {
            EnumIdentity::ByIndex => format!("{:?}", enum_type.values),
            EnumIdentity::ByName => "enum".to_owned(),
        },
        Type::List(item) => format!("[{}]", type_signature(item, EnumIdentity::ByIndex)),
        Type::Optional(present) => format!("{}?", type_signature(present, enums)),
        Type::Record(record) => {
            let fields: Vec<_> = record
                .fields
                .iter()
                .map(|(name, ty)| (name, type_signature(ty, EnumIdentity::ByIndex)))
                .collect();
            format!("{fields:?} {}", record.open)
        }
        _ => ty.to_string(),
    }
}

/// Describes the type of an input. An argument that becomes optional is still the same argument. A
/// var that becomes optional is another var, since it may start with, and be set to, other values.
fn input_signature(input: &PolicyInput, ty: &Type, enums: EnumIdentity) -> String {
    match input {
        PolicyInput::Var(_) => type_signature(ty, enums),
        _ => type_signature(ty.non_optional(), enums),
    }
}

/// Returns the value of `input` in a new session and the simplest request.
fn default_input_value(policy: &Policy, input: &PolicyInput, ty: &Type) -> Value {
    match input {
        PolicyInput::Var(name) => match policy.names.vars.get(name) {
            Some(var) => policy[*var].initial.clone(),
            None => Value::None,
        },
        PolicyInput::Fact(fact) => policy.blank_session().fact(*fact),
        PolicyInput::Role => Value::text(policy.role_name(policy.default_caller())),
        PolicyInput::Part(Field::Program | Field::Subcommand) => Value::text(""),
        PolicyInput::Part(Field::Scheme) => Value::text("https"),
        PolicyInput::Part(Field::Host) => Value::text("example.com"),
        PolicyInput::Part(Field::Port) => Value::Int(443),
        PolicyInput::Argument(_) | PolicyInput::Tool | PolicyInput::Part(_) => sample_value(ty),
    }
}

/// Replaces an enum's value with its name, and leaves any other value as it is.
fn enum_as_name(value: Value, ty: &Type) -> Value {
    if let (Value::Enum(index), Type::Enum(enum_type)) = (&value, ty)
        && let Some(name) = enum_type.values.get(*index as usize)
    {
        return Value::Text(name.clone());
    }
    value
}
