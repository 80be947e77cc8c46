//! Writes values as JSON, in the form in which a request would give them.
//!
//! A [`Value`] alone is not enough for that: an enum value is only an index, and a record is only
//! a list. So the wrappers here pair a value with its type, which has the names.

use std::fmt;

use serde::ser::{Error, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{RecordType, Type, Value, duration};

/// A value with its type. It serialises as JSON, and `Display` prints that JSON.
#[derive(Clone, Copy)]
pub(crate) struct TypedValue<'a>(pub &'a Value, pub &'a Type);

/// The values of a record's fields, with the record's type. They serialise as a JSON object, which
/// leaves out the fields that are `none` or unknown.
pub(crate) struct TypedFields<'a>(pub &'a [Value], pub &'a RecordType);

impl TypedValue<'_> {
    /// Converts the value to a JSON tree, for display only: the tree rounds a decimal that has more
    /// than 15 digits, which the serialised text does not.
    pub fn to_json(self) -> serde_json::Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

impl Serialize for TypedValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(value, ty) = *self;
        match (value, ty.non_optional()) {
            (Value::Bool(flag), _) => flag.serialize(serializer),
            (Value::Int(number), _) => number.serialize(serializer),
            (Value::Decimal(number), _) => {
                // The digits are written as they are, because an `f64` would round them.
                let digits = RawValue::from_string(number.to_string()).map_err(S::Error::custom)?;
                digits.serialize(serializer)
            }
            (Value::Duration(millis), _) => duration::format(*millis).serialize(serializer),
            (Value::Text(_) | Value::Url(_), _) => value.as_str().serialize(serializer),
            (Value::Json(json), _) => json.serialize(serializer),
            (Value::Enum(index), Type::Enum(enum_type)) => {
                enum_type.values.get(*index as usize).serialize(serializer)
            }
            (Value::List(fields), Type::Record(record)) => {
                TypedFields(fields, record).serialize(serializer)
            }
            (Value::List(items), ty) => {
                serializer.collect_seq(items.iter().map(|item| TypedValue(item, ty.item_type())))
            }
            (Value::None | Value::Unknown | Value::Enum(_), _) => serializer.serialize_none(),
        }
    }
}

impl Serialize for TypedFields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(values, record) = *self;
        let fields = record.fields.iter().zip(values);
        let present = fields.filter(|(_, value)| !matches!(value, Value::None | Value::Unknown));
        serializer.collect_map(present.map(|((name, ty), value)| (name, TypedValue(value, ty))))
    }
}

impl fmt::Display for TypedValue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = serde_json::to_string(self).map_err(|_| fmt::Error)?;
        f.write_str(&json)
    }
}
