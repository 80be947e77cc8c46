//! One session, read from its row.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::inbox::PendingApproval;
use super::pinned::Pinned;
use super::queue::Queued;
use super::{Error, Json, Measure, Plane, SessionRow, TransactionRows};
use crate::base::value::Value;
use crate::engine::eval::{Identity, Session};
use crate::engine::policy::{Mark, Policy};

pub(super) struct LoadedSession {
    pub id: String,
    pub lane: String,
    pub wave: String,
    pub records: i64,
    pub body: SessionState,
    pub pinned: Arc<Pinned>,
    /// `None` if the pinned policy no longer compiles.
    pub session: Option<Session>,
    /// The `due` of its row, if it has a row.
    pub stored_due: Option<Option<i64>>,
    pub changed: bool,
}

/// What a row keeps beside its columns. Times are milliseconds since 1970.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SessionState {
    pub policy: String,
    /// From the root down to the parent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub own_files: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// The name of the token with which its tree was begun.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    pub created: i64,
    /// The time up to which `saved` has been advanced.
    pub at: i64,
    pub state: String,
    pub mark: Option<Mark>,
    /// The reason of the trip that led to this state, or to the stop that it ended in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Whether it ended from a state that drains or aborts.
    #[serde(skip_serializing_if = "is_default")]
    pub cut_short: bool,
    pub revision: u64,
    /// The hash of the last record.
    pub head: String,
    /// The name of the last record, if that is a note.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    pub saved: Option<Json>,
    /// How many ops have been accepted, and how many calls sent to the inbox.
    pub ops: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub calls: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub queue: Vec<Queued>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub asked: Vec<PendingApproval>,
    /// The name and the id of the op that led to this state, if the loop declined it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub declined: Option<(String, String)>,
    /// What its host can't measure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unmeasured: Vec<Measure>,
    #[serde(skip_serializing_if = "is_default")]
    pub attached: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub supervised: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub has_children: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_call: Option<i64>,
    /// Tokens used before the present state, which throughput leaves out.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier_tokens: i64,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(super) fn timestamp(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap_or(Timestamp::MAX)
}

pub(super) fn millis(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}

pub(super) fn duration(millis: i64) -> Duration {
    Duration::from_millis(millis.try_into().unwrap_or(0))
}

fn damaged(row: &SessionRow, why: impl Display) -> Error {
    Error::Damaged(format!("session `{}` can't be read: {why}", row.id))
}

impl SessionState {
    pub fn of(row: &SessionRow) -> Result<Self, Error> {
        serde_json::from_str(&row.body).map_err(|why| damaged(row, why))
    }
}

impl LoadedSession {
    /// The session as it is `now`, before any trip that has come due.
    pub fn read(
        plane: &Plane,
        rows: &mut dyn TransactionRows,
        row: SessionRow,
        now: i64,
    ) -> Result<Self, Error> {
        let body = SessionState::of(&row)?;
        let pinned = plane.policies.find(rows, &body.policy)?;
        let restore = |(policy, saved): (&Policy, &Json)| {
            policy.restore(saved.as_str()).map_err(|why| damaged(&row, why))
        };
        let session =
            pinned.policy.as_deref().ok().zip(body.saved.as_ref()).map(restore).transpose()?;
        let SessionRow { id, lane, wave, records, due, .. } = row;
        let stored_due = Some(due);
        let mut live =
            Self { id, lane, wave, records, body, pinned, session, stored_due, changed: false };
        live.identify(plane);
        live.advance(now);
        Ok(live)
    }

    pub fn into_row(mut self) -> Result<SessionRow, Error> {
        let due = self.due();
        if let (Ok(policy), Some(session)) = (&self.pinned.policy, &mut self.session) {
            // The row has the identity already.
            session.identity = None;
            self.body.saved = Some(policy.save(session).parse()?);
        }
        Ok(SessionRow {
            root: self.body.ancestors.first().unwrap_or(&self.id).clone(),
            parent: self.body.ancestors.last().cloned(),
            ended: self.has_ended(),
            asking: self.body.asked.iter().any(PendingApproval::is_open),
            body: serde_json::to_string(&self.body)?,
            id: self.id,
            lane: self.lane,
            wave: self.wave,
            due,
            records: self.records,
        })
    }

    pub fn identify(&mut self, plane: &Plane) {
        if let Some(session) = &mut self.session {
            session.identify(Identity {
                id: self.id.clone(),
                lane: self.lane.clone(),
                wave: self.wave.clone(),
                labels: self.body.labels.clone(),
                own_files: [&self.body.own_files[..], &plane.store_files].concat(),
                root: self.body.folder.clone(),
            });
        }
    }

    /// Lets time pass, and works out the facts that depend on it. A clock that is set back stops
    /// the session's own until it has caught up.
    pub fn advance(&mut self, now: i64) {
        let (ended, body) = (self.has_ended(), &mut self.body);
        let Some(session) = self.session.as_mut().filter(|_| !ended) else { return };
        session.advance(duration(now - body.at));
        body.at = body.at.max(now);
        let used = &mut session.used;
        let tokens = Decimal::from(used.tokens - body.earlier_tokens);
        let seconds = Decimal::new(millis(used.in_state), 3);
        used.throughput = tokens.checked_div(seconds).unwrap_or_default().round_dp(3).normalize();
        let since = body.queue.iter().filter_map(|queued| queued.passed_over).min();
        used.unwitnessed_for = duration(since.zip(body.last_call).map_or(0, |(a, b)| b - a));
    }

    /// Copies the state from the evaluator's session, after something may have changed it.
    pub fn note_state(&mut self) {
        let Some((policy, session)) = self.judge() else { return };
        if session.state(policy) != self.body.state {
            let (state, mark) = (session.state(policy).to_owned(), session.mark(policy));
            self.body.earlier_tokens = session.used.tokens;
            (self.body.state, self.body.mark) = (state, Some(mark));
        }
    }

    pub fn judge(&self) -> Option<(&Policy, &Session)> {
        self.pinned.policy.as_deref().ok().zip(self.session.as_ref())
    }

    pub fn mark(&self) -> Mark {
        self.body.mark.unwrap_or(Mark::Aborts)
    }

    pub fn has_ended(&self) -> bool {
        self.mark() == Mark::Final
    }

    pub fn is_stopping(&self) -> bool {
        matches!(self.mark(), Mark::Drains | Mark::Aborts | Mark::Final)
    }

    /// Whether it was told to abort so long ago that whatever ran it may be gone.
    pub fn is_abandoned(&self) -> bool {
        let is_overdue = |session: &Session| session.used.in_state >= Duration::from_secs(60);
        self.mark() == Mark::Aborts && self.session.as_ref().is_some_and(is_overdue)
    }

    /// Whether it is `other`, or descends from it.
    pub fn is_within(&self, other: &str) -> bool {
        self.id == other || self.body.ancestors.iter().any(|ancestor| ancestor == other)
    }

    /// An `int` or `duration` var that the runtime acts on, if the policy has it and it is set.
    pub fn setting(&self, name: &str) -> Option<i64> {
        let (policy, session) = self.judge()?;
        match session.vars[policy.names.vars.get(name)?.index()] {
            Value::Int(number) | Value::Duration(number) => Some(number),
            _ => None,
        }
    }

    pub fn priority(&self) -> i64 {
        self.setting("priority").unwrap_or(0)
    }

    /// How far apart its calls must be.
    pub fn gap(&self) -> Option<i64> {
        self.setting("throttle_gap").max(self.setting("pace_gap"))
    }
}
