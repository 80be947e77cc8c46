//! The identity of a policy, and the form in which a store keeps it.
//!
//! A session is *pinned* to the policy that it started with. The store keeps that policy as the
//! JSON of a [`StoredPolicy`], and the SHA-256 of that JSON is the [`PolicyDigest`]. Stores and
//! logs hold these digests, so the names and the order of the fields here must never change.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest, Sha256};

use super::{Action, Bundle, Mark, OpDefinition, Policy};

/// Identifies a policy by the names and the texts of all its files.
///
/// It is displayed and serialised as 64 hexadecimal digits, as a session's status and the log
/// show it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PolicyDigest([u8; 32]);

/// A text was not the 64 hexadecimal digits of a [`PolicyDigest`].
#[derive(Debug, thiserror::Error)]
#[error("a policy's digest is 64 hexadecimal digits")]
pub struct ParseDigestError(#[source] hex::FromHexError);

impl Policy {
    /// The digest under which a store pins this policy. It is computed on the first call.
    ///
    /// The digest covers the names of the files, so a copy of the policy in another folder has
    /// another digest. [`Policy::has_same_texts`] ignores the names.
    pub fn digest(&self) -> PolicyDigest {
        *self.digest.get_or_init(|| PolicyDigest(Sha256::digest(self.to_stored_json()).into()))
    }

    /// Whether both policies were compiled from the same texts, whatever their files are called.
    pub fn has_same_texts(&self, other: &Self) -> bool {
        let texts = self.sources.iter().map(|source| &source.text);
        let other_texts = other.sources.iter().map(|source| &source.text);

        // The ids are hashes of the texts, so they tell most policies apart at once.
        self.id == other.id && texts.eq(other_texts)
    }

    /// The text that a store keeps under [`Policy::digest`], which is a [`StoredPolicy`] as JSON.
    #[expect(clippy::expect_used, reason = "strings, booleans and lists of them always serialise")]
    pub(crate) fn to_stored_json(&self) -> String {
        let stored =
            StoredPolicy { emergency_stop: EmergencyStop::of(self), bundle: self.bundle() };
        serde_json::to_string(&stored).expect("a stored policy is valid JSON")
    }
}

impl fmt::Display for PolicyDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for PolicyDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PolicyDigest({self})")
    }
}

impl FromStr for PolicyDigest {
    type Err = ParseDigestError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes).map_err(ParseDigestError)?;
        Ok(Self(bytes))
    }
}

impl Serialize for PolicyDigest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for PolicyDigest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// A policy as a store keeps it.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredPolicy {
    #[serde(rename = "brake")]
    pub emergency_stop: EmergencyStop,
    pub bundle: Bundle,
}

/// Enough of a policy to stop and end its sessions without compiling it.
///
/// A later version of opgate may be unable to compile a policy that an earlier one stored. An
/// operator must still be able to stop the sessions that are pinned to that policy.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct EmergencyStop {
    pub stops: Vec<HardStopOp>,
    /// The state of a session that has finished.
    #[serde(rename = "end")]
    pub final_state: Option<String>,
    /// The names of all the declared roles.
    roles: Vec<String>,
}

/// An op that provides `hard_stop`, as an [`EmergencyStop`] remembers it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct HardStopOp {
    pub op: String,
    /// The declared roles that may send the op.
    pub senders: Vec<String>,
    /// The state that the op leads to.
    pub state: String,
    pub witness: Option<String>,
    pub cascades: bool,
}

impl EmergencyStop {
    /// Picks out of `policy` the ops that stop a session, and the state that ends one.
    pub fn of(policy: &Policy) -> Self {
        let hard_stops = policy.ops.iter().filter(|op| op.class.is_hard_stop);
        let mut finishing_ops = policy.ops.iter().filter(|op| op.does == Some(Action::Finish));

        Self {
            stops: hard_stops.filter_map(|op| HardStopOp::of(policy, op)).collect(),
            final_state: finishing_ops.find_map(|op| target_with_mark(policy, op, Mark::Final)),
            roles: policy.roles.iter().map(|role| role.name.to_string()).collect(),
        }
    }

    /// Whether the role may send a hard stop. Without the policy, that is the only sign of trust.
    pub fn trusts(&self, role: Option<&str>) -> bool {
        let mut senders = self.stops.iter().flat_map(|stop| &stop.senders);
        senders.any(|sender| Some(sender.as_str()) == role)
    }

    /// Whether the policy declares the role.
    pub fn has_role(&self, role: Option<&str>) -> bool {
        self.roles.iter().any(|declared| Some(declared.as_str()) == role)
    }
}

impl HardStopOp {
    /// Returns `None` if the op leads to no state that halts the loop.
    fn of(policy: &Policy, op: &OpDefinition) -> Option<Self> {
        let state = target_with_mark(policy, op, Mark::Aborts)
            .or_else(|| target_with_mark(policy, op, Mark::Final))?;
        let senders = op.senders.iter().filter(|role| *role != policy.engine_role());

        Some(Self {
            op: op.name.to_string(),
            senders: senders.map(|role| policy.role_name(role).to_owned()).collect(),
            state,
            witness: op.delivery.as_ref().map(|(_, witness)| witness.to_string()),
            cascades: op.cascades,
        })
    }
}

/// The name of the first state with this mark that `op` can lead to.
fn target_with_mark(policy: &Policy, op: &OpDefinition, mark: Mark) -> Option<String> {
    let state = op.target_states().find(|state| policy[*state].mark == mark)?;
    Some(policy[state].name.to_string())
}
