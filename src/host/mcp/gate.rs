//! Deciding which lines go where.
//!
//! A call from the client is first *held*. When the session passes it, it goes to the server and is
//! *running* until the server answers. When the session refuses it, the gate answers it itself. The
//! gate reads and writes no stream: the relay feeds it lines, and empties its two output queues.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::arguments::ServerFolders;
use super::continuations::Continuations;
use super::judge::{CallAction, ForwardingTerms, JudgingState, McpJudge};
use super::message::{self, ClientMessage, McpCall, MessageError, RequestId, ServerResponse};
use super::ops::{GateOps, SessionOwnership};
use super::pipes::LineResult;
use super::reply;
use crate::control::service::{self, Loop, SessionStatus};
use crate::engine::policy::Mark;

const MAX_HELD_CALLS: usize = 1_000;
const MAX_HELD_BYTES: usize = 256 << 20;
/// How often the client is told that a held call is still alive.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(10);

/// The state of all the calls between one client and one server.
pub(super) struct McpGate {
    /// The lines that are ready to be sent to the client.
    pub to_client: Vec<Vec<u8>>,
    /// The lines that are ready to be sent to the server.
    pub to_server: Vec<Vec<u8>>,
    judge: McpJudge,
    ownership: SessionOwnership,
    /// The mark of the session's state, as last heard.
    mark: Mark,
    /// In the order in which the calls came.
    held: VecDeque<HeldCall>,
    running: BTreeMap<RequestId, RunningCall>,
    continuations: Continuations,
    ops: GateOps,
}

/// A call that has been neither forwarded nor refused.
struct HeldCall {
    call: McpCall,
    /// The client's own line, which is what gets forwarded.
    line: Vec<u8>,
    state: JudgingState,
    /// Why it waits, for the notices to the client.
    explanation: String,
    /// When to ask again, even if the session has not changed.
    retry_at: Option<Timestamp>,
    keep_alives_sent: u32,
    next_keep_alive: Instant,
}

/// A call that has been forwarded and not answered.
struct RunningCall {
    call: McpCall,
    clearance: ForwardingTerms,
}

/// Which of the held calls to ask about.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RetryScope {
    /// All of them, because the session has changed or a time has come.
    All,
    /// Only those that are not in the inbox, where nothing can have changed.
    OutsideInbox,
}

impl McpGate {
    pub fn new(
        session: &Loop,
        ownership: SessionOwnership,
        folders: ServerFolders,
    ) -> Result<Self, service::Error> {
        Ok(Self {
            to_client: Vec::new(),
            to_server: Vec::new(),
            judge: McpJudge { session: session.clone(), folders },
            ownership,
            mark: Mark::Runs,
            held: VecDeque::new(),
            running: BTreeMap::new(),
            continuations: Continuations::default(),
            ops: GateOps::new(session.clone(), session.policy()?.clone()),
        })
    }

    pub fn mark(&self) -> Mark {
        self.mark
    }

    /// Whether the server is working on no call.
    pub fn is_server_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Whether the session drains, the drain is this gate's to carry out, and no call is running.
    pub fn is_drained(&self) -> bool {
        self.mark == Mark::Drains
            && self.ownership != SessionOwnership::Borrowed
            && self.is_server_idle()
    }

    pub fn handle_client_line(&mut self, line: LineResult) {
        let Ok(line) = line.map(message::normalize_line) else {
            self.to_client.push(reply::rejection(b"", &MessageError::TooLarge));
            return;
        };
        if line.trim_ascii().is_empty() {
            return;
        }

        self.judge.folders.note_roots(&line);
        match ClientMessage::parse(&line) {
            Ok(ClientMessage::Call(call)) => self.hold(*call, line),
            Ok(ClientMessage::Cancellation(id)) => self.cancel(&id, line),
            Ok(ClientMessage::Other) => self.to_server.push(line),
            Err(error) => self.to_client.push(reply::rejection(&line, &error)),
        }
    }

    pub fn handle_server_line(&mut self, mut line: Vec<u8>) {
        if !self.is_server_idle() && self.finish_running_call(&line) {
            line = self.ops.append_directives(line);
            self.acknowledge_ready_ops();
        }
        self.to_client.push(line);
    }

    /// If `line` answers a running call, takes that call off the list and returns true.
    fn finish_running_call(&mut self, line: &[u8]) -> bool {
        let text = String::from_utf8_lossy(line);
        let Some(response) = ServerResponse::parse(&text) else { return false };
        let Some(running) = self.running.remove(&response.id) else { return false };

        if let Some(result) = response.result {
            self.continuations.note_result(running.call, running.clearance, result);
        }
        true
    }

    pub fn handle_session_change(&mut self, status: &SessionStatus) {
        self.mark = status.mark;
        if self.ownership != SessionOwnership::Borrowed {
            self.ops.refresh(status);
        }

        self.acknowledge_ready_ops();
        self.retry_held_calls(RetryScope::All);
    }

    /// Retries the held calls whose time has come, and sends the keep-alive notices that are due.
    pub fn handle_timers(&mut self) {
        let is_due = |held: &HeldCall| held.retry_at.is_some_and(|time| time <= Timestamp::now());
        if self.held.iter().any(is_due) {
            self.retry_held_calls(RetryScope::All);
        }

        for held in &mut self.held {
            if let Some(token) = &held.call.progress_token
                && held.next_keep_alive <= Instant::now()
            {
                held.keep_alives_sent += 1;
                held.next_keep_alive = Instant::now() + KEEP_ALIVE_INTERVAL;
                let notice = reply::keep_alive(token, held.keep_alives_sent, &held.explanation);
                self.to_client.push(notice);
            }
        }
    }

    /// Refuses every held call, because the server will take no more.
    pub fn refuse_held_calls(&mut self, cause: &str) {
        for held in std::mem::take(&mut self.held) {
            held.state.withdraw(&self.judge.session);
            let reason = format!("opgate did not forward this call: {cause}");
            self.to_client.push(reply::refusal(&held.call, &reason));
        }
    }

    /// Answers every running call, because the server has gone and never will.
    pub fn abandon_running_calls(&mut self, cause: &str) {
        let reason =
            format!("this call got no answer, and may or may not have been carried out: {cause}");
        for running in std::mem::take(&mut self.running).into_values() {
            self.to_client.push(reply::refusal(&running.call, &reason));
        }
    }

    /// Puts a new call at the end of the queue, and asks about it if it is at the front.
    fn hold(&mut self, call: McpCall, line: Vec<u8>) {
        let held_bytes: usize = self.held.iter().map(|held| held.line.len()).sum();
        if self.held.len() >= MAX_HELD_CALLS || held_bytes > MAX_HELD_BYTES {
            let reason = "opgate did not forward this call: too many others are held already";
            self.to_client.push(reply::refusal(&call, reason));
            return;
        }

        self.held.push_back(HeldCall {
            state: JudgingState::new(self.continuations.take_clearance(&call)),
            call,
            line,
            explanation: "waiting behind other calls".into(),
            retry_at: None,
            keep_alives_sent: 0,
            next_keep_alive: Instant::now(),
        });
        self.retry_held_calls(RetryScope::OutsideInbox);
    }

    /// Asks about the held calls, oldest first.
    ///
    /// A call that is held or throttled blocks those behind it, so the calls keep their order. A
    /// call in the inbox steps out of the queue: it blocks none, and none blocks it.
    fn retry_held_calls(&mut self, scope: RetryScope) {
        // The plane takes a call during a hold as the hold's witness. That would be false while the
        // server is still working, so nothing is asked until it is idle.
        let mut is_queue_blocked = self.mark == Mark::Waits && !self.is_server_idle();
        let may_ask_inbox = scope == RetryScope::All && !is_queue_blocked;

        for mut held in std::mem::take(&mut self.held) {
            let may_ask = if held.state.is_in_inbox() { may_ask_inbox } else { !is_queue_blocked };
            if !may_ask {
                // The timer of a call that is skipped would otherwise stay due on every tick.
                if scope == RetryScope::All {
                    held.retry_at = None;
                }
                self.held.push_back(held);
                continue;
            }

            match self.judge.judge(&held.call, &mut held.state) {
                CallAction::Forward(clearance) => self.forward(held, clearance),
                CallAction::Refuse(reason) => {
                    let refusal = self.ops.append_directives(reply::refusal(&held.call, &reason));
                    self.to_client.push(refusal);
                }
                CallAction::Wait { explanation, retry_at } => {
                    is_queue_blocked |= !held.state.is_in_inbox();
                    self.held.push_back(HeldCall { explanation, retry_at, ..held });
                }
            }
        }
    }

    fn forward(&mut self, held: HeldCall, clearance: ForwardingTerms) {
        let HeldCall { call, mut line, .. } = held;

        if let Some(arguments) = &clearance.arguments {
            let Some(edited_line) = reply::with_arguments(&line, arguments) else {
                let reason = "opgate could not change this call's arguments";
                self.to_client.push(reply::refusal(&call, reason));
                return;
            };
            line = edited_line;
        }

        self.to_server.push(line);
        self.running.insert(call.id.clone(), RunningCall { call, clearance });
    }

    /// Handles the client's notice that it has given up on a request.
    fn cancel(&mut self, id: &RequestId, notice: Vec<u8>) {
        let mut was_held = false;
        self.held.retain(|held| {
            if held.call.id != *id {
                return true;
            }
            held.state.withdraw(&self.judge.session);
            was_held = true;
            false
        });

        // The server never saw a call that was only held, so it need not hear of the cancellation.
        let was_running = self.running.remove(id).is_some();
        if was_running || !was_held {
            self.to_server.push(notice);
        }

        self.acknowledge_ready_ops();
        self.retry_held_calls(RetryScope::OutsideInbox);
    }

    fn acknowledge_ready_ops(&mut self) {
        self.ops.acknowledge_ready(self.mark, self.is_server_idle());
    }
}
