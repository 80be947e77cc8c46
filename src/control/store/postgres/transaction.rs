//! One attempt at a PostgreSQL transaction: its locks, its reads and its commit.
//!
//! # Locks
//!
//! A writer locks a whole tree of sessions by locking the row of its root. The *shared items*,
//! which belong to no session, have one advisory lock. To avoid deadlocks, locks are waited for in
//! one order: the shared items, then the roots by id, and last the counter of the log.
//!
//! A transaction learns which trees it needs only as it reads them, which may be in any order. So
//! one that holds a tree already does not wait for the next, but only tries it. If that tree is
//! busy, the attempt becomes a *discovery run*: it sends no more writes and will be rolled back,
//! but it goes on, to learn all the locks that it needs. The next attempt takes those at its start,
//! in the right order.
//!
//! For example, one batch reports usage to `a` and then `b`, and another to `b` and then `a`. Each
//! gets its first lock and finds its second busy. Both roll back, and both then wait for `a` first.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use tokio_postgres::Row;

use super::connection::Connection;
use super::error::PostgresError;
use super::statement::{Statement, escape, read_item, read_record, read_session, read_text};
use super::writes::{ItemKey, WriteBuffer};
use crate::control::plane::{Error, RecordRow, SessionQuery, SessionRow, TransactionRows};
use crate::control::store::sql::Sql;

const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// A writer's statement must see what was committed while the one before it waited for a lock.
const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
const LOCK_SHARED_ITEMS: &str = "SELECT pg_advisory_xact_lock('items'::regclass::oid::bigint)";
const LOCK_TREES: &str = "SELECT FROM sessions WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE";

/// New trees can appear faster than discovery runs learn of them. After this many attempts, a
/// transaction waits for each lock as it comes, and leaves any deadlock for PostgreSQL to break.
const MAX_DISCOVERY_RUNS: usize = 3;

/// The locks that the attempts at one transaction have so far been found to need.
#[derive(Default)]
pub(super) struct LockPlan {
    /// The ids of the roots of the trees.
    roots: BTreeSet<String>,
    needs_shared_items: bool,
    /// How many attempts have begun, including the current one.
    attempts: usize,
}

/// One attempt at a transaction.
pub(super) struct PostgresTransaction<'a> {
    connection: &'a mut Connection,
    may_write: bool,
    locks: &'a mut LockPlan,
    /// `BEGIN` and the planned locks, until they are sent. They travel with the first statement,
    /// to save a round trip.
    unsent_opening: Vec<Statement<'static>>,
    unsent_writes: WriteBuffer,
    /// Whether this attempt locks the shared items at its start.
    locks_shared_items: bool,
    has_sent_writes: bool,
    is_discovery_run: bool,
    /// The first failure of the database. The work sees only an [`Error`], so the cause is kept
    /// here for the pool to decide whether to retry.
    failure: Option<PostgresError>,
}

/// What to do about a lock that another transaction holds.
#[derive(Clone, Copy, PartialEq)]
enum WhenLocked {
    Wait,
    Skip,
}

impl<'a> PostgresTransaction<'a> {
    pub fn new(connection: &'a mut Connection, may_write: bool, locks: &'a mut LockPlan) -> Self {
        locks.attempts += 1;

        let mut opening = vec![Statement::new(if may_write { BEGIN_WRITE } else { BEGIN_READ })];
        if locks.needs_shared_items {
            opening.push(Statement::new(LOCK_SHARED_ITEMS));
        }
        if !locks.roots.is_empty() {
            let roots = locks.roots.iter().map(|root| escape(root).into_owned());
            opening.push(Statement::new(LOCK_TREES).bind_array(roots));
        }

        Self {
            connection,
            may_write,
            locks_shared_items: locks.needs_shared_items,
            locks,
            unsent_opening: opening,
            unsent_writes: WriteBuffer::default(),
            has_sent_writes: false,
            is_discovery_run: false,
            failure: None,
        }
    }

    /// Runs `work`, and commits if it succeeds. The outer error is the database's, after which the
    /// pool may make another attempt. The inner result is that of `work` itself.
    pub fn run(
        mut self,
        work: &mut dyn FnMut(&mut dyn TransactionRows) -> Result<(), Error>,
    ) -> Result<Result<(), Error>, PostgresError> {
        let work_result = work(&mut self);

        if let Some(failure) = self.failure.take() {
            self.roll_back();
            return Err(failure);
        }
        if self.is_discovery_run {
            self.roll_back();
            return Err(PostgresError::Conflict);
        }

        // A transaction that only took locks is rolled back too, since a commit costs a sync.
        let has_writes = self.has_sent_writes || !self.unsent_writes.is_empty();
        if work_result.is_err() || !has_writes {
            self.roll_back();
            return Ok(work_result);
        }

        self.commit().inspect_err(|_| self.roll_back())?;
        Ok(work_result)
    }

    /// Sends the buffered writes and `COMMIT`.
    fn commit(&mut self) -> Result<(), PostgresError> {
        let mut statements: Vec<Statement<'_>> = mem::take(&mut self.unsent_opening);
        statements.extend(self.unsent_writes.statements());
        statements.push(Statement::new("COMMIT"));

        // Until `COMMIT` is sent it is safe to start again, so whatever else can fail comes first.
        self.connection.prepare(&statements)?;
        if !self.connection.is_open() {
            return Err(PostgresError::Closed);
        }

        self.connection.run_pipelined(&statements).map_err(PostgresError::during_commit)?;
        Ok(())
    }

    fn roll_back(&self) {
        let has_begun = self.unsent_opening.is_empty();
        if has_begun {
            self.connection.roll_back();
        }
    }

    /// Sends `writes` and then `reads` in one round trip, and gives the rows of each read.
    fn send<'s, const N: usize>(
        &mut self,
        writes: Vec<Statement<'s>>,
        reads: [Statement<'s>; N],
    ) -> Result<[Vec<Row>; N], Error> {
        let mut statements: Vec<Statement<'s>> = mem::take(&mut self.unsent_opening);
        if !self.is_discovery_run {
            self.has_sent_writes |= !writes.is_empty();
            statements.extend(writes);
        }
        let first_read = statements.len();
        statements.extend(reads);

        match self.connection.run_pipelined(&statements) {
            Ok(results) => {
                let mut read_results = results.into_iter().skip(first_read);
                Ok(std::array::from_fn(|_| read_results.next().unwrap_or_default()))
            }
            Err(error) => Err(self.failure.get_or_insert(error).clone().into()),
        }
    }

    /// Runs a query, after sending the `writes` that could change its result.
    fn query<T>(
        &mut self,
        writes: &WriteBuffer,
        sql: Sql<'_>,
        read_row: fn(&Row) -> Result<T, tokio_postgres::Error>,
    ) -> Result<Vec<T>, Error> {
        let [rows] = self.send(writes.statements(), [sql.into()])?;
        read_rows(&rows, read_row)
    }

    /// Reads sessions, after sending `writes`. A writer locks their trees first.
    fn query_sessions(
        &mut self,
        writes: &WriteBuffer,
        sql: Sql<'_>,
    ) -> Result<Vec<SessionRow>, Error> {
        if !self.may_write {
            return self.query(writes, sql, read_session);
        }

        // Waiting can't break the order of locks while no tree is held and nothing is written.
        let may_wait = self.locks.roots.is_empty() && !self.has_sent_writes;
        let when_locked = if may_wait || self.locks.attempts > MAX_DISCOVERY_RUNS {
            WhenLocked::Wait
        } else {
            WhenLocked::Skip
        };
        let lock = lock_roots_of(&sql, when_locked);
        let [root_rows, session_rows] =
            self.send(writes.statements(), [lock.into(), sql.into()])?;

        let read_root = |row: &Row| Ok((read_text(row, 0)?, row.try_get::<_, bool>(1)?));
        let is_held_by_root = BTreeMap::from_iter(read_rows(&root_rows, read_root)?);
        if when_locked == WhenLocked::Skip && is_held_by_root.values().any(|is_held| !is_held) {
            self.is_discovery_run = true;
        }

        // A session of another tree may have come to match between the two statements. Its tree is
        // not locked, so it is left out, as if it had changed just after this transaction.
        let mut sessions = read_rows(&session_rows, read_session)?;
        sessions.retain(|session| is_held_by_root.contains_key(&session.root));
        self.locks.roots.extend(is_held_by_root.into_keys());
        Ok(sessions)
    }
}

/// A statement that locks the roots of the sessions that `selection` selects. It gives one row for
/// each root: its id, and whether this transaction now holds its lock.
fn lock_roots_of<'a>(selection: &Sql<'a>, when_locked: WhenLocked) -> Sql<'a> {
    let skip_clause = match when_locked {
        WhenLocked::Wait => "",
        WhenLocked::Skip => "SKIP LOCKED",
    };
    let text = format!(
        "WITH wanted AS (SELECT DISTINCT root FROM ({}) AS selected), held AS (
            SELECT id FROM sessions WHERE id = ANY (ARRAY(SELECT root FROM wanted))
            ORDER BY id FOR NO KEY UPDATE {skip_clause}
        )
        SELECT root, bool_or(is_held) FROM (
            SELECT root, false FROM wanted UNION ALL SELECT id, true FROM held
        ) AS roots (root, is_held) GROUP BY root",
        selection.text,
    );
    Sql { text, values: selection.values.clone() }
}

fn read_rows<T>(
    rows: &[Row],
    read_row: impl Fn(&Row) -> Result<T, tokio_postgres::Error>,
) -> Result<Vec<T>, Error> {
    let values: Result<Vec<T>, _> = rows.iter().map(read_row).collect();
    values.map_err(|cause| PostgresError::UnreadableRow(Arc::new(cause)).into())
}

/// Reads must see the transaction's own writes. A read by key looks in the buffer first. Any other
/// read first sends the buffered writes that could change its result.
impl TransactionRows for PostgresTransaction<'_> {
    fn session(&mut self, id: &str) -> Result<Option<SessionRow>, Error> {
        match self.unsent_writes.session(id) {
            Some(row) => Ok(Some(row.clone())),
            None => Ok(self.query_sessions(&WriteBuffer::default(), Sql::session(id))?.pop()),
        }
    }

    fn sessions(&mut self, query: &SessionQuery<'_>) -> Result<Vec<SessionRow>, Error> {
        let writes = self.unsent_writes.take_sessions();
        self.query_sessions(&writes, Sql::sessions(query))
    }

    fn insert_session(&mut self, row: &SessionRow) -> Result<(), Error> {
        self.unsent_writes.insert_session(row);
        Ok(())
    }

    fn update_sessions(&mut self, rows: &[SessionRow]) -> Result<(), Error> {
        for row in rows {
            self.unsent_writes.update_session(row);
        }
        Ok(())
    }

    fn append(&mut self, records: &[RecordRow]) -> Result<(), Error> {
        self.unsent_writes.records.extend_from_slice(records);
        Ok(())
    }

    fn records(
        &mut self,
        session: Option<&str>,
        after: i64,
        limit: usize,
    ) -> Result<Vec<RecordRow>, Error> {
        let writes = mem::take(&mut self.unsent_writes);
        self.query(&writes, Sql::records(session, after, limit), read_record)
    }

    fn last_cursor(&mut self) -> Result<i64, Error> {
        let writes = mem::take(&mut self.unsent_writes);
        let mut cursors = self.query(&writes, Sql::last_cursor(), |row| row.try_get(0))?;
        Ok(cursors.pop().unwrap_or_default())
    }

    fn erase_payloads(&mut self, session: &str) -> Result<(), Error> {
        for record in &mut self.unsent_writes.records {
            if record.session == session {
                record.payload = None;
            }
        }
        self.send(vec![Sql::erase_payloads(session).into()], [])?;
        Ok(())
    }

    fn item(&mut self, session: &str, kind: &str, name: &str) -> Result<Option<String>, Error> {
        if let Some(text) = self.unsent_writes.items.get(&ItemKey::new(session, kind, name)) {
            return Ok(text.clone());
        }
        let sql = Sql::item(session, kind, name);
        let mut items = self.query(&WriteBuffer::default(), sql, read_item)?;
        Ok(items.pop().map(|(_name, text)| text))
    }

    fn items(&mut self, session: &str, kind: &str) -> Result<Vec<(String, String)>, Error> {
        let writes = self.unsent_writes.take_items();
        self.query(&writes, Sql::items(session, kind), read_item)
    }

    fn put_item(
        &mut self,
        session: &str,
        kind: &str,
        name: &str,
        text: Option<&str>,
    ) -> Result<(), Error> {
        // Shared items are often read and seldom written, so only a transaction that writes one
        // locks them. That lock comes first in the order, so the transaction has to start again.
        let is_shared = session.is_empty();
        if is_shared && !self.locks_shared_items {
            self.locks.needs_shared_items = true;
            self.is_discovery_run = true;
        }

        let key = ItemKey::new(session, kind, name);
        self.unsent_writes.items.insert(key, text.map(str::to_owned));
        Ok(())
    }
}
