//! One connection, for callers who block. A thread of its own does all sockets' work, so that any
//! thread may call, and every exchange has a deadline.

use std::error::Error as _;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{io, iter};

use rustc_hash::FxHashMap;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::broadcast::{self, Receiver};
use tokio::task::AbortHandle;
use tokio::task::coop::unconstrained;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::{AsyncMessage, Client, Row};

use super::address::Address;
use super::statement::Statement;

/// How long the database has to answer.
pub(super) const ANSWER: Duration = Duration::from_secs(30);
/// A waiter that falls further behind than this many notifications looks for itself.
const BACKLOG: usize = 1_024;

/// A process that freezes in a transaction loses its locks before others give up on them. Plans
/// are kept, and one made while a table was small would go on scanning it. And an answer promises
/// that its record is on the disk, whatever the database's habit.
const SETTINGS: &str = "
    SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '20s';
    SET statement_timeout = '25s'; SET enable_seqscan = off; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build()
});

pub(super) struct Connection {
    client: Client,
    driver: AbortHandle,
    prepared: FxHashMap<String, tokio_postgres::Statement>,
    notifications: Receiver<String>,
}

/// Why a transaction did not go through.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Fault {
    /// It met another, and nothing of it was stored.
    #[error("other transactions kept getting in the way")]
    Conflict,
    /// The database can't be reached just now.
    #[error("{0}")]
    Lost(String),
    /// Trying again would not help, or would not be safe.
    #[error("{0}")]
    Failed(String),
}

impl Connection {
    pub fn open(address: &Address) -> Result<Self, Fault> {
        Self::start(address, "", 1)
    }

    /// A connection that hears what is sent to `channel`.
    pub fn listen(address: &Address, channel: &str) -> Result<Self, Fault> {
        Self::start(address, &format!("LISTEN \"{channel}\""), BACKLOG)
    }

    fn start(address: &Address, script: &str, backlog: usize) -> Result<Self, Fault> {
        let runtime = RUNTIME.as_ref().map_err(|why| Fault::Failed(why.to_string()))?;
        let (config, tls) = (address.config.clone(), address.tls.clone());
        // The library's own timeout leaves out the handshake.
        let each = config.get_connect_timeout().copied().unwrap_or(ANSWER).min(ANSWER);
        let patience = each * (config.get_hosts().len() as u32 + 1);
        let mut connecting = runtime.spawn(async move { config.connect(tls).await });
        let connected = block_until(Instant::now() + patience, &mut connecting);
        connecting.abort();
        let (client, mut socket) = connected.and_then(Result::ok).ok_or_else(silence)??;
        let (sender, notifications) = broadcast::channel(backlog);
        let driver = runtime.spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    let _ = sender.send(notification.payload().to_owned());
                }
            }
        });
        let (driver, prepared) = (driver.abort_handle(), FxHashMap::default());
        let connection = Self { client, driver, prepared, notifications };
        let schema = &address.schema;
        connection.script(&format!("SET search_path = \"{schema}\"; {SETTINGS}; {script}"))?;
        Ok(connection)
    }

    pub fn is_open(&self) -> bool {
        !self.client.is_closed()
    }

    /// The payloads that it hears from now until it is closed.
    pub fn notifications(&self) -> Receiver<String> {
        self.notifications.resubscribe()
    }

    /// Runs statements that take no values and give no rows.
    pub fn script(&self, text: &str) -> Result<(), Fault> {
        self.exchange(self.client.batch_execute(text))
    }

    /// Ends the transaction without waiting for the answer, which could change nothing.
    pub fn roll_back(&self) {
        block_until(Instant::now(), self.client.batch_execute("ROLLBACK"));
    }

    pub fn query(&mut self, statement: Statement<'_>) -> Result<Vec<Row>, Fault> {
        Ok(self.send(&[statement])?.pop().unwrap_or_default())
    }

    /// Makes statements ready for [`Connection::send`], and runs none.
    pub fn prepare(&mut self, statements: &[Statement<'_>]) -> Result<(), Fault> {
        for Statement { text, .. } in statements {
            if !self.prepared.contains_key(&**text) {
                let prepared = self.exchange(self.client.prepare(text))?;
                self.prepared.insert(text.to_string(), prepared);
            }
        }
        Ok(())
    }

    /// Runs statements in order, in one round trip, and gives the rows of each.
    pub fn send(&mut self, statements: &[Statement<'_>]) -> Result<Vec<Vec<Row>>, Fault> {
        self.prepare(statements)?;
        let mut queries = Vec::with_capacity(statements.len());
        for Statement { text, values } in statements {
            let (client, prepared) = (&self.client, &self.prepared[&**text]);
            let values: Vec<_> = values.iter().map(|value| &**value).collect();
            let mut query = Box::pin(async move { client.query(prepared, &values).await });
            // The first poll sends it. After one that can't be sent, no COMMIT may follow.
            let early = block_until(Instant::now(), &mut query).transpose()?;
            queries.push((early, query));
        }
        let answer =
            |(early, query): (Option<_>, _)| early.map_or_else(|| self.exchange(query), Ok);
        queries.into_iter().map(answer).collect()
    }

    fn exchange<T>(
        &self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Fault> {
        let answer = block_until(Instant::now() + ANSWER, request).ok_or_else(|| {
            self.driver.abort();
            silence()
        });
        Ok(answer??)
    }
}

fn silence() -> Fault {
    Fault::Lost("the database did not answer in time".to_owned())
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        const CONFLICTS: [SqlState; 3] = [
            SqlState::T_R_DEADLOCK_DETECTED,
            SqlState::T_R_SERIALIZATION_FAILURE,
            SqlState::UNIQUE_VIOLATION,
        ];
        match error.as_db_error() {
            Some(refusal) if CONFLICTS.contains(refusal.code()) => Self::Conflict,
            Some(refusal) if refusal.parsed_severity() == Some(Severity::Error) => {
                Self::Failed(refusal.message().to_owned())
            }
            Some(refusal) => Self::Lost(refusal.message().to_owned()),
            None => Self::Lost(describe(&error)),
        }
    }
}

/// An error with its causes.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    let causes = iter::successors(error.source(), |&cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}

/// Polls `future` on this thread, at least once, until it is ready or `deadline` has passed.
pub(super) fn block_until<F: Future>(deadline: Instant, future: F) -> Option<F::Output> {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    // On one of tokio's own threads, a future could be told to yield to a scheduler that is blocked.
    let mut future = pin!(unconstrained(future));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        let left = deadline.checked_duration_since(Instant::now());
        thread::park_timeout(left.filter(|left| !left.is_zero())?);
    }
}
