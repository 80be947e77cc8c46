//! Firing trips, and bringing sessions up to date with the clock.
//!
//! A trip is an op that the policy sends by itself when a condition turns true. Trips are tried
//! after each change to a session. For what time alone brings about, a session *catches up*
//! whenever a command opens it, and a *sweep* catches up the sessions that no command has opened.

use std::sync::Arc;

use super::submission::{OpOrigin, OpSubmission};
use super::unit_of_work::{SessionIndex, UnitOfWork};
use crate::control::plane::limits::MAX_SWEPT_SESSIONS;
use crate::control::plane::session::RowState;
use crate::control::plane::{Error, Op, Ruling, SessionQuery, SessionRow};
use crate::engine::eval::FiredTrip;

/// How long a sweep leaves a session alone after finding its row damaged.
const DAMAGED_RETRY_MILLIS: i64 = 60_000;

impl UnitOfWork<'_> {
    /// Fires the session's trips, one after another, until none is due.
    pub(super) fn run_trips(&mut self, index: SessionIndex) -> Result<(), Error> {
        let pinned = Arc::clone(&self.sessions[index].pinned);
        let Ok(policy) = &pinned.policy else {
            return Ok(());
        };

        // The engine is told which trips have fired in this run, so that the run comes to an end.
        let mut fired: Vec<FiredTrip> = Vec::new();
        loop {
            // The last op may have changed the state or the queue, which trips can read.
            let session = &mut self.sessions[index];
            session.advance_clock(self.now);
            if session.has_ended() {
                return Ok(());
            }
            let Some(engine_session) = &mut session.engine_session else {
                return Ok(());
            };
            let Some(trip) = policy.fire_next_trip(engine_session, &fired) else {
                return Ok(());
            };

            // The engine has judged and applied the trip's op, so it only remains to accept it.
            let op = Op { args: trip.arguments(policy).parse()?, ..Op::new(trip.op(policy)) };
            let origin = OpOrigin::Trip { name: trip.name(policy), reason: trip.reason(policy) };
            let ruling = Ruling { noop: trip.noop, ..Ruling::pass() };
            self.accept_op(index, OpSubmission::new(&op, origin), ruling, &policy[trip.op])?;
            fired.push(trip);
        }
    }

    /// Catches up a session's ancestors, whose trips may cascade to it, and then the session.
    pub(super) fn catch_up_with_ancestors(&mut self, index: SessionIndex) -> Result<(), Error> {
        for ancestor in self.load_ancestors(index)? {
            self.catch_up(ancestor)?;
        }
        self.catch_up(index)
    }

    /// Does what time alone has brought about since the session was stored.
    pub(super) fn catch_up(&mut self, index: SessionIndex) -> Result<(), Error> {
        // A row that was due is written even if nothing happens, so that it gets a new due time.
        let session = &mut self.sessions[index];
        if let RowState::Stored { due: Some(due) } = session.row_state
            && due <= self.now
        {
            session.is_dirty = true;
        }

        self.void_expired_calls(index)?;
        self.run_trips(index)
    }

    /// Catches up one batch of the sessions that are due, and returns whether there may be more.
    pub(super) fn sweep(&mut self) -> Result<bool, Error> {
        let rows = self.rows.sessions(&SessionQuery {
            due_by: Some(self.now),
            limit: Some(MAX_SWEPT_SESSIONS),
            ..SessionQuery::default()
        })?;
        let may_be_more = rows.len() == MAX_SWEPT_SESSIONS;

        for row in rows {
            match self.load_row(row.clone()) {
                Ok(index) => self.catch_up(index)?,
                // A damaged row that stayed due would fill every batch, and so hold up the trips of
                // all other sessions.
                Err(Error::Damaged(_)) => {
                    let due = Some(self.now + DAMAGED_RETRY_MILLIS);
                    self.rows.update_sessions(&[SessionRow { due, ..row }])?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(may_be_more)
    }
}
