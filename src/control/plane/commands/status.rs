//! The commands that show sessions: one status, a list of them, or a session's policy.

use std::cmp::Reverse;
use std::sync::Arc;

use super::unit_of_work::UnitOfWork;
use crate::control::plane::api::principal::Privilege;
use crate::control::plane::{Error, Selector, SessionQuery, SessionStatus};
use crate::engine::policy::Policy;

impl UnitOfWork<'_> {
    /// Gives a session's status, and has the caller wait if it has `seen_records` already.
    pub(super) fn status(
        &mut self,
        id: &str,
        seen_records: Option<u64>,
    ) -> Result<SessionStatus, Error> {
        let index = self.open_for(Privilege::ReadSession, id)?;
        let status = self.sessions[index].status(self.principal, self.now);
        if seen_records == Some(status.records) {
            self.wait_for_session(index, None);
        }
        Ok(status)
    }

    /// The sessions that meet `query`, have the selector's labels, and are visible to the
    /// principal. They are sorted by priority and then by age.
    pub(super) fn list(
        &mut self,
        query: &SessionQuery<'_>,
        selector: &Selector,
    ) -> Result<Vec<SessionStatus>, Error> {
        let mut statuses = Vec::new();
        for row in self.rows.sessions(query)? {
            let session = self.parse_row(row)?;
            let is_visible = session.permits(self.principal, Privilege::Observe)
                || session.is_hosted_by(self.principal);
            if is_visible && selector.matches_labels(&session.stored.labels) {
                statuses.push(session.status(self.principal, self.now));
            }
        }

        // The rows came in the order of creation, and the sort is stable.
        statuses.sort_by_key(|status| Reverse(status.priority));
        Ok(statuses)
    }

    /// The policy that a session was started with.
    pub(super) fn policy_of(&mut self, id: &str) -> Result<Arc<Policy>, Error> {
        let index = self.open_for(Privilege::ReadSession, id)?;
        let session = &self.sessions[index];
        match &session.pinned.policy {
            Ok(policy) => Ok(Arc::clone(policy)),
            Err(_) => Err(session.broken_policy_refusal().into_error()),
        }
    }
}
