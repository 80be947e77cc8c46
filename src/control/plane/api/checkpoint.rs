//! A checkpoint: a saved copy of a session and of its loop's state, from which a child can start.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::json::Json;

/// A saved copy of a session and of its loop's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Checkpoint {
    /// The id of the op that asked for the checkpoint.
    pub id: String,
    /// The session that was saved.
    pub session: String,
    /// When the checkpoint was taken.
    #[cfg_attr(feature = "server", schema(value_type = String, format = DateTime))]
    pub time: Timestamp,
    /// The SHA-256 of `snapshot`, a line feed and `state`. The log has this digest too.
    pub digest: String,
    /// The session's state, vars and usage.
    pub snapshot: Json,
    /// The loop's own state, which it gave as the evidence of its witness.
    pub state: Option<Json>,
}
