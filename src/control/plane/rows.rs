//! All that the plane asks of a store.

use super::{Error, RecordRow};

/// The rows of one transaction. Reads see the transaction's own writes.
///
/// In a transaction that may write, reading a session first locks the root of its tree until the
/// end, so that cascades and shared budgets are atomic.
pub trait TransactionRows {
    /// One session.
    fn session(&mut self, id: &str) -> Result<Option<SessionRow>, Error>;

    /// The sessions that meet `query`, in the order in which they were created.
    fn sessions(&mut self, query: &SessionQuery<'_>) -> Result<Vec<SessionRow>, Error>;

    /// Adds a session, whose id is not taken.
    fn insert_session(&mut self, row: &SessionRow) -> Result<(), Error>;

    /// Writes the fields that can change: `ended`, `asking`, `due`, `records` and `body`.
    fn update_sessions(&mut self, rows: &[SessionRow]) -> Result<(), Error>;

    /// Adds records. The store gives each its `cursor`, and cursors must become visible in order.
    fn append(&mut self, entries: &[RecordRow]) -> Result<(), Error>;

    /// The first `limit` records past the cursor `after`, of one session or of all.
    fn entries(
        &mut self,
        session: Option<&str>,
        after: i64,
        limit: usize,
    ) -> Result<Vec<RecordRow>, Error>;

    /// The cursor of the newest record, or 0.
    fn last_cursor(&mut self) -> Result<i64, Error>;

    /// Drops the payload of each of a session's records.
    fn erase(&mut self, session: &str) -> Result<(), Error>;

    /// The text kept under a key. Items that belong to no session have an empty `session`.
    fn item(&mut self, session: &str, kind: &str, name: &str) -> Result<Option<String>, Error>;

    /// The name and the text of each item of a kind, in any order.
    fn items(&mut self, session: &str, kind: &str) -> Result<Vec<(String, String)>, Error>;

    /// Keeps `text` under a key, in place of what was there. `None` removes it.
    fn put_item(
        &mut self,
        session: &str,
        kind: &str,
        name: &str,
        text: Option<&str>,
    ) -> Result<(), Error>;
}

/// A stored session: what a store selects by, and a body that only the plane reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionRow {
    /// Its id.
    pub id: String,
    /// The id of the root of its tree, which for a root is its own.
    pub root: String,
    /// The id of its parent.
    pub parent: Option<String>,
    /// Its lane, or nothing.
    pub lane: String,
    /// Its wave, or nothing.
    pub wave: String,
    /// Whether it has ended.
    pub ended: bool,
    /// Whether it has calls in the inbox.
    pub asking: bool,
    /// When time alone may next change it, in milliseconds since 1970.
    pub due: Option<i64>,
    /// How many records it has.
    pub records: i64,
    /// The rest, as JSON.
    pub body: String,
}

/// Which sessions to read. Every condition that is given must hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct SessionQuery<'a> {
    /// Those in this lane.
    pub lane: Option<&'a str>,
    /// Those in this wave.
    pub wave: Option<&'a str>,
    /// The children of this session.
    pub parent: Option<&'a str>,
    /// Those that have not ended.
    pub unended: bool,
    /// Those with calls in the inbox.
    pub asking: bool,
    /// Those that are due at or before this time. These may come in any order.
    pub due_by: Option<i64>,
    /// No more than this many.
    pub limit: Option<usize>,
}
