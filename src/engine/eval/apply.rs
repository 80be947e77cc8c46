//! The evaluator's entry points: judging a request, and applying it to a session.

use super::decision::{Decision, DecisionCause, EvalError};
use super::effects::{self, VarChanges};
use super::oracle::ConcreteOracle;
use super::request::{Request, RequestKind};
use super::scope::EvalScope;
use super::session::Session;
use super::trips::FiredTrip;
use super::{call, op};
use crate::engine::policy::{Mark, Policy, ReasonId, Verdict};

/// The result of [`Policy::apply`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Applied {
    /// The answer to the request.
    pub decision: Decision,
    /// The trips that then fired, in order.
    pub trips: Vec<FiredTrip>,
}

/// The result of [`Policy::apply_without_trips`].
pub(crate) struct AppliedWithoutTrips {
    pub decision: Decision,
    /// If this is false, the session is as it was, so no trip can have become due.
    pub may_have_changed: bool,
}

impl Policy {
    /// Judges a request, and changes nothing.
    ///
    /// A session or a request that another policy made is refused as `POLICY_ERROR`.
    ///
    /// This does not allocate, unless the policy's expressions build lists or patterns, or a call
    /// has dozens of parts. [`Policy::decide_named`] gives an answer that needs no policy to be
    /// read.
    #[inline]
    pub fn decide(&self, session: &Session, request: &Request) -> Decision {
        self.judge_request(session, request, None)
    }

    /// Judges a request, makes the changes that its answer calls for, and runs the trips. A call
    /// that gets `review` changes nothing.
    #[inline(always)]
    pub fn apply(&self, session: &mut Session, request: &Request) -> Applied {
        self.apply_with_trips(Verdict::Pass, session, request)
    }

    /// Like [`Policy::apply`], for a call that a person has approved: `review` goes ahead as a
    /// `pass`, and `fail` is still refused.
    pub fn apply_approved(&self, session: &mut Session, request: &Request) -> Applied {
        self.apply_with_trips(Verdict::Review, session, request)
    }

    #[inline(always)]
    fn apply_with_trips(
        &self,
        strictest_allowed: Verdict,
        session: &mut Session,
        request: &Request,
    ) -> Applied {
        let applied = self.apply_without_trips(strictest_allowed, session, request);

        let may_trip = applied.may_have_changed && !self.trips.is_empty();
        let trips = if may_trip { self.run_trips(session) } else { Vec::new() };
        Applied { decision: applied.decision, trips }
    }

    /// Judges a request and makes its changes, but runs no trips.
    ///
    /// Any verdict up to `strictest_allowed` goes ahead as a `pass`. That is `Verdict::Review` for
    /// a call that a person has approved, and otherwise `Verdict::Pass`.
    #[inline(always)]
    pub(crate) fn apply_without_trips(
        &self,
        strictest_allowed: Verdict,
        session: &mut Session,
        request: &Request,
    ) -> AppliedWithoutTrips {
        let mut changes = VarChanges::new();
        let mut decision = self.judge_request(session, request, Some(&mut changes));
        if decision.verdict <= strictest_allowed {
            decision.verdict = Verdict::Pass;
        }

        let unchanged = AppliedWithoutTrips { decision, may_have_changed: false };
        if decision.cause == DecisionCause::Error(EvalError::OtherPolicy) {
            return unchanged;
        }
        match (&request.kind, decision.verdict) {
            (RequestKind::Op(_), Verdict::Pass) if !decision.is_noop() => {
                session.enter_state(self, decision.state);
            }
            (RequestKind::Call(call), Verdict::Pass) => session.count_call(self, call.tool),
            // A refused call is counted, and has the effects of its `fail` rules, unless the state
            // refuses every call anyway.
            (RequestKind::Call(_), Verdict::Fail) if self.admits_calls(session) => {
                session.count_refusal();
            }
            _ => return unchanged,
        }

        effects::commit_changes(&mut session.vars, &changes);
        AppliedWithoutTrips { decision, may_have_changed: true }
    }

    /// Judges a real request. If `changes` is given, it gets the effects that go with the verdict.
    #[inline(always)]
    fn judge_request(
        &self,
        session: &Session,
        request: &Request,
        changes: Option<&mut VarChanges>,
    ) -> Decision {
        // Sessions and requests hold indexes into the lists of the policy that made them.
        if !session.belongs_to(self) {
            return Decision::for_foreign_session(self);
        }
        let state = session.state_id();
        if request.policy_id != self.id {
            return Decision::for_error(self, EvalError::OtherPolicy, state);
        }

        let oracle = ConcreteOracle::default();
        let scope = EvalScope::new(session, request, &oracle);
        let refuse = |reason, cause| Decision::refused(self, reason, cause, state);

        // The arms are in the order in which their refusals take precedence.
        let judged = match &request.kind {
            RequestKind::Op(op) => op::judge_op(self, &scope, *op, request, changes),
            RequestKind::UnknownOp(_) => {
                return refuse(ReasonId::UNKNOWN_OP, DecisionCause::BadRequest);
            }
            RequestKind::Unreadable => {
                return refuse(ReasonId::MALFORMED, DecisionCause::BadRequest);
            }
            RequestKind::Call(_) if request.has_unknown_role => {
                return refuse(ReasonId::NOT_PERMITTED, DecisionCause::Role);
            }
            RequestKind::Call(_) if request.why_malformed.is_some() => {
                return refuse(ReasonId::MALFORMED, DecisionCause::BadRequest);
            }
            RequestKind::Call(_) if !self.admits_calls(session) => {
                let reason = self[state].refuses.unwrap_or(ReasonId::NOT_RUNNING);
                return refuse(reason, DecisionCause::State);
            }
            RequestKind::Call(call) => call::judge_call(self, &scope, call, changes),
        };
        judged.unwrap_or_else(|error| Decision::for_error(self, error, state))
    }

    /// Whether the session's state lets any call pass.
    #[inline]
    pub(crate) fn admits_calls(&self, session: &Session) -> bool {
        match self[session.state_id()].mark {
            Mark::Runs => true,
            Mark::Drains => !session.turn_over,
            Mark::Waits | Mark::Aborts | Mark::Final => false,
        }
    }
}
