//! The routes that are about no session: health, metrics, the policy and stateless decisions.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use crate::control::plane::{Error, Principal, ReasonCode};
use crate::engine::policy::Policy;
use crate::server::caller::Caller;
use crate::server::explained::ExplainedResponse;
use crate::server::extract::{QueryParams, RawBody};
use crate::server::metrics::ServerLoad;
use crate::server::state::SharedState;

const OPENMETRICS_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Say whether the server can reach its store
#[utoipa::path(get, path = "/health", tag = "server", security(()),
    responses((status = 200, description = "The store answers.", body = Object)))]
pub(super) async fn health(State(state): SharedState) -> Response {
    if state.is_healthy() {
        return Json(json!({ "status": "ok" })).into_response();
    }

    let reason = ReasonCode::StoreFailed.as_str();
    let problem = json!({ "status": "unavailable", "verdict": "fail", "reason": reason });
    (StatusCode::SERVICE_UNAVAILABLE, Json(problem)).into_response()
}

/// Give the metrics, for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "server", responses((status = 200,
    description = "The metrics.", body = String, content_type = "application/openmetrics-text")))]
pub(super) async fn metrics(State(state): SharedState, caller: Caller) -> Result<Response, Error> {
    state.policies.current().require_trusted(&caller)?;

    let load = ServerLoad {
        queued: state.writer.queue_length(),
        waiters: state.waiters.in_use(),
        subscribers: state.subscribers.in_use(),
        body_bytes: state.body_budget.bytes_in_use(),
    };
    Ok(([(CONTENT_TYPE, OPENMETRICS_TYPE)], state.metrics.render(&load)).into_response())
}

/// Say who holds the token
#[utoipa::path(get, path = "/v1/me", tag = "server",
    responses((status = 200, description = "The token's holder.", body = Principal)))]
pub(super) async fn me(caller: Caller) -> Json<Principal> {
    Json(caller.principal())
}

/// The policy of new sessions and of stateless decisions.
#[derive(Serialize, ToSchema)]
pub(super) struct PolicySummary {
    /// The policy's digest, which is also the `policy` of each session that begins under it.
    fingerprint: String,
    /// The names of its requirements, all of which are proved.
    proved: Vec<String>,
    /// The names of its ops.
    ops: Vec<String>,
}

impl PolicySummary {
    fn of(policy: &Policy) -> Self {
        let requirements = policy.requirements.iter();
        Self {
            fingerprint: policy.digest().to_string(),
            proved: requirements.map(|requirement| requirement.name.to_string()).collect(),
            ops: policy.ops.iter().map(|op| op.name.to_string()).collect(),
        }
    }
}

/// Show the server's policy
#[utoipa::path(get, path = "/v1/policy", tag = "server",
    responses((status = 200, description = "The policy.", body = PolicySummary)))]
pub(super) async fn policy(
    State(state): SharedState,
    caller: Caller,
) -> Result<Json<PolicySummary>, Error> {
    let current = state.policies.current();
    current.require_trusted(&caller)?;
    Ok(Json(PolicySummary::of(&current.policy)))
}

/// Read the policy's files again
///
/// The server switches to the new policy only if it compiles and each of its requirements is
/// proved. Live sessions keep the policy that they began with.
#[utoipa::path(post, path = "/v1/policy/reload", tag = "server",
    responses((status = 200, description = "The new policy.", body = PolicySummary)))]
pub(super) async fn reload(
    State(state): SharedState,
    caller: Caller,
) -> Result<Json<PolicySummary>, Error> {
    state.policies.current().require_manager(&caller)?;

    let reloaded = state.policies.reload().await?;
    Ok(Json(PolicySummary::of(&reloaded.policy)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct DecideQuery {
    /// Add the message, the source position, the deciding part and any remedy.
    explain: Option<bool>,
}

/// Judge an op or a call, and store nothing
///
/// The request and the answer are those of `opgate decide`. A body that is not a request is
/// answered with `fail` and `MALFORMED`.
#[utoipa::path(post, path = "/v1/decide", tag = "decisions", params(DecideQuery),
    request_body(content = Object,
        example = json!({ "tool": "search", "args": {}, "session": { "isolated": true } })),
    responses((status = 200, description = "The verdict.", body = Object,
        example = json!({ "verdict": "fail", "reason": "ISOLATED", "state": "running" }))))]
pub(super) async fn decide(
    State(state): SharedState,
    caller: Caller,
    QueryParams(DecideQuery { explain }): QueryParams<DecideQuery>,
    body: RawBody,
) -> Result<Response, Error> {
    let current = state.policies.current();
    current.require_trusted(&caller)?;

    if explain == Some(true) {
        // Finding a remedy is a search, which can take long even for a small request.
        let explain = move |json: &[u8]| {
            let explained = ExplainedResponse::new(&current.policy, &mut current.decider(), json);
            state.metrics.count_decision(explained.answer.verdict);
            Ok(Json(explained).into_response())
        };
        return body.process_on_worker(explain).await;
    }

    let decide = move |json: &[u8]| {
        let answer = current.decider().answer(json);
        state.metrics.count_decision(answer.verdict);
        Ok(Json(answer).into_response())
    };
    body.process(decide).await
}
