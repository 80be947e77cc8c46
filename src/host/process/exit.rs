//! How a process ended, and ending this process in the same way.

use std::process::ExitCode;

use rustix::process::{Resource, Rlimit, WaitStatus, setrlimit};

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// It exited with this code.
    Code(u8),
    /// The signal with this number killed it.
    Signal(i32),
}

impl Exit {
    /// Returns `None` if the process has only stopped or continued.
    pub(super) fn from_wait_status(status: WaitStatus) -> Option<Self> {
        match status.exit_status() {
            Some(code) => Some(Self::Code(code as u8)),
            None => status.terminating_signal().map(Self::Signal),
        }
    }

    /// Ends this process in the same way: it returns the same exit code, or dies of the same
    /// signal.
    ///
    /// No exit code can stand in for a signal. A shell script goes on after Ctrl-C unless its
    /// command really died of SIGINT.
    pub fn mirror(self) -> ExitCode {
        match self {
            Self::Code(code) => ExitCode::from(code),
            Self::Signal(signal) => {
                // A core file of this process would overwrite the program's.
                let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
                let _ = signal_hook::low_level::emulate_default_handler(signal);

                // If the signal did not end this process, the shells' convention is the next best.
                ExitCode::from(128 + signal as u8)
            }
        }
    }
}
