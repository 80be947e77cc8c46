//! The label and the notes that a hook puts on its sessions, and what other commands read from
//! them.
//!
//! The *host* is the agent's program, such as Claude Code, and the *hook* is the command that it
//! runs at each event. A *note* is a named record of the log, and a session's status shows its
//! latest one.

use crate::control::service::SessionStatus;

/// The label of every session that a hook started.
pub(super) const HOOK_LABEL: &str = "hook";
/// The note that a hook makes when its host enters a conversation whose session already exists.
pub(super) const HOST_ENTERED_NOTE: &str = "host-came";
/// The note that a hook makes when its host exits.
pub(super) const HOST_EXITED_NOTE: &str = "host-left";

/// Whether the session's host has exited and no op or call of the session is waiting. Such a
/// session stays open only in case its conversation is resumed, so listings hide it.
pub(crate) fn is_dormant(status: &SessionStatus) -> bool {
    status.note.as_deref() == Some(HOST_EXITED_NOTE)
        && is_managed_by_hooks(status)
        && status.pending.is_empty()
        && status.asking == 0
}

pub(crate) fn was_started_by_hook(status: &SessionStatus) -> bool {
    status.labels.iter().any(|label| label == HOOK_LABEL)
}

/// Whether a hook started the session, and no `opgate run` process will end it.
pub(super) fn is_managed_by_hooks(status: &SessionStatus) -> bool {
    was_started_by_hook(status) && !status.supervised
}
