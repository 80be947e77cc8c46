//! `fighting-trips`.

use std::cell::Cell;
use std::collections::BTreeSet;

use petgraph::algo::kosaraju_scc;

use super::{Context, Finding, Lint, listed};
use crate::analysis::explore::{MoveKind, StateEdge, StateGraph, StateIndex};
use crate::analysis::solver::Formula;
use crate::base::diagnostic::Severity;
use crate::base::value::Truth;
use crate::engine::policy::{Expr, Fact, Policy, Read, TripId};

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
    fires: "\
reason BUSY \"the session uses many tokens\"
role operator can control
state running initial
state paused waits
op hold   { needs control  from running to paused  noop in paused }
op resume { needs control  from paused to running  refuse REFUSED in running }
trip cool-down: send hold because BUSY when used.throughput > 500
trip carry-on: send resume because BUSY when used.throughput < 1000",
    mend: ("< 1000", "< 100"),
    find,
};

/// States on a cycle of trips, from which the trips are followed.
const MOST_STARTS: usize = 10_000;
/// Times that a trip is tried in a state, in all.
const MOST_TRIES: usize = 1_000_000;

fn find(context: &Context<'_>) -> Vec<Finding> {
    let policy = context.policy;
    let has_own = policy.trips.iter().any(|trip| policy.is_own(trip.span));
    let Some(graph) = context.graph.filter(|_| has_own && policy.trips.len() > 1) else {
        return Vec::new();
    };
    let trips = Trips { context, graph, tries: Cell::new(0) };
    let cycles = kosaraju_scc(&graph.graph(|edge| matches!(graph.by(edge).act, MoveKind::Trip(_))));
    let starts = cycles.into_iter().filter(|nodes| nodes.len() > 1).flatten().take(MOST_STARTS);
    let firsts = starts.flat_map(|node| trips.firing(node.index() as StateIndex));
    let fights: BTreeSet<_> = firsts.filter_map(|first| trips.fight(first)).collect();
    let report = |fight: BTreeSet<TripId>| {
        let spans = || fight.iter().map(|trip| policy[*trip].span);
        let names = listed(fight.iter().map(|trip| policy[*trip].name.as_str()));
        let help = "give them conditions that can't hold together";
        let finding = Finding::new(
            context.first_own(spans().rev())?,
            format!("{names} undo each other"),
            help,
        );
        Some(finding.related(spans(), "this fires with it"))
    };
    fights.into_iter().filter_map(report).collect()
}

struct Trips<'a> {
    context: &'a Context<'a>,
    graph: &'a StateGraph<'a>,
    tries: Cell<usize>,
}

impl Trips<'_> {
    /// The trips that, if they are due, are sure to lead from `node` to one other state.
    /// Past the limit, none is known to.
    fn firing(&self, node: StateIndex) -> Vec<(TripId, StateEdge)> {
        self.tries.update(|tries| tries + self.context.policy.trips.len());
        if self.tries.get() > MOST_TRIES {
            return Vec::new();
        }
        let (graph, session) = (self.graph, self.graph.session(node));
        let sure = |outcomes: &[StateEdge]| {
            let [edge] = *outcomes else { return None };
            let MoveKind::Trip(trip) = graph.by(&edge).act else { return None };
            let (_, outcomes) = graph.policy.trip_outcomes(&session, trip)?;
            (outcomes.sure && edge.to != node).then_some((trip, edge))
        };
        graph.edges(node).chunk_by(|a, b| a.by == b.by).filter_map(sure).collect()
    }

    /// The trips that fire one after another, from the first, if they lead back to the start.
    fn fight(&self, (first, edge): (TripId, StateEdge)) -> Option<BTreeSet<TripId>> {
        let logic = &self.context.logic;
        let policy = self.context.policy;
        let due_at = |trip: TripId, node| logic.at(&policy[trip].when, node);
        let excludes =
            |given: &[Formula], more| logic.excludes(given.iter().copied().chain([more]));
        let mut given = vec![due_at(first, edge.from)];
        if excludes(&given, Formula::TRUE) {
            return None;
        }
        let gauge = only_gauge(policy, &policy[first].when);
        let (mut fired, mut node) = (BTreeSet::from([first]), edge.to);
        while node != edge.from {
            let is_due = |(trip, _): &(TripId, StateEdge)| {
                let due = due_at(*trip, node);
                // Of ranges on one number, the logic misses no contradiction.
                let overlaps = || {
                    gauge.is_some()
                        && gauge == only_gauge(policy, &policy[*trip].when)
                        && !excludes(&given, due)
                        && !logic.is_spent()
                };
                !fired.contains(trip)
                    && self.is_armed(*trip, edge.from)
                    && !fired.iter().any(|before| self.disturbs(*before, *trip))
                    && (excludes(&given, !due) || overlaps())
            };
            let (trip, next) = self.firing(node).into_iter().find(is_due)?;
            given.push(due_at(trip, node));
            fired.insert(trip);
            node = next.to;
        }
        Some(fired)
    }

    /// A trip that has fired, if only as a no-op, stays spent for as long as it is due.
    fn is_armed(&self, trip: TripId, node: StateIndex) -> bool {
        let outcomes = self.context.policy.trip_outcomes(&self.graph.session(node), trip);
        outcomes.is_some_and(|(due, outcomes)| due == Truth::False || outcomes.each.is_empty())
    }

    /// Whether one trip's op may change data that another's condition reads.
    fn disturbs(&self, before: TripId, after: TripId) -> bool {
        let policy = self.context.policy;
        let effects = &policy[policy[before].op].effects;
        let changes = |read| match read {
            Read::Var(var) => !policy[var].is_finite() && effects.iter().any(|it| it.var == var),
            read => matches!(read, Read::Fact(Fact::InState | Fact::RefusalsInRow)),
        };
        policy[after].when.reads(changes)
    }
}

/// The one fact that `condition` compares with constants, if it reads no other data.
fn only_gauge(policy: &Policy, condition: &Expr) -> Option<Fact> {
    let mut gauge = None;
    let reads_more = condition.any(&mut |expr| match expr {
        Expr::Test(Read::Fact(fact), ..) => *gauge.get_or_insert(*fact) != *fact,
        Expr::Read(Read::Var(var)) | Expr::Test(Read::Var(var), ..) => !policy[*var].is_finite(),
        Expr::And(_) | Expr::Or(_) | Expr::Not(_) | Expr::In(_) | Expr::Const(_) => false,
        _ => true,
    });
    gauge.filter(|_| !reads_more)
}
