//! Helpers for serde's attributes, and the digest that the stored format uses.

use sha2::{Digest, Sha256};

/// For `skip_serializing_if`, to leave out a field that has its default value.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The SHA-256 of `text`, as 64 hexadecimal digits.
pub fn sha256_hex(text: &str) -> String {
    // Encoding into a buffer is faster than `hex::encode`, and can't fail at this length.
    let mut digits = [0; 64];
    let _ = hex::encode_to_slice(Sha256::digest(text), &mut digits);
    String::from_utf8_lossy(&digits).into_owned()
}

/// Encodes an amount of money as a JSON number, digit for digit, without going through a float.
/// The same digits in a string are accepted too.
pub mod exact_decimal {
    use rust_decimal::Decimal;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
    use serde_json::value::RawValue;

    pub fn serialize<S: Serializer>(amount: &Decimal, serializer: S) -> Result<S::Ok, S::Error> {
        let number = RawValue::from_string(amount.to_string()).map_err(ser::Error::custom)?;
        number.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Decimal, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let digits = raw.get().trim_matches('"');
        digits.parse().or_else(|_| Decimal::from_scientific(digits)).map_err(de::Error::custom)
    }
}

/// Encodes a policy as its bundle, which is all of its source files. Decoding compiles them, so
/// this is only for replies. A request carries a `SessionPolicy`.
pub mod policy_as_bundle {
    use std::sync::Arc;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    use crate::engine::policy::Bundle;
    use crate::engine::policy::Policy;

    pub fn serialize<S: Serializer>(
        policy: &Arc<Policy>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        policy.bundle().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Arc<Policy>, D::Error> {
        let bundle = Bundle::deserialize(deserializer)?;
        bundle.compile().map(Arc::new).map_err(de::Error::custom)
    }
}
