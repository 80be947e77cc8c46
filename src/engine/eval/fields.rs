//! The fields that expressions can read from a part of a call, such as `path`, and from a URL.

use super::oracle::Oracle;
use crate::base::value::Value;
use crate::engine::parts::Part;
use crate::engine::policy::{Field, UrlField};

/// The value of a field, if `part` stores it and it can be borrowed.
#[inline]
pub(super) fn stored_field(part: &Part, field: Field) -> Option<&Value> {
    let command = part.command.as_deref();
    match field {
        Field::Path if part.extent.is_none() => Some(&part.subject),
        Field::Url => Some(&part.subject),
        Field::Program => Some(&command?.program),
        Field::Subcommand => Some(&command?.subcommand),
        Field::Flags => Some(&command?.flags),
        Field::Operands => Some(&command?.operands),
        Field::Env => Some(&command?.env),
        Field::FedBy => Some(&command?.fed_by),
        Field::Cwd => Some(&command?.cwd),
        Field::Path | Field::Recursive | Field::Scheme | Field::Host | Field::Port => None,
    }
}

/// The value of a field for which [`stored_field`] has none.
pub(super) fn derived_field<O: Oracle>(part: &Part, field: Field) -> Option<Value> {
    let field_of_url = |field| match &part.subject {
        Value::Unknown => Some(Value::Unknown),
        url => url_field(url, field),
    };

    match field {
        Field::Recursive if O::IS_CONCRETE => Some(Value::Bool(part.recursive)),
        Field::Recursive => Some(Value::Unknown),
        // The part stands for many paths, so it has no one path.
        Field::Path => Some(Value::Unknown),

        Field::Url => Some(part.subject.clone()),
        Field::Scheme => field_of_url(UrlField::Scheme),
        Field::Host => field_of_url(UrlField::Host),
        Field::Port => field_of_url(UrlField::Port),

        // The part does not come from a shell command, so these are empty.
        Field::Program | Field::Subcommand => Some(Value::text("")),
        Field::Flags | Field::Operands | Field::Env | Field::FedBy => Some(Value::empty_list()),
        Field::Cwd => Some(Value::None),
    }
}

/// A field of `url`, or `None` if that is not a URL with a host.
pub(super) fn url_field(url: &Value, field: UrlField) -> Option<Value> {
    let Value::Url(url) = url else { return None };
    match field {
        UrlField::Scheme => Some(Value::text(url.scheme())),
        UrlField::Host => Some(Value::text(url.host_str()?)),
        UrlField::Port => Some(Value::Int(url.port_or_known_default().unwrap_or(0).into())),
    }
}
