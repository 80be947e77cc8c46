//! The threads that talk to the plane. Each has a connection of its own, so that an op never waits
//! for a long list to be read.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::list::Row;
use super::rows;
use super::text::Cells;
use crate::base::diagnostic::printable;
use crate::cli::live::Live;
use crate::cli::output::{self, Failure};
use crate::control::service::{
    ApprovalRequest, LogFilter, Op, OpStatus, Principal, Selector, SendResponse, Service,
    SessionStatus,
};
use crate::engine::policy::Policy;
use crate::host::hook::is_dormant;

/// The records that the console keeps.
pub(super) const LOG_LINES: usize = 500;
/// The least rest between two readings. One that takes long earns a rest three times as long.
const REST: Duration = Duration::from_millis(300);

/// Where the sessions are, and which of them to show.
pub(super) struct Source {
    pub live: Live,
    pub role: Option<String>,
    pub selector: Selector,
    pub all: bool,
}

/// What is read over and over.
#[derive(Clone, Copy)]
pub(super) enum Reading {
    Sessions,
    Activity,
}

pub(super) enum News {
    /// With when the reading began.
    Sessions(Vec<Row<SessionStatus>>, Instant),
    /// The inbox and the new records. If there is a `gap`, they don't follow the last ones.
    Activity {
        inbox: Vec<Row<ApprovalRequest>>,
        log: Vec<Cells>,
        gap: bool,
    },
    Trouble(Reading, String),
    /// One session after an op, with when the op was answered.
    Session(Box<Row<SessionStatus>>, Instant),
    /// The policy with this digest, and who the console acts as.
    Policy(String, Result<(Arc<Policy>, Principal), String>),
    Answer(Answer),
}

/// What came of an op.
pub(super) struct Answer {
    pub ticket: u64,
    pub passed: bool,
    pub text: String,
}

enum Job {
    Policy { session: String, digest: String },
    Send { ticket: u64, session: String, op: Op },
}

pub(super) struct Feed {
    pub news: Receiver<News>,
    jobs: Sender<Job>,
    tickets: u64,
    /// How many ops have had no answer yet.
    pub unanswered: usize,
}

/// A connection that is made when it is needed, and made anew after a failure.
struct Link {
    source: Arc<Source>,
    service: Option<Service>,
}

impl Link {
    fn with<T>(
        &mut self,
        work: impl FnOnce(&Service, &Source) -> Result<T, Failure>,
    ) -> Result<T, String> {
        let connect = || self.source.live.sender(self.source.role.as_deref());
        let service =
            self.service.take().map_or_else(connect, Ok).map_err(|why| why.to_string())?;
        let done = work(&service, &self.source).map_err(|why| why.to_string())?;
        self.service = Some(service);
        Ok(done)
    }
}

impl Feed {
    pub fn start(source: Source) -> Self {
        let (source, (tell, news), (jobs, queue)) = (Arc::new(source), channel(), channel());
        let link = || (Link { source: Arc::clone(&source), service: None }, tell.clone());
        repeat(link(), Reading::Sessions, sessions);
        let (mut cursor, mut selected) = (None, FxHashMap::default());
        repeat(link(), Reading::Activity, move |service, source| {
            activity(service, source, &mut cursor, &mut selected)
        });
        let (mut link, tell) = link();
        thread::spawn(move || queue.into_iter().try_for_each(|job| work(&mut link, job, &tell)));
        Self { news, jobs, tickets: 0, unanswered: 0 }
    }

    pub fn ask_for_policy(&self, status: &SessionStatus) {
        let (session, digest) = (status.session.clone(), status.policy.clone());
        // The thread lives as long as this does.
        let _ = self.jobs.send(Job::Policy { session, digest });
    }

    /// Returns the ticket that its answer will have.
    pub fn send(&mut self, session: &str, op: Op) -> u64 {
        (self.tickets, self.unanswered) = (self.tickets + 1, self.unanswered + 1);
        let _ = self.jobs.send(Job::Send { ticket: self.tickets, session: session.to_owned(), op });
        self.tickets
    }

    /// Waits for the answers that are still to come.
    pub fn last_answers(&self) -> impl Iterator<Item = Answer> {
        let answer = |news| if let News::Answer(answer) = news { Some(answer) } else { None };
        self.news.iter().filter_map(answer).take(self.unanswered)
    }
}

fn repeat(
    (mut link, tell): (Link, Sender<News>),
    reading: Reading,
    mut read: impl FnMut(&Service, &Source) -> Result<News, Failure> + Send + 'static,
) {
    thread::spawn(move || {
        loop {
            let began = Instant::now();
            let (news, rest) = match link.with(&mut read) {
                Ok(news) => (news, (3 * began.elapsed()).clamp(REST, 10 * REST)),
                Err(why) => (News::Trouble(reading, why), 3 * REST),
            };
            if tell.send(news).is_err() {
                return;
            }
            thread::sleep(rest);
        }
    });
}

fn sessions(service: &Service, source: &Source) -> Result<News, Failure> {
    let began = Instant::now();
    let mut all = service.sessions(source.selector.clone(), source.all)?;
    all.retain(|status| source.all || !is_dormant(status));
    Ok(News::Sessions(all.into_iter().map(rows::session).collect(), began))
}

/// A log that grows faster than it is read is taken up again at its end. `selected` says of each
/// session that has been met whether its records are shown.
fn activity(
    service: &Service,
    source: &Source,
    cursor: &mut Option<i64>,
    selected: &mut FxHashMap<String, bool>,
) -> Result<News, Failure> {
    let read = |after| service.log(LogFilter { after, ..LogFilter::default() }, Duration::ZERO);
    let next = cursor.take().map(read).transpose()?.filter(|page| !page.more);
    let gap = next.is_none();
    let page = next.map_or_else(|| read(-(LOG_LINES as i64)), Ok)?;
    let inbox = service.inbox(source.selector.clone())?.into_iter().map(rows::question).collect();
    let Selector { lane, wave, labels, .. } = &source.selector;
    let mut log = Vec::new();
    for record in &page.records {
        let id = &record.envelope.session;
        if source.selector != Selector::default() && !selected.contains_key(id) {
            let its = service.status(id)?;
            let is_placed = [(lane, its.lane), (wave, its.wave)]
                .iter()
                .all(|(wanted, own)| wanted.is_none() || *wanted == own);
            let has_labels = labels.iter().all(|label| its.labels.contains(label));
            selected.insert(id.clone(), is_placed && has_labels);
        }
        log.extend((selected.get(id) != Some(&false)).then(|| rows::record(record)));
    }
    *cursor = Some(page.cursor);
    Ok(News::Activity { inbox, log, gap })
}

/// `None` once the console has gone.
fn work(link: &mut Link, job: Job, tell: &Sender<News>) -> Option<()> {
    let news = match job {
        Job::Policy { session, digest } => {
            let found = |service: &Service, _: &Source| {
                Ok((service.policy(&session)?, service.principal().clone()))
            };
            News::Policy(digest, link.with(found))
        }
        Job::Send { ticket, session, op } => {
            let name = op.name.clone();
            let (passed, text) = match link.with(|service, _| Ok(service.send(&session, op)?)) {
                Ok(sent) => {
                    let answered = Instant::now();
                    if let Ok(status) = link.with(|service, _| Ok(service.status(&session)?)) {
                        tell.send(News::Session(Box::new(rows::session(status)), answered)).ok()?;
                    }
                    (sent.ruling.passed(), outcome(&sent))
                }
                Err(why) => (false, format!("got no answer: {why}")),
            };
            let text = printable(&format!("{session}: {name} {text}")).into_owned();
            News::Answer(Answer { ticket, passed, text })
        }
    };
    tell.send(news).ok()
}

fn outcome(sent: &SendResponse) -> String {
    let ruling = &sent.ruling;
    let fate = sent.status.map_or("", OpStatus::name);
    match (&ruling.reason, sent.cascaded.len()) {
        (Some(reason), _) if !ruling.passed() => format!("refused {reason}: {}", ruling.message()),
        _ if ruling.noop => "changes nothing".to_owned(),
        (_, 0) => fate.to_owned(),
        (_, more) => format!("{fate}; also to {}", output::count(more, "descendant")),
    }
}
