//! Putting one MCP call to the session. Nothing here waits: a call that must wait is asked about
//! again by the gate.

use jiff::Timestamp;

use super::arguments::ServerFolders;
use super::message::McpCall;
use crate::control::service::{Call, Error, GateResponse, Json, Loop, PendingCall, Review};
use crate::engine::policy::Verdict;
use crate::host::wording;

/// Judges the calls to one server.
pub(super) struct McpJudge {
    pub session: Loop,
    pub folders: ServerFolders,
}

/// How far the judging of one call has come.
#[derive(Debug)]
pub(super) struct JudgingState {
    /// A clearance that the call already has, and that only needs to be confirmed. A continuation
    /// starts with the clearance of the call that it continues.
    earlier_clearance: Option<ForwardingTerms>,
    /// The call as it is put to the session, once it has been.
    pending: Option<PendingCall>,
}

/// The terms on which a call may go to the server.
#[derive(Clone, Debug)]
pub(super) struct ForwardingTerms {
    /// Whether a person approved the call in the inbox.
    pub was_approved: bool,
    /// What the server is to get in place of the call's own arguments.
    pub arguments: Option<String>,
}

/// What the gate is to do with a call.
pub(super) enum CallAction {
    Forward(ForwardingTerms),
    /// Keep it, and ask again when the session changes or at `retry_at`.
    Wait {
        explanation: String,
        retry_at: Option<Timestamp>,
    },
    /// Answer it with this explanation.
    Refuse(String),
}

impl JudgingState {
    pub fn new(earlier_clearance: Option<ForwardingTerms>) -> Self {
        Self { earlier_clearance, pending: None }
    }

    pub fn is_in_inbox(&self) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.inbox_id().is_some())
    }

    /// Takes the call out of the inbox. If that fails, the call expires there, and it is never
    /// forwarded in any case.
    pub fn withdraw(&self, session: &Loop) {
        if let Some(pending) = &self.pending {
            let _ = pending.withdraw(session);
        }
    }
}

impl McpJudge {
    /// Asks about the call once. Any error refuses it.
    pub fn judge(&self, call: &McpCall, state: &mut JudgingState) -> CallAction {
        self.try_judge(call, state).unwrap_or_else(|error| {
            CallAction::Refuse(format!(
                "opgate refused this call, which it could not put on record: {error}"
            ))
        })
    }

    fn try_judge(&self, call: &McpCall, state: &mut JudgingState) -> Result<CallAction, Error> {
        if let Some(clearance) = &state.earlier_clearance {
            if let Some(action) = self.confirm(call, clearance)? {
                return Ok(action);
            }
            state.earlier_clearance = None;
        }

        let pending = match &mut state.pending {
            Some(pending) => pending,
            None => state.pending.insert(PendingCall::new(self.to_call(call, &call.arguments)?)),
        };
        // The server's folders and the links on the disk may have changed during a wait.
        pending.set_flaw(self.find_flaw(call, &call.arguments)?);

        let response = pending.poll(&self.session)?;
        if !response.ruling.passed() {
            return Ok(self.wait_or_refuse(&response));
        }

        let was_approved = response.call.is_some();
        let Some(edited) = response.args else {
            return Ok(CallAction::Forward(ForwardingTerms { was_approved, arguments: None }));
        };
        if !call.is_tool {
            let reason = "opgate refused this call: only a tool's arguments can be changed";
            return Ok(CallAction::Refuse(reason.into()));
        }

        let clearance =
            ForwardingTerms { was_approved, arguments: Some(edited.as_str().to_owned()) };
        if self.find_flaw(call, edited.as_str())?.is_none() {
            return Ok(CallAction::Forward(clearance));
        }
        // The approver's arguments are ambiguous. Confirming them puts their refusal on record.
        state.earlier_clearance = Some(clearance);
        self.try_judge(call, state)
    }

    /// Judges a call that was cleared before, without counting it a second time. Returns `None` if
    /// the call now needs an approval that it never had.
    fn confirm(
        &self,
        call: &McpCall,
        clearance: &ForwardingTerms,
    ) -> Result<Option<CallAction>, Error> {
        let arguments = clearance.arguments.as_deref().unwrap_or(&call.arguments);
        let recheck = Call {
            review: Review::Recheck,
            flaw: self.find_flaw(call, arguments)?,
            ..self.to_call(call, arguments)?
        };

        let response = self.session.poll(recheck)?;
        Ok(match response.ruling.verdict {
            Verdict::Fail => Some(self.wait_or_refuse(&response)),
            Verdict::Review if !clearance.was_approved => None,
            Verdict::Pass | Verdict::Review => Some(CallAction::Forward(clearance.clone())),
        })
    }

    fn to_call(&self, call: &McpCall, arguments: &str) -> Result<Call, Error> {
        Ok(Call {
            cwd: self.folders.cwd.clone(),
            home: self.folders.home.clone(),
            ..Call::new(&call.tool, arguments.parse::<Json>()?)
        })
    }

    /// Says why the server might read the arguments differently from the policy, if it might.
    fn find_flaw(&self, call: &McpCall, arguments: &str) -> Result<Option<String>, Error> {
        let ambiguity = self.folders.find_ambiguity(self.session.policy()?, &call.tool, arguments);
        Ok(ambiguity.map(|error| error.to_string()))
    }

    /// Handles an answer that is not a pass.
    fn wait_or_refuse(&self, response: &GateResponse) -> CallAction {
        if !response.waiting {
            return CallAction::Refuse(wording::refusal(&response.ruling));
        }

        let explanation = match &response.call {
            Some(id) if response.ruling.verdict == Verdict::Review => {
                format!("waiting for approval as call {id} of session {}", self.session.id())
            }
            _ => format!("waiting: {}", response.ruling.message()),
        };
        CallAction::Wait { explanation, retry_at: response.until }
    }
}
