//! Who gives a command, and how far their authority goes.

use serde::{Deserialize, Serialize};

use super::Error;
use super::live::LoadedSession;
use crate::engine::policy::{Action, Policy, RoleId};

/// Who gives a command. Each record names them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Principal {
    /// What policies read as `sender.name`.
    pub name: String,
    /// One of the policy's roles. `None` is the session's own loop: the untrusted role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// What policies read as `sender.groups`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// Whether a token proved all this. Ops are always judged by role. Reading, creating and the
    /// loop's side are limited by role only where it is proved, since a claim limits nobody.
    pub proved: bool,
    /// The only lane that they reach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lane: Option<String>,
    /// The only session that they reach, with its descendants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The digest of the token that proved them. Each command checks that it still stands.
    #[serde(skip)]
    pub token: Option<String>,
    /// The token's holder, where that is a host which acts as the agent of `session`.
    #[serde(skip)]
    pub through: Option<Box<Principal>>,
}

/// What a command other than an op asks of a principal.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Privilege {
    Observe,
    Loop,
    /// Either of the two.
    Look,
    Create,
    /// Authority over what is on record.
    Manage,
}

impl Principal {
    /// Someone who claims a name and a role.
    pub fn new(name: impl Into<String>, role: impl Into<String>) -> Self {
        Self { name: name.into(), role: Some(role.into()), ..Self::default() }
    }

    /// The agent of a session, which reaches only that session and its descendants.
    pub fn agent(session: &str) -> Self {
        let name = format!("agent:{session}");
        Self { name, session: Some(session.to_owned()), ..Self::default() }
    }

    pub(crate) fn role_in(&self, policy: &Policy) -> Option<RoleId> {
        match &self.role {
            Some(name) => policy.find_role(name),
            None => Some(policy.default_caller()).filter(|role| *role != policy.no_role()),
        }
    }

    pub(crate) fn is_trusted_by(&self, policy: &Policy) -> bool {
        self.role_in(policy).is_some_and(|role| !policy[role].untrusted)
    }

    pub(crate) fn is_confined(&self) -> bool {
        self.lane.is_some() || self.session.is_some()
    }

    pub(super) fn reaches(&self, live: &LoadedSession) -> bool {
        self.lane.as_ref().is_none_or(|lane| *lane == live.lane)
            && match &self.session {
                Some(own) => live.is_within(own),
                None if self.token.is_none() => true,
                // A runtime's token reaches only the trees that it began.
                None => self.is_trusted_in(live) || live.body.owner.as_ref() == Some(&self.name),
            }
    }

    pub(super) fn is_trusted_in(&self, live: &LoadedSession) -> bool {
        match &live.pinned.policy {
            Ok(policy) => self.is_trusted_by(policy),
            Err(_) => live.pinned.brake.trusts(self.role.as_deref()),
        }
    }

    /// Whether it is a host that runs the session, and so needs to know its children.
    pub(super) fn hosts(&self, live: &LoadedSession) -> bool {
        self.through.is_some() && self.reaches(live)
    }

    /// Whether its claim to be the session's supervisor is believed. The agent's own never is.
    pub(super) fn may_supervise(&self, live: &LoadedSession) -> bool {
        let holder = self.through.as_deref().unwrap_or(self);
        holder.token.is_none() || holder.session.as_ref() != Some(&live.id)
    }

    pub(super) fn may(&self, need: Privilege, live: &LoadedSession) -> bool {
        self.reaches(live) && (!self.proved || self.role_may(need, live))
    }

    pub(super) fn must(&self, need: Privilege, live: &LoadedSession) -> Result<(), Error> {
        if self.may(need, live) { Ok(()) } else { Err(self.out_of_bounds(&live.id)) }
    }

    pub(super) fn out_of_bounds(&self, session: &str) -> Error {
        Error::not_permitted(format!("`{}` may not do this to session `{session}`", self.name))
    }

    fn role_may(&self, need: Privilege, live: &LoadedSession) -> bool {
        match &live.pinned.policy {
            Ok(policy) => self.may_under(need, policy),
            Err(_) => self.role.is_none() || live.pinned.brake.knows(self.role.as_deref()),
        }
    }

    pub(crate) fn may_under(&self, need: Privilege, policy: &Policy) -> bool {
        let role = self.role_in(policy);
        // A policy that binds no op to an action keeps it from none of its roles.
        let sends = |action| {
            let mut ops = policy.ops.iter().filter(|op| op.does == Some(action)).peekable();
            role.is_some_and(|role| ops.peek().is_none() || ops.any(|op| op.senders.contains(role)))
        };
        let is_loop = self.role.is_none()
            || role.is_some_and(|role| policy[role].untrusted)
            || (sends(Action::Finish) && policy.roles.iter().all(|role| !role.untrusted));
        let trusted = self.is_trusted_by(policy);
        match need {
            Privilege::Observe => trusted && sends(Action::Observe),
            Privilege::Loop => is_loop,
            Privilege::Look => is_loop || sends(Action::Observe),
            Privilege::Create => is_loop || sends(Action::Fork),
            Privilege::Manage => trusted && sends(Action::Broadcast),
        }
    }
}
