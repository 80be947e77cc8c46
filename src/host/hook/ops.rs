//! Taking a session's ops at one event.
//!
//! Each event is a boundary of the agent's loop. Most ops need nothing of the hook, because the
//! plane enforces them when it judges calls. Three kinds do: a stop must end the host's loop, a
//! checkpoint needs the conversation's location, and an op that carries text must reach the model
//! as a *directive*. An op is witnessed only when the response really does what it asks.

use std::time::Duration;

use serde_json::json;

use super::event::HookEvent;
use super::hosts::HookStage;
use super::response::{HookDecision, HookResponse};
use super::session_handle::SessionHandle;
use crate::control::service::{Boundary, Delivery, Error, Json, Loop, OpHandling, PendingOps};
use crate::engine::policy::{Action, Landing, Mark};
use crate::host::wording;

/// Claude Code truncates a hook's text at 10,000 characters. Directives that don't fit under this
/// limit wait for the next event.
const MAX_DIRECTIVE_BYTES: usize = 8_000;

/// Takes the session's ops, and adds to `response` whatever they ask of the host.
pub(super) fn take_ops(
    event: &HookEvent,
    session: &SessionHandle,
    response: &mut HookResponse,
) -> Result<(), Error> {
    let boundary = session.client.boundary(Landing::Quiesce, Duration::ZERO)?;
    if !boundary.mark.is_stopping_or_ended() {
        return take_ordinary_ops(event, &session.client, boundary, response);
    }

    // The call that uses up a budget still goes ahead, and the drain lands after it. And no
    // response to a start can stop the host, so that stop waits for the next event.
    let is_last_call = boundary.mark == Mark::Drains && call_goes_ahead(event, response);
    if is_last_call || event.stage == HookStage::Start {
        return Ok(());
    }
    stop_agent(event, &session.client, boundary, response)
}

/// Takes the ops of a session that is running or on hold.
fn take_ordinary_ops(
    event: &HookEvent,
    session: &Loop,
    boundary: Boundary,
    response: &mut HookResponse,
) -> Result<(), Error> {
    if boundary.ops.is_empty() {
        return Ok(());
    }

    let policy = session.policy()?;
    let is_on_hold = boundary.mark == Mark::Waits;
    let is_agent_working = call_goes_ahead(event, response)
        || matches!(event.stage, HookStage::Start | HookStage::Prompt | HookStage::AfterTool);
    let can_tell_model = response.stop_reason.is_none()
        && !event.is_review_only()
        && response.can_carry_directives(event)
        // A directive would set a model that has finished to work again, which a hold forbids.
        && !(is_on_hold && event.stage.is_model_finished());

    // Once a directive has to wait, so does every op after it, which keeps the ops in order.
    let mut is_blocked = false;
    let handle_op = |op: &Delivery| {
        if is_blocked {
            return OpHandling::Defer;
        }
        match op.does {
            Some(Action::Fork) => return OpHandling::Decline("a hook can't fork its host".into()),
            Some(Action::Checkpoint) => return OpHandling::WitnessWith(checkpoint_state(event)),
            _ => {}
        }

        // A hold is witnessed only once the agent has really come to a halt.
        if op.enters(Mark::Waits) && is_on_hold && is_agent_working {
            return OpHandling::Defer;
        }

        let Some(directive) = wording::directive(policy, op) else { return OpHandling::Witness };
        if can_tell_model && has_room_for(response, &directive) {
            response.directives.push(directive);
            OpHandling::Witness
        } else {
            is_blocked = true;
            OpHandling::Defer
        }
    };

    // Failing here would lose the directives that have been witnessed already. An op whose witness
    // fails is simply handed out again at the next event.
    let _ = PendingOps::from(boundary.ops).acknowledge_ready(session, handle_op);
    Ok(())
}

/// Tells the host that the session is stopping, and ends the session if that ends the host's loop.
fn stop_agent(
    event: &HookEvent,
    session: &Loop,
    boundary: Boundary,
    response: &mut HookResponse,
) -> Result<(), Error> {
    let stopped = wording::session_stopped(session.id(), boundary.cause.as_deref());
    let stop_reason = format!("opgate: {stopped}");

    if let HookDecision::Deny(refusal) = &mut response.decision {
        refusal.push_str(". No more calls will pass, so stop now");
    } else if event.stage == HookStage::BeforeTool {
        response.decision = HookDecision::Deny(stop_reason.clone());
    }
    response.stop_reason = Some(stop_reason);

    // If the host's loop goes on regardless, the stop is witnessed when the model finishes.
    if event.stage.is_tool_event() && !event.host.can_stop_loop() {
        return Ok(());
    }

    let mut ops = PendingOps::from(boundary.ops);
    ops.acknowledge_ready(session, |op| match op.does {
        Some(Action::Checkpoint) => OpHandling::WitnessWith(checkpoint_state(event)),
        _ => OpHandling::Defer,
    })?;
    end_stopped_session(session, ops)
}

/// Witnesses the ops that stopped the session, and ends it. Under `opgate run`, the plane ignores
/// the witness of an abort and the end, because both are the supervisor's to give.
pub(super) fn end_stopped_session(session: &Loop, mut ops: PendingOps) -> Result<(), Error> {
    ops.witness_where(session, Delivery::is_stop)?;
    session.finish()
}

fn call_goes_ahead(event: &HookEvent, response: &HookResponse) -> bool {
    event.stage == HookStage::BeforeTool && !matches!(response.decision, HookDecision::Deny(_))
}

/// The first directive always fits, or an oversize one would block the others for ever.
fn has_room_for(response: &HookResponse, directive: &str) -> bool {
    let used_bytes: usize = response.directives.iter().map(String::len).sum();
    used_bytes == 0 || used_bytes + directive.len() <= MAX_DIRECTIVE_BYTES
}

/// What it takes to find the conversation again, which is all the state that a hook can see.
fn checkpoint_state(event: &HookEvent) -> Json {
    let state = json!({
        "host": event.host,
        "conversation": event.conversation(),
        "transcript": event.fields.transcript_path,
    });
    state.into()
}
