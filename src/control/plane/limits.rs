//! The plane's bounds. `docs/sessions.md` and `docs/log.md` list them.

/// Bytes in a session's id, lane or wave, a label, or an idempotency key.
pub(super) const MAX_NAME_BYTES: usize = 200;
pub(super) const MAX_LABELS: usize = 64;
/// Bytes in the paths of a session's own files, which are read with its every command.
pub(super) const MAX_OWN_FILES_BYTES: usize = 256 << 10;
/// Sessions from a root to its farthest descendant.
pub(super) const MAX_TREE_DEPTH: usize = 32;
/// Ops of one name that wait for their witness in one session.
pub(super) const MAX_PENDING_OPS: usize = 64;
/// Calls of one session in the inbox.
pub(super) const MAX_PENDING_CALLS: usize = 100;
/// Bytes in an op's arguments.
pub(super) const MAX_OP_BYTES: usize = 256 << 10;
/// Bytes in an undo note.
pub(super) const MAX_UNDO_BYTES: usize = 16 << 10;
/// Bytes of the loop's state in a checkpoint.
pub(super) const MAX_CHECKPOINT_BYTES: usize = 16 << 20;
/// Bytes of text that one of a record's five fields keeps.
pub(super) const MAX_FIELD_BYTES: usize = 32 << 10;
/// Records read, or sessions swept, by one command.
pub(super) const MAX_PAGE_RECORDS: usize = 1_000;
/// How long a call waits in the inbox, and then how long its approval lasts, by default.
pub(super) const DEFAULT_APPROVAL_MILLIS: i64 = 600_000;
