//! Live sessions: [`Service`] is the operator's side, and [`Loop`] the agent's.
//!
//! Every method is one [`Command`] over a [`Transport`]. What it changes is on the disk, with its
//! records, before it returns. Those that can wait take a `patience`; with none, they answer at
//! once.

mod agent;
mod local;
#[cfg(feature = "server")]
pub(crate) mod remote;
mod tokens;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use crate::control::plane::{
    ApprovalRequest, Boundary, Call, ChainError, ChainLink, ChangedDecision, Checkpoint, Command,
    CommandContext, CommandRequest, CommandResponse, Delivery, Envelope, Error, GateResponse, Json,
    Lineage, LogFilter, LogHead, LogPage, Measure, NewSession, Op, OpStatus, Plane, Principal,
    Record, RecordKind, RecordRow, Replay, Reply, Review, Ruling, Selector, SendResponse,
    SessionQuery, SessionRow, SessionStatus, Token, TransactionRows, Used, VerifyReport, Watch,
    Witness,
};
use crate::control::plane::{Replayer, Verifier};
pub use crate::control::store::{Store, open as open_store};
use crate::engine::policy::Policy;
pub use agent::Loop;
pub use local::LocalTransport;
pub use rust_decimal::Decimal;
#[cfg(feature = "server")]
pub(crate) use tokens::Secret;

/// Carries commands to a plane, in this process or another.
pub trait Transport: Send + Sync {
    /// Carries out a command, and waits up to `patience` for an answer that is final.
    fn execute(&self, by: &Principal, command: Command, patience: Duration)
    -> Result<Reply, Error>;

    /// Carries out a command at once, for a caller that will ask again if the answer is not final.
    fn poll(&self, by: &Principal, command: Command) -> Result<Reply, Error>;

    /// Runs `work` while no process of this machine is in the middle of changing `session`.
    fn while_locked(&self, session: &str, work: &mut dyn FnMut()) -> Result<(), Error>;
}

/// The control plane, as one principal uses it. Clones share the connection.
#[derive(Clone)]
pub struct Service {
    transport: Arc<dyn Transport>,
    by: Principal,
}

/// What is in a reply of the kind that a command calls for.
macro_rules! reply {
    ($kind:ident, $reply:expr) => {
        match $reply? {
            Reply::$kind(inner) => Ok(inner),
            _ => Err(Error::store("the plane's reply is of the wrong kind".to_owned())),
        }
    };
}
pub(crate) use reply;

impl Service {
    /// Opens a store, making it if need be, and claims the role `operator`. `location` is the path
    /// of a SQLite file, or a `postgres://` URL.
    pub fn open(location: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self::new(Arc::new(LocalTransport::new(open_store(location)?))))
    }

    /// Reaches the server at `url`, as whoever `token` proves. Plain `http` is for loopback only.
    #[cfg(feature = "server")]
    pub fn connect(url: &str, token: &str) -> Result<Self, Error> {
        let remote = remote::Remote::new(url, token)?;
        Ok(Self { by: remote.holder()?, transport: Arc::new(remote) })
    }

    /// A service over any transport, which claims the role `operator`.
    pub fn new(transport: Arc<dyn Transport>) -> Self {
        Self { transport, by: Principal::new("operator", "operator") }
    }

    /// The same plane, for someone else.
    #[must_use]
    pub fn acting_as(&self, by: Principal) -> Self {
        Self { transport: Arc::clone(&self.transport), by }
    }

    /// Who it acts as.
    pub fn principal(&self) -> &Principal {
        &self.by
    }

    /// Carries out any command.
    pub fn execute(&self, command: Command, patience: Duration) -> Result<Reply, Error> {
        self.transport.execute(&self.by, command, patience)
    }

    fn now(&self, command: Command) -> Result<Reply, Error> {
        self.execute(command, Duration::ZERO)
    }

    /// Runs `work` while nobody else holds the session's lock, so that a supervisor can freeze
    /// processes without freezing the store. `work` must not use this service.
    pub fn while_locked(&self, session: &str, mut work: impl FnMut()) -> Result<(), Error> {
        self.transport.while_locked(session, &mut work)
    }

    /// Starts a session. An id that is taken is `SESSION_EXISTS`.
    pub fn create(&self, new: NewSession) -> Result<SessionStatus, Error> {
        reply!(Status, self.now(Command::Create(Box::new(new)))).map(|status| *status)
    }

    /// The loop's side of a session. This reads nothing, so the session may not exist.
    pub fn agent(&self, session: &str) -> Loop {
        Loop::new(self.acting_as(Principal::agent(session)), session)
    }

    /// A session as it is now. An id that nobody created is `UNKNOWN_SESSION`.
    pub fn status(&self, session: &str) -> Result<SessionStatus, Error> {
        self.watch(session, None, Duration::ZERO)
    }

    /// A session, once it has more than the `seen` records of an earlier [`SessionStatus`], or once
    /// `patience` is over. Trips fire on time meanwhile.
    pub fn watch(
        &self,
        session: &str,
        seen: Option<u64>,
        patience: Duration,
    ) -> Result<SessionStatus, Error> {
        let command = Command::Status { session: session.to_owned(), seen };
        reply!(Status, self.execute(command, patience)).map(|status| *status)
    }

    /// The policy that a session began with.
    pub fn policy(&self, session: &str) -> Result<Arc<Policy>, Error> {
        reply!(Policy, self.now(Command::Policy { session: session.to_owned() }))
    }

    /// The selected sessions that have not ended, or `all` of them, by priority and then by age.
    pub fn sessions(&self, selector: Selector, all: bool) -> Result<Vec<SessionStatus>, Error> {
        reply!(Sessions, self.now(Command::List { selector, all }))
    }

    /// Sends an op. Accepted is not applied: [`Service::fate`] waits for that.
    pub fn send(&self, session: &str, op: Op) -> Result<SendResponse, Error> {
        let command = Command::Send { session: session.to_owned(), op: op.clone() };
        let mut sent = *reply!(Sent, self.now(command))?;
        self.advise([&mut sent], &op);
        Ok(sent)
    }

    /// Adds remedies to the first few refusals that the policy gave. One that can't be had is no
    /// cause to withhold the answer.
    fn advise<'a>(&self, answers: impl IntoIterator<Item = &'a mut SendResponse>, op: &Op) {
        const MOST: usize = 10;
        for sent in answers.into_iter().filter(|sent| sent.ruling.is_by_clause()).take(MOST) {
            let command = Command::Remedy { session: sent.session.clone(), op: op.clone() };
            if let Ok(Reply::Remedy(remedy)) = self.now(command) {
                sent.ruling.remedy = remedy;
            }
        }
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
        let mut answers = reply!(Broadcast, self.now(command))?;
        self.advise(&mut answers, &op);
        Ok(answers)
    }

    /// What became of an accepted op, waiting up to `patience` for its witness.
    pub fn fate(&self, session: &str, op: &str, patience: Duration) -> Result<OpStatus, Error> {
        let command = Command::Fate { session: session.to_owned(), op: op.to_owned() };
        reply!(Fate, self.execute(command, patience))
    }

    /// The checkpoint that the op with this id asked for, once it has been taken.
    pub fn checkpoint(&self, session: &str, id: &str) -> Result<Option<Checkpoint>, Error> {
        let command = Command::Checkpoint { session: session.to_owned(), id: Some(id.to_owned()) };
        reply!(Checkpoint, self.now(command))
    }

    /// The calls of the selected sessions that wait for a person, by priority and then by age.
    pub fn inbox(&self, selector: Selector) -> Result<Vec<ApprovalRequest>, Error> {
        reply!(Inbox, self.now(Command::Inbox { selector }))
    }

    /// One page of the log, waiting up to `patience` for a record if there is none.
    pub fn log(&self, filter: LogFilter, patience: Duration) -> Result<LogPage, Error> {
        reply!(Page, self.execute(Command::Log(filter), patience))
    }

    /// Every record that meets `filter`, read a page at a time.
    pub fn records(&self, filter: LogFilter) -> impl Iterator<Item = Result<Record, Error>> {
        let mut next = Some(filter);
        let pages = std::iter::from_fn(move || {
            let filter = next.take()?;
            Some(match self.log(filter.clone(), Duration::ZERO) {
                Ok(page) => {
                    next = page.more.then_some(LogFilter { after: page.cursor, ..filter });
                    page.records.into_iter().map(Ok).collect()
                }
                Err(error) => vec![Err(error)],
            })
        });
        pages.flatten()
    }

    /// The last record of each session, to keep somewhere else for [`Service::verify`].
    pub fn head(&self) -> Result<LogHead, Error> {
        reply!(Head, self.now(Command::Head))
    }

    /// Looks for edited, removed and reordered records. Only against a `saved` head can it find a
    /// log that was cut short or written anew together with its sessions.
    pub fn verify(&self, saved: Option<&LogHead>) -> Result<VerifyReport, Error> {
        let own = self.head()?;
        let (mut verifier, mut after) =
            (Verifier::new(saved.into_iter().chain([&own]).collect()), i64::MIN);
        loop {
            let entries = reply!(Entries, self.now(Command::Entries { after }))?;
            let Some(last) = entries.last() else { return Ok(verifier.finish()) };
            after = last.cursor;
            entries.into_iter().for_each(|entry| verifier.take(entry));
        }
    }

    /// The past decisions, of one session or of all, that `policy` would change.
    pub fn replay(&self, policy: &Policy, session: Option<&str>) -> Result<Replay, Error> {
        let mut replayer = Replayer::new(policy);
        for record in
            self.records(LogFilter { session: session.map(str::to_owned), ..LogFilter::default() })
        {
            replayer.take(&record?);
        }
        Ok(replayer.found)
    }

    /// Erases the payloads of an ended session's records, with its undo notes and checkpoints. The
    /// envelopes stay, and the log still verifies.
    pub fn erase(&self, session: &str) -> Result<(), Error> {
        self.now(Command::Erase { session: session.to_owned() }).map(drop)
    }
}
