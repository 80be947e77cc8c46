//! Sending one op to a lane, a wave or a label.

use super::ops::Sending;
use super::work::UnitOfWork;
use super::{Error, Op, Ruling, Selector, SendResponse, SessionQuery};
use crate::engine::policy::{Action, Verdict};

impl UnitOfWork<'_> {
    pub(super) fn broadcast(
        &mut self,
        selector: &Selector,
        op: &Op,
    ) -> Result<Vec<SendResponse>, Error> {
        let Selector { lane, wave, labels, parent } = selector;
        let mut names = lane.iter().chain(wave).chain(labels).chain(parent).peekable();
        if names.peek().is_none() || names.any(|name| name.trim().is_empty()) {
            let message = "a broadcast needs a lane, a wave or a label, and none may be empty";
            return Err(Error::refused("EMPTY_SELECTOR", message));
        }
        let rows = self.rows.sessions(&SessionQuery { unended: true, ..selector.query() })?;
        let mut answers = Vec::with_capacity(rows.len());
        self.sessions.reserve(rows.len());
        for row in rows {
            let id = row.id.clone();
            let read = self.admit(row).and_then(|place| self.ancestors(place).map(|_| place));
            let place = match read {
                Err(Error::Damaged(why)) => {
                    let may_know = self.by.session.is_none()
                        && self.by.lane.as_ref().is_none_or(|own| lane.as_ref() == Some(own));
                    let answer = || SendResponse::new(&id, Ruling::refusal("DAMAGED", why));
                    answers.extend(may_know.then(answer));
                    continue;
                }
                place => place?,
            };
            let live = &self.sessions[place];
            if !selector.has_labels(live) || !self.by.reaches(live) {
                continue;
            }
            self.catch_up_with_ancestors(place)?;
            answers.push(match self.objection(place) {
                Some(ruling) => self.refuse(place, Sending::direct(op), ruling, false)?,
                None => self.send_to(place, op)?,
            });
        }
        Ok(answers)
    }

    /// Why the session's policy won't let the principal address it among others.
    fn objection(&self, place: usize) -> Option<Ruling> {
        let (policy, session) = self.sessions[place].judge()?;
        let op = policy.ops.iter().find(|op| op.does == Some(Action::Broadcast))?;
        let mut request = policy.op(&op.name).sender(&self.by.name, &self.by.groups).build();
        request.role = self.by.role_in(policy).unwrap_or(policy.no_role());
        let decision = policy.decide(session, &request);
        (decision.verdict() != Verdict::Pass)
            .then(|| Ruling::of(policy, session, &request, decision))
    }
}
