//! A tool call, the gate's response to it, and its entry in the inbox if it needs approval.

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::delivery::Delivery;
use super::encoding::{exact_decimal, is_default};
use super::json::Json;
use super::principal::Principal;
use super::ruling::Ruling;
use crate::engine::eval::{Explanation, Request};
use crate::engine::parts::FsSnapshot;
use crate::engine::policy::{Mark, Policy};

/// A tool call that a loop wants to make.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// The arguments, as an object.
    #[serde(default)]
    pub args: Json,
    /// The absolute folder that relative paths start from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The absolute folder that `~` stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    /// A snapshot of what is on the disk at the call's paths, such as symbolic links.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<Object>))]
    pub survey: Option<FsSnapshot>,
    /// A note on how to undo the call. The loop gets these notes back when it is told to drain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
    /// The money that the call will cost. It counts as spent once the call passes, and the call
    /// fails if a budget can't cover it.
    #[serde(default, with = "exact_decimal", skip_serializing_if = "Decimal::is_zero")]
    #[cfg_attr(feature = "server", schema(value_type = f64))]
    pub cost: Decimal,
    /// What happens if the verdict is `review`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub review: Review,
    /// For how many milliseconds the call may wait in the inbox, and then for how many an approval
    /// of it lasts. The default is 10 minutes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_ms: Option<u32>,
    /// A problem that the host found in the call. If this is set, the call is refused as
    /// `MALFORMED`, on record, with this text as the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaw: Option<String>,
    /// The call's id in the inbox, when asking again. A call without one is matched with any entry
    /// for the very same call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

/// What happens to a call whose verdict is `review`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Review {
    /// The call waits in the inbox.
    #[default]
    Inbox,
    /// The host asks a person itself. opgate won't learn the answer, so the call is counted as if
    /// it went ahead.
    Host,
    /// The verdict is only put on record, and the call does not go ahead.
    Report,
    /// The call went ahead earlier, and is only judged again. Whatever the verdict, it is put on
    /// record and nothing is counted or changed.
    Recheck,
}

/// The response to a call. The call may go ahead only on a `pass`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct GateResponse {
    /// The verdict, and why.
    #[serde(flatten)]
    pub ruling: Ruling,
    /// What the loop should now be doing.
    pub mark: Mark,
    /// The call's id in the inbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The arguments to use instead of the call's own, if an approver changed them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub args: Option<Json>,
    /// Whether the call is held, throttled or in the inbox, so that asking again may get a `pass`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiting: bool,
    /// When the throttle is over, or when the entry in the inbox expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>, format = DateTime))]
    pub until: Option<Timestamp>,
    /// The number of this decision's record in the session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<u64>,
    /// The immediate ops that wait for the loop's witness.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ops: Vec<Delivery>,
}

/// A call that waits in the inbox for a person's approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// The session that makes the call.
    pub session: String,
    /// The call's id, by which to approve or deny it.
    pub call: String,
    /// The tool's name.
    pub tool: String,
    /// The arguments in full, except that secrets are masked.
    pub args: Value,
    /// Whether any secret in `args` is masked. Changed arguments must then spell it out again.
    pub masked: bool,
    /// The folder that the call is made in.
    pub cwd: Option<String>,
    /// The name of the principal who makes the call.
    pub sender: String,
    /// The code of the reason for the review.
    pub reason: Option<String>,
    /// The rule that asks for the review.
    pub rule: Option<String>,
    /// Why the call needs a review.
    #[cfg_attr(feature = "server", schema(value_type = Option<Object>))]
    pub explanation: Option<Box<Explanation>>,
    /// The session's priority. Higher ones are listed first.
    pub priority: i64,
    /// When the call was made.
    #[cfg_attr(feature = "server", schema(value_type = String, format = DateTime))]
    pub asked: Timestamp,
    /// When the call leaves the inbox if nobody answers.
    #[cfg_attr(feature = "server", schema(value_type = String, format = DateTime))]
    pub expires: Timestamp,
}

impl Call {
    /// A call of `tool` with these arguments.
    pub fn new(tool: impl Into<String>, args: impl Into<Json>) -> Self {
        Self { tool: tool.into(), args: args.into(), ..Self::default() }
    }

    /// The call in the form that the engine judges.
    pub(crate) fn to_engine_request(&self, policy: &Policy, caller: &Principal) -> Request {
        let mut builder =
            policy.call(&self.tool).args(self.args.as_str()).sender(&caller.name, &caller.groups);
        if let Some(role) = &caller.role {
            builder = builder.role(role);
        }
        if let Some(cwd) = &self.cwd {
            builder = builder.cwd(cwd);
        }
        if let Some(home) = &self.home {
            builder = builder.home(home);
        }
        if let Some(snapshot) = &self.survey {
            builder = builder.survey(snapshot);
        }
        builder.build()
    }
}

impl GateResponse {
    /// A response that has only a ruling so far. Its mark tells the loop to abort, which is the
    /// safe answer when the session can't be opened.
    pub(crate) fn new(ruling: Ruling) -> Self {
        Self {
            ruling,
            mark: Mark::Aborts,
            call: None,
            args: None,
            waiting: false,
            until: None,
            record: None,
            ops: Vec::new(),
        }
    }
}
