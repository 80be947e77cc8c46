//! The request to start a session.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::session_policy::SessionPolicy;
use super::usage::Measure;
use crate::engine::policy::Policy;

/// What a session starts with. Only `policy` is needed, and a child doesn't need even that.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct NewSession {
    /// The session's id. Without one, an id is generated.
    pub id: Option<String>,
    /// The policy that the session keeps for life. A child without one, or with its parent's,
    /// starts with the parent's present state and vars. On a server, any other session without one
    /// takes the server's.
    #[cfg_attr(
        feature = "server",
        schema(value_type = Option<Object>, default = json!(null))
    )]
    pub policy: Option<SessionPolicy>,
    /// Whether `policy` is only a default, which a server replaces with its own policy.
    pub fallback: bool,
    /// The session whose budgets this one draws on, and whose cascading ops reach it.
    pub parent: Option<String>,
    /// The session's lane, a label that groups sessions. A child without one has its parent's.
    pub lane: Option<String>,
    /// The session's wave, a second label that groups sessions. A child without one has its
    /// parent's.
    pub wave: Option<String>,
    /// Any further labels. A child has its parent's too.
    pub labels: Vec<String>,
    /// Initial values of the policy's vars, for a session that does not inherit its parent's.
    #[cfg_attr(feature = "server", schema(value_type = Object))]
    pub vars: Map<String, Value>,
    /// The absolute folder in which the agent begins. It sets the var `workspace`, if the policy
    /// has that var.
    pub workspace: Option<String>,
    /// The absolute paths of the policy's source files, which the policy reads as `own_files`. The
    /// store's files are added.
    pub own_files: Vec<String>,
    /// The absolute folder that the policy's relative path patterns start from.
    pub root: Option<String>,
    /// What the session's host can count, if not everything. An op that sets a limit on anything
    /// else is refused.
    pub measures: Option<Vec<Measure>>,
    /// Whether a supervisor watches the agent's process. If so, only the supervisor can witness an
    /// abort or end the session.
    pub supervised: bool,
}

impl NewSession {
    /// A session under `policy`, with a generated id.
    pub fn new(policy: impl Into<Arc<Policy>>) -> Self {
        Self { policy: Some(SessionPolicy::Compiled(policy.into())), ..Self::default() }
    }

    /// A child of `parent`, under the parent's policy.
    pub fn child_of(parent: impl Into<String>) -> Self {
        Self { parent: Some(parent.into()), ..Self::default() }
    }

    /// Sets the session's id.
    #[must_use]
    pub fn named(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }
}
