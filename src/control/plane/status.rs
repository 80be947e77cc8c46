//! Showing sessions.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::live::{LoadedSession, is_default, millis, timestamp};
use super::principal::Privilege;
use super::work::UnitOfWork;
use super::{Delivery, Error, Measure, Ruling, SessionQuery, Used};
use crate::base::value::TypedValue;
use crate::engine::policy::{Mark, Policy};

/// A session as it is now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SessionStatus {
    /// Its id.
    pub session: String,
    /// The name of its state.
    pub state: String,
    /// Rises with each op that an operator or a trip changes it by. Turns and calls leave it.
    pub revision: u64,
    /// What its loop should be doing.
    pub mark: Mark,
    /// The reason of the trip that put it in this state, or that stopped it.
    pub cause: Option<String>,
    /// Whether it has ended because it was told to stop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut_short: bool,
    /// Its parent's id.
    pub parent: Option<String>,
    /// Its lane.
    pub lane: Option<String>,
    /// Its wave.
    pub wave: Option<String>,
    /// Its labels.
    pub labels: Vec<String>,
    /// Higher ones are listed first.
    pub priority: i64,
    /// The digest of its pinned policy.
    pub policy: String,
    /// When it began.
    #[cfg_attr(feature = "server", schema(value_type = String, format = DateTime))]
    pub created: Timestamp,
    /// For how many milliseconds it has run.
    pub wall_ms: i64,
    /// What it and its descendants have used.
    pub used: Used,
    /// What its host can count.
    pub measures: Vec<Measure>,
    /// Its vars.
    #[cfg_attr(feature = "server", schema(value_type = Object))]
    pub vars: Map<String, Value>,
    /// The ops that were accepted and are not yet witnessed, oldest first.
    pub pending: Vec<Delivery>,
    /// How many of those are overdue.
    pub overdue: usize,
    /// How many of its calls wait in the inbox.
    pub asking: usize,
    /// Whether a loop has attached, or come to a boundary.
    pub attached: bool,
    /// Whether a supervisor watches its process.
    pub supervised: bool,
    /// How many records it has.
    pub records: u64,
    /// The name of its last record, if that is a note of its loop's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Each measure that the session has used or that has a limit, in the order of `Measure`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub budgets: Vec<Budget>,
    /// Whether a minimum gap between calls is in force, by the var `throttle_gap` or `pace_gap`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paced: bool,
    /// The names of the ops that the principal who asked could send now, in the policy's order.
    /// Each could pass with some arguments and have an effect. Sending one may still be refused.
    #[serde(default, skip_serializing_if = "<[String]>::is_empty")]
    #[cfg_attr(feature = "server", schema(value_type = Vec<String>))]
    pub available_ops: Arc<[String]>,
}

/// How much of one measure a session has used, beside the limit on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Budget {
    /// What is counted.
    pub measure: Measure,
    /// The amount that the session and its descendants have used, without trailing zeros.
    #[serde(with = "super::usage::money")]
    #[cfg_attr(feature = "server", schema(value_type = f64))]
    pub used: rust_decimal::Decimal,
    /// The value of the var that holds the limit, such as `turn_limit`, if that var is set.
    pub limit: Option<Value>,
}

impl SessionStatus {
    pub(super) fn derive_from_vars(&mut self) {
        let set_var = |name: &str| self.vars.get(name).filter(|value| !value.is_null());
        let used = &self.used;
        let all = [
            (Measure::Turns, used.turns.into(), "turn_limit"),
            (Measure::Tokens, used.tokens.into(), "token_limit"),
            (Measure::ContextTokens, used.context_tokens.unwrap_or(0).into(), "context_limit"),
            (Measure::Calls, used.calls.into(), "call_limit"),
            (Measure::Questions, used.questions.into(), "question_limit"),
            (Measure::Spend, used.spend.normalize(), "spend_limit"),
        ];
        let budgets = all.into_iter().map(|(measure, used, var)| Budget {
            measure,
            used,
            limit: set_var(var).cloned(),
        });
        self.budgets =
            budgets.filter(|budget| budget.limit.is_some() || !budget.used.is_zero()).collect();
        self.paced = set_var("throttle_gap").is_some() || set_var("pace_gap").is_some();
    }
}

/// Which sessions are meant: those that meet every condition given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Selector {
    /// Those in this lane.
    pub lane: Option<String>,
    /// Those in this wave.
    pub wave: Option<String>,
    /// Those with all of these labels.
    pub labels: Vec<String>,
    /// The children of this session.
    pub parent: Option<String>,
}

impl Selector {
    /// The sessions of one lane.
    pub fn lane(lane: impl Into<String>) -> Self {
        Self { lane: Some(lane.into()), ..Self::default() }
    }

    /// Whether the session with this status meets every condition.
    pub fn matches(&self, status: &SessionStatus) -> bool {
        (self.lane.is_none() || self.lane == status.lane)
            && (self.wave.is_none() || self.wave == status.wave)
            && (self.parent.is_none() || self.parent == status.parent)
            && self.labels.iter().all(|label| status.labels.contains(label))
    }

    pub(super) fn query(&self) -> SessionQuery<'_> {
        let [lane, wave, parent] = [&self.lane, &self.wave, &self.parent].map(Option::as_deref);
        SessionQuery { lane, wave, parent, ..SessionQuery::default() }
    }

    pub(super) fn has_labels(&self, live: &LoadedSession) -> bool {
        self.labels.iter().all(|label| live.body.labels.contains(label))
    }
}

impl LoadedSession {
    pub(super) fn status(&self, now: i64, by: &super::Principal) -> SessionStatus {
        let (body, used) = (&self.body, self.session.as_ref().map(|session| session.used));
        let some = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let pending: Vec<_> = body.queue.iter().map(|queued| queued.delivery(now)).collect();
        let mut status = SessionStatus {
            session: self.id.clone(),
            state: body.state.clone(),
            revision: body.revision,
            mark: self.mark(),
            cause: body.cause.clone(),
            cut_short: body.cut_short,
            parent: body.ancestors.last().cloned(),
            lane: some(&self.lane),
            wave: some(&self.wave),
            labels: body.labels.clone(),
            priority: self.priority(),
            policy: body.policy.clone(),
            created: timestamp(body.created),
            wall_ms: used.map_or(0, |used| millis(used.wall)),
            used: used.map(Used::from).unwrap_or_default(),
            measures: Measure::all_but(&body.unmeasured),
            vars: self.vars(),
            overdue: pending.iter().filter(|op| op.overdue).count(),
            pending,
            asking: body.asked.iter().filter(|asked| asked.is_open()).count(),
            attached: body.attached,
            supervised: body.supervised,
            records: self.records.unsigned_abs(),
            note: body.note.clone(),
            budgets: Vec::new(),
            paced: false,
            available_ops: self
                .judge()
                .zip(self.judge().and_then(|(policy, _)| by.role_in(policy)))
                .map(|((policy, session), role)| {
                    self.pinned.available_ops.get(policy, session, role)
                })
                .unwrap_or_default(),
        };
        status.derive_from_vars();
        status
    }

    /// Every var but the state.
    pub(super) fn vars(&self) -> Map<String, Value> {
        let Some((policy, session)) = self.judge() else { return Map::new() };
        let vars = policy.vars.iter().zip(&session.vars).skip(1);
        vars.map(|(var, value)| (var.name.to_string(), TypedValue(value, &var.ty).to_json()))
            .collect()
    }
}

impl UnitOfWork<'_> {
    pub(super) fn show(&mut self, id: &str, seen: Option<u64>) -> Result<SessionStatus, Error> {
        let place = self.open_for(Privilege::Look, id)?;
        let status = self.sessions[place].status(self.now, self.by);
        if seen == Some(status.records) {
            self.wait_on(place, None);
        }
        Ok(status)
    }

    pub(super) fn policy_of(&mut self, id: &str) -> Result<Arc<Policy>, Error> {
        let place = self.open_for(Privilege::Look, id)?;
        let live = &self.sessions[place];
        live.pinned.policy.clone().map_err(|_| Ruling::of_broken(live).into_error())
    }

    pub(super) fn list(
        &mut self,
        selector: &Selector,
        all: bool,
    ) -> Result<Vec<SessionStatus>, Error> {
        let mut listed = Vec::new();
        for row in self.rows.sessions(&SessionQuery { unended: !all, ..selector.query() })? {
            let live = self.read(row)?;
            let may_see = self.by.may(Privilege::Observe, &live) || self.by.hosts(&live);
            if selector.has_labels(&live) && may_see {
                listed.push(live.status(self.now, self.by));
            }
        }
        listed.sort_by_key(|status| Reverse(status.priority));
        Ok(listed)
    }
}
