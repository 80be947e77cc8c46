//! One session that a hook's event concerns, and the ways to open or start it.

use crate::control::service::{Error, Loop, NewSession, ReasonCode, Service, SessionStatus};
use crate::engine::policy::Action;

/// A session's client, with the session's status.
pub(super) struct SessionHandle {
    pub client: Loop,
    /// The status at the time when the event came. It is not kept up to date.
    pub status: SessionStatus,
}

impl SessionHandle {
    /// Opens a session that must exist.
    pub fn open(service: &Service, id: &str) -> Result<Self, Error> {
        let client = service.agent(id);
        let status = client.status()?;
        Ok(Self { client, status })
    }

    pub fn open_if_exists(service: &Service, id: &str) -> Result<Option<Self>, Error> {
        match Self::open(service, id) {
            Err(error) if error.code() == Some(ReasonCode::UnknownSession) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Opens a session if it exists and this process may see it. Behind a server, a token that was
    /// issued for one run reaches only that run's sessions.
    pub fn open_if_permitted(service: &Service, id: &str) -> Result<Option<Self>, Error> {
        match Self::open_if_exists(service, id) {
            Err(error) if error.code() == Some(ReasonCode::NotPermitted) => Ok(None),
            result => result,
        }
    }

    /// Starts a session, which must have an id, or opens it if it has just been started. A host
    /// runs the hooks of parallel calls at the same time, so another process may have been first.
    pub fn start(service: &Service, new_session: NewSession) -> Result<Self, Error> {
        let id = new_session.id.clone().unwrap_or_default();
        // A child is created by its parent's agent, and any other session by its own.
        let creator = service.agent(new_session.parent.as_deref().unwrap_or(&id));

        match creator.service().create(new_session) {
            Ok(status) => Ok(Self { client: service.agent(&id), status }),
            Err(error) if error.code() == Some(ReasonCode::SessionExists) => {
                Self::open(service, &id)
            }
            Err(error) => Err(error),
        }
    }

    pub fn id(&self) -> &str {
        self.client.id()
    }

    pub fn is_stopping_or_ended(&self) -> bool {
        self.status.mark.is_stopping_or_ended()
    }

    /// Whether no op of an operator or a trip has ever changed the session.
    pub fn is_unchanged(&self) -> bool {
        self.status.revision == 0
    }

    /// Whether, under the session's policy, only the loop's own `finish` leads to a final state.
    ///
    /// If so, an operator's stop passes through a state of its own first. A session that was
    /// stopped can then be told from one that merely finished.
    pub fn ends_only_by_finish(&self) -> Result<bool, Error> {
        let policy = self.client.policy()?;
        let other_ops = policy.ops.iter().filter(|op| op.does != Some(Action::Finish));
        let mut target_states = other_ops.flat_map(|op| op.target_states());
        Ok(!target_states.any(|state| policy[state].mark.has_ended()))
    }
}
