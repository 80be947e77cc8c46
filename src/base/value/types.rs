//! The types of the policy language, and values as JSON.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::ser::{Error, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Text, Value, duration};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    /// Fits everywhere: the items of `[]`, what `none` lacks, and an expression already in error.
    Never,
    Bool,
    Int,
    Decimal,
    Duration,
    Text,
    Path,
    Url,
    Json,
    Enum(Arc<EnumType>),
    List(Arc<Type>),
    Record(Arc<RecordType>),
    Optional(Arc<Type>),
}

/// A declared enum, the lifecycle states, or the roles.
#[derive(Debug)]
pub(crate) struct EnumType {
    pub name: Text,
    pub values: Vec<Text>,
    places: FxHashMap<Text, u32>,
}

/// The fields of a record, or the arguments of an op or a tool, as they were declared.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RecordType {
    pub fields: Vec<(Text, Type)>,
    /// Whether other fields may be given, and are ignored.
    pub open: bool,
    /// Empty if the fields are few enough to scan.
    places: FxHashMap<Text, usize>,
}

impl Type {
    pub const NAMED: [(&str, Type); 8] = [
        ("bool", Type::Bool),
        ("int", Type::Int),
        ("decimal", Type::Decimal),
        ("duration", Type::Duration),
        ("text", Type::Text),
        ("path", Type::Path),
        ("url", Type::Url),
        ("json", Type::Json),
    ];

    pub fn list(self) -> Self {
        Self::List(Arc::new(self))
    }

    pub fn optional(self) -> Self {
        if self.is_optional() { self } else { Self::Optional(Arc::new(self)) }
    }

    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Optional(_))
    }

    /// The type without its `?`.
    pub fn present(&self) -> &Self {
        if let Self::Optional(inner) = self { inner } else { self }
    }

    /// The type of a list's items, or any other type itself.
    pub fn item(&self) -> &Self {
        if let Self::List(item) = self { item } else { self }
    }

    /// Whether a value of this type can stand, unchanged, where `wanted` is expected.
    pub fn fits(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (Self::Never, _) | (Self::Int, Self::Decimal) => true,
            (Self::List(item), Self::List(wanted)) => item.fits(wanted),
            (_, Self::Optional(wanted)) => self.present().fits(wanted),
            (Self::Record(given), Self::Record(wanted)) => {
                let mut pairs = given.fields.iter().zip(&wanted.fields);
                given.fields.len() == wanted.fields.len()
                    && pairs.all(|(a, b)| a.0 == b.0 && a.1.fits(&b.1))
            }
            _ => self == wanted,
        }
    }

    /// The narrowest type that both fit.
    pub fn join(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            _ if other.fits(self) => Some(self.clone()),
            _ if self.fits(other) => Some(other.clone()),
            (Self::Optional(_), _) | (_, Self::Optional(_)) => {
                Some(self.present().join(other.present())?.optional())
            }
            _ => None,
        }
    }

    /// How many values a `bool` or an enum has.
    pub fn cardinality(&self) -> Option<u32> {
        match self {
            Self::Bool => Some(2),
            Self::Enum(values) => Some(values.values.len() as u32),
            _ => None,
        }
    }

    /// Value number `n` of a `bool` or an enum.
    pub fn nth(&self, n: u32) -> Value {
        if *self == Self::Bool { Value::Bool(n != 0) } else { Value::Enum(n) }
    }
}

impl EnumType {
    pub fn new(name: impl Into<Text>, values: Vec<Text>) -> Arc<Self> {
        let places = values.iter().cloned().zip(0..).collect();
        Arc::new(Self { name: name.into(), values, places })
    }

    pub fn find(&self, value: &str) -> Option<u32> {
        self.places.get(value).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(Text::as_str)
    }
}

impl PartialEq for EnumType {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || (self.name == other.name && self.values == other.values)
    }
}

impl RecordType {
    pub fn new(fields: Vec<(Text, Type)>, open: bool) -> Self {
        const LONGEST_SCAN: usize = 12;
        let hashed = if fields.len() > LONGEST_SCAN { &fields[..] } else { &[] };
        let places =
            hashed.iter().enumerate().rev().map(|(place, (name, _))| (name.clone(), place));
        Self { places: places.collect(), fields, open }
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<usize> {
        if self.places.is_empty() {
            return self.fields.iter().position(|(field, _)| field == name);
        }
        self.places.get(name).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|(name, _)| name.as_str())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Enum(values) => f.write_str(&values.name),
            Self::List(item) => write!(f, "[{item}]"),
            Self::Record(record) => write!(f, "{{ {record} }}"),
            Self::Optional(inner) if **inner == Self::Never => f.write_str("none"),
            Self::Optional(inner) => write!(f, "{inner}?"),
            _ => f.write_str(
                Self::NAMED.iter().find(|(_, ty)| ty == self).map_or("", |(name, _)| name),
            ),
        }
    }
}

impl fmt::Display for RecordType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.fields.iter().map(|(name, ty)| format!("{name}: {ty}"));
        f.write_str(
            &fields.chain(self.open.then(|| "..".to_owned())).collect::<Vec<_>>().join(", "),
        )
    }
}

/// A value with its type, which serialises as a request would give it. `Display` is that JSON.
#[derive(Clone, Copy)]
pub(crate) struct TypedValue<'a>(pub &'a Value, pub &'a Type);

/// The values of a record's fields, which serialise as an object without those that are `none`.
pub(crate) struct TypedFields<'a>(pub &'a [Value], pub &'a RecordType);

impl Serialize for TypedValue<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match (self.0, self.1.present()) {
            (Value::Bool(b), _) => b.serialize(to),
            (Value::Int(n), _) => n.serialize(to),
            (Value::Decimal(n), _) => {
                RawValue::from_string(n.to_string()).map_err(S::Error::custom)?.serialize(to)
            }
            (Value::Duration(millis), _) => duration::format(*millis).serialize(to),
            (Value::Text(_) | Value::Url(_), _) => self.0.as_str().serialize(to),
            (Value::Json(json), _) => json.serialize(to),
            (Value::Enum(n), Type::Enum(values)) => values.values.get(*n as usize).serialize(to),
            (Value::List(values), Type::Record(record)) => {
                TypedFields(values, record).serialize(to)
            }
            (Value::List(items), ty) => {
                to.collect_seq(items.iter().map(|item| TypedValue(item, ty.item())))
            }
            (Value::None | Value::Unknown | Value::Enum(_), _) => to.serialize_none(),
        }
    }
}

impl Serialize for TypedFields<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let given = self
            .1
            .fields
            .iter()
            .zip(self.0)
            .filter(|(_, value)| !matches!(value, Value::None | Value::Unknown));
        to.collect_map(given.map(|((name, ty), value)| (name, TypedValue(value, ty))))
    }
}

impl TypedValue<'_> {
    /// For showing. A decimal past 15 digits is rounded here, unlike in the text.
    pub fn to_json(self) -> serde_json::Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

impl fmt::Display for TypedValue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
