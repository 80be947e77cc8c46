//! The hook that a coding agent's host starts for each event, and its entry in the host's settings.
//!
//! A *host* is Claude Code, Codex CLI or Gemini CLI. At each point of its loop, such as before a
//! tool runs, it starts `opgate hook HOST`, writes the event as JSON to standard input, and reads
//! the response from standard output. So one process handles exactly one event:
//!
//! 1. `event` reads it.
//! 2. `sessions` finds or starts the sessions that the host's *conversation* belongs to.
//! 3. `handler` acts on it. `judge` puts a tool call to the sessions, and `ops` takes their ops.
//! 4. `response` writes the result in the host's own format.
//!
//! Between events, `runs` and `refused` keep a few facts in files, in the hook's *state folder*.
//! `settings` installs the hook, and `health` checks an installation. `hosts` holds the differences
//! between the three hosts.

mod event;
#[cfg(fuzzing)]
pub(super) mod fuzz;
mod handler;
mod health;
mod hosts;
mod jsonc;
mod judge;
mod labels;
mod ops;
mod refused;
mod response;
mod runs;
mod session_handle;
mod sessions;
mod settings;
mod trust;

pub(crate) use event::{EventError, HookEvent};
pub(crate) use handler::EventHandler;
pub(crate) use health::find_faults;
pub(crate) use hosts::{HookStage, Host};
pub(crate) use judge::JudgeOptions;
pub(crate) use labels::{is_dormant, was_started_by_hook};
pub(crate) use refused::RefusalMarker;
pub(crate) use runs::RunHistory;
pub(crate) use sessions::SessionFinder;
pub(crate) use settings::{HostSettings, InstalledHook};
