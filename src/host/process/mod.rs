//! Supervising a program and every process that it starts. Nothing here knows of sessions.
//!
//! Full supervision takes two processes of opgate:
//!
//! ```text
//! shell ── launcher ── supervisor ── program ── the program's descendants
//! ```
//!
//! The *launcher* is the process that the user started. It stays in the shell's job, and it stops
//! and exits as the program does, so the shell sees what it would see without opgate. The
//! *supervisor* is the program's parent. It leaves the job, so that it can still act when the job
//! is suspended or killed. If either of the two is killed, the other ends the program.
//!
//! The *tree* is the program with all its descendants. To *freeze* the tree is to stop each process
//! with SIGSTOP, and to *thaw* it is to continue them.

mod exit;
mod launcher;
mod signals;
mod supervisor;
mod table;
mod tree;

use std::ffi::{OsStr, OsString};
use std::process::Command;

pub(crate) use exit::Exit;
pub(crate) use launcher::{SupervisorArgs, launch_supervisor, release_standard_streams};
pub(crate) use supervisor::{PollInterest, Supervisor};
pub(crate) use tree::kill_with_descendants;

/// Builds the command whose program is the first word, and whose arguments are the other words.
pub(crate) fn command_from_words(words: &[OsString]) -> Command {
    let program = words.first().map_or(OsStr::new(""), OsString::as_os_str);
    let mut command = Command::new(program);
    command.args(words.iter().skip(1));
    command
}
