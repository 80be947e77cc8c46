//! How a session appears as an A2A task.

use axum::response::sse::Event;
use serde::Serialize;
use serde_json::{Value, json};

use super::json_rpc;
use crate::control::plane::{Command, Error, ReasonCode, Reply, SessionStatus};
use crate::control::service::reply;
use crate::engine::policy::{Mark, OpDefinition, Policy};
use crate::server::stream::{EventBatch, EventSource};

const CANCELED: &str = "canceled";

/// A2A's states, with the mark that each implies. If a policy has a state of the same name and
/// mark, that state is reported as it is.
const A2A_STATES: [(&str, Mark); 8] = [
    ("submitted", Mark::Runs),
    ("working", Mark::Runs),
    ("input_required", Mark::Waits),
    ("auth_required", Mark::Waits),
    ("completed", Mark::Final),
    ("failed", Mark::Final),
    (CANCELED, Mark::Final),
    ("rejected", Mark::Final),
];

/// A session in the form of A2A's `Task`.
#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Task {
    id: String,
    context_id: String,
    status: TaskStatus,
    /// The session's own state, mark and cause of stopping, which A2A has no fields for.
    metadata: Value,
}

#[derive(Clone, PartialEq, Serialize)]
struct TaskStatus {
    state: String,
}

impl Task {
    pub fn of(status: &SessionStatus) -> Self {
        let state = format!("TASK_STATE_{}", a2a_state(status).to_uppercase());

        Self {
            id: status.session.clone(),
            context_id: status.session.clone(),
            status: TaskStatus { state },
            metadata: json!({ "state": status.state, "mark": status.mark, "cause": status.cause }),
        }
    }
}

/// Returns the A2A state that describes a session best.
fn a2a_state(status: &SessionStatus) -> &str {
    if A2A_STATES.contains(&(status.state.as_str(), status.mark)) {
        return &status.state;
    }

    match status.mark {
        Mark::Final if status.cut_short => CANCELED,
        Mark::Final => "completed",
        Mark::Waits => "input_required",
        Mark::Runs if status.asking > 0 => "input_required",
        // A session that was told to stop is still working until its loop has stopped.
        Mark::Runs | Mark::Drains | Mark::Aborts => "working",
    }
}

/// Returns the op that cancels a task. That is the first op that can drain the session, or else the
/// first that leads to a state named `canceled`.
pub(super) fn cancel_op(policy: &Policy) -> Option<&str> {
    let leads_to_canceled =
        |op: &&OpDefinition| op.target_states().any(|state| policy[state].name == CANCELED);

    let draining_op = policy.ops.iter().find(|op| op.class.can_drain);
    let op = draining_op.or_else(|| policy.ops.iter().find(leads_to_canceled))?;
    Some(op.name.as_str())
}

/// The events of `SubscribeToTask`: first the task, and then each change of its state.
pub(super) struct TaskEvents {
    request_id: Value,
    last_sent: Option<Task>,
}

impl TaskEvents {
    pub fn new(request_id: Value) -> Self {
        Self { request_id, last_sent: None }
    }
}

impl EventSource for TaskEvents {
    fn next_events(&mut self, command: &mut Command, reply: Reply) -> Result<EventBatch, Error> {
        let status = reply!(Status, Ok::<_, Error>(reply))?;
        *command = Command::Status { session: status.session.clone(), seen: Some(status.records) };

        let task = Task::of(&status);
        let is_last = status.mark.has_ended();

        let result = match self.last_sent.replace(task.clone()) {
            None if is_last => {
                return Err(Error::refusal(ReasonCode::UnsupportedOperation, "the task has ended"));
            }
            None => json!({ "task": task }),
            Some(last_sent) if last_sent == task => {
                return Ok(EventBatch { events: Vec::new(), is_last });
            }
            Some(_) => json!({ "statusUpdate": {
                "taskId": task.id,
                "contextId": task.context_id,
                "status": task.status,
                "metadata": task.metadata,
            } }),
        };

        let event = Event::default().data(json_rpc::success(&self.request_id, result).to_string());
        Ok(EventBatch { events: vec![event], is_last })
    }

    fn error_event(&self, error: Error) -> Event {
        Event::default().data(json_rpc::failure(&self.request_id, error).to_string())
    }
}
