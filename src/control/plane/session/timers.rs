//! Working out when the passing of time may next change a session.
//!
//! No process watches each session's clock. Instead, a session's row has a column `due`, and a
//! sweep opens the sessions whose time has come. Two things depend on time: calls in the inbox
//! expire, and trips fire. The time that is worked out here may be early, which costs one needless
//! look, but it must never be late.

use super::loaded::LoadedSession;
use super::usage_rules::depends_on_time;
use crate::base::value::{Truth, Value};
use crate::engine::eval::{ConcreteOracle, EvalScope, Session};
use crate::engine::policy::{Comparison, Expr, Policy, TripId};

/// How often to look at a condition that depends on time in a way that can't be predicted.
const RECHECK_MILLIS: i64 = 1_000;

impl LoadedSession {
    /// When the session next needs a look even if no command comes, in milliseconds since 1970.
    pub fn next_due(&self) -> Option<i64> {
        let expiries = self.stored.approvals.iter().map(|approval| approval.expires_at);
        expiries.chain(self.next_trip_due()).min()
    }

    fn next_trip_due(&self) -> Option<i64> {
        if self.has_ended() {
            return None;
        }
        let (policy, engine_session) = self.engine()?;

        let timed_trips = self.pinned.usage_rules.timed_trips.iter();
        let delay =
            timed_trips.filter_map(|trip| trip_delay(policy, engine_session, *trip)).min()?;
        Some(self.stored.clock.saturating_add(delay))
    }
}

/// The milliseconds that must pass before a trip's condition could turn true. For a trip that has
/// fired, the condition turning false matters too, because that lets the trip fire again. `None`
/// means that time alone changes nothing.
///
/// The condition is split at each `and`. All parts must hold, so the slowest part decides. For
/// example, `state == running and used.wall >= 10m` gives 4 minutes in a running session that is 6
/// minutes old, and `None` in a paused one.
fn trip_delay(policy: &Policy, engine_session: &Session, trip: TripId) -> Option<i64> {
    let has_fired = engine_session.fired_trips.contains(&trip);
    let oracle = ConcreteOracle::default();
    let scope = EvalScope::of_session(engine_session, &oracle);

    let mut longest_delay = None;
    for part in policy[trip].when.conjuncts() {
        let holds = !matches!(scope.truth(part), Ok(Truth::False));
        if !depends_on_time(part) {
            if holds {
                continue;
            }
            // Only a command can make this part true, and the command works out a new time.
            return None;
        }

        let delay = match millis_until_threshold(&scope, part) {
            // A timer that has passed its threshold stays past it.
            Some(_) if holds => None,
            Some(millis) => Some(millis.max(1)),
            None if has_fired || !holds => Some(RECHECK_MILLIS),
            None => None,
        };
        longest_delay = longest_delay.max(delay);
    }
    longest_delay
}

/// For a condition of the form `timer >= threshold` or `timer > threshold`, the milliseconds until
/// it turns true. Any other condition gives `None`.
fn millis_until_threshold(scope: &EvalScope<'_, ConcreteOracle>, condition: &Expr) -> Option<i64> {
    let millis_of = |expr: &Expr| match *scope.value(expr).ok()? {
        Value::Duration(millis) => Some(millis),
        _ => None,
    };

    let (timer, comparison, threshold) = match condition {
        Expr::CompareToConst(timer, comparison, Value::Duration(threshold)) => {
            (*timer, *comparison, *threshold)
        }
        Expr::Compare(comparison, sides) => match &**sides {
            [Expr::Read(timer), threshold] if !depends_on_time(threshold) => {
                (*timer, *comparison, millis_of(threshold)?)
            }
            [threshold, Expr::Read(timer)] if !depends_on_time(threshold) => {
                (*timer, comparison.mirrored(), millis_of(threshold)?)
            }
            _ => return None,
        },
        _ => return None,
    };

    let remaining = threshold.saturating_sub(millis_of(&Expr::Read(timer))?);
    match comparison {
        Comparison::AtLeast => Some(remaining),
        Comparison::Greater => Some(remaining.saturating_add(1)),
        _ => None,
    }
}
