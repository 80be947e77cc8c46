//! Reading and writing lines on streams that must never block the gate.
//!
//! The gate is a single thread. If it blocked on a peer that has stopped reading, it could no
//! longer carry out a `terminate`. So it reads only a stream that `poll` has found ready, and it
//! queues what it can't write yet.

use std::collections::VecDeque;
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, read, write};
use rustix::pipe::PIPE_BUF;

use crate::host::process::PollInterest;

const READ_BUFFER_BYTES: usize = 64 << 10;

/// Cuts a stream into lines.
pub(super) struct LineReader<S> {
    /// `None` once the stream has ended.
    stream: Option<S>,
    buffer: Box<[u8]>,
    /// The start of a line whose end has not come yet.
    partial_line: Vec<u8>,
    max_line_bytes: usize,
    /// Whether the current line has proved too long, so that the rest of it is being discarded.
    is_discarding: bool,
}

/// A line, with its newline.
pub(super) type LineResult = Result<Vec<u8>, LineTooLongError>;

/// A line was longer than the reader allows, and has been discarded.
#[derive(Debug)]
pub(super) struct LineTooLongError;

impl<S: AsFd> LineReader<S> {
    pub fn new(stream: S, max_line_bytes: usize) -> Self {
        Self {
            stream: Some(stream),
            buffer: vec![0; READ_BUFFER_BYTES].into(),
            partial_line: Vec::new(),
            max_line_bytes,
            is_discarding: false,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.stream.is_none()
    }

    /// What to poll for, unless the stream has ended.
    pub fn interest(&self) -> Option<PollInterest<'_>> {
        Some((self.stream.as_ref()?.as_fd(), PollFlags::IN))
    }

    /// Whether [`LineReader::read_lines`] would return at once.
    pub fn is_ready(&self) -> bool {
        self.interest().is_some_and(|interest| wait_until_ready(interest, Duration::ZERO))
    }

    /// Reads once from a stream that is ready, and returns the lines that this completes.
    pub fn read_lines(&mut self) -> Vec<LineResult> {
        let length = self.fill_buffer();
        let mut unread = &self.buffer[..length];
        let mut lines = Vec::new();

        while !unread.is_empty() {
            let newline = memchr::memchr(b'\n', unread);
            let (piece, after) = unread.split_at(newline.map_or(unread.len(), |index| index + 1));
            unread = after;

            if !self.is_discarding && self.partial_line.len() + piece.len() > self.max_line_bytes {
                self.partial_line = Vec::new();
                self.is_discarding = true;
                lines.push(Err(LineTooLongError));
            }
            if self.is_discarding {
                self.is_discarding = newline.is_none();
                continue;
            }

            self.partial_line.extend_from_slice(piece);
            if newline.is_some() {
                lines.push(Ok(std::mem::take(&mut self.partial_line)));
            }
        }
        lines
    }

    /// Reads into the buffer, and returns how many bytes it holds.
    fn fill_buffer(&mut self) -> usize {
        let Some(stream) = &self.stream else { return 0 };
        match read(stream, &mut *self.buffer) {
            Ok(length) if length > 0 => length,
            Err(Errno::INTR | Errno::AGAIN) => 0,
            Ok(_) | Err(_) => {
                self.stream = None;
                if self.partial_line.is_empty() {
                    return 0;
                }
                // The last line lacks its newline, so one is supplied.
                self.buffer[0] = b'\n';
                1
            }
        }
    }
}

/// Writes lines to a stream as fast as the stream takes them. Once it is closed, lines are dropped.
pub(super) struct QueuedWriter<S> {
    stream: Option<S>,
    queue: VecDeque<Vec<u8>>,
    /// How many bytes of the first line in the queue have been written.
    written_bytes: usize,
    backlog_bytes: usize,
    is_blocking: bool,
}

impl<S: AsFd> QueuedWriter<S> {
    /// Wraps a stream that other processes share, and that must therefore stay in blocking mode. It
    /// is written only when it is ready, and in pieces so small that a ready pipe takes them at
    /// once.
    pub fn shared(stream: S) -> Self {
        Self {
            stream: Some(stream),
            queue: VecDeque::new(),
            written_bytes: 0,
            backlog_bytes: 0,
            is_blocking: true,
        }
    }

    /// Wraps a stream that only this process writes to, and puts it in non-blocking mode.
    pub fn exclusive(stream: S) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&stream, true)?;
        Ok(Self { is_blocking: false, ..Self::shared(stream) })
    }

    pub fn is_closed(&self) -> bool {
        self.stream.is_none()
    }

    /// How many bytes are still to be written.
    pub fn backlog(&self) -> usize {
        self.backlog_bytes
    }

    /// What to poll for, if there is anything to write.
    pub fn interest(&self) -> Option<PollInterest<'_>> {
        if self.backlog_bytes == 0 {
            return None;
        }
        Some((self.stream.as_ref()?.as_fd(), PollFlags::OUT))
    }

    pub fn push(&mut self, line: Vec<u8>) {
        if !self.is_closed() {
            self.backlog_bytes += line.len();
            self.queue.push_back(line);
        }
    }

    /// Writes as much as the stream takes without blocking. An error closes the stream.
    pub fn flush(&mut self) {
        while let (Some(stream), Some(line)) = (&self.stream, self.queue.front()) {
            let mut unwritten = &line[self.written_bytes..];
            if self.is_blocking {
                if !wait_until_ready((stream.as_fd(), PollFlags::OUT), Duration::ZERO) {
                    return;
                }
                unwritten = &unwritten[..unwritten.len().min(PIPE_BUF)];
            }

            match write(stream, unwritten) {
                Ok(length) => {
                    self.backlog_bytes -= length;
                    self.written_bytes += length;
                    if self.written_bytes == line.len() {
                        self.written_bytes = 0;
                        self.queue.pop_front();
                    }
                }
                Err(Errno::INTR | Errno::AGAIN) => return,
                Err(_) => self.close(),
            }
        }
    }

    /// Waits until the stream takes more, for `timeout` at most.
    pub fn wait_until_writable(&self, timeout: Duration) {
        if let Some(interest) = self.interest() {
            wait_until_ready(interest, timeout);
        }
    }

    /// Drops the stream, and whatever has not been written.
    pub fn close(&mut self) {
        self.stream = None;
        self.queue.clear();
        self.written_bytes = 0;
        self.backlog_bytes = 0;
    }
}

/// Polls one stream. Returns whether it became ready within `timeout`.
fn wait_until_ready((stream, flags): PollInterest<'_>, timeout: Duration) -> bool {
    let timeout = Timespec::try_from(timeout).ok();
    poll(&mut [PollFd::new(&stream, flags)], timeout.as_ref()) == Ok(1)
}
