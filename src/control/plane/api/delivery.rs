//! How an accepted op gets to the loop, and how the loop answers.
//!
//! Accepting an op changes the session at once, but the loop still has to act on it. The loop asks
//! for ops at each [`Boundary`] between two steps of its work. It gets each op as a [`Delivery`],
//! and sends back a [`Witness`] when it has carried the op out. [`OpStatus`] tracks this.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::json::Json;
use crate::engine::policy::{Action, Landing, Mark};

/// What a loop finds at a boundary between two steps of its work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Boundary {
    /// The name of the session's state.
    pub state: String,
    /// What the loop is to do once it has taken the ops.
    pub mark: Mark,
    /// The reason of the trip that put the session in this state.
    pub cause: Option<String>,
    /// The ops that land here. Stops come first and ops that steer with text come last, while the
    /// others keep their order. Each comes again at every such boundary until it is witnessed.
    pub ops: Vec<Delivery>,
    /// With a drain, the undo notes of the calls that went ahead, newest first.
    pub undo: Vec<String>,
    /// The most tokens that the next turn may use.
    pub max_tokens: Option<u64>,
}

/// An accepted op, as it is handed to the loop. Its arguments are data, and never another op.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Delivery {
    /// The op's id within the session.
    pub id: String,
    /// The op's name.
    pub op: String,
    /// The arguments, as an object.
    pub args: Json,
    /// The kind of boundary at which the op lands.
    pub at: Landing,
    /// The policy's name for the confirmation that the loop owes.
    pub witness: String,
    /// The built-in action that the op asks for, if any.
    pub does: Option<Action>,
    /// The mark of the state that the session was in before the op.
    pub left: Mark,
    /// The mark of the state that the op led to.
    pub entered: Mark,
    /// The name of the sender.
    pub sender: String,
    /// The sender's role. For a trip, that is `engine`.
    pub role: String,
    /// The reason of the trip that sent the op.
    pub reason: Option<String>,
    /// When the op was accepted.
    #[cfg_attr(feature = "server", schema(value_type = String, format = DateTime))]
    pub accepted: Timestamp,
    /// Whether the op has been handed out before, perhaps to a loop that then crashed.
    pub taken: bool,
    /// Whether the op has waited too long: 5 seconds if it is immediate, and otherwise 2 minutes.
    pub overdue: bool,
}

/// What a loop did with an op.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Witness {
    /// The op's id.
    pub op: String,
    /// Anything that shows that the op was carried out. For a checkpoint, the loop's own state.
    pub evidence: Option<Json>,
    /// Why the loop can't carry the op out. The op then ends as `undelivered`.
    pub declined: Option<String>,
    /// Whether this comes from the session's supervisor.
    pub supervisor: bool,
}

/// What has become of an accepted op.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum OpStatus {
    /// The session has changed, and the loop has yet to give its witness.
    Accepted,
    /// The loop gave its witness, or the op needs none.
    Applied,
    /// The session ended first, or its loop declined the op.
    Undelivered,
}

impl Delivery {
    /// Whether the op moved the session into a state with this mark, from a state with another.
    pub fn enters(&self, mark: Mark) -> bool {
        self.entered == mark && self.left != mark
    }

    /// Whether the op tells the loop to drain or to abort.
    pub fn is_stop(&self) -> bool {
        self.enters(Mark::Drains) || self.enters(Mark::Aborts)
    }
}

impl Witness {
    /// The plain confirmation that the op with this id was carried out.
    pub fn new(op: impl Into<String>) -> Self {
        Self { op: op.into(), ..Self::default() }
    }
}

impl OpStatus {
    /// The status as it is written in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Applied => "applied",
            Self::Undelivered => "undelivered",
        }
    }
}
