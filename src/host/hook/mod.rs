//! The hook that a coding agent's host starts for each event, and its place in the host's settings.
//!
//! `event` reads, `seats` finds the sessions, `judge` puts a call to them, `visit` takes their ops,
//! and `answer` writes in the host's own form. A process handles one event.

mod answer;
mod dialect;
mod event;
#[cfg(fuzzing)]
pub(super) mod fuzz;
mod health;
mod judge;
mod refused;
mod runs;
mod seats;
mod settings;
mod splice;
mod visit;

use sha2::{Digest, Sha256};

use crate::control::service::SessionStatus;
pub(crate) use dialect::{HookStage, Host};
pub(crate) use event::HookEvent;
pub(crate) use health::faults;
pub(crate) use refused::Refused;
pub(crate) use runs::Runs;
pub(crate) use seats::Seats;
pub(crate) use settings::{HostSettings, Installed};
pub(crate) use visit::EventHandler;

/// Marks the sessions that a hook began.
pub(crate) const LABEL: &str = "hook";
/// The note that a hook makes when its host exits.
const LEFT: &str = "host-left";

/// Whether it is a conversation that is only kept in case it is resumed.
pub(crate) fn is_dormant(status: &SessionStatus) -> bool {
    status.note.as_deref() == Some(LEFT)
        && is_kept_by_hooks(status)
        && status.pending.len() + status.asking == 0
}

/// Whether a hook began it, and no supervisor will end it.
fn is_kept_by_hooks(status: &SessionStatus) -> bool {
    status.labels.iter().any(|label| label == LABEL) && !status.supervised
}

fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
