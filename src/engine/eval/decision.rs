//! The answer to a request.

use crate::engine::policy::{Policy, ReasonId, RuleId, StateId, Verdict};

/// The answer to a request. Its names are read through the policy that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Decision {
    pub(crate) verdict: Verdict,
    pub(crate) reason: Option<ReasonId>,
    pub(crate) cause: DecisionCause,
    /// The state after the request, before any trip.
    pub(crate) state: StateId,
    /// For a call, the place of the part that decided it.
    pub(crate) part: u32,
}

/// What in the policy, or in the request, gave the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum DecisionCause {
    /// The request is no request, names no op, or has faulty arguments.
    Flaw,
    Role,
    Rule(RuleId),
    Default,
    /// The op's cell in this state, or for a call the state's mark.
    State,
    /// A place in the op's `from` clauses.
    Transition(u32),
    Noop,
    /// A place in the op's `refuse … when` clauses.
    Refusal(u32),
    Fault(EvalError),
}

/// Why a policy could not be evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub(crate) enum EvalError {
    #[error("a number is too large, or too fine, to be exact")]
    Overflow,
    #[error("two effects give one var different values")]
    Conflict,
    #[error(
        "a path or pattern starts from `~` or the working folder, and the request gives no `home` or `cwd`"
    )]
    NoBase,
    #[error("a pattern or a domain that the session or the request holds is not valid")]
    BadPattern,
    #[error("the text on the left of `under` is not a bare host")]
    NoHost,
    #[error("nested `any` and `all` walk too many items")]
    TooMuchWork,
    #[error("a value is missing")]
    Undefined,
    #[error("the session or the request was made by another policy")]
    OtherPolicy,
}

impl Decision {
    #[inline]
    pub(crate) fn passed(cause: DecisionCause, state: StateId) -> Self {
        Self { verdict: Verdict::Pass, reason: None, cause, state, part: 0 }
    }

    #[inline]
    pub(crate) fn refused(reason: ReasonId, cause: DecisionCause, state: StateId) -> Self {
        Self { verdict: Verdict::Fail, reason: Some(reason), cause, state, part: 0 }
    }

    pub(crate) fn faulted(fault: EvalError, state: StateId) -> Self {
        Self::refused(ReasonId::POLICY_ERROR, DecisionCause::Fault(fault), state)
    }

    /// `pass`, `review` or `fail`.
    #[inline]
    pub fn verdict(self) -> Verdict {
        self.verdict
    }

    /// Whether it is an op that passes and changes nothing.
    #[inline]
    pub fn is_noop(self) -> bool {
        self.cause == DecisionCause::Noop
    }

    /// The reason's code, such as `NOT_PERMITTED`. Every `review` and `fail` has one.
    pub fn reason(self, policy: &Policy) -> Option<&str> {
        Some(&policy.reasons.get(self.reason?.index())?.name)
    }

    /// The name of the rule that decided, if one did.
    pub fn rule(self, policy: &Policy) -> Option<&str> {
        let DecisionCause::Rule(rule) = self.cause else { return None };
        Some(&policy.rules.get(rule.index())?.name)
    }

    /// The state after the request, before any trip fires.
    pub fn state(self, policy: &Policy) -> &str {
        policy.states.get(self.state.index()).map_or("", |state| &state.name)
    }
}
