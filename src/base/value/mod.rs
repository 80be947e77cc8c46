//! Values, their types, paths and patterns.

pub(crate) mod duration;
pub(crate) mod host;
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

pub(crate) use list::List;
pub(crate) use truth::Truth;
pub(crate) use types::{EnumType, RecordType, Type, TypedFields, TypedValue};

/// Text that needs no allocation while it is short.
pub(crate) type Text = CompactString;

/// A value of the policy language. Its type is known from where it stands.
#[derive(Clone, Debug, Default)]
pub(crate) enum Value {
    /// Any value of its type. Only analyses make these: a live session or request holds none.
    Unknown,
    /// An optional that is absent. One that is present is just its value.
    #[default]
    None,
    Bool(bool),
    /// A value of an enum, a state or a role, by its place in the declaration.
    Enum(u32),
    /// An `int`, or a `decimal` that was given as one.
    Int(i64),
    Decimal(Decimal),
    /// Milliseconds.
    Duration(i64),
    /// A `text`, or a `path`, which is always absolute and normalised.
    Text(Text),
    Url(Arc<Url>),
    Json(Arc<serde_json::Value>),
    /// A list, or a record with its fields in the order of its type.
    List(List),
}

impl Value {
    pub fn text(text: impl Into<Text>) -> Self {
        Self::Text(text.into())
    }

    /// It shares one static allocation with every other.
    pub fn empty_list() -> Self {
        Self::List(List::Fixed(Arc::default()))
    }

    pub fn texts<T: Into<Text>>(texts: impl IntoIterator<Item = T>) -> Self {
        Self::List(texts.into_iter().map(Self::text).collect())
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Url(url) => Some(url.as_str()),
            _ => None,
        }
    }

    pub fn as_decimal(&self) -> Option<Decimal> {
        match self {
            Self::Int(n) => Some(Decimal::from(*n)),
            Self::Decimal(n) => Some(*n),
            _ => None,
        }
    }

    /// A list's items, nothing for `none`, and any other value alone.
    #[inline]
    pub fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            Self::None => &[],
            one => std::slice::from_ref(one),
        }
    }

    /// Lists are either wholly known or `Unknown`, so one look is enough.
    #[inline]
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown)
    }

    /// The order of two numbers, durations or enum values.
    #[inline]
    pub fn order(&self, other: &Self) -> Option<Ordering> {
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
            _ => is_same_otherwise(self, other),
        }
    }
}

fn is_same_otherwise(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::None, Value::None) | (Value::Unknown, Value::Unknown) => true,
        (Value::Url(a), Value::Url(b)) => a == b,
        (Value::Json(a), Value::Json(b)) => a == b,
        (Value::List(a), Value::List(b)) => a[..] == b[..],
        _ => left.order(right) == Some(Ordering::Equal),
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Unknown | Self::None | Self::Json(_) => {}
            Self::Bool(b) => b.hash(state),
            Self::Enum(n) => n.hash(state),
            Self::Duration(n) => n.hash(state),
            Self::Int(_) | Self::Decimal(_) => self.as_decimal().hash(state),
            Self::Text(text) => text.hash(state),
            Self::Url(url) => url.hash(state),
            Self::List(items) => items.hash(state),
        }
    }
}
