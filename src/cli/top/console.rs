//! The console's state, and how updates from the worker threads change it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use ratatui::text::Span;
use rustc_hash::FxHashMap;

use super::dialog::Dialog;
use super::form::FormStage;
use super::input::TextInput;
use super::list::{ListRow, SelectableList};
use super::shortcuts::{AvailableOp, OpShortcuts};
use super::text::{BAD, Cells, GOOD, span};
use super::workers::{MAX_LOG_ROWS, Poller, SendResult, WorkerUpdate, Workers};
use crate::cli::output::approximate_duration;
use crate::control::service::{ApprovalRequest, Principal, SessionStatus};
use crate::engine::policy::Action;

/// If a poller delivers nothing for this long, the screen warns that it may be out of date.
const STALE_AFTER: Duration = Duration::from_secs(10);
/// How long to wait before asking again for a policy that couldn't be read.
const POLICY_RETRY_DELAY: Duration = Duration::from_secs(2);

pub(super) struct Console {
    pub workers: Workers,
    pub sessions: SelectableList<SessionStatus>,
    pub inbox: SelectableList<ApprovalRequest>,
    pub log: VecDeque<Cells>,
    pub focused_pane: Pane,
    /// The words that a session must contain in order to be listed.
    pub filter: TextInput,
    /// The open dialog. Only a key opens one, and never an update.
    pub dialog: Option<Dialog>,
    /// A message about the result of the last key. The next key clears it.
    pub notice: Option<Span<'static>>,
    pub should_quit: bool,
    /// Whether the list of sessions has been read at least once.
    pub has_loaded_sessions: bool,
    /// The policy of each session that has been selected, keyed by the policy's digest.
    policies: FxHashMap<String, PolicyLookup>,
    sessions_health: PollerHealth,
    activity_health: PollerHealth,
    /// The sessions that this console has changed since the last listing of sessions began.
    recent_changes: Vec<ChangedSession>,
}

/// The panes that can take keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pane {
    Sessions,
    Inbox,
}

/// The progress of reading one policy from the store.
enum PolicyLookup {
    Requested,
    Loaded(OpShortcuts),
    Failed { message: String, failed_at: Instant },
}

/// How well one of the polling threads is doing.
struct PollerHealth {
    last_success: Instant,
    /// The latest error since the last success.
    error: Option<String>,
}

/// A session as it was just after an op.
struct ChangedSession {
    row: ListRow<SessionStatus>,
    changed_at: Instant,
}

/// The reasons why the console can't offer an op.
#[derive(Debug, thiserror::Error)]
pub(super) enum OpLookupError {
    #[error("its session is not in the list")]
    SessionNotListed,
    #[error("its policy is still being read")]
    PolicyLoading,
    #[error("{message}")]
    PolicyUnreadable { message: String },
    #[error("{session}: {op} is not on offer")]
    NotAvailable { session: String, op: String },
}

impl Console {
    pub fn new(workers: Workers) -> Self {
        Self {
            workers,
            sessions: SelectableList::new(Vec::new()),
            inbox: SelectableList::new(Vec::new()),
            log: VecDeque::new(),
            focused_pane: Pane::Sessions,
            filter: TextInput::default(),
            dialog: None,
            notice: None,
            should_quit: false,
            has_loaded_sessions: false,
            policies: FxHashMap::default(),
            sessions_health: PollerHealth::healthy(),
            activity_health: PollerHealth::healthy(),
            recent_changes: Vec::new(),
        }
    }

    /// Applies the updates that the workers have sent, and returns whether there were any.
    pub fn apply_updates(&mut self) -> bool {
        let updates = self.workers.take_updates();
        let has_updates = !updates.is_empty();
        for update in updates {
            self.apply_update(update);
        }

        self.request_focused_policy();
        has_updates
    }

    fn apply_update(&mut self, update: WorkerUpdate) {
        match update {
            WorkerUpdate::Sessions { rows, started_at } => self.replace_sessions(rows, started_at),
            WorkerUpdate::SessionChanged { row, changed_at } => {
                self.sessions.update_row((*row).clone());
                self.recent_changes.push(ChangedSession { row: *row, changed_at });
            }
            WorkerUpdate::Activity { inbox, new_records, restarts_log } => {
                self.activity_health = PollerHealth::healthy();
                self.inbox.replace_rows(inbox);
                if restarts_log {
                    self.log.clear();
                }
                self.log.extend(new_records);
                self.log.drain(..self.log.len().saturating_sub(MAX_LOG_ROWS));
            }
            WorkerUpdate::PollFailed { poller, error } => {
                let health = match poller {
                    Poller::Sessions => &mut self.sessions_health,
                    Poller::Activity => &mut self.activity_health,
                };
                health.error = Some(error.to_string());
            }
            WorkerUpdate::Policy { digest, result } => {
                let lookup = match result {
                    Ok(shortcuts) => PolicyLookup::Loaded(shortcuts),
                    Err(error) => PolicyLookup::Failed {
                        message: error.to_string(),
                        failed_at: Instant::now(),
                    },
                };
                self.policies.insert(digest, lookup);
            }
            WorkerUpdate::SendFinished(result) => self.show_send_result(result),
        }
    }

    fn replace_sessions(&mut self, rows: Vec<ListRow<SessionStatus>>, started_at: Instant) {
        self.sessions_health = PollerHealth::healthy();
        self.sessions.replace_rows(rows);

        // A listing that began before an op may show the session as it was before that op. The
        // newer row is put back, so that the session doesn't appear to change back for a moment.
        self.recent_changes.retain(|change| change.changed_at > started_at);
        for change in &self.recent_changes {
            self.sessions.update_row(change.row.clone());
        }

        if !self.has_loaded_sessions {
            self.has_loaded_sessions = true;
            self.sessions.select(0);
        }
    }

    fn show_send_result(&mut self, result: SendResult) {
        if let Some(Dialog::OpForm(form)) = &mut self.dialog
            && form.stage == FormStage::Sent(result.id)
        {
            // The form of a refused op stays open, so that the user can correct what they typed.
            if !result.passed {
                form.reopen_with_error(result.message);
                return;
            }
            self.dialog = None;
        }

        let style = if result.passed { GOOD } else { BAD };
        self.notice = Some(span(result.message, style));
    }

    /// Asks the workers for the focused session's policy, unless it is loaded or on its way.
    fn request_focused_policy(&mut self) {
        let Some(status) = self.focused_session() else { return };
        let is_needed = match self.policies.get(&status.policy) {
            None => true,
            Some(PolicyLookup::Failed { failed_at, .. }) => {
                failed_at.elapsed() > POLICY_RETRY_DELAY
            }
            Some(PolicyLookup::Requested | PolicyLookup::Loaded(_)) => false,
        };

        if is_needed {
            self.workers.request_policy(status);
            let digest = status.policy.clone();
            self.policies.insert(digest, PolicyLookup::Requested);
        }
    }

    /// Returns the selected session, or in the inbox the session of the selected call.
    pub fn focused_session(&self) -> Option<&SessionStatus> {
        match self.focused_pane {
            Pane::Sessions => self.sessions.selected(),
            Pane::Inbox => self.sessions.find(&self.inbox.selected()?.session),
        }
    }

    /// Returns the keys of the ops in a session's policy.
    pub fn shortcuts_for(&self, status: &SessionStatus) -> Result<&OpShortcuts, OpLookupError> {
        match self.policies.get(&status.policy) {
            Some(PolicyLookup::Loaded(shortcuts)) => Ok(shortcuts),
            Some(PolicyLookup::Failed { message, .. }) => {
                Err(OpLookupError::PolicyUnreadable { message: message.clone() })
            }
            Some(PolicyLookup::Requested) | None => Err(OpLookupError::PolicyLoading),
        }
    }

    /// Returns the ops that the pane of sessions offers for a session now.
    pub fn session_ops(&self, status: &SessionStatus) -> Result<Vec<AvailableOp>, OpLookupError> {
        let mut ops = self.shortcuts_for(status)?.available_ops(status);
        ops.retain(AvailableOp::is_session_control);
        Ok(ops)
    }

    /// Returns the op that approves or denies a waiting call, according to `action`.
    pub fn op_for_call(
        &self,
        request: &ApprovalRequest,
        action: Action,
    ) -> Result<AvailableOp, OpLookupError> {
        let status = self.sessions.find(&request.session).ok_or(OpLookupError::SessionNotListed)?;
        let ops = self.shortcuts_for(status)?.available_ops(status);

        let op = ops.into_iter().find(|op| op.definition().does == Some(action));
        op.ok_or_else(|| OpLookupError::NotAvailable {
            session: request.session.clone(),
            op: action.name().to_owned(),
        })
    }

    /// Returns who the console acts as. That is known once any policy has been loaded.
    pub fn principal(&self) -> Option<&Principal> {
        self.policies.values().find_map(|lookup| match lookup {
            PolicyLookup::Loaded(shortcuts) => Some(shortcuts.principal()),
            _ => None,
        })
    }

    /// Returns a warning if the screen may be out of date.
    pub fn staleness_warning(&self) -> Option<String> {
        self.sessions_health.warning().or_else(|| self.activity_health.warning())
    }
}

impl PollerHealth {
    fn healthy() -> Self {
        Self { last_success: Instant::now(), error: None }
    }

    fn warning(&self) -> Option<String> {
        let age = self.last_success.elapsed();
        let cause = match &self.error {
            Some(error) => error,
            None if age > STALE_AFTER => "no answer yet",
            None => return None,
        };

        let age = approximate_duration(age.as_millis().try_into().unwrap_or(i64::MAX));
        Some(format!("out of touch for {age}: {cause}"))
    }
}
