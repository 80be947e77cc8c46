//! The hook's response, and its JSON for each host.
//!
//! Codex treats any key that it does not support as a failure of the hook, and a failed hook lets
//! the call through. So each host is sent only the keys that it has been seen to honour.

use serde::Serialize;

use super::event::HookEvent;
use super::hosts::{HookStage, Host};
use crate::control::service::Json;

/// What the hook tells its host. The default is silence, which leaves everything to the host.
#[derive(Debug, Default)]
pub(super) struct HookResponse {
    pub decision: HookDecision,
    /// Lines for the model, each of which hands over the arguments of one op.
    pub directives: Vec<String>,
    /// Why the agent's loop must end, if it must.
    pub stop_reason: Option<String>,
    /// A message for the person at the host.
    pub warning: Option<String>,
}

/// What the hook says about a tool call.
#[derive(Debug, Default)]
pub(super) enum HookDecision {
    /// The hook has no objection. It never sends the host's `allow` for this, because that would
    /// skip the user's own permission rules.
    #[default]
    Pass,
    /// The call passes with these arguments in place of its own.
    Rewrite(Json),
    /// The host must ask the person, with this explanation.
    Ask(String),
    /// The call is refused, with this explanation.
    Deny(String),
}

/// The JSON object that hosts read from a hook's standard output.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct HookOutput<'a> {
    /// `false` ends the agent's loop.
    #[serde(rename = "continue", skip_serializing_if = "Option::is_none")]
    continue_loop: Option<bool>,
    /// Blocks what the event announces. If the event is the end of a turn, the model works on.
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hook_specific_output: Option<EventSpecificOutput<'a>>,
    /// The explanation for `decision`.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// The explanation for `continue`.
    #[serde(skip_serializing_if = "Option::is_none")]
    stop_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_message: Option<String>,
}

/// The part of the output whose keys depend on the kind of event.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct EventSpecificOutput<'a> {
    /// Text that the host adds to the model's context.
    #[serde(skip_serializing_if = "Option::is_none")]
    additional_context: Option<String>,
    hook_event_name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    permission_decision: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    permission_decision_reason: Option<String>,
    /// New arguments, as Gemini takes them.
    #[serde(rename = "tool_input", skip_serializing_if = "Option::is_none")]
    tool_input: Option<Json>,
    /// New arguments, as Claude Code and Codex take them.
    #[serde(skip_serializing_if = "Option::is_none")]
    updated_input: Option<Json>,
}

impl HookResponse {
    /// Whether the host would show the model any directives in this response.
    pub fn can_carry_directives(&self, event: &HookEvent) -> bool {
        match (event.stage, &self.decision) {
            (HookStage::Start | HookStage::HostExit, _) | (_, HookDecision::Ask(_)) => false,
            // Gemini takes text for the model only with the call's result.
            (HookStage::BeforeTool, HookDecision::Pass | HookDecision::Rewrite(_)) => {
                event.host != Host::Gemini
            }
            _ => true,
        }
    }

    /// Returns the JSON to print, or `None` if there is nothing to say.
    pub fn encode(self, event: &HookEvent) -> serde_json::Result<Option<String>> {
        let mut output = HookOutput { system_message: self.warning, ..HookOutput::default() };
        let mut directives = Some(self.directives.join("\n")).filter(|text| !text.is_empty());

        match self.decision {
            HookDecision::Pass => {}
            HookDecision::Rewrite(args) => output.rewrite_arguments(event, args),
            HookDecision::Ask(reason) => output.decide_permission(event, "ask", reason),
            HookDecision::Deny(mut reason) => {
                // The model reads a refusal, so the directives travel inside it.
                if let Some(directives) = directives.take() {
                    reason = format!("{reason}\n{directives}");
                }
                match event.host {
                    Host::Gemini => output.block(event, reason),
                    Host::Claude | Host::Codex => output.decide_permission(event, "deny", reason),
                }
            }
        }

        let stage = event.stage;
        match (self.stop_reason, directives) {
            (Some(reason), _) if stage == HookStage::Prompt => output.block(event, reason),
            (Some(reason), _) if stage.is_tool_event() && event.host.can_stop_loop() => {
                output.continue_loop = Some(false);
                output.stop_reason = Some(reason);
            }
            // Blocking the end of a turn makes the model read the reason and work on.
            (None, Some(directives)) if stage.is_model_finished() => {
                output.block(event, directives)
            }
            (_, Some(directives)) => output.specific(event).additional_context = Some(directives),
            (_, None) => {}
        }

        let text = serde_json::to_string(&output)?;
        if text == "{}" { Ok(None) } else { Ok(Some(text)) }
    }
}

impl<'a> HookOutput<'a> {
    /// The event-specific part, which is left out until something is put in it.
    fn specific(&mut self, event: &'a HookEvent) -> &mut EventSpecificOutput<'a> {
        self.hook_specific_output.get_or_insert_with(|| EventSpecificOutput {
            hook_event_name: &event.fields.hook_event_name,
            ..EventSpecificOutput::default()
        })
    }

    fn block(&mut self, event: &HookEvent, reason: String) {
        self.decision = Some(if event.host == Host::Gemini { "deny" } else { "block" });
        self.reason = Some(reason);
    }

    fn decide_permission(&mut self, event: &'a HookEvent, decision: &'static str, reason: String) {
        let specific = self.specific(event);
        specific.permission_decision = Some(decision);
        specific.permission_decision_reason = Some(reason);
    }

    fn rewrite_arguments(&mut self, event: &'a HookEvent, args: Json) {
        let specific = self.specific(event);
        match event.host {
            Host::Gemini => specific.tool_input = Some(args),
            Host::Claude => specific.updated_input = Some(args),
            Host::Codex => {
                // Codex takes new arguments only together with `allow`.
                specific.updated_input = Some(args);
                specific.permission_decision = Some("allow");
            }
        }
    }
}
