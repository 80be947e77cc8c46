//! The state graph: every reachable combination of a session's finite part, with data unknown.
//!
//! States are packed integers, numbered in the order of a breadth-first search, so the first one
//! that meets a test is also the nearest. Edges are not stored: each move remembers its outcomes by
//! the bits that it reads, which is quicker than reading them back and needs no memory an edge.

mod force;
mod layout;
mod moves;
mod search;
mod states;
#[cfg(test)]
mod tests;
mod trace;
mod waking;

use fixedbitset::FixedBitSet;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;

use crate::base::limits;
use crate::base::value::Truth;
use crate::engine::eval::{AbstractOracle, EvalScope, Session};
use crate::engine::policy::{Expr, Policy};
use layout::Packed;
use moves::Moves;
pub(crate) use moves::{Move, MoveKind};
use states::States;
pub use trace::TraceStep;
pub(crate) use trace::sample;

/// A state, by its place in the search. The start is 0.
pub(crate) type StateIndex = u32;

/// One way in which a move can turn out. An op that changes nothing leads back to where it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StateEdge {
    pub from: StateIndex,
    pub to: StateIndex,
    /// A place in [`StateGraph::moves`].
    pub by: u32,
    /// Whether the move happens, one way or another, whatever the data.
    pub sure: bool,
    /// Whether it is a `noop`.
    pub noop: bool,
}

/// How far an analysis may go.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// Past so many states, nothing is proved.
    pub max_states: usize,
    /// Told how many states have been found, now and then.
    pub progress: Option<&'a dyn Fn(usize)>,
}

impl Default for Limits<'_> {
    fn default() -> Self {
        Self { max_states: limits::MAX_GRAPH_STATES, progress: None }
    }
}

/// Why a policy can't be explored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ExploreError {
    #[error("the policy has more than {0} reachable states; `--max-states` raises the limit")]
    States(usize),
    #[error(
        "the policy has too many moves to try in all its states; `--max-states` raises the limit"
    )]
    Work,
    #[error("the `bool` and enum vars that change take more than {} bits together", Packed::BITS)]
    Bits,
    #[error("one move can turn out in more than {} ways", limits::MAX_OUTCOMES)]
    Outcomes,
}

pub(crate) struct StateGraph<'p> {
    pub policy: &'p Policy,
    moves: Moves<'p>,
    states: States,
    /// The state from which each was first reached.
    parents: Vec<StateIndex>,
    /// How many moves an analysis of this graph may try.
    work: usize,
}

impl<'p> StateGraph<'p> {
    /// All that a new session can come to.
    pub fn new(policy: &'p Policy, limits: Limits<'_>) -> Result<Self, ExploreError> {
        Self::from(policy, &policy.blank_session(), |_| true, limits)
    }

    /// All that the finite part of `start` can come to, by the moves that are `allowed`.
    pub fn from(
        policy: &'p Policy,
        start: &Session,
        allowed: impl Fn(&Move) -> bool,
        limits: Limits<'_>,
    ) -> Result<Self, ExploreError> {
        const PROGRESS_EVERY: u32 = 1 << 14;
        let moves = Moves::new(policy, start, allowed)?;
        let max_states = limits.max_states.min(StateIndex::MAX as usize / 2);
        let work =
            max_states.max(limits::MAX_GRAPH_STATES).saturating_mul(limits::MAX_MOVES_PER_STATE);
        let (mut states, mut parents) = (States::new(moves.layout.bits()), vec![0]);
        states.insert(moves.layout.pack(start));
        let (mut node, mut tried) = (0, 0);
        while (node as usize) < states.len() {
            let from = states.get(node);
            moves.each_outcome(from, |_, to, _, _| {
                tried += 1;
                if to != from && states.insert(to) {
                    parents.push(node);
                }
            })?;
            tried += moves.all.len();
            node += 1;
            if states.len() > max_states {
                return Err(ExploreError::States(max_states));
            } else if tried + moves.effort() > work {
                return Err(ExploreError::Work);
            } else if let Some(progress) = limits.progress.filter(|_| node % PROGRESS_EVERY == 0) {
                progress(states.len());
            }
        }
        Ok(Self { policy, moves, states, parents, work })
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    pub fn nodes(&self) -> std::ops::Range<StateIndex> {
        0..self.len() as StateIndex
    }

    /// Every op with each of its finite arguments, every trip, and the calls that have effects.
    pub fn moves(&self) -> &[Move] {
        &self.moves.all
    }

    pub fn by(&self, edge: &StateEdge) -> &Move {
        &self.moves.all[edge.by as usize]
    }

    /// The state as a session, with all data unknown.
    pub fn session(&self, node: StateIndex) -> Session {
        self.moves.layout.session(self.states.get(node))
    }

    /// The state that has the finite part of `session`, if it is reachable.
    pub fn find(&self, session: &Session) -> Option<StateIndex> {
        self.moves
            .layout
            .fits(session)
            .then(|| self.states.find(self.moves.layout.pack(session)))?
    }

    /// The edges out of a state, those of one move together.
    pub fn edges(&self, from: StateIndex) -> Vec<StateEdge> {
        let (mut edges, packed) = (Vec::with_capacity(self.moves.all.len()), self.states.get(from));
        let walked = self.moves.each_outcome(packed, |by, to, sure, noop| {
            let to = if to == packed { Some(from) } else { self.states.find(to) };
            edges.extend(to.map(|to| StateEdge { from, to, by, sure, noop }));
        });
        debug_assert!(walked.is_ok(), "every state was expanded once without failing");
        edges
    }

    /// The edges that `keep` takes as a graph, without loops, in which each node has its number.
    pub fn graph(&self, mut keep: impl FnMut(&StateEdge) -> bool) -> DiGraph<(), ()> {
        let mut graph = DiGraph::with_capacity(self.len(), self.len());
        self.nodes().for_each(|_| _ = graph.add_node(()));
        for from in self.nodes() {
            let mut targets: Vec<StateIndex> =
                self.edges(from).iter().filter(|edge| keep(edge)).map(|edge| edge.to).collect();
            targets.sort_unstable();
            targets.dedup();
            graph.extend_with_edges(
                targets.into_iter().filter(|to| *to != from).map(|to| (from, to)),
            );
        }
        graph
    }

    /// The states in which a condition on the session may hold.
    pub fn may_hold(&self, condition: &Expr) -> FixedBitSet {
        self.states_where(condition, |truth| truth != Truth::False)
    }

    /// The states in which a condition on the session holds whatever the data.
    pub fn must_hold(&self, condition: &Expr) -> FixedBitSet {
        self.states_where(condition, |truth| truth == Truth::True)
    }

    fn states_where(&self, condition: &Expr, counts: impl Fn(Truth) -> bool) -> FixedBitSet {
        let reads = self.moves.layout.reads([condition]);
        let judge = |packed| {
            let oracle = AbstractOracle::default();
            let truth =
                EvalScope::of_session(&self.moves.session(packed), &oracle).truth(condition);
            counts(truth.ok().filter(|_| !oracle.could_fail()).unwrap_or(Truth::Unknown))
        };
        let (mut known, mut set) = (FxHashMap::default(), FixedBitSet::with_capacity(self.len()));
        for node in self.nodes() {
            let key = self.states.get(node) & reads;
            if known.len() > moves::MOST_REMEMBERED {
                known.clear();
            }
            set.set(node as usize, *known.entry(key).or_insert_with(|| judge(key)));
        }
        set
    }
}
