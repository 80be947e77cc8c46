//! Reading a request. Whatever is wrong with it is a refusal with a reason.

use std::sync::Arc;

use axum::body::HttpBody;
use axum::extract::{self, FromRequest, FromRequestParts, Request};
use axum::http::header::HOST;
use axum::http::request::Parts;
use axum::http::{HeaderMap, uri};
use memchr::memmem;
use serde::de::DeserializeOwned;
use tokio_stream::StreamExt;

use super::hub::{Hub, off_thread};
use super::load::Load;
use super::{Privacy, limits};
use crate::control::service::Error;
use crate::engine::wire::well_formed;

/// The body's bytes, whatever type it claims.
pub(super) struct Raw(Vec<u8>, Load);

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

    /// The same, for JSON that may hold a policy, of which even a short one can be slow to compile.
    pub async fn digest_with_policy<T: Send + 'static>(
        self,
        work: impl FnOnce(&[u8]) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let has = |word: &str| memmem::find(&self.0, word.as_bytes()).is_some();
        // An escape could spell the key.
        match has(r#""policy""#) || has(r"\u") {
            true => self.digest_aside(work).await,
            false => self.digest(work).await,
        }
    }

    pub async fn digest_aside<T: Send + 'static>(
        self,
        work: impl FnOnce(&[u8]) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let turn = self.1.turn().await;
        off_thread(move || {
            let _turn = turn;
            work(self.text())
        })
        .await
    }

    fn text(&self) -> &[u8] {
        self.0.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.0)
    }
}

impl FromRequest<Arc<Hub>> for Raw {
    type Rejection = Error;

    async fn from_request(mut request: Request, hub: &Arc<Hub>) -> Result<Self, Error> {
        let load = hub.bodies.load(request.extensions_mut());
        let read = tokio::time::timeout(limits::BODY_TIME, read(request.into_body(), &load)).await;
        let read = read.map_err(|_| Error::refused("TOO_SLOW_A_BODY", "the body took too long"))?;
        Ok(Self(read?, load))
    }
}

async fn read(body: axum::body::Body, load: &Load) -> Result<Vec<u8>, Error> {
    let most = limits::BODY_BYTES;
    let too_large = || Error::refused("TOO_LARGE", format!("a body is at most {} MiB", most >> 20));
    if body.size_hint().lower() > most as u64 {
        return Err(too_large());
    }
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(faulty_body)?;
        if bytes.len() + chunk.len() > most {
            return Err(too_large());
        }
        load.add(chunk.len())?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

impl<T: DeserializeOwned + Send + 'static> FromRequest<Arc<Hub>> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, hub: &Arc<Hub>) -> Result<Self, Error> {
        Raw::from_request(request, hub).await?.digest(parse).await.map(Self)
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
