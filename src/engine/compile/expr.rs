//! Type-checks expressions, and builds their compiled form.
//!
//! The checking is bidirectional. [`Compiler::infer`] works out an expression's type from its
//! parts, and [`Compiler::check`] also requires that type to fit an expected one. The expected type
//! flows down as a *hint*, because some expressions can be read in several ways: `"/srv"` may be a
//! text or a path, and `low` may be a value of more than one enum.
//!
//! Names are in `resolve.rs`, binary operators in `operators.rs`, and lists, records and the
//! conversion of constants in `literals.rs`.

use super::Compiler;
use super::constants::fold_constants;
use super::context::{ExprContext, SessionAccess};
use super::namespaces::Namespace;
use crate::base::diagnostic::Span;
use crate::base::value::{Type, Value};
use crate::engine::policy::{ArithmeticOperator, Expr, ToolId};
use crate::engine::syntax::tree::{CallsNode, ExprKind, ExprNode, QuantifierNode};

/// Stands in for an expression whose error has been reported.
pub(super) const ERROR_EXPR: Expr = Expr::Const(Value::Unknown);

/// A compiled expression and its type.
pub(super) struct TypedExpr {
    pub expr: Expr,
    pub ty: Type,
}

impl TypedExpr {
    /// Stands in for an expression whose error has been reported. Its type fits everywhere, so it
    /// causes no further errors.
    pub const ERROR: Self = Self { expr: ERROR_EXPR, ty: Type::Never };

    pub fn new(expr: Expr, ty: Type) -> Self {
        Self { expr, ty }
    }

    pub fn constant(value: Value, ty: Type) -> Self {
        Self { expr: Expr::Const(value), ty }
    }

    pub fn boolean(expr: Expr) -> Self {
        Self { expr, ty: Type::Bool }
    }
}

/// The operator that joins the operands of a chain.
#[derive(Clone, Copy, PartialEq)]
enum Connective {
    And,
    Or,
}

impl Compiler<'_> {
    /// Compiles an expression that must be a `bool`.
    pub(super) fn check_condition(&mut self, node: &ExprNode, context: &mut ExprContext) -> Expr {
        self.check(node, &Type::Bool, context)
    }

    /// Compiles an expression whose type must fit `expected`.
    pub(super) fn check(
        &mut self,
        node: &ExprNode,
        expected: &Type,
        context: &mut ExprContext,
    ) -> Expr {
        let TypedExpr { expr, ty } = self.infer(node, Some(expected), context);

        // `Never` is expected where the expected type itself had an error.
        if ty.is_assignable_to(expected) || *expected == Type::Never {
            expr
        } else {
            self.report_mismatch(node, &ty, &format!("`{expected}`")).expr
        }
    }

    /// Compiles an expression and works out its type. The type need not fit `hint`, which only says
    /// how to read what could be read in several ways.
    pub(super) fn infer(
        &mut self,
        node: &ExprNode,
        hint: Option<&Type>,
        context: &mut ExprContext,
    ) -> TypedExpr {
        if self.has_copied_too_much() {
            return TypedExpr::ERROR;
        }

        let typed = self.infer_unconverted(node, hint, context);
        let typed = match (typed.expr, hint.map(Type::non_optional)) {
            (Expr::Const(value), Some(wanted))
                if !typed.ty.is_assignable_to(wanted) && !value.is_unknown() =>
            {
                self.convert_constant(value, typed.ty, wanted, node.span)
            }
            (expr, _) => TypedExpr::new(expr, typed.ty),
        };

        // A name is short, but the constant or the group behind it may not be.
        if matches!(node.kind, ExprKind::Dotted(_)) {
            self.count_copy(unshared_bytes(&typed.expr), node.span);
            if self.has_copied_too_much() {
                return TypedExpr::ERROR;
            }
        }
        typed
    }

    fn infer_unconverted(
        &mut self,
        node: &ExprNode,
        hint: Option<&Type>,
        context: &mut ExprContext,
    ) -> TypedExpr {
        match &node.kind {
            ExprKind::Int(n) => TypedExpr::constant(Value::Int(*n), Type::Int),
            ExprKind::Decimal(n) => TypedExpr::constant(Value::Decimal(*n), Type::Decimal),
            ExprKind::Duration(n) => TypedExpr::constant(Value::Duration(*n), Type::Duration),
            ExprKind::Text(text) => TypedExpr::constant(Value::Text(text.clone()), Type::Text),
            ExprKind::Dotted(path) => self.resolve_and_narrow(path, node.span, hint, context),
            ExprKind::List(items) => self.infer_list(items, hint, context),
            ExprKind::Record(fields) => self.infer_record(fields, node.span, hint, context),
            ExprKind::Not(operand) => {
                TypedExpr::boolean(Expr::Not(Box::new(self.check_condition(operand, context))))
            }
            ExprKind::Has(operand) => {
                let operand = self.infer_optional(operand, None, context);
                TypedExpr::boolean(Expr::Has(Box::new(operand.expr)))
            }
            ExprKind::And(operands) => {
                TypedExpr::boolean(Expr::And(self.check_chain(operands, Connective::And, context)))
            }
            ExprKind::Or(operands) => {
                TypedExpr::boolean(Expr::Or(self.check_chain(operands, Connective::Or, context)))
            }
            ExprKind::Negate(operand) => self.infer_negation(operand, context),
            ExprKind::Size(operand) => self.infer_size(operand, context),
            ExprKind::Calls(calls) => self.infer_calls(calls, node.span, context),
            ExprKind::Binary(operator, operands) => {
                self.infer_binary(*operator, operands, hint, context)
            }
            ExprKind::If(operands) => self.infer_conditional(operands, hint, context),
            ExprKind::Quantifier(quantifier) => self.infer_quantifier(quantifier, context),
        }
    }

    /// Compiles the operand of `has`, or the left operand of `??`. It must be an optional, and it
    /// counts as one even where an earlier `has` has shown that it has a value.
    pub(super) fn infer_optional(
        &mut self,
        node: &ExprNode,
        hint: Option<&Type>,
        context: &mut ExprContext,
    ) -> TypedExpr {
        let typed = match &node.kind {
            ExprKind::Dotted(path) => self.resolve_dotted(path, node.span, hint, context),
            _ => self.infer(node, hint, context),
        };

        if typed.ty.is_optional() {
            typed
        } else {
            self.report_mismatch(node, &typed.ty, "an optional")
        }
    }

    /// Compiles the operands of `a and b and …`, or of the same with `or`.
    fn check_chain(
        &mut self,
        operands: &[ExprNode],
        connective: Connective,
        context: &mut ExprContext,
    ) -> Box<[Expr]> {
        // An `and` evaluates an operand only if those before it were true, and an `or` only if they
        // were false. That is what lets `has x and x > 1` use `x`.
        let outcome_to_continue = connective == Connective::And;

        context.scoped(|context| {
            let mut compiled = Vec::with_capacity(operands.len());
            for operand in operands {
                match (self.check_condition(operand, context), connective) {
                    // `a and (b and c)` becomes one flat chain.
                    (Expr::And(inner), Connective::And) | (Expr::Or(inner), Connective::Or) => {
                        compiled.extend(inner);
                    }
                    (expr, _) => compiled.push(expr),
                }
                context.assume(operand, outcome_to_continue);
            }
            compiled.into()
        })
    }

    /// Compiles `-x` as `x * -1`.
    fn infer_negation(&mut self, operand: &ExprNode, context: &mut ExprContext) -> TypedExpr {
        let TypedExpr { expr, ty } = self.infer(operand, None, context);
        if !matches!(ty, Type::Int | Type::Decimal | Type::Duration) {
            return self.report_mismatch(operand, &ty, "a number or a duration");
        }

        let product = Expr::Arithmetic {
            operator: ArithmeticOperator::Multiply,
            is_decimal: ty == Type::Decimal,
            operands: Box::new([expr, Expr::Const(Value::Int(-1))]),
        };
        TypedExpr::new(fold_constants(product), ty)
    }

    fn infer_size(&mut self, operand: &ExprNode, context: &mut ExprContext) -> TypedExpr {
        let TypedExpr { expr, ty } = self.infer(operand, None, context);
        if !matches!(ty, Type::Text | Type::Path | Type::Url | Type::Json | Type::List(_)) {
            return self.report_mismatch(operand, &ty, "text, a list or `json`");
        }
        TypedExpr::new(fold_constants(Expr::Size(Box::new(expr))), Type::Int)
    }

    fn infer_calls(&mut self, calls: &CallsNode, span: Span, context: &ExprContext) -> TypedExpr {
        if context.session < SessionAccess::All {
            return self.report_not_offered("calls(…)", span, context);
        }

        let tool_index = self.resolve(Namespace::Tool, &calls.tool);
        let window = self.constant_value(&calls.window, &Type::Duration);
        let (Some(tool_index), Some(Value::Duration(window))) = (tool_index, window) else {
            return TypedExpr::new(ERROR_EXPR, Type::Int);
        };

        // A session must remember the tool's calls for as long as any expression counts them.
        let tool = &mut self.tools[tool_index];
        tool.window = tool.window.max(Some(window));
        TypedExpr::new(Expr::Calls(ToolId(tool_index as u32), window), Type::Int)
    }

    fn infer_conditional(
        &mut self,
        [condition_node, then_node, else_node]: &[ExprNode; 3],
        hint: Option<&Type>,
        context: &mut ExprContext,
    ) -> TypedExpr {
        let condition = self.check_condition(condition_node, context);
        let then = context
            .assuming_true(Some(condition_node), |context| self.infer(then_node, hint, context));
        let else_hint = hint.or(Some(&then.ty));
        let otherwise = context
            .assuming_false(condition_node, |context| self.infer(else_node, else_hint, context));

        let Some(ty) = then.ty.common_supertype(&otherwise.ty) else {
            let expected = format!("`{}`, like the other branch", then.ty);
            return self.report_mismatch(else_node, &otherwise.ty, &expected);
        };
        TypedExpr::new(Expr::If(Box::new([condition, then.expr, otherwise.expr])), ty)
    }

    fn infer_quantifier(
        &mut self,
        quantifier: &QuantifierNode,
        context: &mut ExprContext,
    ) -> TypedExpr {
        let QuantifierNode { is_all, item, operands: [list_node, condition_node] } = quantifier;
        self.check_is_not_upper_case(item);

        let mut list = self.infer(list_node, None, context);
        if !matches!(list.ty, Type::List(_)) {
            list = self.report_mismatch(list_node, &list.ty, "a list");
        }

        // The item hides any outer name that it shares, so a `has` on that name says nothing here.
        let outer_known_present = context.known_present.clone();
        context.known_present.retain(|path| path.split('.').next() != Some(&item.text));
        context.items.push((item.text.clone(), list.ty.item_type().clone()));
        let condition = self.check_condition(condition_node, context);
        context.items.pop();
        context.known_present = outer_known_present;

        let operands = Box::new([list.expr, condition]);
        TypedExpr::boolean(Expr::Quantifier { all: *is_all, operands })
    }

    /// Reports that `node` has the type `found`, which is not what the words `expected` describe.
    /// Returns [`TypedExpr::ERROR`].
    pub(super) fn report_mismatch(
        &mut self,
        node: &ExprNode,
        found: &Type,
        expected: &str,
    ) -> TypedExpr {
        let may_have_value = matches!(found, Type::Optional(inner) if **inner != Type::Never);
        let is_unguarded_name = may_have_value && matches!(node.kind, ExprKind::Dotted(_));

        if is_unguarded_name {
            let name = self.text(node.span);
            let message =
                format!("expected {expected}, but `{name}` is `{found}` and may be `none`");
            let help =
                format!("guard it with `has {name} and …`, or give a fallback with `{name} ?? …`");
            self.error("maybe-none", message, node.span).help(help);
        } else if *found != Type::Never {
            // An expression of the type `Never` has had its error reported already.
            let message = format!("expected {expected}, found `{found}`");
            self.error("type-mismatch", message, node.span);
        }
        TypedExpr::ERROR
    }
}

/// The memory that the value of a name takes beyond what it shares with the name's declaration.
fn unshared_bytes(expr: &Expr) -> usize {
    match expr {
        Expr::Const(Value::Text(text)) | Expr::RelativePath(text) => text.len(),
        Expr::Const(Value::List(items)) if !items.is_shared() => size_of_val(&**items),
        Expr::List(items) => {
            items.iter().map(|item| size_of::<Expr>() + unshared_bytes(item)).sum()
        }
        _ => 0,
    }
}
