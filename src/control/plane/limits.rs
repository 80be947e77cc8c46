//! The plane's bounds on sizes and counts. `docs/reference/limits.md` lists them for users.

/// The length of a name: a session's id, a lane, a wave, a label or an idempotency key.
pub(super) const MAX_NAME_BYTES: usize = 200;
/// The labels of one session, including those that it inherits.
pub(super) const MAX_LABELS: usize = 64;
/// The total length of a session's paths, which are read with each of its commands.
pub(super) const MAX_OWN_FILES_BYTES: usize = 256 << 10;
/// The sessions on the way from a root to its farthest descendant, including both.
pub(super) const MAX_TREE_DEPTH: usize = 32;
/// The ops of one name that wait for their witness in one session.
pub(super) const MAX_PENDING_OPS: usize = 64;
/// The calls of one session in the inbox.
pub(super) const MAX_PENDING_CALLS: usize = 100;
/// The length of an op's arguments, as JSON.
pub(super) const MAX_OP_BYTES: usize = 256 << 10;
/// The length of a call's undo note.
pub(super) const MAX_UNDO_BYTES: usize = 16 << 10;
/// The length of a witness's evidence, which for a checkpoint is the loop's state.
pub(super) const MAX_CHECKPOINT_BYTES: usize = 16 << 20;
/// The text that each field of a record's lineage keeps.
pub(super) const MAX_FIELD_BYTES: usize = 32 << 10;
/// The records that one command reads.
pub(super) const MAX_PAGE_RECORDS: usize = 1_000;
/// The sessions that one sweep brings up to date.
pub(super) const MAX_SWEPT_SESSIONS: usize = 1_000;
/// How long a call waits in the inbox, and then how long its approval lasts, unless the call says.
pub(super) const DEFAULT_APPROVAL_MILLIS: i64 = 600_000;
