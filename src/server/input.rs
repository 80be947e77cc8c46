//! Reading a request. Whatever is wrong with it is a refusal with a reason.

use axum::body::{Bytes, HttpBody};
use axum::extract::{self, FromRequest, FromRequestParts, Request};
use axum::http::header::HOST;
use axum::http::request::Parts;
use axum::http::{HeaderMap, uri};
use serde::de::DeserializeOwned;

use super::hub::off_thread;
use super::{Privacy, limits};
use crate::service::Error;
use crate::wire::well_formed;

/// The body's bytes, whatever type it claims.
pub(super) struct Raw(Bytes);

/// A JSON body with no key twice. An empty one stands for `{}`.
pub(super) struct Body<T>(pub T);

pub(super) struct Path<T>(pub T);

pub(super) struct Query<T>(pub T);

impl Raw {
    /// Works on the bytes: here if they are few, and otherwise where that holds up no connection.
    pub async fn digest<T: Send + 'static>(
        self,
        work: impl FnOnce(&[u8]) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        match self.0.len() <= limits::SMALL_BYTES {
            true => work(self.text()),
            false => self.digest_aside(work).await,
        }
    }

    pub async fn digest_aside<T: Send + 'static>(
        self,
        work: impl FnOnce(&[u8]) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        off_thread(move || work(self.text())).await
    }

    fn text(&self) -> &[u8] {
        self.0.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.0)
    }
}

impl<S: Sync> FromRequest<S> for Raw {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self, Error> {
        let most = limits::BODY_BYTES;
        let too_large = || {
            Error::refused("TOO_LARGE", format!("a body is whole, and at most {} MiB", most >> 20))
        };
        let body = request.into_body();
        if body.size_hint().lower() > most as u64 {
            return Err(too_large());
        }
        let read = tokio::time::timeout(limits::BODY_TIME, axum::body::to_bytes(body, most)).await;
        let read = read.map_err(|_| Error::refused("TOO_SLOW_A_BODY", "the body took too long"))?;
        read.map(Self).map_err(|_| too_large())
    }
}

impl<S: Sync, T: DeserializeOwned + Send + 'static> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self, Error> {
        Raw::from_request(request, state).await?.digest(parse).await.map(Self)
    }
}

pub(super) fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T, Error> {
    let text = if text.is_empty() { b"{}" } else { text.trim_ascii_start() };
    well_formed(text).map_err(faulty_body)?;
    // Serde would take an array for a struct.
    if !text.starts_with(b"{") {
        return Err(faulty_body("it must be an object"));
    }
    serde_json::from_slice(text).map_err(faulty_body)
}

pub(super) fn faulty_body(why: impl std::fmt::Display) -> Error {
    Error::malformed(format!("the body is not valid: {why}"))
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let read = extract::Path::from_request_parts(parts, state).await;
        read.map(|path| Self(path.0)).map_err(|why| Error::malformed(why.body_text()))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        let read = extract::Query::try_from_uri(&parts.uri);
        read.map(|query| Self(query.0)).map_err(|why| Error::malformed(why.body_text()))
    }
}

/// The server's URL, as the client reached it.
pub(super) fn origin(headers: &HeaderMap, privacy: &Privacy) -> Result<String, Error> {
    let host = headers.get(HOST).and_then(|host| uri::Authority::try_from(host.as_bytes()).ok());
    let host = host.ok_or_else(|| Error::malformed("the request needs a Host header"))?;
    Ok(format!("{}://{host}", if *privacy == Privacy::Loopback { "http" } else { "https" }))
}
