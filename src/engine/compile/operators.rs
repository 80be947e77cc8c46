//! Type-checks the binary operators, and picks the form of each that is quickest to evaluate.
//!
//! The four operators that match against patterns are in `patterns.rs`.

use std::sync::Arc;

use super::Compiler;
use super::constants::{TextConversion, fold_constants};
use super::context::ExprContext;
use super::expr::{ERROR_EXPR, TypedExpr};
use super::patterns::parse_host;
use crate::base::diagnostic::Span;
use crate::base::value::{Type, Value};
use crate::engine::policy::{ArithmeticOperator, Comparison, Expr, PatternKind, Patterns};
use crate::engine::syntax::tree::{BinaryOperator, ExprNode};

/// `in` searches a constant list item by item up to this length, and by hash beyond it.
const MAX_SCANNED_ITEMS: usize = 8;

/// One of a binary operator's two operands.
#[derive(Clone, Copy)]
pub(super) enum OperandSide {
    Left,
    Right,
}

impl Compiler<'_> {
    pub(super) fn infer_binary(
        &mut self,
        operator: BinaryOperator,
        operands: &[ExprNode; 2],
        hint: Option<&Type>,
        context: &mut ExprContext,
    ) -> TypedExpr {
        use BinaryOperator as Operator;

        let condition = match operator {
            Operator::Times => {
                return self.infer_arithmetic(ArithmeticOperator::Multiply, operands, context);
            }
            Operator::Plus => {
                return self.infer_arithmetic(ArithmeticOperator::Add, operands, context);
            }
            Operator::Minus => {
                return self.infer_arithmetic(ArithmeticOperator::Subtract, operands, context);
            }
            Operator::Fallback => return self.infer_fallback(operands, hint, context),
            Operator::Equal => self.check_comparison(Comparison::Equal, operands, context),
            Operator::Unequal => self.check_comparison(Comparison::Unequal, operands, context),
            Operator::Less => self.check_comparison(Comparison::Less, operands, context),
            Operator::AtMost => self.check_comparison(Comparison::AtMost, operands, context),
            Operator::Greater => self.check_comparison(Comparison::Greater, operands, context),
            Operator::AtLeast => self.check_comparison(Comparison::AtLeast, operands, context),
            Operator::In => self.check_membership(operands, context),
            Operator::Matches | Operator::IMatches | Operator::Under | Operator::Inside => {
                self.check_match(operator, operands, context)
            }
        };
        TypedExpr::boolean(condition)
    }

    fn infer_arithmetic(
        &mut self,
        operator: ArithmeticOperator,
        [left_node, right_node]: &[ExprNode; 2],
        context: &mut ExprContext,
    ) -> TypedExpr {
        let left = self.infer(left_node, None, context);
        let right = self.infer(right_node, None, context);

        // Durations can be added to each other, and multiplied by an int.
        let is_product = operator == ArithmeticOperator::Multiply;
        let ty = match (&left.ty, &right.ty) {
            (Type::Int, Type::Int) => Type::Int,
            (Type::Int | Type::Decimal, Type::Int | Type::Decimal) => Type::Decimal,
            (Type::Duration, Type::Duration) if !is_product => Type::Duration,
            (Type::Duration, Type::Int) | (Type::Int, Type::Duration) if is_product => {
                Type::Duration
            }
            (Type::Duration, _) => {
                let expected = if is_product { "`int`" } else { "`duration`" };
                return self.report_mismatch(right_node, &right.ty, expected);
            }
            (Type::Int | Type::Decimal, _) => {
                return self.report_mismatch(right_node, &right.ty, "a number");
            }
            _ => return self.report_mismatch(left_node, &left.ty, "a number or a duration"),
        };

        let operands = Box::new([left.expr, right.expr]);
        let expr = Expr::Arithmetic { operator, is_decimal: ty == Type::Decimal, operands };
        TypedExpr::new(fold_constants(expr), ty)
    }

    /// Compiles `optional ?? fallback`.
    fn infer_fallback(
        &mut self,
        [optional_node, fallback_node]: &[ExprNode; 2],
        hint: Option<&Type>,
        context: &mut ExprContext,
    ) -> TypedExpr {
        let optional = self.infer_optional(optional_node, hint, context);
        let value_type = optional.ty.non_optional();
        let fallback = self.infer(fallback_node, Some(value_type), context);

        match value_type.common_supertype(&fallback.ty) {
            Some(ty) => {
                TypedExpr::new(Expr::Fallback(Box::new([optional.expr, fallback.expr])), ty)
            }
            None => self.report_mismatch(fallback_node, &fallback.ty, &format!("`{value_type}`")),
        }
    }

    /// Compiles both operands, and returns them as left and right.
    ///
    /// In `low == tier`, only the type of `tier` tells which enum `low` belongs to. So the operand
    /// that needs no hint is compiled first. `hint_from` gets that operand's type and side, and
    /// gives the hint for the other one.
    pub(super) fn infer_operands(
        &mut self,
        [left_node, right_node]: &[ExprNode; 2],
        hint_from: fn(&Type, OperandSide) -> Option<Type>,
        context: &mut ExprContext,
    ) -> [TypedExpr; 2] {
        if self.may_need_hint(left_node, context) && !self.may_need_hint(right_node, context) {
            let right = self.infer(right_node, None, context);
            let hint = hint_from(&right.ty, OperandSide::Right);
            [self.infer(left_node, hint.as_ref(), context), right]
        } else {
            let left = self.infer(left_node, None, context);
            let hint = hint_from(&left.ty, OperandSide::Left);
            [left, self.infer(right_node, hint.as_ref(), context)]
        }
    }

    fn check_comparison(
        &mut self,
        comparison: Comparison,
        operands: &[ExprNode; 2],
        context: &mut ExprContext,
    ) -> Expr {
        let [left_node, right_node] = operands;
        let [left, right] =
            self.infer_operands(operands, |ty, _| Some(ty.non_optional().clone()), context);
        let is_equality = matches!(comparison, Comparison::Equal | Comparison::Unequal);

        // `x != none` is another way to write `has x`.
        if is_equality && right.expr == Expr::Const(Value::None) && left.ty.is_optional() {
            let has = Expr::Has(Box::new(left.expr));
            return if comparison == Comparison::Equal { Expr::Not(Box::new(has)) } else { has };
        }
        if right.expr == ERROR_EXPR {
            return ERROR_EXPR;
        }

        let is_ordered = match &left.ty {
            Type::Enum(enum_type) => *enum_type != self.role_type,
            ty => matches!(ty, Type::Int | Type::Decimal | Type::Duration),
        };
        if left.ty.is_optional() || !(is_equality || is_ordered) {
            let expected = if is_equality { "a value" } else { "a number, a duration or an enum" };
            return self.report_mismatch(left_node, &left.ty, expected).expr;
        }
        if right.ty.is_optional() || left.ty.common_supertype(&right.ty).is_none() {
            return self.report_mismatch(right_node, &right.ty, &format!("`{}`", left.ty)).expr;
        }

        // The faster forms have the constant on the right, and the host on the left.
        let should_swap =
            matches!(left.expr, Expr::Const(_)) || (right.expr.is_host() && !left.expr.is_host());
        if should_swap {
            self.build_comparison(right.expr, comparison.mirrored(), left.expr, left_node.span)
        } else {
            self.build_comparison(left.expr, comparison, right.expr, right_node.span)
        }
    }

    /// Builds a comparison whose types have been checked. `other` is written at `other_span`.
    fn build_comparison(
        &mut self,
        subject: Expr,
        comparison: Comparison,
        other: Expr,
        other_span: Span,
    ) -> Expr {
        let other = self.normalize_constant_hosts(&subject, other, other_span);

        match (subject, other) {
            (Expr::Read(input), Expr::Const(value)) => {
                Expr::CompareToConst(input, comparison, value)
            }
            // Texts have no order, so this comparison is `==` or `!=`.
            (subject, other) if needs_host_parsing(&subject, &other) => {
                let is_same = match_computed_hosts(subject, other);
                if comparison == Comparison::Equal { is_same } else { Expr::Not(Box::new(is_same)) }
            }
            (subject, other) => Expr::Compare(comparison, Box::new([subject, other])),
        }
    }

    /// Compiles `item in list`.
    fn check_membership(&mut self, operands: &[ExprNode; 2], context: &mut ExprContext) -> Expr {
        let [item_node, list_node] = operands;
        let hint_from = |ty: &Type, side| match side {
            OperandSide::Left => Some(ty.non_optional().clone().list()),
            OperandSide::Right => Some(ty.item_type().clone()),
        };
        let [item, list] = self.infer_operands(operands, hint_from, context);

        if item.ty.is_optional() {
            return self.report_mismatch(item_node, &item.ty, "a value").expr;
        }
        if !matches!(&list.ty, Type::List(listed) if listed.common_supertype(&item.ty).is_some()) {
            let expected = match &item.ty {
                Type::Never => "a list".to_owned(),
                item_type => format!("`[{item_type}]`"),
            };
            return self.report_mismatch(list_node, &list.ty, &expected).expr;
        }

        match self.normalize_constant_hosts(&item.expr, list.expr, list_node.span) {
            Expr::Const(Value::List(items)) if items.len() > MAX_SCANNED_ITEMS => {
                let cached = self.caches.sets.entry(items.as_ptr().addr());
                let (_, set) = cached.or_insert_with(|| {
                    (Value::List(items.clone()), Arc::new(items.iter().cloned().collect()))
                });
                Expr::InSet(Box::new(item.expr), Arc::clone(set))
            }
            list if needs_host_parsing(&item.expr, &list) => match_computed_hosts(item.expr, list),
            list => Expr::In(Box::new([item.expr, list])),
        }
    }

    /// If `subject` is a URL's host and `other` is a constant text or list, gives those texts the
    /// canonical spelling of a host. That makes `host == "Example.COM"` hold for `example.com`.
    fn normalize_constant_hosts(&mut self, subject: &Expr, other: Expr, span: Span) -> Expr {
        let Expr::Const(value) = &other else { return other };
        if !subject.is_host() {
            return other;
        }

        self.convert_cached(value, TextConversion::Host, |compiler| {
            // A value that is not a list counts as its own only item.
            let texts = value.items().iter().filter_map(Value::as_str);
            match texts.map(parse_host).collect::<Result<Arc<[Value]>, _>>() {
                Ok(hosts) if matches!(value, Value::List(_)) => {
                    Expr::Const(Value::List(hosts.into()))
                }
                Ok(hosts) => Expr::Const(hosts.first().unwrap_or(value).clone()),
                Err(error) => {
                    compiler.error("bad-pattern", error.to_string(), span);
                    ERROR_EXPR
                }
            }
        })
    }
}

/// Whether a URL's host is compared with text that is known only when a request is judged. That
/// text may be spelt in any way, so it must be parsed as a host each time.
fn needs_host_parsing(subject: &Expr, other: &Expr) -> bool {
    subject.is_host() && !other.is_host() && !matches!(other, Expr::Const(_))
}

/// The condition that `host` is the host in a text, or one of the hosts in a list of texts.
fn match_computed_hosts(host: Expr, texts: Expr) -> Expr {
    Expr::Match(Box::new(host), Patterns::Computed(PatternKind::Host, Box::new(texts)))
}
