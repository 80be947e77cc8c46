//! Sending an op to one session, up to the decision on it.
//!
//! An op is judged twice: by the session's policy, and then by the plane, for what a policy can't
//! know, such as a full queue. The policy works on a copy of the engine session, which replaces
//! the real one only when both have passed the op. `accept` takes over from there.

use std::sync::Arc;

use super::approve::PlannedAnswer;
use super::checkpoint::PlannedFork;
use super::submission::{OpOrigin, OpSubmission};
use super::unit_of_work::{SessionIndex, UnitOfWork};
use crate::analysis::check::Remedy;
use crate::control::plane::api::principal::Privilege;
use crate::control::plane::limits::{MAX_OP_BYTES, MAX_PENDING_OPS};
use crate::control::plane::session::LoadedSession;
use crate::control::plane::{Error, Op, Principal, ReasonCode, Ruling, SendResponse};
use crate::engine::eval::{RequestKind, Session};
use crate::engine::policy::{Action, Mark, OpDefinition, Verdict};

/// What the plane does for an accepted op, beside changing the session. It is checked and prepared
/// before the op is accepted, so that the op can still be refused.
enum SideEffect {
    None,
    AnswerCall(PlannedAnswer),
    Fork(Box<PlannedFork>),
}

impl UnitOfWork<'_> {
    pub(super) fn send(&mut self, session: &str, op: &Op) -> Result<SendResponse, Error> {
        match self.open(session) {
            Ok(index) => self.send_to(index, op),
            Err(error) => Ok(SendResponse::new(session, Ruling::from_refusal(error)?)),
        }
    }

    /// Sends the principal's op to a session that is open already.
    pub(super) fn send_to(&mut self, index: SessionIndex, op: &Op) -> Result<SendResponse, Error> {
        let submission = OpSubmission::new(op, OpOrigin::Principal);

        let session = &self.sessions[index];
        if !session.is_in_scope_of(self.principal) {
            // The attempt goes on record, but the response leaves out the state and the revision.
            let ruling = Ruling::from_refusal(session.not_permitted(self.principal))?;
            let recorded = self.refuse_op(index, submission, ruling.clone())?;
            return Ok(SendResponse::new(&recorded.session, ruling));
        }

        match &op.key {
            Some(key) => self.submit_once(index, submission, key),
            None => self.submit_op(index, submission),
        }
    }

    /// Judges an op, carries it out, and then fires the trips that it has made due.
    pub(super) fn submit_op(
        &mut self,
        index: SessionIndex,
        submission: OpSubmission<'_>,
    ) -> Result<SendResponse, Error> {
        let response = self.judge_op(index, submission)?;
        if response.had_effect() {
            self.run_trips(index)?;
        }
        Ok(self.with_current_state(index, response))
    }

    /// Puts on record a refusal that the plane makes itself.
    pub(super) fn refuse_op(
        &mut self,
        index: SessionIndex,
        submission: OpSubmission<'_>,
        ruling: Ruling,
    ) -> Result<SendResponse, Error> {
        self.record(index, submission.to_draft(&ruling, "refused"))?;
        let response = SendResponse::new(&self.sessions[index].id, ruling);
        Ok(self.with_current_state(index, response))
    }

    /// Adds the session's present state and revision to a response.
    pub(super) fn with_current_state(
        &self,
        index: SessionIndex,
        mut response: SendResponse,
    ) -> SendResponse {
        let stored = &self.sessions[index].stored;
        response.ruling.state = Some(stored.state.clone());
        response.revision = Some(stored.revision);
        response
    }

    /// Finds the ops after which a refused op would pass. The search can take a while, so it is a
    /// command of its own, which locks nothing.
    pub(super) fn find_remedy(&mut self, session: &str, op: &Op) -> Result<Option<Remedy>, Error> {
        let index = self.load(session)?;
        let session = &self.sessions[index];
        session.authorize(self.principal, Privilege::Observe)?;

        let Some((policy, engine_session)) = session.engine() else {
            return Ok(None);
        };
        let submission = OpSubmission::new(op, OpOrigin::Principal);
        Ok(policy.remedy(engine_session, &submission.to_engine_request(policy, self.principal)))
    }

    fn judge_op(
        &mut self,
        index: SessionIndex,
        submission: OpSubmission<'_>,
    ) -> Result<SendResponse, Error> {
        let session = &self.sessions[index];
        let pinned = Arc::clone(&session.pinned);
        let (Ok(policy), Some(before)) = (&pinned.policy, &session.engine_session) else {
            return self.accept_emergency_stop(index, submission);
        };

        let request = submission.to_engine_request(policy, self.principal);
        let mut after = before.clone();
        let decision = policy.apply_without_trips(Verdict::Pass, &mut after, &request).decision;
        let ruling = Ruling::from_decision(policy, before, &request, decision);

        // A stale revision outranks every refusal except the one for a role that may not send the
        // op.
        if let Some(stale) = stale_revision_refusal(session, submission)
            && ruling.code() != Some(ReasonCode::NotPermitted)
        {
            return self.refuse_op(index, submission, stale);
        }
        let definition = match &request.kind {
            RequestKind::Op(op) if ruling.passed() => &policy[*op],
            _ => {
                let mut draft = submission.to_draft(&ruling, "refused");
                draft.by_policy = true;
                self.record(index, draft)?;
                return Ok(SendResponse::new(&self.sessions[index].id, ruling));
            }
        };

        let side_effect = match self.check_op(index, submission, definition, &ruling, &after) {
            Ok(side_effect) => side_effect,
            Err(error) => return self.refuse_op(index, submission, Ruling::from_refusal(error)?),
        };

        self.sessions[index].engine_session = Some(after);
        let mut response = self.accept_op(index, submission, ruling, definition)?;
        match side_effect {
            SideEffect::None => {}
            SideEffect::AnswerCall(answer) => self.answer_call(index, answer),
            SideEffect::Fork(fork) => self.fork(index, *fork)?,
        }
        if definition.does == Some(Action::Observe) {
            let status = self.sessions[index].status(self.principal, self.now);
            response.observed = Some(Box::new(status));
        }
        Ok(response)
    }

    /// Makes the plane's own checks on an op that the policy has passed, and plans its side effect.
    /// `after` is the engine session as the op would leave it.
    fn check_op(
        &mut self,
        index: SessionIndex,
        submission: OpSubmission<'_>,
        definition: &OpDefinition,
        ruling: &Ruling,
        after: &Session,
    ) -> Result<SideEffect, Error> {
        let args = &submission.op.args;
        if args.as_str().len() > MAX_OP_BYTES {
            let message = format!("an op's arguments are at most {MAX_OP_BYTES} bytes");
            return Err(Error::malformed(message));
        }
        if ruling.noop {
            return Ok(SideEffect::None);
        }

        let session = &self.sessions[index];
        check_can_queue(session, definition, after)?;
        session.check_limits_are_measured(after)?;

        Ok(match definition.does {
            Some(Action::Approve) => SideEffect::AnswerCall(self.plan_approval(index, args)?),
            Some(Action::Deny) => SideEffect::AnswerCall(self.plan_denial(index, args)?),
            Some(Action::Fork) => SideEffect::Fork(Box::new(self.plan_fork(index, args)?)),
            Some(Action::Finish) if submission.origin == OpOrigin::Principal => {
                check_may_end(session, self.principal)?;
                SideEffect::None
            }
            _ => SideEffect::None,
        })
    }
}

/// The refusal of an op that was meant for another revision of the session. A cascaded op names a
/// revision of the ancestor, so it is never stale.
fn stale_revision_refusal(session: &LoadedSession, submission: OpSubmission<'_>) -> Option<Ruling> {
    let expected = submission.op.if_revision?;
    let revision = session.stored.revision;
    if submission.is_cascaded() || expected == revision {
        return None;
    }

    let message = format!("the session has moved on to revision {revision}");
    Some(Ruling::refusal(ReasonCode::StaleRevision, message))
}

/// Refuses an op if the session has ended, or if too many ops of its name wait already.
fn check_can_queue(
    session: &LoadedSession,
    definition: &OpDefinition,
    after: &Session,
) -> Result<(), Error> {
    // A loop can end a session whose policy has no op for that. The policy doesn't know of this.
    let mark_after = session.engine().map_or(Mark::Aborts, |(policy, _)| after.mark(policy));
    if session.has_ended() && !mark_after.has_ended() && definition.does != Some(Action::Observe) {
        return Err(Error::refusal(ReasonCode::NotRunning, "the session has ended"));
    }

    // A full queue must never keep out a hold or a stop.
    let restrains = mark_after != session.mark() && mark_after.is_restrained();
    let waiting = session.stored.queue.iter().filter(|op| op.name == definition.name).count();
    if waiting >= MAX_PENDING_OPS && !restrains {
        let message = format!("{waiting} such ops already wait for the loop to take them");
        return Err(Error::refusal(ReasonCode::TooManyOps, message));
    }
    Ok(())
}

/// Refuses an op that would end a supervised session, whose process might then run on unwatched.
/// Somebody other than an agent may send it once the supervisor seems to be gone.
fn check_may_end(session: &LoadedSession, sender: &Principal) -> Result<(), Error> {
    let is_cleanup = sender.session.is_none() && session.is_abandoned();
    if session.stored.supervised && !is_cleanup {
        let message = "the session ends when its process does; if its supervisor is gone, \
            stop it, and after a minute this can end it from outside";
        return Err(Error::refusal(ReasonCode::Supervised, message));
    }
    Ok(())
}
