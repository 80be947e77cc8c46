//! Refusals and failures as HTTP answers.

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};

use crate::control::service::Error;
use crate::control::service::remote::ProblemDetails;

/// The status that goes with a reason. Those of a policy are about the session's state.
pub(super) fn status_of(reason: &str) -> StatusCode {
    match reason {
        "MALFORMED" | "UNKNOWN_OP" | "EMPTY_SELECTOR" => StatusCode::BAD_REQUEST,
        "UNAUTHENTICATED" => StatusCode::UNAUTHORIZED,
        "NOT_PERMITTED" | "OWN_CALL" => StatusCode::FORBIDDEN,
        "UNKNOWN_SESSION" | "UNKNOWN_CALL" | "UNKNOWN_CHECKPOINT" | "UNKNOWN_OP_ID"
        | "UNKNOWN_ROUTE" => StatusCode::NOT_FOUND,
        "UNKNOWN_METHOD" => StatusCode::METHOD_NOT_ALLOWED,
        "TOO_SLOW_A_BODY" => StatusCode::REQUEST_TIMEOUT,
        "TOO_LARGE" => StatusCode::PAYLOAD_TOO_LARGE,
        "OVERLOADED"
        | "TOO_MANY_OPS"
        | "TOO_MANY_WAITERS"
        | "TOO_MANY_SUBSCRIBERS"
        | "INBOX_FULL" => StatusCode::TOO_MANY_REQUESTS,
        _ => StatusCode::CONFLICT,
    }
}

impl From<Error> for ProblemDetails {
    fn from(error: Error) -> Self {
        let (reason, message) = match error {
            Error::Refused { reason, message } => (reason, message),
            // What the store says may name its host or its files, which is for the log alone.
            failure => {
                tracing::error!(error = %failure, "a request failed");
                let message = "the store failed, and the server's log says how";
                ("STORE_FAILED".to_owned(), message.to_owned())
            }
        };
        Self { verdict: "fail".to_owned(), reason, message }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = self.reason().map_or(StatusCode::SERVICE_UNAVAILABLE, status_of);
        let mut response = (status, Json(ProblemDetails::from(self))).into_response();
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
