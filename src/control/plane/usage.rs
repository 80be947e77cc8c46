//! Budgets: what a session uses, its ancestors use too.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::live::LoadedSession;
use super::ops::{Origin, Sending};
use super::principal::Privilege;
use super::record::{Draft, RecordKind};
use super::trips::reads_time;
use super::work::UnitOfWork;
use super::{Error, Op, Reply, Ruling};
use crate::base::value::{Truth, Value};
use crate::engine::eval::{self, EvalScope, Session, Usage};
use crate::engine::policy::{
    Expr, Fact, Mark, Policy, Read, RuleId, RuleTarget, TripId, VarId, Verdict,
};

/// An amount of each thing that budgets limit. In a report, all is added to the session's totals
/// but `context_tokens`, which replaces the last one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Used {
    /// Turns of the loop.
    pub turns: u64,
    /// Tokens.
    pub tokens: u64,
    /// Tokens now in the model's context.
    pub context_tokens: Option<u64>,
    /// Calls. The gate counts those that it passes.
    pub calls: u64,
    /// Questions put to a person. The gate counts those that it puts.
    pub questions: u64,
    /// Money.
    #[serde(with = "money")]
    #[cfg_attr(feature = "server", schema(value_type = f64, default = 0))]
    pub spend: Decimal,
}

/// Something that a host can count. Time needs no host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// Turns of the loop.
    Turns,
    /// Tokens, and so throughput.
    Tokens,
    /// Tokens in the model's context.
    ContextTokens,
    /// Calls.
    Calls,
    /// Questions put to a person.
    Questions,
    /// Money.
    Spend,
}

/// What a policy's trips and rules say about usage.
#[derive(Debug, Default)]
pub(super) struct Limits {
    /// The vars that are limits, each with what it limits.
    vars: Vec<(VarId, Measure)>,
    /// The rules that fail any call once something that descendants share is spent.
    rules: Vec<RuleId>,
    /// The rules that fail every call alike, whatever their cause.
    bars: Vec<RuleId>,
    /// The trips that stop a whole tree for the same cause.
    shared_trips: Vec<TripId>,
    pub timed_trips: Vec<TripId>,
}

impl Measure {
    /// Every one.
    pub const ALL: [Self; 6] =
        [Self::Turns, Self::Tokens, Self::ContextTokens, Self::Calls, Self::Questions, Self::Spend];

    pub(super) fn all_but(these: &[Self]) -> Vec<Self> {
        Self::ALL.into_iter().filter(|measure| !these.contains(measure)).collect()
    }

    fn of(read: Read) -> Option<Self> {
        match read {
            Read::Fact(Fact::Turns) => Some(Self::Turns),
            Read::Fact(Fact::Tokens | Fact::Throughput) => Some(Self::Tokens),
            Read::Fact(Fact::ContextTokens) => Some(Self::ContextTokens),
            Read::Fact(Fact::Calls) => Some(Self::Calls),
            Read::Fact(Fact::Questions) => Some(Self::Questions),
            Read::Fact(Fact::Spend) => Some(Self::Spend),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        ["turns", "tokens", "context tokens", "calls", "questions", "money"][self as usize]
    }
}

impl From<Usage> for Used {
    fn from(used: Usage) -> Self {
        Self {
            turns: used.turns.unsigned_abs(),
            tokens: used.tokens.unsigned_abs(),
            context_tokens: Some(used.context_tokens.unsigned_abs()),
            calls: used.calls.unsigned_abs(),
            questions: used.questions.unsigned_abs(),
            spend: used.spend,
        }
    }
}

impl Used {
    pub(super) fn add_to(&self, used: &mut Usage) {
        let add = |total: &mut i64, more: u64| *total = total.saturating_add_unsigned(more);
        add(&mut used.turns, self.turns);
        add(&mut used.tokens, self.tokens);
        add(&mut used.calls, self.calls);
        add(&mut used.questions, self.questions);
        used.spend = used.spend.saturating_add(self.spend);
        if let Some(tokens) = self.context_tokens {
            used.context_tokens = tokens.try_into().unwrap_or(i64::MAX);
        }
    }
}

impl Limits {
    pub fn of(policy: &Policy) -> Self {
        let is_of_session = |condition: &Expr| {
            !condition.reads(|read| !matches!(read, Read::Var(_) | Read::Fact(_) | Read::Item(_)))
        };
        let is_shared = |condition: &Expr| {
            use Fact::{Calls, Questions, Spend, Tokens, Turns};
            let is_budget =
                |read| matches!(read, Read::Fact(Turns | Tokens | Calls | Questions | Spend));
            condition.reads(is_budget) && is_of_session(condition)
        };
        let bars = policy.rules.iter().zip((0..).map(RuleId)).filter(|(rule, _)| {
            rule.verdict == Some(Verdict::Fail)
                && rule.targets.contains(&RuleTarget::Any)
                && is_of_session(&rule.when)
        });
        let bars: Vec<RuleId> = bars.map(|(_, id)| id).collect();
        let rules = Vec::from_iter(bars.iter().copied().filter(|id| is_shared(&policy[*id].when)));
        let mut vars =
            Vec::from_iter(policy.names.vars.get("pace_tokens").map(|var| (*var, Measure::Tokens)));
        let trips = policy.trips.iter().map(|trip| &trip.when);
        for condition in trips.chain(rules.iter().map(|rule| &policy[*rule].when)) {
            condition.any(&mut |expr| {
                if let Expr::Compare(..) = expr {
                    let mut measure = None;
                    expr.for_each_read(|read| measure = measure.or(Measure::of(read)));
                    expr.for_each_read(|read| {
                        if let (Read::Var(var), Some(measure)) = (read, measure) {
                            vars.push((var, measure));
                        }
                    });
                }
                false
            });
        }
        let trips_where = |test: &dyn Fn(TripId) -> bool| {
            (0..policy.trips.len() as u32).map(TripId).filter(|id| test(*id)).collect()
        };
        let shared_trips = trips_where(&|id| {
            let trip = &policy[id];
            policy[trip.op].cascades && trip.arguments.is_empty() && is_shared(&trip.when)
        });
        Self {
            vars,
            rules,
            bars,
            shared_trips,
            timed_trips: trips_where(&|id| reads_time(&policy[id].when)),
        }
    }
}

impl LoadedSession {
    /// Refuses a change that sets a limit on what the session's host can't count.
    pub(super) fn check_measured(&self, after: &Session) -> Result<(), Error> {
        let Some((policy, before)) = self.judge() else { return Ok(()) };
        let is_set = |var: &VarId| {
            let value = &after.vars[var.index()];
            *value != Value::None && *value != before.vars[var.index()]
        };
        let mut limits = self.pinned.limits.vars.iter();
        match limits.find(|(var, measure)| self.body.unmeasured.contains(measure) && is_set(var)) {
            Some((var, measure)) => {
                let (what, var) = (measure.name(), &policy[*var].name);
                let message =
                    format!("this session's host can't count {what}, so `{var}` would be ignored");
                Err(Error::refused("UNMEASURED", message))
            }
            None => Ok(()),
        }
    }

    /// The refusal that every call of the session gets just now, if it is on hold or cut off.
    pub(super) fn standstill(&self) -> Option<Ruling> {
        if self.mark() == Mark::Waits {
            return Some(Ruling::of_state(self));
        }
        let (policy, session) = self.judge()?;
        let mut bars = self.pinned.limits.bars.iter().map(|id| &policy[*id]);
        let reason = &policy[bars.find(|rule| holds(session, &rule.when))?.reason?];
        Some(Ruling::refusal(&reason.name, reason.message.as_str()))
    }

    /// The refusal of any call, because this session's budget is spent or `cost` would overspend it.
    pub(super) fn spent(&self, cost: Decimal) -> Option<Ruling> {
        let Some((policy, session)) = self.judge() else { return Some(Ruling::of_broken(self)) };
        let mut session = session.clone();
        if !cost.is_zero() {
            // A rule fails calls once a limit is reached, and a call may cost all that is left.
            let all_but_a_sliver = cost.saturating_sub(Decimal::new(1, 18));
            session.used.spend = session.used.spend.saturating_add(all_but_a_sliver);
        }
        let rule = self
            .pinned
            .limits
            .rules
            .iter()
            .map(|id| &policy[*id])
            .find(|rule| holds(&session, &rule.when))?;
        let reason = &policy[rule.reason?];
        let message = format!("{} (the budget of session `{}`)", reason.message, self.id);
        Some(Ruling { rule: Some(rule.name.to_string()), ..Ruling::refusal(&reason.name, message) })
    }
}

/// A limit that can't be evaluated counts as reached.
fn holds(session: &Session, condition: &Expr) -> bool {
    !matches!(
        EvalScope::of_session(session, &eval::ConcreteOracle::default()).truth(condition),
        Ok(Truth::False)
    )
}

impl UnitOfWork<'_> {
    pub(super) fn report(&mut self, id: &str, used: &Used) -> Result<Reply, Error> {
        let place = self.open_for(Privilege::Loop, id)?;
        if used.spend < Decimal::ZERO {
            return Err(Error::malformed("`spend` can't be negative"));
        }
        let live = &mut self.sessions[place];
        if let Some(session) = &mut live.session {
            used.add_to(&mut session.used);
        }
        let mut draft = Draft::new(RecordKind::Usage, "usage", "counted");
        draft.trigger = json!(used);
        self.record(place, draft)?;
        self.charge_ancestors(place, used)?;
        self.run_trips(place)?;
        Ok(Reply::Done)
    }

    pub(super) fn charge_ancestors(&mut self, place: usize, used: &Used) -> Result<(), Error> {
        let (used, ancestors) = (Used { context_tokens: None, ..*used }, self.ancestors(place)?);
        for ancestor in &ancestors {
            let live = &mut self.sessions[*ancestor];
            if let Some(session) = &mut live.session {
                used.add_to(&mut session.used);
                live.changed = true;
            }
        }
        for ancestor in ancestors {
            if self.sessions[ancestor].has_ended() {
                self.bind_orphan(place, ancestor)?;
            } else {
                self.run_trips(ancestor)?;
            }
        }
        Ok(())
    }

    /// An ended session fires no trips, but its budget still binds the descendants that outlive it.
    fn bind_orphan(&mut self, place: usize, ancestor: usize) -> Result<(), Error> {
        let live = &self.sessions[ancestor];
        let (pinned, id) = (std::sync::Arc::clone(&live.pinned), live.id.clone());
        let (Ok(policy), Some(session)) = (&pinned.policy, &live.session) else { return Ok(()) };
        let mut trips = pinned.limits.shared_trips.iter().map(|trip| &policy[*trip]);
        let due = trips.find(|trip| holds(session, &trip.when));
        if let Some(trip) = due.filter(|_| !self.sessions[place].is_stopping()) {
            let origin = Origin::Trip { name: &trip.name, reason: &policy[trip.reason].name };
            let op = Op::new(policy[trip.op].name.as_str());
            self.dispatch_op(place, Sending { op: &op, origin, via: Some(&id) })?;
        }
        Ok(())
    }
}

/// Money is a JSON number, read and written digit for digit.
pub(super) mod money {
    use rust_decimal::Decimal;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
    use serde_json::value::RawValue;

    pub fn serialize<S: Serializer>(amount: &Decimal, to: S) -> Result<S::Ok, S::Error> {
        RawValue::from_string(amount.to_string()).map_err(ser::Error::custom)?.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Decimal, D::Error> {
        let raw = Box::<RawValue>::deserialize(from)?;
        let digits = raw.get().trim_matches('"');
        digits.parse().or_else(|_| Decimal::from_scientific(digits)).map_err(de::Error::custom)
    }
}
