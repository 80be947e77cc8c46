//! The agent's side of one session.
//!
//! An agent's runtime is a loop: the model takes a turn, makes some tool calls, and goes round
//! again. Under opgate it asks [`Loop::gate`] before each call, and it takes the ops that were sent
//! to it at each [`Loop::boundary`]. `examples/agent_loop.rs` shows a whole loop.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::cancellation::CancellationToken;
use super::client::Service;
use super::transport::reply;
use crate::control::plane::{
    Boundary, Checkpoint, Command, Error, Json, Measure, NewSession, Op, Principal, Reply,
    SendResponse, SessionStatus, Used, Witness,
};
use crate::engine::policy::{Landing, Policy};

/// What an agent's runtime calls, for one session.
///
/// All of the session's state is in the store, so a runtime that has crashed just makes another
/// `Loop` and goes on. A `Loop` and its clones remember only the session's policy, which is a
/// reason to keep one for as long as the session runs.
#[derive(Clone)]
pub struct Loop {
    service: Service,
    session: String,
    is_supervisor: bool,
    /// Whether the paths in calls are paths on this machine's disk.
    pub(super) reads_disk: bool,
    /// The session's policy, once it has been fetched. It never changes.
    policy: Arc<OnceLock<Arc<Policy>>>,
}

impl Service {
    /// Returns the agent's side of a session. This reads nothing, so the session may not exist.
    pub fn agent(&self, session: &str) -> Loop {
        Loop {
            service: self.acting_as(Principal::agent(session)),
            session: session.to_owned(),
            is_supervisor: false,
            reads_disk: true,
            policy: Arc::default(),
        }
    }
}

impl Loop {
    /// Returns a loop for the same session that makes its calls under another name or role.
    #[must_use]
    pub fn acting_as(&self, principal: Principal) -> Self {
        Self { service: self.service.acting_as(principal), ..self.clone() }
    }

    /// Returns a loop that acts as the supervisor of the session's processes. In a supervised
    /// session, only the supervisor can witness an abort or end the session.
    #[must_use]
    pub fn supervisor(&self) -> Self {
        Self { is_supervisor: true, ..self.clone() }
    }

    /// Returns a loop whose waits end when `token` is cancelled.
    #[must_use]
    pub fn with_cancellation(&self, token: &CancellationToken) -> Self {
        Self { service: self.service.with_cancellation(token), ..self.clone() }
    }

    /// Returns a loop that never looks at this machine's disk, for an agent whose tools run
    /// elsewhere. Its calls are judged by their paths as written, and by their own snapshots.
    #[must_use]
    pub fn without_disk(&self) -> Self {
        Self { reads_disk: false, ..self.clone() }
    }

    /// The session's id.
    pub fn id(&self) -> &str {
        &self.session
    }

    /// The connection to the control plane, acting as this loop's principal.
    pub fn service(&self) -> &Service {
        &self.service
    }

    /// Returns the session's current status.
    pub fn status(&self) -> Result<SessionStatus, Error> {
        self.service.status(&self.session)
    }

    /// Returns the session's policy. It is fetched only once, because a server sends it as source
    /// text that has to be compiled.
    pub fn policy(&self) -> Result<&Arc<Policy>, Error> {
        if let Some(policy) = self.policy.get() {
            return Ok(policy);
        }
        let policy = self.service.policy(&self.session)?;
        Ok(self.policy.get_or_init(|| policy))
    }

    /// Announces that a loop runs the session. `measures` are what the loop will count, in
    /// addition to those that the session was created with.
    pub fn attach(&self, measures: &[Measure]) -> Result<SessionStatus, Error> {
        let session = self.session.clone();
        let command = Command::Attach { session, measures: measures.to_vec() };
        reply!(Status, self.service.execute_now(command)).map(|status| *status)
    }

    /// Returns the checkpoint that the session was forked from, if it is a fork.
    pub fn inherited(&self) -> Result<Option<Checkpoint>, Error> {
        let command = Command::Checkpoint { session: self.session.clone(), id: None };
        reply!(Checkpoint, self.service.execute_now(command))
    }

    /// Takes a call out of the inbox, where it waits for a person's approval.
    pub fn withdraw(&self, call_id: &str) -> Result<(), Error> {
        self.submit(Command::Withdraw { session: self.session.clone(), call: call_id.to_owned() })
    }

    /// Adds to what the session and its ancestors have used of their budgets.
    pub fn report(&self, used: Used) -> Result<(), Error> {
        self.submit(Command::Report { session: self.session.clone(), used })
    }

    /// Takes the ops that land (take effect) `at` this point of the loop or sooner. A loop that is
    /// between turns, with no call in flight, is at [`Landing::Quiesce`].
    ///
    /// With no op to take, it waits up to `timeout` while the session is on hold. At
    /// [`Landing::Immediate`] it waits in any state, so that a thread can listen for an abort.
    pub fn boundary(&self, at: Landing, timeout: Duration) -> Result<Boundary, Error> {
        let command = Command::Boundary { session: self.session.clone(), at };
        reply!(Boundary, self.service.execute(command, timeout))
    }

    /// Confirms that the loop has done what an op asks. Confirming twice does no harm.
    pub fn witness(&self, op_id: &str) -> Result<(), Error> {
        self.acknowledge(op_id, Witness::default())
    }

    /// Does the same as [`Loop::witness`], and puts `evidence` on record. For a checkpoint, the
    /// evidence is the loop's own state.
    pub fn witness_with(&self, op_id: &str, evidence: impl Into<Json>) -> Result<(), Error> {
        self.acknowledge(op_id, Witness { evidence: Some(evidence.into()), ..Witness::default() })
    }

    /// Says that the loop can't do what an op asks. The op then ends as `undelivered`.
    pub fn decline(&self, op_id: &str, reason: &str) -> Result<(), Error> {
        self.acknowledge(op_id, Witness { declined: Some(reason.to_owned()), ..Witness::default() })
    }

    fn acknowledge(&self, op_id: &str, witness: Witness) -> Result<(), Error> {
        let witness = Witness { op: op_id.to_owned(), supervisor: self.is_supervisor, ..witness };
        self.submit(Command::Witness { session: self.session.clone(), witness })
    }

    /// Sends the session an op, as its own agent.
    pub fn send(&self, op: Op) -> Result<SendResponse, Error> {
        self.service.send(&self.session, op)
    }

    /// Starts a child session, and returns the child's loop.
    pub fn delegate(&self, child: NewSession) -> Result<Self, Error> {
        let child = NewSession { parent: Some(self.session.clone()), ..child };
        let status = self.service.create(child)?;
        Ok(Self { reads_disk: self.reads_disk, ..self.service.agent(&status.session) })
    }

    /// Puts something that the runtime observed in the session's log.
    pub fn note(&self, name: &str, data: impl Into<Json>) -> Result<(), Error> {
        let session = self.session.clone();
        self.submit(Command::Note { session, name: name.to_owned(), data: data.into() })
    }

    /// Ends the session. The ops that were not witnessed end as `undelivered`.
    ///
    /// It does nothing if the session has already ended, or if the session is supervised and this
    /// loop is not its [supervisor](Loop::supervisor).
    pub fn finish(&self) -> Result<(), Error> {
        let session = self.session.clone();
        self.submit(Command::Finish { session, supervisor: self.is_supervisor })
    }

    /// Carries out a command whose reply holds nothing.
    fn submit(&self, command: Command) -> Result<(), Error> {
        self.service.execute_now(command)?;
        Ok(())
    }
}
