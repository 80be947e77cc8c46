//! All that the plane asks of a store: reading and writing sessions, records and items.

use super::api::error::Error;
use super::api::record::RecordRow;
use super::api::status::Selector;

/// The rows of one transaction. Reads see the transaction's own writes.
///
/// In a transaction that may write, reading a session first locks the root of its tree until the
/// transaction ends. That makes cascading ops and shared budgets atomic.
pub trait TransactionRows {
    /// Reads the session with this id, if there is one.
    fn session(&mut self, id: &str) -> Result<Option<SessionRow>, Error>;

    /// Reads the sessions that meet `query`, in the order in which they were created.
    fn sessions(&mut self, query: &SessionQuery<'_>) -> Result<Vec<SessionRow>, Error>;

    /// Adds a session, whose id must not be taken.
    fn insert_session(&mut self, row: &SessionRow) -> Result<(), Error>;

    /// Writes the fields that can change: `ended`, `asking`, `due`, `records` and `body`.
    fn update_sessions(&mut self, rows: &[SessionRow]) -> Result<(), Error>;

    /// Adds records to the log. The store gives each its `cursor`, and must make cursors visible to
    /// other transactions in rising order.
    fn append(&mut self, records: &[RecordRow]) -> Result<(), Error>;

    /// Reads the first `limit` records past the cursor `after`, of one session or of all.
    fn records(
        &mut self,
        session: Option<&str>,
        after: i64,
        limit: usize,
    ) -> Result<Vec<RecordRow>, Error>;

    /// Reads the cursor of the newest record, or 0 if the log is empty.
    fn last_cursor(&mut self) -> Result<i64, Error>;

    /// Drops the payload of each of a session's records.
    fn erase_payloads(&mut self, session: &str) -> Result<(), Error>;

    /// Reads an item, which is a piece of text under a key of three parts. Items that belong to no
    /// session have an empty `session`.
    fn item(&mut self, session: &str, kind: &str, name: &str) -> Result<Option<String>, Error>;

    /// Reads the name and the text of each item of a kind, in any order.
    fn items(&mut self, session: &str, kind: &str) -> Result<Vec<(String, String)>, Error>;

    /// Creates or replaces an item, or removes it if `text` is `None`.
    fn put_item(
        &mut self,
        session: &str,
        kind: &str,
        name: &str,
        text: Option<&str>,
    ) -> Result<(), Error>;
}

/// A stored session: the columns that a store selects by, and a body that only the plane reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionRow {
    /// The session's id.
    pub id: String,
    /// The id of the root of its tree, which for a root is its own id.
    pub root: String,
    /// The id of its parent.
    pub parent: Option<String>,
    /// The session's lane, or the empty string.
    pub lane: String,
    /// The session's wave, or the empty string.
    pub wave: String,
    /// Whether the session has ended.
    pub ended: bool,
    /// Whether the session has unanswered calls in the inbox.
    pub asking: bool,
    /// When the passing of time may next change the session, in milliseconds since 1970.
    pub due: Option<i64>,
    /// How many records the session has in the log.
    pub records: i64,
    /// Everything else about the session, as JSON.
    pub body: String,
}

/// Which sessions to read. Every condition that is given must hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct SessionQuery<'a> {
    /// Only the sessions in this lane.
    pub lane: Option<&'a str>,
    /// Only the sessions in this wave.
    pub wave: Option<&'a str>,
    /// Only the children of this session.
    pub parent: Option<&'a str>,
    /// Only the sessions that have not ended.
    pub unended: bool,
    /// Only the sessions with unanswered calls in the inbox.
    pub asking: bool,
    /// Only the sessions that are due at or before this time. These may come in any order.
    pub due_by: Option<i64>,
    /// No more than this many sessions.
    pub limit: Option<usize>,
}

impl<'a> SessionQuery<'a> {
    /// The sessions in the selector's lane and wave, and with its parent. Labels have no column, so
    /// the caller must test those.
    pub(super) fn for_selector(selector: &'a Selector) -> Self {
        Self {
            lane: selector.lane.as_deref(),
            wave: selector.wave.as_deref(),
            parent: selector.parent.as_deref(),
            ..Self::default()
        }
    }
}
