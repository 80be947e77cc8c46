//! The rules by which JSON becomes a value of a declared type, and the limits on its size.
//!
//! JSON comes in two forms: as text, which [`typed`](super::typed) reads, and as a parsed tree,
//! which [`carry`](super::carry) reads. Both use these rules, so they accept the same values and
//! give the same messages.

use std::sync::Arc;

use rust_decimal::Decimal;

use super::error::{JsonError, JsonResult};
use crate::base::limits;
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{EnumType, RecordType, Text, Type, Value, duration};
use crate::engine::parts::parse_url;

/// How much of each limit one JSON input has used so far.
#[derive(Clone, Default)]
pub(super) struct InputLimits {
    /// How many objects and arrays enclose the current value.
    depth: usize,
    /// The total length of the resolved paths. A long `cwd` and many short relative paths would
    /// otherwise let a small request take a lot of memory.
    path_bytes: usize,
}

impl InputLimits {
    #[inline]
    pub fn enter_container(&mut self) -> JsonResult<()> {
        self.depth += 1;
        if self.depth > limits::MAX_JSON_NESTING {
            let max = limits::MAX_JSON_NESTING;
            return Err(JsonError::new(format_args!("it nests more than {max} levels deep")));
        }
        Ok(())
    }

    #[inline]
    pub fn leave_container(&mut self) {
        self.depth -= 1;
    }

    /// Makes a path absolute and normal, and counts its length.
    #[inline]
    pub fn resolve_path(&mut self, written: &str, bases: BaseDirs<'_>) -> JsonResult<Text> {
        let resolved =
            path::to_absolute(written, bases).map_err(|error| JsonError::new(error.to_string()))?;

        self.path_bytes += resolved.len();
        if self.path_bytes > limits::MAX_PATH_BYTES {
            return Err(JsonError::new(path::TOTAL_SIZE_MESSAGE));
        }
        Ok(resolved)
    }
}

#[inline]
pub(super) fn check_request_size(text: &[u8]) -> JsonResult<()> {
    if text.len() > limits::MAX_REQUEST_BYTES {
        let mebibytes = limits::MAX_REQUEST_BYTES >> 20;
        return Err(JsonError::new(format_args!("it is larger than {mebibytes} MiB")));
    }
    Ok(())
}

/// Normalises a folder that other paths start from, such as `cwd`. It must be absolute itself.
#[inline]
pub(super) fn parse_base_dir(folder: &str) -> JsonResult<Text> {
    path::to_absolute(folder, BaseDirs::default())
        .map_err(|_| JsonError::new("it must be an absolute path"))
}

/// The error for JSON of the wrong kind, such as a number where a list is declared.
#[cold]
pub(super) fn wrong_type(expected: &Type) -> JsonError {
    match expected {
        Type::Duration => {
            JsonError::new(format_args!("it must be text: {}", duration::FORMAT_HINT))
        }
        _ => JsonError::new(format_args!("it must be of type `{expected}`")),
    }
}

#[inline]
pub(super) fn enum_value(name: &str, enum_type: &EnumType) -> JsonResult<Value> {
    match enum_type.index_of(name) {
        Some(index) => Ok(Value::Enum(index)),
        None => Err(JsonError::unknown_name(&enum_type.name, name, enum_type.names())),
    }
}

pub(super) fn duration_value(text: &str) -> JsonResult<Value> {
    let millis = duration::parse(text).ok_or_else(|| JsonError::new(duration::FORMAT_HINT))?;
    Ok(Value::Duration(millis))
}

pub(super) fn url_value(text: &str) -> JsonResult<Value> {
    let url = parse_url(text).ok_or_else(|| JsonError::new("it is not a URL with a host"))?;
    Ok(Value::Url(Arc::new(url)))
}

/// Converts the digits of a JSON number to `expected`, which is `int` or `decimal`. A number is
/// never rounded. An `int` may be written as `2.0` or `2e3`.
pub(super) fn number_value(digits: &str, expected: &Type) -> JsonResult<Value> {
    let number = parse_exact_number(digits)
        .ok_or_else(|| JsonError::new("the number is too large, or too fine, to be exact"))?;
    if *expected != Type::Int {
        return Ok(Value::Decimal(number));
    }

    match i64::try_from(number) {
        Ok(int) if number.is_integer() => Ok(Value::Int(int)),
        _ => Err(JsonError::new("it must be a whole number that fits 64 bits")),
    }
}

/// Parses a JSON number, if a `Decimal` can hold it exactly.
///
/// `Decimal`'s own parser for exponents may round, so the exponent is applied here. A `Decimal` is
/// a mantissa divided by ten to the power of a scale, which can't be negative. So `1.5e-2` is 15
/// at scale 3, and `1.5e3`, which would be 15 at scale -2, becomes 1500 at scale 0.
fn parse_exact_number(number: &str) -> Option<Decimal> {
    let Some((significand, exponent)) = number.split_once(['e', 'E']) else {
        return parse_plain_number(number);
    };
    let significand = parse_plain_number(significand)?.normalize();
    let exponent: i32 = exponent.parse().ok()?;

    let scale = i64::from(significand.scale()) - i64::from(exponent);
    let zeros_to_append = u32::try_from(-scale).unwrap_or(0);
    let mantissa = significand.mantissa().checked_mul(10_i128.checked_pow(zeros_to_append)?)?;
    Decimal::try_from_i128_with_scale(mantissa, u32::try_from(scale).unwrap_or(0)).ok()
}

/// Parses a number that has no exponent.
fn parse_plain_number(number: &str) -> Option<Decimal> {
    match Decimal::from_str_exact(number) {
        Ok(decimal) => Some(decimal),
        // Zeros that only pad a fraction don't count against its digits.
        Err(_) if number.contains('.') => {
            Decimal::from_str_exact(number.trim_end_matches('0')).ok()
        }
        Err(_) => None,
    }
}

/// The index of the field of `record` that `key` names, or `None` for an extra key that an open
/// record ignores. `noun` is what messages call a field: "argument" or "field".
#[inline]
pub(super) fn find_field(record: &RecordType, noun: &str, key: &str) -> JsonResult<Option<usize>> {
    if let Some(index) = record.index_of(key) {
        return Ok(Some(index));
    }
    if !record.open {
        return Err(JsonError::unknown_name(noun, key, record.names()));
    }

    // Some JSON readers, such as Go's, ignore case. A tool that uses one would take `Path` for
    // `path`, and act on a value that the policy never saw.
    match record.names().find(|name| is_equal_ignoring_case(name, key)) {
        Some(name) => Err(JsonError::new(format_args!("`{key}` could be taken for `{name}`"))),
        None => Ok(None),
    }
}

fn is_equal_ignoring_case(left: &str, right: &str) -> bool {
    fn fold_case(text: &str) -> impl Iterator<Item = char> {
        text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
    }

    if left.is_ascii() && right.is_ascii() {
        return left.eq_ignore_ascii_case(right);
    }
    fold_case(left).eq(fold_case(right))
}

/// Deals with the fields that an object left out, which are still `Value::Unknown` in `values`. An
/// optional field becomes `none`, and any other is an error.
pub(super) fn fill_missing_fields(
    record: &RecordType,
    noun: &str,
    values: &mut [Value],
) -> JsonResult<()> {
    for (value, (name, ty)) in values.iter_mut().zip(&record.fields) {
        if !value.is_unknown() {
            continue;
        }
        if !ty.is_optional() {
            return Err(JsonError::new(format_args!("the {noun} `{name}` is missing")));
        }
        *value = Value::None;
    }
    Ok(())
}
