//! The log, by the page and as a stream.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_stream::wrappers::ReceiverStream;
use utoipa::IntoParams;

use super::agent::tell;
use super::{Shared, Wait};
use crate::control::service::remote::ProblemDetails;
use crate::control::service::{
    Command, CommandRequest, Error, LogFilter, LogHead, LogPage, RecordRow, Reply, reply,
};
use crate::engine::policy::Verdict;
use crate::server::caller::Caller;
use crate::server::hub::{Hub, alarm};
use crate::server::input::{Path, Query};
use crate::server::limits;
use crate::server::writer::Turn;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    /// The records of one session.
    session: Option<String>,
    /// Those with this verdict.
    #[param(inline)]
    verdict: Option<Verdict>,
    /// Those with this reason.
    reason: Option<String>,
    /// Those that this rule or trip decided.
    rule: Option<String>,
    /// Those made at or after this time.
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
    /// Those made before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<Timestamp>,
    /// Those past this cursor. A negative one counts back from the end of the whole log.
    after: Option<i64>,
    /// For how many seconds a page waits for its first record. A stream always waits.
    #[param(maximum = 600)]
    wait: Option<u32>,
}

impl From<Search> for LogFilter {
    fn from(Search { session, verdict, reason, rule, since, until, after, .. }: Search) -> Self {
        Self {
            session,
            verdict,
            reason,
            rule,
            since,
            until,
            after: after.unwrap_or(0),
            live: false,
        }
    }
}

/// Read a page of the log, oldest first
#[utoipa::path(get, path = "/v1/log", tag = "log", params(Search),
    responses((status = 200, description = "The page.", body = LogPage)))]
pub(super) async fn page(
    State(hub): Shared,
    by: Caller,
    Query(search): Query<Search>,
) -> Result<Json<LogPage>, Error> {
    let wait = Wait { wait: search.wait };
    reply!(Page, hub.within(&by, Command::Log(search.into()), wait).await).map(Json)
}

/// Subscribe to the log
///
/// Each server-sent event is a record, and its id is the record's cursor. `Last-Event-ID` goes on
/// from there with no gap, on this server or another. An event named `error` is the last.
#[utoipa::path(get, path = "/v1/events", tag = "log",
    params(Search, ("Last-Event-ID" = Option<u64>, Header, description = "Replaces `after`.")),
    responses((status = 200, description = "The stream.", body = String,
        content_type = "text/event-stream")))]
pub(super) async fn events(
    State(hub): Shared,
    by: Caller,
    Query(search): Query<Search>,
    headers: HeaderMap,
) -> Result<Response, Error> {
    let mut filter = LogFilter::from(search);
    if let Some(id) = headers.get("last-event-id").filter(|id| !id.is_empty()) {
        let cursor = id.to_str().ok().and_then(|id| id.parse().ok()).filter(|id: &i64| *id >= 0);
        filter.after = cursor.ok_or_else(|| Error::malformed("Last-Event-ID is no cursor"))?;
    }
    hub.policies.current().must_trust(&by)?;
    stream(hub, by, Command::Log(filter), Records).await
}

/// Turns the replies to one command, asked again and again, into events.
pub(in crate::server) trait Follower: Send + 'static {
    /// The events of a reply, and whether the stream goes on. It moves `command` on past them.
    fn take(&mut self, command: &mut Command, reply: Reply) -> Result<(Vec<Event>, bool), Error>;

    /// The last event of a stream that has failed.
    fn fail(&self, error: Error) -> Event;
}

struct Records;

impl Follower for Records {
    fn take(&mut self, command: &mut Command, reply: Reply) -> Result<(Vec<Event>, bool), Error> {
        command.carry_on(&reply);
        let event = |record: &crate::control::service::Record| {
            // Stored JSON is written anew, so no line break is left in it.
            Ok(Event::default().id(record.cursor.to_string()).data(serde_json::to_string(record)?))
        };
        let page = reply!(Page, Ok::<_, Error>(reply))?;
        Ok((page.records.iter().map(event).collect::<Result<_, Error>>()?, true))
    }

    fn fail(&self, error: Error) -> Event {
        let problem = serde_json::to_string(&ProblemDetails::from(error)).unwrap_or_default();
        Event::default().event("error").data(problem)
    }
}

/// Each subscriber reads the store at its own pace, so a slow one holds up only itself.
pub(in crate::server) async fn stream(
    hub: Arc<Hub>,
    by: Caller,
    command: Command,
    mut follower: impl Follower,
) -> Result<Response, Error> {
    let place = hub.subscribers.take()?;
    let order = CommandRequest { by: by.principal(), command, patient: true };
    // What is wrong from the start gets a status, and no stream.
    let (mut order, first) = hub.attempt(order, Turn::New, &by.load).await?;
    let first = follower.take(&mut order.command, first.reply)?;
    let (sender, receiver) = mpsc::channel(16);
    tokio::spawn(async move {
        let followed = tokio::select! {
            followed = follow(&hub, &by, order, &mut follower, first, &sender) => followed,
            lapse = by.lapse(&hub) => Err(lapse),
            () = sender.closed() => Ok(()),
            () = hub.closed() => Ok(()),
        };
        // A subscriber that reads nothing never takes the last event.
        drop((place, by));
        if let Err(error) = followed {
            let _ = sender.send(Ok(follower.fail(error))).await;
        }
    });
    Ok(Sse::new(ReceiverStream::new(receiver)).keep_alive(KeepAlive::new()).into_response())
}

async fn follow(
    hub: &Arc<Hub>,
    by: &Caller,
    mut order: CommandRequest,
    follower: &mut impl Follower,
    (mut events, mut goes_on): (Vec<Event>, bool),
    sender: &mpsc::Sender<Result<Event, Infallible>>,
) -> Result<(), Error> {
    let mut ear = hub.bell.listen(order.command.awaits());
    loop {
        for event in events {
            // `stream` sees to a subscriber that has gone.
            let _ = sender.send(Ok(event)).await;
        }
        if !goes_on {
            return Ok(());
        }
        let outcome;
        (order, outcome) = hub.attempt(order, Turn::Admitted, &by.load).await?;
        (events, goes_on) = follower.take(&mut order.command, outcome.reply)?;
        if let Some(watch) = outcome.watch.filter(|_| events.is_empty()) {
            tokio::select! {
                () = ear.rung() => {}
                () = sleep_until(alarm(&watch, Instant::now() + limits::LONGEST_WAIT)) => {}
            }
        }
    }
}

/// Give the last link of each session's chain
///
/// Kept elsewhere, it lets `opgate log verify` find a log that was cut short.
#[utoipa::path(get, path = "/v1/log/head", tag = "log",
    responses((status = 200, description = "The head.", body = LogHead)))]
pub(super) async fn head(State(hub): Shared, by: Caller) -> Result<Json<LogHead>, Error> {
    reply!(Head, hub.now(&by, Command::Head).await).map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct After {
    /// Those past this cursor.
    after: Option<i64>,
}

/// Read a page of the log as it is stored, to check its hashes
#[utoipa::path(get, path = "/v1/log/entries", tag = "log", params(After),
    responses((status = 200, description = "It is empty only at the end.", body = Vec<RecordRow>)))]
pub(super) async fn entries(
    State(hub): Shared,
    by: Caller,
    Query(After { after }): Query<After>,
) -> Result<Json<Vec<RecordRow>>, Error> {
    let command = Command::Entries { after: after.unwrap_or(i64::MIN) };
    reply!(Entries, hub.now(&by, command).await).map(Json)
}

/// Erase the arguments from an ended session's records
#[utoipa::path(delete, path = "/v1/sessions/{session}/payloads", tag = "log",
    params(("session" = String, Path)),
    responses((status = 200, description = "They are erased.", body = Object)))]
pub(super) async fn erase(
    hub: Shared,
    by: Caller,
    Path(session): Path<String>,
) -> Result<Json<Value>, Error> {
    tell(hub, by, Command::Erase { session }).await
}
