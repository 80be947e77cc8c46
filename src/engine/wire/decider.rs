//! Stateless decisions, in which each request carries the session that it is judged in.

use super::request::read_request;
use crate::base::value::Text;
use crate::base::value::path::{self, BaseDirs};
use crate::engine::eval::{NamedDecision, Request, Session};
use crate::engine::policy::Policy;

/// Answers JSON requests that carry their own `session`, as `opgate decide` does.
///
/// Nothing is remembered from one request to the next. Keep one `Decider` for many requests all the
/// same, since it reuses its memory.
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
    /// The session that each request starts from, before its `session` key is read.
    initial_session: Session,
    /// The session of the current request.
    session: Session,
    default_cwd: Option<Text>,
    default_home: Option<Text>,
}

/// A [`Decider`]'s answer, which borrows its names from the policy. [`NamedDecision::into_owned`]
/// copies them.
pub type DecideResponse<'p> = NamedDecision<&'p str>;

impl<'p> Decider<'p> {
    /// A decider for `policy`. Whatever a request leaves out of its `session` is as in a new
    /// session.
    pub fn new(policy: &'p Policy) -> Self {
        let initial_session = policy.session();
        Self {
            policy,
            session: initial_session.clone(),
            initial_session,
            default_cwd: None,
            default_home: None,
        }
    }

    /// Sets the folders that are used where a request gives no `cwd` or `home`, and what the policy
    /// reads as `own_files`. A folder that is not absolute is ignored.
    #[must_use]
    pub fn located(
        mut self,
        cwd: Option<&str>,
        home: Option<&str>,
        own_files: Vec<String>,
    ) -> Self {
        let mut identity = self.initial_session.identity();
        identity.own_files = own_files;
        self.initial_session.identify(identity);

        let normalise = |folder: &str| path::to_absolute(folder, BaseDirs::default()).ok();
        self.default_cwd = cwd.and_then(normalise);
        self.default_home = home.and_then(normalise);
        self
    }

    /// Reads one request and answers it. Text that is not a request is refused as `MALFORMED`.
    #[inline]
    pub fn answer(&mut self, json: impl AsRef<[u8]>) -> DecideResponse<'p> {
        let request = self.read(json.as_ref());
        self.apply(&request)
    }

    /// Reads one request without answering it. [`Decider::session`] is then the session that it
    /// carries.
    pub fn read(&mut self, json: &[u8]) -> Request {
        self.session.reset_to(&self.initial_session);

        let default_bases =
            BaseDirs { cwd: self.default_cwd.as_deref(), home: self.default_home.as_deref() };
        read_request(self.policy, json, default_bases, Some(&mut self.session))
    }

    /// The session of the last request that was read, with the request's changes once it has been
    /// applied.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Answers the request that [`Decider::read`] returned last.
    #[inline]
    pub fn apply(&mut self, request: &Request) -> DecideResponse<'p> {
        let applied = self.policy.apply(&mut self.session, request);
        NamedDecision::new(self.policy, &self.session, &applied)
    }
}
