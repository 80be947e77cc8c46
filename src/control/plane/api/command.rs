//! Every command that the plane takes, and every reply that it gives.
//!
//! Some commands *wait*, such as a call that needs a person's approval. The plane never blocks, so
//! it answers such a command as things stand and adds a [`Watch`]. The caller waits for the watch,
//! and then sends the command again.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::call::{ApprovalRequest, Call, GateResponse};
use super::checkpoint::Checkpoint;
use super::delivery::{Boundary, OpStatus, Witness};
use super::encoding::policy_as_bundle;
use super::json::Json;
use super::log::{LogFilter, LogHead, LogPage};
use super::new_session::NewSession;
use super::op::{Op, SendResponse};
use super::principal::{ENGINE, Principal};
use super::record::RecordRow;
use super::status::{Selector, SessionStatus};
use super::token::Token;
use super::usage::{Measure, Used};
use crate::analysis::check::Remedy;
use crate::engine::policy::{Landing, Policy};

/// One request to the plane. The methods of `Service` and `Loop` describe each in full.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are the arguments of documented methods")]
pub enum Command {
    /// Start a session.
    Create(Box<NewSession>),
    /// Show a session. This waits while the session has exactly `seen` records.
    Status { session: String, seen: Option<u64> },
    /// Give the policy that a session was started with.
    Policy { session: String },
    /// Show the selected sessions that have not ended, or `all` of the selected ones.
    List { selector: Selector, all: bool },
    /// Send an op.
    Send { session: String, op: Op },
    /// Send an op to each selected session.
    Broadcast { selector: Selector, op: Op, dry_run: bool },
    /// Find the ops after which a refused op would pass.
    Remedy { session: String, op: Op },
    /// Say what became of an accepted op. This waits while the op is in the session's queue.
    #[serde(rename = "fate")]
    OpStatus { session: String, op: String },
    /// Give a checkpoint, or without an `id` the one that the session was forked from.
    Checkpoint { session: String, id: Option<String> },
    /// Show the calls that wait for a person.
    Inbox { selector: Selector },
    /// Say that a loop now runs the session, and what that loop counts.
    Attach { session: String, measures: Vec<Measure> },
    /// Judge a call. This waits for an approval, or for the end of a hold or a throttle.
    Gate { session: String, call: Box<Call> },
    /// Take a call out of the inbox.
    Withdraw { session: String, call: String },
    /// Add to what the session has used.
    Report { session: String, used: Used },
    /// Take the ops that land at this point. This waits while the loop has nothing to do.
    Boundary { session: String, at: Landing },
    /// Say what the loop did with an op.
    Witness { session: String, witness: Witness },
    /// Put something that the loop saw on record.
    Note { session: String, name: String, data: Json },
    /// End the session. `supervisor` claims that the session's supervisor says so.
    Finish { session: String, supervisor: bool },
    /// Read a page of the log. This waits while there is nothing new.
    Log(LogFilter),
    /// Read a page of the log exactly as it is stored, in order to verify it.
    #[serde(rename = "entries")]
    RecordRows { after: i64 },
    /// Give the number and the hash of each session's last record.
    Head,
    /// Erase the payloads of an ended session's records.
    Erase { session: String },
    /// Store a named token, under the digest of its secret.
    MakeToken { token: Box<Token>, digest: String },
    /// Store a token for a session's agent, which is revoked together with the principal's token.
    IssueToken { session: String, digest: String },
    /// Show the named tokens.
    Tokens,
    /// Revoke a named token, and all the tokens that were issued with it.
    RevokeToken { name: String },
    /// Fire the trips, and expire the calls in the inbox, whose time has come.
    Sweep,
}

/// The answer to a [`Command`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reply {
    /// The answer to a command that has no result.
    Done,
    /// The answer to `Create`, `Status` and `Attach`.
    Status(Box<SessionStatus>),
    /// The answer to `Policy`. In JSON, a policy is its source files.
    Policy(#[serde(with = "policy_as_bundle")] Arc<Policy>),
    /// The answer to `List`.
    Sessions(Vec<SessionStatus>),
    /// The answer to `Send`.
    Sent(Box<SendResponse>),
    /// The answer to `Broadcast`, with one response for each session.
    Broadcast(Vec<SendResponse>),
    /// The answer to `Remedy`.
    Remedy(Option<Remedy>),
    /// What became of an accepted op.
    #[serde(rename = "fate")]
    OpStatus(OpStatus),
    /// The answer to `Checkpoint`.
    Checkpoint(Option<Checkpoint>),
    /// The answer to `Inbox`.
    Inbox(Vec<ApprovalRequest>),
    /// The answer to `Gate`.
    Gated(Box<GateResponse>),
    /// The answer to `Boundary`.
    Boundary(Boundary),
    /// The answer to `Log`.
    Page(LogPage),
    /// A page of the log exactly as it is stored.
    #[serde(rename = "entries")]
    RecordRows(Vec<RecordRow>),
    /// The answer to `Head`.
    Head(LogHead),
    /// The answer to `Tokens`.
    Tokens(Vec<Token>),
    /// The answer to `Sweep`, which says whether more sessions may be due.
    Swept(bool),
}

/// A command, and who gives it.
#[derive(Clone, Debug)]
pub struct CommandRequest {
    /// The principal who gives the command.
    pub by: Principal,
    /// What is asked.
    pub command: Command,
    /// Whether the caller will wait and ask again. If not, the reply is final, and a call that
    /// would have waited for the end of a hold or a throttle is refused on record.
    pub can_wait: bool,
}

/// What a command needs from the outside world, since the plane is pure.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CommandContext {
    /// The current time.
    pub now: Timestamp,
    /// Random bits, drawn afresh for each command. They salt its records and name a new session.
    pub entropy: [u8; 24],
}

/// The result of a [`CommandRequest`].
#[derive(Clone, Debug)]
pub struct CommandResponse {
    /// The answer as things stand.
    pub reply: Reply,
    /// When to ask again, if the answer is not final and the caller can wait.
    pub watch: Option<Watch>,
}

/// What a waiting caller waits for. Every change that matters to a waiter adds a record, so the
/// wait is always for a new record or for a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    /// The session whose records are watched, or `None` for the whole log.
    pub session: Option<String>,
    /// How many records the session has now. For the whole log, this is the last cursor.
    pub seen: i64,
    /// When to ask again even if nothing is recorded.
    pub until: Option<Timestamp>,
}

impl CommandRequest {
    /// A request whose caller does not wait.
    pub fn new(by: Principal, command: Command) -> Self {
        Self { by, command, can_wait: false }
    }

    /// The engine's own request to fire the trips and expire the calls that are due.
    pub(crate) fn sweep() -> Self {
        Self::new(Principal::new(ENGINE, ENGINE), Command::Sweep)
    }
}

impl CommandContext {
    /// The context of a command that is carried out at `now`.
    pub fn new(now: Timestamp, entropy: [u8; 24]) -> Self {
        Self { now, entropy }
    }
}

impl Command {
    /// The one session whose records the command may wait for, if there is one.
    #[cfg(feature = "server")]
    pub(crate) fn watched_session(&self) -> Option<&str> {
        match self {
            Self::Status { session, .. }
            | Self::OpStatus { session, .. }
            | Self::Gate { session, .. }
            | Self::Boundary { session, .. } => Some(session),
            Self::Log(filter) => filter.session.as_deref(),
            _ => None,
        }
    }

    /// Whether the command may write. Even `Status` may, since opening a session fires the trips
    /// that have come due. The commands that only read lock no session and fire no trips.
    pub fn may_write(&self) -> bool {
        !matches!(
            self,
            Self::List { .. }
                | Self::Inbox { .. }
                | Self::Log(_)
                | Self::RecordRows { .. }
                | Self::Remedy { .. }
                | Self::Head
                | Self::Tokens
        )
    }

    /// Whether a [`Command::Sweep`] should go first, so that this command's answer is up to date.
    pub fn needs_sweep(&self) -> bool {
        matches!(
            self,
            Self::List { .. } | Self::Inbox { .. } | Self::Log(LogFilter { live: true, .. })
        )
    }

    /// Prepares the command for being sent again after a reply that was not final. A call gets its
    /// id in the inbox, and a read of the log goes on from the end of the last page.
    pub fn continue_after(&mut self, reply: &Reply) {
        match (self, reply) {
            (Self::Gate { call, .. }, Reply::Gated(response)) if response.call.is_some() => {
                call.id.clone_from(&response.call);
            }
            (Self::Log(filter), Reply::Page(page)) => filter.after = page.cursor,
            _ => {}
        }
    }
}
