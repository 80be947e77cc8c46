//! A ruling: the verdict on an op or a call, with everything that explains it.
//!
//! Most rulings come from the session's policy. The plane makes others itself, for what a policy
//! can't know, such as a full inbox or an idempotency key that was used before.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::encoding::is_default;
use super::error::Error;
use super::reason::ReasonCode;
use crate::analysis::check::Remedy;
use crate::base::diagnostic::printable;
use crate::engine::eval::{Decision, Explanation, Request, Session};
use crate::engine::policy::{Policy, ReasonId, Verdict};

/// The verdict on an op or a call, and why. `Display` shows it to a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Ruling {
    /// The verdict: `pass`, `review` or `fail`.
    pub verdict: Verdict,
    /// The reason's code. Every `review` and `fail` has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The name of the rule that decided, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The session's state afterwards, once any trips have fired. An unknown session has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// Whether this is an op that passed and changed nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub noop: bool,
    /// The explanation, which every `review` and `fail` has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<Object>))]
    pub explanation: Option<Box<Explanation>>,
    /// The ops after which a refused op would be accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
}

impl Ruling {
    /// Whether the op or the call goes ahead.
    pub fn passed(&self) -> bool {
        self.verdict == Verdict::Pass
    }

    /// The reason as a built-in code, or `None` if there is no reason or it is the policy's own.
    pub fn code(&self) -> Option<ReasonCode> {
        ReasonCode::parse(self.reason.as_deref()?)
    }

    /// The reason in words. It is empty for a `pass`.
    pub fn message(&self) -> &str {
        self.explanation.as_ref().map_or("", |explanation| &explanation.message)
    }

    /// Whether a clause of the policy gave this refusal. Only then may there be a remedy.
    pub(crate) fn is_by_clause(&self) -> bool {
        self.explanation.as_ref().is_some_and(|explanation| explanation.clause.is_some())
    }

    pub(crate) fn pass() -> Self {
        Self {
            verdict: Verdict::Pass,
            reason: None,
            rule: None,
            state: None,
            noop: false,
            explanation: None,
            remedy: None,
        }
    }

    /// A refusal by the plane, with a built-in reason.
    pub(crate) fn refusal(code: ReasonCode, message: impl Into<String>) -> Self {
        Self::fail(code.as_str().to_owned(), message.into())
    }

    /// A refusal by the plane, with a reason and a message that the policy declares.
    pub(crate) fn declared_refusal(policy: &Policy, reason: ReasonId) -> Self {
        let reason = &policy[reason];
        Self::fail(reason.name.to_string(), reason.message.to_string())
    }

    /// A `fail` with any reason.
    pub(crate) fn fail(reason: String, message: String) -> Self {
        let explanation = Explanation { message, ..Explanation::default() };
        Self {
            verdict: Verdict::Fail,
            reason: Some(reason),
            explanation: Some(Box::new(explanation)),
            ..Self::pass()
        }
    }

    /// The ruling for a policy's decision. `session` must be as it was before the decision.
    pub(crate) fn from_decision(
        policy: &Policy,
        session: &Session,
        request: &Request,
        decision: Decision,
    ) -> Self {
        let verdict = decision.verdict();
        let explanation = match verdict {
            Verdict::Pass => None,
            Verdict::Review | Verdict::Fail => Some(Box::new(policy.explain(session, request))),
        };

        Self {
            verdict,
            reason: decision.reason(policy).map(str::to_owned),
            rule: decision.rule(policy).map(str::to_owned),
            noop: decision.is_noop(),
            explanation,
            ..Self::pass()
        }
    }

    /// Turns a refused command into a `fail`, since the sender of an op or a call always expects a
    /// verdict. Any other error, such as the store's, stays an error.
    pub(crate) fn from_refusal(error: Error) -> Result<Self, Error> {
        match error {
            Error::Refused { reason, message } => Ok(Self::fail(reason, message)),
            other => Err(other),
        }
    }

    /// Turns a `fail` into a refused command, for a command whose reply has no verdict.
    pub(crate) fn into_error(self) -> Error {
        let message = self.message().to_owned();
        Error::Refused { reason: self.reason.unwrap_or_default(), message }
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
            Some(no_remedy) => write!(f, "\n  {no_remedy}"),
            None => Ok(()),
        }
    }
}
