//! An op, which is a control message to a session, and the response to it.

use serde::{Deserialize, Serialize};

use super::delivery::OpStatus;
use super::encoding::is_default;
use super::json::Json;
use super::ruling::Ruling;
use super::status::SessionStatus;

/// An op to send.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Op {
    /// The op's name in the policy.
    pub name: String,
    /// The arguments, as an object.
    #[serde(default)]
    pub args: Json,
    /// If this is set, the op is refused as `STALE_REVISION` unless the session is at this
    /// revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub if_revision: Option<u64>,
    /// An idempotency key, which makes a retry safe. Once an op with this key is accepted, sending
    /// it again only repeats the response.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

/// The response to an op.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SendResponse {
    /// The session that the op was sent to.
    pub session: String,
    /// Whether the op was accepted, and why.
    #[serde(flatten)]
    pub ruling: Ruling,
    /// The id of an accepted op. An op that changed nothing has the id of an earlier op of the same
    /// name that has not been applied, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// What has become of an accepted op.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<OpStatus>,
    /// The session's revision afterwards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// Whether the op's idempotency key had been seen, so that this repeats the first response.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeated: bool,
    /// The descendants that also accepted the op.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cascaded: Vec<String>,
    /// The session's status, for an op that `does observe`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Box<SessionStatus>>,
}

impl Op {
    /// An op without arguments.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Sets the arguments.
    #[must_use]
    pub fn args(self, args: impl Into<Json>) -> Self {
        Self { args: args.into(), ..self }
    }

    /// Has the op refused unless the session is at this revision.
    #[must_use]
    pub fn if_revision(self, revision: u64) -> Self {
        Self { if_revision: Some(revision), ..self }
    }

    /// Sets the idempotency key.
    #[must_use]
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }
}

impl SendResponse {
    /// A response that has only a ruling so far.
    pub(crate) fn new(session: &str, ruling: Ruling) -> Self {
        Self {
            session: session.to_owned(),
            ruling,
            id: None,
            status: None,
            revision: None,
            repeated: false,
            cascaded: Vec::new(),
            observed: None,
        }
    }

    /// Whether the op was accepted and changed something.
    pub(crate) fn had_effect(&self) -> bool {
        self.ruling.passed() && !self.ruling.noop
    }
}
