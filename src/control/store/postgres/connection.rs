//! One connection to PostgreSQL, for callers that block.
//!
//! The driver, tokio-postgres, is asynchronous. One background thread does the work of all its
//! sockets, so any thread may call, inside or outside a tokio runtime. Every wait has a deadline.

use std::future::poll_fn;
use std::io;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::broadcast::{self, Receiver};
use tokio::task::AbortHandle;
use tokio_postgres::{AsyncMessage, Client, Row};

use super::address::DatabaseAddress;
use super::blocking::{block_until, poll_once};
use super::error::PostgresError;
use super::statement::Statement;

/// How long the database has to answer.
pub(super) const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);

/// A waiter that falls further behind than this many notifications wakes, and reads the store.
const MAX_QUEUED_NOTIFICATIONS: usize = 1_024;

/// The settings of every connection.
///
/// - The timeouts rise in this order, so that a process which freezes inside a transaction loses
///   its locks before the others give up waiting for them.
/// - Sequential scans are off because query plans are cached, and a plan that was made while a
///   table was small would go on scanning it.
/// - Commits are synchronous whatever the database's default, because a reply promises that its
///   record is on the disk.
const SESSION_SETTINGS: &str = "
    SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '20s';
    SET statement_timeout = '25s'; SET enable_seqscan = off; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

/// The background thread that all connections of this process share.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build()
});

/// An open connection, whose search path is the store's schema.
pub(super) struct Connection {
    client: Client,
    /// The background task that owns the socket. Aborting it closes the connection.
    socket_task: AbortHandle,
    /// The statements that the database has prepared on this connection, by their text.
    prepared: FxHashMap<String, tokio_postgres::Statement>,
    notifications: Receiver<String>,
}

impl Connection {
    /// Opens a connection for transactions.
    pub fn open(address: &DatabaseAddress) -> Result<Self, PostgresError> {
        Self::connect(address, "", 1)
    }

    /// Opens a connection that receives the notifications that are sent to `channel`.
    pub fn listen(address: &DatabaseAddress, channel: &str) -> Result<Self, PostgresError> {
        Self::connect(address, &format!("LISTEN \"{channel}\""), MAX_QUEUED_NOTIFICATIONS)
    }

    fn connect(
        address: &DatabaseAddress,
        setup_script: &str,
        notification_capacity: usize,
    ) -> Result<Self, PostgresError> {
        let runtime = RUNTIME.as_ref().map_err(PostgresError::NoRuntime)?;

        let config = address.config.clone();
        let tls = address.tls.clone();
        let mut connecting = runtime.spawn(async move { config.connect(tls).await });
        let attempt = block_until(Instant::now() + connect_timeout(address), &mut connecting);
        connecting.abort();
        let Some(Ok(connected)) = attempt else {
            return Err(PostgresError::Timeout);
        };
        let (client, mut socket) = connected?;

        let (notifier, notifications) = broadcast::channel(notification_capacity);
        let socket_task = runtime.spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    let _ = notifier.send(notification.payload().to_owned());
                }
            }
        });

        let connection = Self {
            client,
            socket_task: socket_task.abort_handle(),
            prepared: FxHashMap::default(),
            notifications,
        };
        let schema = &address.schema;
        connection.run_script(&format!(
            "SET search_path = \"{schema}\"; {SESSION_SETTINGS}; {setup_script}"
        ))?;
        Ok(connection)
    }

    pub fn is_open(&self) -> bool {
        !self.client.is_closed()
    }

    /// The payloads of the notifications that arrive from now until the connection is closed.
    pub fn notifications(&self) -> Receiver<String> {
        self.notifications.resubscribe()
    }

    /// Runs statements that take no values and whose rows are not needed.
    pub fn run_script(&self, script: &str) -> Result<(), PostgresError> {
        self.await_response(self.client.batch_execute(script))
    }

    /// Sends `ROLLBACK` without waiting for the answer, which could change nothing.
    pub fn roll_back(&self) {
        poll_once(self.client.batch_execute("ROLLBACK"));
    }

    /// Runs one statement, and gives its rows.
    pub fn query(&mut self, statement: Statement<'_>) -> Result<Vec<Row>, PostgresError> {
        Ok(self.run_pipelined(&[statement])?.pop().unwrap_or_default())
    }

    /// Has the database prepare those of the statements that it has not seen, and runs none.
    pub fn prepare(&mut self, statements: &[Statement<'_>]) -> Result<(), PostgresError> {
        for statement in statements {
            let text = statement.text.as_ref();
            if !self.prepared.contains_key(text) {
                let prepared = self.await_response(self.client.prepare(text))?;
                self.prepared.insert(text.to_owned(), prepared);
            }
        }
        Ok(())
    }

    /// Runs statements in order, in one round trip, and gives the rows of each.
    pub fn run_pipelined(
        &mut self,
        statements: &[Statement<'_>],
    ) -> Result<Vec<Vec<Row>>, PostgresError> {
        self.prepare(statements)?;

        // The driver sends a query when its future is first polled. If one can't be sent, this
        // returns at once, because a `COMMIT` must not follow a statement that was left out.
        let mut in_flight = Vec::with_capacity(statements.len());
        for statement in statements {
            let client = &self.client;
            let prepared = &self.prepared[statement.text.as_ref()];
            let values: Vec<_> = statement.values.iter().map(|value| &**value).collect();
            let mut query = Box::pin(async move { client.query(prepared, &values).await });
            let early_rows = poll_once(&mut query).transpose()?;
            in_flight.push((early_rows, query));
        }

        let results = in_flight.into_iter().map(|(early_rows, query)| match early_rows {
            Some(rows) => Ok(rows),
            None => self.await_response(query),
        });
        results.collect()
    }

    /// Waits for the answer to a request, and closes the connection if none comes in time.
    fn await_response<T>(
        &self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, PostgresError> {
        match block_until(Instant::now() + RESPONSE_TIMEOUT, request) {
            Some(response) => Ok(response?),
            None => {
                self.socket_task.abort();
                Err(PostgresError::Timeout)
            }
        }
    }
}

/// How long connecting may take in all. The driver's own timeout applies to each host in turn and
/// leaves out the handshake, so this allows one more period for that.
fn connect_timeout(address: &DatabaseAddress) -> Duration {
    let per_host = address.config.get_connect_timeout().copied().unwrap_or(RESPONSE_TIMEOUT);
    let host_count = address.config.get_hosts().len() as u32;
    per_host.min(RESPONSE_TIMEOUT) * (host_count + 1)
}
