//! Acting on one event: judging its call, keeping notes, taking ops, and ending subagents'
//! sessions.

use std::io;
use std::time::Duration;

use serde_json::json;

use super::event::HookEvent;
use super::hosts::HookStage;
use super::judge::{CallJudge, JudgeOptions};
use super::labels::{HOST_ENTERED_NOTE, HOST_EXITED_NOTE, is_managed_by_hooks};
use super::ops::{end_stopped_session, take_ops};
use super::refused::RefusalMarker;
use super::response::{HookDecision, HookResponse};
use super::session_handle::SessionHandle;
use super::sessions::EventSessions;
use crate::control::service::{self, Selector, SessionStatus};
use crate::engine::policy::{Landing, Mark};
use crate::host::HostError;

/// Handles one event of a host.
pub(crate) struct EventHandler<'a> {
    pub event: &'a HookEvent,
    pub sessions: &'a EventSessions,
    pub refusal_marker: &'a RefusalMarker,
    pub options: JudgeOptions,
}

impl EventHandler<'_> {
    /// Does all that the event calls for. Returns the JSON to print, if there is anything to say.
    pub fn handle(&self) -> Result<Option<String>, HostError> {
        let stage = self.event.stage;
        let is_main_agent = self.event.subagent().is_none();
        let main = &self.sessions.main;
        let mut response = HookResponse::default();

        match stage {
            HookStage::BeforeTool => response.decision = self.judge_call()?,
            HookStage::Start if is_main_agent => response.warning = self.enter_conversation()?,
            HookStage::AfterTool if self.refusal_marker.exists() => {
                response.warning = Some(self.report_leak()?);
            }
            HookStage::HostExit => self.leave_conversation()?,
            _ => {}
        }

        // A parent's ops are meant for its own model, so they wait for the parent's own events.
        if is_main_agent || self.sessions.is_subagent {
            take_ops(self.event, main, &mut response)?;
        }
        if is_main_agent {
            for ancestor in &self.sessions.ancestors {
                take_ops(self.event, ancestor, &mut response)?;
            }
        }

        // These steps come last, because taking the ops may have changed the response.
        match stage {
            HookStage::BeforeTool if matches!(response.decision, HookDecision::Deny(_)) => {
                self.refusal_marker.create();
            }
            HookStage::BeforeTool => self.refusal_marker.remove(),
            // A subagent that has been given directives goes back to work.
            HookStage::SubagentEnd
                if self.sessions.is_subagent && response.directives.is_empty() =>
            {
                end_idle_subagent(main, &main.status)?;
            }
            HookStage::HostExit => end_remaining_subagents(main)?,
            _ => {}
        }

        Ok(response.encode(self.event).map_err(io::Error::from)?)
    }

    fn judge_call(&self) -> Result<HookDecision, HostError> {
        // A draining session passes calls until its loop comes to a boundary. This event is such a
        // boundary, so the drain lands first, and the call is then refused.
        for session in self.sessions.all().filter(|session| session.status.mark == Mark::Drains) {
            session.client.boundary(Landing::Quiesce, Duration::ZERO)?;
        }

        CallJudge { event: self.event, sessions: self.sessions, options: &self.options }.judge()
    }

    /// Notes that the host has come. Returns a warning if `opgate run` gave it an unsuitable
    /// policy.
    fn enter_conversation(&self) -> Result<Option<String>, service::Error> {
        for session in self.sessions.all() {
            // A session that this event has just started needs no note. Its creation says as much.
            if session.status.attached || session.status.supervised {
                self.note_host(session, HOST_ENTERED_NOTE)?;
            }
        }

        let main = &self.sessions.main;
        if !main.status.supervised {
            return Ok(None);
        }
        let mismatch = self.event.host.policy_mismatch(main.client.policy()?);
        Ok(mismatch.map(|text| format!("opgate: {text}. Give `opgate run` the hook's --policy.")))
    }

    fn leave_conversation(&self) -> Result<(), service::Error> {
        self.refusal_marker.remove_all_of_conversation();
        for session in self.sessions.all() {
            self.note_host(session, HOST_EXITED_NOTE)?;
        }
        Ok(())
    }

    fn note_host(&self, session: &SessionHandle, note: &str) -> Result<(), service::Error> {
        session
            .client
            .note(note, json!({ "host": self.event.host, "id": self.event.conversation() }))
    }

    /// Records a *leak*, which is a call that the host ran although the hook refused it. Returns
    /// the warning for the person.
    fn report_leak(&self) -> Result<String, service::Error> {
        let HookEvent { host, fields, .. } = self.event;
        let leak = json!({
            "host": host,
            "tool": fields.tool_name,
            "args": fields.tool_input.as_ref().map(|args| args.value()),
            "id": fields.tool_use_id,
        });
        self.sessions.main.client.note("leak", leak)?;
        self.refusal_marker.remove();

        Ok(format!(
            "{} ran a call that opgate refused. Run `opgate hook doctor {}`.",
            host.title(),
            host.name()
        ))
    }
}

/// Ends the sessions of the subagents that had not returned when their host exited.
fn end_remaining_subagents(parent: &SessionHandle) -> Result<(), service::Error> {
    let service = parent.client.service();
    let children = Selector { parent: Some(parent.id().into()), ..Selector::default() };
    let subagent_prefix = format!("{}:", parent.id());

    for child in service.sessions(children, false)? {
        if !is_managed_by_hooks(&child) || !child.session.starts_with(&subagent_prefix) {
            continue;
        }

        if child.mark.is_stopping_or_ended() {
            end_stopped_session(&service.agent(&child.session), child.pending.into())?;
        } else {
            end_idle_subagent(parent, &child)?;
        }
    }
    Ok(())
}

/// Ends a subagent's session, unless an op has changed it. A changed session stays open, so that
/// its constraints still hold if the host wakes the subagent.
///
/// `relative` is the subagent's session or its parent's, which have the same policy.
fn end_idle_subagent(
    relative: &SessionHandle,
    subagent: &SessionStatus,
) -> Result<(), service::Error> {
    if subagent.revision == 0 && relative.ends_only_by_finish()? {
        relative.client.service().agent(&subagent.session).finish()?;
    }
    Ok(())
}
