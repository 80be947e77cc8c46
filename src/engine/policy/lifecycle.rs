//! The states of a session.

use serde::{Deserialize, Serialize};

use super::ReasonId;
use crate::base::diagnostic::Span;
use crate::base::value::Text;

#[derive(Debug)]
pub(crate) struct State {
    pub name: Text,
    /// `None` for the one state of a policy that declares none.
    pub span: Option<Span>,
    pub mark: Mark,
    pub refuses: Option<ReasonId>,
}

/// What the agent's loop does in a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub enum Mark {
    /// It runs.
    Runs,
    /// It parks, and no call passes.
    Waits,
    /// It finishes its turn, then stops.
    Drains,
    /// It stops now, and no call passes.
    Aborts,
    /// It has ended. No call passes, and no op leaves.
    Final,
}

impl Mark {
    pub(crate) const NAMES: [(&str, Self); 4] = [
        ("waits", Self::Waits),
        ("drains", Self::Drains),
        ("aborts", Self::Aborts),
        ("final", Self::Final),
    ];
}
