//! The kinds of item that the plane keeps in a store.
//!
//! An *item* is a piece of text under a key of three parts: a session, a kind and a name. Items
//! hold what is too large or too seldom needed to be in a session's row, which every command of
//! that session reads. The texts below are part of the stored format, and must not change.

/// The session under which *shared* items are kept, which belong to no session.
pub(super) const SHARED: &str = "";

/// A checkpoint as JSON, named by the id of the op that asked for it.
pub(super) const CHECKPOINT: &str = "checkpoint";
/// The undo note of a call that went ahead, named by the number of the call's record.
pub(super) const UNDO_NOTE: &str = "undo";
/// An empty marker for an op that will never be applied, named by the op's id.
pub(super) const UNDELIVERED_OP: &str = "undelivered";
/// The first response to an op that had an idempotency key, named by that key.
pub(super) const IDEMPOTENCY_KEY: &str = "key";
/// The redacted copy of a call that approvers are shown, named by the call's id in the inbox.
pub(super) const APPROVAL_REQUEST: &str = "call";
/// The arguments that an approver gave a call in place of its own, named by the call's id.
pub(super) const EDITED_ARGS: &str = "edited";

/// Shared: a policy with all its sources, named by its digest.
pub(super) const POLICY: &str = "bundle";
/// Shared: what a token proves, named by the digest of its secret.
pub(super) const TOKEN: &str = "token";
/// Shared: the digest of a named token's secret, named by the token's name.
pub(super) const TOKEN_NAME: &str = "token-name";
/// Shared: an empty marker for a revoked token, named by the digest of its secret. Without it, the
/// former holder could have the same secret issued again.
pub(super) const REVOKED_TOKEN: &str = "token-revoked";
