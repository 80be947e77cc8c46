//! What the hook tells its host.
//!
//! Codex takes any key that it doesn't support for a failed hook, and a failed hook lets the call
//! through, so each host gets only what it was seen to honour.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::{HookStage, Host};
use crate::control::service::Json;

/// The default is silence, which leaves everything to the host.
#[derive(Debug, Default)]
pub(super) struct Answer {
    pub word: Word,
    /// For the model.
    pub context: Vec<String>,
    /// Why the loop is to end.
    pub stop: Option<String>,
    /// For the person.
    pub warning: Option<String>,
}

/// What is said of a call.
#[derive(Debug, Default)]
pub(super) enum Word {
    /// Never the host's `allow`, which would skip the user's own permission rules.
    #[default]
    Pass,
    /// It passes with these arguments.
    Rewrite(Json),
    Ask(String),
    Deny(String),
}

/// An object whose values keep their digits.
#[derive(Default, Serialize)]
struct Object(BTreeMap<&'static str, Json>);

impl Object {
    fn set(&mut self, key: &'static str, value: impl Into<Value>) -> &mut Self {
        self.0.insert(key, value.into().into());
        self
    }
}

impl Answer {
    /// Whether words for the model would reach it with this answer.
    pub fn has_room(&self, host: Host, stage: HookStage) -> bool {
        match (stage, &self.word) {
            (HookStage::Start | HookStage::End, _) | (_, Word::Ask(_)) => false,
            (HookStage::BeforeTool, Word::Pass | Word::Rewrite(_)) => host != Host::Gemini,
            _ => true,
        }
    }

    /// The text to print, if there is anything to say.
    pub fn encode(
        self,
        host: Host,
        stage: HookStage,
        event: &str,
    ) -> serde_json::Result<Option<String>> {
        let (mut top, mut specific) = (Object::default(), Object::default());
        let mut context = Some(self.context.join("\n")).filter(|text| !text.is_empty());
        let block = if host == Host::Gemini { "deny" } else { "block" };
        match self.word {
            Word::Pass => {}
            Word::Deny(why) => {
                let why = context.take().map_or(why.clone(), |more| format!("{why}\n{more}"));
                match host {
                    Host::Gemini => top.set("decision", block).set("reason", why),
                    Host::Claude | Host::Codex => decide(&mut specific, "deny", why),
                };
            }
            Word::Ask(why) => _ = decide(&mut specific, "ask", why),
            Word::Rewrite(args) => {
                let key = if host == Host::Gemini { "tool_input" } else { "updatedInput" };
                specific.0.insert(key, args);
                if host == Host::Codex {
                    specific.set("permissionDecision", "allow");
                }
            }
        }
        match (stage, self.stop, context) {
            (HookStage::Prompt, Some(why), _)
            | (HookStage::Rest | HookStage::Return, None, Some(why)) => {
                top.set("decision", block).set("reason", why);
            }
            (HookStage::BeforeTool | HookStage::AfterTool, Some(why), _) if host.can_stop() => {
                top.set("continue", false).set("stopReason", why);
            }
            (_, _, Some(context)) => _ = specific.set("additionalContext", context),
            _ => {}
        }
        if let Some(warning) = self.warning {
            top.set("systemMessage", warning);
        }
        if !specific.0.is_empty() {
            specific.set("hookEventName", event);
            top.0.insert("hookSpecificOutput", serde_json::value::to_raw_value(&specific)?.into());
        }
        (!top.0.is_empty()).then(|| serde_json::to_string(&top)).transpose()
    }
}

fn decide<'a>(specific: &'a mut Object, decision: &str, why: String) -> &'a mut Object {
    specific.set("permissionDecision", decision).set("permissionDecisionReason", why)
}
