//! Putting one tool call to all the sessions of an event, and waiting while they hold it.
//!
//! A call must pass every session (see `sessions.rs`), but a person should be asked only once, and
//! no session should count a call that another is sure to refuse. So judging takes three steps:
//!
//! 1. The ancestors *recheck* the call, which judges it without counting it.
//! 2. One session, the *decider*, judges and counts it. Any review takes place there.
//! 3. If the call goes ahead, the other sessions count it too, and may still refuse it.

use std::ptr;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::event::HookEvent;
use super::hosts::Host;
use super::response::HookDecision;
use super::session_handle::SessionHandle;
use super::sessions::EventSessions;
use crate::control::service::{Call, Error, GateResponse, Json, PendingCall, Review};
use crate::engine::policy::Verdict;
use crate::host::{HostError, wording};

/// How much longer than the hook's own wait a call stays valid in the inbox. With this margin the
/// hook withdraws the call, and can say that nobody answered, before the call expires.
const INBOX_EXPIRY_MARGIN: Duration = Duration::from_secs(5);

/// The hook's options that bear on a call.
pub(crate) struct JudgeOptions {
    /// The folder that `~` stands for.
    pub home: Option<String>,
    /// Whether a review waits in the inbox even where the host could ask the person itself.
    pub prefers_inbox: bool,
    /// The time at which a call that still waits is refused.
    pub deadline: Instant,
}

/// Judges the call of one event before a tool.
pub(super) struct CallJudge<'a> {
    pub event: &'a HookEvent,
    pub sessions: &'a EventSessions,
    pub options: &'a JudgeOptions,
}

/// A session's last answer to a call.
struct SessionAnswer {
    response: GateResponse,
    has_waited: bool,
}

/// The strictest thing that the ancestors say about a call.
enum AncestorVerdict<'a> {
    Pass,
    /// This ancestor wants a review.
    Review(&'a SessionHandle),
    Fail(Box<GateResponse>),
}

impl<'a> CallJudge<'a> {
    pub fn judge(&self) -> Result<HookDecision, HostError> {
        let mut call = self.event.to_call(self.options.home.clone())?;
        call.review = self.review_mode();

        let reviewing_ancestor = match self.recheck_ancestors(&call)? {
            AncestorVerdict::Fail(response) => return Ok(deny(&response)),
            AncestorVerdict::Review(ancestor) => Some(ancestor),
            AncestorVerdict::Pass => None,
        };
        let decider = self.choose_decider(reviewing_ancestor, &call)?;

        let answer = self.ask(decider, call.clone())?;
        let response = &answer.response;
        let decision = match (response.ruling.verdict, &response.args) {
            (Verdict::Pass, None) => HookDecision::Pass,
            (Verdict::Pass, Some(edited_args)) => {
                // An approver has changed the arguments. If the host will run something other than
                // what the approver wrote, that has yet to be judged.
                call.args = self.arguments_as_run(&call.args, edited_args);
                if call.args != *edited_args {
                    let recheck = self.recheck(decider, &call)?;
                    if recheck.ruling.verdict == Verdict::Fail {
                        return Ok(deny(&recheck));
                    }
                }
                HookDecision::Rewrite(edited_args.clone())
            }
            (Verdict::Review, _) if call.review == Review::Host && !response.waiting => {
                HookDecision::Ask(wording::approval_request(&response.ruling))
            }
            _ => return Ok(deny(response)),
        };

        // Another session's `review` is lifted only if a person has approved the call in the inbox,
        // or is about to be asked by the host.
        let is_seen_by_person = response.call.is_some() || matches!(decision, HookDecision::Ask(_));
        for (session, review) in self.remaining_sessions(decider, &answer, call.review) {
            let other = self.ask(session, Call { review, ..call.clone() })?.response;
            let is_lifted =
                is_seen_by_person && other.ruling.verdict == Verdict::Review && !other.waiting;
            if !other.ruling.passed() && !is_lifted {
                return Ok(deny(&other));
            }
        }
        Ok(decision)
    }

    /// Decides who answers if the call needs a review.
    fn review_mode(&self) -> Review {
        if self.event.is_review_only() {
            return Review::Recheck;
        }

        // Only Claude Code can be trusted to ask. Codex runs a call that it is told to ask about,
        // and Gemini just exits if it has no terminal.
        let permission_mode = self.event.fields.permission_mode.as_deref();
        let host_can_ask = self.event.host == Host::Claude && permission_mode != Some("dontAsk");
        if host_can_ask && !self.options.prefers_inbox { Review::Host } else { Review::Inbox }
    }

    fn recheck_ancestors(&self, call: &Call) -> Result<AncestorVerdict<'a>, Error> {
        let EventSessions { main, ancestors, .. } = self.sessions;

        // A parent that no op or call has set apart from its child would give the child's verdict.
        if ancestors.len() == 1
            && let Some(parent) = self.sessions.parent()
            && parent.is_unchanged()
            && parent.status.vars == main.status.vars
        {
            return Ok(AncestorVerdict::Pass);
        }

        let mut strictest = AncestorVerdict::Pass;
        for ancestor in ancestors {
            let response = self.recheck(ancestor, call)?;
            match response.ruling.verdict {
                Verdict::Fail => return Ok(AncestorVerdict::Fail(Box::new(response))),
                Verdict::Review => strictest = AncestorVerdict::Review(ancestor),
                Verdict::Pass => {}
            }
        }
        Ok(strictest)
    }

    /// The decider is the main session, unless that would pass the call and an ancestor is
    /// stricter.
    fn choose_decider(
        &self,
        reviewing_ancestor: Option<&'a SessionHandle>,
        call: &Call,
    ) -> Result<&'a SessionHandle, Error> {
        let main = &self.sessions.main;
        // If the parent's calls are spaced out, a subagent with no limits of its own takes its turn
        // among them.
        let paced_parent = self
            .sessions
            .parent()
            .filter(|parent| parent.status.has_call_gap() && main.is_unchanged());

        match reviewing_ancestor.or(paced_parent) {
            Some(stricter) if self.recheck(main, call)?.ruling.passed() => Ok(stricter),
            _ => Ok(main),
        }
    }

    /// Lists the sessions to ask after the decider has let a call through, and how to ask each.
    ///
    /// Each session must count the call, so that its budgets and its rules' effects hold. But the
    /// plane counts a child's call in the parent too, so of a subagent and its parent only one is
    /// asked to count. The other rechecks the call if its earlier verdict may be out of date.
    fn remaining_sessions(
        &self,
        decider: &SessionHandle,
        answer: &SessionAnswer,
        review_mode: Review,
    ) -> Vec<(&'a SessionHandle, Review)> {
        let uncounted = match self.sessions.parent() {
            Some(parent) if ptr::eq(parent, decider) => Some(&self.sessions.main),
            parent => parent,
        };

        let mut remaining = Vec::new();
        let is_out_of_date = answer.has_waited || answer.response.args.is_some();
        if is_out_of_date && let Some(session) = uncounted {
            remaining.push((session, Review::Recheck));
        }

        // A call that will not run is counted nowhere.
        if review_mode == Review::Recheck {
            return remaining;
        }
        for session in self.sessions.all() {
            let is_uncounted = uncounted.is_some_and(|uncounted| ptr::eq(uncounted, session));
            if !is_uncounted && !ptr::eq(session, decider) {
                // This mode counts a call that gets `review`, and keeps it out of a second inbox.
                remaining.push((session, Review::Host));
            }
        }
        remaining
    }

    /// Judges the call in `session` without counting it.
    fn recheck(&self, session: &SessionHandle, call: &Call) -> Result<GateResponse, Error> {
        let call = Call { review: Review::Recheck, ..call.clone() };
        Ok(self.ask(session, call)?.response)
    }

    /// Puts the call to `session`, and waits for a final answer until the deadline.
    fn ask(&self, session: &SessionHandle, mut call: Call) -> Result<SessionAnswer, Error> {
        let client =
            if self.event.is_local() { &session.client } else { &session.client.without_disk() };
        call.expires_ms = (self.time_left() + INBOX_EXPIRY_MARGIN).as_millis().try_into().ok();

        let mut pending = PendingCall::new(call);
        let response = pending.poll(client)?;
        if !response.waiting {
            return Ok(SessionAnswer { response, has_waited: false });
        }

        let response = pending.wait(client, self.time_left())?;
        if response.waiting {
            // The host is about to be told no, so a later approval would be for nothing.
            pending.withdraw(client)?;
        }
        Ok(SessionAnswer { response, has_waited: true })
    }

    fn time_left(&self) -> Duration {
        self.options.deadline.saturating_duration_since(Instant::now())
    }

    /// The arguments that the host will really use. Gemini merges an approver's arguments into the
    /// model's, so any that the approver left out stay.
    fn arguments_as_run(&self, original: &Json, edited: &Json) -> Json {
        if self.event.host == Host::Gemini
            && let Value::Object(mut merged) = original.value()
            && let Value::Object(edited) = edited.value()
        {
            merged.extend(edited);
            return Value::Object(merged).into();
        }
        edited.clone()
    }
}

fn deny(response: &GateResponse) -> HookDecision {
    let advice = if !response.waiting {
        ""
    } else if response.ruling.verdict == Verdict::Review {
        ". It needs an approval in `opgate inbox`, and none came in time"
    } else {
        ". It waited as long as it could, and may be tried again"
    };
    HookDecision::Deny(wording::refusal(&response.ruling) + advice)
}
