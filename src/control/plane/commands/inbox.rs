//! The inbox, where calls wait for a person: how a call enters it, is found again, and leaves.
//!
//! The loop sends the same call again until it gets a final answer. An entry keeps a digest of its
//! call, by which the call is recognised, and a copy to show, in which secrets are masked. What is
//! judged after an approval is the call that the loop sends, or the approver's own arguments, and
//! never that copy. `approve` has the ops that answer a call.

use std::cmp::Reverse;

use serde_json::json;

use super::unit_of_work::{SessionIndex, UnitOfWork};
use crate::control::plane::api::encoding::sha256_hex;
use crate::control::plane::api::principal::Privilege;
use crate::control::plane::limits::{DEFAULT_APPROVAL_MILLIS, MAX_PENDING_CALLS};
use crate::control::plane::log::draft::{Author, RecordDraft};
use crate::control::plane::log::redact::mask_secrets_in_json;
use crate::control::plane::session::LoadedSession;
use crate::control::plane::session::stored::{ApprovalAnswer, PendingApproval};
use crate::control::plane::time::timestamp_from_millis;
use crate::control::plane::{
    ApprovalRequest, Call, Error, GateResponse, Principal, ReasonCode, RecordKind, Review, Ruling,
    Selector, SessionQuery, items,
};
use crate::engine::policy::Verdict;

/// What the inbox has to say about a call at the gate.
pub(super) enum ApprovalLookup {
    /// The call is to be judged as a new one.
    NotInInbox,
    /// The call still waits, was denied, or has expired, and this is its response.
    Respond(Box<GateResponse>),
    Approved {
        /// The entry's position among the session's calls in the inbox.
        position: usize,
        /// The call with its id, and with the approver's arguments if there are any.
        call: Box<Call>,
    },
}

/// A call at the gate.
impl UnitOfWork<'_> {
    /// Puts a call whose verdict is `review` in the inbox. `draft` is the record of that verdict.
    pub(super) fn add_to_inbox(
        &mut self,
        index: SessionIndex,
        call: &Call,
        mut draft: RecordDraft<'_>,
        ruling: Ruling,
    ) -> Result<GateResponse, Error> {
        let session = &mut self.sessions[index];
        if let Some(refusal) = closed_inbox_refusal(session) {
            return self.refuse_call(index, call, refusal);
        }

        session.stored.inbox_call_count += 1;
        let lifetime_millis = call.expires_ms.map_or(DEFAULT_APPROVAL_MILLIS, i64::from);
        let entry = PendingApproval {
            id: format!("c-{}", session.stored.inbox_call_count),
            call_digest: call_digest(session, call, self.principal),
            tool: call.tool.clone(),
            sender: self.principal.name.clone(),
            lifetime_millis,
            expires_at: self.now + lifetime_millis,
            answer: None,
        };
        let shown = approval_request(&session.id, &entry, call, &ruling, self.now)?;
        session.stored.approvals.push(entry);
        self.put_item(index, items::APPROVAL_REQUEST, &shown.call, serde_json::to_string(&shown)?);

        draft.id = Some(shown.call);
        draft.action_taken = "put in the inbox".to_owned();
        let response = self.record_decision(index, draft, ruling)?;
        Ok(GateResponse { waiting: true, until: Some(shown.expires), ..response })
    }

    /// Looks for a call among the session's calls in the inbox.
    pub(super) fn look_up_approval(
        &mut self,
        index: SessionIndex,
        call: &Call,
    ) -> Result<ApprovalLookup, Error> {
        // The second test spares nearly every call the cost of a digest.
        let session = &self.sessions[index];
        let approvals = &session.stored.approvals;
        if call.review == Review::Recheck || (call.id.is_none() && approvals.is_empty()) {
            return Ok(ApprovalLookup::NotInInbox);
        }

        // An id alone is never enough, or one call could use the approval of another.
        let digest = call_digest(session, call, self.principal);
        let is_same_call = |entry: &PendingApproval| {
            entry.call_digest == digest && call.id.as_ref().is_none_or(|id| *id == entry.id)
        };
        let Some(position) = approvals.iter().position(is_same_call) else {
            return self.handle_missing_entry(index, call);
        };

        let PendingApproval { id, answer, .. } = approvals[position].clone();
        let mut call = Call { id: Some(id.clone()), ..call.clone() };
        match answer {
            None => self.handle_unanswered(index, position, call),
            Some(ApprovalAnswer::Approved { .. }) => {
                if let Some(edited_args) = self.item(index, items::EDITED_ARGS, &id)? {
                    call.args = edited_args.parse()?;
                }
                Ok(ApprovalLookup::Approved { position, call: Box::new(call) })
            }
            Some(ApprovalAnswer::Denied { by, note }) => {
                self.remove_from_inbox(index, position);
                let response = self.refuse_call(index, &call, denial(&by, note.as_deref()))?;
                self.count_question(index)?;
                Ok(ApprovalLookup::Respond(Box::new(response)))
            }
        }
    }

    /// A call without an id is simply new. One with an id has been voided or has expired.
    fn handle_missing_entry(
        &mut self,
        index: SessionIndex,
        call: &Call,
    ) -> Result<ApprovalLookup, Error> {
        let Some(id) = &call.id else {
            return Ok(ApprovalLookup::NotInInbox);
        };

        let session = &self.sessions[index];
        let ruling = if session.is_stopping_or_ended() {
            session.state_refusal()
        } else {
            let message = format!("this call no longer waits as `{id}`");
            Ruling::refusal(ReasonCode::ApprovalExpired, message)
        };
        let response = self.refuse_call(index, call, ruling)?;
        Ok(ApprovalLookup::Respond(Box::new(response)))
    }

    /// Keeps an unanswered call waiting, unless an op has meanwhile changed its verdict.
    fn handle_unanswered(
        &mut self,
        index: SessionIndex,
        position: usize,
        call: Call,
    ) -> Result<ApprovalLookup, Error> {
        let session = &self.sessions[index];
        let Some((policy, engine_session)) = session.engine() else {
            return Ok(ApprovalLookup::NotInInbox);
        };

        let request = call.to_engine_request(policy, self.principal);
        let decision = policy.decide(engine_session, &request);
        if decision.verdict() != Verdict::Review {
            self.void_call(index, position, "it no longer needs a review")?;
            return Ok(ApprovalLookup::NotInInbox);
        }

        let ruling = Ruling::from_decision(policy, engine_session, &request, decision);
        Ok(ApprovalLookup::Respond(Box::new(GateResponse {
            call: call.id,
            waiting: true,
            until: Some(timestamp_from_millis(session.stored.approvals[position].expires_at)),
            ..GateResponse::new(ruling)
        })))
    }
}

/// Listing the inbox, and taking calls out of it.
impl UnitOfWork<'_> {
    /// The unanswered calls of the selected sessions, by priority and then by age.
    pub(super) fn list_inbox(
        &mut self,
        selector: &Selector,
    ) -> Result<Vec<ApprovalRequest>, Error> {
        let query = SessionQuery { asking: true, ..SessionQuery::for_selector(selector) };
        let mut requests = Vec::new();

        for row in self.rows.sessions(&query)? {
            let session = self.parse_row(row)?;
            if !selector.matches_labels(&session.stored.labels)
                || !session.permits(self.principal, Privilege::Observe)
            {
                continue;
            }

            for entry in &session.stored.approvals {
                if entry.is_unanswered()
                    && entry.expires_at > self.now
                    && let Some(text) =
                        self.rows.item(&session.id, items::APPROVAL_REQUEST, &entry.id)?
                {
                    let request = serde_json::from_str(&text)?;
                    requests.push(ApprovalRequest { priority: session.priority(), ..request });
                }
            }
        }

        requests.sort_by_key(|request| (Reverse(request.priority), request.asked));
        Ok(requests)
    }

    /// Takes out a call that the loop no longer wants to make. An unknown id does nothing.
    pub(super) fn withdraw_call(&mut self, session: &str, call_id: &str) -> Result<(), Error> {
        let index = self.open_for(Privilege::Loop, session)?;
        let approvals = &self.sessions[index].stored.approvals;
        match approvals.iter().position(|entry| entry.id == call_id) {
            Some(position) => self.void_call(index, position, "the loop withdrew it"),
            None => Ok(()),
        }
    }

    /// Takes out all the calls of a session that has been told to stop.
    pub(super) fn void_all_calls(&mut self, index: SessionIndex) -> Result<(), Error> {
        while !self.sessions[index].stored.approvals.is_empty() {
            self.void_call(index, 0, "the session is stopping")?;
        }
        Ok(())
    }

    pub(super) fn void_expired_calls(&mut self, index: SessionIndex) -> Result<(), Error> {
        let now = self.now;
        let has_expired = |entry: &PendingApproval| entry.expires_at <= now;
        while let Some(position) =
            self.sessions[index].stored.approvals.iter().position(has_expired)
        {
            self.void_call(index, position, "it expired")?;
        }
        Ok(())
    }

    /// Takes out an entry with its items. The caller writes the record.
    pub(super) fn remove_from_inbox(
        &mut self,
        index: SessionIndex,
        position: usize,
    ) -> PendingApproval {
        let entry = self.sessions[index].stored.approvals.remove(position);
        self.remove_item(index, items::APPROVAL_REQUEST, &entry.id);
        self.remove_item(index, items::EDITED_ARGS, &entry.id);
        entry
    }

    /// Takes out a call that will not be made on this entry, and puts that on record.
    fn void_call(
        &mut self,
        index: SessionIndex,
        position: usize,
        explanation: &str,
    ) -> Result<(), Error> {
        let entry = self.remove_from_inbox(index, position);

        let action_taken = format!("left the inbox: {explanation}");
        let mut draft = RecordDraft::new(RecordKind::Voided, &entry.tool, action_taken);
        draft.id = Some(entry.id);
        draft.author = Author::Engine;
        self.record(index, draft)
    }
}

/// The refusal for a call that needs approval, if the session can put no more calls in the inbox.
fn closed_inbox_refusal(session: &LoadedSession) -> Option<Ruling> {
    if session.is_stopping_or_ended() {
        return Some(session.state_refusal());
    }
    if session.stored.approvals.len() >= MAX_PENDING_CALLS {
        let message = format!("{MAX_PENDING_CALLS} of the session's calls already wait");
        return Some(Ruling::refusal(ReasonCode::InboxFull, message));
    }
    None
}

/// The digest of everything that an approval is tied to.
fn call_digest(session: &LoadedSession, call: &Call, caller: &Principal) -> String {
    let cost = call.cost.normalize().to_string();
    let fields =
        json!([session.id, caller.role, call.tool, call.args.as_str(), call.cwd, call.home, cost]);
    sha256_hex(&fields.to_string())
}

/// The copy of a call that approvers are shown, with its secrets masked.
fn approval_request(
    session: &str,
    entry: &PendingApproval,
    call: &Call,
    ruling: &Ruling,
    now: i64,
) -> Result<ApprovalRequest, Error> {
    let mut args = call.args.value();
    let masked = mask_secrets_in_json(&mut args);
    // The explanation can quote the arguments.
    let mut explanation = json!(ruling.explanation);
    mask_secrets_in_json(&mut explanation);

    Ok(ApprovalRequest {
        session: session.to_owned(),
        call: entry.id.clone(),
        tool: entry.tool.clone(),
        args,
        masked,
        cwd: call.cwd.clone(),
        sender: entry.sender.clone(),
        reason: ruling.reason.clone(),
        rule: ruling.rule.clone(),
        explanation: serde_json::from_value(explanation)?,
        // The priority can change, so it is filled in when the inbox is listed.
        priority: 0,
        asked: timestamp_from_millis(now),
        expires: timestamp_from_millis(entry.expires_at),
    })
}

fn denial(approver: &str, note: Option<&str>) -> Ruling {
    let message = match note {
        Some(note) => format!("{approver} denied this call: {note}"),
        None => format!("{approver} denied this call"),
    };
    Ruling::refusal(ReasonCode::Denied, message)
}
