//! A verdict, with all that explains it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Error;
use super::live::{LoadedSession, is_default};
use crate::analysis::check::Remedy;
use crate::base::diagnostic::printable;
use crate::engine::eval::{Decision, Explanation, Request, Session};
use crate::engine::policy::{Policy, Verdict};

/// The answer to an op or a call. `Display` shows it to a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Ruling {
    /// `pass`, `review` or `fail`.
    pub verdict: Verdict,
    /// The reason's code. Every `review` and `fail` has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The rule that decided, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The session's state afterwards, trips included. There is none for an unknown session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// Whether it is an op that passed and changed nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub noop: bool,
    /// Why, for every `review` and `fail`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<Object>))]
    pub explanation: Option<Box<Explanation>>,
    /// What would get a refused op accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
}

impl Ruling {
    /// Whether it goes ahead.
    pub fn passed(&self) -> bool {
        self.verdict == Verdict::Pass
    }

    /// The reason as a built-in code, or `None` if there is no reason or it is the policy's own.
    pub fn code(&self) -> Option<super::ReasonCode> {
        super::ReasonCode::parse(self.reason.as_deref()?)
    }

    /// The text of the reason, or nothing for a `pass`.
    pub fn message(&self) -> &str {
        self.explanation.as_ref().map_or("", |explanation| &explanation.message)
    }

    /// Whether it is a refusal that one of the policy's clauses gave, for which there may be a remedy.
    pub(crate) fn is_by_clause(&self) -> bool {
        self.explanation.as_ref().is_some_and(|why| why.clause.is_some())
    }

    pub(super) fn pass() -> Self {
        let (reason, rule, state, explanation, remedy) = (None, None, None, None, None);
        Self { verdict: Verdict::Pass, reason, rule, state, noop: false, explanation, remedy }
    }

    /// A refusal that is the plane's own, and not the policy's.
    pub(super) fn refusal(reason: &str, message: impl Into<String>) -> Self {
        let explanation = Explanation { message: message.into(), ..Explanation::default() };
        Self {
            verdict: Verdict::Fail,
            reason: Some(reason.to_owned()),
            explanation: Some(Box::new(explanation)),
            ..Self::pass()
        }
    }

    /// To an op or a call, a refused command is a verdict like any other.
    pub(super) fn of_error(error: Error) -> Result<Self, Error> {
        match error {
            Error::Refused { reason, message } => Ok(Self::refusal(&reason, message)),
            other => Err(other),
        }
    }

    /// `session` is as it was when `decision` was made.
    pub(super) fn of(
        policy: &Policy,
        session: &Session,
        request: &Request,
        decision: Decision,
    ) -> Self {
        let verdict = decision.verdict();
        Self {
            verdict,
            reason: decision.reason(policy).map(str::to_owned),
            rule: decision.rule(policy).map(str::to_owned),
            noop: decision.is_noop(),
            explanation: (verdict != Verdict::Pass)
                .then(|| Box::new(policy.explain(session, request))),
            ..Self::pass()
        }
    }

    /// The refusal that a session's state gives to what it stands in the way of.
    pub(super) fn of_state(live: &LoadedSession) -> Self {
        let refuses = live.judge().and_then(|(policy, session)| {
            policy[session.state_id()].refuses.map(|reason| &policy[reason])
        });
        match refuses {
            Some(reason) => Self::refusal(&reason.name, reason.message.as_str()),
            None => Self::refusal("NOT_RUNNING", "the session is not running"),
        }
    }

    pub(super) fn of_broken(live: &LoadedSession) -> Self {
        let why = live.pinned.policy.as_ref().err().and_then(|why| why.lines().next());
        let message = format!(
            "the session's policy no longer compiles, so it can only be stopped: {}",
            why.unwrap_or_default()
        );
        Self::refusal("POLICY_ERROR", message)
    }

    pub(super) fn into_error(self) -> Error {
        Error::refused(self.reason.as_deref().unwrap_or_default(), self.message())
    }
}

impl fmt::Display for Ruling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.verdict)?;
        if let Some(reason) = &self.reason {
            write!(f, " {}", printable(reason))?;
        }
        if let Some(explanation) = &self.explanation {
            write!(f, ": {explanation}")?;
        }
        match &self.remedy {
            Some(remedy @ Remedy::Found { .. }) => {
                write!(f, "\n  after {}, it would pass", printable(&remedy.to_string()))
            }
            Some(other) => write!(f, "\n  {other}"),
            None => Ok(()),
        }
    }
}
