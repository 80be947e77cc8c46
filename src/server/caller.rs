//! Authentication: finding out who a request comes from.
//!
//! A route that takes a [`Caller`] as an argument needs a bearer token.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;

use super::body_budget::BodyCharge;
use super::limits;
use super::state::AppState;
use super::tasks::run_blocking;
use crate::control::plane::{Error, Principal, Token};

/// The holder of a request's token. It dereferences to the [`Principal`] that the token proves.
pub(super) struct Caller {
    principal: Arc<Principal>,
    /// The memory that the request's body takes up.
    pub body: BodyCharge,
}

impl Caller {
    pub fn principal(&self) -> Principal {
        Principal::clone(&self.principal)
    }

    /// Has the caller act as the agent of `session`, as `opgate run` does for its program. This
    /// checks nothing: the plane decides whether the token's holder may do so.
    pub fn acting_as_agent(self, session: &str) -> Self {
        let agent = Principal {
            proved: true,
            lane: self.lane.clone(),
            token: self.token.clone(),
            token_holder: Some(Box::new(self.principal())),
            ..Principal::agent(session)
        };
        Self { principal: Arc::new(agent), body: self.body }
    }

    /// Returns once the token no longer proves this holder, or once the store can't say whether it
    /// does. A stream of events uses this to end soon after its token is revoked.
    pub async fn wait_for_revocation(&self, state: &Arc<AppState>) -> Error {
        loop {
            tokio::time::sleep(limits::TOKEN_CACHE_TTL).await;

            let digest = self.token.clone().unwrap_or_default();
            match find_holder(state, digest).await {
                Ok(holder) if holder == self.principal => {}
                Ok(_) => return Error::unauthenticated(),
                Err(error) => return error,
            }
        }
    }
}

impl std::ops::Deref for Caller {
    type Target = Principal;

    fn deref(&self) -> &Principal {
        &self.principal
    }
}

impl FromRequestParts<Arc<AppState>> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &Arc<AppState>) -> Result<Self, Error> {
        let secret = bearer_token(parts).ok_or_else(Error::unauthenticated)?;
        let principal = find_holder(state, Token::digest(secret)).await?;

        Ok(Self { principal, body: state.body_budget.charge_for(&mut parts.extensions) })
    }
}

fn bearer_token(request: &Parts) -> Option<&str> {
    let header = request.headers.get(AUTHORIZATION)?.to_str().ok()?;
    let (scheme, secret) = header.split_once(' ')?;

    if scheme.eq_ignore_ascii_case("bearer") { Some(secret.trim()) } else { None }
}

/// Finds the holder of the token that has this digest, in the cache or else in the store.
async fn find_holder(state: &Arc<AppState>, digest: String) -> Result<Arc<Principal>, Error> {
    if let Some(holder) = state.tokens.get(&digest) {
        return Ok(holder);
    }

    // While this request waited for a permit, another may have cached the same token.
    let _permit = state.tokens.lookups.acquire().await;
    if let Some(holder) = state.tokens.get(&digest) {
        return Ok(holder);
    }

    let looked_up_at = Instant::now();
    let lookup = {
        let state = Arc::clone(state);
        let digest = digest.clone();
        run_blocking(move || state.look_up(|rows| Token::holder(rows, &digest)))
    };
    let holder = Arc::new(lookup.await?.ok_or_else(Error::unauthenticated)?);

    state.tokens.insert(digest, Arc::clone(&holder), looked_up_at);
    Ok(holder)
}
