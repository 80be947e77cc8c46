//! JSON that is kept as it was written, and digests of text.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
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

    /// It, parsed. One that is nested too deeply to parse is `null`.
    pub fn value(&self) -> Value {
        serde_json::from_str(self.as_str()).unwrap_or_default()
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

/// SHA-256, in hex.
pub(super) fn digest(text: &str) -> String {
    let mut digits = [0; 64];
    let _ = hex::encode_to_slice(Sha256::digest(text), &mut digits);
    String::from_utf8_lossy(&digits).into_owned()
}
