//! Works out which trips a move can set off.
//!
//! A move *triggers* a trip if it could make the trip due, or could let the op of a due trip pass
//! at last. A role answers for the trips that it triggers: if `set-budget` makes a trip stop the
//! session, then whoever may send `set-budget` can stop it.
//!
//! The graph doesn't track data, so a move is taken to trigger a trip whenever it changes anything
//! that the trip reads. That may list too many trips, but misses none.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::graph::StateGraph;
use super::layout::PackedState;
use super::search::PathTag;
use super::{StateEdge, StateIndex};
use crate::base::value::{Truth, Value};
use crate::engine::policy::{Effect, Expr, ExprInput, Fact, OpDefinition, RoleId, Trip, VarId};

/// What each trip of a graph depends on.
pub(super) struct TripDependencies<'g> {
    graph: &'g StateGraph<'g>,
    /// In the order of the trips' moves.
    trips: Vec<TripFootprint>,
}

/// What one trip depends on.
struct TripFootprint {
    /// The index of the trip among the graph's moves.
    move_index: u32,
    /// What its condition reads.
    condition: ReadSet,
    /// What decides whether its op passes.
    op: ReadSet,
    /// Whether it can't be due until some time has passed in a lifecycle state.
    is_timer: bool,
}

/// What some expressions read, in a form that is quick to compare with a move.
struct ReadSet {
    /// The bits of the finite vars that they read.
    bits: PackedState,
    /// The bits whose change resets a counter that they read, as a new state resets `in_state`.
    resetting_bits: PackedState,
    /// For each move, whether it changes data that they read.
    data_changes: Vec<DataChange>,
}

/// When a move changes some data.
#[derive(Clone, Copy, PartialEq)]
enum DataChange {
    Never,
    /// The move starts a clock, so the data changes as time passes.
    Later,
    AtOnce,
}

/// How long after a move a trip may fire, and still count as triggered by it.
#[derive(Clone, Copy, PartialEq)]
enum TripDelay {
    /// Before any time has passed.
    AtOnce,
    Ever,
}

impl<'g> TripDependencies<'g> {
    pub fn new(graph: &'g StateGraph<'g>) -> Self {
        let mut trips = Vec::new();
        for (trip_move, move_index) in graph.moves().iter().zip(0..) {
            if let Some(trip) = trip_move.trip() {
                trips.push(TripFootprint::new(graph, &graph.policy[trip], move_index));
            }
        }
        Self { graph, trips }
    }

    /// Whether the session stays within `goal` while the trips that `edge` triggers at once fire,
    /// and the trips that those trigger in turn.
    pub fn triggered_trips_stay_in(&self, edge: &StateEdge, goal: &FixedBitSet) -> bool {
        // This is a depth-first search over pairs of a state and the trips triggered on the way to
        // it.
        let first_triggered: Vec<u32> = self.triggered_by(edge, TripDelay::AtOnce).collect();
        let mut stack = vec![(edge.to, first_triggered)];
        let mut seen = FxHashSet::default();

        while let Some((state, triggered)) = stack.pop() {
            if triggered.is_empty() {
                continue;
            }

            let edges = self.graph.edges(state);
            for trip_edge in edges.iter().filter(|edge| triggered.contains(&edge.move_index)) {
                if !goal.contains(trip_edge.to as usize) {
                    return false;
                }

                let mut now_triggered = triggered.clone();
                now_triggered.extend(self.triggered_by(trip_edge, TripDelay::AtOnce));
                now_triggered.sort_unstable();
                now_triggered.dedup();
                if seen.insert((trip_edge.to, now_triggered.clone())) {
                    stack.push((trip_edge.to, now_triggered));
                }
            }
        }
        true
    }

    /// The trips that `edge` may trigger, as indexes of moves.
    fn triggered_by(&self, edge: &StateEdge, horizon: TripDelay) -> impl Iterator<Item = u32> {
        let before = self.graph.states.get(edge.from);
        let after = self.graph.states.get(edge.to);

        self.trips
            .iter()
            .filter(move |trip| self.may_trigger(edge, before, after, trip, horizon))
            .map(|trip| trip.move_index)
    }

    /// Whether `edge`, which leads from the state `before` to `after`, may trigger `trip`. Where
    /// the evaluator gives up, the answer is yes.
    fn may_trigger(
        &self,
        edge: &StateEdge,
        before: PackedState,
        after: PackedState,
        trip: &TripFootprint,
        horizon: TripDelay,
    ) -> bool {
        let table = &self.graph.move_table;
        let changed_bits = before ^ after;

        let changes_lifecycle_state = changed_bits & table.layout.mask(VarId::STATE) != 0;
        let must_wait = horizon == TripDelay::AtOnce && trip.is_timer && changes_lifecycle_state;
        if edge.noop || must_wait || !self.may_be_due(trip.move_index, edge.to) {
            return false;
        }

        let affects =
            |reads: &ReadSet| reads.is_affected_by(edge.move_index, changed_bits, horizon);
        let Ok(trip_before) = table.result(trip.move_index, before) else { return true };
        if trip_before.due != Truth::True && affects(&trip.condition) {
            return true;
        }

        // The trip may have been due already, but held up because its op was refused.
        !trip_before.is_certain
            && affects(&trip.op)
            && table.result(trip.move_index, after).map_or(true, |result| result.can_pass())
    }

    fn may_be_due(&self, trip_move: u32, state: StateIndex) -> bool {
        let result = self.graph.move_table.result(trip_move, self.graph.states.get(state));
        result.map_or(true, |result| result.due != Truth::False)
    }
}

impl TripFootprint {
    fn new(graph: &StateGraph<'_>, trip: &Trip, move_index: u32) -> Self {
        let op_expressions: Vec<&Expr> =
            trip.arguments.iter().chain(graph.policy.op_expressions(trip.op)).collect();
        let mut op = ReadSet::new(graph, &op_expressions);

        // The move's bits also cover the lifecycle state, on which an op always depends.
        op.bits = graph.moves()[move_index as usize].read_bits;

        Self {
            move_index,
            condition: ReadSet::new(graph, &[&trip.when]),
            op,
            is_timer: trip.when.conjuncts().iter().any(is_false_on_entering_a_state),
        }
    }
}

/// Whether `condition` is a test like `used.in_state > 5m`, which is false while that time is zero.
fn is_false_on_entering_a_state(condition: &Expr) -> bool {
    match condition {
        Expr::CompareToConst(
            ExprInput::Fact(Fact::InState),
            comparison,
            Value::Duration(millis),
        ) => !comparison.accepts(0.cmp(millis)),
        _ => false,
    }
}

impl ReadSet {
    fn new(graph: &StateGraph<'_>, expressions: &[&Expr]) -> Self {
        let policy = graph.policy;
        let layout = &graph.move_table.layout;

        let mut data_vars = Vec::new();
        let mut facts = Vec::new();
        let mut counts_calls = false;
        for expr in expressions {
            counts_calls |= expr.any(&mut |inner| matches!(inner, Expr::Calls(..)));
            expr.for_each_read(|read| match read {
                ExprInput::Var(var) if !policy[var].is_finite() => data_vars.push(var),
                ExprInput::Fact(fact) => facts.push(fact),
                _ => {}
            });
        }

        let sets_data_var =
            |effects: &[Effect]| effects.iter().any(|effect| data_vars.contains(&effect.var));
        let change_by_op = |op: &OpDefinition| {
            if sets_data_var(&op.effects) {
                DataChange::AtOnce
            } else if op.delivery.is_some() && facts.contains(&Fact::UnwitnessedFor) {
                DataChange::Later
            } else {
                DataChange::Never
            }
        };
        // A call stands for all that the agent does, so it may change any fact.
        let calls_change_data = counts_calls
            || !facts.is_empty()
            || policy.rules.iter().any(|rule| sets_data_var(&rule.effects));
        let data_changes = graph.moves().iter().map(|made| match made.op(policy) {
            Some(op) => change_by_op(&policy[op]),
            None if calls_change_data => DataChange::AtOnce,
            None => DataChange::Never,
        });

        let is_reset_by_new_state =
            facts.iter().any(|fact| matches!(fact, Fact::InState | Fact::RefusalsInRow));
        Self {
            bits: layout.bits_read_by(expressions.iter().copied()),
            resetting_bits: if is_reset_by_new_state { layout.mask(VarId::STATE) } else { 0 },
            data_changes: data_changes.collect(),
        }
    }

    /// Whether anything in the set is changed by the move at `move_index`, which flips
    /// `changed_bits`.
    fn is_affected_by(
        &self,
        move_index: u32,
        changed_bits: PackedState,
        horizon: TripDelay,
    ) -> bool {
        let data_change = self.data_changes[move_index as usize];
        let at_once = data_change == DataChange::AtOnce || changed_bits & self.bits != 0;
        let later = data_change == DataChange::Later || changed_bits & self.resetting_bits != 0;

        at_once || (later && horizon == TripDelay::Ever)
    }
}

impl StateGraph<'_> {
    /// A shortest path whose last edge meets `test` and is a move of `role`.
    ///
    /// A trip counts as the role's move from when the role triggers it, for as long as it may stay
    /// due, whoever moves in between.
    pub fn path_through_move_of(
        &self,
        role: RoleId,
        test: impl Fn(&StateEdge) -> bool,
    ) -> Option<Vec<StateEdge>> {
        // Every trip is already listed as a move of the untrusted roles.
        if self.policy[role].untrusted || self.policy.trips.is_empty() {
            return self.path_through(|edge| self.move_of(edge).roles.contains(role) && test(edge));
        }

        // Each path follows at most one trip that the role has triggered. Its tag is one more than
        // that trip's index in `dependencies.trips`, or `NO_TRIP`.
        const NO_TRIP: PathTag = 0;
        let dependencies = TripDependencies::new(self);
        let trips = &dependencies.trips;
        let tag_of = |trip_move: u32| 1 + trips.partition_point(|trip| trip.move_index < trip_move);

        self.search_with_tags(NO_TRIP, |tag, edge, next_tags| {
            let is_move_of_role;
            let keeps_tag;
            if tag == NO_TRIP {
                is_move_of_role = self.move_of(edge).roles.contains(role);
                keeps_tag = true;
            } else {
                let trip_move = trips[tag - 1].move_index;
                is_move_of_role = edge.move_index == trip_move;
                keeps_tag = !is_move_of_role && dependencies.may_be_due(trip_move, edge.to);
            }

            if is_move_of_role {
                next_tags.extend(dependencies.triggered_by(edge, TripDelay::Ever).map(tag_of));
            }
            if keeps_tag {
                next_tags.push(tag);
            }
            is_move_of_role && test(edge)
        })
    }
}
