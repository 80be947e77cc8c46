//! All that can be asked of the plane, and all that it answers.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    ApprovalRequest, Boundary, Call, Checkpoint, GateResponse, Json, LogFilter, LogHead, LogPage,
    Measure, NewSession, Op, OpStatus, Principal, RecordRow, Selector, SendResponse, SessionStatus,
    Token, Used, Witness, pinned,
};
use crate::analysis::check::Remedy;
use crate::engine::policy::{Landing, Policy};

/// One request. The method of the same name on `Service` or `Loop` says what each does.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are the arguments of documented methods")]
pub enum Command {
    /// Start a session.
    Create(Box<NewSession>),
    /// Show a session. It waits while the session has just `seen` records.
    Status { session: String, seen: Option<u64> },
    /// Give a session's pinned policy.
    Policy { session: String },
    /// Show the sessions that have not ended, or `all`.
    List { selector: Selector, all: bool },
    /// Send an op.
    Send { session: String, op: Op },
    /// Send an op to each selected session.
    Broadcast { selector: Selector, op: Op, dry_run: bool },
    /// Find the ops after which a refused one would pass.
    Remedy { session: String, op: Op },
    /// Say what became of an op. It waits while the op is only accepted.
    Fate { session: String, op: String },
    /// Give a checkpoint, or without an `id` the one that the session was forked from.
    Checkpoint { session: String, id: Option<String> },
    /// Show the calls that wait for a person.
    Inbox { selector: Selector },
    /// Say that a loop now runs the session.
    Attach { session: String, measures: Vec<Measure> },
    /// Judge a call. It waits for a review, a hold or a throttle.
    Gate { session: String, call: Box<Call> },
    /// Take a call out of the inbox.
    Withdraw { session: String, call: String },
    /// Add to what the session has used.
    Report { session: String, used: Used },
    /// Take the ops that land here. It waits while the loop should stay parked.
    Boundary { session: String, at: Landing },
    /// Say what the loop did with an op.
    Witness { session: String, witness: Witness },
    /// Put something that the runtime saw on record.
    Note { session: String, name: String, data: Json },
    /// End the session.
    Finish { session: String, supervisor: bool },
    /// Read a page of the log. It waits while there is nothing new.
    Log(LogFilter),
    /// Read a page of the log as it is stored.
    Entries { after: i64 },
    /// Give the last link of each session's chain.
    Head,
    /// Erase the payloads of an ended session's records.
    Erase { session: String },
    /// Keep a named token, under the digest of its secret.
    MakeToken { token: Box<Token>, digest: String },
    /// Keep a token for a session's agent, which is revoked with the principal's own.
    IssueToken { session: String, digest: String },
    /// Show the named tokens.
    Tokens,
    /// Revoke a named token, and all that were issued with it.
    RevokeToken { name: String },
    /// Fire the trips, and expire the calls, whose time has come.
    Sweep,
}

/// The answer to a [`Command`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reply {
    /// To a command that has nothing to tell.
    Done,
    /// To `Create`, `Status` and `Attach`.
    Status(Box<SessionStatus>),
    /// To `Policy`. It travels as its bundle.
    Policy(#[serde(with = "pinned::as_bundle")] Arc<Policy>),
    /// To `List`.
    Sessions(Vec<SessionStatus>),
    /// To `Send`.
    Sent(Box<SendResponse>),
    /// To `Broadcast`.
    Broadcast(Vec<SendResponse>),
    /// To `Remedy`.
    Remedy(Option<Remedy>),
    /// To `Fate`.
    Fate(OpStatus),
    /// To `Checkpoint`.
    Checkpoint(Option<Checkpoint>),
    /// To `Inbox`.
    Inbox(Vec<ApprovalRequest>),
    /// To `Gate`.
    Gated(Box<GateResponse>),
    /// To `Boundary`.
    Boundary(Boundary),
    /// To `Log`.
    Page(LogPage),
    /// To `Entries`.
    Entries(Vec<RecordRow>),
    /// To `Head`.
    Head(LogHead),
    /// To `Tokens`.
    Tokens(Vec<Token>),
    /// To `Sweep`: whether more sessions are due.
    Swept(bool),
}

/// A command, and who gives it.
#[derive(Clone, Debug)]
pub struct CommandRequest {
    /// Who gives it.
    pub by: Principal,
    /// What is asked.
    pub command: Command,
    /// Whether the caller will wait and ask again. If not, the reply is the last word, and a call
    /// that would have waited out a hold or a throttle is refused on record.
    pub patient: bool,
}

/// What came of an [`CommandRequest`].
#[derive(Clone, Debug)]
pub struct CommandResponse {
    /// The answer as things stand.
    pub reply: Reply,
    /// For a patient caller, when to ask again, if the answer is not final.
    pub watch: Option<Watch>,
}

/// What a waiting caller waits for. Every change to a session adds a record, so it is always for
/// a record, or for a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    /// The session, or `None` for the whole log.
    pub session: Option<String>,
    /// How many records the session has now. For the whole log, the last cursor.
    pub seen: i64,
    /// When to ask again even if nothing is recorded.
    pub until: Option<Timestamp>,
}

impl CommandRequest {
    /// The engine's own order to fire what is due.
    pub(crate) fn sweep() -> Self {
        Self { by: Principal::new("engine", "engine"), command: Command::Sweep, patient: false }
    }
}

impl Command {
    /// The session whose records it may wait for, if not for those of the whole log.
    #[cfg(feature = "server")]
    pub(crate) fn awaits(&self) -> Option<&str> {
        match self {
            Self::Status { session, .. }
            | Self::Fate { session, .. }
            | Self::Gate { session, .. }
            | Self::Boundary { session, .. } => Some(session),
            Self::Log(filter) => filter.session.as_deref(),
            _ => None,
        }
    }

    /// Whether it may write. The others lock no session, and so fire no trips.
    pub fn writes(&self) -> bool {
        !matches!(
            self,
            Self::List { .. }
                | Self::Inbox { .. }
                | Self::Log(_)
                | Self::Entries { .. }
                | Self::Remedy { .. }
                | Self::Head
                | Self::Tokens
        )
    }

    /// Whether a [`Command::Sweep`] should go before it, for its answer to be up to date.
    pub fn needs_sweep(&self) -> bool {
        matches!(
            self,
            Self::List { .. } | Self::Inbox { .. } | Self::Log(LogFilter { live: true, .. })
        )
    }

    /// Makes this the command to ask again with, after a reply that was not final.
    pub fn carry_on(&mut self, reply: &Reply) {
        match (self, reply) {
            (Self::Gate { call, .. }, Reply::Gated(gated)) if gated.call.is_some() => {
                call.id.clone_from(&gated.call);
            }
            (Self::Log(filter), Reply::Page(page)) => filter.after = page.cursor,
            _ => {}
        }
    }
}
