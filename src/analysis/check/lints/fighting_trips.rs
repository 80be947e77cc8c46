//! The lint `fighting-trips`. Trips *fight* if they fire one after another, and so bring the
//! session back to where it was, as a trip that holds it and a trip that resumes it may.
//!
//! The lint first finds the cycles of trips in the state graph. The graph takes data as unknown, so
//! it also has cycles whose trips can never be due together. Each cycle is therefore followed trip
//! by trip, and the solver has to show that the next trip is due too.

use std::collections::BTreeSet;

use petgraph::algo::kosaraju_scc;

use super::{Lint, LintContext, LintFinding, list_names};
use crate::analysis::explore::{MoveKind, StateEdge, StateGraph, StateIndex};
use crate::analysis::solver::Formula;
use crate::base::diagnostic::Severity;
use crate::base::value::Truth;
use crate::engine::policy::{Expr, ExprInput, Fact, Policy, TripId};

pub(super) const LINT: Lint = Lint {
    code: "fighting-trips",
    severity: Severity::Warning,
    summary: "Trips undo each other",
    explanation: "\
When the first of them fires, the others are due at once, and the session ends where it began. The
lint fires if one condition implies the others, or if they are ranges of one number that overlap.

It is silent about trips whose conditions on data are unrelated, and about one that waits on
`used.in_state` or on data that another changes. So it is about one that may have fired already, if
only as a no-op.",
    example: "\
reason BUSY \"the session uses many tokens\"
role operator can control
state running initial
state paused waits
op hold   { needs control  from running to paused  noop in paused }
op resume { needs control  from paused to running  refuse REFUSED in running }
trip cool-down: send hold because BUSY when used.throughput > 500
trip carry-on: send resume because BUSY when used.throughput < 1000",
    fix: ("< 1000", "< 100"),
    find,
};

/// The most nodes from which trips are followed.
const MAX_START_NODES: usize = 10_000;
/// The most times, in all, that a trip is tried in a node.
const MAX_TRIPS_TRIED: usize = 1_000_000;

fn find(context: &LintContext<'_>) -> Vec<LintFinding> {
    let policy = context.policy;
    let Some(graph) = context.graph else { return Vec::new() };
    if policy.trips.len() < 2 || !policy.trips.iter().any(|trip| policy.is_editable(trip.span)) {
        return Vec::new();
    }

    // A node is on a cycle just if its strongly connected component has other nodes too.
    let trip_edges = graph.subgraph(|edge| matches!(graph.move_of(edge).kind, MoveKind::Trip(_)));
    let components = kosaraju_scc(&trip_edges).into_iter();
    let nodes_on_cycles = components.filter(|component| component.len() > 1).flatten();

    let mut search = FightSearch { context, graph, trips_tried: 0 };
    let mut fights = BTreeSet::new();
    for node in nodes_on_cycles.take(MAX_START_NODES) {
        for first in search.sure_firings(node.index() as StateIndex) {
            fights.extend(search.follow_cycle(first));
        }
    }
    fights.iter().filter_map(|trips| describe_fight(context, trips)).collect()
}

fn describe_fight(context: &LintContext<'_>, trips: &BTreeSet<TripId>) -> Option<LintFinding> {
    let policy = context.policy;
    let spans = trips.iter().map(|trip| policy[*trip].span);
    let span = context.first_editable(spans.clone().rev())?;

    let names = list_names(trips.iter().map(|trip| policy[*trip].name.as_str()));
    let help = "give them conditions that can't hold together";
    let finding = LintFinding::new(span, format!("{names} undo each other"), help);
    Some(finding.with_related(spans, "this fires with it"))
}

struct FightSearch<'a> {
    context: &'a LintContext<'a>,
    graph: &'a StateGraph<'a>,
    trips_tried: usize,
}

/// A trip that, if it is due, is sure to take the session from one node to one other.
#[derive(Clone, Copy)]
struct TripFiring {
    trip: TripId,
    from: StateIndex,
    to: StateIndex,
}

/// The trips that have fired so far on the way round a cycle.
struct PartialCycle {
    start: StateIndex,
    fired: BTreeSet<TripId>,
    /// The conditions on data under which those trips were due.
    assumptions: Vec<Formula>,
    /// The fact that the first trip compares with constants, if it reads no other data.
    measure: Option<Fact>,
}

impl FightSearch<'_> {
    /// Lists the firings that start in `node`. Once the limit is passed, it lists none.
    fn sure_firings(&mut self, node: StateIndex) -> Vec<TripFiring> {
        let graph = self.graph;
        self.trips_tried += graph.policy.trips.len();
        if self.trips_tried > MAX_TRIPS_TRIED {
            return Vec::new();
        }

        let session = graph.session(node);
        let as_sure_firing = |edges_of_move: &[StateEdge]| {
            let [edge] = edges_of_move else { return None };
            let MoveKind::Trip(trip) = graph.move_of(edge).kind else { return None };
            let is_sure = graph.policy.analyse_trip(&session, trip)?.op.is_certain;
            (is_sure && edge.to != node).then_some(TripFiring { trip, from: node, to: edge.to })
        };
        graph
            .edges(node)
            .chunk_by(|a, b| a.move_index == b.move_index)
            .filter_map(as_sure_firing)
            .collect()
    }

    /// Follows the trips that fire after `first`. Returns them all if they lead back to its start.
    fn follow_cycle(&mut self, first: TripFiring) -> Option<BTreeSet<TripId>> {
        let policy = self.context.policy;
        let mut cycle = PartialCycle {
            start: first.from,
            fired: BTreeSet::from([first.trip]),
            assumptions: vec![self.due_condition(first)],
            measure: only_fact_compared(policy, &policy[first.trip].when),
        };
        if self.contradicts(&cycle, Formula::TRUE) {
            return None;
        }

        let mut node = first.to;
        while node != cycle.start {
            let firings = self.sure_firings(node);
            let next = firings.into_iter().find(|firing| self.fires_next(&cycle, *firing))?;
            cycle.assumptions.push(self.due_condition(next));
            cycle.fired.insert(next.trip);
            node = next.to;
        }
        Some(cycle.fired)
    }

    /// Tells whether `firing` surely can happen right after the trips of `cycle`.
    fn fires_next(&self, cycle: &PartialCycle, firing: TripFiring) -> bool {
        let policy = self.context.policy;
        let trip = firing.trip;
        let is_due = self.due_condition(firing);
        if cycle.fired.contains(&trip)
            || !self.is_armed(trip, cycle.start)
            || cycle.fired.iter().any(|earlier| may_change_condition(policy, *earlier, trip))
        {
            return false;
        }

        let is_implied = self.contradicts(cycle, !is_due);
        if is_implied {
            return true;
        }

        // "No contradiction found" usually proves nothing. But the solver misses none between
        // ranges of a single number, so there it shows that the ranges overlap.
        cycle.measure.is_some()
            && cycle.measure == only_fact_compared(policy, &policy[trip].when)
            && !self.contradicts(cycle, is_due)
            && !self.context.solver.is_out_of_budget()
    }

    /// Builds the condition on data under which the trip of `firing` is due.
    fn due_condition(&self, firing: TripFiring) -> Formula {
        self.context.solver.formula_in_node(&self.context.policy[firing.trip].when, firing.from)
    }

    fn contradicts(&self, cycle: &PartialCycle, formula: Formula) -> bool {
        self.context.solver.is_unsatisfiable(cycle.assumptions.iter().copied().chain([formula]))
    }

    /// Tells whether `trip` surely has not fired in `node`. One that has fired, if only as a no-op,
    /// does not fire again for as long as it stays due.
    fn is_armed(&self, trip: TripId, node: StateIndex) -> bool {
        let outcomes = self.context.policy.analyse_trip(&self.graph.session(node), trip);
        outcomes
            .is_some_and(|outcomes| outcomes.due == Truth::False || outcomes.op.possible.is_empty())
    }
}

/// Tells whether the op of the trip `earlier` may change data that the condition of `later` reads.
fn may_change_condition(policy: &Policy, earlier: TripId, later: TripId) -> bool {
    let effects = &policy[policy[earlier].op].effects;
    policy[later].when.reads(|read| match read {
        ExprInput::Var(var) => {
            !policy[var].is_finite() && effects.iter().any(|effect| effect.var == var)
        }
        ExprInput::Fact(Fact::InState | Fact::RefusalsInRow) => true,
        _ => false,
    })
}

/// Returns the one fact that `condition` compares with constants, if it reads no other data.
fn only_fact_compared(policy: &Policy, condition: &Expr) -> Option<Fact> {
    let mut first_fact = None;
    let reads_other_data = condition.any(&mut |expr| match expr {
        Expr::CompareToConst(ExprInput::Fact(fact), ..) => {
            *first_fact.get_or_insert(*fact) != *fact
        }
        Expr::Read(ExprInput::Var(var)) | Expr::CompareToConst(ExprInput::Var(var), ..) => {
            !policy[*var].is_finite()
        }
        Expr::And(_) | Expr::Or(_) | Expr::Not(_) | Expr::In(_) | Expr::Const(_) => false,
        _ => true,
    });
    if reads_other_data { None } else { first_fact }
}
