//! The state graph: everything that a session can come to, which proofs and lints then search.
//!
//! - A session's *finite part* is its lifecycle state and its `bool` and enum vars. Everything else
//!   is *data*, which the graph treats as unknown.
//! - A *state* of the graph is one value of the finite part. The policy's own states, such as
//!   `paused`, are called *lifecycle states* here.
//! - A *move* is something that can happen to a session: an op, a trip or a call.
//! - An *edge* is one way in which a move can turn out in a state. It is *certain* if the move
//!   happens whatever the data.
//!
//! Since data is unknown, the graph holds every step that a real session can take, and perhaps some
//! that none can. So what holds on every path of the graph holds for every real session.
//!
//! | Modules | Job |
//! |---|---|
//! | [`graph`] | builds the graph, and answers simple questions about it |
//! | [`layout`], [`state_set`] | pack a state into an integer, and store many of them |
//! | [`moves`], [`move_table`] | list the moves, and ask the evaluator what each does |
//! | [`search`] | finds shortest paths |
//! | [`game`] | finds what a role can force, whatever the untrusted roles do |
//! | [`trip_dependencies`] | finds which trips a move can set off |
//! | [`replay`], [`trace`], [`sample`](mod@sample) | turn a path into steps that a person can follow |

mod game;
mod graph;
mod layout;
mod move_table;
mod moves;
mod replay;
mod sample;
mod search;
mod state_set;
#[cfg(test)]
mod tests;
mod trace;
mod trip_dependencies;

use crate::base::limits;
pub(crate) use graph::StateGraph;
pub(crate) use moves::{Move, MoveKind};
pub(crate) use sample::sample_value;
pub use trace::TraceStep;

/// The number of a state. States are numbered in the order of a breadth-first search from the
/// start, so the first state that meets a test is also a nearest one.
pub(crate) type StateIndex = u32;

const START: StateIndex = 0;

/// One way in which a move can turn out. A move that changes nothing leads back to its own state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StateEdge {
    pub from: StateIndex,
    pub to: StateIndex,
    /// The index of the move in [`StateGraph::moves`].
    pub move_index: u32,
    /// Whether the move happens whatever the data. The data may still choose among its edges.
    pub is_certain: bool,
    /// Whether the move is an op that the policy declares a `noop` in this state.
    pub noop: bool,
}

/// How far an analysis may go.
///
/// It may gain fields, so start from the default.
///
/// ```
/// let mut limits = opgate::check::ExploreLimits::default();
/// limits.max_states = 1_000;
/// ```
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct ExploreLimits<'a> {
    /// If a policy has more reachable states than this, nothing is proved about it.
    pub max_states: usize,
    /// Called now and then with the number of states that have been found.
    pub progress: Option<&'a dyn Fn(usize)>,
}

impl Default for ExploreLimits<'_> {
    fn default() -> Self {
        Self { max_states: limits::MAX_GRAPH_STATES, progress: None }
    }
}

/// Why a policy can't be explored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ExploreError {
    #[error("the policy has more than {0} reachable states; `--max-states` raises the limit")]
    StateLimit(usize),
    #[error(
        "the policy has too many moves to try in all its states; `--max-states` raises the limit"
    )]
    WorkLimit,
    #[error(
        "the `bool` and enum vars that change take more than {} bits together",
        layout::PackedState::BITS
    )]
    FinitePartTooWide,
    #[error("one move can turn out in more than {} ways", limits::MAX_OUTCOMES)]
    OutcomeLimit,
}
