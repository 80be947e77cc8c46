//! Judges an op: checks its sender, its rules and the session's state, and works out its effects.

use super::decision::{Decision, DecisionCause, EvalError};
use super::effects::{self, VarChanges};
use super::oracle::Oracle;
use super::request::Request;
use super::scope::EvalScope;
use super::session::state_of;
use crate::engine::policy::{OpDefinition, OpId, Policy, ReasonId, StateId, UnguardedAnswer};

/// Judges a request that sends the op `id`. If the op is accepted, `changes` gets its effects.
///
/// The steps are in the order in which their refusals take precedence.
#[inline(always)]
pub(super) fn judge_op<O: Oracle>(
    policy: &Policy,
    scope: &EvalScope<'_, O>,
    id: OpId,
    request: &Request,
    changes: Option<&mut VarChanges>,
) -> Result<Decision, EvalError> {
    let op = &policy[id];
    let state = state_of(scope.vars);
    let refuse = |reason, cause| Ok(Decision::refused(policy, reason, cause, state));

    if !op.senders.contains(request.role) {
        return refuse(ReasonId::NOT_PERMITTED, DecisionCause::Role);
    }
    if request.why_malformed.is_some() {
        return refuse(ReasonId::MALFORMED, DecisionCause::BadRequest);
    }

    // Only `fail` rules can name an op.
    for rule_id in &op.rules {
        let rule = &policy[*rule_id];
        if scope.holds(&rule.when)? {
            let reason = rule.reason.unwrap_or(ReasonId::REFUSED);
            return refuse(reason, DecisionCause::Rule(*rule_id));
        }
    }

    let transition_index = match answer_in_state(op, state, scope)? {
        UnguardedAnswer::Accept(index) => index,
        UnguardedAnswer::Noop(_) => {
            return Ok(Decision::passed(policy, DecisionCause::Noop, state));
        }
        UnguardedAnswer::Refuse(reason, _) => return refuse(reason, DecisionCause::State),
    };

    for (refusal, index) in op.refusals.iter().zip(0..) {
        if scope.holds(&refusal.when)? {
            return refuse(refusal.reason, DecisionCause::Refusal(index));
        }
    }

    match changes {
        Some(changes) => effects::evaluate_effects(policy, scope, &op.effects, changes)?,
        // The caller wants no changes, but an effect that fails must still refuse the op.
        None if op.effects_can_fail => {
            effects::evaluate_effects(policy, scope, &op.effects, &mut VarChanges::new())?;
        }
        None => {}
    }

    let next_state = op.transitions[transition_index as usize].to.unwrap_or(state);
    Ok(Decision::passed(policy, DecisionCause::Transition(transition_index), next_state))
}

/// What the op does in `state`: it takes the first transition whose guard holds, and otherwise gets
/// the answer that its table has for the state.
#[inline(always)]
fn answer_in_state<O: Oracle>(
    op: &OpDefinition,
    state: StateId,
    scope: &EvalScope<'_, O>,
) -> Result<UnguardedAnswer, EvalError> {
    let cell = &op.table[state.index()];
    for index in &cell.guarded {
        let is_taken = match &op.transitions[*index as usize].when {
            Some(guard) => scope.holds(guard)?,
            None => true,
        };
        if is_taken {
            return Ok(UnguardedAnswer::Accept(*index));
        }
    }
    Ok(cell.otherwise)
}
