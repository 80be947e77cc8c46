//! Fires trips. A *trip* is an op that the engine sends by itself when a condition holds.
//!
//! A trip is *due* while its condition holds. It fires once, and is re-armed when its condition has
//! been false again. If its op is refused it has not fired, and is tried again at the next change.

use super::decision::EvalError;
use super::oracle::{ConcreteOracle, Oracle};
use super::request::{Arguments, Request, RequestKind};
use super::scope::EvalScope;
use super::session::Session;
use crate::base::limits;
use crate::base::value::{Truth, TypedFields};
use crate::engine::policy::{OpDefinition, OpId, Policy, StateId, Trip, TripId, Verdict};

/// A trip that has sent its op, which passed.
///
/// Its names are looked up in the policy that fired it. With any other policy they are empty.
#[derive(Clone, Debug)]
pub struct FiredTrip {
    policy_id: u64,
    pub(crate) trip: TripId,
    pub(crate) op: OpId,
    pub(crate) arguments: Arguments,
    /// Whether the op changed nothing.
    pub(crate) noop: bool,
    /// The state after the op.
    pub(crate) state: StateId,
}

impl FiredTrip {
    /// The trip's name.
    pub fn name<'p>(&self, policy: &'p Policy) -> &'p str {
        self.find_trip(policy).map_or("", |trip| &trip.name)
    }

    /// The reason that the trip gives with `because`.
    pub fn reason<'p>(&self, policy: &'p Policy) -> &'p str {
        self.find_trip(policy).map_or("", |trip| &policy[trip.reason].name)
    }

    /// The name of the op that the trip sent.
    pub fn op<'p>(&self, policy: &'p Policy) -> &'p str {
        self.find_op(policy).map_or("", |op| &op.name)
    }

    /// The op's arguments, as the text of a JSON object. With another policy it is `null`.
    pub fn arguments(&self, policy: &Policy) -> String {
        let fields = self.find_op(policy).map(|op| TypedFields(&self.arguments, &op.parameters));
        serde_json::to_string(&fields).unwrap_or_default()
    }

    fn find_trip<'p>(&self, policy: &'p Policy) -> Option<&'p Trip> {
        if self.policy_id != policy.id {
            return None;
        }
        policy.trips.get(self.trip.index())
    }

    fn find_op<'p>(&self, policy: &'p Policy) -> Option<&'p OpDefinition> {
        self.find_trip(policy).map(|trip| &policy[trip.op])
    }
}

impl Policy {
    /// Fires the trips that are due, each at most once. [`Policy::apply`] does this itself. Call it
    /// after time has passed or [`Session::used`] has changed.
    pub fn run_trips(&self, session: &mut Session) -> Vec<FiredTrip> {
        let mut fired = Vec::new();
        while let Some(trip) = self.fire_next_trip(session, &fired) {
            fired.push(trip);
        }
        fired
    }

    /// Fires the first trip that is due, is armed, and whose op passes.
    ///
    /// A trip that fires may make an earlier one due, so each call starts again from the first
    /// trip. `fired_this_round` are the trips that earlier calls fired for the same change. They
    /// are skipped even if they have been re-armed, so that two trips can't undo each other for
    /// ever.
    pub(crate) fn fire_next_trip(
        &self,
        session: &mut Session,
        fired_this_round: &[FiredTrip],
    ) -> Option<FiredTrip> {
        if !session.belongs_to(self) {
            return None;
        }
        let disarmed: TripSet = session.fired_trips.iter().copied().collect();
        let fired_this_round: TripSet = fired_this_round.iter().map(|fired| fired.trip).collect();

        for id in (0..self.trips.len() as u32).map(TripId) {
            let oracle = ConcreteOracle::default();
            let scope = EvalScope::of_session(session, &oracle);
            if self.is_trip_due(&scope, id) == Truth::False {
                if disarmed.contains(id) {
                    session.fired_trips.retain(|fired| *fired != id);
                }
                continue;
            }
            if disarmed.contains(id) || fired_this_round.contains(id) {
                continue;
            }

            let Ok(request) = self.trip_request(&scope, id) else { continue };
            let decision = self.apply_without_trips(Verdict::Pass, session, &request).decision;
            if decision.verdict == Verdict::Pass {
                session.fired_trips.push(id);
                return Some(FiredTrip {
                    policy_id: self.id,
                    trip: id,
                    op: self[id].op,
                    arguments: request.arguments,
                    noop: decision.is_noop(),
                    state: decision.state,
                });
            }
        }
        None
    }

    /// The truth of a trip's condition, which is unknown if it can't be evaluated. A trip is a
    /// safety device, so it then counts as due.
    pub(super) fn is_trip_due<O: Oracle>(&self, scope: &EvalScope<'_, O>, id: TripId) -> Truth {
        scope.truth(&self[id].when).unwrap_or(Truth::Unknown)
    }

    /// The request that a trip sends, with its arguments evaluated.
    pub(super) fn trip_request<O: Oracle>(
        &self,
        scope: &EvalScope<'_, O>,
        id: TripId,
    ) -> Result<Request, EvalError> {
        let trip = &self[id];
        let mut arguments = Arguments::new();
        for argument in &trip.arguments {
            arguments.push(scope.value(argument)?.into_owned());
        }
        Ok(Request::new(self, RequestKind::Op(trip.op), self.engine_role(), arguments))
    }
}

/// A set of trips, as one bit for each. It needs no allocation.
#[derive(Default)]
struct TripSet([u64; limits::MAX_TRIPS.div_ceil(64)]);

impl TripSet {
    fn contains(&self, trip: TripId) -> bool {
        let word = self.0[trip.index() / 64];
        word & (1 << (trip.index() % 64)) != 0
    }
}

impl FromIterator<TripId> for TripSet {
    fn from_iter<I: IntoIterator<Item = TripId>>(trips: I) -> Self {
        let mut set = Self::default();
        for trip in trips {
            set.0[trip.index() / 64] |= 1 << (trip.index() % 64);
        }
        set
    }
}
