//! Turns any `Serialize` value into JSON text, and refuses the numbers that JSON can't hold.
//!
//! `serde_json` writes NaN and infinity as `null`. A policy would take that for an optional
//! argument that was left out, and could pass a call whose real argument it never saw. `serde_json`
//! has no option to refuse such numbers, so a separate pass over the value looks for them.

use serde::ser::{self, Error as _, Serialize, Serializer};

/// Like `serde_json::to_string`, but fails for a float that is not finite.
pub(crate) fn to_json_text<T: Serialize + ?Sized>(value: &T) -> serde_json::Result<String> {
    value.serialize(FiniteCheck)?;
    serde_json::to_string(value)
}

/// A serializer that writes nothing. It visits every value, and fails at a float that is not
/// finite.
struct FiniteCheck;

type CheckResult<T = ()> = serde_json::Result<T>;

/// Implements methods of `Serializer` that have nothing to check, and return `$result`.
macro_rules! accept {
    ($output:ty = $result:expr; $($method:ident($($parameter:ty),*),)*) => {$(
        fn $method(self, $(_: $parameter),*) -> CheckResult<$output> {
            Ok($result)
        }
    )*};
}

impl Serializer for FiniteCheck {
    type Ok = ();
    type Error = serde_json::Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f64(self, number: f64) -> CheckResult {
        if !number.is_finite() {
            return Err(Self::Error::custom(format_args!("JSON has no number {number}")));
        }
        Ok(())
    }

    fn serialize_f32(self, number: f32) -> CheckResult {
        self.serialize_f64(number.into())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> CheckResult {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> CheckResult {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        _: &str,
        value: &T,
    ) -> CheckResult {
        value.serialize(self)
    }

    // These values hold no float.
    accept! {
        () = ();
        serialize_bool(bool), serialize_char(char), serialize_str(&str), serialize_bytes(&[u8]),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64),
        serialize_i128(i128), serialize_u128(u128),
        serialize_none(), serialize_unit(), serialize_unit_struct(&str),
        serialize_unit_variant(&str, u32, &str),
    }

    // These start a container, whose items are checked below.
    accept! {
        Self = Self;
        serialize_seq(Option<usize>), serialize_map(Option<usize>), serialize_tuple(usize),
        serialize_tuple_struct(&str, usize), serialize_tuple_variant(&str, u32, &str, usize),
        serialize_struct(&str, usize), serialize_struct_variant(&str, u32, &str, usize),
    }
}

/// Implements serde's traits for containers, whose listed methods each check the value they get.
macro_rules! check_items {
    ($($container:ident { $($method:ident($($field_name:ty)?)),* })*) => {$(
        impl ser::$container for FiniteCheck {
            type Ok = ();
            type Error = serde_json::Error;

            $(fn $method<T: Serialize + ?Sized>(
                &mut self,
                $(_: $field_name,)?
                value: &T,
            ) -> CheckResult {
                value.serialize(Self)
            })*

            fn end(self) -> CheckResult {
                Ok(())
            }
        }
    )*};
}

check_items! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(&str) }
    SerializeStructVariant { serialize_field(&str) }
}
