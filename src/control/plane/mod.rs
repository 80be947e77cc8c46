//! The control plane, which decides what each command does to live sessions.
//!
//! [`Plane::execute`] takes one [`Command`] and gives one [`Reply`], working on the rows of one
//! transaction. The plane is pure: it reads no clock and never blocks. A caller who has to wait
//! gets a [`Watch`], which says when to ask again. A command writes nothing until it has succeeded,
//! so any number of commands can share a transaction.
//!
//! # Terms
//!
//! - A *session* is one running agent under one policy. Sessions form trees: a child draws on its
//!   ancestors' budgets, and some ops cascade from a parent to all its descendants.
//! - The *loop* is the program that runs the agent. It asks the *gate* before each tool *call*.
//! - An *op* is a control message to a session, such as `hold` or `terminate`. An accepted op waits
//!   in the session's queue until the loop takes it at a *boundary* between two steps of its work,
//!   and confirms it with a *witness*.
//! - A *trip* is an op that the policy sends by itself when a condition turns true.
//! - A state's *mark* says what the loop does in it: it runs, waits, drains, aborts or has ended.
//! - The *inbox* holds the calls that wait for a person's approval.
//! - A *principal* is whoever gives a command.
//! - Every decision adds a *record* to the log.
//!
//! # Modules
//!
//! Each module imports only from those above it in this table.
//!
//! | Module | Holds |
//! |---|---|
//! | [`limits`], [`time`] | the bounds, and conversions of time |
//! | [`api`] | the requests and replies, which are plain data |
//! | [`rows`], [`items`] | what the plane asks of a store |
//! | [`session`] | one session in memory, and its stored form |
//! | [`log`] | writing, verifying and replaying records |
//! | [`commands`] | the unit of work, and what each command does to it |

mod api;
mod commands;
mod items;
mod limits;
mod log;
mod rows;
mod session;
mod time;

pub use api::call::{ApprovalRequest, Call, GateResponse, Review};
pub use api::checkpoint::Checkpoint;
pub use api::command::{Command, CommandContext, CommandRequest, CommandResponse, Reply, Watch};
pub use api::delivery::{Boundary, Delivery, OpStatus, Witness};
pub(crate) use api::encoding::sha256_hex;
pub use api::error::{Error, StoreError};
pub use api::json::Json;
pub use api::log::{ChainLink, LogFilter, LogHead, LogPage};
pub use api::new_session::NewSession;
pub use api::op::{Op, SendResponse};
pub use api::principal::Principal;
#[cfg(feature = "server")]
pub(crate) use api::principal::Privilege;
pub use api::reason::ReasonCode;
pub use api::record::{Envelope, Lineage, Record, RecordKind, RecordRow};
pub use api::ruling::Ruling;
pub use api::session_policy::SessionPolicy;
pub use api::status::{Budget, Selector, SessionStatus};
pub use api::token::Token;
pub use api::usage::{Measure, Used};
use commands::UnitOfWork;
pub(crate) use log::replay::Replayer;
pub use log::replay::{ChangedDecision, Replay};
pub(crate) use log::verify::LogVerifier;
pub use log::verify::{ChainError, VerifyReport};
pub use rows::{SessionQuery, SessionRow, TransactionRows};
use session::pinned::PolicyCache;

/// Carries out commands. It keeps nothing but compiled policies, so any number of planes may share
/// one store.
#[derive(Debug, Default)]
pub struct Plane {
    policies: PolicyCache,
    store_files: Vec<String>,
}

impl Plane {
    /// Creates a plane for a store that is kept in `store_files`. Those paths join every session's
    /// `own_files`, by which a policy keeps an agent away from its own controls.
    pub fn new(store_files: Vec<String>) -> Self {
        Self { policies: PolicyCache::default(), store_files }
    }

    /// Carries out one command. After [`Error::Store`] the transaction must be rolled back. After
    /// any other error nothing has been written.
    pub fn execute(
        &self,
        rows: &mut dyn TransactionRows,
        request: &CommandRequest,
        context: CommandContext,
    ) -> Result<CommandResponse, Error> {
        let mut work = UnitOfWork::new(&self.policies, &self.store_files, rows, request, context);
        work.authenticate()?;

        let reply = work.dispatch(&request.command)?;
        let watch = work.watch();

        let is_dry_run = matches!(request.command, Command::Broadcast { dry_run: true, .. });
        if !is_dry_run {
            work.write_changes()?;
        }
        Ok(CommandResponse { reply, watch })
    }
}
