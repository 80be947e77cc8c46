//! The client for live sessions.
//!
//! A *session* is one running agent. The *control plane* (or just *plane*) keeps each session's
//! state in a store, judges its tool *calls*, and queues the *ops* (control messages such as `hold`
//! and `terminate`) that are sent to it. This module has one type for each side of a session:
//!
//! - [`Service`] is the operator's side. It creates and lists sessions, sends ops and reads the log.
//! - [`Loop`] is the agent's side. It asks whether a call may go ahead, takes the ops, and
//!   *witnesses* them, which confirms that they were carried out.
//!
//! [`PendingCall`] follows a call that has to wait, and [`PendingOps`] holds the ops that have yet
//! to be witnessed. opgate's own hook, MCP gate and supervisor are built on these same types.
//!
//! Whatever a method changes is on the disk, with its log records, before the method returns. A
//! method that can wait takes a `timeout`, and answers at once if that is zero. A
//! [`CancellationToken`] ends a wait early.

mod agent_loop;
mod arguments;
mod cancellation;
mod client;
mod disk;
mod local;
mod log;
mod pending_call;
mod pending_ops;
#[cfg(feature = "server")]
pub(crate) mod remote;
mod tokens;
mod transport;

pub use agent_loop::Loop;
pub use cancellation::CancellationToken;
pub use client::Service;
pub use pending_call::PendingCall;
pub use pending_ops::{OpHandling, PendingOps};
pub use rust_decimal::Decimal;
#[cfg(feature = "server")]
pub(crate) use tokens::TokenSecret;
#[cfg(feature = "server")]
pub(crate) use transport::reply;

pub use crate::control::plane::{
    ApprovalRequest, Boundary, Budget, Call, ChainError, ChainLink, ChangedDecision, Checkpoint,
    Delivery, Envelope, Error, GateResponse, Json, Lineage, LogFilter, LogHead, LogPage, Measure,
    NewSession, Op, OpStatus, Principal, ReasonCode, Record, RecordKind, Replay, Review, Ruling,
    Selector, SendResponse, SessionPolicy, SessionStatus, StoreError, Token, Used, VerifyReport,
};

/// The storage and transport types, for opgate's own integration tests and benchmarks. They may
/// change in any release.
#[doc(hidden)]
pub mod internal {
    pub use super::local::LocalTransport;
    pub use super::transport::Transport;
    pub use crate::control::plane::{
        Command, CommandContext, CommandRequest, CommandResponse, Plane, RecordRow, Reply,
        SessionQuery, SessionRow, TransactionRows, Watch, Witness,
    };
    pub use crate::control::store::{Store, open as open_store};
}
