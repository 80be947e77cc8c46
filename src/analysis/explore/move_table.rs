//! What each move does to a packed state.
//!
//! The evaluator gives the answers, so the graph can't disagree with real decisions. But evaluating
//! is slow, and a move reads few of a state's bits. So each answer is cached under the bits that
//! the move reads, as masks to clear and to set. It then serves every state that agrees on those
//! bits.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::ExploreError;
use super::layout::{PackedState, StateLayout};
use super::moves::{Move, MoveKind, list_moves};
use crate::base::limits;
use crate::base::value::{Truth, Value};
use crate::engine::eval::{AbstractOutcomes, Session};
use crate::engine::policy::{Policy, UnguardedAnswer, VarId};

/// How many results a cache may hold. When it has more, it is emptied.
pub(super) const MAX_CACHE_SIZE: usize = 1 << 18;

/// One run of the evaluator costs about as much as this many look-ups in the cache.
const LOOKUPS_PER_EVALUATION: usize = 16;

/// The moves of a policy, with a cache of what they do.
pub(super) struct MoveTable<'p> {
    policy: &'p Policy,
    pub layout: StateLayout,
    pub moves: Vec<Move>,
    /// For each lifecycle state, the moves to try. Ops that it always refuses are left out.
    candidates: Vec<FixedBitSet>,
    cache: RefCell<MoveCache>,
}

struct MoveCache {
    /// For each move, its results by the bits that it reads.
    results: Vec<FxHashMap<PackedState, Rc<MoveResult>>>,
    /// The number of results, plus the number of updates in them.
    size: usize,
    /// How often the evaluator has run.
    evaluation_count: usize,
    /// The session into which a state is unpacked for the evaluator. It is kept to reuse its
    /// memory.
    scratch_session: Session,
}

/// What one move does, in all the states that agree on the bits that it reads.
#[derive(Debug)]
pub(super) struct MoveResult {
    /// One for each way in which the move can turn out. There are none if it can't happen.
    updates: Vec<BitUpdate>,
    /// For an op or a trip, whether the op passes whatever the data. For a call, whether the data
    /// makes no difference to its effects.
    pub is_certain: bool,
    /// For a trip, whether its condition holds. Other moves have no condition, and are always due.
    pub due: Truth,
}

impl MoveResult {
    /// Whether the move's op passes for some data.
    pub fn can_pass(&self) -> bool {
        !self.updates.is_empty()
    }
}

/// One outcome of a move, as a change to a packed state. The default changes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct BitUpdate {
    /// The bit fields of the vars that are set.
    clear: PackedState,
    /// The new values of those fields.
    set: PackedState,
    noop: bool,
}

/// A state that a move can lead to.
pub(super) struct Successor {
    pub move_index: u32,
    pub state: PackedState,
    /// Whether the move happens whatever the data.
    pub is_certain: bool,
    pub noop: bool,
}

impl<'p> MoveTable<'p> {
    /// A table of the moves that `is_allowed` accepts, for sessions that begin as `start`.
    pub fn new(
        policy: &'p Policy,
        start: &Session,
        is_allowed: impl Fn(&Move) -> bool,
    ) -> Result<Self, ExploreError> {
        let layout = StateLayout::new(policy, start)?;
        let mut moves = list_moves(policy, &layout);
        moves.retain(is_allowed);

        let candidates_in = |lifecycle_state| {
            (0..moves.len())
                .filter(|index| !is_always_refused(policy, &moves[*index], lifecycle_state))
                .collect()
        };
        let candidates = (0..policy.states.len()).map(candidates_in).collect();

        let cache = RefCell::new(MoveCache {
            results: vec![FxHashMap::default(); moves.len()],
            size: 0,
            evaluation_count: 0,
            scratch_session: layout.to_session(0),
        });
        Ok(Self { policy, layout, moves, candidates, cache })
    }

    /// Calls `visit` for each outcome of each move in `state`, in the order of the moves.
    #[inline]
    pub fn for_each_successor(
        &self,
        state: PackedState,
        mut visit: impl FnMut(Successor),
    ) -> Result<(), ExploreError> {
        let cache = &mut *self.cache.borrow_mut();
        let lifecycle_state = self.layout.decode_ordinal(VarId::STATE, state);

        for index in self.candidates[lifecycle_state as usize].ones() {
            let mut visit_outcomes = |result: &MoveResult| {
                if result.due == Truth::False {
                    return;
                }
                let is_certain = result.is_certain && result.due == Truth::True;
                for update in &result.updates {
                    visit(Successor {
                        move_index: index as u32,
                        state: (state & !update.clear) | update.set,
                        is_certain,
                        noop: update.noop,
                    });
                }
            };

            // This is the innermost loop of every analysis, so it borrows the cached result and
            // doesn't clone the `Rc`.
            match cache.results[index].get(&self.cache_key(index, state)) {
                Some(result) => visit_outcomes(result),
                None => visit_outcomes(&*self.evaluate_and_cache(cache, index, state)?),
            }
        }
        Ok(())
    }

    /// What the move at `move_index` does in `state`.
    pub fn result(
        &self,
        move_index: u32,
        state: PackedState,
    ) -> Result<Rc<MoveResult>, ExploreError> {
        let cache = &mut *self.cache.borrow_mut();
        let index = move_index as usize;

        match cache.results[index].get(&self.cache_key(index, state)) {
            Some(result) => Ok(Rc::clone(result)),
            None => self.evaluate_and_cache(cache, index, state),
        }
    }

    /// The work that the evaluator has done so far, counted in look-ups.
    pub fn evaluation_work(&self) -> usize {
        self.cache.borrow().evaluation_count * LOOKUPS_PER_EVALUATION
    }

    /// A state as a session, without allocating. The table can't be used while this is held.
    pub fn scratch_session(&self, state: PackedState) -> RefMut<'_, Session> {
        let mut session = RefMut::map(self.cache.borrow_mut(), |cache| &mut cache.scratch_session);
        self.layout.unpack(state, &mut session);
        session
    }

    #[inline]
    fn cache_key(&self, move_index: usize, state: PackedState) -> PackedState {
        state & self.moves[move_index].read_bits
    }

    #[cold]
    fn evaluate_and_cache(
        &self,
        cache: &mut MoveCache,
        move_index: usize,
        state: PackedState,
    ) -> Result<Rc<MoveResult>, ExploreError> {
        self.layout.unpack(state, &mut cache.scratch_session);
        let result =
            self.evaluate(&self.moves[move_index], cache).ok_or(ExploreError::OutcomeLimit)?;

        cache.size += 1 + result.updates.len();
        if cache.size > MAX_CACHE_SIZE {
            cache.size = 0;
            cache.results.fill_with(FxHashMap::default);
        }

        let result = Rc::new(result);
        cache.results[move_index].insert(self.cache_key(move_index, state), Rc::clone(&result));
        Ok(result)
    }

    /// Asks the evaluator what a move does in the scratch session. Returns `None` past a limit.
    fn evaluate(&self, attempted: &Move, cache: &mut MoveCache) -> Option<MoveResult> {
        let policy = self.policy;
        let session = &cache.scratch_session;

        let mut due = Truth::True;
        let outcomes = match &attempted.kind {
            MoveKind::Op(op, arguments) => {
                // The op can't tell the move's roles apart, so the first stands for all.
                let role = attempted.roles.iter().next()?;
                policy.op_outcomes(session, *op, role, arguments)?
            }
            MoveKind::Trip(trip) => {
                let outcomes = policy.analyse_trip(session, *trip)?;
                due = outcomes.due;
                outcomes.op
            }
            MoveKind::Call(request) => policy.call_outcomes(session, request)?,
        };
        cache.evaluation_count += 1 + outcomes.extra_evaluations;

        let mut updates = self.to_updates(&outcomes)?;
        if matches!(attempted.kind, MoveKind::Call(_)) && policy.admits_calls(session) {
            // Any call can be malformed. It is then refused and counted, but changes no var.
            updates.push(BitUpdate::default());
        }
        updates.sort_unstable();
        updates.dedup();
        Some(MoveResult { updates, is_certain: outcomes.is_certain, due })
    }

    /// Turns outcomes into updates. An outcome that sets vars to unknown values gives one update
    /// for each combination of their values. Returns `None` if there are too many.
    fn to_updates(&self, outcomes: &AbstractOutcomes) -> Option<Vec<BitUpdate>> {
        let mut updates = Vec::new();
        for outcome in &outcomes.possible {
            let mut clear = 0;
            let mut combinations = vec![0];

            for change in &outcome.changes {
                clear |= self.layout.mask(change.var);
                let encodings = self.possible_encodings(change.var, &change.value);
                if updates.len() + combinations.len() * encodings.len() > limits::MAX_OUTCOMES {
                    return None;
                }
                combinations = combinations
                    .iter()
                    .flat_map(|earlier| encodings.iter().map(move |bits| earlier | bits))
                    .collect();
            }

            let noop = outcome.noop;
            updates.extend(combinations.into_iter().map(|set| BitUpdate { clear, set, noop }));
        }
        Some(updates)
    }

    /// The bits for `value` in `var`'s field. An unknown value gives those of every value.
    fn possible_encodings(&self, var: VarId, value: &Value) -> Vec<PackedState> {
        match self.policy[var].ty.cardinality() {
            Some(count) if value.is_unknown() => {
                (0..count).map(|ordinal| self.layout.encode_ordinal(var, ordinal)).collect()
            }
            _ => vec![self.layout.encode_value(var, value)],
        }
    }
}

/// Whether `candidate` is an op that has no transition from the lifecycle state, and is refused
/// there.
fn is_always_refused(policy: &Policy, candidate: &Move, lifecycle_state: usize) -> bool {
    let MoveKind::Op(op, _) = candidate.kind else { return false };
    let cell = &policy[op].table[lifecycle_state];
    cell.guarded.is_empty() && matches!(cell.otherwise, UnguardedAnswer::Refuse(..))
}
