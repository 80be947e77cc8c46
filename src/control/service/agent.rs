//! The loop's side of one session.

use std::time::Duration;

use super::{
    Boundary, Call, Checkpoint, Command, Error, GateResponse, Json, Measure, NewSession, Op,
    Principal, Reply, SendResponse, Service, SessionStatus, Used, Witness, reply,
};
use crate::engine::policy::Landing;

/// What an agent's runtime calls, for one session. It keeps no state, so a loop that has crashed
/// just makes another and goes on.
#[derive(Clone)]
pub struct Loop {
    service: Service,
    session: String,
    supervisor: bool,
}

impl Loop {
    pub(super) fn new(service: Service, session: &str) -> Self {
        Self { service, session: session.to_owned(), supervisor: false }
    }

    /// The same loop, making its calls under another name or role.
    #[must_use]
    pub fn acting_as(&self, by: Principal) -> Self {
        Self { service: self.service.acting_as(by), ..self.clone() }
    }

    /// The supervisor of a supervised session, which alone can witness an abort and end it.
    #[must_use]
    pub fn supervisor(&self) -> Self {
        Self { supervisor: true, ..self.clone() }
    }

    /// The session's id.
    pub fn id(&self) -> &str {
        &self.session
    }

    /// The plane, as this loop's principal reaches it.
    pub fn service(&self) -> &Service {
        &self.service
    }

    /// Says that a loop runs the session, and what it will count besides what its host does.
    pub fn attach(&self, measures: &[Measure]) -> Result<SessionStatus, Error> {
        let command =
            Command::Attach { session: self.session.clone(), measures: measures.to_vec() };
        reply!(Status, self.service.now(command)).map(|status| *status)
    }

    /// The checkpoint that the session was forked from.
    pub fn inherited(&self) -> Result<Option<Checkpoint>, Error> {
        reply!(
            Checkpoint,
            self.service.now(Command::Checkpoint { session: self.session.clone(), id: None })
        )
    }

    /// Asks whether a call may go ahead, and waits up to `patience` while it is held, throttled or
    /// in the inbox. A call that is then still in the inbox stays there, and the answer is `review`.
    pub fn gate(&self, call: Call, patience: Duration) -> Result<GateResponse, Error> {
        reply!(Gated, self.service.execute(self.gating(call), patience)).map(|gated| *gated)
    }

    /// As [`Loop::gate`], for a host that waits in its own way. While the answer is `waiting`,
    /// nothing is refused on record: ask again, with the answer's `call` as the call's `id`.
    pub fn poll(&self, call: Call) -> Result<GateResponse, Error> {
        let Service { transport, by } = &self.service;
        reply!(Gated, transport.poll(by, self.gating(call))).map(|gated| *gated)
    }

    fn gating(&self, call: Call) -> Command {
        Command::Gate { session: self.session.clone(), call: Box::new(call) }
    }

    /// Takes a call out of the inbox.
    pub fn withdraw(&self, call: &str) -> Result<(), Error> {
        self.tell(Command::Withdraw { session: self.session.clone(), call: call.to_owned() })
    }

    /// Adds to what the session and its ancestors have used.
    pub fn report(&self, used: Used) -> Result<(), Error> {
        self.tell(Command::Report { session: self.session.clone(), used })
    }

    /// Takes the ops that land `at` this point or sooner. A loop between turns with nothing in
    /// flight is at [`Landing::Quiesce`].
    ///
    /// With no op to take, it waits up to `patience` while the session is on hold. At
    /// [`Landing::Immediate`] it waits in any state, so that a thread can listen for an abort.
    pub fn boundary(&self, at: Landing, patience: Duration) -> Result<Boundary, Error> {
        let command = Command::Boundary { session: self.session.clone(), at };
        reply!(Boundary, self.service.execute(command, patience))
    }

    /// Says that the loop has done what an op asks. Saying so twice does no harm.
    pub fn witness(&self, op: &str) -> Result<(), Error> {
        self.testify(op, Witness::default())
    }

    /// As [`Loop::witness`], with something to show. For a checkpoint, that is the loop's state.
    pub fn witness_with(&self, op: &str, evidence: impl Into<Json>) -> Result<(), Error> {
        self.testify(op, Witness { evidence: Some(evidence.into()), ..Witness::default() })
    }

    /// Says that the loop can't do what an op asks, which then ends as `undelivered`.
    pub fn decline(&self, op: &str, why: &str) -> Result<(), Error> {
        self.testify(op, Witness { declined: Some(why.to_owned()), ..Witness::default() })
    }

    fn testify(&self, op: &str, witness: Witness) -> Result<(), Error> {
        let witness = Witness { op: op.to_owned(), supervisor: self.supervisor, ..witness };
        self.tell(Command::Witness { session: self.session.clone(), witness })
    }

    /// Sends the session an op, as the agent.
    pub fn send(&self, op: Op) -> Result<SendResponse, Error> {
        self.service.send(&self.session, op)
    }

    /// Starts a child, and gives its loop.
    pub fn delegate(&self, child: NewSession) -> Result<Self, Error> {
        let child =
            self.service.create(NewSession { parent: Some(self.session.clone()), ..child })?;
        Ok(self.service.agent(&child.session))
    }

    /// Puts something that the runtime saw on record.
    pub fn note(&self, name: &str, data: impl Into<Json>) -> Result<(), Error> {
        self.tell(Command::Note {
            session: self.session.clone(),
            name: name.to_owned(),
            data: data.into(),
        })
    }

    /// Ends the session. The ops that were not witnessed end as `undelivered`. It does nothing to
    /// a session that has ended, or that has a supervisor other than this.
    pub fn finish(&self) -> Result<(), Error> {
        self.tell(Command::Finish { session: self.session.clone(), supervisor: self.supervisor })
    }

    fn tell(&self, command: Command) -> Result<(), Error> {
        self.service.now(command).map(drop)
    }
}
