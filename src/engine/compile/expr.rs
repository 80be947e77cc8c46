//! Type checking. The type that is expected flows down, to give meaning to enum values and literals.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Compiler, Space};
use crate::base::diagnostic::Span;
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{RecordType, Text, Type, TypedValue, Value};
use crate::engine::eval::{ConcreteOracle, EvalScope};
use crate::engine::parts::parse_url;
use crate::engine::policy::{Arithmetic, Expr, RuleTarget, ToolId};
use crate::engine::syntax::tree::{self, Form, Name};

/// What an expression may read where it stands.
#[derive(Default)]
pub(super) struct Context {
    /// Where that is, for messages: "a trip".
    pub place: &'static str,
    pub session: Access,
    /// Whether there is a request, with a role and a sender.
    pub request: bool,
    /// The parameters of each op or tool that the request may name. Empty if any lacks them.
    pub parameters: SmallVec<[(RuleTarget, Arc<RecordType>); 1]>,
    /// The fields of a topology's node, which are read by their bare names.
    pub node: Option<RecordType>,
    pub offers: Offers,
    /// The items of the enclosing `any` and `all`, outermost first.
    pub items: Vec<(Text, Type)>,
    /// The optionals that a `has` guards here.
    pub present: Vec<Text>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    #[default]
    Nothing,
    Finite,
    All,
}

/// What every part that a rule covers has.
#[derive(Clone, Copy, Default)]
pub(super) struct Offers {
    pub tool: bool,
    pub path: bool,
    pub url: bool,
    pub command: bool,
}

impl Context {
    pub fn constant() -> Self {
        Self { place: "a constant", ..Self::default() }
    }

    pub fn of_session(place: &'static str) -> Self {
        Self { place, session: Access::All, ..Self::default() }
    }

    /// Runs `check` where `condition` is known to be `truth`.
    pub fn given<T>(
        &mut self,
        condition: Option<&tree::Expr>,
        truth: bool,
        check: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let before = self.present.len();
        condition.inspect(|condition| self.learn(condition, truth));
        let checked = check(self);
        self.present.truncate(before);
        checked
    }

    fn learn(&mut self, condition: &tree::Expr, truth: bool) {
        match (&condition.form, truth) {
            (Form::Has(inner), true) => {
                if let Form::Dotted(path) = &inner.form {
                    self.present.push(path.clone());
                }
            }
            (Form::Not(inner), _) => self.learn(inner, !truth),
            (Form::And(items), true) | (Form::Or(items), false) => {
                items.iter().for_each(|item| self.learn(item, truth))
            }
            _ => {}
        }
    }
}

/// What a text can be read as.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Spelling {
    Path,
    Url,
    Host,
}

pub(super) type Checked = (Expr, Type);

impl Compiler<'_> {
    /// Stands for an expression that has been reported.
    pub(super) const IN_ERROR: Expr = Expr::Const(Value::Unknown);
    pub(super) const FAILED: Checked = (Self::IN_ERROR, Type::Never);

    pub(super) fn condition(&mut self, written: &tree::Expr, context: &mut Context) -> Expr {
        self.expect(written, &Type::Bool, context)
    }

    pub(super) fn expect(
        &mut self,
        written: &tree::Expr,
        wanted: &Type,
        context: &mut Context,
    ) -> Expr {
        let (expr, ty) = self.infer(written, Some(wanted), context);
        if ty.fits(wanted) || *wanted == Type::Never {
            expr
        } else {
            self.mismatch(written, &ty, &format!("`{wanted}`")).0
        }
    }

    /// Reports that `written`, of type `found`, is not what is `wanted`.
    pub(super) fn mismatch(&mut self, written: &tree::Expr, found: &Type, wanted: &str) -> Checked {
        let text = self.text(written.span);
        if matches!(found, Type::Optional(inner) if **inner != Type::Never)
            && matches!(written.form, Form::Dotted(_))
        {
            let help =
                format!("guard it with `has {text} and …`, or give a fallback with `{text} ?? …`");
            self.error(
                "maybe-none",
                format!("expected {wanted}, but `{text}` is `{found}` and may be `none`"),
                written.span,
            )
            .help(help);
        } else if *found != Type::Never {
            self.error(
                "type-mismatch",
                format!("expected {wanted}, found `{found}`"),
                written.span,
            );
        }
        Self::FAILED
    }

    /// The expression and its type. `hint` only says how to read what could be read several ways.
    pub(super) fn infer(
        &mut self,
        written: &tree::Expr,
        hint: Option<&Type>,
        context: &mut Context,
    ) -> Checked {
        if !self.may_copy(0, written) {
            return Self::FAILED;
        }
        let boxed = Box::new;
        let (expr, ty) = match &written.form {
            Form::Int(n) => (Expr::Const(Value::Int(*n)), Type::Int),
            Form::Decimal(n) => (Expr::Const(Value::Decimal(*n)), Type::Decimal),
            Form::Duration(n) => (Expr::Const(Value::Duration(*n)), Type::Duration),
            Form::Text(text) => (Expr::Const(Value::Text(text.clone())), Type::Text),
            Form::Dotted(path) => self.dotted(path, written.span, hint, true, context),
            Form::List(items) => self.list(items, hint, context),
            Form::Record(entries) => self.record_value(entries, written, hint, context),
            Form::Not(inner) => (Expr::Not(boxed(self.condition(inner, context))), Type::Bool),
            Form::Has(inner) => {
                (Expr::Has(boxed(self.optional(inner, None, context).0)), Type::Bool)
            }
            Form::And(items) => (Expr::And(self.chain(items, true, context)), Type::Bool),
            Form::Or(items) => (Expr::Or(self.chain(items, false, context)), Type::Bool),
            Form::Negate(inner) => self.negated(inner, context),
            Form::Size(inner) => match self.infer(inner, None, context) {
                (expr, Type::Text | Type::Path | Type::Url | Type::Json | Type::List(_)) => {
                    (folded(Expr::Size(boxed(expr))), Type::Int)
                }
                (_, ty) => self.mismatch(inner, &ty, "text, a list or `json`"),
            },
            Form::Calls(call) => self.calls(&call.0, &call.1, written, context),
            Form::Binary(operator, operands) => self.binary(*operator, operands, hint, context),
            Form::If(branches) => self.conditional(branches, hint, context),
            Form::Quantifier { all, binding } => {
                self.quantifier(*all, &binding.0, &binding.1, context)
            }
        };
        let (expr, ty) = match (expr, hint.map(Type::present)) {
            (Expr::Const(value), Some(wanted)) if !ty.fits(wanted) && !value.is_unknown() => {
                self.converted(value, ty, wanted, written)
            }
            (expr, _) => (expr, ty),
        };
        if matches!(written.form, Form::Dotted(_)) && !self.may_copy(own_bytes(&expr), written) {
            return Self::FAILED;
        }
        (expr, ty)
    }

    /// A constant of type `ty`, read as `wanted` if it can be: text as a path, say.
    fn converted(
        &mut self,
        value: Value,
        ty: Type,
        wanted: &Type,
        written: &tree::Expr,
    ) -> Checked {
        let text = value.as_str().unwrap_or_default();
        let converted = match (&ty, wanted) {
            (Type::Optional(_), _) => return (Expr::Const(value), ty),
            (Type::Text, Type::Path) => {
                match path::resolve(text, BaseDirs { cwd: Some("/"), home: Some("/") }) {
                    Ok(path) if text.starts_with('/') => Ok(Expr::Const(Value::Text(path))),
                    Ok(_) => Ok(Expr::Path(text.into())),
                    Err(why) => Err(why.to_owned()),
                }
            }
            (Type::Text, Type::Url) => parse_url(text)
                .map(|url| Expr::Const(Value::Url(Arc::new(url))))
                .ok_or("this is not a URL with a host".to_owned()),
            (Type::Text, Type::Enum(roles)) if *roles == self.role_type => {
                return self.dotted(text, written.span, Some(wanted), true, &Context::constant());
            }
            (Type::List(item), Type::List(wanted_item))
                if **item == Type::Text && matches!(**wanted_item, Type::Path | Type::Url) =>
            {
                let spelling =
                    if **wanted_item == Type::Path { Spelling::Path } else { Spelling::Url };
                Ok(self.respell(&value, spelling, |it| {
                    let convert = |item: &Value| {
                        it.converted(item.clone(), Type::Text, wanted_item, written).0
                    };
                    folded(Expr::List(value.items().iter().map(convert).collect()))
                }))
            }
            (_, Type::Json) => {
                Ok(Expr::Const(Value::Json(Arc::new(TypedValue(&value, &ty).to_json()))))
            }
            _ => return (Expr::Const(value), ty),
        };
        converted.map_or_else(
            |why| {
                self.error("bad-literal", why, written.span);
                Self::FAILED
            },
            |expr| (expr, wanted.clone()),
        )
    }

    /// What `make` makes of a constant. Any number of rules may use one list, so that is done once.
    pub(super) fn respell(
        &mut self,
        value: &Value,
        spelling: Spelling,
        make: impl FnOnce(&mut Self) -> Expr,
    ) -> Expr {
        let Value::List(items) = value else { return make(self) };
        let key = (items.as_ptr().addr(), spelling);
        if let Some((_, made)) = self.respelt.get(&key) {
            return made.clone();
        }
        let made = make(self);
        self.respelt.insert(key, (value.clone(), made.clone()));
        made
    }

    /// The operand of `has` or `??`, which stays optional even where it is known to be present.
    pub(super) fn optional(
        &mut self,
        written: &tree::Expr,
        hint: Option<&Type>,
        context: &mut Context,
    ) -> Checked {
        let (expr, ty) = match &written.form {
            Form::Dotted(path) => self.dotted(path, written.span, hint, false, context),
            _ => self.infer(written, hint, context),
        };
        if ty.is_optional() { (expr, ty) } else { self.mismatch(written, &ty, "an optional") }
    }

    /// The operands of `and` or `or`. Each is reached only while those before it are `so_far`.
    fn chain(&mut self, items: &[tree::Expr], so_far: bool, context: &mut Context) -> Box<[Expr]> {
        context.given(None, so_far, |context| {
            let mut checked = Vec::with_capacity(items.len());
            for item in items {
                match (self.condition(item, context), so_far) {
                    (Expr::And(inner), true) | (Expr::Or(inner), false) => checked.extend(inner),
                    (expr, _) => checked.push(expr),
                }
                context.learn(item, so_far);
            }
            checked.into()
        })
    }

    fn list(
        &mut self,
        items: &[tree::Expr],
        hint: Option<&Type>,
        context: &mut Context,
    ) -> Checked {
        let hint = hint
            .map(Type::present)
            .and_then(|hint| if let Type::List(item) = hint { Some(&**item) } else { None });
        let (mut checked, mut joined) = (Vec::with_capacity(items.len()), Type::Never);
        for item in items {
            let (expr, mut ty) =
                self.infer(item, hint.or(Some(&joined).filter(|ty| **ty != Type::Never)), context);
            match (&item.form, expr) {
                (Form::Dotted(name), Expr::Const(Value::List(states)))
                    if self.is_declared(Space::Group, name) =>
                {
                    checked.extend(states.iter().cloned().map(Expr::Const));
                    ty = ty.item().clone();
                }
                (_, expr) => checked.push(expr),
            }
            let ty = hint.filter(|hint| ty.fits(hint)).cloned().unwrap_or(ty);
            match joined.join(&ty) {
                Some(both) => joined = both,
                None => {
                    return self.mismatch(
                        item,
                        &ty,
                        &format!("`{joined}`, like the items before it"),
                    );
                }
            }
        }
        (folded(Expr::List(checked.into())), joined.list())
    }

    fn record_value(
        &mut self,
        entries: &[(Name, tree::Expr)],
        whole: &tree::Expr,
        hint: Option<&Type>,
        context: &mut Context,
    ) -> Checked {
        if let Some(Type::Record(record)) = hint.map(Type::present) {
            let values = self.named_values(entries, record, ("field", whole.span), context);
            return (folded(Expr::List(values.into())), Type::Record(Arc::clone(record)));
        }
        self.distinct(entries.iter().map(|(name, _)| name));
        let (mut values, mut fields) = (Vec::new(), Vec::new());
        for (name, value) in entries {
            let (value, ty) = self.infer(value, None, context);
            values.push(value);
            fields.push((name.text.clone(), ty));
        }
        (folded(Expr::List(values.into())), Type::Record(Arc::new(RecordType::new(fields, false))))
    }

    /// One value for each field of `record`, in its order. An optional one may be left out.
    pub(super) fn named_values(
        &mut self,
        entries: &[(Name, tree::Expr)],
        record: &RecordType,
        (what, whole): (&str, Span),
        context: &mut Context,
    ) -> Vec<Expr> {
        let errors = self.errors.len();
        for name in self
            .distinct(entries.iter().map(|(name, _)| name))
            .filter(|name| record.find(&name.text).is_none())
        {
            self.unknown::<()>(what, &name.text, name.span, |_| {
                record.names().map(str::to_owned).collect()
            });
        }
        let misspelt = self.errors.len() > errors;
        let given: FxHashMap<_, _> =
            entries.iter().rev().map(|(name, value)| (&name.text, value)).collect();
        let value = |(field, ty): &(Text, Type)| match given.get(field) {
            Some(value) => self.expect(value, ty, context),
            None if ty.is_optional() => Expr::Const(Value::None),
            None if misspelt => Self::IN_ERROR,
            None => {
                self.error("missing-clause", format!("the {what} `{field}` is missing"), whole);
                Self::IN_ERROR
            }
        };
        record.fields.iter().map(value).collect()
    }

    fn negated(&mut self, inner: &tree::Expr, context: &mut Context) -> Checked {
        let (expr, ty) = self.infer(inner, None, context);
        if !matches!(ty, Type::Int | Type::Decimal | Type::Duration) {
            return self.mismatch(inner, &ty, "a number or a duration");
        }
        let operands = Box::new([expr, Expr::Const(Value::Int(-1))]);
        (
            folded(Expr::Arithmetic {
                operator: Arithmetic::Multiply,
                exact: ty == Type::Decimal,
                operands,
            }),
            ty,
        )
    }

    fn calls(
        &mut self,
        tool: &Name,
        window: &tree::Expr,
        whole: &tree::Expr,
        context: &Context,
    ) -> Checked {
        if context.session < Access::All {
            return self.not_offered("calls(…)", whole.span, context);
        }
        let (Some(place), Some(Value::Duration(window))) =
            (self.require(Space::Tool, tool), self.constant(window, &Type::Duration))
        else {
            return (Self::IN_ERROR, Type::Int);
        };
        self.tools[place].window = self.tools[place].window.max(Some(window));
        (Expr::Calls(ToolId(place as u32), window), Type::Int)
    }

    fn conditional(
        &mut self,
        [when, then, otherwise]: &[tree::Expr; 3],
        hint: Option<&Type>,
        context: &mut Context,
    ) -> Checked {
        let condition = self.condition(when, context);
        let (first, first_type) =
            context.given(Some(when), true, |context| self.infer(then, hint, context));
        let hint = hint.or(Some(&first_type));
        let (second, second_type) =
            context.given(Some(when), false, |context| self.infer(otherwise, hint, context));
        match first_type.join(&second_type) {
            Some(ty) => (Expr::If(Box::new([condition, first, second])), ty),
            None => self.mismatch(
                otherwise,
                &second_type,
                &format!("`{first_type}`, like the other branch"),
            ),
        }
    }

    fn quantifier(
        &mut self,
        all: bool,
        item: &Name,
        [list, body]: &[tree::Expr; 2],
        context: &mut Context,
    ) -> Checked {
        self.check_case(item, false);
        let (items, item_type) = match self.infer(list, None, context) {
            (items, Type::List(ty)) => (items, (*ty).clone()),
            (_, ty) => self.mismatch(list, &ty, "a list"),
        };
        // What was known of a name that the item hides says nothing of the item.
        let outer = context.present.clone();
        context.present.retain(|path| path.split('.').next() != Some(&item.text));
        context.items.push((item.text.clone(), item_type));
        let body = self.condition(body, context);
        context.items.pop();
        context.present = outer;
        (Expr::Quantifier { all, operands: Box::new([items, body]) }, Type::Bool)
    }
}

/// The memory that what a name stands for does not share with its declaration.
fn own_bytes(expr: &Expr) -> usize {
    match expr {
        Expr::Const(Value::Text(text)) | Expr::Path(text) => text.len(),
        Expr::Const(Value::List(items)) if !items.is_shared() => size_of_val(&**items),
        Expr::List(items) => items.iter().map(|item| size_of::<Expr>() + own_bytes(item)).sum(),
        _ => 0,
    }
}

/// The value of `expr`, if its operands are constants and it has one.
pub(super) fn folded(expr: Expr) -> Expr {
    if !expr.children().all(|child| matches!(child, Expr::Const(_))) {
        return expr;
    }
    let value =
        EvalScope::of_arguments(&[], &ConcreteOracle::default()).value(&expr).map(Cow::into_owned);
    value.map_or(expr, Expr::Const)
}
