//! Supervising a program and all that it starts. Nothing here knows of sessions.
//!
//! It takes two processes. The *front* is the one that the user started: it stays in the shell's
//! job, and stops and exits as the program does. The *keeper* is the program's parent: it leaves
//! the job, so that it can still act when the job is suspended or killed. If either of the two is
//! killed, the other ends the program.

mod front;
mod keeper;
mod signals;
mod table;
mod tree;

use std::ffi::{OsStr, OsString};
use std::process::{Command, ExitCode};

pub(crate) use front::{SupervisorArgs, stand_in_front};
pub(crate) use keeper::Supervisor;
use rustix::process::{Resource, Rlimit, WaitStatus, setrlimit};
pub(crate) use tree::kill_with_descendants;

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Code(u8),
    Signal(i32),
}

impl Exit {
    fn of(status: WaitStatus) -> Option<Self> {
        let code = status.exit_status().map(|code| Self::Code(code as u8));
        code.or(status.terminating_signal().map(Self::Signal))
    }

    /// Ends this process in the same way. Shells tell a death by signal from any exit code: a
    /// script goes on after Ctrl-C unless its command died of it.
    pub fn mirror(self) -> ExitCode {
        match self {
            Self::Code(code) => ExitCode::from(code),
            Self::Signal(signal) => {
                // A core file of ours would replace the program's.
                let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
                let _ = signal_hook::low_level::emulate_default_handler(signal);
                ExitCode::from(128 + signal as u8)
            }
        }
    }
}

/// Lets go of standard input and output, so that the other end of a pipe sees the program close
/// them.
pub(crate) fn release_streams() -> std::io::Result<()> {
    let nothing = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&nothing)?;
    Ok(rustix::stdio::dup2_stdout(&nothing)?)
}

/// The program that the first word names, with the others as its arguments.
pub(crate) fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(words.first().map_or(OsStr::new(""), OsString::as_os_str));
    command.args(words.iter().skip(1));
    command
}
