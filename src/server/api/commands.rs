//! The one route that opgate's own client uses.

use std::time::Duration;

use axum::Json;
use axum::extract::State;

use super::Shared;
use crate::control::service::remote::{RemoteRequest, RemoteResponse};
use crate::control::service::{Command, Error};
use crate::server::caller::Caller;
use crate::server::hub::Patience;
use crate::server::input::{Raw, faulty_body};

/// Carry out any command of the Rust library
///
/// This is for `--server`, and its form may change with any release.
#[utoipa::path(post, path = "/v1/commands", tag = "server", request_body = RemoteRequest,
    responses((status = 200, description = "The reply.", body = RemoteResponse)))]
pub(super) async fn command(
    State(hub): Shared,
    holder: Caller,
    body: Raw,
) -> Result<Json<RemoteResponse>, Error> {
    // Faulty arguments are for the plane to refuse, on record.
    let parcel = body.digest_with_policy(|text| serde_json::from_slice(text).map_err(faulty_body));
    let RemoteRequest { command, agent, role, wait_ms, again } = parcel.await?;
    if let Some(role) = role.filter(|role| holder.role.as_ref() != Some(role)) {
        let message = format!("the token of `{}` does not have the role `{role}`", holder.name);
        return Err(Error::not_permitted(message));
    }
    let begins_a_tree = matches!(&command, Command::Create(new) if new.parent.is_none());
    let by = match agent.filter(|_| !begins_a_tree) {
        Some(session) => holder.hosting(&session),
        None => holder,
    };
    let wait = Duration::from_millis(wait_ms.into());
    let outcome = hub.execute(&by, command, Patience { wait, again }).await?;
    Ok(Json(RemoteResponse { waiting: outcome.watch.is_some(), reply: outcome.reply }))
}
