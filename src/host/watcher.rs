//! Following a session from an event loop that has other streams to watch.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;

use crate::control::service::{Error, Loop, SessionStatus};

/// For how long the store may fail before the session counts as out of control.
const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(5);

/// A thread that waits on the session, and rings when it has changed. Waiting also fires the
/// session's trips on time.
pub(super) struct Watcher {
    news: Receiver<Result<SessionStatus, Error>>,
    bell: UnixStream,
}

impl Watcher {
    pub fn start(session: &Loop) -> io::Result<Self> {
        let ((sender, news), (mut rope, bell)) = (channel(), UnixStream::pair()?);
        let session = session.clone();
        std::thread::Builder::new().spawn(move || {
            let (mut seen, mut last_answer) = (None, Instant::now());
            loop {
                let status = session.service().watch(session.id(), seen, LONGEST_WAIT);
                if let Ok(status) = &status {
                    (seen, last_answer) = (Some(status.records), Instant::now());
                }
                let is_news = status.is_ok() || last_answer.elapsed() > PATIENCE;
                if is_news && (sender.send(status).is_err() || rope.write_all(&[0]).is_err()) {
                    return;
                }
                // A busy session changes with every call, and must not be asked about as often.
                std::thread::sleep(PAUSE);
            }
        })?;
        Ok(Self { news, bell })
    }

    pub fn interest(&self) -> Option<(BorrowedFd<'_>, PollFlags)> {
        Some((self.bell.as_fd(), PollFlags::IN))
    }

    /// The latest status, once the bell has rung. An error is one that has lasted.
    pub fn take(&mut self) -> Result<Option<SessionStatus>, super::Error> {
        if self.bell.read(&mut [0; 256])? == 0 {
            return Err(io::Error::other("the session can no longer be watched").into());
        }
        Ok(self.news.try_iter().last().transpose()?)
    }
}
