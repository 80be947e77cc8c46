//! Stateless decisions: each request carries its session.

use serde::Serialize;

use super::request::read_request;
use crate::base::value::Text;
use crate::base::value::path::{self, BaseDirs};
use crate::engine::eval::{Request, Session};
use crate::engine::policy::{Policy, Verdict};

/// Answers requests that carry their own `session`, as `opgate decide` does. Keep one for many
/// requests, and it reuses its memory.
///
/// ```
/// let policy = opgate::Policy::built_in("std/control")?;
/// let mut decider = opgate::Decider::new(&policy);
/// let answer = decider.answer(r#"{"op":"resume","role":"operator","session":{"state":"paused"}}"#);
/// assert_eq!((answer.verdict, answer.state), (opgate::Verdict::Pass, "running"));
/// # Ok::<(), opgate::Diagnostics>(())
/// ```
#[derive(Clone, Debug)]
pub struct Decider<'p> {
    policy: &'p Policy,
    /// What a request's `session` is laid over.
    fresh: Session,
    session: Session,
    cwd: Option<Text>,
    home: Option<Text>,
}

/// The answer to a request, by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DecideResponse<'p> {
    /// `pass`, `review` or `fail`.
    pub verdict: Verdict,
    /// The reason for a `review` or a `fail`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'p str>,
    /// The rule that decided, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<&'p str>,
    /// The state after the request, and after the trips that it set off.
    pub state: &'p str,
    /// Whether it is an op that passes and changes nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub noop: bool,
    /// The trips that it set off.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trips: Vec<&'p str>,
}

impl<'p> Decider<'p> {
    /// What a request leaves out of its `session` is as in a new one.
    pub fn new(policy: &'p Policy) -> Self {
        let fresh = policy.session();
        Self { policy, session: fresh.clone(), fresh, cwd: None, home: None }
    }

    /// Gives the absolute folders that stand in where a request has no `cwd` or `home`, and what
    /// the policy reads as `own_files`.
    #[must_use]
    pub fn located(
        mut self,
        cwd: Option<&str>,
        home: Option<&str>,
        own_files: Vec<String>,
    ) -> Self {
        self.fresh.identify(crate::engine::eval::Identity { own_files, ..self.fresh.identity() });
        let absolute = |folder: &str| path::resolve(folder, BaseDirs::default()).ok();
        Self { cwd: cwd.and_then(absolute), home: home.and_then(absolute), ..self }
    }

    /// Reads one request and answers it. Text that is no request is refused as `MALFORMED`.
    #[inline]
    pub fn answer(&mut self, json: impl AsRef<[u8]>) -> DecideResponse<'p> {
        let request = self.read(json.as_ref());
        self.apply(&request)
    }

    /// Reads one request. [`Decider::session`] is then the session that it carries.
    pub fn read(&mut self, json: &[u8]) -> Request {
        self.session.reset_to(&self.fresh);
        let defaults = BaseDirs { cwd: self.cwd.as_deref(), home: self.home.as_deref() };
        read_request(self.policy, json, defaults, Some(&mut self.session))
    }

    /// The session of the last request: as it was given until it is applied, and then as it became.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Answers the request that was read last.
    #[inline]
    pub fn apply(&mut self, request: &Request) -> DecideResponse<'p> {
        let policy = self.policy;
        let applied = policy.apply(&mut self.session, request);
        DecideResponse {
            verdict: applied.decision.verdict(),
            reason: applied.decision.reason(policy),
            rule: applied.decision.rule(policy),
            state: self.session.state(policy),
            noop: applied.decision.is_noop(),
            trips: applied.trips.iter().map(|fired| fired.name(policy)).collect(),
        }
    }
}
