//! Trips: ops that the engine sends when a condition holds.

use super::oracle::{ConcreteOracle, Oracle};
use super::{Arguments, EvalError, EvalScope, Request, RequestKind, Session};
use crate::base::limits;
use crate::base::value::{Truth, TypedFields};
use crate::engine::policy::{OpId, Policy, StateId, TripId, Verdict};

/// A trip that sent its op, which passed.
#[derive(Clone, Debug)]
pub struct FiredTrip {
    pub(crate) trip: TripId,
    pub(crate) op: OpId,
    pub(crate) arguments: Arguments,
    pub(crate) noop: bool,
    /// The state after its op.
    pub(crate) state: StateId,
}

impl FiredTrip {
    /// The trip's name.
    pub fn name<'p>(&self, policy: &'p Policy) -> &'p str {
        policy.trips.get(self.trip.index()).map_or("", |trip| &trip.name)
    }

    /// The reason that it gives with `because`.
    pub fn reason<'p>(&self, policy: &'p Policy) -> &'p str {
        policy.trips.get(self.trip.index()).map_or("", |trip| &policy[trip.reason].name)
    }

    /// The name of the op that it sent.
    pub fn op<'p>(&self, policy: &'p Policy) -> &'p str {
        policy.ops.get(self.op.index()).map_or("", |op| &op.name)
    }

    /// The op's arguments, as a JSON object.
    pub fn arguments(&self, policy: &Policy) -> String {
        let fields =
            policy.ops.get(self.op.index()).map(|op| TypedFields(&self.arguments, &op.parameters));
        serde_json::to_string(&fields).unwrap_or_default()
    }
}

impl Policy {
    /// Fires the trips that are due, each at most once. [`Policy::apply`] does this itself; call
    /// it after time has passed or [`Session::used`] has changed.
    pub fn run_trips(&self, session: &mut Session) -> Vec<FiredTrip> {
        let mut fired = Vec::new();
        while let Some(next) = self.fire_next_trip(session, &fired) {
            fired.push(next);
        }
        fired
    }

    /// Fires the first trip that is due and whose op passes, but for those that fired `already`
    /// on this change. Each one that fires is a change itself, so the search starts from the top.
    pub(crate) fn fire_next_trip(
        &self,
        session: &mut Session,
        already: &[FiredTrip],
    ) -> Option<FiredTrip> {
        if session.policy != self.id {
            return None;
        }
        let spent = Trips::of(session.fired.iter().copied());
        let already = Trips::of(already.iter().map(|fired| fired.trip));
        (0..self.trips.len() as u32).map(TripId).find_map(|id| {
            let oracle = ConcreteOracle::default();
            let scope = EvalScope::of_session(session, &oracle);
            if self.is_due(&scope, id) == Truth::False {
                if spent.contains(id) {
                    session.fired.retain(|other| *other != id);
                }
                return None;
            }
            if spent.contains(id) || already.contains(id) {
                return None;
            }
            let request = self.trip_request(&scope, id).ok()?;
            let (decision, _) = self.step(Verdict::Pass, session, &request);
            (decision.verdict == Verdict::Pass).then(|| {
                session.fired.push(id);
                let (noop, state) = (decision.is_noop(), decision.state);
                FiredTrip { trip: id, op: self[id].op, arguments: request.arguments, noop, state }
            })
        })
    }

    /// A trip is a safety device, so one whose condition can't be evaluated counts as due.
    pub(super) fn is_due<O: Oracle>(&self, scope: &EvalScope<'_, O>, trip: TripId) -> Truth {
        scope.truth(&self[trip].when).unwrap_or(Truth::Unknown)
    }

    pub(super) fn trip_request<O: Oracle>(
        &self,
        scope: &EvalScope<'_, O>,
        trip: TripId,
    ) -> Result<Request, EvalError> {
        let arguments =
            self[trip].arguments.iter().map(|argument| Ok(scope.value(argument)?.into_owned()));
        Ok(Request::new(
            self,
            RequestKind::Op(self[trip].op),
            self.engine_role(),
            arguments.collect::<Result<_, _>>()?,
        ))
    }
}

/// A set of trips that needs no allocation.
struct Trips([u64; limits::MAX_TRIPS.div_ceil(64)]);

impl Trips {
    fn of(trips: impl Iterator<Item = TripId>) -> Self {
        let mut set = Self(Default::default());
        trips.for_each(|trip| set.0[trip.index() / 64] |= 1 << (trip.index() % 64));
        set
    }

    fn contains(&self, trip: TripId) -> bool {
        self.0[trip.index() / 64] >> (trip.index() % 64) & 1 == 1
    }
}
