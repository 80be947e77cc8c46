//! The routes that read the log, as pages or as a stream, and the route that erases from it.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::response::sse::Event;
use jiff::Timestamp;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{EmptyResponse, WaitQuery, execute_without_reply};
use crate::control::plane::{Command, Error, LogFilter, LogHead, LogPage, RecordRow, Reply};
use crate::control::service::remote::ProblemDetails;
use crate::control::service::reply;
use crate::engine::policy::Verdict;
use crate::server::caller::Caller;
use crate::server::extract::{PathParams, QueryParams};
use crate::server::state::SharedState;
use crate::server::stream::{EventBatch, EventSource, open_stream};

/// The query that selects records.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct LogQuery {
    /// Only the records of this session.
    session: Option<String>,
    /// Only the records with this verdict.
    #[param(inline)]
    verdict: Option<Verdict>,
    /// Only the records with this reason.
    reason: Option<String>,
    /// Only the records that this rule or trip decided.
    rule: Option<String>,
    /// Only the records made at or after this time.
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
    /// Only the records made before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<Timestamp>,
    /// Only the records past this cursor. A negative one counts back from the end of the whole log.
    after: Option<i64>,
    /// For how many seconds a page waits for its first record. A stream always waits.
    #[param(maximum = 600)]
    wait: Option<u32>,
}

impl From<LogQuery> for LogFilter {
    fn from(query: LogQuery) -> Self {
        Self {
            session: query.session,
            verdict: query.verdict,
            reason: query.reason,
            rule: query.rule,
            since: query.since,
            until: query.until,
            after: query.after.unwrap_or(0),
            live: false,
        }
    }
}

/// Read a page of the log, oldest first
#[utoipa::path(get, path = "/v1/log", tag = "log", params(LogQuery),
    responses((status = 200, description = "The page.", body = LogPage)))]
pub(super) async fn page(
    State(state): SharedState,
    caller: Caller,
    QueryParams(query): QueryParams<LogQuery>,
) -> Result<Json<LogPage>, Error> {
    let wait = WaitQuery { wait: query.wait };
    reply!(Page, state.execute_within(&caller, Command::Log(query.into()), wait.timeout()).await)
        .map(Json)
}

/// Subscribe to the log
///
/// Each server-sent event is a record, and its id is the record's cursor. With `Last-Event-ID`, the
/// stream continues from that cursor with no gap, on this server or another. An event named `error`
/// ends the stream.
#[utoipa::path(get, path = "/v1/events", tag = "log",
    params(LogQuery, ("Last-Event-ID" = Option<u64>, Header, description = "Replaces `after`.")),
    responses((status = 200, description = "The stream.", body = String,
        content_type = "text/event-stream")))]
pub(super) async fn events(
    State(state): SharedState,
    caller: Caller,
    QueryParams(query): QueryParams<LogQuery>,
    headers: HeaderMap,
) -> Result<Response, Error> {
    let mut filter = LogFilter::from(query);
    if let Some(cursor) = last_event_id(&headers)? {
        filter.after = cursor;
    }

    state.policies.current().require_trusted(&caller)?;
    open_stream(state, caller, Command::Log(filter), RecordEvents).await
}

/// Reads the cursor at which a client that has reconnected left off.
fn last_event_id(headers: &HeaderMap) -> Result<Option<i64>, Error> {
    let Some(header) = headers.get("last-event-id").filter(|header| !header.is_empty()) else {
        return Ok(None);
    };

    match header.to_str().ok().and_then(|text| text.parse::<i64>().ok()) {
        Some(cursor) if cursor >= 0 => Ok(Some(cursor)),
        _ => Err(Error::malformed("Last-Event-ID is no cursor")),
    }
}

/// Makes an event of each record.
struct RecordEvents;

impl EventSource for RecordEvents {
    fn next_events(&mut self, command: &mut Command, reply: Reply) -> Result<EventBatch, Error> {
        command.continue_after(&reply);
        let page = reply!(Page, Ok::<_, Error>(reply))?;

        let mut events = Vec::with_capacity(page.records.len());
        for record in &page.records {
            // Serialising the record anew leaves no line break in it, which would split the event.
            let json = serde_json::to_string(record)?;
            events.push(Event::default().id(record.cursor.to_string()).data(json));
        }
        Ok(EventBatch { events, is_last: false })
    }

    fn error_event(&self, error: Error) -> Event {
        let problem = serde_json::to_string(&ProblemDetails::from(error)).unwrap_or_default();
        Event::default().event("error").data(problem)
    }
}

/// Give the last record of each session's chain
///
/// If you keep the answer elsewhere, `opgate log verify --head` can detect a log that was cut
/// short.
#[utoipa::path(get, path = "/v1/log/head", tag = "log",
    responses((status = 200, description = "The last record of each session.", body = LogHead)))]
pub(super) async fn head(
    State(state): SharedState,
    caller: Caller,
) -> Result<Json<LogHead>, Error> {
    reply!(Head, state.execute_now(&caller, Command::Head).await).map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct EntriesQuery {
    /// Only the records past this cursor.
    after: Option<i64>,
}

/// Read a page of the log as it is stored, to check its hashes
#[utoipa::path(get, path = "/v1/log/entries", tag = "log", params(EntriesQuery),
    responses((status = 200, description = "The records. The list is empty only at the end of the log.", body = Vec<RecordRow>)))]
pub(super) async fn entries(
    State(state): SharedState,
    caller: Caller,
    QueryParams(EntriesQuery { after }): QueryParams<EntriesQuery>,
) -> Result<Json<Vec<RecordRow>>, Error> {
    let command = Command::RecordRows { after: after.unwrap_or(i64::MIN) };
    reply!(RecordRows, state.execute_now(&caller, command).await).map(Json)
}

/// Erase the arguments from an ended session's records
#[utoipa::path(delete, path = "/v1/sessions/{session}/payloads", tag = "log",
    params(("session" = String, Path)),
    responses((status = 200, description = "The payloads are erased.", body = Object)))]
pub(super) async fn erase(
    State(state): SharedState,
    caller: Caller,
    PathParams(session): PathParams<String>,
) -> Result<Json<EmptyResponse>, Error> {
    execute_without_reply(&state, &caller, Command::Erase { session }).await
}
