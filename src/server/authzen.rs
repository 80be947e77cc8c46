//! OpenID AuthZEN's Authorization API 1.0. An evaluation is a stateless call of the tool
//! `action.name`, with `subject`, `resource` and `context` as its arguments.

use std::fmt::Write;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::api::Shared;
use super::caller::Caller;
use super::hub::Hub;
use super::input::{Raw, origin, parse};
use super::limits;
use super::policy::Loaded;
use crate::control::service::{self, Error};
use crate::engine::policy::Verdict;

/// One question. Unknown fields are ignored.
#[derive(Deserialize, ToSchema)]
pub(super) struct Evaluation {
    /// Needs a `type` and an `id`.
    subject: Option<service::Json>,
    /// Needs a `name`.
    action: Option<service::Json>,
    /// Needs a `type` and an `id`.
    resource: Option<service::Json>,
    context: Option<service::Json>,
}

/// Many questions. What one leaves out is taken from the same four keys beside these.
#[derive(Deserialize, ToSchema)]
pub(super) struct Evaluations {
    evaluations: Option<Vec<Evaluation>>,
    options: Option<EvaluationOptions>,
}

#[derive(Deserialize, ToSchema)]
struct EvaluationOptions {
    evaluations_semantic: Option<Semantic>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Semantic {
    ExecuteAll,
    DenyOnFirstDeny,
    PermitOnFirstPermit,
}

/// An answer.
#[derive(Serialize, ToSchema)]
pub(super) struct Decision {
    /// Only a `pass` is true.
    decision: bool,
    /// For any other, the verdict, its reason and its rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<Value>,
}

/// A list of answers, or just one to a request with no list.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub(super) enum Decisions {
    Many { evaluations: Vec<Decision> },
    One(Decision),
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Entity {
    #[serde(rename = "type")]
    _kind: String,
    #[serde(rename = "id")]
    _id: String,
}

/// Answer one AuthZEN evaluation
#[utoipa::path(post, path = "/access/v1/evaluation", tag = "decisions",
    request_body(content = Evaluation, example = json!({
        "subject": { "type": "agent", "id": "s-1" }, "action": { "name": "write" },
        "resource": { "type": "file", "id": "src/a.rs" } })),
    responses((status = 200, description = "The decision.", body = Decision)))]
pub(super) async fn evaluation(
    State(hub): Shared,
    by: Caller,
    body: Raw,
) -> Result<Json<Decision>, Error> {
    let loaded = hub.policies.current();
    loaded.must_trust(&by)?;
    let judge = move |text: &[u8]| {
        let only = parse(text)?;
        evaluate(&hub, &loaded, &only, &only)
    };
    body.digest(judge).await.map(Json)
}

/// Answer a list of AuthZEN evaluations
#[utoipa::path(post, path = "/access/v1/evaluations", tag = "decisions", request_body = Evaluations,
    responses((status = 200, description = "The decisions, in order.", body = Decisions)))]
pub(super) async fn evaluations(
    State(hub): Shared,
    by: Caller,
    body: Raw,
) -> Result<Json<Decisions>, Error> {
    let loaded = hub.policies.current();
    loaded.must_trust(&by)?;
    body.digest_aside(move |text| evaluate_all(&hub, &loaded, text)).await.map(Json)
}

/// Say where the AuthZEN endpoints are
#[utoipa::path(get, path = "/.well-known/authzen-configuration", tag = "decisions", security(()),
    responses((status = 200, description = "The metadata.", body = Object)))]
pub(super) async fn configuration(
    State(hub): Shared,
    headers: HeaderMap,
) -> Result<Json<Value>, Error> {
    let origin = origin(&headers, &hub.privacy)?;
    Ok(Json(json!({
        "policy_decision_point": origin,
        "access_evaluation_endpoint": format!("{origin}/access/v1/evaluation"),
        "access_evaluations_endpoint": format!("{origin}/access/v1/evaluations"),
    })))
}

fn evaluate_all(hub: &Hub, loaded: &Loaded, text: &[u8]) -> Result<Decisions, Error> {
    let (defaults, Evaluations { evaluations: items, options }) = (parse(text)?, parse(text)?);
    let items = items.unwrap_or_default();
    if items.is_empty() {
        return evaluate(hub, loaded, &defaults, &defaults).map(Decisions::One);
    }
    // Each item may be judged with all of the defaults.
    if items.len() > limits::EVALUATIONS || items.len() * defaults.bytes() > limits::BODY_BYTES {
        let (most, size) = (limits::EVALUATIONS, limits::BODY_BYTES >> 20);
        let message = format!("at most {most} evaluations, of {size} MiB with their defaults");
        return Err(Error::refused("TOO_LARGE", message));
    }
    let last = match options.and_then(|options| options.evaluations_semantic) {
        Some(Semantic::DenyOnFirstDeny) => Some(false),
        Some(Semantic::PermitOnFirstPermit) => Some(true),
        Some(Semantic::ExecuteAll) | None => None,
    };
    let mut answers = Vec::with_capacity(items.len());
    for item in &items {
        let answer = evaluate(hub, loaded, item, &defaults).unwrap_or_else(|error| Decision {
            decision: false,
            context: Some(json!({ "error": { "status": 400, "message": error.to_string() } })),
        });
        let is_last = last == Some(answer.decision);
        answers.push(answer);
        if is_last {
            break;
        }
    }
    Ok(Decisions::Many { evaluations: answers })
}

impl Evaluation {
    fn bytes(&self) -> usize {
        let parts = [&self.subject, &self.action, &self.resource, &self.context];
        parts.into_iter().flatten().map(|part| part.as_str().len()).sum()
    }
}

fn evaluate(
    hub: &Hub,
    loaded: &Loaded,
    own: &Evaluation,
    defaults: &Evaluation,
) -> Result<Decision, Error> {
    let action = own.action.as_ref().or(defaults.action.as_ref());
    let Named { name } =
        member(action).ok_or_else(|| Error::malformed("`action` needs a `name`"))?;
    let mut request = format!(r#"{{"tool":{},"args":{{"#, Value::from(name));
    let subject = own.subject.as_ref().or(defaults.subject.as_ref());
    let resource = own.resource.as_ref().or(defaults.resource.as_ref());
    for (key, entity, comma) in [("subject", subject, ","), ("resource", resource, "")] {
        let lacking = || Error::malformed(format!("`{key}` needs a `type` and an `id`"));
        let entity = entity.filter(|_| member::<Entity>(entity).is_some()).ok_or_else(lacking)?;
        let _ = write!(request, r#""{key}":{entity}{comma}"#);
    }
    if let Some(context) = own.context.as_ref().or(defaults.context.as_ref()) {
        let _ = write!(request, r#","context":{context}"#);
    }
    request.push_str("}}");
    let answer = loaded.decider().answer(request);
    hub.metrics.judged("decision", answer.verdict);
    let decision = answer.verdict == Verdict::Pass;
    let why = || json!({ "verdict": answer.verdict, "reason": answer.reason, "rule": answer.rule });
    Ok(Decision { decision, context: (!decision).then(why) })
}

fn member<T: serde::de::DeserializeOwned>(json: Option<&service::Json>) -> Option<T> {
    let text = json.map(service::Json::as_str).filter(|text| text.starts_with('{'))?;
    serde_json::from_str(text).ok()
}
