//! The thread that watches the store.
//!
//! Other servers and local commands write to the same store, so a server can learn of changes only
//! by following the log. The same thread fires the trips that depend on time, and keeps track of
//! whether the store answers at all.

use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::state::AppState;
use super::tasks::command_lost;
use super::writer::Priority;
use crate::control::plane::{CommandRequest, Error, SessionQuery, Watch};

/// How often the watcher looks for trips that are due.
const SWEEP_INTERVAL: Duration = Duration::from_millis(100);
/// The shortest time between two reads of the log, so that a busy log is read in batches.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(2);
const RECORDS_PER_READ: usize = 1_000;

/// Watches the store until the server is told to stop.
pub(super) fn watch_store(state: &AppState) {
    let mut cursor = None;
    let mut last_sweep = Instant::now();

    while !state.is_shutting_down() {
        let mut result = announce_new_records(state, &mut cursor);

        if last_sweep.elapsed() >= SWEEP_INTERVAL {
            last_sweep = Instant::now();
            state.tokens.remove_expired();
            result = result.and_then(|()| fire_due_trips(state));
        }

        update_health(state, &result);
        thread::sleep(if result.is_ok() { MIN_POLL_INTERVAL } else { SWEEP_INTERVAL });
    }
}

/// Waits briefly for records after `cursor`, wakes their sessions' waiters, and advances `cursor`.
fn announce_new_records(state: &AppState, cursor: &mut Option<i64>) -> Result<(), Error> {
    if let Some(seen) = *cursor {
        state.lookup_store.wait(&Watch { session: None, seen, until: None }, SWEEP_INTERVAL)?;
    }
    let last = state.look_up(|rows| rows.last_cursor())?;

    // If nobody is subscribed, the records need not be read. Whoever subscribes from now on reads
    // the store afterwards, and so sees everything up to `last` by itself.
    let mut seen = match *cursor {
        Some(seen) if state.notifier.has_subscriptions() => seen,
        _ => last,
    };

    while seen < last {
        let records = state.look_up(|rows| rows.records(None, seen, RECORDS_PER_READ))?;
        seen = records.last().map_or(last, |record| record.cursor);
        state.notifier.notify(records.into_iter().map(|record| record.session));
    }

    *cursor = Some(seen);
    Ok(())
}

/// Has the plane fire the trips that are due.
///
/// Every server does this. A trip still fires only once, because the server that locks the session
/// second finds that nothing is due any more.
fn fire_due_trips(state: &AppState) -> Result<(), Error> {
    let now = Timestamp::now().as_millisecond();
    let query = SessionQuery { due_by: Some(now), limit: Some(1), ..SessionQuery::default() };
    if state.look_up(|rows| rows.sessions(&query))?.is_empty() {
        return Ok(());
    }

    let receiver = state.writer.submit(CommandRequest::sweep(), Priority::Stop, None)?;
    let finished = receiver.blocking_recv().map_err(|_| command_lost())?;
    finished.result?;
    Ok(())
}

/// Keeps the answer of `/health` current, and logs each change of it.
fn update_health(state: &AppState, result: &Result<(), Error>) {
    let was_up = state.store_is_up.swap(result.is_ok(), Ordering::Relaxed);

    match result {
        Err(error) if was_up => tracing::error!(%error, "the store does not answer"),
        Ok(()) if !was_up => tracing::info!("the store answers again"),
        _ => {}
    }
}
