//! Asking one session's budgets whether they allow a call, a child or a new limit.
//!
//! `usage_rules` finds the rules and vars that make up a policy's budgets.

use rust_decimal::Decimal;

use super::loaded::LoadedSession;
use crate::base::value::{Truth, Value};
use crate::control::plane::api::error::Error;
use crate::control::plane::api::reason::ReasonCode;
use crate::control::plane::api::ruling::Ruling;
use crate::control::plane::api::usage::Used;
use crate::engine::eval::{ConcreteOracle, EvalScope, Session};
use crate::engine::policy::{Expr, Mark, Policy, Rule, RuleId};

impl LoadedSession {
    /// Adds to what the session has used.
    pub fn add_usage(&mut self, used: &Used) {
        if let Some(engine_session) = &mut self.engine_session {
            used.add_to(&mut engine_session.used);
            self.is_dirty = true;
        }
    }

    /// The refusal for a call of this session or of a descendant, if one of this session's budgets
    /// is spent, or `cost` would overspend it.
    pub fn budget_refusal(&self, cost: Decimal) -> Option<Ruling> {
        let Some((policy, engine_session)) = self.engine() else {
            return Some(self.broken_policy_refusal());
        };

        // A budget's rule fails calls once the limit is reached, but a call may cost exactly what
        // is left. So the rule is asked about a total that is smaller by a negligible amount.
        let mut after_paying = engine_session.clone();
        if !cost.is_zero() {
            let almost_the_cost = cost.saturating_sub(Decimal::new(1, 18));
            after_paying.used.spend = after_paying.used.spend.saturating_add(almost_the_cost);
        }

        let rule = first_met_rule(policy, &after_paying, &self.pinned.usage_rules.budget_rules)?;
        let reason = &policy[rule.reason?];
        let message = format!("{} (the budget of session `{}`)", reason.message, self.id);
        let refusal = Ruling::fail(reason.name.to_string(), message);
        Some(Ruling { rule: Some(rule.name.to_string()), ..refusal })
    }

    /// The refusal that every call of the session gets just now, if the session is on hold or a
    /// rule fails all of its calls, as when it is isolated.
    pub fn blanket_refusal(&self) -> Option<Ruling> {
        if self.mark() == Mark::Waits {
            return Some(self.state_refusal());
        }

        let (policy, engine_session) = self.engine()?;
        let rule = first_met_rule(policy, engine_session, &self.pinned.usage_rules.blanket_rules)?;
        Some(Ruling::declared_refusal(policy, rule.reason?))
    }

    /// Refuses an op that sets a limit on something which the session's host can't count, since
    /// that limit would never be reached. `after` is the engine session as the op would leave it.
    pub fn check_limits_are_measured(&self, after: &Session) -> Result<(), Error> {
        let Some((policy, before)) = self.engine() else {
            return Ok(());
        };

        for limit in &self.pinned.usage_rules.limit_vars {
            if !self.stored.unmeasured.contains(&limit.measure) {
                continue;
            }
            let new_value = &after.vars[limit.var.index()];
            if *new_value != Value::None && *new_value != before.vars[limit.var.index()] {
                let message = format!(
                    "this session's host can't count {}, so `{}` would be ignored",
                    limit.measure.noun(),
                    policy[limit.var].name
                );
                return Err(Error::refusal(ReasonCode::Unmeasured, message));
            }
        }
        Ok(())
    }
}

/// Evaluates a condition that reads only the session. One that can't be evaluated counts as met,
/// so that a faulty limit stops a session and does not free it.
pub fn is_condition_met(engine_session: &Session, condition: &Expr) -> bool {
    let oracle = ConcreteOracle::default();
    let truth = EvalScope::of_session(engine_session, &oracle).truth(condition);
    !matches!(truth, Ok(Truth::False))
}

fn first_met_rule<'p>(
    policy: &'p Policy,
    engine_session: &Session,
    rules: &[RuleId],
) -> Option<&'p Rule> {
    rules.iter().map(|id| &policy[*id]).find(|rule| is_condition_met(engine_session, &rule.when))
}
