//! What a request could do to a session when its data is unknown.
//!
//! These functions run the code that judges real requests, with an [`AbstractOracle`]. An *outcome*
//! is one way in which the request could change the session's finite part: its state, and its
//! `bool` and enum vars. Each function returns `None` when it exceeds a limit, and the caller must
//! then assume that anything could happen.

use rustc_hash::FxHashSet;

use super::decision::EvalError;
use super::effects::{self, VarChange, VarChanges};
use super::oracle::AbstractOracle;
use super::part::{EffectMatch, EffectMatches};
use super::request::{Arguments, Request, RequestKind, ToolCall};
use super::scope::EvalScope;
use super::session::Session;
use super::{call, op};
use crate::base::limits;
use crate::base::value::{Truth, Value};
use crate::engine::policy::{OpId, Policy, RoleId, TripId, VarId, Verdict};

/// Every way in which a request could change a session.
#[derive(Debug, Default)]
pub(crate) struct AbstractOutcomes {
    /// For an op, only the outcomes in which it passes.
    pub possible: Vec<AbstractOutcome>,
    /// For an op, whether it passes whatever the data. For a call, whether it has just one outcome
    /// and can't end in an error.
    pub is_certain: bool,
    /// How many more evaluations than one it took to find the outcomes, as a measure of the work.
    pub extra_evaluations: usize,
}

/// One way in which a request could change a session.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AbstractOutcome {
    /// The finite vars that are set, which for an op include the state. The value `Unknown` stands
    /// for every value of the var's type.
    pub changes: Vec<VarChange>,
    /// Whether the request is an op that passes and does nothing.
    pub noop: bool,
}

/// What a trip could do in a session.
pub(crate) struct TripOutcomes {
    /// Whether the trip's condition holds.
    pub due: Truth,
    /// The outcomes of the trip's op, whether the trip is due or not.
    pub op: AbstractOutcomes,
}

impl Policy {
    /// The outcomes in which `op` passes when `role` sends it.
    pub(crate) fn op_outcomes(
        &self,
        session: &Session,
        op: OpId,
        role: RoleId,
        arguments: &Arguments,
    ) -> Option<AbstractOutcomes> {
        let request = Request::new(self, RequestKind::Op(op), role, arguments.clone());
        let oracle = AbstractOracle::default();
        let scope = EvalScope::new(session, &request, &oracle);

        let mut outcomes = Vec::new();
        let mut seen = FxHashSet::default();
        let mut always_passes = true;

        // The op is judged once for each sequence of guesses at its unknown conditions.
        for extra_evaluations in 0..limits::MAX_OUTCOMES {
            let mut changes = VarChanges::new();
            match op::judge_op(self, &scope, op, &request, Some(&mut changes)) {
                Ok(decision) if decision.verdict == Verdict::Pass => {
                    let state = Value::Enum(decision.state.0);
                    changes.push(VarChange { var: VarId::STATE, appends: false, value: state });

                    let changes = self.keep_finite_changes(changes).into_vec();
                    let outcome = AbstractOutcome { changes, noop: decision.is_noop() };
                    if seen.insert(outcome.clone()) {
                        outcomes.push(outcome);
                    }
                }
                Ok(_) | Err(EvalError::Conflict) => always_passes = false,
                Err(_) => return None,
            }

            if !oracle.next_guesses() {
                let is_certain = always_passes && !oracle.could_fail();
                return Some(AbstractOutcomes {
                    possible: outcomes,
                    is_certain,
                    extra_evaluations,
                });
            }
        }
        None
    }

    /// Whether a trip is due, and what its op would do.
    pub(crate) fn analyse_trip(&self, session: &Session, trip: TripId) -> Option<TripOutcomes> {
        let oracle = AbstractOracle::default();
        let scope = EvalScope::of_session(session, &oracle);

        // A real trip is due if its condition ends in an error, so a possible error hides the
        // truth.
        let truth = self.is_trip_due(&scope, trip);
        let due = if oracle.could_fail() { Truth::Unknown } else { truth };

        let request = self.trip_request(&scope, trip).ok()?;
        let mut op = self.op_outcomes(session, self[trip].op, request.role, &request.arguments)?;
        op.is_certain &= !oracle.could_fail();
        Some(TripOutcomes { due, op })
    }

    /// The outcomes of a call: the effects of every set of rules that could match it together.
    pub(crate) fn call_outcomes(
        &self,
        session: &Session,
        request: &Request,
    ) -> Option<AbstractOutcomes> {
        let call = match request.as_call() {
            Some(call) if self.admits_calls(session) => call,
            _ => return Some(AbstractOutcomes::default()),
        };
        let oracle = AbstractOracle::default();
        let scope = EvalScope::new(session, request, &oracle);

        let mut matches = EffectMatches::new();
        let mildest_verdict =
            call::mildest_decision(self, &scope, call, &mut matches).ok()?.verdict;

        // A call either goes ahead, or is refused and has the effects of its `fail` rules alone.
        let (if_refused, if_allowed): (Vec<EffectMatch>, Vec<EffectMatch>) =
            matches.iter().partition(|matched| matched.is_of_fail_rule(self));
        let mut change_sets = Vec::new();
        if mildest_verdict < Verdict::Fail {
            change_sets.extend(self.combine_effects(&scope, call, &if_allowed)?);
        }
        if !if_refused.is_empty() {
            change_sets.extend(self.combine_effects(&scope, call, &if_refused)?);
        }

        let to_outcome =
            |changes: VarChanges| AbstractOutcome { changes: changes.into_vec(), noop: false };
        Some(AbstractOutcomes {
            is_certain: change_sets.len() == 1 && !oracle.could_fail(),
            extra_evaluations: change_sets.len().saturating_sub(1),
            possible: change_sets.into_iter().map(to_outcome).collect(),
        })
    }

    /// The distinct sets of changes that the rules in `matches` could make together.
    ///
    /// A rule that may or may not match doubles the number of combinations. But many combinations
    /// have the same result, so the rules are added one at a time and duplicates are dropped at
    /// each step. The work then grows with the number of distinct results.
    fn combine_effects(
        &self,
        scope: &EvalScope<'_, AbstractOracle>,
        call: &ToolCall,
        matches: &[EffectMatch],
    ) -> Option<Vec<VarChanges>> {
        let mut results = vec![VarChanges::new()];
        let mut already_added = FxHashSet::default();

        for matched in matches {
            let part = call.part(matched.part_index);
            let effects = &self[matched.rule].effects;
            let rule_changes = match call::evaluate_part_effects(self, scope, part, effects) {
                Ok(changes) => self.keep_finite_changes(changes),
                // A real call that this rule matched would end in an error, and change no var.
                Err(EvalError::Conflict) => continue,
                Err(_) => return None,
            };
            if rule_changes.is_empty()
                || !already_added.insert((rule_changes.clone(), matched.truth))
            {
                continue;
            }

            let without_rule = if matched.truth == Truth::True { &[][..] } else { &results[..] };
            let with_rule = results
                .iter()
                .filter_map(|changes| self.merge_changes(scope.oracle, changes, &rule_changes));

            let mut seen = FxHashSet::default();
            results = (without_rule.iter().cloned().chain(with_rule))
                .filter(|changes| seen.insert(changes.clone()))
                .collect();
            if results.len() > limits::MAX_OUTCOMES {
                return None;
            }
        }
        Some(results)
    }

    /// Both sets of changes together, or `None` if they conflict.
    fn merge_changes(
        &self,
        oracle: &AbstractOracle,
        earlier: &VarChanges,
        later: &VarChanges,
    ) -> Option<VarChanges> {
        let mut merged = earlier.clone();
        for change in later {
            effects::merge_change(oracle, &mut merged, change.clone()).ok()?;
        }
        Some(self.keep_finite_changes(merged))
    }

    /// Drops the changes to data vars, and sorts the others so that equal sets compare equal.
    fn keep_finite_changes(&self, mut changes: VarChanges) -> VarChanges {
        changes.retain(|change| self[change.var].is_finite());
        changes.sort_by_key(|change| change.var);
        changes
    }

    /// The mildest verdict that any call of `tool` could get in `session`, whose data may be
    /// unknown. Where the analysis gives up, it assumes that the call could pass.
    pub(crate) fn mildest_call_verdict(&self, session: &Session, tool: &str) -> Verdict {
        if !self.admits_calls(session) {
            return Verdict::Fail;
        }

        let mildest_verdict = |request: &Request| {
            let Some(call) = request.as_call() else { return Verdict::Pass };
            let oracle = AbstractOracle::default();
            let scope = EvalScope::new(session, request, &oracle);

            let decision = call::mildest_decision(self, &scope, call, &mut EffectMatches::new());
            decision.map_or(Verdict::Pass, |decision| decision.verdict)
        };
        self.abstract_calls(Some(tool)).iter().map(mildest_verdict).min().unwrap_or(Verdict::Pass)
    }
}
