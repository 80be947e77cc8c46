//! The smallest conditions, and which of them imply or exclude each other.

use std::sync::Arc;

use rust_decimal::Decimal;

use super::{Formula, Logic};
use crate::policy::{Fact, Field, domains};
use crate::value::path::Bases;
use crate::value::pattern::{self, Pattern};
use crate::value::{Text, Truth, Type, Value};

/// The folders that examples are given.
pub(in crate::check::diff) const BASES: Bases<'static> =
    Bases { cwd: Some("/srv/app"), home: Some("/home/dev") };

pub(in crate::check::diff) type SubjectId = usize;

/// An expression that atoms test.
#[derive(Clone, Default)]
pub(in crate::check::diff) struct Subject {
    pub shape: Shape,
    pub inputs: Vec<(Input, Type)>,
    /// The value that it has in a new session and a plain request, if it is not `Opaque`.
    pub usual: Option<Value>,
}

/// What a subject makes of its inputs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::check::diff) enum Shape {
    /// The one input, where it is present. An enum's value is its name, as text.
    Plain,
    Size,
    Presence,
    #[default]
    Opaque,
}

/// Something that a request or its session gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::check::diff) enum Input {
    Var(Text),
    Argument(Text),
    Role,
    Tool,
    Part(Field),
    Fact(Fact),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Atom {
    pub subject: SubjectId,
    pub test: Test,
    pub view: View,
}

/// A part may stand for many paths, and a condition on `path` is then true of all, of some or of
/// none. Each view implies the next, and for one path they agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::check::diff) enum View {
    /// It is known to hold of every path.
    Sure,
    /// It holds of one chosen path.
    Exact,
    /// It is not known to be false of every path.
    Possible,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::check::diff) enum Test {
    /// Never a number, which is pinned between two bounds.
    Is(Value),
    /// Less than the bound, or with `true` at most that.
    Below(Value, bool),
    Matches(Arc<Pattern>),
    InDomain(Text),
    Contains(Value),
    /// Some item of the list meets the formula.
    Any(Formula),
}

impl Subject {
    pub fn reads_path(&self) -> bool {
        self.inputs.iter().any(|(input, _)| *input == Input::Part(Field::Path))
    }

    /// Whether no value lies between one whole number and the next.
    pub(super) fn is_whole(&self) -> bool {
        match (self.shape, &self.inputs[..]) {
            (Shape::Plain, [(_, ty)]) => matches!(ty.present(), Type::Int | Type::Duration),
            (shape, _) => shape == Shape::Size,
        }
    }
}

impl View {
    /// The view of a condition that gives this view of its negation.
    pub(super) fn opposite(self) -> Self {
        match self {
            Self::Sure => Self::Possible,
            Self::Exact => Self::Exact,
            Self::Possible => Self::Sure,
        }
    }
}

impl Atom {
    pub fn implies(&self, other: &Self, logic: &Logic) -> bool {
        self.subject == other.subject
            && self.view <= other.view
            && (self.test == other.test
                || (self.is_comparable(other) && self.test.is_within(&other.test, logic)))
    }

    pub fn excludes(&self, other: &Self) -> bool {
        self.subject == other.subject
            && self.view <= other.view.opposite()
            && self.is_comparable(other)
            && (self.test.is_apart_from(&other.test) || other.test.is_apart_from(&self.test))
    }

    /// Of many paths, the evaluator can tell only how they lie against a pattern.
    fn is_comparable(&self, other: &Self) -> bool {
        matches!((&self.test, &other.test), (Test::Matches(_), Test::Matches(_)))
            || (self.view, other.view) == (View::Exact, View::Exact)
    }
}

impl Test {
    pub const HOLDS: Self = Self::Is(Value::Bool(true));

    /// Whether `value` passes, if that can be told with these bases.
    pub(super) fn holds(&self, value: &Value, bases: Bases<'_>) -> Option<bool> {
        match self {
            Self::Is(wanted) => Some(value == wanted),
            Self::Below(bound, or_equal) => {
                value.order(bound).map(|order| order.is_lt() || (*or_equal && order.is_eq()))
            }
            Self::Matches(pattern) => {
                let truth = pattern.matches(&pattern::Subject::new(value.as_str()?), bases);
                (truth != Truth::Unknown).then_some(truth == Truth::True)
            }
            Self::InDomain(domain) => {
                let host = value.as_str()?.trim_end_matches('.');
                Some(domains(host).any(|suffix| suffix.eq_ignore_ascii_case(domain)))
            }
            Self::Contains(item) => Some(value.items().contains(item)),
            Self::Any(_) => value.items().is_empty().then_some(false),
        }
    }

    fn is_within(&self, other: &Self, logic: &Logic) -> bool {
        match (self, other) {
            (Self::Is(value), _) | (Self::Below(value, true), Self::Below(..)) => {
                other.holds(value, Bases::default()) == Some(true)
            }
            (Self::Below(a, false), Self::Below(b, _)) => a.order(b).is_some_and(|it| it.is_le()),
            (Self::Matches(a), Self::Matches(b)) => a.is_within(b),
            (Self::InDomain(a), Self::InDomain(b)) => domains(a).any(|suffix| suffix == b),
            (Self::Any(a), Self::Any(b)) => logic.implies(*a, *b),
            _ => false,
        }
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Is(value), _) => other.holds(value, Bases::default()) == Some(false),
            (Self::Matches(a), Self::Matches(b)) => a.is_apart_from(b),
            (Self::InDomain(a), Self::InDomain(b)) => {
                !domains(a).any(|suffix| suffix == b) && !domains(b).any(|suffix| suffix == a)
            }
            _ => false,
        }
    }

    /// Values on and around its edge.
    pub(super) fn examples(&self) -> Vec<Value> {
        match self {
            Self::Is(Value::Bool(_)) => [true, false].map(Value::Bool).into(),
            Self::Is(value) => vec![value.clone()],
            Self::Below(Value::Duration(n), _) => {
                [0, 1, -1].map(|step| Value::Duration(n.saturating_add(step))).into()
            }
            Self::Below(bound, _) => {
                let Some(n) = bound.as_decimal() else { return Vec::new() };
                let fine = Decimal::new(1, (n.scale() + 1).min(Decimal::MAX_SCALE));
                let steps = [Decimal::ZERO, Decimal::ONE, Decimal::NEGATIVE_ONE, fine, -fine];
                let number = |n: Decimal| match i64::try_from(n) {
                    Ok(whole) if n.is_integer() => Value::Int(whole),
                    _ => Value::Decimal(n),
                };
                steps.map(|step| number(n.saturating_add(step))).into()
            }
            Self::Matches(pattern) => [1, 0, 3]
                .iter()
                .filter_map(|it| pattern.example(BASES, *it))
                .map(Value::Text)
                .collect(),
            Self::InDomain(domain) => {
                vec![Value::Text(domain.clone()), Value::text(format!("x.{domain}"))]
            }
            Self::Contains(_) | Self::Any(_) => Vec::new(),
        }
    }
}
