//! The answer to a request with its names spelt out, so that it can be read without the policy.

use serde::Serialize;

use super::apply::Applied;
use super::request::Request;
use super::session::Session;
use crate::engine::policy::{Policy, Verdict};

/// The answer to a request, by name. It serialises as `opgate decide` prints it.
///
/// By default the names are owned, so the answer may outlive its policy or go to another thread.
/// [`Decider`](crate::Decider) borrows them from the policy, with `Name = &str`.
///
/// ```
/// use opgate::{NamedDecision, Policy, Verdict};
///
/// let answer: NamedDecision = {
///     let policy = Policy::built_in("std/control")?;
///     let hold = policy.op("hold").role("operator").build();
///     policy.apply_named(&mut policy.session(), &hold)
/// };
/// assert_eq!(answer.verdict, Verdict::Pass);
/// assert_eq!(serde_json::to_string(&answer)?, r#"{"verdict":"pass","state":"paused"}"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct NamedDecision<Name = String> {
    /// `pass`, `review` or `fail`.
    pub verdict: Verdict,
    /// The reason for a `review` or a `fail`. A call that passed by approval keeps the reason for
    /// its review.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Name>,
    /// The rule that decided, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Name>,
    /// The state after the request, and after the trips that it set off. It is empty if the session
    /// belongs to another policy.
    pub state: Name,
    /// Whether the request is an op that passes and changes nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub noop: bool,
    /// The trips that the request set off, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trips: Vec<Name>,
}

impl Policy {
    /// The answer that [`Policy::apply_named`] would give, without changing the session.
    ///
    /// This works on a copy of the session, to find the trips. Where speed matters, use
    /// [`Policy::decide`].
    ///
    /// ```
    /// let policy = opgate::Policy::built_in("std/control")?;
    /// let session = policy.session();
    /// let answer = policy.decide_named(&session, &policy.op("hold").role("agent").build());
    /// assert_eq!(answer.reason.as_deref(), Some("NOT_PERMITTED"));
    /// # Ok::<(), opgate::Diagnostics>(())
    /// ```
    #[must_use]
    pub fn decide_named(&self, session: &Session, request: &Request) -> NamedDecision {
        self.apply_named(&mut session.clone(), request)
    }

    /// Like [`Policy::apply`], with an answer that owns its names.
    #[must_use]
    pub fn apply_named(&self, session: &mut Session, request: &Request) -> NamedDecision {
        let applied = self.apply(session, request);
        NamedDecision::new(self, session, &applied).into_owned()
    }

    /// Like [`Policy::apply_approved`], with an answer that owns its names.
    #[must_use]
    pub fn apply_approved_named(&self, session: &mut Session, request: &Request) -> NamedDecision {
        let applied = self.apply_approved(session, request);
        NamedDecision::new(self, session, &applied).into_owned()
    }
}

impl<'p> NamedDecision<&'p str> {
    /// Looks up the names in `applied`. `session` is the session after the request.
    #[inline]
    pub(crate) fn new(policy: &'p Policy, session: &Session, applied: &Applied) -> Self {
        let decision = applied.decision;
        Self {
            verdict: decision.verdict(),
            reason: decision.reason(policy),
            rule: decision.rule(policy),
            state: session.state(policy),
            noop: decision.is_noop(),
            trips: applied.trips.iter().map(|trip| trip.name(policy)).collect(),
        }
    }

    /// Copies the names, so that the answer no longer borrows from the policy.
    pub fn into_owned(self) -> NamedDecision {
        NamedDecision {
            verdict: self.verdict,
            reason: self.reason.map(str::to_owned),
            rule: self.rule.map(str::to_owned),
            state: self.state.to_owned(),
            noop: self.noop,
            trips: self.trips.into_iter().map(str::to_owned).collect(),
        }
    }
}
