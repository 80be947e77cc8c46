//! Atoms, which are the smallest formulas: one test of one term, such as "`path` is under `/etc`".
//!
//! This file holds all that the solver knows about numbers, paths and domains. It tells whether one
//! atom implies another ("under `/etc/ssl`" implies "under `/etc`"), and whether two exclude each
//! other ("under `/etc`" and "under `/srv`"). Both answers err towards `false`.

use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rust_decimal::Decimal;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::term::TermId;
use super::{Formula, Solver};
use crate::base::value::path::BaseDirs;
use crate::base::value::pattern::{MatchInput, Pattern};
use crate::base::value::{Text, Truth, Value, host};

/// The working folder of an example request, and of a policy's `test` that gives no other.
pub(in crate::analysis) const EXAMPLE_CWD: &str = "/workspace";
/// The home folder of an example request, and of a policy's `test` that gives no other.
pub(in crate::analysis) const EXAMPLE_HOME: &str = "/home/user";

pub(super) const EXAMPLE_DIRS: BaseDirs<'static> =
    BaseDirs { cwd: Some(EXAMPLE_CWD), home: Some(EXAMPLE_HOME) };

/// The statement that a term passes a test.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Atom {
    pub term: TermId,
    pub test: AtomTest,
    /// Always `Chosen` for a term that does not read `path`.
    pub view: PathView,
}

/// Says of which paths a condition on `path` is claimed to be true.
///
/// One part of a call may stand for many paths, as the part of `rm -r src` does. A condition can
/// then be true of all of them, of some, or of none. Each view implies the next one, and for a part
/// with a single path the three agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::analysis) enum PathView {
    /// The evaluator knows that the condition is true of every path.
    Every,
    /// The condition is true of one path, which is the same throughout a formula.
    Chosen,
    /// The evaluator can't rule out that the condition is true of some path.
    Possible,
}

/// What an atom asks of its term's value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum AtomTest {
    /// The value equals this one. A number is never tested so: `x == 5` becomes two bounds.
    Equals(Value),
    /// The value is below this bound.
    Below(Value, BoundKind),
    Matches(Arc<Pattern>),
    /// The value is a host in this domain.
    InDomain(Text),
    /// The value is a list that has this item.
    Contains(Value),
    /// The value is a list, and this formula is true of at least one of its items.
    AnyItem(Formula),
    /// The value is in a constant list that is too long to have an atom for each item.
    InSet(ValueSet),
    /// The value is the index of one of these states of the state graph.
    InStates(Rc<FixedBitSet>),
}

/// Whether an upper bound admits the bound itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum BoundKind {
    /// As in `<`.
    Exclusive,
    /// As in `<=`.
    Inclusive,
}

/// A set of values that can itself be hashed.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct ValueSet {
    /// The sum of the items' hashes, which does not depend on their order.
    hash: u64,
    pub items: Arc<FxHashSet<Value>>,
}

/// A folder, domain or text to which a formula confines one term.
///
/// Two formulas whose prefixes have the same key can be true together only if one `text` starts
/// with the other. That lets a caller sort thousands of rules, and find the few that can overlap.
pub(in crate::analysis) struct RequiredPrefix {
    pub key: PrefixKey,
    /// The components from the widest to the narrowest, each followed by `/`. The folder `/etc/ssl`
    /// is `/etc/ssl/`, and the domain `docs.example.com` is `com/example/docs/`.
    pub text: String,
}

/// The term that a [`RequiredPrefix`] confines, and how. The more selective kinds sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::analysis) enum PrefixKey {
    Folder(TermId),
    Domain(TermId),
    Text(TermId),
}

impl Atom {
    /// Tells whether `other` is surely true wherever this atom is.
    pub fn implies(&self, other: &Self, solver: &Solver) -> bool {
        if self.term != other.term || self.view > other.view {
            return false;
        }
        self.test == other.test
            || (self.is_comparable_with(other) && self.test.implies(&other.test, solver))
    }

    /// Tells whether `other` is surely false wherever this atom is true.
    pub fn excludes(&self, other: &Self) -> bool {
        self.term == other.term
            && self.view <= other.view.for_negation()
            && self.is_comparable_with(other)
            && (self.test.excludes(&other.test) || other.test.excludes(&self.test))
    }

    /// Returns the folder, domain or text to which this atom confines its term, if it does.
    pub fn required_prefix(&self) -> Option<RequiredPrefix> {
        match (&self.test, self.view) {
            (AtomTest::Matches(pattern), _) => Some(RequiredPrefix {
                key: PrefixKey::Folder(self.term),
                text: format!("{}/", pattern.literal_folder()?),
            }),
            (AtomTest::InDomain(domain), PathView::Chosen) => Some(RequiredPrefix {
                key: PrefixKey::Domain(self.term),
                text: domain.rsplit('.').flat_map(|label| [label, "/"]).collect(),
            }),
            (AtomTest::Equals(Value::Text(text)), PathView::Chosen) => {
                Some(RequiredPrefix { key: PrefixKey::Text(self.term), text: format!("{text}/") })
            }
            _ => None,
        }
    }

    /// Tells whether a relation between the two tests carries over to the two atoms.
    ///
    /// For a part with many paths, the evaluator can work out only how they lie against a pattern.
    /// Any other test is just unknown there, whatever a related test says.
    fn is_comparable_with(&self, other: &Self) -> bool {
        let both_are_patterns =
            matches!((&self.test, &other.test), (AtomTest::Matches(_), AtomTest::Matches(_)));
        both_are_patterns || (self.view == PathView::Chosen && other.view == PathView::Chosen)
    }
}

impl PathView {
    /// Returns the view to take of `c` in order to get this view of `not c`.
    /// For example, `not c` is true of every path just when `c` is not possible.
    pub(super) fn for_negation(self) -> Self {
        match self {
            Self::Every => Self::Possible,
            Self::Chosen => Self::Chosen,
            Self::Possible => Self::Every,
        }
    }
}

impl AtomTest {
    pub const IS_TRUE: Self = Self::Equals(Value::Bool(true));

    /// Tells whether `value` passes the test. Returns `None` if that can't be told, as for a
    /// pattern that starts from a folder which `dirs` lacks.
    pub fn accepts(&self, value: &Value, dirs: BaseDirs<'_>) -> Option<bool> {
        match self {
            Self::Equals(expected) => Some(value == expected),
            Self::Below(bound, BoundKind::Exclusive) => Some(value.compare(bound)?.is_lt()),
            Self::Below(bound, BoundKind::Inclusive) => Some(value.compare(bound)?.is_le()),
            Self::Matches(pattern) => {
                match pattern.matches(&MatchInput::new(value.as_str()?), dirs) {
                    Truth::True => Some(true),
                    Truth::False => Some(false),
                    Truth::Unknown => None,
                }
            }
            Self::InDomain(domain) => Some(host::is_under(&host::parse(value.as_str()?)?, domain)),
            Self::Contains(item) => Some(value.items().contains(item)),
            Self::AnyItem(_) if value.items().is_empty() => Some(false),
            Self::AnyItem(_) => None,
            Self::InSet(set) => Some(set.items.contains(value)),
            Self::InStates(states) => match value {
                Value::Int(state) => Some(states.contains(*state as usize)),
                _ => None,
            },
        }
    }

    /// Tells whether every value that passes this test surely passes `other`.
    fn implies(&self, other: &Self, solver: &Solver) -> bool {
        match (self, other) {
            // It is enough to try the only value, or the greatest one.
            (Self::Equals(value), _)
            | (Self::Below(value, BoundKind::Inclusive), Self::Below(..)) => {
                other.accepts(value, BaseDirs::default()) == Some(true)
            }
            (Self::Below(bound, BoundKind::Exclusive), Self::Below(other_bound, _)) => {
                bound.compare(other_bound).is_some_and(|order| order.is_le())
            }
            (Self::Matches(inner), Self::Matches(outer)) => inner.is_subset_of(outer),
            (Self::InDomain(inner), Self::InDomain(outer)) => host::is_under(inner, outer),
            (Self::AnyItem(premise), Self::AnyItem(conclusion)) => {
                solver.obviously_implies(*premise, *conclusion)
            }
            (Self::InSet(inner), Self::InSet(outer)) => inner.items.is_subset(&outer.items),
            _ => false,
        }
    }

    /// Tells whether surely no value passes both tests. The caller tries both orders.
    fn excludes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Equals(value), _) => other.accepts(value, BaseDirs::default()) == Some(false),
            (Self::Matches(first), Self::Matches(second)) => first.is_disjoint_from(second),
            (Self::InDomain(first), Self::InDomain(second)) => {
                !host::is_under(first, second) && !host::is_under(second, first)
            }
            _ => false,
        }
    }

    /// Lists values on and around the boundary between passing and failing the test.
    pub fn boundary_values(&self) -> Vec<Value> {
        match self {
            Self::Equals(Value::Bool(_)) => vec![Value::Bool(true), Value::Bool(false)],
            Self::Equals(value) => vec![value.clone()],
            Self::Below(Value::Duration(millis), _) => {
                [0, 1, -1].map(|step| Value::Duration(millis.saturating_add(step))).into()
            }
            Self::Below(bound, _) => bound.as_decimal().map(numbers_around).unwrap_or_default(),
            // The depth is how many folders a `**` stands for.
            Self::Matches(pattern) => [1, 0, 3]
                .into_iter()
                .filter_map(|depth| pattern.example(EXAMPLE_DIRS, depth))
                .map(Value::Text)
                .collect(),
            Self::InDomain(domain) => {
                vec![Value::Text(domain.clone()), Value::text(format!("x.{domain}"))]
            }
            Self::Contains(_) | Self::AnyItem(_) | Self::InSet(_) | Self::InStates(_) => Vec::new(),
        }
    }
}

/// Lists `bound` and its neighbours, both whole steps and fine ones: 5 gives 5, 6, 4, 5.1 and 4.9.
fn numbers_around(bound: Decimal) -> Vec<Value> {
    let fine_step = Decimal::new(1, (bound.scale() + 1).min(Decimal::MAX_SCALE));
    let steps = [Decimal::ZERO, Decimal::ONE, Decimal::NEGATIVE_ONE, fine_step, -fine_step];

    let to_value = |number: Decimal| match i64::try_from(number) {
        Ok(whole) if number.is_integer() => Value::Int(whole),
        _ => Value::Decimal(number),
    };
    steps.map(|step| to_value(bound.saturating_add(step))).into()
}

impl ValueSet {
    pub fn new(items: Arc<FxHashSet<Value>>) -> Self {
        let item_hashes = items.iter().map(|item| FxBuildHasher.hash_one(item));
        Self { hash: item_hashes.fold(0, u64::wrapping_add), items }
    }
}

impl Hash for ValueSet {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}
