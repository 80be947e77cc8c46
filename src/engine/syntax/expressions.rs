//! Builds expression trees from pest's pairs.
//!
//! The grammar gives an expression as a flat sequence of operands and operators. This module groups
//! them by *precedence climbing*: it reads an operand, and then takes operators for as long as they
//! bind at least as tightly as the caller asked. The right operand of each is read by a recursive
//! call that takes only tighter operators. In `a + b * c + d`, the call for the first `+`'s right
//! operand takes `b * c` and stops at the second `+`, which gives `(a + (b * c)) + d`.
//!
//! Every method takes a `depth`, the number of levels above the node that it builds, and refuses to
//! go past [`limits::MAX_NESTING`].

use std::iter::Peekable;

use pest::iterators::Pairs;
use rust_decimal::Decimal;

use super::builder::{BuildResult, Children, NAME_RULES, TreeBuilder};
use super::grammar::{Pair, Rule};
use super::tree::{BinaryOperator, CallsNode, ExprKind, ExprNode, NamedExpr, QuantifierNode};
use crate::base::diagnostic::Span;
use crate::base::limits;
use crate::base::value::duration;

/// How tightly an operator binds its operands, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Or,
    And,
    Not,
    Comparison,
    Fallback,
    Sum,
    Product,
    /// `has` and the minus sign.
    Prefix,
}

/// An operator that stands between operands.
#[derive(Clone, Copy)]
enum InfixOperator {
    Or,
    And,
    Binary(BinaryOperator),
}

/// The operands and operators of one expression that have not been grouped yet.
struct FlatExpr<'a> {
    remaining: Peekable<Pairs<'a, Rule>>,
    span: Span,
}

impl TreeBuilder<'_> {
    fn expr(&self, pair: Pair<'_>, depth: usize) -> BuildResult<ExprNode> {
        let mut flat = FlatExpr { span: self.span(&pair), remaining: pair.into_inner().peekable() };
        self.climb(&mut flat, Precedence::Or, depth)
    }

    /// Groups operands for as long as the operators bind at least as tightly as `loosest`.
    fn climb(
        &self,
        flat: &mut FlatExpr<'_>,
        loosest: Precedence,
        depth: usize,
    ) -> BuildResult<ExprNode> {
        let mut left = self.prefixed_operand(flat, depth)?;
        let mut previous: Option<Precedence> = None;

        while let Some(pair) = flat.remaining.peek() {
            let operator = InfixOperator::parse(pair.as_str());
            let precedence = operator.precedence();
            if precedence < loosest {
                break;
            }
            let operator_span = self.span(pair);
            flat.remaining.next();

            let continues_chain = previous == Some(precedence);
            if continues_chain && precedence == Precedence::Comparison {
                let mut error = self.error("syntax", "comparisons can't be chained", operator_span);
                error.help("join them with `and`, or add parentheses");
                return Err(error);
            }

            let right = self.climb(flat, precedence.of_right_operand(), depth + 1)?;
            let span = left.span.to(right.span);
            match &mut left.kind {
                // `a and b and c` becomes one node with three operands.
                ExprKind::And(operands) | ExprKind::Or(operands) if continues_chain => {
                    left.span = span;
                    left.height = left.height.max(right.height + 1);
                    self.extend_chain(operands, right)?;
                }
                _ => left = ExprNode::new(span, operator.apply(left, right)),
            }

            // In `a + b + c`, each operator pushes `a` one level down. `depth` could not foresee
            // that when `a` was built, so the limit is checked again here.
            if depth + left.height > limits::MAX_NESTING {
                return Err(self.too_deep(operator_span));
            }
            previous = Some(precedence);
        }
        Ok(left)
    }

    /// Adds an operand to a chain of `and` or of `or`.
    fn extend_chain(&self, operands: &mut Vec<ExprNode>, operand: ExprNode) -> BuildResult<()> {
        if operands.len() >= limits::MAX_CHAIN_OPERANDS {
            let message =
                format!("this chain has more than {} operands", limits::MAX_CHAIN_OPERANDS);
            let mut error = self.error("limit", message, operand.span);
            error.help("put the values in a list, and use `in`");
            return Err(error);
        }

        operands.push(operand);
        Ok(())
    }

    /// Builds the next operand, with any `not`, `has` or `-` before it.
    fn prefixed_operand(&self, flat: &mut FlatExpr<'_>, depth: usize) -> BuildResult<ExprNode> {
        let pair = flat.remaining.next().ok_or_else(|| self.incomplete(flat.span))?;
        let span = self.span(&pair);
        if depth > limits::MAX_NESTING {
            return Err(self.too_deep(span));
        }
        if pair.as_rule() != Rule::prefix {
            return self.operand(pair, span, depth + 1);
        }

        // `not a == b` negates the whole comparison, while `-a + b` negates only `a`.
        let prefix = pair.as_str();
        let loosest = if prefix == "not" { Precedence::Not } else { Precedence::Prefix };
        let operand = Box::new(self.climb(flat, loosest, depth + 1)?);

        let span = span.to(operand.span);
        let kind = match prefix {
            "not" => ExprKind::Not(operand),
            "has" => ExprKind::Has(operand),
            _ => ExprKind::Negate(operand),
        };
        Ok(ExprNode::new(span, kind))
    }

    fn operand(&self, pair: Pair<'_>, span: Span, depth: usize) -> BuildResult<ExprNode> {
        let kind = match pair.as_rule() {
            Rule::number => return self.number(&pair),
            Rule::conditional => return self.conditional(pair, depth),
            Rule::quantifier => return self.quantifier(pair, depth),
            Rule::string => ExprKind::Text(self.name(&pair)?.text),
            Rule::dotted => ExprKind::Dotted(pair.as_str().into()),
            Rule::record => ExprKind::Record(self.named_exprs(pair, depth)?),
            Rule::list => ExprKind::List(self.list_items(pair, depth)?),
            Rule::size => ExprKind::Size(Box::new(self.children(pair).nested_expr(depth)?)),
            Rule::calls => ExprKind::Calls(self.calls(pair, depth)?),
            // The only operand left is an expression in parentheses, which needs no node of its
            // own.
            _ => self.children(pair).nested_expr(depth)?.kind,
        };
        Ok(ExprNode::new(span, kind))
    }

    fn list_items(&self, pair: Pair<'_>, depth: usize) -> BuildResult<Vec<ExprNode>> {
        let items = pair.into_inner().filter(|child| child.as_rule() == Rule::expr);
        items.map(|item| self.expr(item, depth)).collect()
    }

    fn calls(&self, pair: Pair<'_>, depth: usize) -> BuildResult<Box<CallsNode>> {
        let mut children = self.children(pair);
        let tool = children.name()?;
        let window = children.nested_expr(depth)?;
        Ok(Box::new(CallsNode { tool, window }))
    }

    fn conditional(&self, pair: Pair<'_>, depth: usize) -> BuildResult<ExprNode> {
        let mut children = self.children(pair);
        let condition = children.nested_expr(depth)?;
        let then = children.nested_expr(depth)?;
        let otherwise = children.nested_expr(depth)?;

        // The pair's own span would include the space after the last operand.
        let span = children.span.to(otherwise.span);
        Ok(ExprNode::new(span, ExprKind::If(Box::new([condition, then, otherwise]))))
    }

    fn quantifier(&self, pair: Pair<'_>, depth: usize) -> BuildResult<ExprNode> {
        let is_all = pair.as_str().starts_with("all");
        let mut children = self.children(pair);
        let item = children.name()?;
        let list = children.nested_expr(depth)?;
        let condition = children.nested_expr(depth)?;

        let span = children.span.to(condition.span);
        let quantifier = QuantifierNode { is_all, item, operands: [list, condition] };
        Ok(ExprNode::new(span, ExprKind::Quantifier(Box::new(quantifier))))
    }

    /// Builds the `NAME: EXPR` entries of a record or of an argument list.
    pub(super) fn named_exprs(&self, pair: Pair<'_>, depth: usize) -> BuildResult<Vec<NamedExpr>> {
        let mut children = self.children(pair);
        let mut entries = Vec::new();
        while let Some(name) = children.take(NAME_RULES) {
            let name = self.name(&name)?;
            entries.push(NamedExpr { name, value: children.nested_expr(depth)? });
        }
        Ok(entries)
    }

    /// Builds an int, a decimal or a duration. The grammar matches all three as one token.
    pub(super) fn number(&self, pair: &Pair<'_>) -> BuildResult<ExprNode> {
        let span = self.span(pair);
        let written = pair.as_str();
        let invalid = |help: &str| {
            let message = format!("`{written}` is not a number or duration that fits");
            let mut error = self.error("bad-literal", message, span);
            error.help(help);
            error
        };

        let kind = if written.contains(char::is_alphabetic) {
            ExprKind::Duration(
                duration::parse(written).ok_or_else(|| invalid(duration::FORMAT_HINT))?,
            )
        } else if written.contains('.') {
            let decimal = Decimal::from_str_exact(&written.replace('_', ""));
            ExprKind::Decimal(decimal.map_err(|_| invalid("a decimal holds up to 28 digits"))?)
        } else {
            // Few ints hold a `_`, so the first try saves an allocation.
            let int = written.parse().or_else(|_| written.replace('_', "").parse());
            ExprKind::Int(int.map_err(|_| invalid("an int holds up to 18 digits"))?)
        };
        Ok(ExprNode::new(span, kind))
    }
}

impl Children<'_, '_> {
    /// Skips to the next expression, and builds it `depth` levels down.
    pub(super) fn nested_expr(&mut self, depth: usize) -> BuildResult<ExprNode> {
        self.builder.expr(self.skip_to(&[Rule::expr])?, depth)
    }
}

impl InfixOperator {
    /// Reads a token that the grammar has matched as an `operator`.
    fn parse(token: &str) -> Self {
        Self::Binary(match token {
            "or" => return Self::Or,
            "and" => return Self::And,
            "??" => BinaryOperator::Fallback,
            "+" => BinaryOperator::Plus,
            "-" => BinaryOperator::Minus,
            "*" => BinaryOperator::Times,
            "==" => BinaryOperator::Equal,
            "!=" => BinaryOperator::Unequal,
            "<" => BinaryOperator::Less,
            "<=" => BinaryOperator::AtMost,
            ">" => BinaryOperator::Greater,
            ">=" => BinaryOperator::AtLeast,
            "in" => BinaryOperator::In,
            "matches" => BinaryOperator::Matches,
            "imatches" => BinaryOperator::IMatches,
            "inside" => BinaryOperator::Inside,
            _ => BinaryOperator::Under,
        })
    }

    fn precedence(self) -> Precedence {
        match self {
            Self::Or => Precedence::Or,
            Self::And => Precedence::And,
            Self::Binary(BinaryOperator::Fallback) => Precedence::Fallback,
            Self::Binary(BinaryOperator::Plus | BinaryOperator::Minus) => Precedence::Sum,
            Self::Binary(BinaryOperator::Times) => Precedence::Product,
            Self::Binary(_) => Precedence::Comparison,
        }
    }

    fn apply(self, left: ExprNode, right: ExprNode) -> ExprKind {
        match self {
            Self::Or => ExprKind::Or(vec![left, right]),
            Self::And => ExprKind::And(vec![left, right]),
            Self::Binary(operator) => ExprKind::Binary(operator, Box::new([left, right])),
        }
    }
}

impl Precedence {
    /// The loosest precedence that the right operand of such an operator may contain.
    ///
    /// This is the next tighter level, which makes operators group to the left. The exception is
    /// `??`, which groups to the right: `a ?? b ?? c` is `a ?? (b ?? c)`.
    fn of_right_operand(self) -> Self {
        match self {
            Self::Or => Self::And,
            Self::And => Self::Not,
            Self::Not => Self::Comparison,
            Self::Comparison | Self::Fallback => Self::Fallback,
            Self::Sum => Self::Product,
            Self::Product | Self::Prefix => Self::Prefix,
        }
    }
}
