//! OpenID AuthZEN's Authorization API 1.0, a standard way to ask a policy engine for a decision.
//!
//! An AuthZEN *evaluation* asks whether a subject may do an action on a resource. opgate judges it
//! as a stateless call of the tool `action.name`, with `subject`, `resource` and `context` as the
//! call's arguments.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::caller::Caller;
use super::extract::{RawBody, invalid_body, origin, parse_object};
use super::limits;
use super::policy::ServerPolicy;
use super::state::{AppState, SharedState};
use crate::control::plane::{self, Error, ReasonCode};
use crate::engine::policy::Verdict;

/// One question. Unknown fields are ignored.
#[derive(Deserialize, ToSchema)]
pub(super) struct Evaluation {
    /// Who acts. It needs a `type` and an `id`.
    subject: Option<plane::Json>,
    /// What they do. It needs a `name`.
    action: Option<plane::Json>,
    /// What they act on. It needs a `type` and an `id`.
    resource: Option<plane::Json>,
    /// Anything else that the policy may want to know.
    context: Option<plane::Json>,
}

/// Many questions. The request may also have the four keys of one question, which then supply
/// whatever an item of the list leaves out.
#[derive(Deserialize, ToSchema)]
pub(super) struct Evaluations {
    evaluations: Option<Vec<Evaluation>>,
    options: Option<EvaluationOptions>,
}

#[derive(Deserialize, ToSchema)]
struct EvaluationOptions {
    evaluations_semantic: Option<EvaluationsSemantic>,
}

/// When to stop answering a list of questions.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum EvaluationsSemantic {
    ExecuteAll,
    DenyOnFirstDeny,
    PermitOnFirstPermit,
}

/// The answer to one question.
#[derive(Serialize, ToSchema)]
pub(super) struct EvaluationResponse {
    /// It is true only for the verdict `pass`.
    decision: bool,
    /// For any other verdict, it holds the verdict, its reason and its rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<Value>,
}

/// A list of answers, or a single answer if the request had no list.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub(super) enum EvaluationsResponse {
    Many { evaluations: Vec<EvaluationResponse> },
    One(EvaluationResponse),
}

/// The field that AuthZEN demands of an action.
#[derive(Deserialize)]
struct ActionFields {
    name: String,
}

/// The fields that AuthZEN demands of a subject or a resource. They are only checked, and not used.
#[derive(Deserialize)]
struct EntityFields {
    #[serde(rename = "type")]
    _kind: String,
    #[serde(rename = "id")]
    _id: String,
}

/// An evaluation as a request of `opgate decide`.
#[derive(Serialize)]
struct EvaluationCall<'a> {
    tool: String,
    args: EvaluationArguments<'a>,
}

#[derive(Serialize)]
struct EvaluationArguments<'a> {
    subject: &'a plane::Json,
    resource: &'a plane::Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a plane::Json>,
}

/// Answer one AuthZEN evaluation
#[utoipa::path(post, path = "/access/v1/evaluation", tag = "decisions",
    request_body(content = Evaluation, example = json!({
        "subject": { "type": "agent", "id": "s-1" }, "action": { "name": "write" },
        "resource": { "type": "file", "id": "src/a.rs" } })),
    responses((status = 200, description = "The decision.", body = EvaluationResponse)))]
pub(super) async fn evaluation(
    State(state): SharedState,
    caller: Caller,
    body: RawBody,
) -> Result<Json<EvaluationResponse>, Error> {
    let current = state.policies.current();
    current.require_trusted(&caller)?;

    let judge = move |json: &[u8]| {
        let evaluation = parse_object(json)?;
        evaluate(&state, &current, &evaluation, &evaluation)
    };
    body.process(judge).await.map(Json)
}

/// Answer a list of AuthZEN evaluations
#[utoipa::path(post, path = "/access/v1/evaluations", tag = "decisions", request_body = Evaluations,
    responses((status = 200, description = "The decisions, in order.", body = EvaluationsResponse)))]
pub(super) async fn evaluations(
    State(state): SharedState,
    caller: Caller,
    body: RawBody,
) -> Result<Json<EvaluationsResponse>, Error> {
    let current = state.policies.current();
    current.require_trusted(&caller)?;

    body.process_on_worker(move |json| evaluate_all(&state, &current, json)).await.map(Json)
}

/// Say where the AuthZEN endpoints are
#[utoipa::path(get, path = "/.well-known/authzen-configuration", tag = "decisions", security(()),
    responses((status = 200, description = "The metadata.", body = Object)))]
pub(super) async fn configuration(
    State(state): SharedState,
    headers: HeaderMap,
) -> Result<Json<Value>, Error> {
    let origin = origin(&headers, &state.encryption)?;

    Ok(Json(json!({
        "policy_decision_point": origin,
        "access_evaluation_endpoint": format!("{origin}/access/v1/evaluation"),
        "access_evaluations_endpoint": format!("{origin}/access/v1/evaluations"),
    })))
}

fn evaluate_all(
    state: &AppState,
    policy: &ServerPolicy,
    json: &[u8],
) -> Result<EvaluationsResponse, Error> {
    let defaults: Evaluation = parse_object(json)?;
    let request: Evaluations = parse_object(json)?;

    let items = request.evaluations.unwrap_or_default();
    if items.is_empty() {
        return evaluate(state, policy, &defaults, &defaults).map(EvaluationsResponse::One);
    }

    // Each item may be judged with all of the defaults, so the defaults count once for each item.
    let max_items = limits::MAX_EVALUATIONS;
    if items.len() > max_items || items.len() * defaults.size_in_bytes() > limits::MAX_BODY_BYTES {
        let max_mib = limits::MAX_BODY_BYTES >> 20;
        let message =
            format!("at most {max_items} evaluations, of {max_mib} MiB with their defaults");
        return Err(Error::refusal(ReasonCode::TooLarge, message));
    }

    let stop_after = match request.options.and_then(|options| options.evaluations_semantic) {
        Some(EvaluationsSemantic::DenyOnFirstDeny) => Some(false),
        Some(EvaluationsSemantic::PermitOnFirstPermit) => Some(true),
        Some(EvaluationsSemantic::ExecuteAll) | None => None,
    };

    let mut responses = Vec::with_capacity(items.len());
    for item in &items {
        // An invalid item is denied, and does not fail the whole request.
        let response = evaluate(state, policy, item, &defaults).unwrap_or_else(|error| {
            let context = json!({ "error": { "status": 400, "message": error.to_string() } });
            EvaluationResponse { decision: false, context: Some(context) }
        });

        let is_last = stop_after == Some(response.decision);
        responses.push(response);
        if is_last {
            break;
        }
    }
    Ok(EvaluationsResponse::Many { evaluations: responses })
}

/// Judges one evaluation, taking whatever it leaves out from `defaults`.
fn evaluate(
    state: &AppState,
    policy: &ServerPolicy,
    item: &Evaluation,
    defaults: &Evaluation,
) -> Result<EvaluationResponse, Error> {
    let action = item.action.as_ref().or(defaults.action.as_ref());
    let Some(ActionFields { name }) = action.and_then(read_fields) else {
        return Err(Error::malformed("`action` needs a `name`"));
    };

    let args = EvaluationArguments {
        subject: check_entity("subject", item.subject.as_ref().or(defaults.subject.as_ref()))?,
        resource: check_entity("resource", item.resource.as_ref().or(defaults.resource.as_ref()))?,
        context: item.context.as_ref().or(defaults.context.as_ref()),
    };
    let request = serde_json::to_vec(&EvaluationCall { tool: name, args }).map_err(invalid_body)?;

    let answer = policy.decider().answer(request);
    state.metrics.count_decision(answer.verdict);

    if answer.verdict == Verdict::Pass {
        return Ok(EvaluationResponse { decision: true, context: None });
    }
    let context =
        json!({ "verdict": answer.verdict, "reason": answer.reason, "rule": answer.rule });
    Ok(EvaluationResponse { decision: false, context: Some(context) })
}

/// Returns a subject or a resource if it is present and has the fields that AuthZEN demands.
fn check_entity<'a>(key: &str, entity: Option<&'a plane::Json>) -> Result<&'a plane::Json, Error> {
    match entity {
        Some(entity) if read_fields::<EntityFields>(entity).is_some() => Ok(entity),
        _ => Err(Error::malformed(format!("`{key}` needs a `type` and an `id`"))),
    }
}

/// Reads some fields of a JSON object. It refuses an array, which serde would take for a struct.
fn read_fields<T: DeserializeOwned>(json: &plane::Json) -> Option<T> {
    if !json.as_str().starts_with('{') {
        return None;
    }
    serde_json::from_str(json.as_str()).ok()
}

impl Evaluation {
    fn size_in_bytes(&self) -> usize {
        let fields = [&self.subject, &self.action, &self.resource, &self.context];
        fields.into_iter().flatten().map(|field| field.as_str().len()).sum()
    }
}
