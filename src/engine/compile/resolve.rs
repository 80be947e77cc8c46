//! What a name means in an expression.

use std::sync::Arc;

use smallvec::SmallVec;

use super::expr::{Access, Checked, Context, folded};
use super::{Compiler, Space};
use crate::base::diagnostic::Span;
use crate::base::value::{EnumType, Type, Value};
use crate::engine::policy::{Expr, Fact, Field, Read, UrlField, VarId};
use crate::engine::syntax::tree::{self, Form};

impl Compiler<'_> {
    /// A name and its fields. Where a `has` guards it, and if `narrow`, it is not optional.
    pub(super) fn dotted(
        &mut self,
        path: &str,
        span: Span,
        hint: Option<&Type>,
        narrow: bool,
        context: &Context,
    ) -> Checked {
        let end_of = |from: usize| path[from..].find('.').map_or(path.len(), |dot| from + dot);
        let mut end = end_of(0);
        let root = &path[..end];
        let (mut expr, mut ty) =
            if let Some(depth) = context.items.iter().rev().position(|(name, _)| name == root) {
                (
                    Expr::Read(Read::Item(depth as u32)),
                    context.items[context.items.len() - 1 - depth].1.clone(),
                )
            } else if matches!(root, "args" | "used" | "session" | "sender") && end < path.len() {
                end = end_of(end + 1);
                match path[..end].strip_prefix("args.") {
                    Some(name) => self.argument(name, span, context),
                    None => self.fact(&path[..end], span, context),
                }
            } else {
                self.name(root, span, hint.filter(|_| end == path.len()), context)
            };
        loop {
            if ty.is_optional()
                && (narrow || end < path.len())
                && context.present.iter().any(|known| *known == path[..end])
            {
                ty = ty.present().clone();
            }
            if end == path.len() {
                return (expr, ty);
            }
            let (owner, next) = (&path[..end], end_of(end + 1));
            (expr, ty) = self.field((expr, ty), owner, &path[end + 1..next], span);
            end = next;
        }
    }

    fn field(&mut self, (expr, ty): Checked, owner: &str, name: &str, span: Span) -> Checked {
        let found = match &ty {
            Type::Never => return Self::FAILED,
            Type::Record(record) => match record.find(name) {
                Some(place) => Some((
                    folded(Expr::Field(Box::new(expr), place)),
                    record.fields[place].1.clone(),
                )),
                None => self
                    .unknown("field", name, span, |_| record.names().map(str::to_owned).collect()),
            },
            Type::Url => match UrlField::find(name) {
                Some(field) => Some((Expr::UrlField(Box::new(expr), field), field.ty())),
                None => self.unknown("field", name, span, |_| {
                    UrlField::ALL.iter().map(|it| it.name().to_owned()).collect()
                }),
            },
            Type::Optional(_) => {
                let help = format!("guard it with `has {owner} and …`");
                self.error(
                    "maybe-none",
                    format!("`{owner}` may be `none`, which has no `{name}`"),
                    span,
                )
                .help(help);
                None
            }
            _ => {
                self.error(
                    "type-mismatch",
                    format!("`{owner}` is `{ty}`, which has no fields"),
                    span,
                );
                None
            }
        };
        found.unwrap_or(Self::FAILED)
    }

    fn argument(&mut self, name: &str, span: Span, context: &Context) -> Checked {
        let mut places = SmallVec::<[_; 2]>::new();
        let mut joined = Type::Never;
        for (target, record) in &context.parameters {
            let Some(place) = record.find(name) else {
                if context.parameters.iter().any(|(_, other)| other.find(name).is_some()) {
                    self.error(
                        "not-offered",
                        format!("only some of this rule's targets have the argument `{name}`"),
                        span,
                    );
                } else {
                    self.unknown::<()>("argument", name, span, |_| {
                        record.names().map(str::to_owned).collect()
                    });
                }
                return Self::FAILED;
            };
            let Some(both) = joined.join(&record.fields[place].1) else {
                self.error(
                    "type-mismatch",
                    format!(
                        "the argument `{name}` has another type in each of this rule's targets"
                    ),
                    span,
                );
                return Self::FAILED;
            };
            places.push((*target, place));
            joined = both;
        }
        match places.first() {
            None => self.not_offered("args", span, context),
            Some((_, first)) if places.iter().all(|(_, place)| place == first) => {
                (Expr::Read(Read::Argument(*first as u32)), joined)
            }
            Some(_) => (Expr::ArgumentOf(places.into_boxed_slice()), joined),
        }
    }

    fn fact(&mut self, name: &str, span: Span, context: &Context) -> Checked {
        let Some(fact) = Fact::find(name) else {
            return self
                .unknown("name", name, span, |it| it.visible(None, context))
                .unwrap_or(Self::FAILED);
        };
        let needs_request = matches!(fact, Fact::SenderName | Fact::SenderGroups);
        if context.session < Access::All || (needs_request && !context.request) {
            return self.not_offered(name, span, context);
        }
        (Expr::Read(Read::Fact(fact)), fact.ty())
    }

    fn name(&mut self, name: &str, span: Span, hint: Option<&Type>, context: &Context) -> Checked {
        let read = |read, ty, offered: bool| offered.then_some((Expr::Read(read), ty));
        let wanted = hint.map(|hint| hint.present().item());
        let offered = match name {
            "true" | "false" => return (Expr::Const(Value::Bool(name == "true")), Type::Bool),
            "none" if !matches!(wanted, Some(Type::Enum(values)) if values.find(name).is_some()) => {
                return (Expr::Const(Value::None), Type::Never.optional());
            }
            _ if let Some(value) = self.enum_value(name, wanted) => return value,
            _ if let Some(node) = &context.node
                && let Some(place) = node.find(name) =>
            {
                return (Expr::Read(Read::Argument(place as u32)), node.fields[place].1.clone());
            }
            "own_files" => return self.fact(name, span, context),
            "state" => read(
                Read::Var(VarId::STATE),
                self.vars[0].ty.clone(),
                context.session >= Access::Finite,
            ),
            "role" => read(Read::Role, Type::Enum(Arc::clone(&self.role_type)), context.request),
            "tool" => read(Read::Tool, Type::Text, context.offers.tool),
            _ if let Some(field) =
                Field::find(name).filter(|field| is_offered(*field, context)) =>
            {
                self.check_unambiguous(name, span);
                read(Read::Part(field), field.ty(), true)
            }
            _ if let Some(place) = self.find(Space::Var, name) => {
                let var = &self.vars[place + 1];
                let needed = if var.is_finite() || var.ty == Type::Never {
                    Access::Finite
                } else {
                    Access::All
                };
                read(Read::Var(VarId(place as u32 + 1)), var.ty.clone(), context.session >= needed)
            }
            _ => return self.constant_name(name, span, wanted, context),
        };
        offered.unwrap_or_else(|| self.not_offered(name, span, context))
    }

    /// A value of the enum that is expected, unless a var of that enum has the name.
    fn enum_value(&self, name: &str, wanted: Option<&Type>) -> Option<Checked> {
        let Some(ty @ Type::Enum(values)) = wanted else { return None };
        let value = values.find(name)?;
        let is_var = self.is_declared(Space::Var, name)
            && self.vars.iter().any(|var| var.name == name && var.ty.present() == ty);
        if *values == self.role_type {
            self.find(Space::Role, name);
        }
        (!is_var).then(|| (Expr::Const(Value::Enum(value)), ty.clone()))
    }

    fn constant_name(
        &mut self,
        name: &str,
        span: Span,
        wanted: Option<&Type>,
        context: &Context,
    ) -> Checked {
        if let Some(place) = self.find(Space::Const, name) {
            let (value, ty) = self.constants[place].clone();
            return if ty == Type::Never { Self::FAILED } else { (Expr::Const(value), ty) };
        }
        if let Some(group) = self.find(Space::Group, name) {
            let states = self.groups[group].iter().map(|state| Value::Enum(state.0));
            return (
                Expr::Const(Value::List(states.collect())),
                Type::Enum(Arc::clone(&self.state_type)).list(),
            );
        }
        let owners: Vec<Arc<EnumType>> =
            self.enums_with.get(name).into_iter().flatten().take(2).cloned().collect();
        match &owners[..] {
            [] if context.parameters.iter().any(|(_, record)| record.find(name).is_some()) => {
                self.error("unknown-name", format!("there is no name `{name}`"), span)
                    .help(format!("did you mean `args.{name}`?"));
                Self::FAILED
            }
            [] if matches!(name, "null" | "nil") => {
                self.error("unknown-name", format!("there is no name `{name}`"), span)
                    .help("write `none`, or test an optional with `has`");
                Self::FAILED
            }
            [] if Field::find(name).is_some() => self.not_offered(name, span, context),
            [] => self
                .unknown("name", name, span, |it| it.visible(wanted, context))
                .unwrap_or(Self::FAILED),
            _ if wanted == Some(&Type::Never) => Self::FAILED,
            [first, second, ..] if wanted.is_none() => {
                let message =
                    format!("`{name}` is a value of both `{}` and `{}`", first.name, second.name);
                self.error("ambiguous-name", message, span)
                    .help("compare it with something of the type that you mean");
                Self::FAILED
            }
            [only, ..] => {
                self.find(Space::Enum, &only.name);
                self.enum_value(name, Some(&Type::Enum(Arc::clone(only)))).unwrap_or(Self::FAILED)
            }
        }
    }

    /// A built-in policy means the part's field, whatever its users call their vars.
    fn check_unambiguous(&mut self, name: &str, span: Span) {
        if !self.is_built_in(span)
            && [Space::Var, Space::Const].iter().any(|space| self.is_declared(*space, name))
        {
            let message =
                format!("`{name}` is both declared in the policy and offered by the part");
            self.error("ambiguous-name", message, span).help("rename the var or the constant");
        }
    }

    /// Whether the expression is a bare name or a literal that takes its type from its neighbour.
    pub(super) fn is_pliable(&self, written: &tree::Expr, context: &Context) -> bool {
        match &written.form {
            Form::Text(_) | Form::List(_) | Form::Record(_) => true,
            Form::Dotted(name) => {
                !name.contains('.')
                    && !matches!(&**name, "state" | "role" | "tool" | "own_files")
                    && !self.is_declared(Space::Var, name)
                    && !Field::find(name).is_some_and(|field| is_offered(field, context))
                    && !context.items.iter().any(|(item, _)| item == name)
                    && context.node.as_ref().is_none_or(|node| node.find(name).is_none())
            }
            _ => false,
        }
    }

    pub(super) fn not_offered(&mut self, name: &str, span: Span, context: &Context) -> Checked {
        let help = match (context.session, Field::find(name)) {
            (Access::Finite, _) => {
                "a requirement reads only the state and the `bool` and enum vars"
            }
            (Access::Nothing, _) if context.node.is_some() => {
                "a node offers `name`, `kind`, `tags`, `external`, `permissions` and `risk_score`"
            }
            (Access::Nothing, _) => "only literals and constants can stand here",
            (_, Some(field)) if field.is_of_path() => {
                "it is offered on `read`, `write` and `delete`"
            }
            (_, Some(field)) if field.is_of_url() => "it is offered on `fetch`",
            (_, Some(_)) => {
                "it is offered on `run`, and on the other kinds of part that a shell command gives"
            }
            _ if name == "args" => {
                "arguments are offered where every target is a declared op or tool"
            }
            _ => "it belongs to a request, or to a tool call",
        };
        self.error("not-offered", format!("`{name}` can't be read in {}", context.place), span)
            .help(help);
        Self::FAILED
    }

    /// The names that could stand here, for "did you mean".
    fn visible(&self, wanted: Option<&Type>, context: &Context) -> Vec<String> {
        if let Some(Type::Enum(values)) = wanted {
            let groups = self.names(Space::Group).filter(|_| *values == self.state_type);
            return values.names().chain(groups).map(str::to_owned).collect();
        }
        let declared = [Space::Var, Space::Const, Space::Group]
            .into_iter()
            .flat_map(|space| self.names(space));
        let fields = Field::ALL
            .iter()
            .filter(|field| is_offered(**field, context))
            .map(|field| field.name());
        let engine = Fact::ALL
            .iter()
            .map(|fact| fact.name())
            .chain(["state", "role", "tool", "true", "false", "none"]);
        let local = context
            .items
            .iter()
            .map(|(name, _)| name.as_str())
            .chain(context.node.iter().flat_map(|node| node.names()));
        let values = self.enums_with.keys().map(|name| name.as_str());
        let arguments = context
            .parameters
            .iter()
            .flat_map(|(_, record)| record.names())
            .map(|name| format!("args.{name}"));
        declared
            .chain(fields)
            .chain(engine)
            .chain(local)
            .chain(values)
            .map(str::to_owned)
            .chain(arguments)
            .collect()
    }
}

fn is_offered(field: Field, context: &Context) -> bool {
    match field {
        _ if field.is_of_path() => context.offers.path,
        _ if field.is_of_url() => context.offers.url,
        _ => context.offers.command,
    }
}
