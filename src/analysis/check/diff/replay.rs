//! Runs requests through the real evaluator under both policies.
//!
//! This is the only place where an [`Example`] is made. However a request was guessed, it becomes
//! an example only if the evaluator shows the difference that was sought.

use super::PolicyComparison;
use super::example::{Example, ExampleRequest, ExampleResult};
use super::side::{BySide, Side};
use crate::engine::eval::{NamedValues, Session};
use crate::engine::policy::Policy;

/// The difference between the two policies that an example has to show.
#[derive(Clone, Copy)]
pub(super) enum Difference<'a> {
    /// This side gives the last request a milder verdict.
    Milder(Side),
    /// The verdicts agree, and the states afterwards differ.
    State,
    /// The verdicts agree, and the values of this var afterwards differ.
    Var(&'a str),
    /// This side fires more trips, and the sessions differ afterwards.
    MoreTrips(Side),
}

impl PolicyComparison<'_> {
    /// Sends `requests` under both policies, to new sessions that are changed by `given`. Returns
    /// the run as an example if it shows `difference`.
    pub(super) fn replay(
        &self,
        given: NamedValues,
        requests: Vec<ExampleRequest>,
        difference: Difference<'_>,
    ) -> Option<Example> {
        let mut sessions = self.start_sessions(&given)?;
        let mut old = send_requests(self.policies.old, &mut sessions.old, &requests);
        let mut new = send_requests(self.policies.new, &mut sessions.new, &requests);

        // Where the verdicts differ, that is the news, and the vars would only distract from it.
        if old.verdict == new.verdict {
            // The first var is the lifecycle state, which a result shows in a field of its own.
            for var in self.policies.old.vars.iter().skip(1) {
                if let Some(old_value) = sessions.old.var(self.policies.old, &var.name)
                    && let Some(new_value) = sessions.new.var(self.policies.new, &var.name)
                    && old_value != new_value
                {
                    old.vars.insert(var.name.to_string(), old_value);
                    new.vars.insert(var.name.to_string(), new_value);
                }
            }
        }

        if !difference.is_shown_by(BySide { old: &old, new: &new }) {
            return None;
        }
        Some(Example { session: given, requests, old, new })
    }

    /// Makes a new session of each policy and lays `given` over it, as `opgate decide` does with a
    /// request's `session`. Returns `None` if either policy can't take those values.
    pub(super) fn start_sessions(&self, given: &NamedValues) -> Option<BySide<Session>> {
        let old = self.start_session(Side::Old, given)?;
        let new = self.start_session(Side::New, given)?;
        Some(BySide { old, new })
    }

    fn start_session(&self, side: Side, given: &NamedValues) -> Option<Session> {
        let policy = self.policies[side];
        let other_policy = self.policies[side.other()];
        let mut session = policy.session();

        // The given `session` key replaces all that a saved session has under that key.
        if given.contains_key("session") {
            session.fired_trips.clear();
            session.turn_over = false;
        }

        // A var that only the other policy declares means nothing to this one.
        let values = given.iter().filter(|(name, _)| {
            policy.names.vars.contains_key(name.as_str())
                || !other_policy.names.vars.contains_key(name.as_str())
        });
        policy.carry_values(&mut session, values).ok()?;
        Some(session)
    }
}

impl Difference<'_> {
    fn is_shown_by(self, results: BySide<&ExampleResult>) -> bool {
        let BySide { old, new } = results;
        match self {
            Self::Milder(side) => results[side].verdict < results[side.other()].verdict,
            Self::State => old.verdict == new.verdict && old.state != new.state,
            Self::Var(name) => old.vars.contains_key(name),
            Self::MoreTrips(side) => {
                let sessions_differ = old.state != new.state || !old.vars.is_empty();
                results[side].trips.len() > results[side.other()].trips.len() && sessions_differ
            }
        }
    }
}

/// Applies `requests` in order, and describes the last. With no requests, it fires the due trips.
fn send_requests(
    policy: &Policy,
    session: &mut Session,
    requests: &[ExampleRequest],
) -> ExampleResult {
    let mut last_applied = None;
    for request in requests {
        last_applied = Some(policy.apply(session, &request.parse_for(policy)));
    }

    let decision = last_applied.as_ref().map(|applied| applied.decision);
    let trips = match last_applied {
        Some(applied) => applied.trips,
        None => policy.run_trips(session),
    };
    ExampleResult {
        verdict: decision.map(|decision| decision.verdict()),
        reason: decision.and_then(|decision| decision.reason(policy)).map(str::to_owned),
        rule: decision.and_then(|decision| decision.rule(policy)).map(str::to_owned),
        trips: trips.iter().map(|trip| trip.name(policy).to_owned()).collect(),
        state: session.state(policy).to_owned(),
        vars: NamedValues::new(),
    }
}
