//! A session's status, and the selector by which sessions are listed or sent a broadcast.

use std::sync::Arc;

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::delivery::Delivery;
use super::encoding::{exact_decimal, is_default};
use super::usage::{Measure, Used};
use crate::engine::policy::Mark;

/// The vars that set a minimum gap between a session's calls. The longer gap applies.
pub const CALL_GAP_VARS: [&str; 2] = ["throttle_gap", "pace_gap"];

/// A session as it is now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SessionStatus {
    /// The session's id.
    pub session: String,
    /// The name of the session's state.
    pub state: String,
    /// A number that rises with each op by which an operator or a trip changes the session. Turns
    /// and calls don't change it.
    pub revision: u64,
    /// What the session's loop should be doing.
    pub mark: Mark,
    /// The reason of the trip that put the session in this state, or that stopped it.
    pub cause: Option<String>,
    /// Whether the session has ended because it was told to stop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut_short: bool,
    /// The id of the session's parent.
    pub parent: Option<String>,
    /// The session's lane, a label that groups sessions.
    pub lane: Option<String>,
    /// The session's wave, a second label that groups sessions.
    pub wave: Option<String>,
    /// The session's further labels.
    pub labels: Vec<String>,
    /// The var `priority`, or 0. Sessions with a higher one are listed first.
    pub priority: i64,
    /// The digest of the policy that the session was started with.
    pub policy: String,
    /// When the session began.
    #[cfg_attr(feature = "server", schema(value_type = String, format = DateTime))]
    pub created: Timestamp,
    /// For how many milliseconds the session has run.
    pub wall_ms: i64,
    /// What the session and its descendants have used.
    pub used: Used,
    /// What the session's host can count.
    pub measures: Vec<Measure>,
    /// The value of each of the policy's vars.
    #[cfg_attr(feature = "server", schema(value_type = Object))]
    pub vars: Map<String, Value>,
    /// The ops that were accepted and are not yet witnessed, oldest first.
    pub pending: Vec<Delivery>,
    /// How many of the pending ops are overdue.
    pub overdue: usize,
    /// How many of the session's calls wait in the inbox.
    pub asking: usize,
    /// Whether a loop has attached, or has come to a boundary.
    pub attached: bool,
    /// Whether a supervisor watches the agent's process.
    pub supervised: bool,
    /// How many records the session has.
    pub records: u64,
    /// The name of the session's last record, if that is a note from its loop.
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
    #[serde(with = "exact_decimal")]
    #[cfg_attr(feature = "server", schema(value_type = f64))]
    pub used: Decimal,
    /// The value of the var that holds the limit, such as `turn_limit`, if that var is set.
    pub limit: Option<Value>,
}

/// A choice of sessions: those that meet every condition that is given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Selector {
    /// Only the sessions in this lane.
    pub lane: Option<String>,
    /// Only the sessions in this wave.
    pub wave: Option<String>,
    /// Only the sessions with all of these labels.
    pub labels: Vec<String>,
    /// Only the children of this session.
    pub parent: Option<String>,
}

impl SessionStatus {
    /// Works out `budgets` and `paced` from `vars` and `used`.
    pub(crate) fn fill_derived_fields(&mut self) {
        let var_if_set = |name: &str| self.vars.get(name).filter(|value| !value.is_null());

        let mut budgets = Vec::new();
        for measure in Measure::ALL {
            let used = self.used.amount(measure);
            let limit = var_if_set(measure.limit_var());
            if limit.is_some() || !used.is_zero() {
                budgets.push(Budget { measure, used, limit: limit.cloned() });
            }
        }

        self.paced = self.has_call_gap();
        self.budgets = budgets;
    }

    /// Whether the session's calls must be kept apart in time.
    ///
    /// Code that enforces the gap must ask this, and not read `paced`. A status without that key
    /// reads as `false` there, which would let calls through.
    pub(crate) fn has_call_gap(&self) -> bool {
        CALL_GAP_VARS.iter().any(|name| self.vars.get(*name).is_some_and(|gap| !gap.is_null()))
    }

    /// Empties the fields that are worked out for each reader, which are not part of the stored
    /// format.
    pub(crate) fn clear_derived_fields(&mut self) {
        self.budgets.clear();
        self.paced = false;
        self.available_ops = Arc::default();
    }
}

impl Selector {
    /// The sessions of one lane.
    pub fn lane(lane: impl Into<String>) -> Self {
        Self { lane: Some(lane.into()), ..Self::default() }
    }

    /// The sessions of one wave.
    pub fn wave(wave: impl Into<String>) -> Self {
        Self { wave: Some(wave.into()), ..Self::default() }
    }

    /// The sessions that have this label.
    pub fn label(label: impl Into<String>) -> Self {
        Self { labels: vec![label.into()], ..Self::default() }
    }

    /// The children of one session.
    pub fn children_of(parent: impl Into<String>) -> Self {
        Self { parent: Some(parent.into()), ..Self::default() }
    }

    /// Whether the session with this status meets every condition.
    pub fn matches(&self, status: &SessionStatus) -> bool {
        (self.lane.is_none() || self.lane == status.lane)
            && (self.wave.is_none() || self.wave == status.wave)
            && (self.parent.is_none() || self.parent == status.parent)
            && self.matches_labels(&status.labels)
    }

    /// Whether a session with these labels has all the labels that are asked for.
    pub(crate) fn matches_labels(&self, labels: &[String]) -> bool {
        self.labels.iter().all(|wanted| labels.contains(wanted))
    }
}
