//! All that follows from an op that has passed: its place in the queue, its record, its cascade.

use super::ops::{Origin, Sending};
use super::queue::{Queued, op_id};
use super::work::UnitOfWork;
use super::{Error, OpStatus, Ruling, SendResponse, SessionQuery};
use crate::engine::policy::{Action, Landing, Mark, OpDefinition};

/// How an accepted op goes on.
struct Course {
    delivery: Option<(Landing, String)>,
    does: Option<Action>,
    cascades: bool,
}

impl UnitOfWork<'_> {
    /// Takes in an op that has already changed the evaluator's session.
    pub(super) fn accept(
        &mut self,
        place: usize,
        sending: Sending<'_>,
        ruling: Ruling,
        op: &OpDefinition,
    ) -> Result<SendResponse, Error> {
        let live = &mut self.sessions[place];
        let from = (live.body.state.clone(), live.mark());
        live.note_state();
        let delivery = op.delivery.as_ref().map(|(at, witness)| (*at, witness.to_string()));
        self.enter(
            place,
            sending,
            ruling,
            from,
            Course { delivery, does: op.does, cascades: op.cascades },
        )
    }

    /// Stops a session whose policy can't be compiled, by what was noted of it when it could.
    pub(super) fn brake(
        &mut self,
        place: usize,
        sending: Sending<'_>,
    ) -> Result<SendResponse, Error> {
        let live = &mut self.sessions[place];
        let may_send = |senders: &[String]| {
            sending.via.is_some()
                || self.by.role.as_ref().is_some_and(|role| senders.contains(role))
        };
        let mut stops = live.pinned.brake.stops.iter().filter(|_| !live.has_ended());
        let stop =
            stops.find(|stop| stop.op == sending.op.name && may_send(&stop.senders)).cloned();
        let Some(stop) = stop else {
            let ruling = Ruling::of_broken(live);
            return self.refuse(place, sending, ruling, false);
        };
        let from = (std::mem::replace(&mut live.body.state, stop.state), live.mark());
        // The saved session is now behind, and must not come back with a compiler that reads it.
        (live.body.mark, live.body.saved) = (Some(Mark::Aborts), None);
        let ruling = Ruling { noop: from.1 == Mark::Aborts, ..Ruling::pass() };
        let delivery = stop.witness.map(|witness| (Landing::Immediate, witness));
        self.enter(
            place,
            sending,
            ruling,
            from,
            Course { delivery, does: None, cascades: stop.cascades },
        )
    }

    fn enter(
        &mut self,
        place: usize,
        sending: Sending<'_>,
        ruling: Ruling,
        (from, left): (String, Mark),
        course: Course,
    ) -> Result<SendResponse, Error> {
        let mut sent = SendResponse::new(&self.sessions[place].id, ruling);
        let moved = from != self.sessions[place].body.state;
        let (id, fate) = if sent.ruling.noop {
            let (body, name) = (&self.sessions[place].body, &sending.op.name);
            match (body.queue.iter().rfind(|queued| queued.op == *name), &body.declined) {
                (Some(same), _) => (Some(op_id(same.number)), OpStatus::Accepted),
                (None, Some((op, id))) if op == name => (Some(id.clone()), OpStatus::Undelivered),
                (None, _) => (None, OpStatus::Applied),
            }
        } else {
            let (id, fate) = self.enqueue(place, sending, (moved, left), &course);
            (Some(id), fate)
        };
        let action = if sent.ruling.noop { "nothing to change" } else { fate.name() };
        let mut draft = sending.draft(&sent.ruling, action);
        (draft.id, draft.from) = (id.clone(), moved.then_some(from));
        draft.by_policy = self.sessions[place].session.is_some();
        self.record(place, draft)?;
        if let Some(id) = id
            .as_ref()
            .filter(|_| fate == OpStatus::Applied && course.does == Some(Action::Checkpoint))
        {
            self.take_checkpoint(place, id, None)?;
        }
        (sent.id, sent.status) = (id, Some(fate));
        if course.does == Some(Action::Finish) {
            self.sessions[place].body.mark = Some(Mark::Final);
        }
        self.wind_down(place, left)?;
        if course.cascades && sending.via.is_none() {
            sent.cascaded = self.cascade(place, sending)?;
        }
        Ok(sent)
    }

    fn enqueue(
        &mut self,
        place: usize,
        sending: Sending<'_>,
        (moved, left): (bool, Mark),
        course: &Course,
    ) -> (String, OpStatus) {
        let (sender, role) = self.author(place, matches!(sending.origin, Origin::Trip { .. }));
        let (sender, role) = (sender.to_owned(), role.to_owned());
        let live = &mut self.sessions[place];
        let reason = match sending.origin {
            Origin::Trip { reason, .. } => Some(reason.to_owned()),
            _ => None,
        };
        let is_trusted = live.judge().is_none_or(|(policy, _)| self.by.is_trusted_by(policy));
        let only_looks_or_answers = matches!(
            course.does,
            Some(Action::Observe | Action::Broadcast | Action::Approve | Action::Deny)
        );
        live.body.revision +=
            u64::from(moved || reason.is_some() || (is_trusted && !only_looks_or_answers));
        if moved && !(live.has_ended() && matches!(left, Mark::Drains | Mark::Aborts)) {
            live.body.cause.clone_from(&reason);
        }
        if live.mark() != left {
            live.body.declined = None;
        }
        live.body.ops += 1;
        let (number, entered) = (live.body.ops, live.mark());
        let Some((at, witness)) = course.delivery.clone().filter(|_| entered != Mark::Final) else {
            return (op_id(number), OpStatus::Applied);
        };
        live.body.queue.push(Queued {
            number,
            op: sending.op.name.clone(),
            args: sending.op.args.clone(),
            at,
            witness,
            does: course.does,
            left,
            entered,
            sender,
            role,
            reason,
            accepted: self.now,
            taken: false,
            passed_over: None,
        });
        (op_id(number), OpStatus::Accepted)
    }

    /// A stop voids the calls that wait, and an end the ops too.
    pub(super) fn wind_down(&mut self, place: usize, left: Mark) -> Result<(), Error> {
        let live = &self.sessions[place];
        if live.is_stopping() && live.mark() != left {
            self.void_calls(place)?;
        }
        if self.sessions[place].has_ended() {
            self.sessions[place].body.cut_short |= matches!(left, Mark::Drains | Mark::Aborts);
            for queued in std::mem::take(&mut self.sessions[place].body.queue) {
                self.drop_op(place, &queued, "the session ended first")?;
            }
        }
        Ok(())
    }

    /// Sends an op on to every descendant that has not ended, and names those that accept it.
    fn cascade(&mut self, place: usize, sending: Sending<'_>) -> Result<Vec<String>, Error> {
        if !self.sessions[place].body.has_children {
            return Ok(Vec::new());
        }
        let ancestor = self.sessions[place].id.clone();
        let sending = Sending { via: Some(&ancestor), ..sending };
        let (mut parents, mut reached) = (vec![place], Vec::new());
        while let Some(parent) = parents.pop() {
            let parent = self.sessions[parent].id.clone();
            for row in self
                .rows
                .sessions(&SessionQuery { parent: Some(&parent), ..SessionQuery::default() })?
            {
                // One that can't be read passes no call, and must not keep a stop from the rest.
                let child = match self.admit(row) {
                    Err(Error::Damaged(_)) => continue,
                    child => child?,
                };
                self.catch_up(child)?;
                if !self.sessions[child].has_ended() {
                    let sent = self.dispatch_op(child, sending)?;
                    reached.extend(
                        (sent.ruling.passed() && !sent.ruling.noop).then_some(sent.session),
                    );
                }
                parents.extend(self.sessions[child].body.has_children.then_some(child));
            }
        }
        Ok(reached)
    }
}
