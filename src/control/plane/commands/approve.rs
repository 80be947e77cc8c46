//! Answering a call in the inbox, by an op that `does approve` or `does deny`.
//!
//! The answer is only written on the call's entry. It takes effect when the loop sends the call
//! again, and the policy then judges that call once more.

use super::unit_of_work::{SessionIndex, UnitOfWork};
use crate::control::plane::log::redact::MASK;
use crate::control::plane::session::LoadedSession;
use crate::control::plane::session::stored::{ApprovalAnswer, PendingApproval};
use crate::control::plane::{Error, Json, ReasonCode, items};

/// An answer that has passed every check.
pub(super) struct PlannedAnswer {
    /// The call's position among the session's calls in the inbox.
    position: usize,
    answer: ApprovalAnswer,
    /// The arguments that the approver gives the call in place of its own.
    edited_args: Option<Json>,
}

impl UnitOfWork<'_> {
    /// Checks an approval. The op's arguments are the id of the `call`, and optionally new `args`.
    pub(super) fn plan_approval(
        &self,
        index: SessionIndex,
        op_args: &Json,
    ) -> Result<PlannedAnswer, Error> {
        let session = &self.sessions[index];
        let position = find_call(session, op_args, PendingApproval::is_unanswered)?;

        // A principal that is confined to a session counts as that session's agent, whatever name
        // it gives, unless a token proves that it has a trusted role.
        let approver = self.principal;
        let is_proved_trusted = approver.proved && session.trusts(approver);
        let is_agent = approver.session.is_some() && !is_proved_trusted;
        if is_agent || session.stored.approvals[position].sender == approver.name {
            return Err(Error::refusal(ReasonCode::OwnCall, "nobody approves their own call"));
        }

        // Arguments that were copied from the inbox would give the tool a mask for its secret.
        let edited_args = op_args.member("args");
        if edited_args.as_ref().is_some_and(|args| args.as_str().contains(MASK)) {
            let message = "the arguments hold a masked secret: spell it out, or leave it out";
            return Err(Error::malformed(message));
        }

        let answer = ApprovalAnswer::Approved { by: approver.name.clone() };
        Ok(PlannedAnswer { position, answer, edited_args })
    }

    /// Checks a denial. The op's arguments are the id of the `call`, and optionally a `note`.
    pub(super) fn plan_denial(
        &self,
        index: SessionIndex,
        op_args: &Json,
    ) -> Result<PlannedAnswer, Error> {
        // An approval that has not been used yet can still be taken back.
        let is_not_denied =
            |entry: &PendingApproval| !matches!(entry.answer, Some(ApprovalAnswer::Denied { .. }));
        let position = find_call(&self.sessions[index], op_args, is_not_denied)?;

        let by = self.principal.name.clone();
        let answer = ApprovalAnswer::Denied { by, note: op_args.string_member("note") };
        Ok(PlannedAnswer { position, answer, edited_args: None })
    }

    /// Writes an answer whose op has been accepted, and starts the entry's lifetime anew.
    pub(super) fn answer_call(&mut self, index: SessionIndex, planned: PlannedAnswer) {
        // If the op also stopped the session, the inbox is empty by now.
        let Some(entry) = self.sessions[index].stored.approvals.get_mut(planned.position) else {
            return;
        };
        entry.answer = Some(planned.answer);
        entry.expires_at = self.now + entry.lifetime_millis;

        let call_id = entry.id.clone();
        match planned.edited_args {
            Some(args) => self.put_item(index, items::EDITED_ARGS, &call_id, args.to_string()),
            None => self.remove_item(index, items::EDITED_ARGS, &call_id),
        }
    }
}

/// The position of the call that an op's argument `call` names, if it `can_be_answered`.
fn find_call(
    session: &LoadedSession,
    op_args: &Json,
    can_be_answered: impl Fn(&PendingApproval) -> bool,
) -> Result<usize, Error> {
    let id = op_args.string_member("call").unwrap_or_default();
    let mut entries = session.stored.approvals.iter();
    entries.position(|entry| entry.id == id && can_be_answered(entry)).ok_or_else(|| {
        Error::refusal(ReasonCode::UnknownCall, format!("no call `{id}` waits in this session"))
    })
}
