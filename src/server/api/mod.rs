//! The routes, and the OpenAPI document that is generated from them.

mod agent;
mod commands;
mod log;
mod service;
mod sessions;

use std::sync::Arc;
use std::time::Duration;

use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Router, middleware};
use serde::Deserialize;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};
use utoipa::{IntoParams, OpenApi};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::hub::{Hub, Patience};
use super::{a2a, authzen, metrics};
use crate::control::service::Error;
use crate::control::service::remote::ProblemDetails;
pub(super) use log::{Follower, stream};

pub(super) type Shared = axum::extract::State<Arc<Hub>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "opgate", description = "Sessions, ops, gated calls, the inbox and the log."),
    security(("token" = [])),
    components(schemas(ProblemDetails))
)]
struct Document;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// For how many seconds to wait for an answer that is final.
    #[param(maximum = 600)]
    wait: Option<u32>,
}

impl From<Wait> for Patience {
    fn from(Wait { wait }: Wait) -> Self {
        Self { wait: Duration::from_secs(wait.unwrap_or(0).into()), again: false }
    }
}

pub(super) fn router(hub: &Arc<Hub>) -> Router {
    let (router, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(service::health))
        .routes(routes!(service::metrics))
        .routes(routes!(service::me))
        .routes(routes!(service::policy))
        .routes(routes!(service::reload))
        .routes(routes!(service::decide))
        .routes(routes!(sessions::list, sessions::create))
        .routes(routes!(sessions::show))
        .routes(routes!(sessions::send))
        .routes(routes!(sessions::fate))
        .routes(routes!(sessions::checkpoint))
        .routes(routes!(sessions::issue_token))
        .routes(routes!(sessions::broadcast))
        .routes(routes!(sessions::inbox))
        .routes(routes!(agent::attach))
        .routes(routes!(agent::gate))
        .routes(routes!(agent::withdraw))
        .routes(routes!(agent::report))
        .routes(routes!(agent::boundary))
        .routes(routes!(agent::witness))
        .routes(routes!(agent::note))
        .routes(routes!(agent::inherited))
        .routes(routes!(agent::finish))
        .routes(routes!(log::page))
        .routes(routes!(log::events))
        .routes(routes!(log::head))
        .routes(routes!(log::entries))
        .routes(routes!(log::erase))
        .routes(routes!(commands::command))
        .routes(routes!(authzen::evaluation))
        .routes(routes!(authzen::evaluations))
        .routes(routes!(authzen::configuration))
        .routes(routes!(a2a::call))
        .routes(routes!(a2a::card))
        .split_for_parts();
    complete(&mut document);
    let text = axum::body::Bytes::from(document.to_json().unwrap_or_default());
    let unknown = |reason| async move { Error::refused(reason, "/openapi.json lists the routes") };
    router
        .route("/openapi.json", get(async move || ([(CONTENT_TYPE, "application/json")], text)))
        .method_not_allowed_fallback(move || unknown("UNKNOWN_METHOD"))
        .fallback(move || unknown("UNKNOWN_ROUTE"))
        .layer(middleware::from_fn_with_state(Arc::clone(hub), metrics::observe))
        .with_state(Arc::clone(hub))
}

/// Adds what is the same for every route: the token, and the form of a refusal.
fn complete(document: &mut openapi::OpenApi) {
    document.info.license = None;
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    let items = document.paths.paths.values_mut();
    for operation in items.flat_map(|it| [&mut it.get, &mut it.post, &mut it.delete]).flatten() {
        for (status, meaning) in [("4XX", "Refused."), ("503", "The store failed.")] {
            let problem = Content::new(Some(Ref::from_schema_name("Problem")));
            let response = ResponseBuilder::new().description(meaning);
            let response = response.content("application/json", problem).build();
            operation.responses.responses.entry(status.to_owned()).or_insert(response.into());
        }
    }
}
