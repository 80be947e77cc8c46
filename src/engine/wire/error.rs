//! The errors that reading JSON can give.

use std::fmt::Display;

use jiter::JiterError;

use crate::base::diagnostic::closest_name;

/// Why some JSON is not valid, or does not have the shape that the policy declares.
///
/// The message is written for whoever sent the JSON. It starts with the keys that lead to the
/// faulty value, as in `` `session`: `state`: it must be text``.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct JsonError {
    message: Box<str>,
}

pub(super) type JsonResult<T> = Result<T, JsonError>;

/// Why some JSON does not describe a session of a policy.
#[derive(Debug, thiserror::Error)]
#[error("the session is not valid: {0}")]
pub struct InvalidSession(pub(super) JsonError);

// The constructors are cold, which keeps the formatting of messages out of the readers' loops.
impl JsonError {
    #[cold]
    pub(super) fn new(message: impl Display) -> Self {
        Self { message: message.to_string().into() }
    }

    #[cold]
    pub(super) fn duplicate_key(key: &str) -> Self {
        Self::new(format_args!("the key `{key}` stands twice"))
    }

    #[cold]
    pub(super) fn not_an_object() -> Self {
        Self::new("it must be an object")
    }

    /// Says that there is no `noun` (such as "var") called `name`, and suggests the closest of
    /// `known_names`.
    #[cold]
    pub(super) fn unknown_name<'a>(
        noun: &str,
        name: &str,
        known_names: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        match closest_name(name, known_names) {
            Some(suggestion) => {
                Self::new(format_args!("there is no {noun} `{name}`; did you mean `{suggestion}`?"))
            }
            None => Self::new(format_args!("there is no {noun} `{name}`")),
        }
    }

    /// Adds the key under which the faulty value stands to the front of the message.
    #[cold]
    pub(super) fn under_key(self, key: &str) -> Self {
        Self::new(format_args!("`{key}`: {}", self.message))
    }

    pub(super) fn into_message(self) -> Box<str> {
        self.message
    }
}

impl From<JiterError> for JsonError {
    #[cold]
    fn from(error: JiterError) -> Self {
        Self::new(format_args!("it is not valid JSON: {error}"))
    }
}

impl From<serde_json::Error> for JsonError {
    #[cold]
    fn from(error: serde_json::Error) -> Self {
        Self::new(error)
    }
}
