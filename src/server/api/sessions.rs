//! The operator's side.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Shared, Wait};
use crate::control::service::{
    ApprovalRequest, Checkpoint, Command, Error, NewSession, Op, OpStatus, Reply, Secret, Selector,
    SendResponse, SessionStatus, reply,
};
use crate::server::caller::Caller;
use crate::server::hub::Patience;
use crate::server::input::{Body, Path, Query, Raw, parse};
use crate::server::problem::status_of;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Selection {
    /// Those in this lane.
    lane: Option<String>,
    /// Those in this wave.
    wave: Option<String>,
    /// Those with this label.
    label: Option<String>,
    /// The children of this session.
    parent: Option<String>,
    /// Those that have ended too.
    all: Option<bool>,
}

impl From<Selection> for Selector {
    fn from(Selection { lane, wave, label, parent, .. }: Selection) -> Self {
        Self { lane, wave, labels: Vec::from_iter(label), parent }
    }
}

/// List sessions, by priority and then by age
#[utoipa::path(get, path = "/v1/sessions", tag = "sessions", params(Selection),
    responses((status = 200, description = "The sessions.", body = Vec<SessionStatus>)))]
pub(super) async fn list(
    State(hub): Shared,
    by: Caller,
    Query(selection): Query<Selection>,
) -> Result<Json<Vec<SessionStatus>>, Error> {
    let command = Command::List { all: selection.all == Some(true), selector: selection.into() };
    reply!(Sessions, hub.now(&by, command).await).map(Json)
}

/// Start a session
#[utoipa::path(post, path = "/v1/sessions", tag = "sessions",
    request_body(content = NewSession, example = json!({ "id": "build-7", "lane": "auth" })),
    responses((status = 201, description = "The session.", body = SessionStatus)))]
pub(super) async fn create(
    State(hub): Shared,
    by: Caller,
    body: Raw,
) -> Result<(StatusCode, Json<Box<SessionStatus>>), Error> {
    let new = body.digest_with_policy(parse::<Box<NewSession>>).await?;
    let status = reply!(Status, hub.now(&by, Command::Create(new)).await)?;
    Ok((StatusCode::CREATED, Json(status)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Since {
    /// The `records` of an earlier answer. It waits while the session has no more.
    seen: Option<u64>,
    /// For how many seconds.
    #[param(maximum = 600)]
    wait: Option<u32>,
}

/// Show a session
#[utoipa::path(get, path = "/v1/sessions/{session}", tag = "sessions",
    params(("session" = String, Path), Since),
    responses((status = 200, description = "The session.", body = SessionStatus)))]
pub(super) async fn show(
    State(hub): Shared,
    by: Caller,
    Path(session): Path<String>,
    Query(Since { seen, wait }): Query<Since>,
) -> Result<Json<Box<SessionStatus>>, Error> {
    let command = Command::Status { session, seen };
    reply!(Status, hub.within(&by, command, Wait { wait }).await).map(Json)
}

/// Send an op
///
/// Approving and denying a call are ops too. A refused op has a 4xx status, and this same body with
/// its reason and any remedy. With `wait`, the answer comes when the loop has witnessed the op.
#[utoipa::path(post, path = "/v1/sessions/{session}/ops", tag = "sessions",
    params(("session" = String, Path), Wait),
    request_body(content = Op, example = json!({ "name": "signal", "args": { "name": "ci" } })),
    responses((status = 200, description = "It is accepted.", body = SendResponse)))]
pub(super) async fn send(
    State(hub): Shared,
    by: Caller,
    Path(session): Path<String>,
    Query(wait): Query<Wait>,
    Body(op): Body<Op>,
) -> Result<(StatusCode, Json<Box<SendResponse>>), Error> {
    let (waits, patience) = (wait.wait > Some(0), Patience::from(wait).checked()?);
    let command = Command::Send { session: session.clone(), op: op.clone() };
    let mut sent = reply!(Sent, hub.now(&by, command).await)?;
    // What follows only adds to the answer, which its failure must not hide.
    if sent.ruling.is_by_clause() {
        if let Ok(Reply::Remedy(it)) = hub.now(&by, Command::Remedy { session, op }).await {
            sent.ruling.remedy = it;
        }
    } else if let (Some(op), Some(OpStatus::Accepted), true) = (&sent.id, sent.status, waits) {
        let command = Command::Fate { session, op: op.clone() };
        if let Ok(Reply::Fate(fate)) = hub.within(&by, command, patience).await {
            sent.status = Some(fate);
        }
    }
    let refusal = sent.ruling.reason.as_deref().filter(|_| !sent.ruling.passed());
    Ok((refusal.map_or(StatusCode::OK, status_of), Json(sent)))
}

/// What has become of an accepted op.
#[derive(Serialize, ToSchema)]
pub(super) struct OpStatusResponse {
    status: OpStatus,
}

/// Say what became of an op
#[utoipa::path(get, path = "/v1/sessions/{session}/ops/{op}", tag = "sessions",
    params(("session" = String, Path), ("op" = String, Path, description = "Its id."), Wait),
    responses((status = 200, description = "Its status.", body = OpStatusResponse)))]
pub(super) async fn fate(
    State(hub): Shared,
    by: Caller,
    Path((session, op)): Path<(String, String)>,
    Query(wait): Query<Wait>,
) -> Result<Json<OpStatusResponse>, Error> {
    let status = reply!(Fate, hub.within(&by, Command::Fate { session, op }, wait).await)?;
    Ok(Json(OpStatusResponse { status }))
}

/// Give the checkpoint that an op asked for
#[utoipa::path(get, path = "/v1/sessions/{session}/checkpoints/{op}", tag = "sessions",
    params(("session" = String, Path), ("op" = String, Path, description = "The op's id.")),
    responses((status = 200, description = "The checkpoint.", body = Checkpoint)))]
pub(super) async fn checkpoint(
    State(hub): Shared,
    by: Caller,
    Path((session, op)): Path<(String, String)>,
) -> Result<Json<Checkpoint>, Error> {
    let command = Command::Checkpoint { session, id: Some(op) };
    let unknown = || Error::refused("UNKNOWN_CHECKPOINT", "the session has no such checkpoint");
    reply!(Checkpoint, hub.now(&by, command).await)?.map(Json).ok_or_else(unknown)
}

/// A token for a session's agent.
#[derive(Serialize, ToSchema)]
pub(super) struct Issued {
    /// Its secret, which can't be had again.
    token: String,
}

/// Issue a token for a session's agent
///
/// It reaches the loop's side of the session and its descendants, and is revoked with the token
/// that asks for it.
#[utoipa::path(post, path = "/v1/sessions/{session}/tokens", tag = "sessions",
    params(("session" = String, Path)),
    responses((status = 201, description = "The token.", body = Issued)))]
pub(super) async fn issue_token(
    State(hub): Shared,
    by: Caller,
    Path(session): Path<String>,
) -> Result<(StatusCode, Json<Issued>), Error> {
    let Secret { text, digest } = Secret::new()?;
    hub.now(&by, Command::IssueToken { session, digest }).await?;
    Ok((StatusCode::CREATED, Json(Issued { token: text })))
}

/// An op for many sessions.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Broadcast {
    selector: Selector,
    op: Op,
    /// Give the same answers, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

/// Send an op to a lane, a wave or a label
#[utoipa::path(post, path = "/v1/broadcast", tag = "sessions", request_body = Broadcast,
    responses((status = 200, description = "Each live session's answer.", body = Vec<SendResponse>)))]
pub(super) async fn broadcast(
    State(hub): Shared,
    by: Caller,
    Body(Broadcast { selector, op, dry_run }): Body<Broadcast>,
) -> Result<Json<Vec<SendResponse>>, Error> {
    let command = Command::Broadcast { selector, op, dry_run };
    reply!(Broadcast, hub.now(&by, command).await).map(Json)
}

/// List the calls that wait for a person
#[utoipa::path(get, path = "/v1/inbox", tag = "sessions", params(Selection),
    responses((status = 200, description = "The calls.", body = Vec<ApprovalRequest>)))]
pub(super) async fn inbox(
    State(hub): Shared,
    by: Caller,
    Query(selection): Query<Selection>,
) -> Result<Json<Vec<ApprovalRequest>>, Error> {
    let command = Command::Inbox { selector: selection.into() };
    reply!(Inbox, hub.now(&by, command).await).map(Json)
}
