//! Sending one op to many sessions, chosen by lane, wave, label or parent.
//!
//! Each session judges the op by its own policy, and gives its own response. Sessions outside the
//! principal's scope are left out without a trace.

use super::submission::{OpOrigin, OpSubmission};
use super::unit_of_work::{SessionIndex, UnitOfWork};
use crate::control::plane::session::LoadedSession;
use crate::control::plane::{
    Error, Op, Principal, ReasonCode, Ruling, Selector, SendResponse, SessionQuery, SessionRow,
};
use crate::engine::policy::{Action, Verdict};

impl UnitOfWork<'_> {
    pub(super) fn broadcast(
        &mut self,
        selector: &Selector,
        op: &Op,
    ) -> Result<Vec<SendResponse>, Error> {
        check_selects_something(selector)?;
        let query = SessionQuery { unended: true, ..SessionQuery::for_selector(selector) };
        let rows = self.rows.sessions(&query)?;

        let mut responses = Vec::with_capacity(rows.len());
        self.sessions.reserve(rows.len());
        for row in rows {
            // One damaged session must not keep a stop from the others.
            let id = row.id.clone();
            let index = match self.load_row_and_ancestors(row) {
                Err(Error::Damaged(message)) => {
                    if covers_whole_selection(self.principal, selector) {
                        let ruling = Ruling::refusal(ReasonCode::Damaged, message);
                        responses.push(SendResponse::new(&id, ruling));
                    }
                    continue;
                }
                loaded => loaded?,
            };

            let session = &self.sessions[index];
            if selector.matches_labels(&session.stored.labels)
                && session.is_in_scope_of(self.principal)
            {
                responses.push(self.broadcast_to(index, op)?);
            }
        }
        Ok(responses)
    }

    fn load_row_and_ancestors(&mut self, row: SessionRow) -> Result<SessionIndex, Error> {
        let index = self.load_row(row)?;
        self.load_ancestors(index)?;
        Ok(index)
    }

    fn broadcast_to(&mut self, index: SessionIndex, op: &Op) -> Result<SendResponse, Error> {
        self.catch_up_with_ancestors(index)?;
        match broadcast_refusal(&self.sessions[index], self.principal) {
            Some(ruling) => {
                self.refuse_op(index, OpSubmission::new(op, OpOrigin::Principal), ruling)
            }
            None => self.send_to(index, op),
        }
    }
}

/// Refuses a selector without conditions or with a blank one, as an unset variable in a script
/// would give. It must not be taken to mean every session.
fn check_selects_something(selector: &Selector) -> Result<(), Error> {
    let Selector { lane, wave, labels, parent } = selector;
    let mut names = lane.iter().chain(wave).chain(labels).chain(parent).peekable();
    if names.peek().is_none() || names.any(|name| name.trim().is_empty()) {
        let message = "a broadcast needs a lane, a wave or a label, and none may be empty";
        return Err(Error::refusal(ReasonCode::EmptySelector, message));
    }
    Ok(())
}

/// Whether the principal is confined to no less than the selector selects. Only then may it learn
/// of a damaged session, whose own row can't say if it is in the principal's scope.
fn covers_whole_selection(principal: &Principal, selector: &Selector) -> bool {
    principal.session.is_none() && (principal.lane.is_none() || principal.lane == selector.lane)
}

/// The refusal, if the session's policy won't let the sender address it in a broadcast. A policy
/// decides that through its op that `does broadcast`, if it has one.
fn broadcast_refusal(session: &LoadedSession, sender: &Principal) -> Option<Ruling> {
    let (policy, engine_session) = session.engine()?;
    let op = policy.ops.iter().find(|op| op.does == Some(Action::Broadcast))?;

    let mut request = policy.op(&op.name).sender(&sender.name, &sender.groups).build();
    request.role = sender.role_in(policy).unwrap_or(policy.no_role());
    let decision = policy.decide(engine_session, &request);
    if decision.verdict() == Verdict::Pass {
        return None;
    }
    Some(Ruling::from_decision(policy, engine_session, &request, decision))
}
