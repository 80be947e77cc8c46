//! Reads JSON text as a value of a type that the policy declares.
//!
//! Every argument of every request passes through here, so values are written straight into the
//! slots that will hold them.

use std::sync::Arc;

use jiter::{NumberInt, Peek};

use super::convert;
use super::error::{JsonError, JsonResult};
use super::reader::{JsonReader, SeenKeys};
use crate::base::value::path::BaseDirs;
use crate::base::value::{RecordType, Type, Value};
use crate::engine::eval::Arguments;

impl JsonReader<'_> {
    /// Reads an object into `values`, which gets one value for each field of `record`, in the order
    /// of the declaration. `noun` is what messages call a field: "argument" or "field".
    #[inline]
    pub fn read_fields(
        &mut self,
        record: &RecordType,
        noun: &str,
        bases: BaseDirs<'_>,
        values: &mut Arguments,
    ) -> JsonResult<()> {
        // `Unknown` marks a field that has not been given yet. No JSON is read as `Unknown`.
        values.clear();
        for _ in &record.fields {
            values.push(Value::Unknown);
        }
        let values = values.as_mut_slice();
        let mut missing_count = values.len();

        let mut extra_keys = SeenKeys::default();
        let resolve_key = |key: &str| {
            let index = convert::find_field(record, noun, key)?;
            if index.is_none() {
                extra_keys.add(key);
            }
            Ok(index)
        };
        self.read_object(resolve_key, |reader, index| {
            let Some(index) = index else { return reader.skip_value() };
            let (name, ty) = &record.fields[index];
            if !values[index].is_unknown() {
                return Err(JsonError::duplicate_key(name));
            }

            missing_count -= 1;
            reader
                .read_value_into(&mut values[index], ty, bases)
                .map_err(|error| error.under_key(name))
        })?;
        extra_keys.check_distinct()?;

        if missing_count == 0 {
            return Ok(());
        }
        convert::fill_missing_fields(record, noun, values)
    }

    /// Reads a value of type `ty`. Relative paths start from `bases`.
    pub fn read_value(&mut self, ty: &Type, bases: BaseDirs<'_>) -> JsonResult<Value> {
        let mut value = Value::None;
        self.read_value_into(&mut value, ty, bases)?;
        Ok(value)
    }

    /// Like [`Self::read_value`], but writes the value to `slot`, which saves a copy for the
    /// commonest types. After an error, `slot` is unchanged.
    #[inline]
    pub fn read_value_into(
        &mut self,
        slot: &mut Value,
        ty: &Type,
        bases: BaseDirs<'_>,
    ) -> JsonResult<()> {
        let peek = self.tokens.peek()?;
        match (ty.non_optional(), peek) {
            (Type::Text, Peek::String) => *slot = Value::text(self.tokens.known_str()?),
            (Type::Path, Peek::String) => {
                let written = self.tokens.known_str()?;
                *slot = Value::Text(self.limits.resolve_path(written, bases)?);
            }
            (Type::Enum(enum_type), Peek::String) => {
                *slot = convert::enum_value(self.tokens.known_str()?, enum_type)?;
            }
            // When the number is not a plain integer, `known_int` fails without moving past it.
            (Type::Int | Type::Decimal, _)
                if peek.is_num()
                    && let Ok(NumberInt::Int(int)) = self.tokens.known_int(peek) =>
            {
                *slot = Value::Int(int);
            }
            _ => *slot = self.read_uncommon_value(peek, ty, bases)?,
        }
        Ok(())
    }

    /// Reads the values that [`Self::read_value_into`] does not handle inline.
    fn read_uncommon_value(
        &mut self,
        peek: Peek,
        ty: &Type,
        bases: BaseDirs<'_>,
    ) -> JsonResult<Value> {
        match (ty.non_optional(), peek) {
            (_, Peek::Null) if ty.is_optional() => {
                self.tokens.known_null()?;
                Ok(Value::None)
            }
            (Type::Bool, Peek::True | Peek::False) => {
                Ok(Value::Bool(self.tokens.known_bool(peek)?))
            }
            (Type::Int | Type::Decimal, _) if peek.is_num() => {
                let digits = String::from_utf8_lossy(self.tokens.known_number_bytes(peek)?);
                convert::number_value(&digits, ty.non_optional())
            }
            (Type::Duration, Peek::String) => convert::duration_value(self.tokens.known_str()?),
            (Type::Url, Peek::String) => convert::url_value(self.tokens.known_str()?),
            (Type::List(item_type), Peek::Array) => {
                let mut items = Arguments::new();
                self.read_array(|reader| {
                    items.push(reader.read_value(item_type, bases)?);
                    Ok(())
                })?;
                Ok(Value::List(items.into_iter().collect()))
            }
            (Type::Record(record), Peek::Object) => {
                let mut fields = Arguments::new();
                self.read_fields(record, "field", bases, &mut fields)?;
                Ok(Value::List(fields.into_iter().collect()))
            }
            (Type::Json, _) => Ok(Value::Json(Arc::new(self.deserialize()?))),
            (expected, _) => Err(convert::wrong_type(expected)),
        }
    }
}
