//! Lines in and bytes out, on streams that must never block the gate.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, read, write};
use rustix::pipe::PIPE_BUF;

const READ_BYTES: usize = 64 << 10;

/// A stream that is cut into lines.
pub(super) struct Inlet<S> {
    stream: Option<S>,
    chunk: Box<[u8]>,
    line: Vec<u8>,
    longest: usize,
    is_overlong: bool,
}

/// A line with its newline, unless it was longer than the inlet allows.
pub(super) type Line = Result<Vec<u8>, Overlong>;

#[derive(Debug)]
pub(super) struct Overlong;

impl<S: AsFd> Inlet<S> {
    pub fn new(stream: S, longest: usize) -> Self {
        let chunk = vec![0; READ_BYTES].into();
        Self { stream: Some(stream), chunk, line: Vec::new(), longest, is_overlong: false }
    }

    pub fn is_closed(&self) -> bool {
        self.stream.is_none()
    }

    pub fn interest(&self) -> Option<(BorrowedFd<'_>, PollFlags)> {
        Some((self.stream.as_ref()?.as_fd(), PollFlags::IN))
    }

    pub fn is_ready(&self) -> bool {
        self.interest().is_some_and(|interest| is_ready(interest, Duration::ZERO))
    }

    /// Reads once from a stream that is ready, and gives the lines that this completes.
    pub fn read(&mut self) -> Vec<Line> {
        let Some(stream) = &self.stream else { return Vec::new() };
        let length = match read(stream, &mut *self.chunk) {
            Err(Errno::INTR | Errno::AGAIN) => return Vec::new(),
            Ok(length @ 1..) => length,
            Ok(_) | Err(_) => {
                self.stream = None;
                self.chunk[0] = b'\n';
                usize::from(!self.line.is_empty())
            }
        };
        let (mut lines, mut rest) = (Vec::new(), &self.chunk[..length]);
        while !rest.is_empty() {
            let end = memchr::memchr(b'\n', rest);
            let piece;
            (piece, rest) = rest.split_at(end.map_or(rest.len(), |end| end + 1));
            if !self.is_overlong && self.line.len() + piece.len() > self.longest {
                (self.line, self.is_overlong) = (Vec::new(), true);
                lines.push(Err(Overlong));
            }
            if self.is_overlong {
                self.is_overlong = end.is_none();
                continue;
            }
            self.line.extend_from_slice(piece);
            lines.extend(end.map(|_| Ok(std::mem::take(&mut self.line))));
        }
        lines
    }
}

/// A stream with a queue before it. Once the stream is closed, lines are dropped.
pub(super) struct Outlet<S> {
    stream: Option<S>,
    queue: VecDeque<Vec<u8>>,
    /// How much of the first line has gone.
    written: usize,
    backlog: usize,
    may_block: bool,
}

impl<S: AsFd> Outlet<S> {
    /// For a stream that other processes share, whose mode must stay as it is. It is written in
    /// pieces that a ready pipe takes at once.
    pub fn shared(stream: S) -> Self {
        Self {
            stream: Some(stream),
            queue: VecDeque::new(),
            written: 0,
            backlog: 0,
            may_block: true,
        }
    }

    pub fn own(stream: S) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&stream, true)?;
        Ok(Self { may_block: false, ..Self::shared(stream) })
    }

    pub fn is_closed(&self) -> bool {
        self.stream.is_none()
    }

    /// The bytes that are still to be written.
    pub fn backlog(&self) -> usize {
        self.backlog
    }

    pub fn interest(&self) -> Option<(BorrowedFd<'_>, PollFlags)> {
        Some((self.stream.as_ref().filter(|_| self.backlog > 0)?.as_fd(), PollFlags::OUT))
    }

    pub fn push(&mut self, line: Vec<u8>) {
        if !self.is_closed() {
            self.backlog += line.len();
            self.queue.push_back(line);
        }
    }

    /// Writes as much as the stream takes without waiting.
    pub fn flush(&mut self) {
        while let Some((stream, line)) = self.stream.as_ref().zip(self.queue.front()) {
            let mut rest = &line[self.written..];
            if self.may_block {
                if !is_ready((stream.as_fd(), PollFlags::OUT), Duration::ZERO) {
                    return;
                }
                rest = &rest[..rest.len().min(PIPE_BUF)];
            }
            match write(stream, rest) {
                Ok(length) => {
                    self.backlog -= length;
                    self.written += length;
                    if self.written == line.len() {
                        self.written = 0;
                        self.queue.pop_front();
                    }
                }
                Err(Errno::INTR | Errno::AGAIN) => return,
                Err(_) => self.close(),
            }
        }
    }

    /// Waits until the stream takes more, for `timeout` at most.
    pub fn wait(&self, timeout: Duration) {
        if let Some(interest) = self.interest() {
            is_ready(interest, timeout);
        }
    }

    pub fn close(&mut self) {
        (self.stream, self.written, self.backlog) = (None, 0, 0);
        self.queue.clear();
    }
}

fn is_ready((stream, flags): (BorrowedFd<'_>, PollFlags), timeout: Duration) -> bool {
    poll(&mut [PollFd::new(&stream, flags)], Timespec::try_from(timeout).ok().as_ref()) == Ok(1)
}
