//! The routes that an agent's loop uses. Each matches a method of the library's `Loop`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{EmptyResponse, WaitQuery, execute_without_reply};
use crate::control::plane::{
    self, Boundary, Call, Checkpoint, Command, Error, GateResponse, Measure, ReasonCode, Reply,
    SessionStatus, Used, Witness,
};
use crate::control::service::reply;
use crate::engine::policy::Landing;
use crate::server::caller::Caller;
use crate::server::extract::{JsonBody, PathParams, QueryParams};
use crate::server::problem::status_for_reason;
use crate::server::state::SharedState;

/// What a loop says about itself when it starts.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AttachRequest {
    /// The kinds of usage that the loop will report, so that budgets on them are accepted.
    #[serde(default)]
    measures: Vec<Measure>,
}

/// Say that a loop runs the session
#[utoipa::path(post, path = "/v1/sessions/{session}/attach", tag = "loop",
    params(("session" = String, Path)), request_body = AttachRequest,
    responses((status = 200, description = "The session.", body = SessionStatus)))]
pub(super) async fn attach(
    State(state): SharedState,
    caller: Caller,
    PathParams(session): PathParams<String>,
    JsonBody(AttachRequest { measures }): JsonBody<AttachRequest>,
) -> Result<Json<Box<SessionStatus>>, Error> {
    reply!(Status, state.execute_now(&caller, Command::Attach { session, measures }).await)
        .map(Json)
}

/// Ask whether a call may go ahead
///
/// The call may go ahead only on a `pass`, and must use the answer's `args` if there are any. With
/// `wait`, the request waits while the call is held, throttled or in the inbox. If the answer is
/// still `waiting`, ask again with the answer's `call` as the `id`.
#[utoipa::path(post, path = "/v1/sessions/{session}/calls", tag = "loop",
    params(("session" = String, Path), WaitQuery),
    request_body(content = Call, example = json!({ "tool": "search", "args": { "query": "rust" } })),
    responses((status = 200, description = "The verdict, which is on record.", body = GateResponse)))]
pub(super) async fn gate(
    State(state): SharedState,
    caller: Caller,
    PathParams(session): PathParams<String>,
    QueryParams(wait): QueryParams<WaitQuery>,
    JsonBody(call): JsonBody<Box<Call>>,
) -> Result<(StatusCode, Json<Box<GateResponse>>), Error> {
    let command = Command::Gate { session, call };
    let response = reply!(Gated, state.execute_within(&caller, command, wait.timeout()).await)?;

    // A call that was judged has the status 200, whatever its verdict. A ruling without a state
    // means that the call never came to a session.
    let ruling = &response.ruling;
    let was_judged = ruling.state.is_some() && ruling.code() != Some(ReasonCode::InboxFull);
    let status = match &ruling.reason {
        Some(reason) if !was_judged => status_for_reason(reason),
        _ => StatusCode::OK,
    };
    Ok((status, Json(response)))
}

/// Take a call out of the inbox
#[utoipa::path(delete, path = "/v1/sessions/{session}/calls/{call}", tag = "loop",
    params(("session" = String, Path), ("call" = String, Path)),
    responses((status = 200, description = "The call no longer waits.", body = Object)))]
pub(super) async fn withdraw(
    State(state): SharedState,
    caller: Caller,
    PathParams((session, call)): PathParams<(String, String)>,
) -> Result<Json<EmptyResponse>, Error> {
    execute_without_reply(&state, &caller, Command::Withdraw { session, call }).await
}

/// Add to what the session and its ancestors have used
#[utoipa::path(post, path = "/v1/sessions/{session}/usage", tag = "loop",
    params(("session" = String, Path)), request_body = Used,
    responses((status = 200, description = "The usage is counted.", body = Object)))]
pub(super) async fn report(
    State(state): SharedState,
    caller: Caller,
    PathParams(session): PathParams<String>,
    JsonBody(used): JsonBody<Used>,
) -> Result<Json<EmptyResponse>, Error> {
    execute_without_reply(&state, &caller, Command::Report { session, used }).await
}

/// The point in its turn that a loop has reached.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BoundaryRequest {
    /// The default is `quiesce`, which is between turns with no work in flight.
    at: Option<Landing>,
}

/// Take the ops that land at this point
///
/// With `wait`, a request that finds no op waits while the session is on hold. At `immediate` it
/// waits in any state.
#[utoipa::path(post, path = "/v1/sessions/{session}/boundary", tag = "loop",
    params(("session" = String, Path), WaitQuery), request_body = BoundaryRequest,
    responses((status = 200, description = "The ops, and what to do next.", body = Boundary)))]
pub(super) async fn boundary(
    State(state): SharedState,
    caller: Caller,
    PathParams(session): PathParams<String>,
    QueryParams(wait): QueryParams<WaitQuery>,
    JsonBody(BoundaryRequest { at }): JsonBody<BoundaryRequest>,
) -> Result<Json<Boundary>, Error> {
    let command = Command::Boundary { session, at: at.unwrap_or(Landing::Quiesce) };
    reply!(Boundary, state.execute_within(&caller, command, wait.timeout()).await).map(Json)
}

/// Say what the loop did with an op
#[utoipa::path(post, path = "/v1/sessions/{session}/witness", tag = "loop",
    params(("session" = String, Path)),
    request_body(content = Witness, example = json!({ "op": "o-1" })),
    responses((status = 200, description = "The log has the record.", body = Object)))]
pub(super) async fn witness(
    State(state): SharedState,
    caller: Caller,
    PathParams(session): PathParams<String>,
    JsonBody(witness): JsonBody<Witness>,
) -> Result<Json<EmptyResponse>, Error> {
    execute_without_reply(&state, &caller, Command::Witness { session, witness }).await
}

/// Something that the runtime saw, and wants in the log.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NoteRequest {
    /// The kind of note.
    name: String,
    /// Any JSON value.
    #[serde(default)]
    data: plane::Json,
}

/// Put a note on record
#[utoipa::path(post, path = "/v1/sessions/{session}/notes", tag = "loop",
    params(("session" = String, Path)), request_body = NoteRequest,
    responses((status = 200, description = "The log has the record.", body = Object)))]
pub(super) async fn note(
    State(state): SharedState,
    caller: Caller,
    PathParams(session): PathParams<String>,
    JsonBody(NoteRequest { name, data }): JsonBody<NoteRequest>,
) -> Result<Json<EmptyResponse>, Error> {
    execute_without_reply(&state, &caller, Command::Note { session, name, data }).await
}

/// Give the checkpoint that the session was forked from
#[utoipa::path(get, path = "/v1/sessions/{session}/inherited", tag = "loop",
    params(("session" = String, Path)),
    responses((status = 200, description = "The checkpoint, or null if there is none.", body = Option<Checkpoint>)))]
pub(super) async fn inherited(
    State(state): SharedState,
    caller: Caller,
    PathParams(session): PathParams<String>,
) -> Result<Json<Option<Checkpoint>>, Error> {
    let command = Command::Checkpoint { session, id: None };
    reply!(Checkpoint, state.execute_now(&caller, command).await).map(Json)
}

/// A request to end a session.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FinishRequest {
    /// Whether the sender is the supervisor. Only the supervisor can end a supervised session.
    #[serde(default)]
    supervisor: bool,
}

/// End the session
#[utoipa::path(post, path = "/v1/sessions/{session}/finish", tag = "loop",
    params(("session" = String, Path)), request_body = FinishRequest,
    responses((status = 200, description = "The session has ended, unless it has another supervisor.", body = Object)))]
pub(super) async fn finish(
    State(state): SharedState,
    caller: Caller,
    PathParams(session): PathParams<String>,
    JsonBody(FinishRequest { supervisor }): JsonBody<FinishRequest>,
) -> Result<Json<EmptyResponse>, Error> {
    execute_without_reply(&state, &caller, Command::Finish { session, supervisor }).await
}
