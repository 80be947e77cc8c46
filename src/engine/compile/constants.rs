//! Evaluates constants while the policy is compiled, and bounds the memory that they take.
//!
//! A short policy can describe a vast value. After `const b = [a, a]`, `const c = [b, b]` and so
//! on, each line doubles the size. A long list may also be used by thousands of rules. So the size
//! of the constants is limited, copies are counted, and what is derived from a list is cached.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Compiler;
use super::context::ExprContext;
use super::dependencies::Definition;
use super::expr::{ERROR_EXPR, TypedExpr};
use super::namespaces::Namespace;
use crate::base::diagnostic::Span;
use crate::base::limits;
use crate::base::value::{Type, Value};
use crate::engine::eval::{ConcreteOracle, EvalError, EvalScope};
use crate::engine::policy::{Expr, PatternKind, Patterns};
use crate::engine::syntax::tree::{DeclBody, Declaration, ExprKind, ExprNode};

/// The result of a `const` declaration. One that has an error has the type `Never`.
#[derive(Clone)]
pub(super) struct Constant {
    pub value: Value,
    pub ty: Type,
}

/// What has been derived from each constant list, so that all the rules that use it can share that.
///
/// A list is identified by the address of its items, which its clones share. Each entry also holds
/// a clone of the list, so that the address cannot be freed and given to another.
#[derive(Default)]
pub(super) struct ListCaches {
    /// The lists that have been parsed as patterns.
    pub patterns: FxHashMap<PatternListKey, (Value, Patterns)>,
    /// The lists that have been made into hash sets, for `in`.
    pub sets: FxHashMap<usize, (Value, Arc<FxHashSet<Value>>)>,
    /// The lists whose texts have been converted to paths, URLs or hosts.
    converted: FxHashMap<(usize, TextConversion), (Value, Expr)>,
}

/// A constant list, and everything else that affects how it is parsed as patterns.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct PatternListKey {
    pub address: usize,
    pub kind: PatternKind,
    pub subject_is_host: bool,
}

/// What a constant text is converted to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum TextConversion {
    Path,
    Url,
    Host,
}

impl Compiler<'_> {
    /// Evaluates every `const` declaration, each after those that it refers to.
    pub(super) fn compile_constants(&mut self) {
        let declarations = self.declarations_to_compile(Namespace::Const);
        let mut definitions = Vec::with_capacity(declarations.len());
        for Declaration { name, body } in &declarations {
            let mut depends_on = Vec::new();
            if let DeclBody::Const { value, .. } = body {
                self.collect_constants_in(value, &mut depends_on);
            }
            definitions.push(Definition { name, depends_on });
        }
        self.constants = vec![Constant { value: Value::None, ty: Type::Never }; definitions.len()];

        let mut budget = SizeBudget { remaining: limits::MAX_CONSTANT_VALUES };
        for index in self.dependency_order(&definitions) {
            let Declaration { name, body } = declarations[index];
            let DeclBody::Const { ty, value: node } = body else { continue };

            let context = &mut ExprContext::for_constant();
            let TypedExpr { expr, ty } = match ty {
                Some(ty) => {
                    let ty = self.compile_type(ty);
                    TypedExpr::new(self.check(node, &ty, context), ty)
                }
                None => self.infer(node, None, context),
            };
            let Some(value) = self.evaluate(&expr, node.span) else { continue };

            if !(budget.spend_on_value(&value) && budget.spend_on_type(&ty, 0)) {
                let message = format!(
                    "constants hold at most {} values in all, {} levels deep",
                    limits::MAX_CONSTANT_VALUES,
                    limits::MAX_NESTING
                );
                self.error("limit", message, name.span);
                return;
            }
            self.constants[index] = Constant { value, ty };
        }
    }

    /// Adds the index of each constant that `node` mentions to `found`.
    fn collect_constants_in(&self, node: &ExprNode, found: &mut Vec<usize>) {
        if let ExprKind::Dotted(path) = &node.kind {
            let root = path.split('.').next().unwrap_or_default();
            found.extend(self.look_up(Namespace::Const, root));
        }
        for child in node.kind.children() {
            self.collect_constants_in(child, found);
        }
    }

    /// Checks and evaluates an expression that may read nothing but constants. Returns `None` if it
    /// has an error.
    pub(super) fn constant_value(&mut self, node: &ExprNode, ty: &Type) -> Option<Value> {
        let expr = self.check(node, ty, &mut ExprContext::for_constant());
        self.evaluate(&expr, node.span)
    }

    /// Evaluates a compiled expression that reads nothing, and reports a failure at `span`.
    pub(super) fn evaluate(&mut self, expr: &Expr, span: Span) -> Option<Value> {
        if expr.any(&mut |inner| *inner == ERROR_EXPR) {
            return None;
        }

        let message = match evaluate_without_inputs(expr) {
            Ok(value) => return Some(value),
            Err(EvalError::NoBase) => "a path here must be absolute".to_owned(),
            Err(error) => error.to_string(),
        };
        self.error("bad-literal", message, span);
        None
    }

    /// Counts a copy of `bytes` bytes that the expression at `span` causes, and reports the copy
    /// that first passes the limit.
    pub(super) fn count_copy(&mut self, bytes: usize, span: Span) {
        let was_within_limit = !self.has_copied_too_much();
        self.copied_bytes += bytes;

        if was_within_limit && self.has_copied_too_much() {
            let max_mib = limits::MAX_COPIED_BYTES >> 20;
            let message =
                format!("the uses of constants and groups come to more than {max_mib} MiB");
            self.error("limit", message, span);
        }
    }

    pub(super) fn has_copied_too_much(&self) -> bool {
        self.copied_bytes > limits::MAX_COPIED_BYTES
    }

    /// Returns what `convert` makes of `value`. For a list, it runs only once for each
    /// `conversion`.
    pub(super) fn convert_cached(
        &mut self,
        value: &Value,
        conversion: TextConversion,
        convert: impl FnOnce(&mut Self) -> Expr,
    ) -> Expr {
        let Value::List(items) = value else { return convert(self) };
        let key = (items.as_ptr().addr(), conversion);
        if let Some((_, converted)) = self.caches.converted.get(&key) {
            return converted.clone();
        }

        let converted = convert(self);
        self.caches.converted.insert(key, (value.clone(), converted.clone()));
        converted
    }
}

/// Replaces `expr` by its value, if its operands are constants. An expression whose evaluation
/// fails stays as it is, and fails again when it is used.
pub(super) fn fold_constants(expr: Expr) -> Expr {
    if !expr.children().all(|child| matches!(child, Expr::Const(_))) {
        return expr;
    }
    evaluate_without_inputs(&expr).map_or(expr, Expr::Const)
}

fn evaluate_without_inputs(expr: &Expr) -> Result<Value, EvalError> {
    EvalScope::of_arguments(&[], &ConcreteOracle::default()).value(expr).map(Cow::into_owned)
}

/// How many more values, and nodes of types, the constants may hold.
///
/// A shared item counts each time that it appears. Each method returns `false` as soon as the
/// budget runs out, so measuring a vast value takes no longer than measuring one at the limit.
struct SizeBudget {
    remaining: usize,
}

impl SizeBudget {
    fn spend_one(&mut self) -> bool {
        let Some(remaining) = self.remaining.checked_sub(1) else { return false };
        self.remaining = remaining;
        true
    }

    fn spend_on_value(&mut self, value: &Value) -> bool {
        if !self.spend_one() {
            return false;
        }
        match value {
            Value::List(items) => items.iter().all(|item| self.spend_on_value(item)),
            _ => true,
        }
    }

    /// This also returns `false` for a type that nests too deeply.
    fn spend_on_type(&mut self, ty: &Type, depth: usize) -> bool {
        if depth > limits::MAX_NESTING || !self.spend_one() {
            return false;
        }
        match ty {
            Type::List(inner) | Type::Optional(inner) => self.spend_on_type(inner, depth + 1),
            Type::Record(record) => record
                .fields
                .iter()
                .all(|(_, field_type)| self.spend_on_type(field_type, depth + 1)),
            _ => true,
        }
    }
}
