//! Builds the state graph by a breadth-first search, and answers simple questions about it.
//!
//! Only the states are stored. A state's edges are worked out again whenever they are asked for,
//! from the outcomes that the [`MoveTable`] has cached. That is quicker than reading stored edges
//! back, and takes no memory for each edge.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;

use super::layout::PackedState;
use super::move_table::{MAX_CACHE_SIZE, MoveTable};
use super::moves::Move;
use super::state_set::StateSet;
use super::{ExploreError, ExploreLimits, START, StateEdge, StateIndex};
use crate::base::limits;
use crate::base::value::Truth;
use crate::engine::eval::{AbstractOracle, EvalScope, Session};
use crate::engine::policy::{Expr, Policy};

/// How many states are expanded between two reports of progress.
const PROGRESS_INTERVAL: u32 = 1 << 14;

/// Every state that a session can reach from some start, and the moves between them.
pub(crate) struct StateGraph<'p> {
    pub policy: &'p Policy,
    pub(super) move_table: MoveTable<'p>,
    pub(super) states: StateSet,
    /// For each state, the state from which the search first reached it.
    pub(super) parents: Vec<StateIndex>,
    /// The limit on the work of one analysis of this graph, counted in moves tried.
    pub(super) max_work: usize,
}

impl<'p> StateGraph<'p> {
    /// The graph of all that a new session can come to.
    pub fn new(policy: &'p Policy, limits: ExploreLimits<'_>) -> Result<Self, ExploreError> {
        Self::from_session(policy, &policy.blank_session(), |_| true, limits)
    }

    /// The graph of all that the finite part of `start` can come to, by the moves that `is_allowed`
    /// accepts.
    pub fn from_session(
        policy: &'p Policy,
        start: &Session,
        is_allowed: impl Fn(&Move) -> bool,
        limits: ExploreLimits<'_>,
    ) -> Result<Self, ExploreError> {
        let move_table = MoveTable::new(policy, start, is_allowed)?;

        // The limit is checked only after a state has been expanded, so indexes need room to spare.
        let max_states = limits.max_states.min(StateIndex::MAX as usize / 2);
        let max_work =
            max_states.max(limits::MAX_GRAPH_STATES).saturating_mul(limits::MAX_MOVES_PER_STATE);

        let mut states = StateSet::new(move_table.layout.bit_count());
        states.insert(move_table.layout.pack(start));
        let mut parents = vec![START];

        // `states` is its own queue: the states from `next` on have yet to be expanded.
        let mut next = START;
        let mut work = 0;
        while (next as usize) < states.len() {
            let state = states.get(next);
            move_table.for_each_successor(state, |successor| {
                work += 1;
                if successor.state != state && states.insert(successor.state) {
                    parents.push(next);
                }
            })?;
            work += move_table.moves.len();
            next += 1;

            if states.len() > max_states {
                return Err(ExploreError::StateLimit(max_states));
            }
            if work + move_table.evaluation_work() > max_work {
                return Err(ExploreError::WorkLimit);
            }
            if next.is_multiple_of(PROGRESS_INTERVAL)
                && let Some(report_progress) = limits.progress
            {
                report_progress(states.len());
            }
        }

        Ok(Self { policy, move_table, states, parents, max_work })
    }

    /// The number of states.
    pub fn len(&self) -> usize {
        self.states.len()
    }

    /// Every state, nearest to the start first.
    pub fn state_indexes(&self) -> Range<StateIndex> {
        START..self.len() as StateIndex
    }

    /// Every op with each combination of its `bool` and enum arguments, every trip, and the calls.
    pub fn moves(&self) -> &[Move] {
        &self.move_table.moves
    }

    /// The move of which `edge` is an outcome.
    pub fn move_of(&self, edge: &StateEdge) -> &Move {
        &self.move_table.moves[edge.move_index as usize]
    }

    /// A state as a session, with all data unknown.
    pub fn session(&self, state: StateIndex) -> Session {
        self.move_table.layout.to_session(self.states.get(state))
    }

    /// The state that has the finite part of `session`, if it is reachable.
    pub fn find_state(&self, session: &Session) -> Option<StateIndex> {
        let layout = &self.move_table.layout;
        if !layout.has_same_constants(session) {
            return None;
        }
        self.states.find(layout.pack(session))
    }

    /// The edges out of a state. The edges of one move are next to each other.
    pub fn edges(&self, from: StateIndex) -> Vec<StateEdge> {
        let packed = self.states.get(from);
        let mut edges = Vec::with_capacity(self.moves().len());

        let visited = self.move_table.for_each_successor(packed, |successor| {
            let is_loop = successor.state == packed;
            let to = if is_loop { Some(from) } else { self.states.find(successor.state) };
            if let Some(to) = to {
                edges.push(StateEdge {
                    from,
                    to,
                    move_index: successor.move_index,
                    is_certain: successor.is_certain,
                    noop: successor.noop,
                });
            }
        });
        debug_assert!(visited.is_ok(), "every state was expanded once without failing");
        edges
    }

    /// A petgraph graph of the edges that `keep` accepts, without loops or parallel edges. Each
    /// node has the index of its state.
    pub fn subgraph(&self, mut keep: impl FnMut(&StateEdge) -> bool) -> DiGraph<(), ()> {
        let mut graph = DiGraph::with_capacity(self.len(), self.len());
        for _ in self.state_indexes() {
            graph.add_node(());
        }

        for from in self.state_indexes() {
            let edges = self.edges(from);
            let mut targets: Vec<StateIndex> =
                edges.iter().filter(|edge| keep(edge)).map(|edge| edge.to).collect();
            targets.sort_unstable();
            targets.dedup();

            let others = targets.into_iter().filter(|to| *to != from);
            graph.extend_with_edges(others.map(|to| (from, to)));
        }
        graph
    }

    /// The states in which a condition on the session holds for some data.
    pub fn may_hold(&self, condition: &Expr) -> FixedBitSet {
        self.states_where(condition, |truth| truth != Truth::False)
    }

    /// The states in which a condition on the session holds whatever the data.
    pub fn must_hold(&self, condition: &Expr) -> FixedBitSet {
        self.states_where(condition, |truth| truth == Truth::True)
    }

    /// The states in which `accepts` accepts the truth of `condition`.
    fn states_where(&self, condition: &Expr, accepts: impl Fn(Truth) -> bool) -> FixedBitSet {
        // States that agree on the bits that the condition reads share one evaluation.
        let read_bits = self.move_table.layout.bits_read_by([condition]);
        let mut cache = FxHashMap::default();

        let mut accepted = FixedBitSet::with_capacity(self.len());
        for state in self.state_indexes() {
            if cache.len() > MAX_CACHE_SIZE {
                cache.clear();
            }
            let key = self.states.get(state) & read_bits;
            let is_accepted =
                *cache.entry(key).or_insert_with(|| accepts(self.truth_in(key, condition)));
            accepted.set(state as usize, is_accepted);
        }
        accepted
    }

    /// The truth of `condition` in a state. It is unknown if some data could make it end in an
    /// error.
    fn truth_in(&self, state: PackedState, condition: &Expr) -> Truth {
        let session = self.move_table.scratch_session(state);
        let oracle = AbstractOracle::default();

        match EvalScope::of_session(&session, &oracle).truth(condition) {
            Ok(truth) if !oracle.could_fail() => truth,
            _ => Truth::Unknown,
        }
    }
}
