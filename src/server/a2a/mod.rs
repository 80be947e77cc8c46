//! The Agent2Agent (A2A) protocol, version 1.0, over JSON-RPC.
//!
//! A2A calls a unit of work a *task*. Here each session is a task, and the server offers the three
//! methods that act on an existing task: `GetTask`, `CancelTask` and `SubscribeToTask`.

mod json_rpc;
mod task;

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::caller::Caller;
use super::extract::{RawBody, origin};
use super::state::{AppState, SharedState};
use super::stream::open_stream;
use crate::control::plane::{Command, Error, Op, ReasonCode, Reply, SessionStatus};
use crate::control::service::reply;
use crate::engine::wire::validate_json;
use task::{Task, TaskEvents};

/// How long `CancelTask` waits for the loop to stop. After that it reports a task that still works.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

/// The methods that the server supports.
enum A2aMethod {
    Get,
    Cancel,
    Subscribe,
}

/// Give the A2A agent card
#[utoipa::path(get, path = "/.well-known/agent-card.json", tag = "a2a", security(()),
    responses((status = 200, description = "The card, which says what the server offers.", body = Object)))]
pub(super) async fn card(
    State(state): SharedState,
    headers: HeaderMap,
) -> Result<Json<Value>, Error> {
    let url = format!("{}/a2a", origin(&headers, &state.encryption)?);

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
/// A2A's own errors come with the status 200, as JSON-RPC prescribes.
#[utoipa::path(post, path = "/a2a", tag = "a2a",
    request_body(content = Object, example = json!({
        "jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": { "id": "build-7" } })),
    responses((status = 200, description = "The result, or a stream of them.", content(
        (Object = "application/json"), (String = "text/event-stream")))))]
pub(super) async fn call(
    State(state): SharedState,
    caller: Caller,
    headers: HeaderMap,
    body: RawBody,
) -> Result<Response, Error> {
    state.policies.current().require_trusted(&caller)?;

    let request = body.process(|json| Ok(parse_json(json))).await?;

    // A response repeats the request's id, or has `null` if the request has no valid one.
    let request_id = match request.as_ref().map(|request| &request["id"]) {
        Some(id) if id.is_string() || id.is_number() => id.clone(),
        _ => Value::Null,
    };

    // An error that JSON-RPC has no code for, such as a missing right, keeps its HTTP status.
    match dispatch(state, caller, &headers, request, &request_id).await {
        Err(error) if json_rpc::error_code(&error).is_some() => {
            Ok(Json(json_rpc::failure(&request_id, error)).into_response())
        }
        result => result,
    }
}

fn parse_json(json: &[u8]) -> Option<Value> {
    validate_json(json).ok()?;
    serde_json::from_slice(json).ok()
}

/// Checks a JSON-RPC request, and runs its method. `request` is `None` if the body is not JSON.
async fn dispatch(
    state: Arc<AppState>,
    caller: Caller,
    headers: &HeaderMap,
    request: Option<Value>,
    request_id: &Value,
) -> Result<Response, Error> {
    let Some(request) = request else {
        return Err(Error::refusal(ReasonCode::JsonParse, "the body is not JSON"));
    };
    let method_name = match request["method"].as_str() {
        Some(name) if request["jsonrpc"] == "2.0" && !request_id.is_null() => name,
        _ => {
            let message = "a request has jsonrpc, method and id";
            return Err(Error::refusal(ReasonCode::InvalidRequest, message));
        }
    };

    check_version(headers, method_name)?;
    let method = parse_method(method_name)?;
    let Some(session) = request["params"]["id"].as_str() else {
        return Err(Error::refusal(ReasonCode::InvalidParams, "params need an id"));
    };

    let status = match method {
        A2aMethod::Get => {
            reply!(Status, state.execute_now(&caller, status_command(session, None)).await)?
        }
        A2aMethod::Cancel => {
            send_cancel_op(&state, &caller, session).await?;
            wait_for_end(&state, &caller, session).await?
        }
        A2aMethod::Subscribe => {
            let events = TaskEvents::new(request_id.clone());
            return open_stream(state, caller, status_command(session, None), events).await;
        }
    };
    Ok(Json(json_rpc::success(request_id, Task::of(&status))).into_response())
}

/// Refuses a request of another version of A2A.
fn check_version(headers: &HeaderMap, method_name: &str) -> Result<(), Error> {
    let version = headers.get("a2a-version").map_or(&b""[..], |version| version.as_bytes());
    let is_supported = version.is_empty() || version == b"1.0" || version.starts_with(b"1.0.");

    // Earlier versions name their methods like `tasks/get`.
    if !is_supported || method_name.contains('/') {
        return Err(Error::refusal(ReasonCode::VersionNotSupported, "this server speaks A2A 1.0"));
    }
    Ok(())
}

fn parse_method(name: &str) -> Result<A2aMethod, Error> {
    let code = match name {
        "GetTask" => return Ok(A2aMethod::Get),
        "CancelTask" => return Ok(A2aMethod::Cancel),
        "SubscribeToTask" => return Ok(A2aMethod::Subscribe),
        "SendMessage" | "SendStreamingMessage" | "ListTasks" | "GetExtendedAgentCard" => {
            ReasonCode::UnsupportedOperation
        }
        _ if name.contains("PushNotification") => ReasonCode::PushNotificationNotSupported,
        _ => ReasonCode::MethodNotFound,
    };
    Err(Error::refusal(code, "there are GetTask, CancelTask and SubscribeToTask"))
}

/// Sends the op with which the session's own policy cancels a task.
async fn send_cancel_op(
    state: &Arc<AppState>,
    caller: &Caller,
    session: &str,
) -> Result<(), Error> {
    let command = Command::Policy { session: session.to_owned() };
    let policy = reply!(Policy, state.execute_now(caller, command).await)?;
    let Some(op_name) = task::cancel_op(&policy) else {
        let message = "its policy has no op that drains";
        return Err(Error::refusal(ReasonCode::TaskNotCancelable, message));
    };

    let command = Command::Send { session: session.to_owned(), op: Op::new(op_name) };
    let ruling = reply!(Sent, state.execute_now(caller, command).await)?.ruling;

    match &ruling.reason {
        Some(reason) if !ruling.passed() => Err(match ruling.code() {
            Some(ReasonCode::NotPermitted) => Error::not_permitted(ruling.message()),
            _ => {
                let message = format!("{reason}: {}", ruling.message());
                Error::refusal(ReasonCode::TaskNotCancelable, message)
            }
        }),
        _ => Ok(()),
    }
}

/// Waits briefly for a session to end, and returns its latest status.
async fn wait_for_end(
    state: &Arc<AppState>,
    caller: &Caller,
    session: &str,
) -> Result<Box<SessionStatus>, Error> {
    let deadline = Instant::now() + CANCEL_TIMEOUT;
    let mut status =
        reply!(Status, state.execute_now(caller, status_command(session, None)).await)?;

    while !status.mark.has_ended() && Instant::now() < deadline {
        let command = status_command(session, Some(status.records));

        // The op has been accepted, and the client must learn that even if the wait is refused.
        match state.execute_within(caller, command, deadline - Instant::now()).await {
            Ok(Reply::Status(later)) if later.records != status.records => status = later,
            _ => break,
        }
    }
    Ok(status)
}

/// The command that asks for a session's status once it has more than `seen` records.
fn status_command(session: &str, seen: Option<u64>) -> Command {
    Command::Status { session: session.to_owned(), seen }
}
