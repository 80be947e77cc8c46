//! Catching signals, so that an event loop can handle them between its other work.
//!
//! The handlers only write to a socket (the self-pipe technique), which the event loop polls.

use std::io;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::Signal;
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

/// The signals by which a user asks a program to end.
pub(super) const TERMINATION_SIGNALS: [Signal; 4] =
    [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];

/// The other signals that are meant for the program, and are forwarded to it.
const OTHER_FORWARDED_SIGNALS: [Signal; 8] = [
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
    Signal::WINCH,
    Signal::TSTP,
    Signal::TTIN,
    Signal::TTOU,
    Signal::CONT,
];

/// A private message from the launcher to the supervisor: the terminal has sent the program one of
/// [`TERMINATION_SIGNALS`]. SIGURG is borrowed for it, because by default that does nothing.
pub(super) const TERMINAL_INTERRUPT: Signal = Signal::URG;

/// The receiving end of this process's signal handlers.
pub(super) struct SignalReceiver {
    delivery: SignalDelivery<UnixStream, WithRawSiginfo>,
}

/// A signal that this process has received.
pub(super) struct CaughtSignal {
    pub signal: Signal,
    /// Whether the kernel raised it, as it does for a terminal, and no process sent it. A terminal
    /// signals the whole job, so the program has had such a signal too.
    pub is_from_terminal: bool,
}

impl SignalReceiver {
    /// Catches SIGCHLD, and every signal that is meant for the program.
    pub fn catch_all() -> io::Result<Self> {
        // A signal that is ignored at the start, as under `nohup`, must stay so. The program
        // inherits an ignored signal as ignored, but a caught one with its default action.
        let ignored_mask = ignored_signal_mask();
        let is_ignored = |signal: &Signal| (ignored_mask >> (signal.as_raw() - 1)) & 1 == 1;

        let forwarded = TERMINATION_SIGNALS.into_iter().chain(OTHER_FORWARDED_SIGNALS);
        let forwarded = forwarded.filter(|signal| !is_ignored(signal));
        Self::catch(forwarded.chain([Signal::CHILD, TERMINAL_INTERRUPT]))
    }

    /// Catches the given signals, and leaves all others as they are.
    pub fn catch(signals: impl IntoIterator<Item = Signal>) -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        let numbers = signals.into_iter().map(Signal::as_raw);
        Ok(Self { delivery: SignalDelivery::with_pipe(reader, writer, WithRawSiginfo, numbers)? })
    }

    /// Waits until a signal comes, one of `streams` is ready, or `timeout` is over. Returns whether
    /// a signal came. Each of `streams` then holds its own events.
    pub fn wait<'a>(
        &'a self,
        streams: &mut Vec<PollFd<'a>>,
        timeout: Option<Duration>,
    ) -> io::Result<bool> {
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());

        streams.push(PollFd::new(self.delivery.get_read(), PollFlags::IN));
        let result = poll(streams, timeout.as_ref());
        let has_signal = streams.pop().is_some_and(|socket| !socket.revents().is_empty());

        match result {
            Ok(_) => Ok(has_signal),
            Err(Errno::INTR) => Ok(true),
            Err(error) => Err(error.into()),
        }
    }

    /// Returns the signals that have come since the last call.
    pub fn take_pending(&mut self) -> Vec<CaughtSignal> {
        let mut caught = Vec::new();
        for info in self.delivery.pending() {
            #[cfg(target_vendor = "apple")]
            let is_from_terminal = info.si_pid == 0;
            // Codes above zero are the kernel's own.
            #[cfg(not(target_vendor = "apple"))]
            let is_from_terminal = info.si_code > 0;

            if let Some(signal) = Signal::from_named_raw(info.si_signo) {
                caught.push(CaughtSignal { signal, is_from_terminal });
            }
        }
        caught
    }
}

/// Returns the signals that this process ignores, with bit 0 for signal 1. Only Linux tells this
/// without `unsafe` code, so elsewhere the mask is empty.
fn ignored_signal_mask() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}
