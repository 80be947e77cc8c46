//! Finds out whether a role can force a session into a goal, such as a stop, from every state.
//!
//! This is a reachability game. The role sends one op at a time. Between its ops, its *opponents*
//! (the trips and the untrusted roles) may make any number of moves. The role can rely only on an
//! op that passes whatever the data, and the data may choose the worst of that op's outcomes. A
//! *trap* is a state from which the role can't be sure to win.
//!
//! The game is solved backwards, by the usual attractor computation. Each round allows one more op:
//!
//! 1. A state is *winning* if the role wins from it when it moves next. At first these are the
//!    goal, and the states in which one op wins outright.
//! 2. A state is *safe* if it is winning, and the opponents can't move from it to one that is not.
//! 3. A state becomes winning if it has an op all of whose outcomes either win outright or are
//!    safe.
//!
//! For example, let `stop` pass only in `paused`, and `pause` pass in `running`. Then `paused` is
//! winning at once. If the agent can send `resume`, `paused` is not safe, and `running` is a trap.

use fixedbitset::FixedBitSet;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};
use smallvec::SmallVec;

use super::graph::StateGraph;
use super::moves::MoveKind;
use super::trip_dependencies::TripDependencies;
use super::{ExploreError, StateEdge, StateIndex};
use crate::engine::policy::{OpId, RoleId};

impl StateGraph<'_> {
    /// The nearest state from which `role` can't be sure to reach `goal` within `max_ops` ops.
    ///
    /// An op doesn't reach the goal if a trip that it sets off could lead straight out again.
    pub fn find_trap(
        &self,
        role: RoleId,
        goal: &FixedBitSet,
        max_ops: u64,
    ) -> Result<Option<StateIndex>, ExploreError> {
        let trips = TripDependencies::new(self);
        let game = Game {
            graph: self,
            role,
            goal,
            max_ops,
            wins_outright: |edge: &StateEdge| {
                goal.contains(edge.to as usize) && trips.triggered_trips_stay_in(edge, goal)
            },
            is_allowed_step: |_: &StateEdge| true,
        };
        game.find_trap()
    }

    /// The nearest state from which `role` can't be sure to get `op` to pass, in any number of ops.
    /// A session that is aborting or has ended needs no op.
    pub fn find_trap_for_op(
        &self,
        role: RoleId,
        op: OpId,
    ) -> Result<Option<StateIndex>, ExploreError> {
        let mut halted = FixedBitSet::with_capacity(self.len());
        for state in self.state_indexes() {
            halted.set(state as usize, self.session(state).mark(self.policy).is_halted());
        }

        // As a no-op, the op counts only where the session is already in a state that it leads to.
        let is_at_destination = |state| {
            let lifecycle_state = self.session(state).state_id();
            self.policy[op].target_states().any(|target| target == lifecycle_state)
        };
        let game = Game {
            graph: self,
            role,
            goal: &halted,
            max_ops: u64::MAX,
            wins_outright: |edge: &StateEdge| {
                let sends_op = self.move_of(edge).op(self.policy) == Some(op);
                sends_op && (!edge.noop || is_at_destination(edge.from))
            },
            // Halting the session with another op is no way to get this one to pass.
            is_allowed_step: |edge: &StateEdge| !halted.contains(edge.to as usize),
        };
        game.find_trap()
    }
}

/// The rules of one game.
struct Game<'a, Wins, Allowed> {
    graph: &'a StateGraph<'a>,
    role: RoleId,
    /// The states in which the role needs no op.
    goal: &'a FixedBitSet,
    /// How many ops the role may send.
    max_ops: u64,
    /// Tells whether the role has won once it has taken an edge.
    wins_outright: Wins,
    /// Tells whether an edge that doesn't win outright may be a step on the way.
    is_allowed_step: Allowed,
}

/// An op that makes `state` winning once all of `successors` are safe.
#[derive(PartialEq)]
struct Plan {
    state: StateIndex,
    /// The states that the op can lead to without winning outright.
    successors: SmallVec<[StateIndex; 2]>,
}

impl<Wins, Allowed> Game<'_, Wins, Allowed>
where
    Wins: Fn(&StateEdge) -> bool,
    Allowed: Fn(&StateEdge) -> bool,
{
    /// The nearest state that is not winning.
    fn find_trap(&self) -> Result<Option<StateIndex>, ExploreError> {
        let mut winning = self.goal.clone();
        let mut plans = Vec::new();
        if self.max_ops > 0 {
            for state in self.goal.zeroes() {
                self.try_ops_in(state as StateIndex, &mut winning, &mut plans);
            }
        }

        if !plans.is_empty() {
            self.play_further_rounds(&mut winning, plans)?;
        }
        Ok(winning.zeroes().next().map(|state| state as StateIndex))
    }

    /// Plays the first round in `state`. If some op wins outright there, the state is added to
    /// `winning`. Otherwise the ops that could help in a later round are added to `plans`.
    fn try_ops_in(&self, state: StateIndex, winning: &mut FixedBitSet, plans: &mut Vec<Plan>) {
        let first_new_plan = plans.len();

        let edges = self.graph.edges(state);
        for outcomes in edges.chunk_by(|left, right| left.move_index == right.move_index) {
            if !self.can_rely_on(outcomes) {
                continue;
            }

            let undecided = outcomes.iter().filter(|edge| !(self.wins_outright)(edge));
            let plan = Plan { state, successors: undecided.map(|edge| edge.to).collect() };
            if plan.successors.is_empty() {
                winning.insert(state as usize);
                plans.truncate(first_new_plan);
                return;
            }

            // An op that may leave the session where it is can never make that state winning.
            let makes_progress = !plan.successors.contains(&state);
            if self.max_ops > 1 && makes_progress && plans.last() != Some(&plan) {
                plans.push(plan);
            }
        }
    }

    /// Whether the role can use the move whose edges out of one state are `outcomes`.
    fn can_rely_on(&self, outcomes: &[StateEdge]) -> bool {
        let attempted = self.graph.move_of(&outcomes[0]);
        let is_op_of_role =
            matches!(attempted.kind, MoveKind::Op(..)) && attempted.roles.contains(self.role);

        is_op_of_role
            && outcomes[0].is_certain
            && outcomes
                .iter()
                .all(|edge| (self.is_allowed_step)(edge) || (self.wins_outright)(edge))
    }

    /// Plays the rounds after the first, until the ops run out or `winning` stops growing.
    fn play_further_rounds(
        &self,
        winning: &mut FixedBitSet,
        mut plans: Vec<Plan>,
    ) -> Result<(), ExploreError> {
        let opponent_moves = self.opponent_moves();
        let mut safe = FixedBitSet::with_capacity(self.graph.len());
        let mut work = 0;

        for _ in 1..self.max_ops {
            work += plans.len() + opponent_moves.edge_count() + self.graph.len();
            if work > self.graph.max_work {
                return Err(ExploreError::WorkLimit);
            }

            let now_safe = nodes_that_cannot_leave(&opponent_moves, winning);
            if now_safe == safe {
                break;
            }
            safe = now_safe;

            for plan in &plans {
                if plan.successors.iter().all(|state| safe.contains(*state as usize)) {
                    winning.insert(plan.state as usize);
                }
            }
            plans.retain(|plan| !winning.contains(plan.state as usize));
            if plans.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// The graph of the trips, and of the moves of every untrusted role but the one that plays.
    fn opponent_moves(&self) -> DiGraph<(), ()> {
        let untrusted = self.graph.policy.roles_where(|role| role.untrusted);
        let opponents = untrusted.iter().filter(|role| *role != self.role).collect();

        self.graph.subgraph(|edge| {
            let made = self.graph.move_of(edge);
            made.trip().is_some() || made.roles.intersects(opponents)
        })
    }
}

/// The nodes of `region` from which no path leads out of it. They are those that a search backwards
/// from all the nodes outside it doesn't reach.
fn nodes_that_cannot_leave(graph: &DiGraph<(), ()>, region: &FixedBitSet) -> FixedBitSet {
    let mut search = Dfs::empty(graph);
    search.stack.extend(region.zeroes().map(NodeIndex::new));

    let mut cannot_leave = region.clone();
    while let Some(node) = search.next(Reversed(graph)) {
        cannot_leave.remove(node.index());
    }
    cannot_leave
}
