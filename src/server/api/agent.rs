//! The loop's side.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Shared, Wait};
use crate::control::service::{
    self, Boundary, Call, Checkpoint, Command, Error, GateResponse, Measure, Reply, SessionStatus,
    Used, Witness, reply,
};
use crate::engine::policy::Landing;
use crate::server::caller::Caller;
use crate::server::input::{Body, Path, Query};
use crate::server::problem::status_of;

/// Carries out a command that has nothing to tell. Every answer is JSON, so clients need one path.
pub(super) async fn tell(
    State(hub): Shared,
    by: Caller,
    it: Command,
) -> Result<Json<Value>, Error> {
    hub.now(&by, it).await.map(|_| Json(json!({})))
}

/// What a loop says of itself.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Attachment {
    /// What it will count, besides what its host does.
    #[serde(default)]
    measures: Vec<Measure>,
}

/// Say that a loop runs the session
#[utoipa::path(post, path = "/v1/sessions/{session}/attach", tag = "loop",
    params(("session" = String, Path)), request_body = Attachment,
    responses((status = 200, description = "The session.", body = SessionStatus)))]
pub(super) async fn attach(
    State(hub): Shared,
    by: Caller,
    Path(session): Path<String>,
    Body(Attachment { measures }): Body<Attachment>,
) -> Result<Json<Box<SessionStatus>>, Error> {
    reply!(Status, hub.now(&by, Command::Attach { session, measures }).await).map(Json)
}

/// Ask whether a call may go ahead
///
/// Only a `pass` may, and with the answer's `args` if it has any. With `wait`, it waits out a hold, a
/// throttle or a review. A call that is still `waiting` can be made again, with the answer's `call`
/// as its `id`.
#[utoipa::path(post, path = "/v1/sessions/{session}/calls", tag = "loop",
    params(("session" = String, Path), Wait),
    request_body(content = Call, example = json!({ "tool": "search", "args": { "query": "rust" } })),
    responses((status = 200, description = "The verdict, which is on record.", body = GateResponse)))]
pub(super) async fn gate(
    State(hub): Shared,
    by: Caller,
    Path(session): Path<String>,
    Query(wait): Query<Wait>,
    Body(call): Body<Box<Call>>,
) -> Result<(StatusCode, Json<Box<GateResponse>>), Error> {
    let command = Command::Gate { session, call };
    let gated = reply!(Gated, hub.within(&by, command, wait).await)?;
    let status = match (gated.ruling.reason.as_deref(), &gated.ruling.state) {
        // With no state, the call never came to a session.
        (Some(reason), None) | (Some(reason @ "INBOX_FULL"), _) => status_of(reason),
        _ => StatusCode::OK,
    };
    Ok((status, Json(gated)))
}

/// Take a call out of the inbox
#[utoipa::path(delete, path = "/v1/sessions/{session}/calls/{call}", tag = "loop",
    params(("session" = String, Path), ("call" = String, Path)),
    responses((status = 200, description = "It no longer waits.", body = Object)))]
pub(super) async fn withdraw(
    hub: Shared,
    by: Caller,
    Path((session, call)): Path<(String, String)>,
) -> Result<Json<Value>, Error> {
    tell(hub, by, Command::Withdraw { session, call }).await
}

/// Add to what the session and its ancestors have used
#[utoipa::path(post, path = "/v1/sessions/{session}/usage", tag = "loop",
    params(("session" = String, Path)), request_body = Used,
    responses((status = 200, description = "It is counted.", body = Object)))]
pub(super) async fn report(
    hub: Shared,
    by: Caller,
    Path(session): Path<String>,
    Body(used): Body<Used>,
) -> Result<Json<Value>, Error> {
    tell(hub, by, Command::Report { session, used }).await
}

/// Where a loop is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Point {
    /// By default `quiesce`: between turns, with nothing in flight.
    at: Option<Landing>,
}

/// Take the ops that land at this point
///
/// With `wait` and no op to take, it waits while the session is on hold, and at `immediate` in any
/// state.
#[utoipa::path(post, path = "/v1/sessions/{session}/boundary", tag = "loop",
    params(("session" = String, Path), Wait), request_body = Point,
    responses((status = 200, description = "The ops, and what to do next.", body = Boundary)))]
pub(super) async fn boundary(
    State(hub): Shared,
    by: Caller,
    Path(session): Path<String>,
    Query(wait): Query<Wait>,
    Body(Point { at }): Body<Point>,
) -> Result<Json<Boundary>, Error> {
    let command = Command::Boundary { session, at: at.unwrap_or(Landing::Quiesce) };
    reply!(Boundary, hub.within(&by, command, wait).await).map(Json)
}

/// Say what the loop did with an op
#[utoipa::path(post, path = "/v1/sessions/{session}/witness", tag = "loop",
    params(("session" = String, Path)),
    request_body(content = Witness, example = json!({ "op": "o-1" })),
    responses((status = 200, description = "It is on record.", body = Object)))]
pub(super) async fn witness(
    hub: Shared,
    by: Caller,
    Path(session): Path<String>,
    Body(witness): Body<Witness>,
) -> Result<Json<Value>, Error> {
    tell(hub, by, Command::Witness { session, witness }).await
}

/// Something that the runtime saw.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Note {
    name: String,
    #[serde(default)]
    data: service::Json,
}

/// Put a note on record
#[utoipa::path(post, path = "/v1/sessions/{session}/notes", tag = "loop",
    params(("session" = String, Path)), request_body = Note,
    responses((status = 200, description = "It is on record.", body = Object)))]
pub(super) async fn note(
    hub: Shared,
    by: Caller,
    Path(session): Path<String>,
    Body(Note { name, data }): Body<Note>,
) -> Result<Json<Value>, Error> {
    tell(hub, by, Command::Note { session, name, data }).await
}

/// Give the checkpoint that the session was forked from
#[utoipa::path(get, path = "/v1/sessions/{session}/inherited", tag = "loop",
    params(("session" = String, Path)),
    responses((status = 200, description = "It, or null.", body = Option<Checkpoint>)))]
pub(super) async fn inherited(
    State(hub): Shared,
    by: Caller,
    Path(session): Path<String>,
) -> Result<Json<Option<Checkpoint>>, Error> {
    let command = Command::Checkpoint { session, id: None };
    reply!(Checkpoint, hub.now(&by, command).await).map(Json)
}

/// Who ends a session.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Ending {
    /// Whether it is the supervisor, which alone ends a supervised one.
    #[serde(default)]
    supervisor: bool,
}

/// End the session
#[utoipa::path(post, path = "/v1/sessions/{session}/finish", tag = "loop",
    params(("session" = String, Path)), request_body = Ending,
    responses((status = 200, description = "It has ended, unless it is supervised.", body = Object)))]
pub(super) async fn finish(
    hub: Shared,
    by: Caller,
    Path(session): Path<String>,
    Body(Ending { supervisor }): Body<Ending>,
) -> Result<Json<Value>, Error> {
    tell(hub, by, Command::Finish { session, supervisor }).await
}
