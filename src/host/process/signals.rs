//! Catching the signals that are meant for the program.

use std::io;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::Signal;
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

/// Those by which a user asks a program to end.
pub(super) const ENDING: [Signal; 4] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];
/// From the front to the keeper: the terminal has sent the program one of [`ENDING`].
pub(super) const INTERRUPTED: Signal = Signal::URG;
const OTHERS: [Signal; 8] = [
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
    Signal::WINCH,
    Signal::TSTP,
    Signal::TTIN,
    Signal::TTOU,
    Signal::CONT,
];

pub(super) struct Signals(SignalDelivery<UnixStream, WithRawSiginfo>);

pub(super) struct Caught {
    pub signal: Signal,
    /// The terminal sends to the whole job, so the program has had it too.
    pub from_terminal: bool,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        // What we were started ignoring, the program must inherit as ignored.
        let ignored = ignored_at_start();
        let relayed = ENDING.into_iter().chain(OTHERS).map(Signal::as_raw);
        let wanted = relayed
            .filter(|signal| ignored >> (signal - 1) & 1 == 0)
            .chain([Signal::CHILD, INTERRUPTED].map(Signal::as_raw));
        let (read, write) = UnixStream::pair()?;
        SignalDelivery::with_pipe(read, write, WithRawSiginfo, wanted).map(Self)
    }

    /// Waits for a signal, for one of `others`, or until `timeout`. Says whether a signal came,
    /// and leaves in `others` what happened to each.
    pub fn wait<'a>(
        &'a self,
        others: &mut Vec<PollFd<'a>>,
        timeout: Option<Duration>,
    ) -> io::Result<bool> {
        others.push(PollFd::new(self.0.get_read(), PollFlags::IN));
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        let polled = poll(others, timeout.as_ref());
        let signalled = others.pop().is_some_and(|own| !own.revents().is_empty());
        match polled {
            Ok(_) => Ok(signalled),
            Err(Errno::INTR) => Ok(true),
            Err(error) => Err(error.into()),
        }
    }

    pub fn take(&mut self) -> Vec<Caught> {
        let pending = self.0.pending().filter_map(|info| {
            #[cfg(target_vendor = "apple")]
            let from_terminal = info.si_pid == 0;
            // Codes above zero are the kernel's own.
            #[cfg(not(target_vendor = "apple"))]
            let from_terminal = info.si_code > 0;
            Some(Caught { signal: Signal::from_named_raw(info.si_signo)?, from_terminal })
        });
        pending.collect()
    }
}

/// A bit for each signal. Only Linux tells without `unsafe`; elsewhere none counts as ignored.
fn ignored_at_start() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}
