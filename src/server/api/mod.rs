//! The server's routes, and the OpenAPI document that is generated from them.
//!
//! Each route is an async function whose doc comment and `utoipa::path` attribute describe it in
//! that document. Most routes build one command of the control plane, and return its reply as JSON.

mod agent;
mod commands;
mod general;
mod log;
mod request_log;
mod sessions;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Json, Router, middleware};
use serde::{Deserialize, Serialize};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};
use utoipa::{IntoParams, OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::caller::Caller;
use super::state::AppState;
use super::{a2a, authzen};
use crate::control::plane::{Command, Error, ReasonCode};
use crate::control::service::remote::ProblemDetails;

#[derive(OpenApi)]
#[openapi(
    info(title = "opgate", description = "Sessions, ops, gated calls, the inbox and the log."),
    security(("token" = [])),
    components(schemas(ProblemDetails))
)]
struct ApiDocument;

/// Builds the router for all of the server's routes.
pub(super) fn router(state: &Arc<AppState>) -> Router {
    let (router, mut document) = OpenApiRouter::with_openapi(ApiDocument::openapi())
        .routes(routes!(general::health))
        .routes(routes!(general::metrics))
        .routes(routes!(general::me))
        .routes(routes!(general::policy))
        .routes(routes!(general::reload))
        .routes(routes!(general::decide))
        .routes(routes!(sessions::list, sessions::create))
        .routes(routes!(sessions::show))
        .routes(routes!(sessions::send))
        .routes(routes!(sessions::op_status))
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

    add_common_parts(&mut document);
    let document = Bytes::from(document.to_json().unwrap_or_default());
    let serve_document = async move || ([(CONTENT_TYPE, "application/json")], document);
    let refuse = |code| async move { Error::refusal(code, "/openapi.json lists the routes") };

    router
        .route("/openapi.json", get(serve_document))
        .method_not_allowed_fallback(move || refuse(ReasonCode::UnknownMethod))
        .fallback(move || refuse(ReasonCode::UnknownRoute))
        .layer(middleware::from_fn_with_state(Arc::clone(state), request_log::log_request))
        .with_state(Arc::clone(state))
}

/// Adds to the OpenAPI document what all routes share: the token, and the form of a refusal.
fn add_common_parts(document: &mut openapi::OpenApi) {
    document.info.license = None;

    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);

    let paths = document.paths.paths.values_mut();
    let operations = paths.flat_map(|path| [&mut path.get, &mut path.post, &mut path.delete]);
    for operation in operations.flatten() {
        for (status, meaning) in [("4XX", "The request was refused."), ("503", "The store failed.")]
        {
            let problem = Content::new(Some(Ref::from_schema_name(ProblemDetails::name())));
            let response = ResponseBuilder::new().description(meaning);
            let response = response.content("application/json", problem).build();
            operation.responses.responses.entry(status.to_owned()).or_insert(response.into());
        }
    }
}

/// The query of a route that can wait.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct WaitQuery {
    /// For how many seconds to wait for a final answer.
    #[param(maximum = 600)]
    wait: Option<u32>,
}

impl WaitQuery {
    fn timeout(&self) -> Duration {
        Duration::from_secs(self.wait.unwrap_or(0).into())
    }
}

/// The body `{}`. Every response is JSON, so that a client needs only one way to read them.
#[derive(Serialize)]
struct EmptyResponse {}

/// Carries out a command whose reply holds nothing.
async fn execute_without_reply(
    state: &Arc<AppState>,
    caller: &Caller,
    command: Command,
) -> Result<Json<EmptyResponse>, Error> {
    state.execute_now(caller, command).await?;
    Ok(Json(EmptyResponse {}))
}
