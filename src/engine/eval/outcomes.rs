//! What could come of a request when its data is unknown, by the same judges as a real one.

use rustc_hash::FxHashSet;

use super::call::{self, Matched, Matches};
use super::effects::{self, Changes};
use super::{
    AbstractOracle, Arguments, EvalError, EvalScope, Request, RequestKind, Session, ToolCall,
    VarChange, op,
};
use crate::base::limits;
use crate::base::value::{RecordType, Truth, Value};
use crate::engine::policy::{Expr, OpId, Policy, Read, RoleId, Rule, TripId, VarId, Verdict};

/// Every way in which a request could change a session.
#[derive(Debug, Default)]
pub(crate) struct Outcomes {
    pub each: Vec<AbstractOutcome>,
    /// Whether an op passes under every outcome. For a call, whether it has just one.
    pub sure: bool,
    /// How many ways of guessing were tried, beyond the first.
    pub retries: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AbstractOutcome {
    /// The finite vars that it sets, the state among them. `Unknown` stands for every value.
    pub changes: Vec<VarChange>,
    /// Whether it is an op that passes and does nothing.
    pub noop: bool,
}

/// Those that give outcomes give `None` past the limits, and then nothing is known.
impl Policy {
    /// The outcomes in which `role`'s op passes.
    pub(crate) fn op_outcomes(
        &self,
        session: &Session,
        op: OpId,
        role: RoleId,
        arguments: &Arguments,
    ) -> Option<Outcomes> {
        let request = Request::new(self, RequestKind::Op(op), role, arguments.clone());
        let oracle = AbstractOracle::default();
        let scope = EvalScope::new(session, &request, &oracle);
        let (mut each, mut seen, mut sure) = (Vec::new(), FxHashSet::default(), true);
        for retries in 0..limits::MAX_OUTCOMES {
            let mut changes = Changes::new();
            match op::judge(self, &scope, op, &request, Some(&mut changes)) {
                Ok(decision) if decision.verdict == Verdict::Pass => {
                    changes.push(VarChange {
                        var: VarId::STATE,
                        adds: false,
                        value: Value::Enum(decision.state.0),
                    });
                    let outcome = AbstractOutcome {
                        changes: self.finite(changes).into_vec(),
                        noop: decision.is_noop(),
                    };
                    each.extend(seen.insert(outcome.clone()).then_some(outcome));
                }
                Ok(_) | Err(EvalError::Conflict) => sure = false,
                Err(_) => return None,
            }
            if !oracle.next_guesses() {
                return Some(Outcomes { each, sure: sure && !oracle.could_fail(), retries });
            }
        }
        None
    }

    /// Whether a trip is due, and the outcomes of its op whether it is or not.
    pub(crate) fn trip_outcomes(
        &self,
        session: &Session,
        trip: TripId,
    ) -> Option<(Truth, Outcomes)> {
        let oracle = AbstractOracle::default();
        let scope = EvalScope::of_session(session, &oracle);
        let due = self.is_due(&scope, trip);
        let due = if oracle.could_fail() { Truth::Unknown } else { due };
        let request = self.trip_request(&scope, trip).ok()?;
        let outcomes =
            self.op_outcomes(session, self[trip].op, request.role, &request.arguments)?;
        Some((due, Outcomes { sure: outcomes.sure && !oracle.could_fail(), ..outcomes }))
    }

    /// The effects of every set of rules that could match a call together.
    pub(crate) fn call_outcomes(&self, session: &Session, request: &Request) -> Option<Outcomes> {
        let (RequestKind::Call(call), true) = (&request.intent, self.admits_calls(session)) else {
            return Some(Outcomes::default());
        };
        let oracle = AbstractOracle::default();
        let scope = EvalScope::new(session, request, &oracle);
        let mut matches = Matches::new();
        let mildest = call::mildest(self, &scope, call, &mut matches).ok()?.verdict;
        let (refusing, rest): (Vec<Matched>, _) =
            matches.iter().partition(|it| self[it.rule].verdict == Some(Verdict::Fail));
        let mut each = Vec::new();
        for family in [
            (mildest < Verdict::Fail).then_some(rest),
            Some(refusing).filter(|all| !all.is_empty()),
        ]
        .into_iter()
        .flatten()
        {
            each.extend(self.combinations(&scope, call, &family)?);
        }
        let sure = each.len() == 1 && !oracle.could_fail();
        let each = each
            .into_iter()
            .map(|changes| AbstractOutcome { changes: changes.into_vec(), noop: false });
        Some(Outcomes { retries: each.len().saturating_sub(1), each: each.collect(), sure })
    }

    /// Built a rule at a time, so the work grows with the distinct results and not with the sets.
    fn combinations(
        &self,
        scope: &EvalScope<'_, AbstractOracle>,
        call: &ToolCall,
        matches: &[Matched],
    ) -> Option<Vec<Changes>> {
        let mut results = vec![Changes::new()];
        let mut tried = FxHashSet::default();
        for matched in matches {
            let mut own = Changes::new();
            let (part, effects) = (call.part(matched.part), &self[matched.rule].effects);
            match call::effects_on(self, scope, part, effects, &mut own) {
                Ok(()) => {}
                Err(EvalError::Conflict) => continue,
                Err(_) => return None,
            }
            let own = self.finite(own);
            if own.is_empty() || !tried.insert((own.clone(), matched.truth)) {
                continue;
            }
            let with_it = results.iter().cloned().filter_map(|mut changes| {
                own.iter()
                    .try_for_each(|change| {
                        effects::join(scope.oracle, &mut changes, change.clone())
                    })
                    .ok()?;
                Some(self.finite(changes))
            });
            let without_it = results.iter().filter(|_| matched.truth != Truth::True).cloned();
            let mut seen = FxHashSet::default();
            results =
                without_it.chain(with_it).filter(|changes| seen.insert(changes.clone())).collect();
            if results.len() > limits::MAX_OUTCOMES {
                return None;
            }
        }
        Some(results)
    }

    fn finite(&self, mut changes: Changes) -> Changes {
        changes.retain(|change| self[change.var].is_finite());
        changes.sort_by_key(|change| change.var);
        changes
    }

    /// The mildest verdict that any call of `tool` could get in `session`, whose data may be unknown.
    pub(crate) fn gate(&self, session: &Session, tool: &str) -> Verdict {
        if !self.admits_calls(session) {
            return Verdict::Fail;
        }
        let verdicts = self.unknown_calls(Some(tool)).into_iter().map(|request| {
            let (RequestKind::Call(call), oracle) = (&request.intent, AbstractOracle::default())
            else {
                return Verdict::Pass;
            };
            let judged = call::mildest(
                self,
                &EvalScope::new(session, &request, &oracle),
                call,
                &mut Matches::new(),
            );
            judged.map_or(Verdict::Pass, |decision| decision.verdict)
        });
        verdicts.min().unwrap_or(Verdict::Pass)
    }

    /// Requests that between them stand for every call of a tool; with no name, of any that is
    /// not declared.
    pub(crate) fn unknown_calls(&self, tool: Option<&str>) -> Vec<Request> {
        let (call, combinations) = match tool.and_then(|name| self.names.tools.get(name)) {
            Some(id) => {
                (ToolCall::unknown(self, *id), argument_combinations(&self[*id].parameters))
            }
            None => (
                ToolCall::undeclared(tool.map_or(Value::Unknown, Value::text)),
                vec![Arguments::new()],
            ),
        };
        let mut roles = vec![self.default_caller()];
        if self.call_expressions(&call).any(|expr| expr.reads(|read| read == Read::Role)) {
            roles.extend(
                self.roles_where(|_| true).iter().filter(|role| *role != self.default_caller()),
            );
        }
        let request = |role, arguments: &Arguments| {
            Request::new(self, RequestKind::Call(call.clone()), role, arguments.clone())
        };
        roles
            .iter()
            .flat_map(|role| combinations.iter().map(|arguments| request(*role, arguments)))
            .collect()
    }

    /// The rules that cover any part of `call`, some perhaps twice.
    pub(crate) fn call_rules<'a>(&'a self, call: &'a ToolCall) -> impl Iterator<Item = &'a Rule> {
        let buckets = call.all_parts().flat_map(|part| self.index.buckets(call.tool, part.kind));
        buckets.flat_map(|(_, bucket)| bucket.candidates()).map(|candidate| &self[candidate.rule])
    }

    /// Every expression that judging `call` could evaluate.
    pub(crate) fn call_expressions<'a>(
        &'a self,
        call: &'a ToolCall,
    ) -> impl Iterator<Item = &'a Expr> {
        self.call_rules(call).flat_map(|rule| rule.expressions()).chain(&self.default.unless)
    }

    /// Every expression that judging `op` could evaluate.
    pub(crate) fn op_expressions(&self, op: OpId) -> impl Iterator<Item = &Expr> {
        self[op].rules.iter().map(|rule| &self[*rule].when).chain(self[op].expressions())
    }
}

/// Arguments that between them stand for all: each `bool` and enum spelt out, and data unknown.
/// Where data is optional, they first come with all of it left out, which needs no guess.
pub(crate) fn argument_combinations(parameters: &RecordType) -> Vec<Arguments> {
    let mut all = vec![Arguments::new()];
    for (_, ty) in &parameters.fields {
        let count = ty
            .present()
            .cardinality()
            .filter(|count| all.len() * *count as usize <= limits::MAX_ARGUMENT_COMBINATIONS);
        let absent = ty.is_optional().then_some(Value::None);
        let values: Vec<Value> = match count {
            Some(count) => {
                absent.into_iter().chain((0..count).map(|n| ty.present().nth(n))).collect()
            }
            None => vec![Value::Unknown],
        };
        let extend =
            |before: &Arguments, value: &Value| before.iter().chain([value]).cloned().collect();
        all = all
            .iter()
            .flat_map(|before| values.iter().map(move |value| extend(before, value)))
            .collect();
    }
    let left_out = all.iter().filter_map(|arguments| {
        let mut bare = arguments.clone();
        for (value, (_, ty)) in bare.iter_mut().zip(&parameters.fields) {
            if value.is_unknown() && ty.is_optional() {
                *value = Value::None;
            }
        }
        (bare != *arguments).then_some(bare)
    });
    left_out.chain(all.iter().cloned()).collect()
}
