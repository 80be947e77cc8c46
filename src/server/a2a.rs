//! A2A 1.0 over JSON-RPC, for the three methods that act on a task. A task is a session.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::api::{Follower, Shared, stream};
use super::caller::Caller;
use super::hub::{Hub, Patience};
use super::input::{Raw, origin};
use crate::control::service::remote::ProblemDetails;
use crate::control::service::{Command, Error, Op, Reply, SessionStatus, reply};
use crate::engine::policy::{Mark, Policy};
use crate::engine::wire::well_formed;

/// How long a cancel waits for the loop to stop, before it answers with a task that still works.
const CANCEL_WAIT: Duration = Duration::from_secs(2);
/// A policy may name its states as A2A does.
const STATES: [(&str, Mark); 8] = [
    ("submitted", Mark::Runs),
    ("working", Mark::Runs),
    ("input_required", Mark::Waits),
    ("auth_required", Mark::Waits),
    ("completed", Mark::Final),
    ("failed", Mark::Final),
    (CANCELED, Mark::Final),
    ("rejected", Mark::Final),
];
const CANCELED: &str = "canceled";

/// The errors of JSON-RPC and of A2A: the reasons that stand for them here, and their codes.
const CODES: [(&str, i32); 9] = [
    ("JSON_PARSE", -32700),
    ("INVALID_REQUEST", -32600),
    ("METHOD_NOT_FOUND", -32601),
    ("INVALID_PARAMS", -32602),
    ("UNKNOWN_SESSION", -32001),
    ("TASK_NOT_CANCELABLE", -32002),
    ("PUSH_NOTIFICATION_NOT_SUPPORTED", -32003),
    ("UNSUPPORTED_OPERATION", -32004),
    ("VERSION_NOT_SUPPORTED", -32009),
];
const INTERNAL_ERROR: i32 = -32603;

/// Give the A2A agent card
#[utoipa::path(get, path = "/.well-known/agent-card.json", tag = "a2a", security(()),
    responses((status = 200, description = "The card.", body = Object)))]
pub(super) async fn card(State(hub): Shared, headers: HeaderMap) -> Result<Json<Value>, Error> {
    let url = format!("{}/a2a", origin(&headers, &hub.privacy)?);
    Ok(Json(json!({
        "name": "opgate",
        "description": "Shows, follows and cancels the sessions of agents under control.",
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [{ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" }],
        "capabilities": { "streaming": true, "pushNotifications": false },
        "securitySchemes": { "token": { "httpAuthSecurityScheme": { "scheme": "Bearer" } } },
        "securityRequirements": [{ "schemes": { "token": { "list": [] } } }],
        "defaultInputModes": ["application/json"],
        "defaultOutputModes": ["application/json"],
        "skills": [{
            "id": "sessions",
            "name": "Sessions",
            "description": "GetTask, CancelTask and SubscribeToTask, by a session's id.",
            "tags": ["control"],
        }],
    })))
}

/// Call `GetTask`, `CancelTask` or `SubscribeToTask`
///
/// A2A's own errors come with the status 200, as JSON-RPC has it.
#[utoipa::path(post, path = "/a2a", tag = "a2a",
    request_body(content = Object, example = json!({
        "jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": { "id": "build-7" } })),
    responses((status = 200, description = "The result, or a stream of them.", content(
        (Object = "application/json"), (String = "text/event-stream")))))]
pub(super) async fn call(
    State(hub): Shared,
    by: Caller,
    headers: HeaderMap,
    body: Raw,
) -> Result<Response, Error> {
    hub.policies.current().must_trust(&by)?;
    let read = |text: &[u8]| {
        Ok(well_formed(text).ok().and_then(|()| serde_json::from_slice::<Value>(text).ok()))
    };
    let request = body.digest(read).await?;
    let id = request.as_ref().map(|request| &request["id"]);
    let id = id.filter(|id| id.is_string() || id.is_number()).cloned().unwrap_or_default();
    match dispatch(hub, by, &headers, request, &id).await {
        Err(error) if code_of(&error).is_some() => Ok(Json(failure(&id, error)).into_response()),
        answer => answer,
    }
}

async fn dispatch(
    hub: Arc<Hub>,
    by: Caller,
    headers: &HeaderMap,
    request: Option<Value>,
    id: &Value,
) -> Result<Response, Error> {
    let request = request.ok_or_else(|| Error::refused("JSON_PARSE", "the body is not JSON"))?;
    let method =
        request["method"].as_str().filter(|_| request["jsonrpc"] == "2.0" && !id.is_null());
    let invalid = || Error::refused("INVALID_REQUEST", "a request has jsonrpc, method and id");
    let method = method.ok_or_else(invalid)?;
    let version = headers.get("a2a-version").map(|version| version.as_bytes());
    let is_known = |version: &[u8]| version == b"1.0" || version.starts_with(b"1.0.");
    if method.contains('/') || version.is_some_and(|it| !it.is_empty() && !is_known(it)) {
        return Err(Error::refused("VERSION_NOT_SUPPORTED", "this server speaks A2A 1.0"));
    }
    let reason = match method {
        "GetTask" | "CancelTask" | "SubscribeToTask" => None,
        "SendMessage" | "SendStreamingMessage" | "ListTasks" | "GetExtendedAgentCard" => {
            Some("UNSUPPORTED_OPERATION")
        }
        _ if method.contains("PushNotification") => Some("PUSH_NOTIFICATION_NOT_SUPPORTED"),
        _ => Some("METHOD_NOT_FOUND"),
    };
    if let Some(reason) = reason {
        return Err(Error::refused(reason, "there are GetTask, CancelTask and SubscribeToTask"));
    }
    let session = request["params"]["id"].as_str();
    let session = session.ok_or_else(|| Error::refused("INVALID_PARAMS", "params need an id"))?;
    let show = Command::Status { session: session.to_owned(), seen: None };
    let status = match method {
        "GetTask" => reply!(Status, hub.now(&by, show).await)?,
        "CancelTask" => cancel(&hub, &by, session).await?,
        _ => return stream(hub, by, show, Updates { id: id.clone(), last: None }).await,
    };
    Ok(Json(success(id, task(&status))).into_response())
}

async fn cancel(hub: &Arc<Hub>, by: &Caller, session: &str) -> Result<Box<SessionStatus>, Error> {
    let refusal = |why: &str| Error::refused("TASK_NOT_CANCELABLE", why);
    let session = || session.to_owned();
    let policy = reply!(Policy, hub.now(by, Command::Policy { session: session() }).await)?;
    let op = canceller(&policy).ok_or_else(|| refusal("its policy has no op that drains"))?;
    let send = Command::Send { session: session(), op: Op::new(op) };
    let ruling = reply!(Sent, hub.now(by, send).await)?.ruling;
    match ruling.reason.as_deref().filter(|_| !ruling.passed()) {
        Some("NOT_PERMITTED") => return Err(Error::not_permitted(ruling.message())),
        Some(reason) => return Err(refusal(&format!("{reason}: {}", ruling.message()))),
        None => {}
    }
    let (deadline, show) =
        (Instant::now() + CANCEL_WAIT, |seen| Command::Status { session: session(), seen });
    let mut status = reply!(Status, hub.now(by, show(None)).await)?;
    while status.mark != Mark::Final && Instant::now() < deadline {
        let patience = Patience { wait: deadline - Instant::now(), again: false };
        // The op is accepted, which a wait that is refused must not hide.
        match hub.within(by, show(Some(status.records)), patience).await {
            Ok(Reply::Status(later)) if later.records != status.records => status = later,
            _ => break,
        }
    }
    Ok(status)
}

/// The op that drains, or else the one that leads to A2A's own state for this.
fn canceller(policy: &Policy) -> Option<&str> {
    let leading_to = |is_it: &dyn Fn(&str, Mark) -> bool| {
        policy.ops.iter().find(|op| {
            let mut targets = op.transitions.iter().filter_map(|transition| transition.to);
            targets.any(|to| is_it(&policy[to].name, policy[to].mark))
        })
    };
    let op = leading_to(&|_, mark| mark == Mark::Drains);
    op.or_else(|| leading_to(&|name, _| name == CANCELED)).map(|op| op.name.as_str())
}

/// A task that was told to stop works until its loop has stopped.
fn state(status: &SessionStatus) -> String {
    let name = match status.mark {
        _ if STATES.contains(&(status.state.as_str(), status.mark)) => status.state.as_str(),
        Mark::Final if status.cut_short => CANCELED,
        Mark::Final => "completed",
        Mark::Waits => "input_required",
        Mark::Runs if status.asking > 0 => "input_required",
        Mark::Runs | Mark::Drains | Mark::Aborts => "working",
    };
    format!("TASK_STATE_{}", name.to_uppercase())
}

fn task(status: &SessionStatus) -> Value {
    json!({
        "id": status.session,
        "contextId": status.session,
        "status": { "state": state(status) },
        "metadata": { "state": status.state, "mark": status.mark, "cause": status.cause },
    })
}

/// The task, and then each change of its state.
struct Updates {
    id: Value,
    last: Option<Value>,
}

impl Follower for Updates {
    fn take(&mut self, command: &mut Command, reply: Reply) -> Result<(Vec<Event>, bool), Error> {
        let status = reply!(Status, Ok::<_, Error>(reply))?;
        *command = Command::Status { session: status.session.clone(), seen: Some(status.records) };
        let (task, goes_on) = (task(&status), status.mark != Mark::Final);
        let result = match self.last.replace(task.clone()) {
            None if goes_on => json!({ "task": task }),
            None => return Err(Error::refused("UNSUPPORTED_OPERATION", "the task has ended")),
            Some(last) if last == task => return Ok((Vec::new(), goes_on)),
            Some(_) => json!({ "statusUpdate": {
                "taskId": task["id"], "contextId": task["contextId"],
                "status": task["status"], "metadata": task["metadata"],
            } }),
        };
        Ok((vec![Event::default().data(success(&self.id, result).to_string())], goes_on))
    }

    fn fail(&self, error: Error) -> Event {
        Event::default().data(failure(&self.id, error).to_string())
    }
}

fn code_of(error: &Error) -> Option<i32> {
    CODES.iter().find(|(reason, _)| error.reason() == Some(reason)).map(|(_, code)| *code)
}

fn success(id: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "result": result })
}

fn failure(id: &Value, error: Error) -> Value {
    let (code, message) =
        (code_of(&error).unwrap_or(INTERNAL_ERROR), ProblemDetails::from(error).message);
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}
