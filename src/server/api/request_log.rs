//! The middleware that times and logs each request.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::HeaderValue;
use axum::middleware::Next;
use axum::response::Response;

use crate::server::limits;
use crate::server::state::SharedState;

const REQUEST_ID_HEADER: &str = "x-request-id";

/// Runs a request, adds it to the log and the metrics, and echoes its `X-Request-ID`.
pub(super) async fn log_request(
    State(state): SharedState,
    request: Request,
    next: Next,
) -> Response {
    let start = Instant::now();
    let method = request.method().clone();
    let request_id = request.headers().get(REQUEST_ID_HEADER).cloned();

    // The route is the pattern, such as `/v1/sessions/{session}`, and holds no text of the
    // client's.
    let route =
        request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str).to_owned();

    let mut response = next.run(request).await;
    let status = response.status().as_u16();
    let duration = start.elapsed();

    let logged_id = request_id.as_ref().and_then(loggable_text);
    if matches!(status, 401 | 403) {
        tracing::warn!(%method, route, status, request = logged_id, "refused");
    } else {
        let seconds = duration.as_secs_f64();
        tracing::debug!(%method, route, status, seconds, request = logged_id, "answered");
    }
    state.metrics.count_request(route, status, duration);

    if let Some(request_id) = request_id {
        response.headers_mut().insert(REQUEST_ID_HEADER, request_id);
    }
    response
}

fn loggable_text(request_id: &HeaderValue) -> Option<&str> {
    if request_id.len() > limits::MAX_REQUEST_ID_BYTES {
        return None;
    }
    request_id.to_str().ok()
}
