//! Who a request comes from. A route that takes a [`Caller`] needs a token.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Instant;

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use tokio::sync::Semaphore;

use super::hub::{Hub, off_thread};
use super::limits;
use super::load::Load;
use crate::control::service::{Error, Principal, Token};

/// The holder of the request's token.
pub(super) struct Caller {
    principal: Arc<Principal>,
    pub load: Load,
}

/// The tokens that were lately found in the store, by digest.
pub(super) struct Holders {
    known: RwLock<HashMap<String, (Instant, Arc<Principal>)>>,
    looking: Semaphore,
}

impl Caller {
    pub fn principal(&self) -> Principal {
        Principal::clone(&self.principal)
    }

    /// The holder as the host of a session, which acts as its agent. The plane checks that it may.
    pub fn hosting(self, session: &str) -> Self {
        let agent = Principal {
            proved: true,
            lane: self.lane.clone(),
            token: self.token.clone(),
            through: Some(Box::new(self.principal())),
            ..Principal::agent(session)
        };
        Self { principal: Arc::new(agent), load: self.load }
    }

    /// Returns once the token no longer proves this holder, or that can't be found out.
    pub async fn lapse(&self, hub: &Arc<Hub>) -> Error {
        loop {
            tokio::time::sleep(limits::TOKEN_MEMORY).await;
            match holder(hub, self.token.clone().unwrap_or_default()).await {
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

impl FromRequestParts<Arc<Hub>> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, hub: &Arc<Hub>) -> Result<Self, Error> {
        let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let words = header.and_then(|header| header.split_once(' '));
        let words = words.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let digest = Token::digest(words.ok_or_else(Error::unauthenticated)?.1.trim());
        let principal = holder(hub, digest).await?;
        Ok(Self { principal, load: hub.bodies.load(&mut parts.extensions) })
    }
}

async fn holder(hub: &Arc<Hub>, digest: String) -> Result<Arc<Principal>, Error> {
    if let Some(holder) = hub.holders.recall(&digest) {
        return Ok(holder);
    }
    let _turn = hub.holders.looking.acquire().await;
    if let Some(holder) = hub.holders.recall(&digest) {
        return Ok(holder);
    }
    let (asked, shared, wanted) = (Instant::now(), Arc::clone(hub), digest.clone());
    let holder = off_thread(move || shared.look(|rows| Token::holder(rows, &wanted))).await?;
    let holder = Arc::new(holder.ok_or_else(Error::unauthenticated)?);
    let mut known = hub.holders.known.write().unwrap_or_else(PoisonError::into_inner);
    known.insert(digest, (asked, Arc::clone(&holder)));
    Ok(holder)
}

impl Holders {
    pub fn new() -> Self {
        Self { known: RwLock::default(), looking: Semaphore::new(limits::LOOKUPS) }
    }

    fn recall(&self, digest: &str) -> Option<Arc<Principal>> {
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner);
        let (since, holder) = known.get(digest)?;
        (since.elapsed() < limits::TOKEN_MEMORY).then(|| Arc::clone(holder))
    }

    pub fn forget_old(&self) {
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        known.retain(|_, (since, _)| since.elapsed() < limits::TOKEN_MEMORY);
    }
}
