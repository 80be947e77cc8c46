//! JSON that is kept as it was written, and digests of text.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Number, Value};
use sha2::{Digest, Sha256};

/// Any JSON value, as its text, so that a policy judges the very digits and keys that a tool gets.
/// The default is `{}`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    /// Its text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// It, parsed. A number that a `Value` would round is a string of its digits instead, and so is
    /// the whole text if it can't be parsed.
    pub fn value(&self) -> Value {
        self.parsed().0
    }

    /// The same, and whether anything in it had to become a string.
    pub(super) fn parsed(&self) -> (Value, bool) {
        let quoted = quote_long_numbers(self.as_str());
        match serde_json::from_str(quoted.as_deref().unwrap_or(self.as_str())) {
            Ok(value) => (value, quoted.is_some()),
            Err(_) => (self.as_str().into(), true),
        }
    }

    /// One member of an object, unless it is absent or `null`.
    pub(super) fn member(&self, name: &str) -> Option<Self> {
        let mut members: std::collections::BTreeMap<String, Option<Self>> =
            serde_json::from_str(self.as_str()).ok()?;
        members.remove(name)?
    }

    pub(super) fn text_member(&self, name: &str) -> Option<String> {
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

/// Valid JSON, with each number in quotes that would not survive parsing, if there is any.
fn quote_long_numbers(text: &str) -> Option<String> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    let (mut quoted, mut copied) = (String::new(), 0);
    while let Some(byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'"' => {
                while let Some(gap) = memchr::memchr2(b'"', b'\\', bytes.get(at..)?) {
                    at += gap + 1;
                    if bytes[at - 1] == b'"' {
                        break;
                    }
                    at += 1;
                }
            }
            b'-' | b'0'..=b'9' => {
                at += bytes[at..].iter().take_while(|it| b"0123456789+-.eE".contains(it)).count();
                if !survives(&text[start..at]) {
                    quoted.extend([&text[copied..start], "\"", &text[start..at], "\""]);
                    copied = at;
                }
            }
            _ => {}
        }
    }
    (copied > 0).then(|| quoted + &text[copied..])
}

/// Whether a number is written back with the same significant digits.
fn survives(number: &str) -> bool {
    let digits = |number: &str| {
        let mantissa = number.chars().take_while(|it| !matches!(it, 'e' | 'E'));
        mantissa.filter(char::is_ascii_digit).collect::<String>().trim_matches('0').to_owned()
    };
    number
        .parse::<Number>()
        .is_ok_and(|it| !it.is_f64() || digits(&it.to_string()) == digits(number))
}

/// SHA-256, in hex.
pub(super) fn digest(text: &str) -> String {
    let mut digits = [0; 64];
    let _ = hex::encode_to_slice(Sha256::digest(text), &mut digits);
    String::from_utf8_lossy(&digits).into_owned()
}
