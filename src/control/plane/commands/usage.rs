//! Counting what a session uses.
//!
//! Whatever a session uses is also charged to each of its ancestors, so that a budget covers a
//! whole tree and an agent gains nothing by delegating.

use std::sync::Arc;

use rust_decimal::Decimal;
use serde_json::json;

use super::submission::{OpOrigin, OpSubmission};
use super::unit_of_work::{SessionIndex, UnitOfWork};
use crate::control::plane::api::principal::Privilege;
use crate::control::plane::log::draft::RecordDraft;
use crate::control::plane::session::is_condition_met;
use crate::control::plane::{Error, Op, RecordKind, Used};

impl UnitOfWork<'_> {
    /// Adds the usage that a loop reports, and fires the trips of any budget that it exhausts.
    pub(super) fn report_usage(&mut self, id: &str, used: &Used) -> Result<(), Error> {
        let index = self.open_for(Privilege::Loop, id)?;
        if used.spend < Decimal::ZERO {
            return Err(Error::malformed("`spend` can't be negative"));
        }
        self.sessions[index].add_usage(used);

        let mut draft = RecordDraft::new(RecordKind::Usage, "usage", "counted");
        draft.trigger = json!(used);
        self.record(index, draft)?;

        self.charge_ancestors(index, used)?;
        self.run_trips(index)
    }

    /// Counts a question to a person about a call that did not go ahead in the end.
    pub(super) fn count_question(&mut self, index: SessionIndex) -> Result<(), Error> {
        let used = Used { questions: 1, ..Used::default() };
        self.sessions[index].add_usage(&used);
        self.charge_ancestors(index, &used)
    }

    /// Adds a session's usage to each of its ancestors, and then fires their trips.
    pub(super) fn charge_ancestors(
        &mut self,
        index: SessionIndex,
        used: &Used,
    ) -> Result<(), Error> {
        // Each session has a context of its own.
        let shared_usage = Used { context_tokens: None, ..*used };
        let ancestors = self.load_ancestors(index)?;
        for &ancestor in &ancestors {
            self.sessions[ancestor].add_usage(&shared_usage);
        }

        for ancestor in ancestors {
            if self.sessions[ancestor].has_ended() {
                self.enforce_budget_of_ended(ancestor, index)?;
            } else {
                self.run_trips(ancestor)?;
            }
        }
        Ok(())
    }

    /// An ended session fires no trips, but its budgets still bind the descendants that outlive it.
    /// If one is spent, this sends the op of its trip straight to `descendant`.
    fn enforce_budget_of_ended(
        &mut self,
        ended_ancestor: SessionIndex,
        descendant: SessionIndex,
    ) -> Result<(), Error> {
        if self.sessions[descendant].is_stopping_or_ended() {
            return Ok(());
        }
        let ancestor = &self.sessions[ended_ancestor];
        let pinned = Arc::clone(&ancestor.pinned);
        let (Ok(policy), Some(engine_session)) = (&pinned.policy, &ancestor.engine_session) else {
            return Ok(());
        };

        let mut trips = pinned.usage_rules.budget_trips.iter().map(|trip| &policy[*trip]);
        let Some(trip) = trips.find(|trip| is_condition_met(engine_session, &trip.when)) else {
            return Ok(());
        };

        let ancestor_id = ancestor.id.clone();
        let submission = OpSubmission {
            op: &Op::new(policy[trip.op].name.as_str()),
            origin: OpOrigin::Trip { name: &trip.name, reason: &policy[trip.reason].name },
            cascaded_from: Some(&ancestor_id),
        };
        self.submit_op(descendant, submission)?;
        Ok(())
    }
}
