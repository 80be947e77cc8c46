//! The console's background threads, which talk to the store or the server.
//!
//! There are three. One polls the list of sessions. One polls the *activity*, meaning the inbox and
//! the log. One runs jobs on demand, such as sending an op. Each has its own connection, so that an
//! op never waits for a long list to be read. All of them report to the main thread on one channel.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SendError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::list::ListRow;
use super::rows::{call_row, record_cells, session_row};
use super::shortcuts::OpShortcuts;
use super::text::Cells;
use crate::base::diagnostic::printable;
use crate::cli::live::ConnectionArgs;
use crate::cli::output::{CliError, pluralize};
use crate::control::service::{
    ApprovalRequest, LogFilter, LogPage, Op, OpStatus, Selector, SendResponse, Service,
    SessionStatus,
};
use crate::host::hook::is_dormant;

/// How many of the latest records the console keeps.
pub(super) const MAX_LOG_ROWS: usize = 500;

/// To limit the load on the store, a poller pauses for this many times as long as its read took.
const PAUSE_FACTOR: u32 = 3;
const MIN_PAUSE: Duration = Duration::from_millis(300);
const MAX_PAUSE: Duration = Duration::from_secs(3);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(900);

/// The main thread's handle on the worker threads.
pub(super) struct Workers {
    updates: Receiver<WorkerUpdate>,
    jobs: Sender<WorkerJob>,
    last_send_id: SendId,
    /// How many ops have been queued whose results the main thread hasn't taken yet.
    pending_sends: usize,
}

/// How to reach the sessions, and which of them to show.
pub(super) struct WorkerConfig {
    pub connection: ConnectionArgs,
    /// The role to send ops in.
    pub role: Option<String>,
    pub selector: Selector,
    /// Whether to list sessions that have ended, and those whose agent program has exited.
    pub include_ended: bool,
}

/// A message from a worker to the main thread.
pub(super) enum WorkerUpdate {
    /// The whole list of sessions, from a read that began at `started_at`.
    Sessions { rows: Vec<ListRow<SessionStatus>>, started_at: Instant },
    /// One session, as read after an op whose response arrived at `changed_at`.
    SessionChanged { row: Box<ListRow<SessionStatus>>, changed_at: Instant },
    /// The whole inbox, and the records that are new since the last update.
    Activity {
        inbox: Vec<ListRow<ApprovalRequest>>,
        new_records: Vec<Cells>,
        /// Whether the records replace the earlier ones, because they may not follow on from them.
        restarts_log: bool,
    },
    /// A poller couldn't read. It will try again.
    PollFailed { poller: Poller, error: CliError },
    /// The result of [`Workers::request_policy`].
    Policy { digest: String, result: Result<OpShortcuts, CliError> },
    /// The result of [`Workers::send_op`].
    SendFinished(SendResult),
}

/// One of the two threads that poll.
#[derive(Clone, Copy)]
pub(super) enum Poller {
    Sessions,
    Activity,
}

/// Identifies one op that the console sent, so that its result can be matched with its form.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SendId(u64);

/// The result of sending an op.
pub(super) struct SendResult {
    pub id: SendId,
    pub passed: bool,
    /// A line for the user, such as `build-7: hold accepted`. It is safe to print.
    pub message: String,
}

/// A request from the main thread to the thread that runs jobs.
enum WorkerJob {
    LoadPolicy { session: String, digest: String },
    SendOp { id: SendId, session: String, op: Op },
}

impl Workers {
    pub fn start(config: WorkerConfig) -> Self {
        let config = Arc::new(config);
        let (update_sender, update_receiver) = channel();
        let (job_sender, job_receiver) = channel();
        let new_worker = || Worker {
            config: Arc::clone(&config),
            service: None,
            updates: update_sender.clone(),
        };

        let sessions_worker = new_worker();
        thread::spawn(move || sessions_worker.poll(Poller::Sessions, read_sessions));

        let activity_worker = new_worker();
        thread::spawn(move || {
            let mut reader = ActivityReader::default();
            activity_worker.poll(Poller::Activity, |service, config| reader.read(service, config))
        });

        let jobs_worker = new_worker();
        thread::spawn(move || jobs_worker.run_jobs(job_receiver));

        Self {
            updates: update_receiver,
            jobs: job_sender,
            last_send_id: SendId(0),
            pending_sends: 0,
        }
    }

    /// Returns the updates that have arrived, without waiting for more.
    pub fn take_updates(&mut self) -> Vec<WorkerUpdate> {
        let updates: Vec<WorkerUpdate> = self.updates.try_iter().collect();
        for update in &updates {
            if let WorkerUpdate::SendFinished(_) = update {
                self.pending_sends -= 1;
            }
        }
        updates
    }

    /// Starts to load the policy of a session.
    pub fn request_policy(&self, status: &SessionStatus) {
        let session = status.session.clone();
        let digest = status.policy.clone();
        self.queue(WorkerJob::LoadPolicy { session, digest });
    }

    /// Starts to send an op, and returns the id that its [`SendResult`] will have.
    pub fn send_op(&mut self, session: &str, op: Op) -> SendId {
        self.last_send_id.0 += 1;
        self.pending_sends += 1;
        self.queue(WorkerJob::SendOp { id: self.last_send_id, session: session.to_owned(), op });
        self.last_send_id
    }

    /// Yields the result of each op that is still on its way, and blocks until each arrives.
    pub fn wait_for_pending_sends(&self) -> impl Iterator<Item = SendResult> {
        let results = self.updates.iter().filter_map(|update| match update {
            WorkerUpdate::SendFinished(result) => Some(result),
            _ => None,
        });
        results.take(self.pending_sends)
    }

    fn queue(&self, job: WorkerJob) {
        // This can't fail, because the thread that runs jobs lives as long as `self` does.
        let _ = self.jobs.send(job);
    }
}

/// The state of one worker thread.
struct Worker {
    config: Arc<WorkerConfig>,
    /// The connection, which is opened when it is first needed and dropped after any error.
    service: Option<Service>,
    updates: Sender<WorkerUpdate>,
}

/// The main thread has stopped listening, so the worker should exit.
struct ConsoleClosed;

impl Worker {
    /// Calls `read` again and again, and sends each result to the main thread.
    fn poll(
        mut self,
        poller: Poller,
        mut read: impl FnMut(&Service, &WorkerConfig) -> Result<WorkerUpdate, CliError>,
    ) -> Result<(), ConsoleClosed> {
        loop {
            let started_at = Instant::now();
            let pause = match self.with_service(&mut read) {
                Ok(update) => {
                    self.report(update)?;
                    (PAUSE_FACTOR * started_at.elapsed()).clamp(MIN_PAUSE, MAX_PAUSE)
                }
                Err(error) => {
                    self.report(WorkerUpdate::PollFailed { poller, error })?;
                    PAUSE_AFTER_ERROR
                }
            };
            thread::sleep(pause);
        }
    }

    fn run_jobs(mut self, jobs: Receiver<WorkerJob>) -> Result<(), ConsoleClosed> {
        for job in jobs {
            match job {
                WorkerJob::LoadPolicy { session, digest } => {
                    let result = self.with_service(|service, _| {
                        Ok(OpShortcuts::new(service.policy(&session)?, service.principal().clone()))
                    });
                    self.report(WorkerUpdate::Policy { digest, result })?;
                }
                WorkerJob::SendOp { id, session, op } => self.send_op(id, &session, op)?,
            }
        }
        Ok(())
    }

    fn send_op(&mut self, id: SendId, session: &str, op: Op) -> Result<(), ConsoleClosed> {
        let op_name = op.name.clone();
        let response = self.with_service(|service, _| Ok(service.send(session, op)?));

        // The session's row is refreshed at once, so that the user sees the op's effect without
        // waiting for the next poll.
        if response.is_ok() {
            let changed_at = Instant::now();
            if let Ok(status) = self.with_service(|service, _| Ok(service.status(session)?)) {
                let row = Box::new(session_row(status));
                self.report(WorkerUpdate::SessionChanged { row, changed_at })?;
            }
        }

        let passed = response.as_ref().is_ok_and(|response| response.ruling.passed());
        let description = match &response {
            Ok(response) => describe_response(response),
            Err(error) => format!("got no answer: {error}"),
        };
        let message = printable(&format!("{session}: {op_name} {description}")).into_owned();
        self.report(WorkerUpdate::SendFinished(SendResult { id, passed, message }))
    }

    /// Runs `action` on the connection. After an error, the next call connects afresh.
    fn with_service<T>(
        &mut self,
        action: impl FnOnce(&Service, &WorkerConfig) -> Result<T, CliError>,
    ) -> Result<T, CliError> {
        let service = match self.service.take() {
            Some(service) => service,
            None => self.config.connection.connect_as_sender(self.config.role.as_deref())?,
        };

        let value = action(&service, &self.config)?;
        self.service = Some(service);
        Ok(value)
    }

    fn report(&self, update: WorkerUpdate) -> Result<(), ConsoleClosed> {
        self.updates.send(update).map_err(|SendError(_)| ConsoleClosed)
    }
}

fn read_sessions(service: &Service, config: &WorkerConfig) -> Result<WorkerUpdate, CliError> {
    let started_at = Instant::now();
    let mut sessions = service.sessions(config.selector.clone(), config.include_ended)?;
    if !config.include_ended {
        sessions.retain(|status| !is_dormant(status));
    }

    let rows = sessions.into_iter().map(session_row).collect();
    Ok(WorkerUpdate::Sessions { rows, started_at })
}

/// Reads the inbox and the log, and remembers how far it has read in the log.
#[derive(Default)]
struct ActivityReader {
    /// The cursor of the last record read. It is `None` at first, and after a read that failed.
    cursor: Option<i64>,
    /// For each session that has been seen in the log, whether the selector matches it.
    matches_selector: FxHashMap<String, bool>,
}

impl ActivityReader {
    fn read(&mut self, service: &Service, config: &WorkerConfig) -> Result<WorkerUpdate, CliError> {
        let next_page = match self.cursor.take() {
            Some(cursor) => Some(read_log_after(service, cursor)?),
            None => None,
        };

        // If the log has grown by more than a page, the console skips to its latest records
        // instead of catching up. A negative cursor counts back from the end of the log.
        let (page, restarts_log) = match next_page {
            Some(page) if !page.more => (page, false),
            _ => (read_log_after(service, -(MAX_LOG_ROWS as i64))?, true),
        };
        let inbox = service.inbox(config.selector.clone())?.into_iter().map(call_row).collect();

        let mut new_records = Vec::new();
        for record in &page.records {
            if self.is_selected(service, &config.selector, &record.envelope.session)? {
                new_records.push(record_cells(record));
            }
        }

        self.cursor = Some(page.cursor);
        Ok(WorkerUpdate::Activity { inbox, new_records, restarts_log })
    }

    /// Returns whether `selector` matches a session. Each session is looked up only once.
    fn is_selected(
        &mut self,
        service: &Service,
        selector: &Selector,
        session: &str,
    ) -> Result<bool, CliError> {
        if *selector == Selector::default() {
            return Ok(true);
        }
        if let Some(&matches) = self.matches_selector.get(session) {
            return Ok(matches);
        }

        let matches = selector.matches(&service.status(session)?);
        self.matches_selector.insert(session.to_owned(), matches);
        Ok(matches)
    }
}

fn read_log_after(service: &Service, cursor: i64) -> Result<LogPage, CliError> {
    Ok(service.log(LogFilter { after: cursor, ..LogFilter::default() }, Duration::ZERO)?)
}

fn describe_response(response: &SendResponse) -> String {
    let ruling = &response.ruling;
    if !ruling.passed()
        && let Some(reason) = &ruling.reason
    {
        return format!("refused {reason}: {}", ruling.message());
    }
    if ruling.noop {
        return "changes nothing".to_owned();
    }

    let status = response.status.map_or("", OpStatus::name);
    match response.cascaded.len() {
        0 => status.to_owned(),
        count => format!("{status}; also to {}", pluralize(count, "descendant")),
    }
}
