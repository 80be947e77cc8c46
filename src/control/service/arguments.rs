//! Building the arguments of a call or an op from any type that serde can serialize.
//!
//! The value is written straight to JSON text. It does not pass through a `serde_json::Value`, so
//! a 128-bit integer keeps all its digits.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::control::plane::{Call, Error, Json, Op};
use crate::engine::wire::to_json_text;

impl Json {
    /// Serializes `value`.
    ///
    /// # Errors
    /// A value that has no JSON form, such as NaN or a map whose keys are lists, is `MALFORMED`.
    pub fn from_serialize(value: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        match to_json_text(value).and_then(RawValue::from_string) {
            Ok(text) => Ok(text.into()),
            Err(error) => Err(Error::malformed(format!("the value has no JSON form: {error}"))),
        }
    }
}

impl Call {
    /// Makes a call of `tool`. `args` must serialize to an object, or the call will be refused.
    ///
    /// # Errors
    /// See [`Json::from_serialize`].
    pub fn from_serialize(
        tool: impl Into<String>,
        args: &(impl Serialize + ?Sized),
    ) -> Result<Self, Error> {
        Ok(Self::new(tool, Json::from_serialize(args)?))
    }
}

impl Op {
    /// Makes the op `name`. `args` must serialize to an object, or the op will be refused.
    ///
    /// # Errors
    /// See [`Json::from_serialize`].
    pub fn from_serialize(
        name: impl Into<String>,
        args: &(impl Serialize + ?Sized),
    ) -> Result<Self, Error> {
        Ok(Self::new(name).args(Json::from_serialize(args)?))
    }
}
