//! The control plane: one [`Command`] in, one [`Reply`] out, over the rows of one transaction.
//!
//! It reads no clock and never blocks. To a caller who must wait it gives a [`Watch`]. A command
//! writes nothing until it has succeeded, so any number of them can share a transaction.

mod accept;
mod available_ops;
mod boundary;
mod broadcast;
mod checkpoint;
mod command;
mod create;
mod error;
mod gate;
mod inbox;
mod json;
mod limits;
mod live;
mod log;
mod ops;
mod pinned;
mod principal;
mod queue;
mod reason;
mod record;
mod redact;
mod replay;
mod rows;
mod ruling;
mod status;
mod token;
mod trips;
mod usage;
mod verify;
mod work;

use jiff::Timestamp;

pub use boundary::{Boundary, Witness};
pub use checkpoint::Checkpoint;
pub use command::{Command, CommandRequest, CommandResponse, Reply, Watch};
pub use create::NewSession;
pub use error::{Error, StoreError};
pub use gate::{Call, GateResponse, Review};
pub use inbox::ApprovalRequest;
pub use json::Json;
pub use log::{LogFilter, LogPage};
pub use ops::{Op, SendResponse};
use pinned::Policies;
pub use principal::Principal;
#[cfg(feature = "server")]
pub(crate) use principal::Privilege;
pub use queue::{Delivery, OpStatus};
pub use reason::ReasonCode;
pub use record::{Envelope, Lineage, Record, RecordKind, RecordRow};
pub(crate) use replay::Replayer;
pub use replay::{ChangedDecision, Replay};
pub use rows::{SessionQuery, SessionRow, TransactionRows};
pub use ruling::Ruling;
pub use status::{Budget, Selector, SessionStatus};
pub use token::Token;
pub use usage::{Measure, Used};
pub(crate) use verify::Verifier;
pub use verify::{ChainError, ChainLink, LogHead, VerifyReport};
use work::UnitOfWork;

/// Carries out commands. It keeps nothing but compiled policies, so any number of planes may share
/// one store.
#[derive(Debug, Default)]
pub struct Plane {
    policies: Policies,
    store_files: Vec<String>,
}

/// What a command needs of the outside world.
#[derive(Clone, Copy, Debug)]
pub struct CommandContext {
    /// The time.
    pub now: Timestamp,
    /// Random bits, drawn afresh for each command. They salt its records and name a new session.
    pub entropy: [u8; 24],
}

impl Plane {
    /// A plane whose sessions count `store_files` among their `own_files`.
    pub fn new(store_files: Vec<String>) -> Self {
        Self { policies: Policies::default(), store_files }
    }

    /// Carries out one order. After [`Error::Store`] the transaction must be rolled back. After any
    /// other error nothing has been written.
    pub fn execute(
        &self,
        rows: &mut dyn TransactionRows,
        order: &CommandRequest,
        moment: CommandContext,
    ) -> Result<CommandResponse, Error> {
        let mut work = UnitOfWork::new(self, rows, order, moment);
        work.authenticate()?;
        let reply = work.dispatch(&order.command)?;
        let watch = work.watch();
        if !matches!(order.command, Command::Broadcast { dry_run: true, .. }) {
            work.flush()?;
        }
        Ok(CommandResponse { reply, watch })
    }
}

impl UnitOfWork<'_> {
    fn dispatch(&mut self, command: &Command) -> Result<Reply, Error> {
        Ok(match command {
            Command::Create(new) => Reply::Status(Box::new(self.create(new)?)),
            Command::Status { session, seen } => {
                Reply::Status(Box::new(self.show(session, *seen)?))
            }
            Command::Policy { session } => Reply::Policy(self.policy_of(session)?),
            Command::List { selector, all } => Reply::Sessions(self.list(selector, *all)?),
            Command::Send { session, op } => Reply::Sent(Box::new(self.send(session, op)?)),
            Command::Broadcast { selector, op, .. } => {
                Reply::Broadcast(self.broadcast(selector, op)?)
            }
            Command::Remedy { session, op } => Reply::Remedy(self.remedy(session, op)?),
            Command::Fate { session, op } => Reply::Fate(self.await_fate(session, op)?),
            Command::Checkpoint { session, id } => {
                Reply::Checkpoint(self.checkpoint(session, id.as_deref())?)
            }
            Command::Inbox { selector } => Reply::Inbox(self.inbox(selector)?),
            Command::Attach { session, measures } => {
                Reply::Status(Box::new(self.attach(session, measures)?))
            }
            Command::Gate { session, call } => Reply::Gated(Box::new(self.gate(session, call)?)),
            Command::Withdraw { session, call } => self.withdraw(session, call)?,
            Command::Report { session, used } => self.report(session, used)?,
            Command::Boundary { session, at } => Reply::Boundary(self.boundary(session, *at)?),
            Command::Witness { session, witness } => self.witness(session, witness)?,
            Command::Note { session, name, data } => self.remark(session, name, data)?,
            Command::Finish { session, supervisor } => self.finish(session, *supervisor)?,
            Command::Log(filter) => Reply::Page(self.log(filter)?),
            Command::Entries { after } => Reply::Entries(self.entries(*after)?),
            Command::Head => Reply::Head(self.head()?),
            Command::Erase { session } => self.erase(session)?,
            Command::MakeToken { token, digest } => self.make_token(token, digest)?,
            Command::IssueToken { session, digest } => self.issue_token(session, digest)?,
            Command::Tokens => Reply::Tokens(self.tokens()?),
            Command::RevokeToken { name } => self.revoke_token(name)?,
            Command::Sweep => Reply::Swept(self.sweep()?),
        })
    }
}
