//! JSON that is kept exactly as it was written.
//!
//! Parsing into a `serde_json::Value` rounds long numbers and drops duplicate keys. A policy must
//! judge the very text that a tool will get, so arguments travel through the plane unparsed.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Number, Value};

/// Any JSON value, kept as its text, so that a policy judges the very digits and keys that a tool
/// gets. The default is `{}`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

/// The result of parsing a [`Json`].
pub(crate) struct ParsedJson {
    pub value: Value,
    /// Whether some of the text had to become a string, so that `value` would be judged otherwise.
    pub is_inexact: bool,
}

impl Json {
    /// The text, as it was written.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// Parses the text. A number that a `Value` would round becomes a string of its digits. If the
    /// text can't be parsed, for example because it nests too deeply, all of it becomes one string.
    pub fn value(&self) -> Value {
        self.parse().value
    }

    /// Parses the text as [`Json::value`] does, and tells whether the result is exact.
    pub(crate) fn parse(&self) -> ParsedJson {
        let quoted = quote_long_numbers(self.as_str());
        match serde_json::from_str(quoted.as_deref().unwrap_or(self.as_str())) {
            Ok(value) => ParsedJson { value, is_inexact: quoted.is_some() },
            Err(_) => ParsedJson { value: self.as_str().into(), is_inexact: true },
        }
    }

    /// One member of an object, unless it is absent or `null`.
    pub(crate) fn member(&self, name: &str) -> Option<Self> {
        let mut members: BTreeMap<String, Option<Self>> =
            serde_json::from_str(self.as_str()).ok()?;
        members.remove(name)?
    }

    /// One member of an object, if it is a string.
    pub(crate) fn string_member(&self, name: &str) -> Option<String> {
        serde_json::from_str(self.member(name)?.as_str()).ok()
    }
}

impl Default for Json {
    fn default() -> Self {
        Value::Object(serde_json::Map::new()).into()
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self(serde_json::value::to_raw_value(&value).unwrap_or_default())
    }
}

impl From<Box<RawValue>> for Json {
    fn from(raw: Box<RawValue>) -> Self {
        Self(raw)
    }
}

impl FromStr for Json {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(text)
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[cfg(feature = "server")]
impl utoipa::PartialSchema for Json {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        let any = utoipa::openapi::schema::SchemaType::AnyValue;
        utoipa::openapi::ObjectBuilder::new().schema_type(any).into()
    }
}

#[cfg(feature = "server")]
impl utoipa::ToSchema for Json {}

/// Puts quotes around each number in valid JSON that parsing would round. Gives `None` if there is
/// no such number.
///
/// For example, `[1.5, 0.12345678901234567890123]` becomes `[1.5, "0.12345678901234567890123"]`.
fn quote_long_numbers(text: &str) -> Option<String> {
    let bytes = text.as_bytes();
    let mut quoted = String::new();
    let mut copied_up_to = 0;

    let mut start = 0;
    while let Some(byte) = bytes.get(start) {
        start = match byte {
            b'"' => end_of_string(bytes, start)?,
            b'-' | b'0'..=b'9' => {
                let end = end_of_number(bytes, start);
                let number = &text[start..end];
                if !survives_parsing(number) {
                    quoted.extend([&text[copied_up_to..start], "\"", number, "\""]);
                    copied_up_to = end;
                }
                end
            }
            _ => start + 1,
        };
    }

    if copied_up_to == 0 {
        return None;
    }
    quoted.push_str(&text[copied_up_to..]);
    Some(quoted)
}

/// The offset just past the string whose opening quote is at `start`.
fn end_of_string(bytes: &[u8], start: usize) -> Option<usize> {
    let mut offset = start + 1;
    loop {
        offset += memchr::memchr2(b'"', b'\\', bytes.get(offset..)?)?;
        if bytes[offset] == b'"' {
            return Some(offset + 1);
        }
        // Skip the backslash and the character that it escapes.
        offset += 2;
    }
}

/// The offset just past the number that begins at `start`.
fn end_of_number(bytes: &[u8], start: usize) -> usize {
    start + bytes[start..].iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count()
}

/// Whether a number, once parsed, is written back with the same significant digits.
fn survives_parsing(text: &str) -> bool {
    let Ok(number) = text.parse::<Number>() else {
        return false;
    };
    !number.is_f64() || significant_digits(&number.to_string()) == significant_digits(text)
}

/// The digits before any exponent, without leading or trailing zeros: `0.0120e5` gives `12`.
fn significant_digits(number: &str) -> String {
    let mantissa = number.chars().take_while(|c| !matches!(c, 'e' | 'E'));
    let digits: String = mantissa.filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}
