//! One transaction: its locks, and the plane's rows.
//!
//! Locks are waited for in one order: the items of no session, the roots of trees by id, and last
//! the log. A transaction that holds a tree already only tries for the next. If that is busy, the
//! run becomes a rehearsal: it sends no write, and goes on only to learn which locks it needs. The
//! next run waits for them all at its start. So batches that cross don't deadlock.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use tokio_postgres::Row;

use super::connection::{Connection, Fault};
use super::statement::{self, Statement, escape, unescape};
use super::writes::Writes;
use crate::control::plane::{Error, RecordRow, SessionQuery, SessionRow, TransactionRows};
use crate::control::store::sql::Sql;

const READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// Each statement must see what was committed while the one before it waited for a lock.
const WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
const LOCK_SHARED_ITEMS: &str = "SELECT pg_advisory_xact_lock('items'::regclass::oid::bigint)";
const LOCK_TREES: &str = "SELECT FROM sessions WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE";
/// New trees can appear faster than rehearsals learn of them. After this many, a transaction waits
/// for each lock as it comes, and leaves any deadlock to PostgreSQL.
const REHEARSALS: usize = 3;

/// What the earlier runs of a transaction have learnt.
#[derive(Default)]
pub(super) struct Needs {
    trees: BTreeSet<String>,
    shared_items: bool,
    runs: usize,
}

pub(super) struct Transaction<'a> {
    connection: &'a mut Connection,
    may_write: bool,
    needs: &'a mut Needs,
    /// Goes with the first statement, to save a round trip.
    opening: Vec<Statement<'static>>,
    has_shared_items: bool,
    has_written: bool,
    is_rehearsal: bool,
    unsent: Writes,
    fault: Option<Fault>,
}

impl<'a> Transaction<'a> {
    pub fn new(connection: &'a mut Connection, may_write: bool, needs: &'a mut Needs) -> Self {
        needs.runs += 1;
        let mut opening = vec![Statement::new(if may_write { WRITE } else { READ })];
        opening.extend(needs.shared_items.then(|| Statement::new(LOCK_SHARED_ITEMS)));
        if !needs.trees.is_empty() {
            let roots = needs.trees.iter().map(|root| escape(root).into_owned());
            opening.push(Statement::new(LOCK_TREES).column(roots));
        }
        Self {
            connection,
            may_write,
            has_shared_items: needs.shared_items,
            needs,
            opening,
            has_written: false,
            is_rehearsal: false,
            unsent: Writes::default(),
            fault: None,
        }
    }

    /// Runs `work`, and commits if it succeeds. After a fault that isn't `Failed`, nothing was stored.
    pub fn run(
        mut self,
        work: &mut dyn FnMut(&mut dyn TransactionRows) -> Result<(), Error>,
    ) -> Result<Result<(), Error>, Fault> {
        let done = work(&mut self);
        let committed = match self.fault.take().or(self.is_rehearsal.then_some(Fault::Conflict)) {
            Some(fault) => Err(fault),
            None if done.is_ok() => self.commit(),
            None => Ok(false),
        };
        if !matches!(committed, Ok(true)) && self.opening.is_empty() {
            self.connection.roll_back();
        }
        committed.map(|_| done)
    }

    /// Says whether there was anything to commit. Locks alone are not worth a sync.
    fn commit(&mut self) -> Result<bool, Fault> {
        let writes = self.unsent.statements();
        if writes.is_empty() && !self.has_written {
            return Ok(false);
        }
        let mut statements: Vec<Statement<'_>> = mem::take(&mut self.opening);
        statements.extend(writes.into_iter().chain([Statement::new("COMMIT")]));
        // Up to here it is safe to start again, so all else that can fail does so first.
        self.connection.prepare(&statements)?;
        if !self.connection.is_open() {
            return Err(Fault::Lost("the database closed the connection".to_owned()));
        }
        match self.connection.send(&statements) {
            Err(Fault::Lost(why)) => Err(Fault::Failed(format!(
                "the connection was lost during a commit, which may or may not have been stored \
                 ({why})"
            ))),
            sent => sent.map(|_| true),
        }
    }

    /// Sends `writes` and then `reads`, and gives the rows of each of those.
    fn ask<'s, const N: usize>(
        &mut self,
        writes: Vec<Statement<'s>>,
        reads: [Statement<'s>; N],
    ) -> Result<[Vec<Row>; N], Error> {
        let mut statements: Vec<Statement<'s>> = mem::take(&mut self.opening);
        if !self.is_rehearsal {
            self.has_written |= !writes.is_empty();
            statements.extend(writes);
        }
        let skipped = statements.len();
        statements.extend(reads);
        let sent = self.connection.send(&statements);
        let mut answers = sent.map_err(|fault| self.fail(fault))?.into_iter().skip(skipped);
        Ok(std::array::from_fn(|_| answers.next().unwrap_or_default()))
    }

    fn fail(&mut self, fault: Fault) -> Error {
        self.fault.get_or_insert(fault).clone().into()
    }

    /// Reads rows, after the `writes` that could change which there are.
    fn all<T>(
        &mut self,
        writes: &Writes,
        sql: Sql<'_>,
        read: fn(&Row) -> Result<T, tokio_postgres::Error>,
    ) -> Result<Vec<T>, Error> {
        let [rows] = self.ask(writes.statements(), [sql.into()])?;
        decode(&rows, read)
    }

    /// Reads sessions, and in a transaction that may write, locks their trees first.
    fn locked(&mut self, writes: &Writes, sql: Sql<'_>) -> Result<Vec<SessionRow>, Error> {
        if !self.may_write {
            return self.all(writes, sql, statement::session);
        }
        let waits =
            (self.needs.trees.is_empty() && !self.has_written) || self.needs.runs > REHEARSALS;
        let lock = lock_roots(&sql, waits);
        let [roots, rows] = self.ask(writes.statements(), [lock.into(), sql.into()])?;
        let root = |row: &Row| Ok((unescape(row.try_get(0)?), row.try_get::<_, bool>(1)?));
        let roots = BTreeMap::from_iter(decode(&roots, root)?);
        self.is_rehearsal |= !waits && roots.values().any(|is_held| !is_held);
        let mut sessions = decode(&rows, statement::session)?;
        // One of another tree came to match after the locks were taken, and so after this read.
        sessions.retain(|session| roots.contains_key(&session.root));
        self.needs.trees.extend(roots.into_keys());
        Ok(sessions)
    }
}

/// Locks the roots of the sessions that `sql` selects, and gives each with whether it is now held.
fn lock_roots<'a>(sql: &Sql<'a>, waits: bool) -> Sql<'a> {
    let text = format!(
        "WITH wanted AS (SELECT DISTINCT root FROM ({}) AS selected), held AS (
            SELECT id FROM sessions WHERE id = ANY (ARRAY(SELECT root FROM wanted))
            ORDER BY id FOR NO KEY UPDATE {}
        )
        SELECT root, bool_or(is_held) FROM (
            SELECT root, false FROM wanted UNION ALL SELECT id, true FROM held
        ) AS roots (root, is_held) GROUP BY root",
        sql.text,
        if waits { "" } else { "SKIP LOCKED" }
    );
    Sql { text, values: sql.values.clone() }
}

fn decode<T>(
    rows: &[Row],
    read: impl Fn(&Row) -> Result<T, tokio_postgres::Error>,
) -> Result<Vec<T>, Error> {
    rows.iter().map(|row| read(row).map_err(|why| Fault::from(why).into())).collect()
}

impl TransactionRows for Transaction<'_> {
    fn session(&mut self, id: &str) -> Result<Option<SessionRow>, Error> {
        match self.unsent.session(id) {
            Some(row) => Ok(Some(row.clone())),
            None => Ok(self.locked(&Writes::default(), Sql::session(id))?.pop()),
        }
    }

    fn sessions(&mut self, query: &SessionQuery<'_>) -> Result<Vec<SessionRow>, Error> {
        let writes = self.unsent.take_sessions();
        self.locked(&writes, Sql::sessions(query))
    }

    fn insert_session(&mut self, row: &SessionRow) -> Result<(), Error> {
        self.unsent.insert(row);
        Ok(())
    }

    fn update_sessions(&mut self, rows: &[SessionRow]) -> Result<(), Error> {
        rows.iter().for_each(|row| self.unsent.update(row));
        Ok(())
    }

    fn append(&mut self, entries: &[RecordRow]) -> Result<(), Error> {
        self.unsent.entries.extend_from_slice(entries);
        Ok(())
    }

    fn entries(
        &mut self,
        session: Option<&str>,
        after: i64,
        limit: usize,
    ) -> Result<Vec<RecordRow>, Error> {
        let writes = mem::take(&mut self.unsent);
        self.all(&writes, Sql::entries(session, after, limit), statement::entry)
    }

    fn last_cursor(&mut self) -> Result<i64, Error> {
        let writes = mem::take(&mut self.unsent);
        Ok(self.all(&writes, Sql::last_cursor(), |row| row.try_get(0))?.pop().unwrap_or_default())
    }

    fn erase(&mut self, session: &str) -> Result<(), Error> {
        for entry in self.unsent.entries.iter_mut().filter(|entry| entry.session == session) {
            entry.payload = None;
        }
        self.ask(vec![Sql::erase(session).into()], []).map(drop)
    }

    fn item(&mut self, session: &str, kind: &str, name: &str) -> Result<Option<String>, Error> {
        if let Some(text) = self.unsent.items.get(&[session, kind, name].map(str::to_owned)) {
            return Ok(text.clone());
        }
        let sql = Sql::item(session, kind, name);
        Ok(self.all(&Writes::default(), sql, statement::item)?.pop().map(|(_, text)| text))
    }

    fn items(&mut self, session: &str, kind: &str) -> Result<Vec<(String, String)>, Error> {
        let writes = self.unsent.take_items();
        self.all(&writes, Sql::items(session, kind), statement::item)
    }

    fn put_item(
        &mut self,
        session: &str,
        kind: &str,
        name: &str,
        text: Option<&str>,
    ) -> Result<(), Error> {
        // No tree guards these. They are often read and seldom written, so only a writer locks.
        if session.is_empty() && !self.has_shared_items {
            (self.needs.shared_items, self.is_rehearsal) = (true, true);
        }
        self.unsent.items.insert([session, kind, name].map(str::to_owned), text.map(str::to_owned));
        Ok(())
    }
}
