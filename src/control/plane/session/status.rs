//! Building a session's public status.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::loaded::LoadedSession;
use crate::base::value::TypedValue;
use crate::control::plane::api::principal::Principal;
use crate::control::plane::api::status::SessionStatus;
use crate::control::plane::api::usage::{Measure, Used};
use crate::control::plane::time::{duration_to_millis, timestamp_from_millis};

impl LoadedSession {
    /// The session as `reader` is shown it. Only the available ops depend on the reader.
    pub fn status(&self, reader: &Principal, now: i64) -> SessionStatus {
        let stored = &self.stored;
        let usage = self.engine_session.as_ref().map(|engine_session| engine_session.used);
        let pending: Vec<_> = stored.queue.iter().map(|op| op.to_delivery(now)).collect();

        let mut status = SessionStatus {
            session: self.id.clone(),
            state: stored.state.clone(),
            revision: stored.revision,
            mark: self.mark(),
            cause: stored.cause.clone(),
            cut_short: stored.cut_short,
            parent: stored.ancestors.last().cloned(),
            lane: non_empty(&self.lane),
            wave: non_empty(&self.wave),
            labels: stored.labels.clone(),
            priority: self.priority(),
            policy: stored.policy_digest.clone(),
            created: timestamp_from_millis(stored.created_at),
            wall_ms: usage.map_or(0, |usage| duration_to_millis(usage.wall)),
            used: usage.map(Used::from).unwrap_or_default(),
            measures: Measure::all_except(&stored.unmeasured),
            vars: self.vars_as_json(),
            overdue: pending.iter().filter(|op| op.overdue).count(),
            pending,
            asking: stored.approvals.iter().filter(|approval| approval.is_unanswered()).count(),
            attached: stored.attached,
            supervised: stored.supervised,
            records: self.record_count.unsigned_abs(),
            note: stored.last_note.clone(),
            budgets: Vec::new(),
            paced: false,
            available_ops: self.available_ops(reader).unwrap_or_default(),
        };
        status.fill_derived_fields();
        status
    }

    /// The value of each var, by name.
    pub fn vars_as_json(&self) -> Map<String, Value> {
        let Some((policy, engine_session)) = self.engine() else {
            return Map::new();
        };

        // The engine keeps the state as its first var.
        let vars = policy.vars.iter().zip(&engine_session.vars).skip(1);
        vars.map(|(var, value)| (var.name.to_string(), TypedValue(value, &var.ty).to_json()))
            .collect()
    }

    /// This is `None` if the policy is broken, or doesn't have the sender's role.
    fn available_ops(&self, sender: &Principal) -> Option<Arc<[String]>> {
        let (policy, engine_session) = self.engine()?;
        let role = sender.role_in(policy)?;
        Some(self.pinned.available_ops.get(policy, engine_session, role))
    }
}

fn non_empty(text: &str) -> Option<String> {
    if text.is_empty() { None } else { Some(text.to_owned()) }
}
