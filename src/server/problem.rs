//! Turning the plane's refusals and failures into HTTP responses.

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};

use crate::control::plane::{Error, ReasonCode};
use crate::control::service::remote::ProblemDetails;

/// Returns the HTTP status for a refusal with this reason.
pub(super) fn status_for_reason(reason: &str) -> StatusCode {
    use ReasonCode as Code;

    match ReasonCode::parse(reason) {
        Some(Code::Malformed | Code::UnknownOp | Code::EmptySelector) => StatusCode::BAD_REQUEST,
        Some(Code::Unauthenticated) => StatusCode::UNAUTHORIZED,
        Some(Code::NotPermitted | Code::OwnCall) => StatusCode::FORBIDDEN,
        Some(
            Code::UnknownSession
            | Code::UnknownCall
            | Code::UnknownCheckpoint
            | Code::UnknownOpId
            | Code::UnknownRoute,
        ) => StatusCode::NOT_FOUND,
        Some(Code::UnknownMethod) => StatusCode::METHOD_NOT_ALLOWED,
        Some(Code::TooSlowABody) => StatusCode::REQUEST_TIMEOUT,
        Some(Code::TooLarge) => StatusCode::PAYLOAD_TOO_LARGE,
        Some(
            Code::Overloaded
            | Code::TooManyOps
            | Code::TooManyWaiters
            | Code::TooManySubscribers
            | Code::InboxFull,
        ) => StatusCode::TOO_MANY_REQUESTS,
        // The other reasons, including a policy's own, say that the session's state is in the way.
        _ => StatusCode::CONFLICT,
    }
}

impl From<Error> for ProblemDetails {
    fn from(error: Error) -> Self {
        let verdict = "fail".to_owned();

        match error {
            Error::Refused { reason, message } => Self { verdict, reason, message },
            // A store's error may name the database's host or files, so only the log gets its text.
            failure => {
                tracing::error!(error = %failure, "a request failed");
                Self {
                    verdict,
                    reason: ReasonCode::StoreFailed.to_string(),
                    message: "the store failed, and the server's log says how".to_owned(),
                }
            }
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = self.reason().map_or(StatusCode::SERVICE_UNAVAILABLE, status_for_reason);
        let mut response = (status, Json(ProblemDetails::from(self))).into_response();

        let headers = response.headers_mut();
        match status {
            StatusCode::UNAUTHORIZED => {
                headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
            }
            _ => {}
        }
        response
    }
}
