//! Which lines go where: the calls that are held, and those that the server is working on.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::duties::{Duties, Standing};
use super::judge::{Clearance, Judge, Outcome, Progress};
use super::message::{self, BAD_REQUEST, Call, Fault, FromClient, Id, Response};
use super::pipes::Line;
use super::repeats::Repeats;
use super::reply;
use crate::base::limits;
use crate::control::service::SessionStatus;
use crate::engine::policy::Mark;

const MOST_HELD: usize = 1_000;
const MOST_HELD_BYTES: usize = 256 << 20;
const KEEP_ALIVE: Duration = Duration::from_secs(10);

/// Takes lines from both sides, and leaves in its two trays the lines that each is to get.
pub(super) struct Gate {
    pub to_client: Vec<Vec<u8>>,
    pub to_server: Vec<Vec<u8>>,
    judge: Judge,
    standing: Standing,
    mark: Mark,
    held: VecDeque<Held>,
    /// The calls that have been forwarded and not answered.
    running: BTreeMap<Id, (Call, Clearance)>,
    repeats: Repeats,
    duties: Duties,
}

struct Held {
    call: Call,
    line: Vec<u8>,
    progress: Progress,
    why: String,
    /// When to ask again, though the session has not changed.
    until: Option<Timestamp>,
    keep_alives: u32,
    next_keep_alive: Instant,
}

impl Gate {
    pub fn new(judge: Judge, standing: Standing) -> Self {
        Self {
            to_client: Vec::new(),
            to_server: Vec::new(),
            judge,
            standing,
            mark: Mark::Runs,
            held: VecDeque::new(),
            running: BTreeMap::new(),
            repeats: Repeats::default(),
            duties: Duties::default(),
        }
    }

    pub fn mark(&self) -> Mark {
        self.mark
    }

    /// Whether the server is working on no call.
    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub fn hear_client(&mut self, line: Line) {
        let Ok(line) = line.map(message::tidy) else {
            let why = format!("it is larger than {} MiB", limits::MAX_REQUEST_BYTES >> 20);
            return self.to_client.push(reply::rejection(b"", &Fault::new(BAD_REQUEST, why)));
        };
        if line.trim_ascii().is_empty() {
            return;
        }
        self.judge.folders.note_roots(&line);
        match FromClient::read(&line) {
            Err(fault) => self.to_client.push(reply::rejection(&line, &fault)),
            Ok(FromClient::Other) => self.to_server.push(line),
            Ok(FromClient::Cancellation(id)) => self.cancel(&id, line),
            Ok(FromClient::Call(call)) => self.admit(*call, line),
        }
    }

    pub fn hear_server(&mut self, mut line: Vec<u8>) {
        let text = if self.is_idle() { "".into() } else { String::from_utf8_lossy(&line) };
        if let Some(response) = Response::read(&text)
            && let Some((call, clearance)) = self.running.remove(&response.id)
        {
            if let Some(result) = response.result {
                self.repeats.note(call, clearance, result);
            }
            line = self.with_words(line);
            self.discharge();
        }
        self.to_client.push(line);
    }

    pub fn hear_plane(&mut self, status: &SessionStatus) {
        self.mark = status.mark;
        if self.standing != Standing::Guest {
            self.duties.refresh(&self.judge.session, status);
        }
        self.discharge();
        self.advance(true);
    }

    /// Does what the passing of time calls for.
    pub fn tick(&mut self) {
        let is_due = |held: &Held| held.until.is_some_and(|until| until <= Timestamp::now());
        if self.held.iter().any(is_due) {
            self.advance(true);
        }
        for held in self.held.iter_mut().filter(|held| held.next_keep_alive <= Instant::now()) {
            if let Some(token) = &held.call.progress_token {
                held.keep_alives += 1;
                held.next_keep_alive = Instant::now() + KEEP_ALIVE;
                self.to_client.push(reply::keep_alive(token, held.keep_alives, &held.why));
            }
        }
    }

    /// Refuses the calls that are held, for a server that will take no more.
    pub fn refuse_held(&mut self, why: &str) {
        for held in std::mem::take(&mut self.held) {
            self.withdraw(&held);
            let why = format!("opgate did not forward this call: {why}");
            self.to_client.push(reply::refusal(&held.call, &why));
        }
    }

    /// Answers the calls that a server which has gone never will.
    pub fn abandon_running(&mut self, why: &str) {
        let why =
            format!("this call got no answer, and may or may not have been carried out: {why}");
        let running = std::mem::take(&mut self.running).into_values();
        self.to_client.extend(running.map(|(call, _)| reply::refusal(&call, &why)));
    }

    fn admit(&mut self, call: Call, line: Vec<u8>) {
        let bytes: usize = self.held.iter().map(|held| held.line.len()).sum();
        if self.held.len() >= MOST_HELD || bytes > MOST_HELD_BYTES {
            let why = "opgate did not forward this call: too many others are held already";
            return self.to_client.push(reply::refusal(&call, why));
        }
        self.held.push_back(Held {
            progress: Progress { earlier: self.repeats.claim(&call), ticket: None },
            call,
            line,
            why: "waiting behind other calls".into(),
            until: None,
            keep_alives: 0,
            next_keep_alive: Instant::now(),
        });
        self.advance(false);
    }

    /// Asks about the held calls, in order. Those in the inbox step out of line, and are asked
    /// about only `with_inbox`. Any other that must wait keeps the rest waiting.
    fn advance(&mut self, with_inbox: bool) {
        // To ask during a hold is to witness it, which would be untrue while the server works.
        let mut is_blocked = self.mark == Mark::Waits && !self.is_idle();
        let asks_inbox = with_inbox && !is_blocked;
        for mut held in std::mem::take(&mut self.held) {
            let is_asked = if held.progress.ticket.is_some() { asks_inbox } else { !is_blocked };
            if !is_asked {
                held.until = held.until.filter(|_| !with_inbox);
                self.held.push_back(held);
                continue;
            }
            match self.judge.judge(&held.call, &mut held.progress) {
                Outcome::Go(clearance) => self.forward(held, clearance),
                Outcome::Refuse(why) => {
                    let refusal = self.with_words(reply::refusal(&held.call, &why));
                    self.to_client.push(refusal);
                }
                Outcome::Wait { why, until } => {
                    is_blocked |= held.progress.ticket.is_none();
                    self.held.push_back(Held { why, until, ..held });
                }
            }
        }
    }

    /// A response, with the words that wait for the model if it is a result that can carry them.
    fn with_words(&mut self, line: Vec<u8>) -> Vec<u8> {
        let Judge { session, policy, .. } = &self.judge;
        self.duties
            .hand_over(session, policy, |texts| reply::with_texts(&line, texts))
            .unwrap_or(line)
    }

    fn forward(&mut self, Held { call, line, .. }: Held, clearance: Clearance) {
        let line = match &clearance.arguments {
            None => Some(line),
            Some(arguments) => reply::with_arguments(&line, arguments),
        };
        let Some(line) = line else {
            return self
                .to_client
                .push(reply::refusal(&call, "opgate could not change this call's arguments"));
        };
        self.to_server.push(line);
        self.running.insert(call.id.clone(), (call, clearance));
    }

    fn cancel(&mut self, id: &Id, notice: Vec<u8>) {
        let held = std::mem::take(&mut self.held).into_iter();
        let cancelled: VecDeque<Held>;
        (cancelled, self.held) = held.partition(|held| held.call.id == *id);
        cancelled.iter().for_each(|held| self.withdraw(held));
        if self.running.remove(id).is_some() || cancelled.is_empty() {
            self.to_server.push(notice);
        }
        self.discharge();
        self.advance(false);
    }

    /// A call that can't be taken out of the inbox expires there, and is never forwarded.
    fn withdraw(&self, held: &Held) {
        if let Some(ticket) = &held.progress.ticket {
            let _ = self.judge.session.withdraw(ticket);
        }
    }

    fn discharge(&mut self) {
        let is_idle = self.is_idle();
        self.duties.discharge(&self.judge.session, &self.judge.policy, self.mark, is_idle);
    }
}
