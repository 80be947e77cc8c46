//! The types of the policy language, and the rules for which type may stand in for which.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Text, Value};

/// A record with at most this many fields is searched by a scan, which is faster than hashing.
const MAX_SCANNED_FIELDS: usize = 12;

/// The type of a var, an argument or an expression. `Display` writes it as a policy would.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    /// The type that has no values, and is accepted everywhere. It is the item type of `[]`, the
    /// inner type of `none`, and the type of an expression for which an error was already reported.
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

/// A type with a fixed set of named values: a declared enum, the policy's states, or its roles.
#[derive(Debug)]
pub(crate) struct EnumType {
    pub name: Text,
    /// The names of the values, in the order of their declaration.
    pub values: Vec<Text>,
    /// The index in `values` of each name.
    indexes: FxHashMap<Text, u32>,
}

/// The fields of a record, or the arguments of an op or a tool, as they were declared.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RecordType {
    pub fields: Vec<(Text, Type)>,
    /// Whether a request may give undeclared fields, which are then ignored.
    pub open: bool,
    /// The index in `fields` of each name. The map is empty if the fields are few enough to scan.
    indexes: FxHashMap<Text, usize>,
}

impl Type {
    /// The built-in types, each with its name in a policy.
    pub const BUILT_IN: [(&str, Type); 8] = [
        ("bool", Type::Bool),
        ("int", Type::Int),
        ("decimal", Type::Decimal),
        ("duration", Type::Duration),
        ("text", Type::Text),
        ("path", Type::Path),
        ("url", Type::Url),
        ("json", Type::Json),
    ];

    /// Returns the type of a list of this type: `T` becomes `[T]`.
    pub fn list(self) -> Self {
        Self::List(Arc::new(self))
    }

    /// Makes the type optional, unless it already is: `T` becomes `T?`.
    pub fn optional(self) -> Self {
        if self.is_optional() { self } else { Self::Optional(Arc::new(self)) }
    }

    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Optional(_))
    }

    /// Returns `T` for `T?`, and any other type unchanged.
    pub fn non_optional(&self) -> &Self {
        if let Self::Optional(inner) = self { inner } else { self }
    }

    /// Returns `T` for `[T]`, and any other type unchanged.
    pub fn item_type(&self) -> &Self {
        if let Self::List(item) = self { item } else { self }
    }

    /// Whether a value of this type can be used, without conversion, where `wanted` is expected.
    pub fn is_assignable_to(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (Self::Never, _) | (Self::Int, Self::Decimal) => true,
            (Self::List(item), Self::List(wanted)) => item.is_assignable_to(wanted),
            (_, Self::Optional(wanted)) => self.non_optional().is_assignable_to(wanted),
            (Self::Record(given), Self::Record(wanted)) => {
                // A record's values are stored by position, so the fields must be in one order.
                let mut pairs = given.fields.iter().zip(&wanted.fields);
                given.fields.len() == wanted.fields.len()
                    && pairs.all(|((name, ty), (wanted_name, wanted_ty))| {
                        name == wanted_name && ty.is_assignable_to(wanted_ty)
                    })
            }
            _ => self == wanted,
        }
    }

    /// Returns the narrowest type to which both types are assignable, if there is one. For
    /// example, `int?` and `decimal` give `decimal?`.
    pub fn common_supertype(&self, other: &Self) -> Option<Self> {
        if other.is_assignable_to(self) {
            Some(self.clone())
        } else if self.is_assignable_to(other) {
            Some(other.clone())
        } else if self.is_optional() || other.is_optional() {
            let inner = self.non_optional().common_supertype(other.non_optional())?;
            Some(inner.optional())
        } else {
            None
        }
    }

    /// Returns the number of values of a `bool` or an enum, and `None` for any other type.
    pub fn cardinality(&self) -> Option<u32> {
        match self {
            Self::Bool => Some(2),
            Self::Enum(enum_type) => Some(enum_type.values.len() as u32),
            _ => None,
        }
    }

    /// Returns the value at `index` of a `bool` or an enum. `false` comes before `true`.
    pub fn nth_value(&self, index: u32) -> Value {
        if *self == Self::Bool { Value::Bool(index != 0) } else { Value::Enum(index) }
    }
}

impl EnumType {
    pub fn new(name: impl Into<Text>, values: Vec<Text>) -> Arc<Self> {
        let indexes = values.iter().cloned().zip(0..).collect();
        Arc::new(Self { name: name.into(), values, indexes })
    }

    /// Returns the index of the value with this name.
    pub fn index_of(&self, value: &str) -> Option<u32> {
        self.indexes.get(value).copied()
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
        let mut indexes = FxHashMap::default();
        if fields.len() > MAX_SCANNED_FIELDS {
            indexes.reserve(fields.len());
            for (index, (name, _)) in fields.iter().enumerate() {
                // If a name is repeated, the first field wins, as it does in a scan.
                indexes.entry(name.clone()).or_insert(index);
            }
        }

        Self { fields, open, indexes }
    }

    /// Returns the index of the field with this name.
    #[inline]
    pub fn index_of(&self, name: &str) -> Option<usize> {
        if self.indexes.is_empty() {
            return self.fields.iter().position(|(field, _)| field == name);
        }
        self.indexes.get(name).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|(name, _)| name.as_str())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Enum(enum_type) => f.write_str(&enum_type.name),
            Self::List(item) => write!(f, "[{item}]"),
            Self::Record(record) => write!(f, "{{ {record} }}"),
            Self::Optional(inner) if **inner == Self::Never => f.write_str("none"),
            Self::Optional(inner) => write!(f, "{inner}?"),
            _ => match Self::BUILT_IN.iter().find(|(_, ty)| ty == self) {
                Some((name, _)) => f.write_str(name),
                // `Never` has no name in the language.
                None => Ok(()),
            },
        }
    }
}

impl fmt::Display for RecordType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields: Vec<_> =
            self.fields.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
        if self.open {
            fields.push("..".to_owned());
        }
        f.write_str(&fields.join(", "))
    }
}
