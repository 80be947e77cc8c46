//! Following a session from an event loop that has other streams to watch.
//!
//! Waiting for a session blocks, so a background thread does it. The thread sends each new status
//! down a channel, and then writes a byte to a socket that the event loop can `poll`.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;

use super::HostError;
use super::process::PollInterest;
use crate::control::service::{self, Loop, SessionStatus};

/// For how long the store may keep failing before the session counts as out of control.
const STORE_OUTAGE_TIMEOUT: Duration = Duration::from_secs(30);
/// The longest single wait for a change.
const WATCH_TIMEOUT: Duration = Duration::from_secs(5);
/// The pause between two reads. A busy session changes with every call, and must not be read as
/// often as that.
const MIN_READ_INTERVAL: Duration = Duration::from_millis(5);

type StatusUpdate = Result<SessionStatus, service::Error>;

/// The event loop's end of a thread that watches one session. Because that thread waits on the
/// session, the session's trips (its automatic ops) also fire on time.
pub(super) struct SessionWatcher {
    updates: Receiver<StatusUpdate>,
    /// Becomes readable when there is an update.
    wakeup: UnixStream,
}

impl SessionWatcher {
    /// Starts the thread. It ends at its next update after the watcher is dropped.
    pub fn start(session: &Loop) -> io::Result<Self> {
        let (sender, updates) = channel();
        let (wakeup_writer, wakeup) = UnixStream::pair()?;
        let session = session.clone();

        thread::Builder::new().spawn(move || watch_session(&session, &sender, wakeup_writer))?;
        Ok(Self { updates, wakeup })
    }

    /// What the event loop must poll in order to hear of updates.
    pub fn interest(&self) -> PollInterest<'_> {
        (self.wakeup.as_fd(), PollFlags::IN)
    }

    /// Returns the newest status that has not been taken yet. Call it only once the poll has found
    /// the watcher ready, or it blocks.
    ///
    /// # Errors
    /// If the store has kept failing for [`STORE_OUTAGE_TIMEOUT`], or the thread has died.
    pub fn take_latest(&mut self) -> Result<Option<SessionStatus>, HostError> {
        let bytes_read = self.wakeup.read(&mut [0; 256])?;
        if bytes_read == 0 {
            return Err(io::Error::other("the session can no longer be watched").into());
        }
        Ok(self.updates.try_iter().last().transpose()?)
    }
}

/// The body of the background thread.
fn watch_session(session: &Loop, updates: &Sender<StatusUpdate>, mut wakeup: UnixStream) {
    let mut seen_records = None;
    let mut last_success = Instant::now();

    loop {
        let update = session.service().watch(session.id(), seen_records, WATCH_TIMEOUT);
        if let Ok(status) = &update {
            seen_records = Some(status.records);
            last_success = Instant::now();
        }

        if update.is_ok() || last_success.elapsed() > STORE_OUTAGE_TIMEOUT {
            let is_watcher_dropped =
                updates.send(update).is_err() || wakeup.write_all(&[0]).is_err();
            if is_watcher_dropped {
                return;
            }
        }
        thread::sleep(MIN_READ_INTERVAL);
    }
}
