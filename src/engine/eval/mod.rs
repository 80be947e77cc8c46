//! The only semantics: how ops, trips and calls are judged, and what they change.
//!
//! Every judgement is generic over an oracle. Live, all is known. In a proof or a gate, data is
//! unknown, and the same code says what could happen.

mod call;
mod decision;
mod effects;
mod explain;
mod expr;
mod fields;
mod matching;
mod op;
mod oracle;
mod outcomes;
mod request;
mod session;
mod split;
mod trips;
mod usage;

use crate::engine::policy::{Mark, Policy, ReasonId, StateId, Verdict};
pub use decision::Decision;
pub(crate) use decision::{DecisionCause, EvalError};
use effects::Changes;
pub(crate) use effects::VarChange;
pub(crate) use explain::show_values;
pub use explain::{DecidingPart, Explanation};
pub(crate) use expr::EvalScope;
pub(crate) use oracle::{AbstractOracle, ConcreteOracle};
pub(crate) use outcomes::{Outcomes, argument_combinations};
pub use request::Request;
pub(crate) use request::{Arguments, RequestKind, Sender, ToolCall};
pub use session::{Identity, Session};
pub use trips::FiredTrip;
pub(crate) use usage::Counter;
pub use usage::Usage;

/// What came of [`Policy::apply`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Applied {
    /// The answer to the request.
    pub decision: Decision,
    /// The trips that then fired, in order.
    pub trips: Vec<FiredTrip>,
}

impl Policy {
    /// Judges a request, and changes nothing. It does not allocate, unless the policy's
    /// expressions build lists or patterns, or a call has dozens of parts.
    #[inline]
    pub fn decide(&self, session: &Session, request: &Request) -> Decision {
        self.judge(session, request, None)
    }

    /// Judges a request, makes the changes that its answer calls for, and runs the trips. A call
    /// that gets `review` changes nothing.
    #[inline(always)]
    pub fn apply(&self, session: &mut Session, request: &Request) -> Applied {
        self.apply_up_to(Verdict::Pass, session, request)
    }

    /// As [`Policy::apply`], for a call that a person has approved: `review` goes ahead as a
    /// `pass`, and `fail` is still refused.
    pub fn apply_approved(&self, session: &mut Session, request: &Request) -> Applied {
        self.apply_up_to(Verdict::Review, session, request)
    }

    #[inline(always)]
    fn apply_up_to(&self, allowed: Verdict, session: &mut Session, request: &Request) -> Applied {
        let (decision, changed) = self.step(allowed, session, request);
        let may_trip = changed && !self.trips.is_empty();
        Applied { decision, trips: if may_trip { self.run_trips(session) } else { Vec::new() } }
    }

    /// Judges and changes, but runs no trips. Also says whether the session may have changed.
    #[inline(always)]
    pub(crate) fn step(
        &self,
        allowed: Verdict,
        session: &mut Session,
        request: &Request,
    ) -> (Decision, bool) {
        let mut changes = Changes::new();
        let mut decision = self.judge(session, request, Some(&mut changes));
        if decision.verdict <= allowed {
            decision.verdict = Verdict::Pass;
        }
        match (&request.intent, decision.verdict) {
            _ if decision.cause == DecisionCause::Fault(EvalError::OtherPolicy) => {
                return (decision, false);
            }
            (RequestKind::Op(_), Verdict::Pass) if !decision.is_noop() => {
                session.enter(self, decision.state)
            }
            (RequestKind::Call(call), Verdict::Pass) => session.count_call(self, call.tool),
            (RequestKind::Call(_), Verdict::Fail) if self.admits_calls(session) => {
                session.count_refusal()
            }
            _ => return (decision, false),
        }
        effects::commit(&mut session.vars, &changes);
        (decision, true)
    }

    #[inline(always)]
    fn judge(
        &self,
        session: &Session,
        request: &Request,
        changes: Option<&mut Changes>,
    ) -> Decision {
        if session.policy != self.id || request.policy != self.id {
            return Decision::faulted(EvalError::OtherPolicy, StateId(0));
        }
        let oracle = ConcreteOracle::default();
        let scope = EvalScope::new(session, request, &oracle);
        let state = session.state_id();
        let refuse = |reason, cause| Decision::refused(reason, cause, state);
        let judged = match &request.intent {
            RequestKind::Op(op) => op::judge(self, &scope, *op, request, changes),
            RequestKind::UnknownOp(_) => return refuse(ReasonId::UNKNOWN_OP, DecisionCause::Flaw),
            RequestKind::Unreadable => return refuse(ReasonId::MALFORMED, DecisionCause::Flaw),
            RequestKind::Call(_) if request.unknown_role => {
                return refuse(ReasonId::NOT_PERMITTED, DecisionCause::Role);
            }
            RequestKind::Call(_) if request.flaw.is_some() => {
                return refuse(ReasonId::MALFORMED, DecisionCause::Flaw);
            }
            RequestKind::Call(_) if !self.admits_calls(session) => {
                return refuse(
                    self[state].refuses.unwrap_or(ReasonId::NOT_RUNNING),
                    DecisionCause::State,
                );
            }
            RequestKind::Call(call) => call::judge(self, &scope, call, changes),
        };
        judged.unwrap_or_else(|fault| Decision::faulted(fault, state))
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
