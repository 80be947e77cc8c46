//! Plain values that stand in for unknown data, where an example needs a real request.

use std::sync::Arc;

use crate::base::value::{RecordType, Type, Value};
use crate::engine::eval::Arguments;
use crate::engine::parts::parse_url;

/// Some plain value of a type.
pub(crate) fn sample_value(ty: &Type) -> Value {
    match ty {
        Type::Never | Type::Optional(_) => Value::None,
        Type::Bool | Type::Enum(_) => ty.nth_value(0),
        Type::Int | Type::Decimal => Value::Int(1),
        Type::Duration => Value::Duration(1_000),
        Type::Text => Value::text("x"),
        Type::Path => Value::text("/x"),
        Type::Url => {
            parse_url("https://example.com/").map_or(Value::None, |url| Value::Url(Arc::new(url)))
        }
        Type::Json => Value::Json(Arc::new(serde_json::Map::new().into())),
        Type::List(_) => Value::empty_list(),
        Type::Record(record) => {
            Value::List(record.fields.iter().map(|(_, ty)| sample_value(ty)).collect())
        }
    }
}

/// `arguments` with a sample in place of each unknown value. An unknown optional is given a value.
pub(super) fn fill_unknown_arguments(arguments: &[Value], parameters: &RecordType) -> Arguments {
    let mut filled = Arguments::new();
    for (value, (_, ty)) in arguments.iter().zip(&parameters.fields) {
        filled.push(if value.is_unknown() {
            sample_value(ty.non_optional())
        } else {
            value.clone()
        });
    }
    filled
}
