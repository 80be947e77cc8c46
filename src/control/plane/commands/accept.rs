//! Everything that follows when an op has passed.
//!
//! In this order, the op gets an id and joins the session's queue, goes on record, clears away what
//! a stop has made pointless, and cascades to the session's descendants. Ops from principals, ops
//! from trips and emergency stops all come through here.

use std::mem;

use super::submission::OpSubmission;
use super::unit_of_work::{SessionIndex, UnitOfWork};
use crate::control::plane::session::LoadedSession;
use crate::control::plane::session::stored::{QueuedOp, op_id};
use crate::control::plane::{Error, OpStatus, Principal, Ruling, SendResponse, SessionQuery};
use crate::engine::policy::{Action, HardStopOp, Landing, Mark, OpDefinition};

/// How an accepted op goes on, as its definition says.
struct DeliveryPlan<'a> {
    /// When the loop is told of the op. An op without this needs nothing of the loop.
    landing: Option<LandingPlan<'a>>,
    action: Option<Action>,
    cascades: bool,
}

struct LandingPlan<'a> {
    at: Landing,
    /// The policy's name for the confirmation that the loop owes.
    witness: &'a str,
}

/// Where a session was before an op.
struct PreviousState {
    name: String,
    mark: Mark,
}

impl UnitOfWork<'_> {
    /// Accepts an op that has changed the engine session already.
    pub(super) fn accept_op(
        &mut self,
        index: SessionIndex,
        submission: OpSubmission<'_>,
        ruling: Ruling,
        definition: &OpDefinition,
    ) -> Result<SendResponse, Error> {
        let session = &mut self.sessions[index];
        let previous = PreviousState { name: session.stored.state.clone(), mark: session.mark() };
        session.sync_state();

        let plan = DeliveryPlan {
            landing: definition
                .delivery
                .as_ref()
                .map(|(at, witness)| LandingPlan { at: *at, witness }),
            action: definition.does,
            cascades: definition.cascades,
        };
        self.carry_out(index, submission, ruling, previous, &plan)
    }

    /// Judges an op for a session whose policy doesn't compile. A hard stop that was stored with
    /// the policy is accepted, and any other op is refused.
    pub(super) fn accept_emergency_stop(
        &mut self,
        index: SessionIndex,
        submission: OpSubmission<'_>,
    ) -> Result<SendResponse, Error> {
        let session = &mut self.sessions[index];
        let Some(stop) = find_hard_stop(session, submission, self.principal).cloned() else {
            let ruling = session.broken_policy_refusal();
            return self.refuse_op(index, submission, ruling);
        };

        let previous = PreviousState {
            mark: session.mark(),
            name: mem::replace(&mut session.stored.state, stop.state),
        };
        session.stored.mark = Some(Mark::Aborts);
        // The saved engine session knows nothing of this stop. It is dropped, so that a version of
        // opgate which can compile the policy doesn't set the session running again.
        session.stored.saved_engine_session = None;

        let ruling = Ruling { noop: previous.mark == Mark::Aborts, ..Ruling::pass() };
        let witness = stop.witness.as_deref();
        let plan = DeliveryPlan {
            landing: witness.map(|witness| LandingPlan { at: Landing::Immediate, witness }),
            action: None,
            cascades: stop.cascades,
        };
        self.carry_out(index, submission, ruling, previous, &plan)
    }

    fn carry_out(
        &mut self,
        index: SessionIndex,
        submission: OpSubmission<'_>,
        ruling: Ruling,
        previous: PreviousState,
        plan: &DeliveryPlan<'_>,
    ) -> Result<SendResponse, Error> {
        let session = &mut self.sessions[index];
        let (id, status) = if ruling.noop {
            earlier_op_named(session, &submission.op.name)
        } else {
            update_revision_and_cause(session, submission, self.principal, &previous, plan);
            let (id, status) = self.enqueue(index, submission, previous.mark, plan);
            (Some(id), status)
        };

        let session = &self.sessions[index];
        let action_taken = if ruling.noop { "nothing to change" } else { status.name() };
        let mut draft = submission.to_draft(&ruling, action_taken);
        draft.id.clone_from(&id);
        draft.by_policy = session.engine_session.is_some();
        if previous.name != session.stored.state {
            draft.previous_state = Some(previous.name);
        }
        self.record(index, draft)?;

        // A checkpoint is taken when its op is applied, and without a witness that is now.
        if plan.action == Some(Action::Checkpoint)
            && status == OpStatus::Applied
            && let Some(id) = &id
        {
            self.take_checkpoint(index, id, None)?;
        }
        if plan.action == Some(Action::Finish) {
            self.sessions[index].stored.mark = Some(Mark::Final);
        }
        self.clean_up_after_stop(index, previous.mark)?;

        let mut response = SendResponse::new(&self.sessions[index].id, ruling);
        response.id = id;
        response.status = Some(status);
        if plan.cascades && !submission.is_cascaded() {
            response.cascaded = self.cascade(index, submission)?;
        }
        Ok(response)
    }

    /// Gives an op its id, and queues it if the loop has to witness it.
    fn enqueue(
        &mut self,
        index: SessionIndex,
        submission: OpSubmission<'_>,
        mark_before: Mark,
        plan: &DeliveryPlan<'_>,
    ) -> (String, OpStatus) {
        let session = &mut self.sessions[index];
        session.stored.accepted_op_count += 1;
        let number = session.stored.accepted_op_count;

        // An ended session has no loop to wait for.
        let mark_after = session.mark();
        let landing = match &plan.landing {
            Some(landing) if !mark_after.has_ended() => landing,
            _ => return (op_id(number), OpStatus::Applied),
        };

        let sender = submission.author().sender(self.principal, session);
        session.stored.queue.push(QueuedOp {
            number,
            name: submission.op.name.clone(),
            args: submission.op.args.clone(),
            landing: landing.at,
            witness: landing.witness.to_owned(),
            action: plan.action,
            mark_before,
            mark_after,
            sender: sender.name,
            role: sender.role,
            trip_reason: submission.trip_reason().map(str::to_owned),
            accepted_at: self.now,
            taken: false,
            ignored_since: None,
        });
        (op_id(number), OpStatus::Accepted)
    }

    /// Empties the session's inbox if it has just been stopped, and its queue if it has ended.
    pub(super) fn clean_up_after_stop(
        &mut self,
        index: SessionIndex,
        mark_before: Mark,
    ) -> Result<(), Error> {
        let session = &self.sessions[index];
        if session.is_stopping_or_ended() && session.mark() != mark_before {
            self.void_all_calls(index)?;
        }

        let session = &mut self.sessions[index];
        if session.has_ended() {
            session.stored.cut_short |= mark_before.is_stopping();
            for op in mem::take(&mut session.stored.queue) {
                self.mark_undelivered(index, &op, "the session ended first")?;
            }
        }
        Ok(())
    }

    /// Sends an op on to every descendant that has not ended, and gives the ids of those that it
    /// changed. The walk goes on below a session that has ended or refuses the op.
    fn cascade(
        &mut self,
        index: SessionIndex,
        submission: OpSubmission<'_>,
    ) -> Result<Vec<String>, Error> {
        if !self.sessions[index].stored.has_children {
            return Ok(Vec::new());
        }
        let origin_id = self.sessions[index].id.clone();
        let submission = OpSubmission { cascaded_from: Some(&origin_id), ..submission };

        let mut changed_ids = Vec::new();
        let mut parents_to_visit = vec![index];
        while let Some(parent) = parents_to_visit.pop() {
            let parent_id = &self.sessions[parent].id;
            let query = SessionQuery { parent: Some(parent_id), ..SessionQuery::default() };

            for row in self.rows.sessions(&query)? {
                // A damaged session passes no call anyway, and must not keep a stop from the
                // others.
                let child = match self.load_row(row) {
                    Err(Error::Damaged(_)) => continue,
                    loaded => loaded?,
                };

                self.catch_up(child)?;
                if !self.sessions[child].has_ended() {
                    let response = self.submit_op(child, submission)?;
                    if response.had_effect() {
                        changed_ids.push(response.session);
                    }
                }
                if self.sessions[child].stored.has_children {
                    parents_to_visit.push(child);
                }
            }
        }
        Ok(changed_ids)
    }
}

/// The stored hard stop that the op names, if the sender may send it and the session is live.
fn find_hard_stop<'s>(
    session: &'s LoadedSession,
    submission: OpSubmission<'_>,
    sender: &Principal,
) -> Option<&'s HardStopOp> {
    if session.has_ended() {
        return None;
    }

    let may_send = |stop: &HardStopOp| {
        submission.is_cascaded()
            || sender.role.as_ref().is_some_and(|role| stop.senders.contains(role))
    };
    let stops = &session.pinned.emergency_stop.stops;
    stops.iter().find(|stop| stop.op == submission.op.name && may_send(stop))
}

/// The id and the status to report for an op that changed nothing.
///
/// A second `hold` changes nothing, but calling it `applied` would be wrong while the loop has yet
/// to act on the first, or has declined it. So such an op reports on the earlier one.
fn earlier_op_named(session: &LoadedSession, name: &str) -> (Option<String>, OpStatus) {
    if let Some(queued) = session.stored.queue.iter().rfind(|op| op.name == name) {
        return (Some(queued.id()), OpStatus::Accepted);
    }
    match &session.stored.declined_op {
        Some(declined) if declined.name == name => {
            (Some(declined.id.clone()), OpStatus::Undelivered)
        }
        _ => (None, OpStatus::Applied),
    }
}

/// Updates what the session says about its latest change, for an op that had an effect.
fn update_revision_and_cause(
    session: &mut LoadedSession,
    submission: OpSubmission<'_>,
    sender: &Principal,
    previous: &PreviousState,
    plan: &DeliveryPlan<'_>,
) {
    let changed_state = previous.name != session.stored.state;
    let trip_reason = submission.trip_reason();

    // The revision rises only for changes that an operator would want to have seen. If an agent's
    // own ops raised it, the agent could make every op with `if_revision` stale.
    let is_trusted = session.engine().is_none_or(|(policy, _)| sender.is_trusted_by(policy));
    let only_reads_or_answers = matches!(
        plan.action,
        Some(Action::Observe | Action::Broadcast | Action::Approve | Action::Deny)
    );
    if changed_state || trip_reason.is_some() || (is_trusted && !only_reads_or_answers) {
        session.stored.revision += 1;
    }

    // A session that ends after a stop keeps the cause of that stop.
    let completes_stop = session.has_ended() && previous.mark.is_stopping();
    if changed_state && !completes_stop {
        session.stored.cause = trip_reason.map(str::to_owned);
    }
    if session.mark() != previous.mark {
        session.stored.declined_op = None;
    }
}
