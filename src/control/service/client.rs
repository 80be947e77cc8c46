//! The operator's side of live sessions: connecting, creating and listing sessions, and sending
//! ops.
//!
//! The methods that read the log are in `log.rs`, and those that manage tokens are in `tokens.rs`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::cancellation::CancellationToken;
use super::local::LocalTransport;
#[cfg(feature = "server")]
use super::remote::RemoteTransport;
use super::transport::{Transport, reply};
use crate::control::plane::{
    ApprovalRequest, Checkpoint, Command, Error, NewSession, Op, OpStatus, Principal, Reply,
    Selector, SendResponse, SessionStatus,
};
use crate::control::store;
use crate::engine::policy::Policy;

/// How many refusals of one broadcast get a remedy. Each remedy costs a search of the policy.
const MAX_REMEDIES: usize = 10;

/// A connection to the control plane, acting as one principal. Clones share the connection.
#[derive(Clone)]
pub struct Service {
    transport: Arc<dyn Transport>,
    principal: Principal,
    cancellation: Option<CancellationToken>,
}

impl Service {
    /// Opens a store, creating it if need be, and claims the role `operator`. `location` is the
    /// path of a SQLite file, or a `postgres://` URL.
    pub fn open(location: impl AsRef<Path>) -> Result<Self, Error> {
        let store = store::open(location)?;
        Ok(Self::new(Arc::new(LocalTransport::new(store))))
    }

    /// Connects to the server at `url`, as the holder of `token`. Plain `http` is allowed only for
    /// a loopback address.
    #[cfg(feature = "server")]
    pub fn connect(url: &str, token: &str) -> Result<Self, Error> {
        let transport = RemoteTransport::new(url, token)?;
        let principal = transport.token_holder()?;
        Ok(Self { transport: Arc::new(transport), principal, cancellation: None })
    }

    /// Makes a service over any transport. It claims the role `operator`.
    #[doc(hidden)]
    pub fn new(transport: Arc<dyn Transport>) -> Self {
        Self { transport, principal: Principal::new("operator", "operator"), cancellation: None }
    }

    /// Returns a service on the same connection that acts as another principal.
    #[must_use]
    pub fn acting_as(&self, principal: Principal) -> Self {
        Self {
            transport: Arc::clone(&self.transport),
            principal,
            cancellation: self.cancellation.clone(),
        }
    }

    /// Returns a service whose waits end when `token` is cancelled. The loops and services that
    /// are made from it use the same token.
    #[must_use]
    pub fn with_cancellation(&self, token: &CancellationToken) -> Self {
        Self { cancellation: Some(token.clone()), ..self.clone() }
    }

    /// The principal that this service acts as.
    pub fn principal(&self) -> &Principal {
        &self.principal
    }

    /// Starts a session. An id that is already taken is refused as `SESSION_EXISTS`.
    pub fn create(&self, new_session: NewSession) -> Result<SessionStatus, Error> {
        let command = Command::Create(Box::new(new_session));
        reply!(Status, self.execute_now(command)).map(|status| *status)
    }

    /// Returns a session's current status. An id that nobody created is `UNKNOWN_SESSION`.
    pub fn status(&self, session: &str) -> Result<SessionStatus, Error> {
        self.watch(session, None, Duration::ZERO)
    }

    /// Waits up to `timeout` for a session to change, and returns its status either way.
    ///
    /// `seen_records` is [`SessionStatus::records`] from an earlier status. Every change adds a
    /// record, so the wait ends when there are more. Trips (the policy's automatic ops) fire on
    /// time during the wait.
    pub fn watch(
        &self,
        session: &str,
        seen_records: Option<u64>,
        timeout: Duration,
    ) -> Result<SessionStatus, Error> {
        let command = Command::Status { session: session.to_owned(), seen: seen_records };
        reply!(Status, self.execute(command, timeout)).map(|status| *status)
    }

    /// Returns the policy that a session began with, and keeps for its whole life.
    pub fn policy(&self, session: &str) -> Result<Arc<Policy>, Error> {
        reply!(Policy, self.execute_now(Command::Policy { session: session.to_owned() }))
    }

    /// Lists the selected sessions, by priority and then by age.
    pub fn sessions(
        &self,
        selector: Selector,
        include_ended: bool,
    ) -> Result<Vec<SessionStatus>, Error> {
        reply!(Sessions, self.execute_now(Command::List { selector, all: include_ended }))
    }

    /// Sends an op. An accepted op has changed the session, but the agent may not have acted on it
    /// yet. [`Service::op_status`] waits for that.
    pub fn send(&self, session: &str, op: Op) -> Result<SendResponse, Error> {
        let command = Command::Send { session: session.to_owned(), op: op.clone() };
        let mut response = *reply!(Sent, self.execute_now(command))?;

        self.add_remedies(std::slice::from_mut(&mut response), &op);
        Ok(response)
    }

    /// Sends an op to each selected session that has not ended, in one transaction. An empty
    /// selector is refused. A `dry_run` gives the same answers and changes nothing.
    pub fn broadcast(
        &self,
        selector: Selector,
        op: Op,
        dry_run: bool,
    ) -> Result<Vec<SendResponse>, Error> {
        let command = Command::Broadcast { selector, op: op.clone(), dry_run };
        let mut responses = reply!(Broadcast, self.execute_now(command))?;

        self.add_remedies(&mut responses, &op);
        Ok(responses)
    }

    /// Adds a remedy (the ops after which `op` would pass) to the first few refusals that came
    /// from the policy. A remedy is only advice, so a failure to get one is ignored.
    fn add_remedies(&self, responses: &mut [SendResponse], op: &Op) {
        let refusals = responses.iter_mut().filter(|response| response.ruling.is_by_clause());
        for refusal in refusals.take(MAX_REMEDIES) {
            let command = Command::Remedy { session: refusal.session.clone(), op: op.clone() };
            if let Ok(Reply::Remedy(remedy)) = self.execute_now(command) {
                refusal.ruling.remedy = remedy;
            }
        }
    }

    /// Returns what has become of an accepted op, waiting up to `timeout` for the loop's witness.
    pub fn op_status(
        &self,
        session: &str,
        op_id: &str,
        timeout: Duration,
    ) -> Result<OpStatus, Error> {
        let command = Command::OpStatus { session: session.to_owned(), op: op_id.to_owned() };
        reply!(OpStatus, self.execute(command, timeout))
    }

    /// Returns the checkpoint that an op asked for, if the loop has taken it.
    pub fn checkpoint(&self, session: &str, op_id: &str) -> Result<Option<Checkpoint>, Error> {
        let id = Some(op_id.to_owned());
        let command = Command::Checkpoint { session: session.to_owned(), id };
        reply!(Checkpoint, self.execute_now(command))
    }

    /// Lists the calls of the selected sessions that wait for a person's approval, by priority and
    /// then by age.
    pub fn inbox(&self, selector: Selector) -> Result<Vec<ApprovalRequest>, Error> {
        reply!(Inbox, self.execute_now(Command::Inbox { selector }))
    }

    /// Runs `work` while no other process holds the session's lock. A supervisor suspends an
    /// agent's processes inside `work`, so that it never suspends one in the middle of a write.
    /// `work` must not use this service.
    pub fn while_locked(&self, session: &str, mut work: impl FnMut()) -> Result<(), Error> {
        self.transport.while_locked(session, &mut work)
    }

    /// Carries out any command, and waits up to `timeout` for a final answer.
    #[doc(hidden)]
    pub fn execute(&self, command: Command, timeout: Duration) -> Result<Reply, Error> {
        // Only a wait can be cancelled, so a command without a timeout ignores the token.
        let cancellation = if timeout.is_zero() { None } else { self.cancellation.as_ref() };
        self.transport.execute(&self.principal, command, timeout, cancellation)
    }

    /// Carries out a command without waiting. The answer counts as final.
    pub(super) fn execute_now(&self, command: Command) -> Result<Reply, Error> {
        self.execute(command, Duration::ZERO)
    }

    /// Carries out a command without waiting, for a caller that will ask again.
    pub(super) fn poll(&self, command: Command) -> Result<Reply, Error> {
        self.transport.poll(&self.principal, command)
    }

    pub(super) fn is_cancellable(&self) -> bool {
        self.cancellation.is_some()
    }

    /// Returns [`Error::Cancelled`] if this service has a token that has been cancelled.
    pub(super) fn check_cancellation(&self) -> Result<(), Error> {
        self.cancellation.as_ref().map_or(Ok(()), CancellationToken::check)
    }
}
