//! A cursor that walks the objects and arrays of a JSON text without building a tree.
//!
//! It adds two checks to the `jiter` tokenizer: a limit on nesting, and the refusal of duplicate
//! keys. Programs disagree on which of two equal keys counts, so with a duplicate the policy could
//! judge one value while the tool acts on the other.

use jiter::{Jiter, Peek};
use serde::de::DeserializeOwned;
use smallvec::SmallVec;

use super::convert::InputLimits;
use super::error::{JsonError, JsonResult};
use crate::base::value::Text;

/// A position in a JSON text. Each method reads one whole value and moves past it.
#[derive(Clone)]
pub(super) struct JsonReader<'j> {
    pub tokens: Jiter<'j>,
    pub limits: InputLimits,
}

/// Checks that `text` is one JSON value, within the limit on nesting, with no duplicate key in any
/// object.
pub(crate) fn validate_json(text: &[u8]) -> Result<(), JsonError> {
    JsonReader::read_all(text, JsonReader::skip_value)
}

impl<'j> JsonReader<'j> {
    #[inline]
    pub fn new(text: &'j [u8]) -> Self {
        Self { tokens: Jiter::new(text), limits: InputLimits::default() }
    }

    /// Reads the value in `text` with `read`, and checks that nothing follows it.
    #[inline]
    pub fn read_all<T>(
        text: &'j [u8],
        read: impl FnOnce(&mut Self) -> JsonResult<T>,
    ) -> JsonResult<T> {
        let mut reader = Self::new(text);
        let value = read(&mut reader)?;
        reader.tokens.finish()?;
        Ok(value)
    }

    /// Reads an object. `null` counts as an empty one.
    ///
    /// For each entry, `resolve_key` says what the key means, and `read_value` then reads the
    /// value. These are two steps because a key borrows from the reader, which `read_value` needs.
    /// Checking for duplicate keys is left to the caller, which often has a cheap way to do it.
    #[inline]
    pub fn read_object<K>(
        &mut self,
        mut resolve_key: impl FnMut(&str) -> JsonResult<K>,
        mut read_value: impl FnMut(&mut Self, K) -> JsonResult<()>,
    ) -> JsonResult<()> {
        match self.tokens.peek()? {
            Peek::Object => self.limits.enter_container()?,
            Peek::Null => return Ok(self.tokens.known_null()?),
            _ => return Err(JsonError::not_an_object()),
        }

        let mut next_key = self.tokens.known_object()?.map(&mut resolve_key);
        while let Some(key) = next_key {
            read_value(self, key?)?;
            next_key = self.tokens.next_key()?.map(&mut resolve_key);
        }

        self.limits.leave_container();
        Ok(())
    }

    /// Reads an array, whose opening bracket the caller has peeked at.
    pub fn read_array(
        &mut self,
        mut read_item: impl FnMut(&mut Self) -> JsonResult<()>,
    ) -> JsonResult<()> {
        self.limits.enter_container()?;

        let mut next_item = self.tokens.known_array()?;
        while next_item.is_some() {
            read_item(self)?;
            next_item = self.tokens.array_step()?;
        }

        self.limits.leave_container();
        Ok(())
    }

    /// Reads a string, or `None` for `null`.
    #[inline]
    pub fn read_optional_str(&mut self) -> JsonResult<Option<&str>> {
        match self.tokens.peek()? {
            Peek::String => Ok(Some(self.tokens.known_str()?)),
            Peek::Null => {
                self.tokens.known_null()?;
                Ok(None)
            }
            _ => Err(JsonError::new("it must be text")),
        }
    }

    /// Reads a value with serde. That passes over the text twice, so it is for rare values.
    pub fn deserialize<T: DeserializeOwned>(&mut self) -> JsonResult<T> {
        Ok(serde_json::from_slice(self.read_raw()?)?)
    }

    /// Tries to read a value with `read`. If that fails, the value is only checked to be JSON, and
    /// its text is returned, so that the caller can try again later.
    #[inline]
    pub fn read_or_defer(
        &mut self,
        read: impl FnOnce(&mut Self) -> JsonResult<()>,
    ) -> JsonResult<Option<&'j [u8]>> {
        let start = self.clone();
        if read(self).is_ok() {
            return Ok(None);
        }

        *self = start;
        self.read_raw().map(Some)
    }

    /// Checks a value of any type, and returns its text.
    pub fn read_raw(&mut self) -> JsonResult<&'j [u8]> {
        // Peeking moves past the whitespace before the value.
        self.tokens.peek()?;
        let start = self.tokens.current_index();
        self.skip_value()?;
        Ok(self.tokens.slice_to_current(start))
    }

    /// Checks a value of any type, and moves past it.
    pub fn skip_value(&mut self) -> JsonResult<()> {
        match self.tokens.peek()? {
            Peek::Object => {
                let mut keys = SeenKeys::default();
                let note_key = |key: &str| {
                    keys.add(key);
                    Ok(())
                };
                self.read_object(note_key, |reader, ()| reader.skip_value())?;
                keys.check_distinct()
            }
            Peek::Array => self.read_array(Self::skip_value),
            Peek::String => {
                // Decoding the string checks that it is UTF-8, which skipping it would not.
                self.tokens.known_str()?;
                Ok(())
            }
            scalar => Ok(self.tokens.known_skip(scalar)?),
        }
    }
}

/// The keys of one object, collected to find a duplicate.
#[derive(Default)]
pub(super) struct SeenKeys(SmallVec<[Text; 8]>);

impl SeenKeys {
    pub fn add(&mut self, key: &str) {
        self.0.push(key.into());
    }

    #[inline]
    pub fn check_distinct(&mut self) -> JsonResult<()> {
        if self.0.len() < 2 {
            return Ok(());
        }

        self.0.sort_unstable();
        match self.0.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(JsonError::duplicate_key(&pair[0])),
            None => Ok(()),
        }
    }
}
