//! Axum extractors for a request's body, path and query.
//!
//! They differ from axum's own in that whatever is wrong with a request becomes a refusal with a
//! reason code, in the same JSON form as every other refusal.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{self, FromRequest, FromRequestParts, Request};
use axum::http::header::HOST;
use axum::http::request::Parts;
use axum::http::{HeaderMap, uri};
use serde::de::DeserializeOwned;
use tokio_stream::StreamExt;

use super::body_budget::BodyCharge;
use super::config::Encryption;
use super::limits;
use super::state::AppState;
use crate::control::plane::{Error, ReasonCode};
use crate::engine::wire::validate_json;

/// The bytes of a body, whatever content type the request claims.
pub(super) struct RawBody {
    bytes: Vec<u8>,
    charge: BodyCharge,
}

/// A body that is a JSON object with no repeated key. An empty body stands for `{}`.
pub(super) struct JsonBody<T>(pub T);

/// The parameters in a request's path.
pub(super) struct PathParams<T>(pub T);

/// The parameters in a request's query string.
pub(super) struct QueryParams<T>(pub T);

impl RawBody {
    /// Runs `work` on the bytes. A small body is handled at once, and a large one on another
    /// thread, where it delays no connection.
    pub async fn process<T: Send + 'static>(
        self,
        work: impl FnOnce(&[u8]) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        if self.bytes.len() <= limits::SMALL_BODY_BYTES {
            work(self.without_byte_order_mark())
        } else {
            self.process_on_worker(work).await
        }
    }

    /// Runs `work` on another thread, for work that can be slow even on a small body.
    pub async fn process_on_worker<T: Send + 'static>(
        self,
        work: impl FnOnce(&[u8]) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let charge = self.charge.clone();
        charge.run_on_worker(move || work(self.without_byte_order_mark())).await
    }

    fn without_byte_order_mark(&self) -> &[u8] {
        self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes)
    }
}

impl FromRequest<Arc<AppState>> for RawBody {
    type Rejection = Error;

    async fn from_request(mut request: Request, state: &Arc<AppState>) -> Result<Self, Error> {
        let charge = state.body_budget.charge_for(request.extensions_mut());
        let reading = read_body(request.into_body(), &charge);

        match tokio::time::timeout(limits::BODY_TIMEOUT, reading).await {
            Ok(bytes) => Ok(Self { bytes: bytes?, charge }),
            Err(_) => Err(Error::refusal(ReasonCode::TooSlowABody, "the body took too long")),
        }
    }
}

/// Reads a body a chunk at a time, so that one which is too large is refused before it is all in
/// memory.
async fn read_body(body: Body, charge: &BodyCharge) -> Result<Vec<u8>, Error> {
    let too_large = || {
        let message = format!("a body is at most {} MiB", limits::MAX_BODY_BYTES >> 20);
        Error::refusal(ReasonCode::TooLarge, message)
    };
    if body.size_hint().lower() > limits::MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }

    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(invalid_body)?;
        if bytes.len() + chunk.len() > limits::MAX_BODY_BYTES {
            return Err(too_large());
        }

        charge.add(chunk.len())?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

impl<T: DeserializeOwned + Send + 'static> FromRequest<Arc<AppState>> for JsonBody<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &Arc<AppState>) -> Result<Self, Error> {
        let body = RawBody::from_request(request, state).await?;
        body.process(parse_object).await.map(Self)
    }
}

/// Parses a body as [`JsonBody`] describes it.
pub(super) fn parse_object<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    let json = if body.is_empty() { b"{}" } else { body.trim_ascii_start() };
    validate_json(json).map_err(invalid_body)?;

    // Serde would also accept an array, and take its items for the struct's fields in order.
    if !json.starts_with(b"{") {
        return Err(invalid_body("it must be an object"));
    }
    serde_json::from_slice(json).map_err(invalid_body)
}

pub(super) fn invalid_body(cause: impl std::fmt::Display) -> Error {
    Error::malformed(format!("the body is not valid: {cause}"))
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for PathParams<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        match extract::Path::from_request_parts(parts, state).await {
            Ok(extract::Path(params)) => Ok(Self(params)),
            Err(rejection) => Err(Error::malformed(rejection.body_text())),
        }
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for QueryParams<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        match extract::Query::try_from_uri(&parts.uri) {
            Ok(extract::Query(params)) => Ok(Self(params)),
            Err(rejection) => Err(Error::malformed(rejection.body_text())),
        }
    }
}

/// The server's URL as the client reached it, such as `https://example.com:7171`.
pub(super) fn origin(headers: &HeaderMap, encryption: &Encryption) -> Result<String, Error> {
    let host = headers.get(HOST).and_then(|host| uri::Authority::try_from(host.as_bytes()).ok());
    let host = host.ok_or_else(|| Error::malformed("the request needs a Host header"))?;

    let scheme = if *encryption == Encryption::LoopbackOnly { "http" } else { "https" };
    Ok(format!("{scheme}://{host}"))
}
