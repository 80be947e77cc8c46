//! What time and usage set off, and when that will next be.

use std::sync::Arc;

use super::live::LoadedSession;
use super::ops::{Origin, Sending};
use super::work::UnitOfWork;
use super::{Error, Op, Ruling, SessionQuery, SessionRow, limits};
use crate::base::value::{Truth, Value};
use crate::engine::eval::{self, EvalScope, FiredTrip, Session};
use crate::engine::policy::{Comparison, Expr, Fact, Read, TripId};

/// How often a condition is looked at whose time can't be worked out.
const RECHECK_MILLIS: i64 = 1_000;
/// How often a session is tried again whose row can't be read.
const DAMAGED_MILLIS: i64 = 60_000;

impl UnitOfWork<'_> {
    /// Does what time alone has brought about since the session was stored.
    pub(super) fn catch_up(&mut self, place: usize) -> Result<(), Error> {
        let live = &mut self.sessions[place];
        live.changed |= live.stored_due.flatten().is_some_and(|due| due <= self.now);
        self.expire_calls(place)?;
        self.run_trips(place)
    }

    pub(super) fn run_trips(&mut self, place: usize) -> Result<(), Error> {
        let pinned = Arc::clone(&self.sessions[place].pinned);
        let Ok(policy) = &pinned.policy else { return Ok(()) };
        let mut fired: Vec<FiredTrip> = Vec::new();
        loop {
            let live = &mut self.sessions[place];
            live.advance(self.now);
            let ended = live.has_ended();
            let session = live.session.as_mut().filter(|_| !ended);
            let Some(trip) = session.and_then(|session| policy.fire_next_trip(session, &fired))
            else {
                return Ok(());
            };
            let op = Op { args: trip.arguments(policy).parse()?, ..Op::new(trip.op(policy)) };
            let origin = Origin::Trip { name: trip.name(policy), reason: trip.reason(policy) };
            let ruling = Ruling { noop: trip.noop, ..Ruling::pass() };
            self.accept(place, Sending { op: &op, origin, via: None }, ruling, &policy[trip.op])?;
            fired.push(trip);
        }
    }

    /// Catches up a page of the sessions that are due, and says whether there may be more.
    pub(super) fn sweep(&mut self) -> Result<bool, Error> {
        let query = SessionQuery {
            due_by: Some(self.now),
            limit: Some(limits::MAX_PAGE_RECORDS),
            ..SessionQuery::default()
        };
        let rows = self.rows.sessions(&query)?;
        let more = rows.len() == limits::MAX_PAGE_RECORDS;
        for row in rows {
            match self.admit(row.clone()) {
                // It must not stay at the head of the line, and hold up all other sessions' trips.
                Err(Error::Damaged(_)) => {
                    let due = Some(self.now + DAMAGED_MILLIS);
                    self.rows.update_sessions(&[SessionRow { due, ..row }])?;
                }
                place => self.catch_up(place?)?,
            }
        }
        Ok(more)
    }
}

impl LoadedSession {
    /// When time alone may next change it. Never late, and sometimes early.
    pub(super) fn due(&self) -> Option<i64> {
        let expiry = self.body.asked.iter().map(|asked| asked.expires).min();
        let trips = self.judge().filter(|_| !self.has_ended()).and_then(|(policy, session)| {
            let timed = self.pinned.limits.timed_trips.iter();
            let wait =
                |id: &TripId| wait_for(&policy[*id].when, session, session.fired.contains(id));
            timed.filter_map(wait).min()
        });
        trips.map(|wait| self.body.at.saturating_add(wait)).into_iter().chain(expiry).min()
    }
}

pub(super) fn reads_time(condition: &Expr) -> bool {
    condition.any(&mut |expr| matches!(expr, Expr::Calls(..)))
        || condition
            .reads(|read| matches!(read, Read::Fact(Fact::Wall | Fact::InState | Fact::Throughput)))
}

/// The least time in which a trip's condition could turn true, or for one that has `fired`, false.
fn wait_for(condition: &Expr, session: &Session, fired: bool) -> Option<i64> {
    let oracle = eval::ConcreteOracle::default();
    let scope = EvalScope::of_session(session, &oracle);
    let mut longest = None;
    for conjunct in condition.conjuncts() {
        let holds = !matches!(scope.truth(conjunct), Ok(Truth::False));
        let wait = match (reads_time(conjunct), holds) {
            (false, false) => return None,
            (false, true) => None,
            (true, _) => match (until_passed(&scope, conjunct), holds) {
                (Some(_), true) => None,
                (Some(wait), false) => Some(wait.max(1)),
                (None, _) => (fired || !holds).then_some(RECHECK_MILLIS),
            },
        };
        longest = longest.max(wait);
    }
    longest
}

/// For a condition that a clock has passed some mark, how far off that is.
fn until_passed(scope: &EvalScope<'_, eval::ConcreteOracle>, condition: &Expr) -> Option<i64> {
    let length = |expr: &Expr| match *scope.value(expr).ok()? {
        Value::Duration(millis) => Some(millis),
        _ => None,
    };
    let (clock, comparison, mark) = match condition {
        Expr::Test(clock, comparison, Value::Duration(mark)) => (*clock, *comparison, *mark),
        Expr::Compare(comparison, sides) => match &**sides {
            [Expr::Read(clock), mark] if !reads_time(mark) => (*clock, *comparison, length(mark)?),
            [mark, Expr::Read(clock)] if !reads_time(mark) => {
                (*clock, comparison.mirrored(), length(mark)?)
            }
            _ => return None,
        },
        _ => return None,
    };
    let left = mark.saturating_sub(length(&Expr::Read(clock))?);
    match comparison {
        Comparison::AtLeast => Some(left),
        Comparison::Greater => Some(left.saturating_add(1)),
        _ => None,
    }
}
