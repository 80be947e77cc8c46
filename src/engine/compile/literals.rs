//! Compiles list and record literals, and converts constants to the types that are expected.
//!
//! The language has no literal for a path, a URL or JSON. A text such as `"/srv"` becomes a path
//! where a path is expected. Only constants are converted, so a conversion never fails at run time
//! for being ill formed.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Compiler;
use super::constants::{TextConversion, fold_constants};
use super::context::ExprContext;
use super::expr::{ERROR_EXPR, TypedExpr};
use super::namespaces::{Namespace, to_strings};
use crate::base::diagnostic::Span;
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{RecordType, Type, TypedValue, Value};
use crate::engine::parts::parse_url;
use crate::engine::policy::Expr;
use crate::engine::syntax::tree::{ExprKind, ExprNode, NamedExpr};

impl Compiler<'_> {
    /// Compiles `[a, b, …]`. Its items have the narrowest type that they all fit.
    pub(super) fn infer_list(
        &mut self,
        nodes: &[ExprNode],
        hint: Option<&Type>,
        context: &mut ExprContext,
    ) -> TypedExpr {
        let expected_item = match hint.map(Type::non_optional) {
            Some(Type::List(item)) => Some(&**item),
            _ => None,
        };

        let mut items = Vec::with_capacity(nodes.len());
        let mut common_type = Type::Never;
        for node in nodes {
            // Without a hint from outside, the earlier items say how to read this one.
            let earlier_type = if common_type == Type::Never { None } else { Some(&common_type) };
            let TypedExpr { expr, mut ty } =
                self.infer(node, expected_item.or(earlier_type), context);

            match (&node.kind, expr) {
                // A group in a list stands for its states, and not for an inner list.
                (ExprKind::Dotted(name), Expr::Const(Value::List(states)))
                    if self.is_declared(Namespace::Group, name) =>
                {
                    items.extend(states.iter().cloned().map(Expr::Const));
                    ty = ty.item_type().clone();
                }
                (_, expr) => items.push(expr),
            }

            if let Some(expected) = expected_item
                && ty.is_assignable_to(expected)
            {
                ty = expected.clone();
            }
            let Some(joined) = common_type.common_supertype(&ty) else {
                let expected = format!("`{common_type}`, like the items before it");
                return self.report_mismatch(node, &ty, &expected);
            };
            common_type = joined;
        }
        TypedExpr::new(fold_constants(Expr::List(items.into())), common_type.list())
    }

    /// Compiles `{ name: value, … }`, as a record of the hinted type if there is one.
    pub(super) fn infer_record(
        &mut self,
        entries: &[NamedExpr],
        span: Span,
        hint: Option<&Type>,
        context: &mut ExprContext,
    ) -> TypedExpr {
        if let Some(Type::Record(record)) = hint.map(Type::non_optional) {
            let values = self.check_named_values(entries, record, "field", span, context);
            let expr = fold_constants(Expr::List(values.into()));
            return TypedExpr::new(expr, Type::Record(Arc::clone(record)));
        }

        self.check_distinct(entries.iter().map(|entry| &entry.name));
        let mut values = Vec::new();
        let mut fields = Vec::new();
        for entry in entries {
            let TypedExpr { expr, ty } = self.infer(&entry.value, None, context);
            values.push(expr);
            fields.push((entry.name.text.clone(), ty));
        }

        let ty = Type::Record(Arc::new(RecordType::new(fields, false)));
        TypedExpr::new(fold_constants(Expr::List(values.into())), ty)
    }

    /// Compiles one value for each field of `record`, in the record's order. An optional field may
    /// be left out.
    ///
    /// Error messages call an entry a `noun`, and a missing one is reported at `span`.
    pub(super) fn check_named_values(
        &mut self,
        entries: &[NamedExpr],
        record: &RecordType,
        noun: &str,
        span: Span,
        context: &mut ExprContext,
    ) -> Vec<Expr> {
        let earlier_error_count = self.errors.len();
        for name in self.check_distinct(entries.iter().map(|entry| &entry.name)) {
            if record.index_of(&name.text).is_none() {
                self.report_unknown(noun, &name.text, name.span, |_| to_strings(record.names()));
            }
        }
        let has_wrong_name = self.errors.len() > earlier_error_count;

        // Inserting in reverse keeps the first of two entries with one name.
        let given: FxHashMap<_, _> =
            entries.iter().rev().map(|entry| (&entry.name.text, &entry.value)).collect();

        let mut values = Vec::with_capacity(record.fields.len());
        for (field, ty) in &record.fields {
            values.push(match given.get(field) {
                Some(value) => self.check(value, ty, context),
                None if ty.is_optional() => Expr::Const(Value::None),
                // The wrong name was probably meant for this field, and one error is enough.
                None if has_wrong_name => ERROR_EXPR,
                None => {
                    self.error("missing-clause", format!("the {noun} `{field}` is missing"), span);
                    ERROR_EXPR
                }
            });
        }
        values
    }

    /// Converts a constant of the type `ty` to `wanted`. If the language has no such conversion,
    /// the constant comes back unchanged, and the caller reports the mismatch.
    pub(super) fn convert_constant(
        &mut self,
        value: Value,
        ty: Type,
        wanted: &Type,
        span: Span,
    ) -> TypedExpr {
        let text = value.as_str().unwrap_or_default();

        match (&ty, wanted) {
            (Type::Optional(_), _) => TypedExpr::constant(value, ty),
            (Type::Text, Type::Path) => self.text_to_path(text, span),
            (Type::Text, Type::Url) => self.text_to_url(text, span),
            // `role == "agent"` means the same as `role == agent`.
            (Type::Text, Type::Enum(enum_type)) if *enum_type == self.role_type => {
                self.resolve_and_narrow(text, span, Some(wanted), &ExprContext::for_constant())
            }
            (Type::List(item), Type::List(wanted_item))
                if **item == Type::Text && matches!(**wanted_item, Type::Path | Type::Url) =>
            {
                TypedExpr::new(self.convert_texts(&value, wanted_item, span), wanted.clone())
            }
            (_, Type::Json) => {
                let json = TypedValue(&value, &ty).to_json();
                TypedExpr::constant(Value::Json(Arc::new(json)), Type::Json)
            }
            _ => TypedExpr::constant(value, ty),
        }
    }

    /// Converts a list of texts to a list of `wanted_item`, which is `path` or `url`.
    fn convert_texts(&mut self, list: &Value, wanted_item: &Type, span: Span) -> Expr {
        let conversion =
            if *wanted_item == Type::Path { TextConversion::Path } else { TextConversion::Url };

        self.convert_cached(list, conversion, |compiler| {
            let items = list.items().iter().map(|text| {
                compiler.convert_constant(text.clone(), Type::Text, wanted_item, span).expr
            });
            fold_constants(Expr::List(items.collect()))
        })
    }

    fn text_to_path(&mut self, text: &str, span: Span) -> TypedExpr {
        // The real folders come with each request. Any folder will do to check a relative path.
        let placeholder_folders = BaseDirs { cwd: Some("/"), home: Some("/") };

        match path::to_absolute(text, placeholder_folders) {
            Ok(path) if text.starts_with('/') => TypedExpr::constant(Value::Text(path), Type::Path),
            Ok(_) => TypedExpr::new(Expr::RelativePath(text.into()), Type::Path),
            Err(error) => {
                self.error("bad-literal", error.to_string(), span);
                TypedExpr::ERROR
            }
        }
    }

    fn text_to_url(&mut self, text: &str, span: Span) -> TypedExpr {
        let Some(url) = parse_url(text) else {
            self.error("bad-literal", "this is not a URL with a host", span);
            return TypedExpr::ERROR;
        };
        TypedExpr::constant(Value::Url(Arc::new(url)), Type::Url)
    }
}
