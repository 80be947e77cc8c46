//! Judging an op.

use super::effects::{self, Changes};
use super::oracle::Oracle;
use super::session::state_of;
use super::{Decision, DecisionCause, EvalError, EvalScope, Request};
use crate::engine::policy::{OpId, Otherwise, Policy, ReasonId};

/// The steps are in the order in which their refusals take precedence. If the op is accepted,
/// `changes` gets its effects.
#[inline(always)]
pub(super) fn judge<O: Oracle>(
    policy: &Policy,
    scope: &EvalScope<'_, O>,
    id: OpId,
    request: &Request,
    changes: Option<&mut Changes>,
) -> Result<Decision, EvalError> {
    let (op, state) = (&policy[id], state_of(scope.vars));
    let refuse = |reason, cause| Ok(Decision::refused(reason, cause, state));
    if !op.senders.contains(request.role) {
        return refuse(ReasonId::NOT_PERMITTED, DecisionCause::Role);
    }
    if request.flaw.is_some() {
        return refuse(ReasonId::MALFORMED, DecisionCause::Flaw);
    }
    for rule in &op.rules {
        if scope.holds(&policy[*rule].when)? {
            return refuse(
                policy[*rule].reason.unwrap_or(ReasonId::REFUSED),
                DecisionCause::Rule(*rule),
            );
        }
    }
    let cell = &op.table[state.index()];
    let mut taken = cell.otherwise;
    for place in &cell.guarded {
        if op.transitions[*place as usize]
            .when
            .as_ref()
            .map_or(Ok(true), |when| scope.holds(when))?
        {
            taken = Otherwise::Accept(*place);
            break;
        }
    }
    let place = match taken {
        Otherwise::Accept(place) => place,
        Otherwise::Noop(_) => return Ok(Decision::passed(DecisionCause::Noop, state)),
        Otherwise::Refuse(reason, _) => return refuse(reason, DecisionCause::State),
    };
    for (refusal, place) in op.refusals.iter().zip(0..) {
        if scope.holds(&refusal.when)? {
            return refuse(refusal.reason, DecisionCause::Refusal(place));
        }
    }
    match changes {
        Some(changes) => effects::gather(policy, scope, &op.effects, changes)?,
        None if op.effects_can_fail => {
            effects::gather(policy, scope, &op.effects, &mut Changes::new())?
        }
        None => {}
    }
    Ok(Decision::passed(
        DecisionCause::Transition(place),
        op.transitions[place as usize].to.unwrap_or(state),
    ))
}
