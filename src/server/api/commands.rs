//! The single route through which opgate's own client, `Service::connect`, sends every command.

use std::time::Duration;

use axum::Json;
use axum::extract::State;

use crate::control::plane::{Command, Error};
use crate::control::service::remote::{RemoteRequest, RemoteResponse};
use crate::server::caller::Caller;
use crate::server::execute::WaitOptions;
use crate::server::extract::{RawBody, invalid_body};
use crate::server::state::SharedState;

/// Carry out any command of the Rust library
///
/// This route is for the option `--server`, and its form may change with any release.
#[utoipa::path(post, path = "/v1/commands", tag = "server", request_body = RemoteRequest,
    responses((status = 200, description = "The reply.", body = RemoteResponse)))]
pub(super) async fn command(
    State(state): SharedState,
    mut caller: Caller,
    body: RawBody,
) -> Result<Json<RemoteResponse>, Error> {
    // The body is not checked for repeated keys here. If a call's arguments have some, the plane
    // refuses the call, and that refusal goes into the log.
    let request = body.process(|json| serde_json::from_slice(json).map_err(invalid_body)).await?;
    let RemoteRequest { command, agent, role, wait_ms, again } = request;

    if let Some(role) = role
        && caller.role.as_ref() != Some(&role)
    {
        let message = format!("the token of `{}` does not have the role `{role}`", caller.name);
        return Err(Error::not_permitted(message));
    }

    // A session without a parent is always started in the name of the token's holder.
    let starts_a_tree = matches!(&command, Command::Create(new) if new.parent.is_none());
    if let Some(session) = agent
        && !starts_a_tree
    {
        caller = caller.acting_as_agent(&session);
    }

    let timeout = Duration::from_millis(wait_ms.into());
    let wait = WaitOptions { timeout, will_ask_again: again };
    let response = state.execute(&caller, command, wait).await?;

    Ok(Json(RemoteResponse { waiting: response.watch.is_some(), reply: response.reply }))
}
