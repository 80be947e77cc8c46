//! The answer to a request, in the form that is cheapest to make: a verdict and a few ids.

use crate::engine::policy::{Policy, ReasonId, RuleId, StateId, Verdict};

/// The answer to a request, as a small `Copy` value.
///
/// It holds no names. They are looked up in the policy that gave the answer, and any other policy
/// gives none. For an answer that owns its names, see [`NamedDecision`](crate::NamedDecision).
///
/// ```
/// use opgate::Policy;
///
/// let policy = Policy::compile("a.opg", "rule no-calls: fail on any")?;
/// let decision = policy.decide(&policy.session(), &policy.call("search").build());
/// assert_eq!(decision.rule(&policy), Some("no-calls"));
///
/// let other = Policy::compile("b.opg", "rule all-calls: pass on any")?;
/// assert_eq!(decision.rule(&other), None);
/// # Ok::<(), opgate::Diagnostics>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Decision {
    /// The id of the policy that gave the answer, into whose lists the other ids point.
    pub(super) policy_id: u64,
    pub(crate) verdict: Verdict,
    pub(crate) reason: Option<ReasonId>,
    pub(crate) cause: DecisionCause,
    /// The state after the request, before any trip.
    pub(crate) state: StateId,
    /// For a call, the index of the part that decided it.
    pub(super) part_index: u32,
}

/// What in the policy, or in the request, gave the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum DecisionCause {
    /// The request could not be read, names an unknown op, or has faulty arguments.
    BadRequest,
    /// The request's role is unknown, or may not send the op.
    Role,
    Rule(RuleId),
    /// The policy's `default`, for a part of a call that no rule covers.
    Default,
    /// The state refuses the op, or refuses every call.
    State,
    /// The op's `from` clause with this index accepted it.
    Transition(u32),
    /// The op passes in this state, and changes nothing.
    Noop,
    /// The op's `refuse … when` clause with this index refused it.
    Refusal(u32),
    /// The policy could not be evaluated.
    Error(EvalError),
}

/// Why a policy could not be evaluated. The request is then refused as `POLICY_ERROR`.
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
    /// `pass`, `review` or `fail`.
    #[inline]
    pub fn verdict(self) -> Verdict {
        self.verdict
    }

    /// Whether the request is an op that passes and changes nothing.
    #[inline]
    pub fn is_noop(self) -> bool {
        self.cause == DecisionCause::Noop
    }

    /// The reason's code, such as `NOT_PERMITTED`. Every `review` and `fail` has one.
    ///
    /// This is also `None` if `policy` did not give the answer. So use [`Decision::verdict`], and
    /// not the lack of a reason, to tell whether a request passed.
    pub fn reason(self, policy: &Policy) -> Option<&str> {
        if !self.is_from(policy) {
            return None;
        }
        let reason = policy.reasons.get(self.reason?.index())?;
        Some(&reason.name)
    }

    /// The name of the rule that decided. It is `None` if no rule did, or if `policy` did not give
    /// the answer.
    pub fn rule(self, policy: &Policy) -> Option<&str> {
        match self.cause {
            DecisionCause::Rule(id) if self.is_from(policy) => {
                policy.rules.get(id.index()).map(|rule| rule.name.as_str())
            }
            _ => None,
        }
    }

    /// The name of the state after the request, before any trip fires. It is empty if `policy` did
    /// not give the answer, or did not make the session.
    pub fn state(self, policy: &Policy) -> &str {
        match policy.states.get(self.state.index()) {
            Some(state) if self.is_from(policy) => &state.name,
            _ => "",
        }
    }

    #[inline]
    fn is_from(self, policy: &Policy) -> bool {
        self.policy_id == policy.id
    }

    #[inline]
    pub(super) fn passed(policy: &Policy, cause: DecisionCause, state: StateId) -> Self {
        Self {
            policy_id: policy.id,
            verdict: Verdict::Pass,
            reason: None,
            cause,
            state,
            part_index: 0,
        }
    }

    #[inline]
    pub(super) fn refused(
        policy: &Policy,
        reason: ReasonId,
        cause: DecisionCause,
        state: StateId,
    ) -> Self {
        Self {
            policy_id: policy.id,
            verdict: Verdict::Fail,
            reason: Some(reason),
            cause,
            state,
            part_index: 0,
        }
    }

    pub(super) fn for_error(policy: &Policy, error: EvalError, state: StateId) -> Self {
        Self::refused(policy, ReasonId::POLICY_ERROR, DecisionCause::Error(error), state)
    }

    /// The refusal for a session of another policy, which is in none of this policy's states.
    pub(super) fn for_foreign_session(policy: &Policy) -> Self {
        const NO_STATE: StateId = StateId(u32::MAX);
        Self::for_error(policy, EvalError::OtherPolicy, NO_STATE)
    }
}
