//! What a part of a call, or a URL, offers to expressions.

use crate::base::value::Value;
use crate::engine::parts::Part;
use crate::engine::policy::{Field, UrlField};

/// A field that `part` holds as it is.
#[inline]
pub(super) fn stored_field(part: &Part, field: Field) -> Option<&Value> {
    let command = part.command.as_deref();
    Some(match field {
        Field::Path if part.extent.is_none() => &part.subject,
        Field::Url => &part.subject,
        Field::Program => &command?.program,
        Field::Subcommand => &command?.subcommand,
        Field::Flags => &command?.flags,
        Field::Operands => &command?.operands,
        Field::Env => &command?.env,
        Field::FedBy => &command?.fed_by,
        Field::Cwd => &command?.cwd,
        Field::Path | Field::Recursive | Field::Scheme | Field::Host | Field::Port => return None,
    })
}

/// A field for which [`stored_field`] has nothing. `live` says whether the call is a real one.
pub(super) fn derived_field(part: &Part, field: Field, live: bool) -> Option<Value> {
    let of_url = |field| match &part.subject {
        Value::Unknown => Some(Value::Unknown),
        url => url_field(url, field),
    };
    Some(match field {
        Field::Recursive if live => Value::Bool(part.recursive),
        // A part that stands for many paths has no one path.
        Field::Path | Field::Recursive => Value::Unknown,
        Field::Url => part.subject.clone(),
        Field::Scheme => of_url(UrlField::Scheme)?,
        Field::Host => of_url(UrlField::Host)?,
        Field::Port => of_url(UrlField::Port)?,
        Field::Program | Field::Subcommand => Value::text(""),
        Field::Flags | Field::Operands | Field::Env | Field::FedBy => Value::empty_list(),
        Field::Cwd => Value::None,
    })
}

pub(super) fn url_field(url: &Value, field: UrlField) -> Option<Value> {
    let Value::Url(url) = url else { return None };
    Some(match field {
        UrlField::Scheme => Value::text(url.scheme()),
        UrlField::Host => Value::text(url.host_str()?),
        UrlField::Port => Value::Int(url.port_or_known_default().unwrap_or(0).into()),
    })
}
