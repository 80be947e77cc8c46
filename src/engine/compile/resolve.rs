//! Works out what a name in an expression means.
//!
//! A *dotted name* such as `args.order.id` has a root, here `args.order`, and then any number of
//! fields. A root of one word is tried as each of these in turn, and the first that fits wins:
//!
//! 1. the item of an enclosing `any` or `all`;
//! 2. `true`, `false` or `none`;
//! 3. a value of the enum that the hint expects;
//! 4. a field of a topology's node;
//! 5. `own_files`, `state`, `role` or `tool`;
//! 6. a field of the part that a rule judges;
//! 7. a var, a constant or a group;
//! 8. a value of any other enum.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Compiler;
use super::constants::{Constant, fold_constants};
use super::context::{ExprContext, SessionAccess};
use super::expr::TypedExpr;
use super::namespaces::{Namespace, to_strings};
use super::session::declared_var_id;
use crate::base::diagnostic::Span;
use crate::base::value::{Type, Value};
use crate::engine::policy::{Expr, ExprInput, Fact, Field, UrlField, VarId};
use crate::engine::syntax::tree::{ExprKind, ExprNode};

impl Compiler<'_> {
    /// Compiles a dotted name. Where a `has` guards it, its type is not optional.
    pub(super) fn resolve_and_narrow(
        &mut self,
        path: &str,
        span: Span,
        hint: Option<&Type>,
        context: &ExprContext,
    ) -> TypedExpr {
        narrow_if_guarded(self.resolve_dotted(path, span, hint, context), path, context)
    }

    /// Compiles a dotted name, with the type that its last segment is declared to have.
    pub(super) fn resolve_dotted(
        &mut self,
        path: &str,
        span: Span,
        hint: Option<&Type>,
        context: &ExprContext,
    ) -> TypedExpr {
        let segment_end =
            |start: usize| path[start..].find('.').map_or(path.len(), |dot| start + dot);

        // `path[..end]` is always the part that has been resolved.
        let mut end = segment_end(0);
        let first_word = &path[..end];
        let has_more = end < path.len();

        let mut typed = if let Some(item) = find_quantifier_item(first_word, context) {
            item
        } else if has_more && matches!(first_word, "args" | "used" | "session" | "sender") {
            // These words mean nothing alone, so the root takes in the next segment.
            end = segment_end(end + 1);
            match path[..end].strip_prefix("args.") {
                Some(name) => self.resolve_argument(name, span, context),
                None => self.resolve_fact(&path[..end], span, context),
            }
        } else {
            // The hint is about the whole name, so it says nothing of a root that has fields.
            let hint = if has_more { None } else { hint };
            self.resolve_word(first_word, span, hint, context)
        };

        while end < path.len() {
            let owner_path = &path[..end];
            let owner = narrow_if_guarded(typed, owner_path, context);

            let field_start = end + 1;
            end = segment_end(field_start);
            typed = self.resolve_field(owner, owner_path, &path[field_start..end], span);
        }
        typed
    }

    /// Compiles `.name` after `owner`, which is written as `owner_path`.
    fn resolve_field(
        &mut self,
        owner: TypedExpr,
        owner_path: &str,
        name: &str,
        span: Span,
    ) -> TypedExpr {
        match &owner.ty {
            Type::Record(record) => {
                if let Some(index) = record.index_of(name) {
                    let (_, ty) = &record.fields[index];
                    let expr = fold_constants(Expr::Field(Box::new(owner.expr), index));
                    return TypedExpr::new(expr, ty.clone());
                }
                self.report_unknown("field", name, span, |_| to_strings(record.names()));
            }
            Type::Url => {
                if let Some(field) = UrlField::find(name) {
                    return TypedExpr::new(Expr::UrlField(Box::new(owner.expr), field), field.ty());
                }
                self.report_unknown("field", name, span, |_| {
                    to_strings(UrlField::ALL.iter().map(|field| field.name()))
                });
            }
            Type::Optional(_) => {
                let message = format!("`{owner_path}` may be `none`, which has no `{name}`");
                let help = format!("guard it with `has {owner_path} and …`");
                self.error("maybe-none", message, span).help(help);
            }
            // The owner's own error has been reported.
            Type::Never => {}
            ty => {
                let message = format!("`{owner_path}` is `{ty}`, which has no fields");
                self.error("type-mismatch", message, span);
            }
        }
        TypedExpr::ERROR
    }

    /// Compiles `args.NAME`. In a rule with several targets, each of them must have the argument.
    fn resolve_argument(&mut self, name: &str, span: Span, context: &ExprContext) -> TypedExpr {
        let mut index_by_target = SmallVec::<[_; 2]>::new();
        let mut common_type = Type::Never;

        for (target, record) in &context.parameters {
            let Some(index) = record.index_of(name) else {
                if context.any_target_has_parameter(name) {
                    let message =
                        format!("only some of this rule's targets have the argument `{name}`");
                    self.error("not-offered", message, span);
                } else {
                    self.report_unknown("argument", name, span, |_| to_strings(record.names()));
                }
                return TypedExpr::ERROR;
            };

            let (_, ty) = &record.fields[index];
            let Some(joined) = common_type.common_supertype(ty) else {
                let message = format!(
                    "the argument `{name}` has another type in each of this rule's targets"
                );
                self.error("type-mismatch", message, span);
                return TypedExpr::ERROR;
            };
            index_by_target.push((*target, index));
            common_type = joined;
        }

        let Some(&(_, first_index)) = index_by_target.first() else {
            return self.report_not_offered("args", span, context);
        };
        let expr = if index_by_target.iter().all(|(_, index)| *index == first_index) {
            Expr::Read(ExprInput::Argument(first_index as u32))
        } else {
            Expr::ArgumentByTarget(index_by_target.into_boxed_slice())
        };
        TypedExpr::new(expr, common_type)
    }

    /// Compiles a value that the engine keeps, such as `used.tokens`.
    fn resolve_fact(&mut self, name: &str, span: Span, context: &ExprContext) -> TypedExpr {
        let Some(fact) = Fact::find(name) else {
            self.report_unknown("name", name, span, |compiler| {
                compiler.visible_names(None, context)
            });
            return TypedExpr::ERROR;
        };

        let needs_request = matches!(fact, Fact::SenderName | Fact::SenderGroups);
        if context.session < SessionAccess::All || (needs_request && !context.has_request) {
            return self.report_not_offered(name, span, context);
        }
        read(ExprInput::Fact(fact), fact.ty())
    }

    /// Compiles a root of one word, by steps 2 to 8 of the list at the top of this file.
    fn resolve_word(
        &mut self,
        name: &str,
        span: Span,
        hint: Option<&Type>,
        context: &ExprContext,
    ) -> TypedExpr {
        // The hint `[Tier]?` also helps to read a value of `Tier`.
        let wanted = hint.map(|hint| hint.non_optional().item_type());

        if name == "true" || name == "false" {
            return TypedExpr::constant(Value::Bool(name == "true"), Type::Bool);
        }
        // An enum may have a value called `none`.
        if name == "none" && !matches!(wanted, Some(Type::Enum(ty)) if ty.index_of(name).is_some())
        {
            return TypedExpr::constant(Value::None, Type::Never.optional());
        }
        if let Some(value) = self.find_enum_value(name, wanted) {
            return value;
        }
        if let Some(node_fields) = &context.node_fields
            && let Some(index) = node_fields.index_of(name)
        {
            let (_, ty) = &node_fields.fields[index];
            return read(ExprInput::Argument(index as u32), ty.clone());
        }

        match name {
            "own_files" => return self.resolve_fact(name, span, context),
            "state" => return self.resolve_var(VarId::STATE, name, span, context),
            "role" if context.has_request => {
                return read(ExprInput::Role, Type::Enum(Arc::clone(&self.role_type)));
            }
            "tool" if context.offered.tool => return read(ExprInput::Tool, Type::Text),
            "role" | "tool" => return self.report_not_offered(name, span, context),
            _ => {}
        }

        if let Some(field) = context.offered_field(name) {
            self.check_field_is_not_declared(name, span);
            return read(ExprInput::Part(field), field.ty());
        }
        if let Some(index) = self.look_up(Namespace::Var, name) {
            return self.resolve_var(declared_var_id(index), name, span, context);
        }
        if let Some(constant) = self.find_constant_or_group(name) {
            return constant;
        }
        self.resolve_value_of_any_enum(name, span, wanted, context)
    }

    fn resolve_var(
        &mut self,
        id: VarId,
        name: &str,
        span: Span,
        context: &ExprContext,
    ) -> TypedExpr {
        let var = &self.vars[id.index()];

        // A var whose type had an error gets the benefit of the doubt.
        let is_finite = var.is_finite() || var.ty == Type::Never;
        let needed = if is_finite { SessionAccess::Finite } else { SessionAccess::All };
        if context.session < needed {
            return self.report_not_offered(name, span, context);
        }
        read(ExprInput::Var(id), var.ty.clone())
    }

    /// The value called `name` in the enum `wanted`, unless a var of that enum has the name too.
    fn find_enum_value(&self, name: &str, wanted: Option<&Type>) -> Option<TypedExpr> {
        let Some(ty @ Type::Enum(enum_type)) = wanted else { return None };
        let value = enum_type.index_of(name)?;
        if *enum_type == self.role_type {
            self.mark_referenced(Namespace::Role, name);
        }

        let is_var = self.is_declared(Namespace::Var, name)
            && self.vars.iter().any(|var| var.name == name && var.ty.non_optional() == ty);
        if is_var {
            return None;
        }
        Some(TypedExpr::constant(Value::Enum(value), ty.clone()))
    }

    fn find_constant_or_group(&self, name: &str) -> Option<TypedExpr> {
        if let Some(index) = self.look_up(Namespace::Const, name) {
            return Some(match self.constants[index].clone() {
                Constant { ty: Type::Never, .. } => TypedExpr::ERROR,
                Constant { value, ty } => TypedExpr::constant(value, ty),
            });
        }

        let group = &self.groups[self.look_up(Namespace::Group, name)?];
        let states = group.iter().map(|state| Value::Enum(state.0));
        let ty = Type::Enum(Arc::clone(&self.state_type)).list();
        Some(TypedExpr::constant(Value::List(states.collect()), ty))
    }

    /// Compiles a word that can only be an enum's value, though not of the enum that is `wanted`.
    fn resolve_value_of_any_enum(
        &mut self,
        name: &str,
        span: Span,
        wanted: Option<&Type>,
        context: &ExprContext,
    ) -> TypedExpr {
        let owners = self.enums_by_value.get(name).map_or(&[][..], Vec::as_slice);

        match owners {
            [] => self.report_unknown_word(name, span, wanted, context),
            // The type that would have told which enum is meant had an error.
            _ if wanted == Some(&Type::Never) => {}
            [first, second, ..] if wanted.is_none() => {
                let message =
                    format!("`{name}` is a value of both `{}` and `{}`", first.name, second.name);
                self.error("ambiguous-name", message, span)
                    .help("compare it with something of the type that you mean");
            }
            [owner, ..] => {
                self.mark_referenced(Namespace::Enum, &owner.name);
                let ty = Type::Enum(Arc::clone(owner));
                return self.find_enum_value(name, Some(&ty)).unwrap_or(TypedExpr::ERROR);
            }
        }
        TypedExpr::ERROR
    }

    /// Whether the meaning of `node` may depend on a hint. That is so for a text, a list, a record,
    /// and a word that could be an enum's value or a constant.
    pub(super) fn may_need_hint(&self, node: &ExprNode, context: &ExprContext) -> bool {
        match &node.kind {
            ExprKind::Text(_) | ExprKind::List(_) | ExprKind::Record(_) => true,
            ExprKind::Dotted(name) => {
                let has_fixed_type = name.contains('.')
                    || matches!(&**name, "state" | "role" | "tool" | "own_files")
                    || self.is_declared(Namespace::Var, name)
                    || context.offered_field(name).is_some()
                    || context.items.iter().any(|(item, _)| item == name)
                    || context
                        .node_fields
                        .as_ref()
                        .is_some_and(|fields| fields.index_of(name).is_some());
                !has_fixed_type
            }
            _ => false,
        }
    }
}

/// Errors about names.
impl Compiler<'_> {
    /// Reports a field of the part, such as `path`, that is also the name of a var or a constant. A
    /// built-in policy always means the field, whatever the policies that use it declare.
    fn check_field_is_not_declared(&mut self, name: &str, span: Span) {
        let is_declared =
            self.is_declared(Namespace::Var, name) || self.is_declared(Namespace::Const, name);

        if is_declared && !self.is_built_in(span) {
            let message =
                format!("`{name}` is both declared in the policy and offered by the part");
            self.error("ambiguous-name", message, span).help("rename the var or the constant");
        }
    }

    fn report_unknown_word(
        &mut self,
        name: &str,
        span: Span,
        wanted: Option<&Type>,
        context: &ExprContext,
    ) {
        if context.any_target_has_parameter(name) {
            self.error("unknown-name", format!("there is no name `{name}`"), span)
                .help(format!("did you mean `args.{name}`?"));
        } else if matches!(name, "null" | "nil") {
            self.error("unknown-name", format!("there is no name `{name}`"), span)
                .help("write `none`, or test an optional with `has`");
        } else if Field::find(name).is_some() {
            self.report_not_offered(name, span, context);
        } else {
            self.report_unknown("name", name, span, |compiler| {
                compiler.visible_names(wanted, context)
            });
        }
    }

    /// Reports a name that exists, but can't be read in this context. Returns [`TypedExpr::ERROR`].
    pub(super) fn report_not_offered(
        &mut self,
        name: &str,
        span: Span,
        context: &ExprContext,
    ) -> TypedExpr {
        let help = match (context.session, Field::find(name)) {
            (SessionAccess::Finite, _) => {
                "a requirement reads only the state and the `bool` and enum vars"
            }
            (SessionAccess::Nothing, _) if context.node_fields.is_some() => {
                "a node offers `name`, `kind`, `tags`, `external`, `permissions` and `risk_score`"
            }
            (SessionAccess::Nothing, _) => "only literals and constants can stand here",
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

        let message = format!("`{name}` can't be read in {}", context.description);
        self.error("not-offered", message, span).help(help);
        TypedExpr::ERROR
    }

    /// The names that could stand here, as candidates for a "did you mean".
    fn visible_names(&self, wanted: Option<&Type>, context: &ExprContext) -> Vec<String> {
        let mut names: Vec<&str> = Vec::new();

        if let Some(Type::Enum(enum_type)) = wanted {
            names.extend(enum_type.names());
            if *enum_type == self.state_type {
                names.extend(self.names_in(Namespace::Group));
            }
            return to_strings(names);
        }

        for namespace in [Namespace::Var, Namespace::Const, Namespace::Group] {
            names.extend(self.names_in(namespace));
        }
        let offered_fields = Field::ALL.iter().filter(|field| context.offered.contains(**field));
        names.extend(offered_fields.map(|field| field.name()));
        names.extend(Fact::ALL.iter().map(|fact| fact.name()));
        names.extend(["state", "role", "tool", "true", "false", "none"]);
        names.extend(context.items.iter().map(|(item, _)| item.as_str()));
        names.extend(context.node_fields.iter().flat_map(|fields| fields.names()));
        names.extend(self.enums_by_value.keys().map(|value| value.as_str()));

        let mut names = to_strings(names);
        for (_, record) in &context.parameters {
            names.extend(record.names().map(|name| format!("args.{name}")));
        }
        names
    }
}

fn read(input: ExprInput, ty: Type) -> TypedExpr {
    TypedExpr::new(Expr::Read(input), ty)
}

/// The item of the innermost enclosing `any` or `all` that calls its item `name`.
fn find_quantifier_item(name: &str, context: &ExprContext) -> Option<TypedExpr> {
    let mut innermost_first = context.items.iter().rev().zip(0..);
    let ((_, ty), depth) = innermost_first.find(|((item, _), _)| item == name)?;
    Some(read(ExprInput::Item(depth), ty.clone()))
}

/// Drops the `?` from the type of the name written as `path`, if a `has` guards it.
fn narrow_if_guarded(mut typed: TypedExpr, path: &str, context: &ExprContext) -> TypedExpr {
    if typed.ty.is_optional() && context.known_present.iter().any(|known| known == path) {
        typed.ty = typed.ty.non_optional().clone();
    }
    typed
}
