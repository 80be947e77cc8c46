//! Turning an event into a record.
//!
//! A command describes what happened in a [`RecordDraft`]. [`RecordDraft::seal`] adds what the
//! session knows, masks secrets, and links the record into the session's hash chain.

use std::mem;

use serde::Serialize;
use serde_json::{Value, json};

use super::knowledge::session_facts;
use super::redact::{mask_secrets_in_json, mask_secrets_in_text};
use super::truncate::truncate_json;
use crate::control::plane::api::call::{Call, Review};
use crate::control::plane::api::encoding::{is_default, sha256_hex};
use crate::control::plane::api::error::Error;
use crate::control::plane::api::json::Json;
use crate::control::plane::api::principal::{ENGINE, Principal};
use crate::control::plane::api::record::{Envelope, Lineage, RecordKind, RecordRow};
use crate::control::plane::api::ruling::Ruling;
use crate::control::plane::limits::{MAX_FIELD_BYTES, MAX_NAME_BYTES};
use crate::control::plane::session::LoadedSession;
use crate::control::plane::time::timestamp_from_millis;
use crate::engine::policy::Verdict;

const RECORD_FORMAT_VERSION: u32 = 1;

/// A record, without the fields that the session and the command supply. `Envelope` and `Lineage`
/// describe the fields. Those of the lineage that are left empty get a default.
pub struct RecordDraft<'a> {
    kind: RecordKind,
    name: &'a str,
    pub id: Option<String>,
    pub author: Author,
    /// Whether the verdict is the policy's own, so that another policy can judge the request again.
    pub by_policy: bool,
    pub verdict: Option<Verdict>,
    pub reason: Option<String>,
    pub rule: Option<String>,
    /// The session's state before the event, if the event changed it.
    pub previous_state: Option<String>,
    pub trigger: Value,
    /// Whether the arguments in `trigger` differ from those that were judged.
    has_inexact_args: bool,
    pub knowledge: Value,
    rules_applied: Vec<String>,
    pub alternatives: Vec<String>,
    pub action_taken: String,
}

/// To whom a record or a queued op is attributed.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    /// The principal who gave the current command.
    Principal,
    /// opgate itself, as when a trip fires or a call expires.
    Engine,
}

/// The name and the role of an [`Author`].
pub struct RecordSender {
    pub name: String,
    pub role: String,
}

/// The erasable part of a record. The salt keeps anybody from guessing an erased payload and
/// confirming the guess by its digest.
#[derive(Serialize)]
struct Payload<'a> {
    salt: &'a str,
    #[serde(flatten)]
    lineage: Lineage,
}

impl<'a> RecordDraft<'a> {
    /// A draft of an event that has no verdict. A `name` that is too long is cut short.
    pub fn new(kind: RecordKind, name: &'a str, action_taken: impl Into<String>) -> Self {
        Self {
            kind,
            name: &name[..name.floor_char_boundary(MAX_NAME_BYTES)],
            id: None,
            author: Author::Principal,
            by_policy: false,
            verdict: None,
            reason: None,
            rule: None,
            previous_state: None,
            trigger: Value::Null,
            has_inexact_args: false,
            knowledge: Value::Null,
            rules_applied: Vec::new(),
            alternatives: Vec::new(),
            action_taken: action_taken.into(),
        }
    }

    /// A draft of the ruling on an op.
    pub fn for_op(name: &'a str, args: &Json, ruling: &Ruling, action_taken: &str) -> Self {
        let mut draft = Self::new(RecordKind::Op, name, action_taken);
        draft.set_ruling(ruling);
        draft.trigger = json!({ "op": name });
        draft.set_args(args);
        draft
    }

    /// A draft of the ruling on a call. Its trigger has all that is needed to judge the call again.
    pub fn for_call(call: &'a Call, ruling: &Ruling, action_taken: &str) -> Self {
        let mut draft = Self::new(RecordKind::Call, &call.tool, action_taken);
        draft.set_ruling(ruling);
        draft.id.clone_from(&call.id);

        draft.trigger = json!({ "tool": call.tool });
        draft.set_args(&call.args);
        for (key, text) in [("cwd", &call.cwd), ("home", &call.home), ("undo", &call.undo)] {
            if let Some(text) = text {
                draft.trigger[key] = text.as_str().into();
            }
        }
        if let Some(snapshot) = &call.survey
            && !is_default(snapshot)
        {
            draft.trigger["survey"] = json!(snapshot);
        }
        if call.review != Review::Inbox {
            draft.trigger["review"] = json!(call.review);
        }
        draft
    }

    /// Makes this the next record of `session`, and gives the row to store. `principal` gave the
    /// current command, at the time `now`.
    pub fn seal(
        mut self,
        session: &mut LoadedSession,
        principal: &Principal,
        salt: &str,
        now: i64,
    ) -> Result<RecordRow, Error> {
        // A policy can read the sender's groups, so a replay of the decision needs them.
        if !principal.groups.is_empty() && self.trigger.is_object() && self.verdict.is_some() {
            self.trigger["groups"] = json!(principal.groups);
        }
        let payload =
            serde_json::to_string(&Payload { salt, lineage: self.take_lineage(session) })?;

        session.record_count += 1;
        session.is_dirty = true;
        let sender = self.author.sender(principal, session);
        let envelope = serde_json::to_string(&Envelope {
            format: RECORD_FORMAT_VERSION,
            session: session.id.clone(),
            number: session.record_count.unsigned_abs(),
            time: timestamp_from_millis(now),
            event: self.kind,
            name: self.name.to_owned(),
            // A caller can make up a call's id, so one that is too long is left out.
            id: self.id.filter(|id| id.len() <= MAX_NAME_BYTES),
            sender: sender.name,
            role: sender.role,
            proved: principal.proved || self.author == Author::Engine,
            verdict: self.verdict,
            reason: self.reason,
            rule: self.rule,
            from: self.previous_state,
            state: session.stored.state.clone(),
            revision: session.stored.revision,
            policy: session.stored.policy_digest.clone(),
            payload: sha256_hex(&payload),
            previous: mem::take(&mut session.stored.last_record_hash),
        })?;

        let hash = sha256_hex(&envelope);
        session.stored.last_record_hash.clone_from(&hash);
        session.stored.last_note = match self.kind {
            RecordKind::Note => Some(self.name.to_owned()),
            _ => None,
        };

        // The store assigns the cursor.
        let session = session.id.clone();
        Ok(RecordRow { cursor: 0, session, envelope, payload: Some(payload), hash })
    }

    fn set_ruling(&mut self, ruling: &Ruling) {
        self.verdict = Some(ruling.verdict);
        self.reason.clone_from(&ruling.reason);
        self.rule.clone_from(&ruling.rule);

        if let Some(explanation) = &ruling.explanation {
            if let (Some(clause), Some(position)) = (&explanation.clause, &explanation.position) {
                self.rules_applied.push(format!("{clause} ({position})"));
            }
            self.rules_applied.push(explanation.message.clone());
        }
    }

    fn set_args(&mut self, args: &Json) {
        let parsed = args.parse();
        self.trigger["args"] = parsed.value;
        self.has_inexact_args = parsed.is_inexact;
    }

    /// Moves the lineage's fields out of the draft, with defaults filled in and secrets masked.
    fn take_lineage(&mut self, session: &LoadedSession) -> Lineage {
        if self.trigger.is_null() {
            self.trigger = json!({ "event": self.kind });
        }
        if self.knowledge.is_null() {
            let state = self.previous_state.as_ref().unwrap_or(&session.stored.state);
            self.knowledge = session_facts(session, state).into();
        }
        if self.rules_applied.is_empty() {
            self.rules_applied.push(self.default_rule_applied());
        }
        if self.alternatives.is_empty() {
            self.alternatives.push(default_alternative(self.verdict).to_owned());
        }

        let is_trigger_altered = sanitize_json(&mut self.trigger);
        sanitize_json(&mut self.knowledge);
        self.rules_applied.iter_mut().for_each(sanitize_text);
        self.alternatives.iter_mut().for_each(sanitize_text);
        sanitize_text(&mut self.action_taken);

        Lineage {
            trigger: self.trigger.take(),
            knowledge: self.knowledge.take(),
            rules_applied: mem::take(&mut self.rules_applied),
            alternatives_considered: mem::take(&mut self.alternatives),
            action_taken: mem::take(&mut self.action_taken),
            by_policy: self.by_policy,
            masked: is_trigger_altered || self.has_inexact_args,
        }
    }

    fn default_rule_applied(&self) -> String {
        match (&self.rule, self.kind) {
            (Some(trip), _) if self.author == Author::Engine => format!("trip {trip}"),
            (Some(rule), _) => format!("rule {rule}"),
            (None, RecordKind::Op) => format!("op {}", self.name),
            (None, RecordKind::Call) => "default".to_owned(),
            (None, _) => "none: this is a fact, not a decision".to_owned(),
        }
    }
}

impl Author {
    /// The name and the role to put on record. `principal` gave the current command.
    pub fn sender(self, principal: &Principal, session: &LoadedSession) -> RecordSender {
        if self == Self::Engine {
            return RecordSender { name: ENGINE.to_owned(), role: ENGINE.to_owned() };
        }

        // A session's own loop names no role, so the policy supplies one.
        let role = principal.role.as_deref().or_else(|| {
            let (policy, _) = session.engine()?;
            Some(policy.role_name(principal.role_in(policy)?))
        });
        RecordSender { name: principal.name.clone(), role: role.unwrap_or_default().to_owned() }
    }
}

fn default_alternative(verdict: Option<Verdict>) -> &'static str {
    match verdict {
        Some(Verdict::Pass) => "refuse: nothing forbids it",
        Some(Verdict::Review) => "pass: not without a person's approval",
        Some(Verdict::Fail) => "pass or review: no approval lifts a refusal",
        None => "none",
    }
}

/// Masks the secrets in a field and cuts it to size. Returns whether that changed it.
fn sanitize_json(field: &mut Value) -> bool {
    let had_secrets = mask_secrets_in_json(field);
    let was_too_long = truncate_json(field, MAX_FIELD_BYTES);
    had_secrets || was_too_long
}

/// Masks the secrets in a line of prose and cuts it to size.
fn sanitize_text(text: &mut String) {
    mask_secrets_in_text(text);
    text.truncate(text.floor_char_boundary(MAX_FIELD_BYTES));
}
