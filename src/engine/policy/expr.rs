//! Compiled expressions, in which every name is resolved and every type has been checked.
//!
//! Several variants are faster forms of others, which the compiler picks where it can. The
//! evaluator, in `engine::eval`, gives them all their meaning.

use std::cmp::Ordering;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{ExprInput, Field, Patterns, RuleTarget, ToolId, UrlField};
use crate::base::value::{Text, Value};

/// A condition or a value in a compiled policy.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expr {
    Const(Value),
    /// A value from the session or the request.
    Read(ExprInput),
    /// A faster `Compare`, of a read with a constant. Most conditions are made of these, and this
    /// form needs no box.
    CompareToConst(ExprInput, Comparison, Value),
    Compare(Comparison, Box<[Expr; 2]>),
    Not(Box<Expr>),
    And(Box<[Expr]>),
    Or(Box<[Expr]>),
    /// Whether an optional has a value.
    Has(Box<Expr>),
    /// Whether the first operand is an item of the second, which is a list.
    In(Box<[Expr; 2]>),
    /// A faster `In`, for a long constant list.
    InSet(Box<Expr>, Arc<FxHashSet<Value>>),
    /// `matches`, `imatches`, `under` or `inside`, with its left and right sides.
    Match(Box<Expr>, Patterns),
    /// `all` or `any`. The operands are the list, and the condition on each of its items.
    Quantifier {
        all: bool,
        operands: Box<[Expr; 2]>,
    },
    /// The expressions after `if`, `then` and `else`.
    If(Box<[Expr; 3]>),
    /// `a ?? b`, which is `b` where `a` is `none`.
    Fallback(Box<[Expr; 2]>),
    Arithmetic {
        operator: ArithmeticOperator,
        /// Whether the result's type is `decimal`. The operands may still hold ints, since an int
        /// can stand wherever a decimal is expected.
        is_decimal: bool,
        operands: Box<[Expr; 2]>,
    },
    /// `size(x)`: the characters of a text, the items of a list, or the bytes of JSON.
    Size(Box<Expr>),
    /// How many calls of the tool went ahead within this many milliseconds.
    Calls(ToolId, i64),
    /// A list of items, or a record's fields in the order of its type.
    List(Box<[Expr]>),
    /// The field of a record that has this index.
    Field(Box<Expr>, usize),
    UrlField(Box<Expr>, UrlField),
    /// A path that starts from `~` or from the working folder, and so is resolved for each request.
    RelativePath(Text),
    /// An argument whose index differs among a rule's targets, with its index in each.
    ArgumentByTarget(Box<[(RuleTarget, usize)]>),
}

/// One of `==`, `!=`, `<`, `<=`, `>` and `>=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// One of `+`, `-` and `*`. The language has no division.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ArithmeticOperator {
    Add,
    Subtract,
    Multiply,
}

impl Expr {
    pub const TRUE: Self = Self::Const(Value::Bool(true));

    /// The expressions directly inside this one.
    pub fn children(&self) -> impl Iterator<Item = &Expr> {
        let operands: &[Expr] = match self {
            Self::Const(_)
            | Self::Read(_)
            | Self::CompareToConst(..)
            | Self::Calls(..)
            | Self::RelativePath(_)
            | Self::ArgumentByTarget(_) => &[],
            Self::And(items) | Self::Or(items) | Self::List(items) => items,
            Self::Compare(_, pair) | Self::In(pair) | Self::Fallback(pair) => &**pair,
            Self::Quantifier { operands, .. } | Self::Arithmetic { operands, .. } => &**operands,
            Self::If(branches) => &**branches,
            Self::Not(inner)
            | Self::Has(inner)
            | Self::Size(inner)
            | Self::InSet(inner, _)
            | Self::Match(inner, _)
            | Self::Field(inner, _)
            | Self::UrlField(inner, _) => std::slice::from_ref(inner),
        };

        let computed_patterns = match self {
            Self::Match(_, Patterns::Computed(_, patterns)) => Some(&**patterns),
            _ => None,
        };
        operands.iter().chain(computed_patterns)
    }

    /// Whether this expression, or any expression within it, meets `predicate`.
    pub fn any(&self, predicate: &mut impl FnMut(&Expr) -> bool) -> bool {
        predicate(self) || self.children().any(|child| child.any(predicate))
    }

    /// Whether the expression reads anything that meets `predicate`.
    pub fn reads(&self, mut predicate: impl FnMut(ExprInput) -> bool) -> bool {
        self.any(&mut |expr| match expr {
            Self::Read(read) | Self::CompareToConst(read, ..) => predicate(*read),
            _ => false,
        })
    }

    /// Whether the expression reads a field of the part that is being judged.
    pub fn reads_part(&self) -> bool {
        self.reads(|read| matches!(read, ExprInput::Part(_)))
    }

    /// Calls `visit` with everything that the expression reads.
    pub fn for_each_read(&self, mut visit: impl FnMut(ExprInput)) {
        // A search that finds nothing visits every node.
        self.reads(|read| {
            visit(read);
            false
        });
    }

    /// Whether this is the current item of the innermost `any` or `all`, or a field of that item.
    pub fn is_innermost_item(&self) -> bool {
        match self {
            Self::Field(inner, _) | Self::UrlField(inner, _) => inner.is_innermost_item(),
            _ => matches!(self, Self::Read(ExprInput::Item(0))),
        }
    }

    /// Whether this is the host of a URL. Unlike other text, it has already been parsed and put in
    /// its canonical spelling.
    #[inline]
    pub fn is_host(&self) -> bool {
        matches!(self, Self::Read(ExprInput::Part(Field::Host)) | Self::UrlField(_, UrlField::Host))
    }

    /// The operands of a top-level `and`, or else the expression itself.
    pub fn conjuncts(&self) -> &[Expr] {
        if let Self::And(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// Whether evaluating the expression could end in `POLICY_ERROR` for some request.
    pub fn can_fail(&self) -> bool {
        self.any(&mut |expr| expr.can_fail_itself())
    }

    /// Whether this node could fail even when all its operands have been evaluated.
    pub fn can_fail_itself(&self) -> bool {
        match self {
            // Arithmetic can overflow.
            Self::Arithmetic { .. } => true,
            // The request may not give the folder that a relative path or pattern starts from.
            Self::RelativePath(_) => true,
            Self::Match(_, Patterns::Fixed { anchored, .. }) => !anchored,
            // A text may not be a valid host, or a valid pattern.
            Self::Match(subject, Patterns::Domains(_)) => !subject.is_host(),
            Self::Match(_, Patterns::Computed(matcher, _)) => matcher.can_fail(),
            // A loop inside a loop can use up the steps that one decision is allowed.
            Self::Quantifier { operands, .. } => {
                let [_, condition] = &**operands;
                condition.any(&mut |expr| expr.walks_a_list_or_text())
            }
            _ => false,
        }
    }

    /// Whether this node, inside an `any` or `all`, walks more than the current item.
    fn walks_a_list_or_text(&self) -> bool {
        match self {
            Self::Size(measured) => !measured.is_innermost_item(),
            Self::Quantifier { .. } | Self::In(_) | Self::Match(_, Patterns::Computed(..)) => true,
            _ => false,
        }
    }
}

impl Comparison {
    /// Whether the comparison holds of two values that stand in this order.
    #[inline]
    pub fn accepts(self, order: Ordering) -> bool {
        // The three bits are the answers for less, equal and greater. `order` is -1, 0 or 1, so a
        // shift picks the answer without a branch.
        let answers: u8 = match self {
            Self::Equal => 0b010,
            Self::Unequal => 0b101,
            Self::Less => 0b100,
            Self::AtMost => 0b110,
            Self::Greater => 0b001,
            Self::AtLeast => 0b011,
        };
        (answers >> (1 - order as i8)) & 1 == 1
    }

    /// The comparison that gives the same answer with its sides swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            Self::Equal | Self::Unequal => self,
        }
    }
}
