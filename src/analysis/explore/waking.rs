//! Which trips a move can make due, and so answers for.

use super::layout::Packed;
use super::{Move, MoveKind, StateEdge, StateGraph, StateIndex};
use crate::base::value::{Truth, Value};
use crate::engine::policy::{Effect, Expr, Fact, Read, RoleId, VarId};

pub(super) struct Waking<'g> {
    graph: &'g StateGraph<'g>,
    trips: Vec<Sleeper>,
}

/// What bears on one trip.
struct Sleeper {
    /// Its place among the moves.
    by: u32,
    condition: Footprint,
    /// All that its op is judged by.
    op: Footprint,
    /// Whether it can't be due until time has passed in a state.
    is_timer: bool,
}

struct Footprint {
    bits: Packed,
    /// The bits whose change also resets a count or a clock that it reads.
    resets: Packed,
    /// For each move, whether it changes data that this reads: at once, and as time passes.
    data: Vec<(bool, bool)>,
}

impl<'g> Waking<'g> {
    pub fn new(graph: &'g StateGraph<'g>) -> Self {
        let policy = graph.policy;
        let sleeper = |(by, place): (&Move, u32)| {
            let MoveKind::Trip(trip) = by.act else { return None };
            let trip = &policy[trip];
            let op: Vec<&Expr> =
                trip.arguments.iter().chain(policy.op_expressions(trip.op)).collect();
            Some(Sleeper {
                by: place,
                condition: Footprint::new(graph, &[&trip.when]),
                op: Footprint { bits: by.reads, ..Footprint::new(graph, &op) },
                is_timer: trip.when.conjuncts().iter().any(needs_time_in_state),
            })
        };
        Self { graph, trips: graph.moves().iter().zip(0..).filter_map(sleeper).collect() }
    }

    /// The trips, as moves, that `edge` could make due, or whose op it could let pass at last.
    /// With `at_once`, those are left out that only time passing after it would.
    pub fn woken(&self, edge: &StateEdge, at_once: bool) -> impl Iterator<Item = u32> {
        let [from, to] = [edge.from, edge.to].map(|node| self.graph.states.get(node));
        let enters_state = (from ^ to) & self.graph.moves.layout.mask(VarId::STATE) != 0;
        let wakes = move |trip: &&Sleeper| {
            let stirs = |footprint: &Footprint| {
                let (now, later) = footprint.data[edge.by as usize];
                now || (from ^ to) & footprint.bits != 0
                    || (!at_once && (later || (from ^ to) & footprint.resets != 0))
            };
            let must_wait = at_once && trip.is_timer && enters_state;
            if edge.noop || must_wait || !self.may_be_due(trip.by, edge.to) {
                return false;
            }
            let Ok(before) = self.graph.moves.effect(trip.by, from) else { return true };
            (before.due != Some(Truth::True) && stirs(&trip.condition))
                || (!before.sure
                    && stirs(&trip.op)
                    && self.graph.moves.effect(trip.by, to).map_or(true, |it| it.can_pass()))
        };
        self.trips.iter().filter(wakes).map(|trip| trip.by)
    }

    fn may_be_due(&self, trip: u32, node: StateIndex) -> bool {
        self.graph
            .moves
            .effect(trip, self.graph.states.get(node))
            .map_or(true, |it| it.due != Some(Truth::False))
    }
}

fn needs_time_in_state(condition: &Expr) -> bool {
    matches!(
        condition,
        Expr::Test(Read::Fact(Fact::InState), comparison, Value::Duration(time))
            if !comparison.accepts(0.cmp(time))
    )
}

impl Footprint {
    fn new(graph: &StateGraph<'_>, expressions: &[&Expr]) -> Self {
        let (policy, layout) = (graph.policy, &graph.moves.layout);
        let (mut vars, mut facts, mut counts_calls) = (Vec::new(), Vec::new(), false);
        for expr in expressions {
            counts_calls |= expr.any(&mut |inner| matches!(inner, Expr::Calls(..)));
            expr.for_each_read(|read| match read {
                Read::Var(var) if !policy[var].is_finite() => vars.push(var),
                Read::Fact(fact) => facts.push(fact),
                _ => {}
            });
        }
        let sets = |effects: &[Effect]| effects.iter().any(|effect| vars.contains(&effect.var));
        let by_calls = counts_calls
            || !facts.is_empty()
            || policy.rules.iter().any(|rule| sets(&rule.effects));
        let by_op = |op: &crate::engine::policy::OpDefinition| {
            (sets(&op.effects), op.delivery.is_some() && facts.contains(&Fact::UnwitnessedFor))
        };
        let data = graph
            .moves()
            .iter()
            .map(|by| by.op(policy).map_or((by_calls, by_calls), |op| by_op(&policy[op])));
        let is_reset = facts.iter().any(|fact| matches!(fact, Fact::InState | Fact::RefusalsInRow));
        let resets = if is_reset { layout.mask(VarId::STATE) } else { 0 };
        Self { bits: layout.reads(expressions.iter().copied()), resets, data: data.collect() }
    }
}

impl StateGraph<'_> {
    /// A shortest path that ends in a move of `role` which meets `test`. A trip is its move from
    /// when the role makes it due for as long as it may stay due, whoever moves in between.
    pub fn path_through_move_of(
        &self,
        role: RoleId,
        test: impl Fn(&StateEdge) -> bool,
    ) -> Option<Vec<StateEdge>> {
        if self.policy[role].untrusted || self.policy.trips.is_empty() {
            return self.path_through(|edge| self.by(edge).roles.contains(role) && test(edge));
        }
        // Tag 0 owes nothing. Any other is one more than the place of a trip that the role made due.
        let waking = Waking::new(self);
        let tag_of = |by: u32| 1 + waking.trips.partition_point(|trip| trip.by < by);
        self.search(0, |tag, edge, next| {
            let owed = tag.checked_sub(1).map(|place| waking.trips[place].by);
            let is_own =
                owed.map_or_else(|| self.by(edge).roles.contains(role), |trip| trip == edge.by);
            if is_own {
                next.extend(waking.woken(edge, false).map(tag_of));
            }
            if owed.is_none_or(|trip| trip != edge.by && waking.may_be_due(trip, edge.to)) {
                next.push(tag);
            }
            is_own && test(edge)
        })
    }
}
