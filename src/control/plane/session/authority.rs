//! Which principals may do what to a session.
//!
//! Two tests apply. The session must be in the principal's *scope*, which may be limited to a lane
//! or to a tree of sessions. And a principal whom a token proved needs a role with the right
//! [`Privilege`] under the session's policy. Ops skip the second test, because the policy itself
//! says who may send each op.

use super::loaded::LoadedSession;
use crate::control::plane::api::error::Error;
use crate::control::plane::api::principal::{Principal, Privilege};

impl LoadedSession {
    /// Fails with `NOT_PERMITTED` unless the session [`permits`](Self::permits) this.
    pub fn authorize(&self, principal: &Principal, privilege: Privilege) -> Result<(), Error> {
        if self.permits(principal, privilege) { Ok(()) } else { Err(self.not_permitted(principal)) }
    }

    /// Whether the principal passes both tests.
    pub fn permits(&self, principal: &Principal, privilege: Privilege) -> bool {
        self.is_in_scope_of(principal)
            && (!principal.proved || self.role_has_privilege(principal, privilege))
    }

    /// The error for a principal who may not do something to this session.
    pub fn not_permitted(&self, principal: &Principal) -> Error {
        let name = &principal.name;
        Error::not_permitted(format!("`{name}` may not do this to session `{}`", self.id))
    }

    /// Whether the principal may touch this session at all.
    pub fn is_in_scope_of(&self, principal: &Principal) -> bool {
        if principal.lane.as_ref().is_some_and(|lane| *lane != self.lane) {
            return false;
        }
        if let Some(own_session) = &principal.session {
            return self.is_in_subtree_of(own_session);
        }
        if principal.token.is_none() {
            return true;
        }

        // A token with an untrusted role, such as a host's, covers only the trees that it created.
        self.trusts(principal) || self.stored.owner.as_ref() == Some(&principal.name)
    }

    /// Whether the session's policy trusts the principal's role.
    pub fn trusts(&self, principal: &Principal) -> bool {
        match &self.pinned.policy {
            Ok(policy) => principal.is_trusted_by(policy),
            Err(_) => self.pinned.emergency_stop.trusts(principal.role.as_deref()),
        }
    }

    /// Whether the principal is a host that acts as the agent of this session or of an ancestor.
    /// Such a host may list the session, since it needs to know the children that it runs.
    pub fn is_hosted_by(&self, principal: &Principal) -> bool {
        principal.token_holder.is_some() && self.is_in_scope_of(principal)
    }

    /// Whether to believe the principal's claim to be this session's supervisor. A token that was
    /// made for this very session is the agent's own, and is never believed.
    pub fn may_be_supervised_by(&self, principal: &Principal) -> bool {
        let holder = principal.token_holder.as_deref().unwrap_or(principal);
        holder.token.is_none() || holder.session.as_ref() != Some(&self.id)
    }

    fn role_has_privilege(&self, principal: &Principal, privilege: Privilege) -> bool {
        match &self.pinned.policy {
            Ok(policy) => principal.has_privilege_under(privilege, policy),
            // Without the policy only the names of its roles are known, and each gets every
            // privilege, so that the session can still be watched and ended.
            Err(_) => {
                principal.role.is_none()
                    || self.pinned.emergency_stop.has_role(principal.role.as_deref())
            }
        }
    }
}
