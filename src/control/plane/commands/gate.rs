//! The gate, which decides whether a tool call may go ahead.
//!
//! A call meets these tests in order, and the first that stops it gives the response:
//!
//! 1. The session must have a working policy, and the call must be well formed.
//! 2. While the session is on hold, the call waits.
//! 3. A call that is in the inbox waits there, or gets its answer.
//! 4. The policy judges the call. It judges an approved call again, since the session may have
//!    changed, and an approval lifts only a `review`.
//! 5. The budgets of the session's ancestors must cover the call.
//! 6. A call that comes too soon after the previous one waits.
//! 7. A call whose verdict is `review` is put in the inbox.
//!
//! Every final answer is put on record in the same transaction, so no call passes unrecorded.

use rust_decimal::Decimal;

use super::inbox::ApprovalLookup;
use super::unit_of_work::{SessionIndex, UnitOfWork};
use crate::control::plane::api::principal::Privilege;
use crate::control::plane::limits::MAX_UNDO_BYTES;
use crate::control::plane::log::draft::RecordDraft;
use crate::control::plane::log::knowledge::call_knowledge;
use crate::control::plane::session::LoadedSession;
use crate::control::plane::time::timestamp_from_millis;
use crate::control::plane::{
    Call, Error, GateResponse, Measure, Principal, ReasonCode, Review, Ruling, Used, items,
};
use crate::engine::eval::Session;
use crate::engine::policy::{Landing, Mark, Verdict};

/// What the policy makes of a call.
struct PolicyJudgement {
    /// The policy's own ruling, which takes no approval into account.
    ruling: Ruling,
    /// The verdict once a person's approval has lifted a `review`.
    effective_verdict: Verdict,
    /// The engine session with the call's effects applied.
    engine_session_after: Session,
}

impl UnitOfWork<'_> {
    pub(super) fn gate(&mut self, id: &str, call: &Call) -> Result<GateResponse, Error> {
        let index = match self.open_for(Privilege::Loop, id) {
            Ok(index) => index,
            Err(error) => return Ok(GateResponse::new(Ruling::from_refusal(error)?)),
        };
        // The gate counts calls and questions itself, whatever the host said that it can count.
        let unmeasured = &mut self.sessions[index].stored.unmeasured;
        unmeasured.retain(|measure| !matches!(measure, Measure::Calls | Measure::Questions));

        let mut response = self.judge_call(index, call)?;
        if response.record.is_some() {
            self.run_trips(index)?;
        }

        let session = &mut self.sessions[index];
        response.ruling.state = Some(session.stored.state.clone());
        response.mark = session.mark();
        if response.waiting && self.can_wait {
            self.wait_for_session(index, response.until.map(|until| until.as_millisecond()));
        } else {
            response.ops = session.take_ops(Landing::Immediate, self.now);
        }
        Ok(response)
    }

    /// Puts the final answer to a call on record, and makes the response.
    pub(super) fn record_decision(
        &mut self,
        index: SessionIndex,
        draft: RecordDraft<'_>,
        ruling: Ruling,
    ) -> Result<GateResponse, Error> {
        let call_id = draft.id.clone();
        self.record(index, draft)?;

        let record_number = self.sessions[index].record_count.unsigned_abs();
        Ok(GateResponse { record: Some(record_number), call: call_id, ..GateResponse::new(ruling) })
    }

    /// Puts on record a refusal that the plane makes itself.
    pub(super) fn refuse_call(
        &mut self,
        index: SessionIndex,
        call: &Call,
        ruling: Ruling,
    ) -> Result<GateResponse, Error> {
        self.record_decision(index, RecordDraft::for_call(call, &ruling, "refused"), ruling)
    }

    /// Makes tests 1 to 3 of this module's list.
    fn judge_call(&mut self, index: SessionIndex, call: &Call) -> Result<GateResponse, Error> {
        let session = &self.sessions[index];
        if let Some(ruling) = unusable_session_refusal(session).or_else(|| malformed_refusal(call))
        {
            return self.refuse_call(index, call, ruling);
        }
        if session.mark() == Mark::Waits {
            return self.hold_call(index, call);
        }

        match self.look_up_approval(index, call)? {
            ApprovalLookup::NotInInbox => self.evaluate_call(index, call, None),
            ApprovalLookup::Respond(response) => Ok(*response),
            ApprovalLookup::Approved { position, call: approved_call } => {
                let mut response = self.evaluate_call(index, &approved_call, Some(position))?;
                if response.ruling.passed() && approved_call.args != call.args {
                    response.args = Some(approved_call.args);
                }
                response.call = approved_call.id;
                Ok(response)
            }
        }
    }

    /// Makes tests 4 to 7. For an approved call, `approval` is its position among the session's
    /// calls in the inbox.
    fn evaluate_call(
        &mut self,
        index: SessionIndex,
        call: &Call,
        approval: Option<usize>,
    ) -> Result<GateResponse, Error> {
        let session = &self.sessions[index];
        let is_approved = approval.is_some();
        let worst_allowed = if is_approved || call.review == Review::Host {
            Verdict::Review
        } else {
            Verdict::Pass
        };
        let Some(judgement) = ask_policy(session, call, self.principal, worst_allowed) else {
            return Ok(GateResponse::new(session.broken_policy_refusal()));
        };
        let PolicyJudgement { mut ruling, effective_verdict, engine_session_after } = judgement;

        let mut draft = RecordDraft::for_call(call, &ruling, "refused");
        draft.by_policy = true;
        draft.knowledge = call_knowledge(session, &ruling);
        if call.review == Review::Recheck {
            draft.action_taken = "judged again".to_owned();
            return self.record_decision(index, draft, ruling);
        }

        let budget_refusal = match ruling.verdict {
            Verdict::Fail => None,
            Verdict::Pass | Verdict::Review => self.budget_refusal(index, call.cost)?,
        };
        let goes_ahead = effective_verdict == Verdict::Pass && budget_refusal.is_none();
        if goes_ahead && let Some(until) = self.sessions[index].throttled_until() {
            let message = "the session's calls are being spaced out";
            let throttled = Ruling::refusal(ReasonCode::Throttled, message);
            return self.delay_call(index, call, throttled, Some(until));
        }

        // An approval outlasts a throttle, but any other outcome uses it up.
        if let Some(position) = approval {
            let used_approval = self.remove_from_inbox(index, position);
            draft.trigger["approved_by"] = used_approval.answered_by().into();
        }
        if let Some(refusal) = budget_refusal {
            return self.refuse_call(index, call, refusal);
        }
        if effective_verdict == Verdict::Review && call.review == Review::Inbox {
            return self.add_to_inbox(index, call, draft, ruling);
        }

        let asked_a_person = is_approved || (goes_ahead && ruling.verdict == Verdict::Review);
        if goes_ahead && is_approved {
            ruling = apply_approval(&mut draft, ruling);
        }
        draft.action_taken = String::from(match ruling.verdict {
            Verdict::Pass => "let through",
            Verdict::Review if goes_ahead => "left to the host to ask",
            Verdict::Review => "not let through",
            Verdict::Fail => "refused",
        });

        // A refusal by the policy changes the session too: it is counted, and may have effects.
        self.sessions[index].engine_session = Some(engine_session_after);
        let response = self.record_decision(index, draft, ruling)?;

        let questions = u64::from(asked_a_person);
        if goes_ahead {
            self.count_call(index, call, questions)?;
        } else if asked_a_person {
            self.count_question(index)?;
        }
        Ok(response)
    }

    /// Makes a call wait while its session is on hold.
    fn hold_call(&mut self, index: SessionIndex, call: &Call) -> Result<GateResponse, Error> {
        // A loop that waits at the gate has paused, which is all that a hold asks of it. So its
        // waiting counts as the witness of each hold in the queue.
        if self.can_wait {
            while let Some(position) =
                self.sessions[index].stored.queue.iter().position(|op| op.enters(Mark::Waits))
            {
                self.mark_applied(index, position, None)?;
            }
        }

        let ruling = self.sessions[index].state_refusal();
        self.delay_call(index, call, ruling, None)
    }

    /// Answers that a call must wait, perhaps `until` a known time. For a caller who can't wait,
    /// that is the final answer, and so it goes on record.
    fn delay_call(
        &mut self,
        index: SessionIndex,
        call: &Call,
        ruling: Ruling,
        until: Option<i64>,
    ) -> Result<GateResponse, Error> {
        let response = if self.can_wait {
            GateResponse::new(ruling)
        } else {
            let draft = RecordDraft::for_call(call, &ruling, "refused for now");
            self.record_decision(index, draft, ruling)?
        };
        Ok(GateResponse { waiting: true, until: until.map(timestamp_from_millis), ..response })
    }

    /// The refusal of a call that some budget can't cover, looking from the root down.
    fn budget_refusal(
        &mut self,
        index: SessionIndex,
        cost: Decimal,
    ) -> Result<Option<Ruling>, Error> {
        for ancestor in self.load_ancestors(index)? {
            if let Some(refusal) = self.sessions[ancestor].budget_refusal(cost) {
                return Ok(Some(refusal));
            }
        }

        // The policy has applied the session's own budgets already, but without the call's cost.
        if cost.is_zero() { Ok(None) } else { Ok(self.sessions[index].budget_refusal(cost)) }
    }

    /// Does the bookkeeping for a call that goes ahead, once its record is written.
    fn count_call(
        &mut self,
        index: SessionIndex,
        call: &Call,
        questions: u64,
    ) -> Result<(), Error> {
        let session = &mut self.sessions[index];
        let now = session.stored.clock;
        session.stored.last_call_at = Some(now);
        for op in &mut session.stored.queue {
            op.ignored_since.get_or_insert(now);
        }

        // The engine has counted the call in this session, so only the ancestors need that added.
        let used = Used { questions, spend: call.cost, ..Used::default() };
        session.add_usage(&used);

        if let Some(note) = &call.undo {
            let sortable_name = format!("{:020}", session.record_count);
            self.put_item(index, items::UNDO_NOTE, &sortable_name, note.clone());
        }
        self.charge_ancestors(index, &Used { calls: 1, ..used })
    }
}

/// Has the policy judge a call, on a copy of the engine session. `worst_allowed` is the worst
/// verdict with which the call still goes ahead. Gives `None` if the policy is broken.
fn ask_policy(
    session: &LoadedSession,
    call: &Call,
    caller: &Principal,
    worst_allowed: Verdict,
) -> Option<PolicyJudgement> {
    let (policy, before) = session.engine()?;
    let request = call.to_engine_request(policy, caller);

    let mut after = before.clone();
    let mut decision = policy.apply_without_trips(Verdict::Pass, &mut after, &request).decision;
    let ruling = Ruling::from_decision(policy, before, &request, decision);

    // A `review` leaves the session unchanged. The second step applies the call as approved.
    if decision.verdict() == Verdict::Review && worst_allowed == Verdict::Review {
        decision = policy.apply_without_trips(Verdict::Review, &mut after, &request).decision;
    }
    Some(PolicyJudgement {
        ruling,
        effective_verdict: decision.verdict(),
        engine_session_after: after,
    })
}

/// Turns the policy's ruling on an approved call into a `pass`. The record keeps the reason for the
/// review, and says what the verdict would have been.
fn apply_approval(draft: &mut RecordDraft<'_>, ruling: Ruling) -> Ruling {
    draft.alternatives.push(format!("{} without the approval", ruling.verdict));
    draft.verdict = Some(Verdict::Pass);
    Ruling { rule: ruling.rule, ..Ruling::pass() }
}

/// The refusal for a session whose policy can't judge its calls: either the policy is broken, or
/// the session was ended without an op, so that the policy believes it to be in another state.
fn unusable_session_refusal(session: &LoadedSession) -> Option<Ruling> {
    let Some((policy, engine_session)) = session.engine() else {
        return Some(session.broken_policy_refusal());
    };
    if engine_session.mark(policy) == session.mark() { None } else { Some(session.state_refusal()) }
}

fn malformed_refusal(call: &Call) -> Option<Ruling> {
    let message = if let Some(problem_from_host) = &call.flaw {
        problem_from_host.clone()
    } else if call.cost < Decimal::ZERO {
        "a call's cost can't be negative".to_owned()
    } else if call.undo.as_ref().is_some_and(|note| note.len() > MAX_UNDO_BYTES) {
        format!("an undo note is at most {MAX_UNDO_BYTES} bytes")
    } else {
        return None;
    };
    Some(Ruling::refusal(ReasonCode::Malformed, message))
}
