//! The smallest conditions, and which of them imply or exclude each other.

use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rust_decimal::Decimal;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Formula, Logic};
use crate::base::value::path::BaseDirs;
use crate::base::value::pattern::{self, Pattern};
use crate::base::value::{Text, Truth, Type, Value, host};
use crate::engine::policy::{Fact, Field};

/// The folders that examples are given, which are those of a `test`.
pub(in crate::analysis) const BASES: BaseDirs<'static> =
    BaseDirs { cwd: Some("/workspace"), home: Some("/home/user") };

pub(in crate::analysis) type SubjectId = usize;

/// An expression that atoms test.
#[derive(Clone, Default)]
pub(in crate::analysis) struct Subject {
    pub shape: Shape,
    pub range: Range,
    pub inputs: Vec<(Input, Type)>,
    /// The value that it has in a new session and a plain request, if it is not `Opaque`.
    pub usual: Option<Value>,
}

/// What a subject makes of its inputs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::analysis) enum Shape {
    /// The one input, where it is present. An enum's value is its name, as text.
    Plain,
    Size,
    Presence,
    /// The item that the innermost `any` or `all` has come to.
    Item,
    #[default]
    Opaque,
}

/// What a subject's type says of its values.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::analysis) enum Range {
    Whole,
    /// Whole, and not negative.
    Count,
    #[default]
    Any,
}

/// Something that a request or its session gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::analysis) enum Input {
    Var(Text),
    Argument(Text),
    Role,
    Tool,
    Part(Field),
    Fact(Fact),
}

/// A way to test a subject, and the subject. The more telling ways come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::analysis) enum Key {
    Folder(SubjectId),
    Domain(SubjectId),
    Text(SubjectId),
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
pub(in crate::analysis) enum View {
    /// It is known to hold of every path.
    Sure,
    /// It holds of one chosen path.
    Exact,
    /// It is not known to be false of every path.
    Possible,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::analysis) enum Test {
    /// Never a number, which is pinned between two bounds.
    Is(Value),
    /// Less than the bound, or with `true` at most that.
    Below(Value, bool),
    Matches(Arc<Pattern>),
    InDomain(Text),
    Contains(Value),
    /// Some item of the list meets the formula.
    Any(Formula),
    /// A list that is too long to be an atom for each item.
    Among(Set),
    /// The subject is the number of a reachable state.
    InStates(Rc<FixedBitSet>),
}

#[derive(Clone, PartialEq, Eq)]
pub(in crate::analysis) struct Set {
    /// Of the items, in any order.
    digest: u64,
    pub items: Arc<FxHashSet<Value>>,
}

impl Set {
    pub fn new(items: Arc<FxHashSet<Value>>) -> Self {
        let each = items.iter().map(|item| FxBuildHasher.hash_one(item));
        Self { digest: each.fold(0, u64::wrapping_add), items }
    }
}

impl Hash for Set {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

impl Subject {
    pub fn reads_path(&self) -> bool {
        self.inputs.iter().any(|(input, _)| *input == Input::Part(Field::Path))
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

    /// See [`Logic::demand`].
    pub fn demand(&self) -> Option<(Key, String)> {
        match (&self.test, self.view) {
            (Test::Matches(it), _) => {
                Some((Key::Folder(self.subject), format!("{}/", it.literal_folder()?)))
            }
            (Test::InDomain(domain), View::Exact) => Some((
                Key::Domain(self.subject),
                domain.rsplit('.').flat_map(|it| [it, "/"]).collect(),
            )),
            (Test::Is(Value::Text(text)), View::Exact) => {
                Some((Key::Text(self.subject), format!("{text}/")))
            }
            _ => None,
        }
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
    pub(super) fn holds(&self, value: &Value, bases: BaseDirs<'_>) -> Option<bool> {
        match self {
            Self::Is(wanted) => Some(value == wanted),
            Self::Below(bound, or_equal) => {
                value.order(bound).map(|order| order.is_lt() || (*or_equal && order.is_eq()))
            }
            Self::Matches(pattern) => {
                let truth = pattern.matches(&pattern::MatchInput::new(value.as_str()?), bases);
                (truth != Truth::Unknown).then_some(truth == Truth::True)
            }
            Self::InDomain(domain) => Some(host::is_under(&host::parse(value.as_str()?)?, domain)),
            Self::Contains(item) => Some(value.items().contains(item)),
            Self::Any(_) => value.items().is_empty().then_some(false),
            Self::Among(set) => Some(set.items.contains(value)),
            Self::InStates(states) => match value {
                Value::Int(state) => Some(states.contains(*state as usize)),
                _ => None,
            },
        }
    }

    fn is_within(&self, other: &Self, logic: &Logic) -> bool {
        match (self, other) {
            (Self::Is(value), _) | (Self::Below(value, true), Self::Below(..)) => {
                other.holds(value, BaseDirs::default()) == Some(true)
            }
            (Self::Below(a, false), Self::Below(b, _)) => a.order(b).is_some_and(|it| it.is_le()),
            (Self::Matches(a), Self::Matches(b)) => a.is_within(b),
            (Self::InDomain(a), Self::InDomain(b)) => host::is_under(a, b),
            (Self::Any(a), Self::Any(b)) => logic.implies(*a, *b),
            (Self::Among(a), Self::Among(b)) => a.items.is_subset(&b.items),
            _ => false,
        }
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Is(value), _) => other.holds(value, BaseDirs::default()) == Some(false),
            (Self::Matches(a), Self::Matches(b)) => a.is_apart_from(b),
            (Self::InDomain(a), Self::InDomain(b)) => {
                !host::is_under(a, b) && !host::is_under(b, a)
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
            Self::Contains(_) | Self::Any(_) | Self::Among(_) | Self::InStates(_) => Vec::new(),
        }
    }
}
