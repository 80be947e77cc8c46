//! Streams of server-sent events.
//!
//! A stream repeats one command of the plane whenever its answer may have changed, and turns each
//! reply into events. Every subscriber reads the store at its own pace, so a slow subscriber delays
//! only itself.

use std::convert::Infallible;
use std::sync::Arc;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_stream::wrappers::ReceiverStream;

use super::caller::Caller;
use super::execute::next_attempt_time;
use super::limits;
use super::state::AppState;
use super::writer::Priority;
use crate::control::plane::{Command, CommandRequest, Error, Reply};

/// The events that may wait for a subscriber to read them.
const BUFFERED_EVENTS: usize = 16;

/// Turns the replies to a repeated command into events.
pub(super) trait EventSource: Send + 'static {
    /// Returns the events of a reply, and changes `command` so that it asks for what comes next.
    fn next_events(&mut self, command: &mut Command, reply: Reply) -> Result<EventBatch, Error>;

    /// Returns the last event of a stream that has failed.
    fn error_event(&self, error: Error) -> Event;
}

/// The events of one reply.
pub(super) struct EventBatch {
    pub events: Vec<Event>,
    /// Whether the stream ends after these events.
    pub is_last: bool,
}

/// Answers a request with a stream, which a task of its own then feeds.
pub(super) async fn open_stream(
    state: Arc<AppState>,
    caller: Caller,
    command: Command,
    mut source: impl EventSource,
) -> Result<Response, Error> {
    let permit = state.subscribers.try_acquire()?;

    // The first attempt comes before the response, so that a refusal can have an HTTP status.
    let request = CommandRequest { by: caller.principal(), command, can_wait: true };
    let (mut request, response) = state.attempt(request, Priority::Normal, &caller.body).await?;
    let first_batch = source.next_events(&mut request.command, response.reply)?;

    let (sender, receiver) = mpsc::channel(BUFFERED_EVENTS);
    tokio::spawn(async move {
        let result = tokio::select! {
            result = feed(&state, &caller, request, &mut source, first_batch, &sender) => result,
            error = caller.wait_for_revocation(&state) => Err(error),
            () = sender.closed() => Ok(()),
            () = state.wait_for_shutdown() => Ok(()),
        };

        // Sending the last event waits for ever if the subscriber has stopped reading. So the
        // stream gives back what it holds first.
        drop(permit);
        drop(caller);
        if let Err(error) = result {
            let _ = sender.send(Ok(source.error_event(error))).await;
        }
    });

    Ok(Sse::new(ReceiverStream::new(receiver)).keep_alive(KeepAlive::new()).into_response())
}

/// Sends `batch` and each later batch, until the source says that the stream has ended.
async fn feed(
    state: &Arc<AppState>,
    caller: &Caller,
    mut request: CommandRequest,
    source: &mut impl EventSource,
    mut batch: EventBatch,
    sender: &mpsc::Sender<Result<Event, Infallible>>,
) -> Result<(), Error> {
    let mut subscription = state.notifier.subscribe(request.command.watched_session());

    loop {
        for event in batch.events {
            // If the subscriber has gone, `open_stream` notices and ends this task.
            let _ = sender.send(Ok(event)).await;
        }
        if batch.is_last {
            return Ok(());
        }

        let response;
        (request, response) =
            state.attempt(request, Priority::AlreadyAdmitted, &caller.body).await?;
        batch = source.next_events(&mut request.command, response.reply)?;

        if batch.events.is_empty()
            && let Some(watch) = response.watch
        {
            let deadline = Instant::now() + limits::MAX_WAIT;
            tokio::select! {
                () = subscription.notified() => {}
                () = sleep_until(next_attempt_time(&watch, deadline)) => {}
            }
        }
    }
}
