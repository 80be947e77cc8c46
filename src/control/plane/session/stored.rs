//! The JSON in the column `body` of a session's row.
//!
//! The keys and their order are part of the stored format, so a field whose name differs from its
//! key has a `rename`. All times are milliseconds since 1970.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::control::plane::api::encoding::is_default;
use crate::control::plane::api::error::Error;
use crate::control::plane::api::json::Json;
use crate::control::plane::api::usage::Measure;
use crate::control::plane::rows::SessionRow;
use crate::engine::policy::{Action, Landing, Mark};

/// Everything about a session that has no column of its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionState {
    /// The key under which the store keeps the session's policy.
    #[serde(rename = "policy")]
    pub policy_digest: String,
    /// The ids of the session's ancestors, from the root down to the parent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// The paths of the policy's source files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub own_files: Vec<String>,
    /// The folder that the policy's relative path patterns start from.
    #[serde(rename = "folder", skip_serializing_if = "Option::is_none")]
    pub root_folder: Option<String>,
    /// The name of the token that created the root of the session's tree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    #[serde(rename = "created")]
    pub created_at: i64,
    /// The session's own clock: the time up to which its timers have been advanced.
    #[serde(rename = "at")]
    pub clock: i64,
    /// The name of the state. This and `mark` are copied from the engine's session, so that they
    /// are known even if the policy no longer compiles.
    pub state: String,
    /// The state's mark, or `Final` once the session has ended in any state.
    pub mark: Option<Mark>,
    /// The reason of the trip that led to this state, or to the stop that the session ended in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Whether the session ended from a state that drains or aborts.
    #[serde(skip_serializing_if = "is_default")]
    pub cut_short: bool,
    pub revision: u64,
    #[serde(rename = "head")]
    pub last_record_hash: String,
    /// The name of the last record, if that is a note.
    #[serde(rename = "note", skip_serializing_if = "Option::is_none")]
    pub last_note: Option<String>,
    /// The engine's session, with the vars and the usage, as `Policy::save` writes it.
    #[serde(rename = "saved")]
    pub saved_engine_session: Option<Json>,
    /// How many ops have been accepted, which is also the number of the latest.
    #[serde(rename = "ops")]
    pub accepted_op_count: u64,
    /// How many calls have been put in the inbox, which is also the number of the latest.
    #[serde(rename = "calls", skip_serializing_if = "is_default")]
    pub inbox_call_count: u64,
    /// The ops that wait for their witness, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub queue: Vec<QueuedOp>,
    /// The session's calls in the inbox, oldest first.
    #[serde(rename = "asked", skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<PendingApproval>,
    /// The op that led to this state, if the loop declined it.
    #[serde(rename = "declined", skip_serializing_if = "Option::is_none")]
    pub declined_op: Option<DeclinedOp>,
    /// What the session's host can't count.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unmeasured: Vec<Measure>,
    /// Whether a loop has attached, or has come to a boundary.
    #[serde(skip_serializing_if = "is_default")]
    pub attached: bool,
    /// Whether a supervisor watches the agent's process.
    #[serde(skip_serializing_if = "is_default")]
    pub supervised: bool,
    /// Whether the session ever had a child. If not, a cascade need not look for any.
    #[serde(skip_serializing_if = "is_default")]
    pub has_children: bool,
    /// When a call last went ahead.
    #[serde(rename = "last_call", skip_serializing_if = "Option::is_none")]
    pub last_call_at: Option<i64>,
    /// The tokens that were used before the present state, which throughput leaves out.
    #[serde(rename = "earlier_tokens", skip_serializing_if = "is_default")]
    pub tokens_before_state: i64,
}

/// An accepted op that waits for the loop's witness. The loop sees it as a `Delivery`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueuedOp {
    /// The op's number within the session, from 1.
    pub number: u64,
    #[serde(rename = "op")]
    pub name: String,
    pub args: Json,
    #[serde(rename = "at")]
    pub landing: Landing,
    /// The policy's name for the confirmation that the loop owes.
    pub witness: String,
    #[serde(rename = "does", default, skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    #[serde(rename = "left")]
    pub mark_before: Mark,
    #[serde(rename = "entered")]
    pub mark_after: Mark,
    pub sender: String,
    pub role: String,
    /// The reason of the trip that sent the op.
    #[serde(rename = "reason", default, skip_serializing_if = "Option::is_none")]
    pub trip_reason: Option<String>,
    #[serde(rename = "accepted")]
    pub accepted_at: i64,
    /// Whether the op has been handed to the loop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub taken: bool,
    /// When the loop first made a call while this op waited.
    #[serde(rename = "passed_over", default, skip_serializing_if = "Option::is_none")]
    pub ignored_since: Option<i64>,
}

/// An op that the loop could not carry out. It is stored as the array `[name, id]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "(String, String)", into = "(String, String)")]
pub struct DeclinedOp {
    pub name: String,
    pub id: String,
}

/// A call in the inbox. It stays there after an answer, until the loop asks again or it expires.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingApproval {
    /// The call's id within the session, such as `c-1`.
    pub id: String,
    /// The digest of the call, which ties an approval to exactly that call.
    #[serde(rename = "digest")]
    pub call_digest: String,
    pub tool: String,
    pub sender: String,
    /// For how long the call may wait, and then for how long its answer lasts.
    #[serde(rename = "lasts")]
    pub lifetime_millis: i64,
    #[serde(rename = "expires")]
    pub expires_at: i64,
    pub answer: Option<ApprovalAnswer>,
}

/// A person's answer to a call in the inbox. `by` is that person's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalAnswer {
    Approved { by: String },
    Denied { by: String, note: Option<String> },
}

impl SessionState {
    pub fn from_row(row: &SessionRow) -> Result<Self, Error> {
        serde_json::from_str(&row.body).map_err(|cause| unreadable_session(&row.id, cause))
    }
}

impl QueuedOp {
    /// Whether the op moved the session into a state with this mark, from a state with another.
    pub fn enters(&self, mark: Mark) -> bool {
        self.mark_after == mark && self.mark_before != mark
    }

    pub fn id(&self) -> String {
        op_id(self.number)
    }
}

impl From<(String, String)> for DeclinedOp {
    fn from((name, id): (String, String)) -> Self {
        Self { name, id }
    }
}

impl From<DeclinedOp> for (String, String) {
    fn from(op: DeclinedOp) -> Self {
        (op.name, op.id)
    }
}

impl PendingApproval {
    pub fn is_unanswered(&self) -> bool {
        self.answer.is_none()
    }

    /// The name of the person who answered, or the empty string if nobody has.
    pub fn answered_by(&self) -> &str {
        match &self.answer {
            Some(ApprovalAnswer::Approved { by } | ApprovalAnswer::Denied { by, .. }) => by,
            None => "",
        }
    }
}

/// The id of the op with this number, such as `o-1`.
pub fn op_id(number: u64) -> String {
    format!("o-{number}")
}

/// The number in an op's id. Other spellings of the number, such as `o-01`, are not ids.
pub fn parse_op_id(id: &str) -> Option<u64> {
    let number = id.strip_prefix("o-")?.parse().ok()?;
    if op_id(number) == id { Some(number) } else { None }
}

/// The error for a session whose row is damaged.
pub fn unreadable_session(id: &str, cause: impl Display) -> Error {
    Error::Damaged(format!("session `{id}` can't be read: {cause}"))
}
