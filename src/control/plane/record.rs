//! Lineage records, in a hash chain a session.
//!
//! The hash is over the envelope's stored bytes. Those hold the hash of the record before, and the
//! digest of a salted payload, so a payload can be erased and leave the chain whole.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::json::digest;
use super::live::{LoadedSession, is_default, millis, timestamp};
use super::work::UnitOfWork;
use super::{Error, Ruling, limits, redact};
use crate::engine::policy::Verdict;

const FORMAT: u32 = 1;
/// The name and the role under which trips act.
const ENGINE: &str = "engine";

/// One record of the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Record {
    /// Its place in the whole log. Reading `after` it goes on with no gap.
    pub cursor: i64,
    /// What the chain covers.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// The five fields, unless they have been erased.
    #[serde(flatten)]
    pub lineage: Option<Lineage>,
    /// `complete` when all five fields are filled, and otherwise `partial`.
    pub integrity_check: String,
    /// The SHA-256 of the stored envelope.
    pub hash: String,
}

/// The part of a record that is kept for ever. It holds no arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Envelope {
    /// The version of the record format.
    pub format: u32,
    /// The session.
    pub session: String,
    /// Its place in the session's chain, from 1.
    pub number: u64,
    /// When it was made.
    #[cfg_attr(feature = "server", schema(value_type = String, format = DateTime))]
    pub time: Timestamp,
    /// What happened.
    pub event: RecordKind,
    /// The op or the tool, or the name of a note.
    pub name: String,
    /// The id of the op, or of the call in the inbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Who asked.
    pub sender: String,
    /// In which role.
    pub role: String,
    /// Whether a token proved that, or it was only claimed.
    pub proved: bool,
    /// The answer to an op or a call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// The code of the reason for that, or for the trip that sent the op.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The rule that decided, or the trip.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The state before, if it changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The state afterwards.
    pub state: String,
    /// The revision afterwards.
    pub revision: u64,
    /// The digest of the session's policy.
    pub policy: String,
    /// The SHA-256 of the stored payload.
    pub payload: String,
    /// The hash of the session's record before this one, or nothing for the first.
    pub previous: String,
}

/// What a record tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RecordKind {
    /// The session began.
    Created,
    /// A loop attached.
    Attached,
    /// An op was judged.
    Op,
    /// The loop witnessed an op.
    Applied,
    /// An accepted op will never be applied.
    Undelivered,
    /// A call was judged.
    Call,
    /// A call left the inbox unused.
    Voided,
    /// The loop reported usage.
    Usage,
    /// A snapshot was kept. Its digest is the record's name.
    Checkpoint,
    /// The runtime noted something.
    Note,
    /// The session ended without an op to say so.
    Ended,
    /// The payloads of the records before this one were erased.
    Erased,
}

/// Why something was decided. Secrets are masked, and long text is cut short.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Lineage {
    /// What asked.
    pub trigger: Value,
    /// What was known.
    pub knowledge: Value,
    /// The clause, the trip or the check that decided.
    pub rules_applied: Vec<String>,
    /// What else could have been done.
    pub alternatives_considered: Vec<String>,
    /// What was done.
    pub action_taken: String,
    /// Whether the verdict is the policy's, and not one of the plane's own refusals.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_policy: bool,
    /// Whether some of `trigger` was masked or cut, so that it can't be judged again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub masked: bool,
}

#[derive(Serialize)]
struct Payload<'a> {
    salt: &'a str,
    #[serde(flatten)]
    lineage: Lineage,
}

/// A record as it is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct RecordRow {
    /// Its place in the whole log.
    pub cursor: i64,
    /// The session.
    pub session: String,
    /// The exact text that `hash` is over.
    pub envelope: String,
    /// The exact text that the envelope has a digest of, unless it has been erased.
    pub payload: Option<String>,
    /// The SHA-256 of `envelope`, in hex.
    pub hash: String,
}

/// A record, less what the session and the command supply.
pub(super) struct Draft<'a> {
    event: RecordKind,
    name: &'a str,
    pub id: Option<String>,
    pub by_engine: bool,
    pub by_policy: bool,
    pub verdict: Option<Verdict>,
    pub reason: Option<String>,
    pub rule: Option<String>,
    pub from: Option<String>,
    pub trigger: Value,
    /// Whether `trigger` has some of what was sent as a string, so that it would be judged otherwise.
    pub is_inexact: bool,
    pub knowledge: Value,
    rules: Vec<String>,
    pub alternatives: Vec<String>,
    pub action: String,
}

impl RecordKind {
    /// Its word in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Attached => "attached",
            Self::Op => "op",
            Self::Applied => "applied",
            Self::Undelivered => "undelivered",
            Self::Call => "call",
            Self::Voided => "voided",
            Self::Usage => "usage",
            Self::Checkpoint => "checkpoint",
            Self::Note => "note",
            Self::Ended => "ended",
            Self::Erased => "erased",
        }
    }
}

impl<'a> Draft<'a> {
    pub fn new(event: RecordKind, name: &'a str, action: impl Into<String>) -> Self {
        Self {
            event,
            name: &name[..name.floor_char_boundary(limits::MAX_NAME_BYTES)],
            id: None,
            by_engine: false,
            by_policy: false,
            verdict: None,
            reason: None,
            rule: None,
            from: None,
            trigger: Value::Null,
            is_inexact: false,
            knowledge: Value::Null,
            rules: Vec::new(),
            alternatives: Vec::new(),
            action: action.into(),
        }
    }

    pub fn ruled(mut self, ruling: &Ruling) -> Self {
        self.verdict = Some(ruling.verdict);
        (self.reason, self.rule) = (ruling.reason.clone(), ruling.rule.clone());
        if let Some(explanation) = &ruling.explanation {
            let clause = explanation.clause.iter().zip(&explanation.position);
            self.rules.extend(clause.map(|(clause, position)| format!("{clause} ({position})")));
            self.rules.push(explanation.message.clone());
        }
        self
    }

    fn lineage(&mut self, live: &LoadedSession) -> Lineage {
        let mut trigger = match self.trigger.take() {
            Value::Null => json!({ "event": self.event }),
            trigger => trigger,
        };
        let mut knowledge = match self.knowledge.take() {
            Value::Null => Value::Object(live.facts(self.from.as_ref())),
            knowledge => knowledge,
        };
        let masked = redact::field(&mut trigger) || self.is_inexact;
        redact::field(&mut knowledge);
        let mut rules = std::mem::take(&mut self.rules);
        if rules.is_empty() {
            rules.push(match (&self.rule, self.event) {
                (Some(trip), _) if self.by_engine => format!("trip {trip}"),
                (Some(rule), _) => format!("rule {rule}"),
                (None, RecordKind::Op) => format!("op {}", self.name),
                (None, RecordKind::Call) => "default".to_owned(),
                (None, _) => "none: this is a fact, not a decision".to_owned(),
            });
        }
        let mut alternatives = std::mem::take(&mut self.alternatives);
        if alternatives.is_empty() {
            alternatives.push(String::from(match self.verdict {
                Some(Verdict::Pass) => "refuse: nothing forbids it",
                Some(Verdict::Review) => "pass: not without a person's approval",
                Some(Verdict::Fail) => "pass or review: no approval lifts a refusal",
                None => "none",
            }));
        }
        let mut action = std::mem::take(&mut self.action);
        rules.iter_mut().chain(&mut alternatives).chain([&mut action]).for_each(redact::line);
        Lineage {
            trigger,
            knowledge,
            rules_applied: rules,
            alternatives_considered: alternatives,
            action_taken: action,
            by_policy: self.by_policy,
            masked,
        }
    }
}

impl LoadedSession {
    /// The state, and each `used` fact that is not zero. Times are in milliseconds.
    fn facts(&self, state: Option<&String>) -> Map<String, Value> {
        let mut facts = Map::new();
        facts.insert("state".to_owned(), state.unwrap_or(&self.body.state).as_str().into());
        let Some(session) = &self.session else { return facts };
        let used = &session.used;
        let counts = [
            ("turns", used.turns),
            ("tokens", used.tokens),
            ("context_tokens", used.context_tokens),
            ("calls", used.calls),
            ("questions", used.questions),
            ("refusals_in_row", used.refusals_in_row),
            ("wall", millis(used.wall)),
            ("in_state", millis(used.in_state)),
            ("unwitnessed_for", millis(used.unwitnessed_for)),
        ];
        let counts = counts.into_iter().filter(|(_, count)| *count != 0);
        facts.extend(counts.map(|(name, count)| (name.to_owned(), count.into())));
        let amounts = [("spend", used.spend), ("throughput", used.throughput)];
        let amounts = amounts.into_iter().filter(|(_, amount)| !amount.is_zero());
        facts.extend(amounts.map(|(name, amount)| (name.to_owned(), amount.to_string().into())));
        if session.turn_over {
            facts.insert("turn_over".to_owned(), true.into());
        }
        facts
    }

    /// What was known when a call got `ruling`.
    pub(super) fn knowledge(&self, ruling: &Ruling) -> Value {
        let mut facts = self.facts(None);
        if let Some(explanation) = &ruling.explanation {
            facts.extend(explanation.part.as_ref().map(|part| ("part".to_owned(), json!(part))));
            if !explanation.values.is_empty() {
                facts.insert("values".to_owned(), explanation.values.clone().into());
            }
        }
        facts.into()
    }
}

impl UnitOfWork<'_> {
    /// The name and the role to put on record.
    pub(super) fn author(&self, place: usize, by_engine: bool) -> (&str, &str) {
        let own_loop = || {
            let (policy, _) = self.sessions[place].judge()?;
            Some(policy.role_name(self.by.role_in(policy)?))
        };
        match by_engine {
            true => (ENGINE, ENGINE),
            false => (&self.by.name, self.by.role.as_deref().or_else(own_loop).unwrap_or_default()),
        }
    }

    pub(super) fn record(&mut self, place: usize, mut draft: Draft<'_>) -> Result<(), Error> {
        let (sender, role) = self.author(place, draft.by_engine);
        let (sender, role) = (sender.to_owned(), role.to_owned());
        let live = &mut self.sessions[place];
        if !self.by.groups.is_empty() && draft.trigger.is_object() && draft.verdict.is_some() {
            draft.trigger["groups"] = json!(self.by.groups);
        }
        let payload =
            serde_json::to_string(&Payload { salt: &self.salt, lineage: draft.lineage(live) })?;
        (live.records, live.changed) = (live.records + 1, true);
        let envelope = serde_json::to_string(&Envelope {
            format: FORMAT,
            session: live.id.clone(),
            number: live.records.unsigned_abs(),
            time: timestamp(self.now),
            event: draft.event,
            name: draft.name.to_owned(),
            id: draft.id.filter(|id| id.len() <= limits::MAX_NAME_BYTES),
            sender,
            role,
            proved: self.by.proved || draft.by_engine,
            verdict: draft.verdict,
            reason: draft.reason,
            rule: draft.rule,
            from: draft.from,
            state: live.body.state.clone(),
            revision: live.body.revision,
            policy: live.body.policy.clone(),
            payload: digest(&payload),
            previous: std::mem::take(&mut live.body.head),
        })?;
        live.body.head = digest(&envelope);
        live.body.note = (draft.event == RecordKind::Note).then(|| draft.name.to_owned());
        let (session, hash) = (live.id.clone(), live.body.head.clone());
        self.entries.push(RecordRow { cursor: 0, session, envelope, payload: Some(payload), hash });
        Ok(())
    }
}

impl Record {
    pub(super) fn new(entry: RecordRow, envelope: Envelope) -> Result<Self, Error> {
        let lineage: Option<Lineage> =
            entry.payload.as_deref().map(serde_json::from_str).transpose()?;
        let integrity_check = if lineage.is_some() { "complete" } else { "partial" }.to_owned();
        Ok(Self { cursor: entry.cursor, envelope, lineage, integrity_check, hash: entry.hash })
    }
}
