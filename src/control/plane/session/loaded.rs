//! A session while a command works on it: loading it from its row, its clock, and saving it.
//!
//! A live session has two halves. The *engine session* is what the policy judges: the state, the
//! vars and the usage. The [`SessionState`] is what the plane adds, such as the queue of ops.

use std::sync::Arc;
use std::time::Duration;

use rust_decimal::Decimal;

use super::pinned::{PinnedPolicy, PolicyCache};
use super::stored::{PendingApproval, SessionState, unreadable_session};
use crate::base::value::Value;
use crate::control::plane::api::error::Error;
use crate::control::plane::api::reason::ReasonCode;
use crate::control::plane::api::ruling::Ruling;
use crate::control::plane::api::status::CALL_GAP_VARS;
use crate::control::plane::rows::{SessionRow, TransactionRows};
use crate::control::plane::time::{duration_from_millis, duration_to_millis};
use crate::engine::eval::{Identity, Session};
use crate::engine::policy::{Mark, Policy};

/// How long a session may stay in a state that aborts before its supervisor is presumed gone.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// One session in memory.
pub struct LoadedSession {
    pub id: String,
    /// The lane, or the empty string.
    pub lane: String,
    /// The wave, or the empty string.
    pub wave: String,
    pub record_count: i64,
    pub stored: SessionState,
    pub pinned: Arc<PinnedPolicy>,
    /// This is `None` if the pinned policy does not compile, or once did not and the session was
    /// stopped without it.
    pub engine_session: Option<Session>,
    pub row_state: RowState,
    /// Whether the row must be written when the command succeeds.
    pub is_dirty: bool,
}

/// Whether the store has a row for a session.
#[derive(Clone, Copy, PartialEq)]
pub enum RowState {
    /// The current command created the session.
    New,
    /// The session was read from a row, whose column `due` had this value.
    Stored { due: Option<i64> },
}

impl LoadedSession {
    /// Reads a row, and advances the session's clock to `now`. This fires no trip.
    pub fn from_row(
        row: SessionRow,
        policies: &PolicyCache,
        rows: &mut dyn TransactionRows,
        store_files: &[String],
        now: i64,
    ) -> Result<Self, Error> {
        let stored = SessionState::from_row(&row)?;
        let pinned = policies.load(rows, &stored.policy_digest)?;
        let engine_session = match (&pinned.policy, &stored.saved_engine_session) {
            (Ok(policy), Some(saved)) => {
                let restored = policy.restore(saved.as_str());
                Some(restored.map_err(|cause| unreadable_session(&row.id, cause))?)
            }
            _ => None,
        };

        let mut session = Self {
            id: row.id,
            lane: row.lane,
            wave: row.wave,
            record_count: row.records,
            stored,
            pinned,
            engine_session,
            row_state: RowState::Stored { due: row.due },
            is_dirty: false,
        };
        session.set_identity(store_files);
        session.advance_clock(now);
        Ok(session)
    }

    /// The row to store. `due` is when the passing of time may next change the session.
    pub fn into_row(mut self, due: Option<i64>) -> Result<SessionRow, Error> {
        if let (Ok(policy), Some(engine_session)) = (&self.pinned.policy, &mut self.engine_session)
        {
            // The identity is rebuilt from the row on loading, so it is not saved a second time.
            engine_session.identity = None;
            self.stored.saved_engine_session = Some(policy.save(engine_session).parse()?);
        }

        Ok(SessionRow {
            root: self.stored.ancestors.first().unwrap_or(&self.id).clone(),
            parent: self.stored.ancestors.last().cloned(),
            ended: self.has_ended(),
            asking: self.stored.approvals.iter().any(PendingApproval::is_unanswered),
            body: serde_json::to_string(&self.stored)?,
            id: self.id,
            lane: self.lane,
            wave: self.wave,
            due,
            records: self.record_count,
        })
    }

    /// Gives the engine session what a policy reads as `session.id`, `own_files` and so on.
    pub fn set_identity(&mut self, store_files: &[String]) {
        if let Some(engine_session) = &mut self.engine_session {
            engine_session.identify(Identity {
                id: self.id.clone(),
                lane: self.lane.clone(),
                wave: self.wave.clone(),
                labels: self.stored.labels.clone(),
                own_files: [self.stored.own_files.as_slice(), store_files].concat(),
                root: self.stored.root_folder.clone(),
            });
        }
    }

    /// Lets time pass until `now`, and works out the facts that depend on time.
    ///
    /// The session's clock never runs backwards. If the system's clock is set back, the session's
    /// stands still until the system's has caught up. It also stops when the session ends.
    pub fn advance_clock(&mut self, now: i64) {
        if self.has_ended() {
            return;
        }
        let Some(engine_session) = &mut self.engine_session else {
            return;
        };
        let stored = &mut self.stored;

        engine_session.advance(duration_from_millis(now - stored.clock));
        stored.clock = stored.clock.max(now);

        // Throughput is in tokens a second, over the time in the present state.
        let used = &mut engine_session.used;
        let tokens = Decimal::from(used.tokens - stored.tokens_before_state);
        let seconds = Decimal::new(duration_to_millis(used.in_state), 3);
        used.throughput = tokens.checked_div(seconds).unwrap_or_default().round_dp(3).normalize();

        // This counts up to the last call and not up to now, since an idle loop ignores nothing.
        let ignored_since = stored.queue.iter().filter_map(|op| op.ignored_since).min();
        used.unwitnessed_for = match (ignored_since, stored.last_call_at) {
            (Some(since), Some(last_call)) => duration_from_millis(last_call - since),
            _ => Duration::ZERO,
        };
    }

    /// Copies the state and its mark from the engine session, if the state has changed there.
    pub fn sync_state(&mut self) {
        let (Ok(policy), Some(engine_session)) = (&self.pinned.policy, &self.engine_session) else {
            return;
        };

        let state = engine_session.state(policy);
        if state != self.stored.state {
            self.stored.state = state.to_owned();
            self.stored.mark = Some(engine_session.mark(policy));
            self.stored.tokens_before_state = engine_session.used.tokens;
        }
    }

    /// Notes that the loop has finished a turn. A session that drains passes no call after that.
    pub fn end_turn(&mut self) {
        if let (Ok(policy), Some(engine_session)) = (&self.pinned.policy, &mut self.engine_session)
        {
            let was_over = engine_session.turn_over;
            engine_session.finish_turn(policy);
            self.is_dirty |= engine_session.turn_over != was_over;
        }
    }

    /// The policy and the engine session, which together judge ops and calls. This is `None` if the
    /// policy is broken, so that the session can only be stopped.
    pub fn engine(&self) -> Option<(&Policy, &Session)> {
        self.pinned.policy.as_deref().ok().zip(self.engine_session.as_ref())
    }

    /// What the loop should be doing. A row without a mark tells it to abort, which is safe.
    pub fn mark(&self) -> Mark {
        self.stored.mark.unwrap_or(Mark::Aborts)
    }

    pub fn has_ended(&self) -> bool {
        self.mark().has_ended()
    }

    pub fn is_stopping_or_ended(&self) -> bool {
        self.mark().is_stopping_or_ended()
    }

    /// Whether the session was told to abort so long ago that whatever ran it may be gone.
    pub fn is_abandoned(&self) -> bool {
        let is_overdue = |engine_session: &Session| engine_session.used.in_state >= ABANDONED_AFTER;
        self.mark() == Mark::Aborts && self.engine_session.as_ref().is_some_and(is_overdue)
    }

    /// Whether this session has the id `ancestor`, or descends from the session that has it.
    pub fn is_in_subtree_of(&self, ancestor: &str) -> bool {
        self.id == ancestor || self.stored.ancestors.iter().any(|id| id == ancestor)
    }

    /// The value of an `int` var, or of a `duration` var in milliseconds, if it exists and is set.
    pub fn numeric_var(&self, name: &str) -> Option<i64> {
        let (policy, engine_session) = self.engine()?;
        let var = policy.names.vars.get(name)?;
        match engine_session.vars[var.index()] {
            Value::Int(number) | Value::Duration(number) => Some(number),
            _ => None,
        }
    }

    pub fn priority(&self) -> i64 {
        self.numeric_var("priority").unwrap_or(0)
    }

    /// When the next call may go ahead, if a minimum gap between calls puts that in the future.
    pub fn throttled_until(&self) -> Option<i64> {
        let last_call = self.stored.last_call_at?;
        let gap = CALL_GAP_VARS.iter().filter_map(|name| self.numeric_var(name)).max()?;
        let next_call = last_call.saturating_add(gap);
        if next_call > self.stored.clock { Some(next_call) } else { None }
    }

    /// The refusal for something that the session's state doesn't allow. The policy may give each
    /// state its own reason for that.
    pub fn state_refusal(&self) -> Ruling {
        if let Some((policy, engine_session)) = self.engine()
            && let Some(reason) = policy[engine_session.state_id()].refuses
        {
            return Ruling::declared_refusal(policy, reason);
        }
        Ruling::refusal(ReasonCode::NotRunning, "the session is not running")
    }

    /// The refusal for anything but a hard stop, when the session's policy is broken.
    pub fn broken_policy_refusal(&self) -> Ruling {
        let errors = self.pinned.policy.as_ref().err().map(ToString::to_string).unwrap_or_default();
        let first_line = errors.lines().next().unwrap_or_default();
        let message = format!(
            "the session's policy no longer compiles, so it can only be stopped: {first_line}"
        );
        Ruling::refusal(ReasonCode::PolicyError, message)
    }
}
