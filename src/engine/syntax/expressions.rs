//! Expressions, grouped by precedence climbing, with a bound on the depth of the tree.

use std::iter::Peekable;

use pest::iterators::Pairs;
use rust_decimal::Decimal;

use super::declarations::NAMES;
use super::tree::{Expr, Form, Name, Operator};
use super::{Pair, Read, Reader, Rule};
use crate::base::diagnostic::{Diagnostic, SourceSpan, Span};
use crate::base::limits;
use crate::base::value::duration;

/// How tightly an operator holds its operands, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Or,
    And,
    Not,
    Comparison,
    Fallback,
    Sum,
    Product,
    Prefix,
}

/// The operators and operands of one `expr` that have not been grouped yet.
struct Chain<'a> {
    rest: Peekable<Pairs<'a, Rule>>,
    span: Span,
}

impl Reader<'_> {
    pub(super) fn expr(&self, pair: Pair<'_>, depth: usize) -> Read<Expr> {
        let span = self.span(&pair);
        self.climb(&mut Chain { rest: pair.into_inner().peekable(), span }, Binding::Or, depth)
    }

    /// Groups operands for as long as the operators bind at least as tightly as `least`.
    fn climb(&self, chain: &mut Chain<'_>, least: Binding, depth: usize) -> Read<Expr> {
        let mut left = self.prefixed(chain, depth)?;
        let mut previous = None;
        while let Some((operator, binding, tighter)) =
            chain.rest.peek().map(|pair| operator(pair.as_str()))
        {
            let Some(mark) = chain.rest.next_if(|_| binding >= least) else { break };
            if binding == Binding::Comparison && previous == Some(binding) {
                let mut error =
                    self.error("syntax", "comparisons can't be chained", self.span(&mark));
                error.help("join them with `and`, or add parentheses");
                return Err(error);
            }
            let right = self.climb(chain, tighter, depth + 1)?;
            let span = left.span.to(right.span);
            left = match &mut left.form {
                Form::And(items) | Form::Or(items) if previous == Some(binding) => {
                    let height = left.height.max(right.height + 1);
                    self.extend(items, right)?;
                    Expr { span, height, form: left.form }
                }
                _ => Expr::new(
                    span,
                    match operator {
                        Operator::And => Form::And(vec![left, right]),
                        Operator::Or => Form::Or(vec![left, right]),
                        _ => Form::Binary(operator, Box::new([left, right])),
                    },
                ),
            };
            // The left operand sinks a level with each operator, which `depth` can't foresee.
            if depth + left.height > limits::MAX_NESTING {
                return Err(self.too_deep(self.span(&mark)));
            }
            previous = Some(binding);
        }
        Ok(left)
    }

    fn extend(&self, items: &mut Vec<Expr>, last: Expr) -> Read<()> {
        if items.len() >= limits::MAX_CHAIN_OPERANDS {
            let mut error = self.error(
                "limit",
                format!("this chain has more than {} operands", limits::MAX_CHAIN_OPERANDS),
                last.span,
            );
            error.help("put the values in a list, and use `in`");
            return Err(error);
        }
        items.push(last);
        Ok(())
    }

    fn prefixed(&self, chain: &mut Chain<'_>, depth: usize) -> Read<Expr> {
        let pair = chain
            .rest
            .next()
            .ok_or_else(|| self.error("syntax", "this is incomplete", chain.span))?;
        let span = self.span(&pair);
        if depth > limits::MAX_NESTING {
            return Err(self.too_deep(span));
        }
        if pair.as_rule() != Rule::prefix {
            return self.operand(pair, span, depth + 1);
        }
        let (binding, form): (_, fn(Box<Expr>) -> Form) = match pair.as_str() {
            "not" => (Binding::Not, Form::Not),
            "has" => (Binding::Prefix, Form::Has),
            _ => (Binding::Prefix, Form::Negate),
        };
        let operand = self.climb(chain, binding, depth + 1)?;
        Ok(Expr::new(span.to(operand.span), form(Box::new(operand))))
    }

    fn operand(&self, pair: Pair<'_>, span: Span, depth: usize) -> Read<Expr> {
        let form = match pair.as_rule() {
            Rule::number => return self.number(&pair),
            Rule::string => Form::Text(self.name(&pair)?.text),
            Rule::dotted => Form::Dotted(pair.as_str().into()),
            Rule::record => Form::Record(self.entries(pair, depth)?),
            Rule::list => {
                let items = pair.into_inner().filter(|item| item.as_rule() == Rule::expr);
                Form::List(items.map(|item| self.expr(item, depth)).collect::<Read<_>>()?)
            }
            _ => return self.compound(pair, span, depth),
        };
        Ok(Expr::new(span, form))
    }

    fn compound(&self, pair: Pair<'_>, span: Span, depth: usize) -> Read<Expr> {
        let (rule, all) = (pair.as_rule(), pair.as_str().starts_with("all"));
        let mut parts = self.children(pair);
        let name = if matches!(rule, Rule::calls | Rule::quantifier) {
            parts.name()?
        } else {
            Name::default()
        };
        let mut next = || self.expr(parts.find(&[Rule::expr])?, depth);
        let first = next()?;
        // What extends rightmost ends where its last operand does, not after the space that follows.
        let (span, form) = match rule {
            Rule::size => (span, Form::Size(Box::new(first))),
            Rule::calls => (span, Form::Calls(Box::new((name, first)))),
            Rule::conditional => {
                let (then, otherwise) = (next()?, next()?);
                (span.to(otherwise.span), Form::If(Box::new([first, then, otherwise])))
            }
            Rule::quantifier => {
                let body = next()?;
                (
                    span.to(body.span),
                    Form::Quantifier { all, binding: Box::new((name, [first, body])) },
                )
            }
            _ => (span, first.form),
        };
        Ok(Expr::new(span, form))
    }

    /// The `name: value` pairs of a record or an argument list.
    pub(super) fn entries(&self, pair: Pair<'_>, depth: usize) -> Read<Vec<(Name, Expr)>> {
        let mut parts = self.children(pair);
        let mut entries = Vec::new();
        while let Some(name) = parts.take(NAMES) {
            entries.push((self.name(&name)?, self.expr(parts.find(&[Rule::expr])?, depth)?));
        }
        Ok(entries)
    }

    pub(super) fn number(&self, pair: &Pair<'_>) -> Read<Expr> {
        let (span, written) = (self.span(pair), pair.as_str());
        let digits = || written.replace('_', "");
        let (form, advice) = if written.contains(char::is_alphabetic) {
            (duration::parse(written).map(Form::Duration), duration::ADVICE)
        } else if written.contains('.') {
            (
                Decimal::from_str_exact(&digits()).ok().map(Form::Decimal),
                "a decimal holds up to 28 digits",
            )
        } else {
            (
                written.parse().or_else(|_| digits().parse()).ok().map(Form::Int),
                "an int holds up to 18 digits",
            )
        };
        form.map(|form| Expr::new(span, form)).ok_or_else(|| {
            let mut error = self.error(
                "bad-literal",
                format!("`{written}` is not a number or duration that fits"),
                span,
            );
            error.help(advice);
            error
        })
    }

    pub(super) fn too_deep(&self, span: Span) -> Box<Diagnostic> {
        Box::new(super::errors::too_deep(SourceSpan::new(self.source, span.range())))
    }
}

/// An operator, how it binds, and how tightly the operators in its right operand must.
fn operator(written: &str) -> (Operator, Binding, Binding) {
    let comparison = match written {
        "or" => return (Operator::Or, Binding::Or, Binding::And),
        "and" => return (Operator::And, Binding::And, Binding::Not),
        "??" => return (Operator::Fallback, Binding::Fallback, Binding::Fallback),
        "+" => return (Operator::Plus, Binding::Sum, Binding::Product),
        "-" => return (Operator::Minus, Binding::Sum, Binding::Product),
        "*" => return (Operator::Times, Binding::Product, Binding::Prefix),
        "==" => Operator::Equal,
        "!=" => Operator::Unequal,
        "<" => Operator::Less,
        "<=" => Operator::AtMost,
        ">" => Operator::Greater,
        ">=" => Operator::AtLeast,
        "in" => Operator::In,
        "matches" => Operator::Matches,
        "imatches" => Operator::IMatches,
        "inside" => Operator::Inside,
        _ => Operator::Under,
    };
    (comparison, Binding::Comparison, Binding::Fallback)
}
