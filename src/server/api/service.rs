//! The routes that are about no session.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use crate::control::service::{Error, Principal};
use crate::engine::wire::DecideResponse;
use crate::server::Explained;
use crate::server::caller::Caller;
use crate::server::input::{Query, Raw};
use crate::server::policy::Loaded;

/// Say whether the server can reach its store
#[utoipa::path(get, path = "/health", tag = "server", security(()),
    responses((status = 200, description = "It can.", body = Object)))]
pub(super) async fn health(State(hub): Shared) -> Response {
    if hub.is_healthy() {
        return Json(json!({ "status": "ok" })).into_response();
    }
    let problem = json!({ "status": "unavailable", "verdict": "fail", "reason": "STORE_FAILED" });
    (StatusCode::SERVICE_UNAVAILABLE, Json(problem)).into_response()
}

/// Give the metrics, for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "server", responses((status = 200,
    description = "The metrics.", body = String, content_type = "application/openmetrics-text")))]
pub(super) async fn metrics(State(hub): Shared, by: Caller) -> Result<Response, Error> {
    hub.policies.current().must_trust(&by)?;
    let kind = [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
    Ok((kind, crate::server::metrics::render(&hub)).into_response())
}

/// Say whom the token proves
#[utoipa::path(get, path = "/v1/me", tag = "server",
    responses((status = 200, description = "The token's holder.", body = Principal)))]
pub(super) async fn me(by: Caller) -> Json<Principal> {
    Json(by.principal())
}

/// The policy of new sessions and of stateless decisions.
#[derive(Serialize, ToSchema)]
pub(super) struct ServedPolicy {
    /// The SHA-256 of its texts, by which to tell that servers agree.
    fingerprint: String,
    /// The names of its requirements, all of which are proved.
    proved: Vec<String>,
    /// The names of its ops.
    ops: Vec<String>,
}

impl From<Arc<Loaded>> for ServedPolicy {
    fn from(loaded: Arc<Loaded>) -> Self {
        Self {
            fingerprint: loaded.fingerprint.clone(),
            proved: loaded.policy.requirements.iter().map(|it| it.name.to_string()).collect(),
            ops: loaded.policy.ops.iter().map(|op| op.name.to_string()).collect(),
        }
    }
}

/// Show the server's policy
#[utoipa::path(get, path = "/v1/policy", tag = "server",
    responses((status = 200, description = "The policy.", body = ServedPolicy)))]
pub(super) async fn policy(State(hub): Shared, by: Caller) -> Result<Json<ServedPolicy>, Error> {
    let loaded = hub.policies.current();
    loaded.must_trust(&by)?;
    Ok(Json(loaded.into()))
}

/// Read the policy's files again
///
/// The new policy is taken up only if it compiles and each of its requirements is proved. Live
/// sessions keep the one that they began with.
#[utoipa::path(post, path = "/v1/policy/reload", tag = "server",
    responses((status = 200, description = "The new policy.", body = ServedPolicy)))]
pub(super) async fn reload(State(hub): Shared, by: Caller) -> Result<Json<ServedPolicy>, Error> {
    hub.policies.current().must_manage(&by)?;
    Ok(Json(hub.policies.reload().await?.into()))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Detail {
    /// Add the message, the source position, the deciding part and any remedy.
    explain: Option<bool>,
}

/// Judge an op or a call, and keep nothing
///
/// The request and the answer are those of `opgate decide`. A body that is no request is answered
/// `fail` `MALFORMED`.
#[utoipa::path(post, path = "/v1/decide", tag = "decisions", params(Detail),
    request_body(content = Object,
        example = json!({ "tool": "search", "args": {}, "session": { "isolated": true } })),
    responses((status = 200, description = "The verdict.", body = Object,
        example = json!({ "verdict": "fail", "reason": "ISOLATED", "state": "running" }))))]
pub(super) async fn decide(
    State(hub): Shared,
    by: Caller,
    Query(Detail { explain }): Query<Detail>,
    body: Raw,
) -> Result<Response, Error> {
    let loaded = hub.policies.current();
    loaded.must_trust(&by)?;
    let count = move |answer: &DecideResponse<'_>| hub.metrics.judged("decision", answer.verdict);
    if explain == Some(true) {
        // A remedy is a search.
        let explain = move |text: &[u8]| {
            let explained = Explained::new(&loaded.policy, &mut loaded.decider(), text);
            count(&explained.answer);
            Ok(Json(explained).into_response())
        };
        return body.digest_aside(explain).await;
    }
    let judge = move |text: &[u8]| {
        let answer = loaded.decider().answer(text);
        count(&answer);
        Ok(Json(answer).into_response())
    };
    body.digest(judge).await
}
