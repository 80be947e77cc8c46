//! The lifecycle states of a session, and their marks.
//!
//! A policy names its own states, so the rest of the crate cannot know them. It goes by each
//! state's *mark*, which says what the agent's loop does while the session is in that state.

use serde::{Deserialize, Serialize};

use super::ReasonId;
use crate::base::diagnostic::Span;
use crate::base::value::Text;

/// A lifecycle state that the policy declares.
#[derive(Debug)]
pub(crate) struct State {
    pub name: Text,
    /// Where the name is declared. A policy that declares no states gets one that has no span.
    pub span: Option<Span>,
    pub mark: Mark,
    /// The reason with which the state refuses every op that has no answer of its own for it.
    /// It is also the reason for the calls that the state refuses.
    pub refuses: Option<ReasonId>,
}

/// What the agent's loop does in a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
// The order matters: each mark is further from running than the one before it.
pub enum Mark {
    /// The loop runs.
    Runs,
    /// The loop is parked, and no call passes.
    Waits,
    /// The loop finishes its turn, then stops.
    Drains,
    /// The loop stops now, and no call passes.
    Aborts,
    /// The session has ended. No call passes, and no op leaves the state.
    Final,
}

impl Mark {
    /// The words by which a policy marks a state. A state without one has the mark `Runs`.
    pub(crate) const NAMES: [(&str, Self); 4] = [
        ("waits", Self::Waits),
        ("drains", Self::Drains),
        ("aborts", Self::Aborts),
        ("final", Self::Final),
    ];

    /// Whether calls can pass: the mark is `Runs`, or `Drains` until the turn is over.
    #[inline]
    pub fn can_allow_calls(self) -> bool {
        matches!(self, Self::Runs | Self::Drains)
    }

    /// Whether the loop may not run freely: the mark is anything but `Runs`.
    #[inline]
    pub fn is_restrained(self) -> bool {
        self != Self::Runs
    }

    /// Whether the session was told to stop and has not yet ended: `Drains` or `Aborts`.
    #[inline]
    pub fn is_stopping(self) -> bool {
        matches!(self, Self::Drains | Self::Aborts)
    }

    /// Whether the session was told to stop or has ended: `Drains`, `Aborts` or `Final`.
    #[inline]
    pub fn is_stopping_or_ended(self) -> bool {
        matches!(self, Self::Drains | Self::Aborts | Self::Final)
    }

    /// Whether the loop must stop without finishing its turn, or has ended: `Aborts` or `Final`.
    #[inline]
    pub fn is_halted(self) -> bool {
        matches!(self, Self::Aborts | Self::Final)
    }

    /// Whether the session has ended: the mark is `Final`.
    #[inline]
    pub fn has_ended(self) -> bool {
        self == Self::Final
    }
}
