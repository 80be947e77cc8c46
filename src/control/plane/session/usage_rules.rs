//! Finding the rules, trips and vars of a policy that are about usage and time.
//!
//! The policy language has no keyword for a budget. A budget is an ordinary rule or trip whose
//! condition compares usage with a var, such as `used.turns >= turn_limit`. The plane has to know
//! which those are, to apply a session's budgets to its descendants and to wake it on time. It
//! finds them once for each policy, by what their conditions read.

use crate::control::plane::api::usage::Measure;
use crate::engine::eval::Counter;
use crate::engine::policy::{
    Expr, ExprInput, Fact, Policy, RuleId, RuleTarget, TripId, VarId, Verdict,
};

/// The var that limits the tokens of one turn. The loop applies it, so no condition reads it.
pub const TURN_TOKENS_VAR: &str = "pace_tokens";

/// What a policy's trips and rules say about usage and time.
#[derive(Debug, Default)]
pub struct UsageRules {
    /// The vars that are limits.
    pub limit_vars: Vec<LimitVar>,
    /// The rules that fail every call alike, because their condition reads only the session.
    pub blanket_rules: Vec<RuleId>,
    /// Those of the blanket rules whose condition reads usage that descendants add to.
    pub budget_rules: Vec<RuleId>,
    /// The trips that send a cascading op, without arguments, because of such usage.
    pub budget_trips: Vec<TripId>,
    /// The trips whose condition can change by the passing of time alone.
    pub timed_trips: Vec<TripId>,
}

/// A var that some condition compares with a measure.
#[derive(Debug)]
pub struct LimitVar {
    pub var: VarId,
    pub measure: Measure,
}

impl UsageRules {
    pub fn of(policy: &Policy) -> Self {
        let mut found = Self::default();

        for (rule, id) in policy.rules.iter().zip((0..).map(RuleId)) {
            let fails_any_tool =
                rule.verdict == Some(Verdict::Fail) && rule.targets.contains(&RuleTarget::Any);
            if fails_any_tool && reads_only_session(&rule.when) {
                found.blanket_rules.push(id);
                if reads_shared_usage(&rule.when) {
                    found.budget_rules.push(id);
                }
            }
        }

        for (trip, id) in policy.trips.iter().zip((0..).map(TripId)) {
            let is_budget = reads_shared_usage(&trip.when) && reads_only_session(&trip.when);
            if is_budget && policy[trip.op].cascades && trip.arguments.is_empty() {
                found.budget_trips.push(id);
            }
            if depends_on_time(&trip.when) {
                found.timed_trips.push(id);
            }
        }

        if let Some(&var) = policy.names.vars.get(TURN_TOKENS_VAR) {
            found.limit_vars.push(LimitVar { var, measure: Measure::Tokens });
        }
        let trip_conditions = policy.trips.iter().map(|trip| &trip.when);
        let rule_conditions = found.budget_rules.iter().map(|rule| &policy[*rule].when);
        for condition in trip_conditions.chain(rule_conditions) {
            collect_limit_vars(condition, &mut found.limit_vars);
        }
        found
    }
}

/// Whether an expression's value can change while nothing happens but the passing of time.
pub fn depends_on_time(expr: &Expr) -> bool {
    // `calls(…)` counts the calls in a sliding window of time.
    let counts_recent_calls = expr.any(&mut |part| matches!(part, Expr::Calls(..)));
    counts_recent_calls
        || expr.reads(|read| {
            matches!(read, ExprInput::Fact(Fact::Wall | Fact::InState | Fact::Throughput))
        })
}

/// Whether a condition reads nothing of a request. An `Item` is an element of a list that the
/// condition itself walks.
fn reads_only_session(condition: &Expr) -> bool {
    !condition
        .reads(|read| !matches!(read, ExprInput::Var(_) | ExprInput::Fact(_) | ExprInput::Item(_)))
}

/// Whether a condition reads usage that a session's descendants add to. That is every measure but
/// the size of the context, which each session has for itself.
fn reads_shared_usage(condition: &Expr) -> bool {
    condition
        .reads(|read| measure_read_by(read).is_some_and(|found| found != Measure::ContextTokens))
}

/// Adds each var that is in one comparison with a measure, anywhere in `condition`.
fn collect_limit_vars(condition: &Expr, limit_vars: &mut Vec<LimitVar>) {
    // The closure always answers `false`, so that `any` visits every subexpression.
    condition.any(&mut |expr| {
        if let Expr::Compare(..) = expr
            && let Some(measure) = first_measure_needed_by(expr)
        {
            expr.for_each_read(|read| {
                if let ExprInput::Var(var) = read {
                    limit_vars.push(LimitVar { var, measure });
                }
            });
        }
        false
    });
}

/// The first measure that a host must count for `expr` to mean anything.
fn first_measure_needed_by(expr: &Expr) -> Option<Measure> {
    let mut first = None;
    expr.for_each_read(|read| {
        let needed = match read {
            ExprInput::Fact(Fact::Throughput) => Some(Measure::Tokens),
            _ => measure_read_by(read),
        };
        first = first.or(needed);
    });
    first
}

fn measure_read_by(read: ExprInput) -> Option<Measure> {
    let ExprInput::Fact(fact) = read else {
        return None;
    };
    let counter = Counter::of_fact(fact)?;
    Measure::ALL.into_iter().find(|measure| measure.counter() == counter)
}
