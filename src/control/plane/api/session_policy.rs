//! The policy that a request to start a session brings with it.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::error::Error;
use crate::engine::policy::Bundle;
use crate::engine::policy::Policy;

/// The policy of a new session.
///
/// In JSON it is always the policy's bundle, which is all of its source files. Reading the JSON
/// compiles nothing, because compiling can be slow even for a short text. The reader chooses when
/// to call [`SessionPolicy::compile`], and on which thread.
#[derive(Clone, Debug)]
pub enum SessionPolicy {
    /// A policy that this process has compiled.
    Compiled(Arc<Policy>),
    /// The sources of a policy, as they came in a request.
    Sources(Bundle),
}

impl SessionPolicy {
    /// Returns the compiled policy. Sources that don't compile are refused as `MALFORMED`.
    pub fn compile(&self) -> Result<Arc<Policy>, Error> {
        match self {
            Self::Compiled(policy) => Ok(Arc::clone(policy)),
            Self::Sources(bundle) => match bundle.compile() {
                Ok(policy) => Ok(Arc::new(policy)),
                Err(errors) => Err(Error::malformed(format!("the policy is not valid: {errors}"))),
            },
        }
    }
}

impl Serialize for SessionPolicy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Compiled(policy) => policy.bundle().serialize(serializer),
            Self::Sources(bundle) => bundle.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for SessionPolicy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Bundle::deserialize(deserializer).map(Self::Sources)
    }
}
