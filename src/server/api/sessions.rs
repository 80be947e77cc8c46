//! The routes that an operator uses. Each matches a method of the library's `Service`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::WaitQuery;
use crate::control::plane::{
    ApprovalRequest, Checkpoint, Command, Error, NewSession, Op, OpStatus, ReasonCode, Reply,
    Selector, SendResponse, SessionStatus,
};
use crate::control::service::{TokenSecret, reply};
use crate::server::caller::Caller;
use crate::server::execute::WaitOptions;
use crate::server::extract::{JsonBody, PathParams, QueryParams};
use crate::server::problem::status_for_reason;
use crate::server::state::SharedState;

/// The query that selects sessions.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct SelectorQuery {
    /// Only the sessions in this lane.
    lane: Option<String>,
    /// Only the sessions in this wave.
    wave: Option<String>,
    /// Only the sessions with this label.
    label: Option<String>,
    /// Only the children of this session.
    parent: Option<String>,
    /// Whether to include the sessions that have ended.
    all: Option<bool>,
}

impl From<SelectorQuery> for Selector {
    fn from(SelectorQuery { lane, wave, label, parent, .. }: SelectorQuery) -> Self {
        Self { lane, wave, labels: Vec::from_iter(label), parent }
    }
}

/// List sessions, by priority and then by age
#[utoipa::path(get, path = "/v1/sessions", tag = "sessions", params(SelectorQuery),
    responses((status = 200, description = "The sessions.", body = Vec<SessionStatus>)))]
pub(super) async fn list(
    State(state): SharedState,
    caller: Caller,
    QueryParams(query): QueryParams<SelectorQuery>,
) -> Result<Json<Vec<SessionStatus>>, Error> {
    let command = Command::List { all: query.all == Some(true), selector: query.into() };
    reply!(Sessions, state.execute_now(&caller, command).await).map(Json)
}

/// Start a session
#[utoipa::path(post, path = "/v1/sessions", tag = "sessions",
    request_body(content = NewSession, example = json!({ "id": "build-7", "lane": "auth" })),
    responses((status = 201, description = "The session.", body = SessionStatus)))]
pub(super) async fn create(
    State(state): SharedState,
    caller: Caller,
    JsonBody(new): JsonBody<Box<NewSession>>,
) -> Result<(StatusCode, Json<Box<SessionStatus>>), Error> {
    let status = reply!(Status, state.execute_now(&caller, Command::Create(new)).await)?;
    Ok((StatusCode::CREATED, Json(status)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct StatusQuery {
    /// The `records` of an earlier answer. The request waits while the session has no more.
    seen: Option<u64>,
    /// For how many seconds to wait.
    #[param(maximum = 600)]
    wait: Option<u32>,
}

/// Show a session
#[utoipa::path(get, path = "/v1/sessions/{session}", tag = "sessions",
    params(("session" = String, Path), StatusQuery),
    responses((status = 200, description = "The session.", body = SessionStatus)))]
pub(super) async fn show(
    State(state): SharedState,
    caller: Caller,
    PathParams(session): PathParams<String>,
    QueryParams(StatusQuery { seen, wait }): QueryParams<StatusQuery>,
) -> Result<Json<Box<SessionStatus>>, Error> {
    let command = Command::Status { session, seen };
    reply!(Status, state.execute_within(&caller, command, WaitQuery { wait }.timeout()).await)
        .map(Json)
}

/// Send an op
///
/// Approving and denying a call are ops too. A refused op has a 4xx status, and this same body with
/// its reason and any remedy. With `wait`, the answer comes when the loop has witnessed the op.
#[utoipa::path(post, path = "/v1/sessions/{session}/ops", tag = "sessions",
    params(("session" = String, Path), WaitQuery),
    request_body(content = Op, example = json!({ "name": "signal", "args": { "name": "ci" } })),
    responses((status = 200, description = "The op is accepted.", body = SendResponse)))]
pub(super) async fn send(
    State(state): SharedState,
    caller: Caller,
    PathParams(session): PathParams<String>,
    QueryParams(wait): QueryParams<WaitQuery>,
    JsonBody(op): JsonBody<Op>,
) -> Result<(StatusCode, Json<Box<SendResponse>>), Error> {
    // A bad timeout must be refused before the op is sent.
    let timeout = wait.timeout();
    WaitOptions::once(timeout).validate()?;

    let command = Command::Send { session: session.clone(), op: op.clone() };
    let mut response = reply!(Sent, state.execute_now(&caller, command).await)?;

    // The next commands only add to the answer. If one fails, the client must still learn what
    // became of its op, so their errors are ignored.
    if response.ruling.is_by_clause() {
        let command = Command::Remedy { session, op };
        if let Ok(Reply::Remedy(remedy)) = state.execute_now(&caller, command).await {
            response.ruling.remedy = remedy;
        }
    } else if let Some(op_id) = &response.id
        && response.status == Some(OpStatus::Accepted)
        && !timeout.is_zero()
    {
        let command = Command::OpStatus { session, op: op_id.clone() };
        if let Ok(Reply::OpStatus(status)) = state.execute_within(&caller, command, timeout).await {
            response.status = Some(status);
        }
    }

    let status = match &response.ruling.reason {
        Some(reason) if !response.ruling.passed() => status_for_reason(reason),
        _ => StatusCode::OK,
    };
    Ok((status, Json(response)))
}

/// What has become of an accepted op.
#[derive(Serialize, ToSchema)]
pub(super) struct OpStatusResponse {
    status: OpStatus,
}

/// Say what became of an op
#[utoipa::path(get, path = "/v1/sessions/{session}/ops/{op}", tag = "sessions",
    params(("session" = String, Path), ("op" = String, Path, description = "The op's id."), WaitQuery),
    responses((status = 200, description = "The op's status.", body = OpStatusResponse)))]
pub(super) async fn op_status(
    State(state): SharedState,
    caller: Caller,
    PathParams((session, op)): PathParams<(String, String)>,
    QueryParams(wait): QueryParams<WaitQuery>,
) -> Result<Json<OpStatusResponse>, Error> {
    let status = reply!(
        OpStatus,
        state.execute_within(&caller, Command::OpStatus { session, op }, wait.timeout()).await
    )?;
    Ok(Json(OpStatusResponse { status }))
}

/// Give the checkpoint that an op asked for
#[utoipa::path(get, path = "/v1/sessions/{session}/checkpoints/{op}", tag = "sessions",
    params(("session" = String, Path), ("op" = String, Path, description = "The op's id.")),
    responses((status = 200, description = "The checkpoint.", body = Checkpoint)))]
pub(super) async fn checkpoint(
    State(state): SharedState,
    caller: Caller,
    PathParams((session, op)): PathParams<(String, String)>,
) -> Result<Json<Checkpoint>, Error> {
    let command = Command::Checkpoint { session, id: Some(op) };
    let unknown =
        || Error::refusal(ReasonCode::UnknownCheckpoint, "the session has no such checkpoint");
    reply!(Checkpoint, state.execute_now(&caller, command).await)?.map(Json).ok_or_else(unknown)
}

/// A token for a session's agent.
#[derive(Serialize, ToSchema)]
pub(super) struct IssuedToken {
    /// The token's secret, which can't be retrieved later.
    token: String,
}

/// Issue a token for a session's agent
///
/// The token can act as the loop of the session and of its descendants. It is revoked together with
/// the token that asks for it.
#[utoipa::path(post, path = "/v1/sessions/{session}/tokens", tag = "sessions",
    params(("session" = String, Path)),
    responses((status = 201, description = "The token.", body = IssuedToken)))]
pub(super) async fn issue_token(
    State(state): SharedState,
    caller: Caller,
    PathParams(session): PathParams<String>,
) -> Result<(StatusCode, Json<IssuedToken>), Error> {
    let TokenSecret { text, digest } = TokenSecret::new()?;
    state.execute_now(&caller, Command::IssueToken { session, digest }).await?;
    Ok((StatusCode::CREATED, Json(IssuedToken { token: text })))
}

/// An op for many sessions.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BroadcastRequest {
    selector: Selector,
    op: Op,
    /// Whether to give the answers without changing anything.
    #[serde(default)]
    dry_run: bool,
}

/// Send an op to a lane, a wave or a label
#[utoipa::path(post, path = "/v1/broadcast", tag = "sessions", request_body = BroadcastRequest,
    responses((status = 200, description = "Each live session's answer.", body = Vec<SendResponse>)))]
pub(super) async fn broadcast(
    State(state): SharedState,
    caller: Caller,
    JsonBody(BroadcastRequest { selector, op, dry_run }): JsonBody<BroadcastRequest>,
) -> Result<Json<Vec<SendResponse>>, Error> {
    let command = Command::Broadcast { selector, op, dry_run };
    reply!(Broadcast, state.execute_now(&caller, command).await).map(Json)
}

/// List the calls that wait for a person
#[utoipa::path(get, path = "/v1/inbox", tag = "sessions", params(SelectorQuery),
    responses((status = 200, description = "The waiting calls.", body = Vec<ApprovalRequest>)))]
pub(super) async fn inbox(
    State(state): SharedState,
    caller: Caller,
    QueryParams(query): QueryParams<SelectorQuery>,
) -> Result<Json<Vec<ApprovalRequest>>, Error> {
    let command = Command::Inbox { selector: query.into() };
    reply!(Inbox, state.execute_now(&caller, command).await).map(Json)
}
