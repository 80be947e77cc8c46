//! Tests of one value against constants, and when those of one value contradict each other.

use std::sync::Arc;

use rust_decimal::Decimal;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::policy::{Expr, domains};
use crate::value::path::Bases;
use crate::value::pattern::{Pattern, Subject};
use crate::value::{Text, Truth, Value};

pub(in crate::check::lints) struct Atom {
    pub(super) subject: Expr,
    pub(super) range: Range,
    pub(super) test: Test,
}

/// What a subject's type says of its values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Range {
    Bool,
    /// With so many values.
    Enum(u32),
    Whole,
    /// Whole, and not negative.
    Count,
    Any,
}

pub(super) enum Test {
    /// The items of a list, or any other value alone.
    OneOf(Value),
    InSet(Arc<FxHashSet<Value>>),
    Below {
        bound: Value,
        or_at: bool,
    },
    /// Any of them.
    Within(Vec<Region>),
}

pub(super) enum Region {
    Glob(Pattern),
    Domain(Text),
}

#[derive(Clone, Copy)]
pub(super) struct Literal<'f> {
    pub atom: &'f Atom,
    pub truth: bool,
}

/// Whether no value meets all the literals that have the subject of the last. Adds its work to
/// `steps`.
pub(super) fn last_contradicts(all: &[Literal<'_>], steps: &mut usize) -> bool {
    let Some(Literal { atom: last, .. }) = all.last() else { return false };
    let literals: SmallVec<[Literal<'_>; 4]> =
        all.iter().copied().filter(|it| it.atom.subject == last.subject).collect();
    *steps += all.len();
    let mut is_ruled_out = |value: &Value| {
        *steps += literals.len();
        literals.iter().any(|it| it.atom.test.of(value) == Truth::from(!it.truth))
    };
    let listed = literals.iter().filter(|it| it.truth).find_map(|it| match &it.atom.test {
        Test::OneOf(values) => Some(values.items().iter().all(&mut is_ruled_out)),
        Test::InSet(values) => Some(values.iter().all(&mut is_ruled_out)),
        _ => None,
    });
    match (listed, last.range) {
        (Some(all_ruled_out), _) => all_ruled_out,
        (_, Range::Bool) => [false, true].map(Value::Bool).iter().all(is_ruled_out),
        (_, Range::Enum(count)) => (0..count).all(|n| is_ruled_out(&Value::Enum(n))),
        (_, range) => bounds_cross(&literals, range) || regions_are_empty(&literals, steps),
    }
}

/// Whether the highest lower bound lies above the lowest upper one.
fn bounds_cross(literals: &[Literal<'_>], range: Range) -> bool {
    // A bound is a number and a nudge, which is 1 for just above it and -1 for just below.
    let mut lowest = (range == Range::Count).then_some((Decimal::ZERO, 0));
    let mut highest: Option<(Decimal, i8)> = None;
    for Literal { atom, truth } in literals {
        let Test::Below { bound, or_at } = &atom.test else { continue };
        let number = match bound {
            Value::Duration(millis) => Some(Decimal::from(*millis)),
            number => number.as_decimal(),
        };
        let Some(number) = number else { continue };
        let bound = match (range != Range::Any, truth, or_at) {
            (true, true, true) => (number.floor(), 0),
            (true, true, false) => (number.ceil().saturating_sub(Decimal::ONE), 0),
            (true, false, true) => (number.floor().saturating_add(Decimal::ONE), 0),
            (true, false, false) => (number.ceil(), 0),
            (false, true, _) => (number, -i8::from(!or_at)),
            (false, false, _) => (number, i8::from(*or_at)),
        };
        if *truth {
            highest = Some(highest.map_or(bound, |other| other.min(bound)));
        } else {
            lowest = lowest.max(Some(bound));
        }
    }
    lowest.zip(highest).is_some_and(|(lowest, highest)| lowest > highest)
}

/// Whether some literal demands one of a list of regions, and the others rule out each.
fn regions_are_empty(literals: &[Literal<'_>], steps: &mut usize) -> bool {
    let lists = || {
        literals.iter().filter_map(|it| match &it.atom.test {
            Test::Within(regions) => Some((regions, it.truth)),
            _ => None,
        })
    };
    let mut is_ruled_out = |region: &Region| {
        lists().any(|(others, truth)| {
            *steps += others.len();
            match truth {
                true => others.iter().all(|other| region.is_apart_from(other)),
                false => others.iter().any(|other| region.lies_within(other)),
            }
        })
    };
    lists().any(|(regions, truth)| truth && regions.iter().all(&mut is_ruled_out))
}

impl Atom {
    /// A text that passes its test, or a folder or a domain that holds some that do.
    pub(super) fn example(&self) -> Option<&str> {
        match &self.test {
            Test::OneOf(values) => values.items().first()?.as_str(),
            Test::InSet(values) => values.iter().next()?.as_str(),
            Test::Below { .. } => None,
            Test::Within(regions) => match regions.first()? {
                Region::Glob(pattern) => pattern.literal_folder(),
                Region::Domain(domain) => Some(domain),
            },
        }
    }
}

impl Test {
    fn of(&self, value: &Value) -> Truth {
        match self {
            Self::OneOf(values) => values.items().contains(value).into(),
            Self::InSet(values) => values.contains(value).into(),
            Self::Below { bound, or_at } => value
                .order(bound)
                .map_or(Truth::Unknown, |order| (order.is_lt() || *or_at && order.is_eq()).into()),
            Self::Within(regions) => value.as_str().map_or(Truth::Unknown, |text| {
                regions.iter().map(|region| region.holds(text)).max().unwrap_or(Truth::False)
            }),
        }
    }
}

impl Region {
    fn holds(&self, text: &str) -> Truth {
        match self {
            Self::Glob(pattern) => pattern.matches(&Subject::new(text), Bases::default()),
            Self::Domain(domain) => domains(text.trim_end_matches('.'))
                .any(|suffix| suffix.eq_ignore_ascii_case(domain))
                .into(),
        }
    }

    fn lies_within(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Glob(own), Self::Glob(other)) => own.is_within(other),
            (Self::Domain(own), Self::Domain(_)) => other.holds(own) == Truth::True,
            _ => false,
        }
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Glob(own), Self::Glob(other)) => own.is_apart_from(other),
            (Self::Domain(_), Self::Domain(_)) => {
                !self.lies_within(other) && !other.lies_within(self)
            }
            _ => false,
        }
    }
}
