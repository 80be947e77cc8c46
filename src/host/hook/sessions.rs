//! Finding the sessions that an event belongs to.
//!
//! Usually there is just one, which has the id of the host's conversation. There are more when:
//!
//! - The host was started by `opgate run`. That session is called a *run*, and is the main one. The
//!   conversation may also have a session of its own beside it.
//! - The conversation has taken place in earlier runs. Their stops and constraints still bind it. A
//!   run that has ended hands its constraints on to a *successor* session, `CONVERSATION:RUN`.
//! - The event comes from a subagent, which works in a child session, `PARENT:SUBAGENT`.
//!
//! The innermost session is the *main* one, and all the others are called its *ancestors* here. A
//! call must pass them all, so that neither delegating nor resuming escapes a constraint.

use super::event::HookEvent;
use super::hosts::HookStage;
use super::labels::HOOK_LABEL;
use super::runs::{RunEntry, RunHistory};
use super::session_handle::SessionHandle;
use crate::control::plane::sha256_hex;
use crate::control::service::{self, Measure, NewSession, Service, SessionPolicy};
use crate::engine::policy::Mark;
use crate::host::HostError;
use crate::project;

/// Everything that a hook can count. It sees no turns, tokens or money.
const HOOK_MEASURES: [Measure; 2] = [Measure::Calls, Measure::Questions];
/// A longer id of a run is replaced by its digest in the id of the run's successor.
const MAX_RUN_ID_BYTES: usize = 64;

/// The sessions that one event belongs to.
pub(crate) struct EventSessions {
    /// The session in which calls are judged and counted first.
    pub(super) main: SessionHandle,
    /// The sessions that a call must also pass, oldest first. A subagent's parent is the last.
    pub(super) ancestors: Vec<SessionHandle>,
    /// Whether `main` is the child session of a subagent.
    pub(super) is_subagent: bool,
}

impl EventSessions {
    /// The ancestors, and then the main session.
    pub(super) fn all(&self) -> impl Iterator<Item = &SessionHandle> {
        self.ancestors.iter().chain([&self.main])
    }

    /// The parent of a subagent's session. The plane counts the subagent's calls there too.
    pub(super) fn parent(&self) -> Option<&SessionHandle> {
        if self.is_subagent { self.ancestors.last() } else { None }
    }
}

/// What it takes to find an event's sessions.
pub(crate) struct SessionFinder<'a> {
    pub service: &'a Service,
    pub event: &'a HookEvent,
    /// The id for the conversation's own session.
    pub session_id: &'a str,
    /// The session that the host runs in, if `opgate run` started it.
    pub enclosing_session: Option<&'a str>,
    pub run_history: &'a RunHistory,
}

impl SessionFinder<'_> {
    /// Finds the sessions, and starts those that are missing.
    ///
    /// `load_template` gives the settings for the conversation's own session. It compiles the
    /// policy, so it is called only if that session may have to be started.
    pub fn find(
        &self,
        load_template: impl FnOnce() -> Result<NewSession, project::Error>,
    ) -> Result<EventSessions, HostError> {
        let new_session = || self.conversation_session(load_template()?);

        let current_run = match self.enclosing_session {
            Some(id) if id != self.session_id => Some(SessionHandle::open(self.service, id)?),
            _ => None,
        };
        let current_status = current_run.as_ref().map(|run| &run.status);

        let mut ancestors = Vec::new();
        for earlier_run in self.run_history.record_and_list_others(current_status)? {
            ancestors.extend(self.remains_of_run(&earlier_run)?);
        }

        let main = if let Some(run) = current_run {
            ancestors.extend(self.session_beside_run(&run, new_session)?);
            run
        } else if let Some(index) = ancestors.iter().position(SessionHandle::is_stopping_or_ended) {
            // A conversation whose run was stopped stays stopped, and gets no new session.
            ancestors.remove(index)
        } else if let Some(existing) = SessionHandle::open_if_exists(self.service, self.session_id)?
        {
            existing
        } else {
            SessionHandle::start(self.service, new_session()?)?
        };
        if !main.status.attached && !main.is_stopping_or_ended() {
            main.client.attach(&HOOK_MEASURES)?;
        }

        if let Some(subagent) = self.event.subagent()
            && let Some(child) = self.subagent_session(&main, subagent)?
        {
            ancestors.push(main);
            return Ok(EventSessions { main: child, ancestors, is_subagent: true });
        }
        Ok(EventSessions { main, ancestors, is_subagent: false })
    }

    /// Completes the settings for the conversation's own session.
    fn conversation_session(&self, template: NewSession) -> Result<NewSession, HostError> {
        let workspace = self.event.workspace()?;

        let mut new_session = template.named(self.session_id);
        new_session.labels.push(HOOK_LABEL.into());
        new_session.measures = Some(HOOK_MEASURES.into());
        new_session.root = Some(workspace.clone());
        new_session.workspace = Some(workspace);
        Ok(new_session)
    }

    /// Returns the conversation's own session while the host is in a run.
    ///
    /// The conversation has one if it began outside the run. It also gets one if the hook's policy
    /// is not the run's, because neither policy may loosen the other.
    fn session_beside_run(
        &self,
        run: &SessionHandle,
        new_session: impl FnOnce() -> Result<NewSession, HostError>,
    ) -> Result<Option<SessionHandle>, HostError> {
        if let Some(existing) = SessionHandle::open_if_permitted(self.service, self.session_id)? {
            return Ok(Some(existing));
        }

        // Comparing the policies means compiling the hook's, which is too slow to do for each call.
        let may_be_first_event = matches!(self.event.stage, HookStage::Start | HookStage::Prompt)
            || !run.status.attached;
        if !may_be_first_event || run.is_stopping_or_ended() {
            return Ok(None);
        }

        let mut new_session = new_session()?;
        let run_policy = run.client.policy()?;
        let hook_policy = new_session.policy.as_ref().map(SessionPolicy::compile).transpose()?;
        let has_other_policy = hook_policy.is_some_and(|policy| !policy.has_same_texts(run_policy));
        if new_session.fallback || !has_other_policy {
            return Ok(None);
        }

        // The hook counts each call in both sessions. As the run's child, this one would count each
        // call in the run a second time.
        new_session.parent.take_if(|parent| parent == run.id());
        Ok(Some(SessionHandle::start(self.service, new_session)?))
    }

    /// Returns the session through which an earlier run still binds the conversation.
    ///
    /// That is the run itself if it is live or was stopped. If the run finished with constraints,
    /// it is the run's successor. Otherwise nothing remains of the run.
    fn remains_of_run(&self, entry: &RunEntry) -> Result<Option<SessionHandle>, service::Error> {
        let run = SessionHandle::open_if_permitted(self.service, &entry.session)?;
        let Some(run) = run.filter(|run| run.status.created == entry.created) else {
            return Ok(None);
        };

        let has_finished_normally =
            run.status.mark.has_ended() && !run.status.cut_short && run.ends_only_by_finish()?;
        if !has_finished_normally {
            return Ok(Some(run));
        }
        if !has_constraints(&run)? {
            return Ok(None);
        }
        self.successor_of(run).map(Some)
    }

    /// Opens or starts the session that goes on with a finished run's policy, its vars, and what is
    /// left of its budget.
    fn successor_of(&self, run: SessionHandle) -> Result<SessionHandle, service::Error> {
        let conversation = self.event.conversation();
        let id = if run.id().len() > MAX_RUN_ID_BYTES {
            format!("{conversation}:{}", sha256_hex(run.id()))
        } else {
            format!("{conversation}:{}", run.id())
        };
        if let Some(successor) = SessionHandle::open_if_exists(self.service, &id)? {
            return Ok(successor);
        }

        let policy = run.client.policy()?.clone();
        let mut status = run.status;
        status.labels.push(HOOK_LABEL.into());
        let workspace = status.vars.get("workspace").and_then(|folder| folder.as_str());
        let new_session = NewSession {
            root: workspace.map(str::to_owned),
            vars: status.vars,
            lane: status.lane,
            wave: status.wave,
            labels: status.labels,
            measures: Some(HOOK_MEASURES.into()),
            ..NewSession::new(policy).named(id)
        };

        let successor = SessionHandle::start(self.service, new_session)?;
        successor.client.report(status.used)?;
        Ok(successor)
    }

    /// Returns the child session in which a subagent works. With `None`, the subagent's calls count
    /// as its parent's own.
    fn subagent_session(
        &self,
        parent: &SessionHandle,
        subagent: &str,
    ) -> Result<Option<SessionHandle>, service::Error> {
        let id = format!("{}:{subagent}", parent.id());

        if let Some(child) = SessionHandle::open_if_exists(self.service, &id)? {
            // The host may wake a subagent that has returned. If the child's only change was its
            // own finish, then nobody stopped it, and it works on in the parent's session.
            let has_only_finished = child.status.mark.has_ended()
                && child.status.revision <= 1
                && child.ends_only_by_finish()?;
            return Ok(if has_only_finished { None } else { Some(child) });
        }

        // A child starts in its parent's state. One that started on hold would stay on hold after
        // the parent is resumed.
        let is_starting_work = matches!(self.event.stage, HookStage::Start | HookStage::BeforeTool);
        if parent.status.mark != Mark::Runs || !is_starting_work {
            return Ok(None);
        }

        let child = NewSession {
            labels: vec![HOOK_LABEL.into()],
            measures: Some(HOOK_MEASURES.into()),
            ..NewSession::child_of(parent.id()).named(id)
        };
        SessionHandle::start(self.service, child).map(Some)
    }
}

/// Whether any var but the workspace differs from that of a new session. Vars that can't be read
/// count as constraints.
fn has_constraints(session: &SessionHandle) -> Result<bool, service::Error> {
    let policy = session.client.policy()?;
    let vars = session.status.vars.iter().filter(|(name, _)| *name != "workspace");

    match policy.session_with(vars) {
        Ok(restored) => Ok(restored.vars != policy.blank_session().vars),
        Err(_) => Ok(true),
    }
}
