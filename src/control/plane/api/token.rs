//! Bearer tokens, by which the server's clients prove who they are.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::encoding::sha256_hex;

/// What a token proves about its holder. The token's secret is not part of this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Token {
    /// What records and policies call the holder. No two named tokens have the same name.
    pub name: String,
    /// One of the policy's roles, or `None` for the agent of `session`.
    pub role: Option<String>,
    /// The groups, which policies read as `sender.groups`.
    pub groups: Vec<String>,
    /// If this is set, the holder may touch only the sessions in this lane.
    pub lane: Option<String>,
    /// If this is set, the holder may touch only this session and its descendants.
    pub session: Option<String>,
    /// When the token was made. The plane fills this in.
    pub created: Timestamp,
}

impl Token {
    /// A token for a holder with this name and role.
    pub fn new(name: impl Into<String>, role: impl Into<String>) -> Self {
        Self { name: name.into(), role: Some(role.into()), ..Self::default() }
    }

    /// The digest under which the store knows a secret. A secret is long and random, so a fast hash
    /// is enough.
    pub(crate) fn digest(secret: &str) -> String {
        sha256_hex(secret)
    }
}
