//! The values that policies compute with, and their types.
//!
//! A [`Value`] carries no type of its own. The compiler knows the [`Type`] of every expression, so
//! the evaluator only needs the data. [`TypedValue`] pairs the two where a value is printed.
//!
//! The submodules hold the rules for particular kinds of value: [`path`] and [`host`] give each
//! path and host one spelling, [`pattern`] matches globs, and [`duration`] reads and writes
//! durations. None of them touches the file system or the network.

pub(crate) mod duration;
pub(crate) mod host;
mod json;
mod list;
pub(crate) mod path;
pub(crate) mod pattern;
mod truth;
mod types;

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use compact_str::CompactString;
use rust_decimal::Decimal;
use url::Url;

pub(crate) use json::{TypedFields, TypedValue};
pub(crate) use list::SharedList;
pub(crate) use truth::Truth;
pub(crate) use types::{EnumType, RecordType, Type};

/// A string that needs no allocation while it is short.
pub(crate) type Text = CompactString;

/// A value of the policy language.
#[derive(Clone, Debug, Default)]
pub(crate) enum Value {
    /// A stand-in for every value of the type. Only the offline analyses create one: a live
    /// session or a request never holds it.
    Unknown,
    /// An optional value that is absent. A value that is present has no wrapper.
    #[default]
    None,
    Bool(bool),
    /// A value of an enum, a state or a role, as its index in the declaration.
    Enum(u32),
    /// An `int`, or a `decimal` that was written as a whole number.
    Int(i64),
    Decimal(Decimal),
    /// A duration, in milliseconds.
    Duration(i64),
    /// A `text`, or a `path`. A path is always absolute and normalised.
    Text(Text),
    Url(Arc<Url>),
    Json(Arc<serde_json::Value>),
    /// A list, or a record with its fields in the order of its type.
    List(SharedList),
}

impl Value {
    pub fn text(text: impl Into<Text>) -> Self {
        Self::Text(text.into())
    }

    /// Creates an empty list without allocating.
    pub fn empty_list() -> Self {
        Self::List(SharedList::Fixed(Arc::default()))
    }

    /// Creates a list of texts.
    pub fn texts<T: Into<Text>>(texts: impl IntoIterator<Item = T>) -> Self {
        Self::List(texts.into_iter().map(Self::text).collect())
    }

    /// Returns the characters of a text, a path or a URL.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Url(url) => Some(url.as_str()),
            _ => None,
        }
    }

    /// Returns either kind of number as a decimal.
    pub fn as_decimal(&self) -> Option<Decimal> {
        match self {
            Self::Int(number) => Some(Decimal::from(*number)),
            Self::Decimal(number) => Some(*number),
            _ => None,
        }
    }

    /// Views the value as a list: `none` has no items, and any other single value has one.
    #[inline]
    pub fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            Self::None => &[],
            single => std::slice::from_ref(single),
        }
    }

    /// Whether the value is [`Value::Unknown`]. The items of a list need no check, because a list
    /// with an unknown item is itself `Unknown`.
    #[inline]
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown)
    }

    /// Compares two numbers, two durations or two enum values. Other values have no order.
    #[inline]
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) | (Self::Duration(a), Self::Duration(b)) => Some(a.cmp(b)),
            (Self::Enum(a), Self::Enum(b)) => Some(a.cmp(b)),
            _ => Some(self.as_decimal()?.cmp(&other.as_decimal()?)),
        }
    }
}

impl PartialEq for Value {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Enum(a), Self::Enum(b)) => a == b,
            _ => eq_uncommon(self, other),
        }
    }
}

/// The less common cases of equality. They are kept apart so that `eq`, which is inlined into the
/// evaluator's inner loop, stays small.
fn eq_uncommon(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::None, Value::None) | (Value::Unknown, Value::Unknown) => true,
        (Value::Url(a), Value::Url(b)) => a == b,
        (Value::Json(a), Value::Json(b)) => a == b,
        (Value::List(a), Value::List(b)) => a[..] == b[..],
        _ => left.compare(right) == Some(Ordering::Equal),
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Unknown | Self::None | Self::Json(_) => {}
            Self::Bool(flag) => flag.hash(state),
            Self::Enum(index) => index.hash(state),
            Self::Duration(millis) => millis.hash(state),
            // `1` equals `1.0`, so both must have the same hash.
            Self::Int(_) | Self::Decimal(_) => self.as_decimal().hash(state),
            Self::Text(text) => text.hash(state),
            Self::Url(url) => url.hash(state),
            Self::List(items) => items.hash(state),
        }
    }
}
