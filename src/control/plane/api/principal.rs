//! Who gives a command, and what their role allows under a policy.
//!
//! A principal is either *claimed* or *proved*. Whoever can open the store claims a name and a
//! role. A client of the server proves them with a token. Which sessions a principal may touch
//! depends on the session too, so that part is in `session::authority`.

use serde::{Deserialize, Serialize};

use crate::engine::policy::{Action, Policy, RoleId};

/// The name and the role under which opgate itself acts, as when a trip fires.
pub const ENGINE: &str = "engine";
/// The name of a session's agent is this prefix followed by the session's id.
pub const AGENT_PREFIX: &str = "agent:";

/// Who gives a command. Each record names its principal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Principal {
    /// The name, which policies read as `sender.name`.
    pub name: String,
    /// One of the policy's roles. A session's own loop gives none, and gets the untrusted role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The groups, which policies read as `sender.groups`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// Whether a token proved all this. Ops are always judged by role. Other commands are limited
    /// by role only if it is proved, because anybody could claim a different role.
    pub proved: bool,
    /// If this is set, the principal may touch only the sessions in this lane.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lane: Option<String>,
    /// If this is set, the principal may touch only this session and its descendants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The digest of the token that proved the principal. Each command checks that this token has
    /// not been revoked.
    #[serde(skip)]
    pub token: Option<String>,
    /// The token's real holder, when that is a host which acts as the agent of `session`.
    #[serde(skip)]
    pub token_holder: Option<Box<Principal>>,
}

/// What a command other than an op requires of a principal's role.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Privilege {
    /// Reading sessions, the inbox and the log, as a trusted role.
    Observe,
    /// Acting as a session's loop: making calls, taking ops and reporting usage.
    Loop,
    /// Reading one session's status, policy or checkpoints, as its loop or as an observer.
    ReadSession,
    /// Starting a session.
    Create,
    /// Erasing records, and administering a server's policy.
    Manage,
}

impl Principal {
    /// Someone who claims a name and a role.
    pub fn new(name: impl Into<String>, role: impl Into<String>) -> Self {
        Self { name: name.into(), role: Some(role.into()), ..Self::default() }
    }

    /// The agent of a session, which may touch only that session and its descendants.
    pub fn agent(session: &str) -> Self {
        let name = format!("{AGENT_PREFIX}{session}");
        Self { name, session: Some(session.to_owned()), ..Self::default() }
    }

    /// The principal's role in `policy`, or `None` if the policy has no such role.
    pub(crate) fn role_in(&self, policy: &Policy) -> Option<RoleId> {
        match &self.role {
            Some(name) => policy.find_role(name),
            None => Some(policy.default_caller()).filter(|role| *role != policy.no_role()),
        }
    }

    /// Whether the principal has a role in `policy` that is not declared `untrusted`.
    pub(crate) fn is_trusted_by(&self, policy: &Policy) -> bool {
        self.role_in(policy).is_some_and(|role| !policy[role].untrusted)
    }

    /// Whether the principal is limited to one lane or to one tree of sessions.
    pub(crate) fn is_confined(&self) -> bool {
        self.lane.is_some() || self.session.is_some()
    }

    /// Whether the principal's role has `privilege` under `policy`.
    ///
    /// A policy does not list privileges. They follow from the ops that a role may send: for
    /// example, a role may create sessions if it may send an op that `does fork`.
    pub(crate) fn has_privilege_under(&self, privilege: Privilege, policy: &Policy) -> bool {
        let role = self.role_in(policy);
        let may_do = |action| role.is_some_and(|role| role_may_do(policy, role, action));

        // A loop has the untrusted role. In a policy without one, whoever may end a session counts.
        let is_loop = self.role.is_none()
            || role.is_some_and(|role| policy[role].untrusted)
            || (may_do(Action::Finish) && policy.roles.iter().all(|role| !role.untrusted));
        let is_trusted = self.is_trusted_by(policy);

        match privilege {
            Privilege::Observe => is_trusted && may_do(Action::Observe),
            Privilege::Loop => is_loop,
            Privilege::ReadSession => is_loop || may_do(Action::Observe),
            Privilege::Create => is_loop || may_do(Action::Fork),
            Privilege::Manage => is_trusted && may_do(Action::Broadcast),
        }
    }
}

/// Whether `role` may send an op that does `action`. If no op does it, every role may.
fn role_may_do(policy: &Policy, role: RoleId, action: Action) -> bool {
    let mut ops = policy.ops.iter().filter(|op| op.does == Some(action)).peekable();
    ops.peek().is_none() || ops.any(|op| op.senders.contains(role))
}
