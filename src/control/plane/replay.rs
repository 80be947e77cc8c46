//! Judging the past under another policy.
//!
//! Each decision is made in the state, and with the usage, that its record gives, so one changed
//! verdict doesn't change all that follow. Vars follow the new policy's effects, for the ops and
//! the calls that really went ahead.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::create::with_vars;
use super::live::duration;
use super::{Call, Envelope, Lineage, Principal, Record, RecordKind, Review};
use crate::engine::eval::{Identity, Request, Session};
use crate::engine::policy::{Policy, VarId, Verdict};

/// What a policy would have decided differently.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replay {
    /// How many decisions were made again.
    pub judged: u64,
    /// How many could not be, since their arguments were masked, cut or erased.
    pub skipped: u64,
    /// Those whose verdict or reason differs, oldest first.
    pub changed: Vec<ChangedDecision>,
}

/// One decision that would differ.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangedDecision {
    /// The session.
    pub session: String,
    /// The number of its record.
    pub number: u64,
    /// The op or the tool.
    pub name: String,
    /// Its arguments.
    pub args: Value,
    /// The verdict then, before any approval.
    pub was: Verdict,
    /// The reason then.
    pub was_reason: Option<String>,
    /// The verdict under the new policy.
    pub verdict: Verdict,
    /// The reason under the new policy.
    pub reason: Option<String>,
    /// The new policy's rule.
    pub rule: Option<String>,
}

/// Takes the records of whole sessions, in order.
pub(crate) struct Replayer<'a> {
    policy: &'a Policy,
    sessions: FxHashMap<String, Session>,
    pub found: Replay,
}

impl<'a> Replayer<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        Self { policy, sessions: FxHashMap::default(), found: Replay::default() }
    }

    pub fn take(&mut self, record: &Record) {
        let (policy, envelope) = (self.policy, &record.envelope);
        match (&record.lineage, envelope.verdict) {
            (Some(lineage), _) if envelope.event == RecordKind::Created => {
                let session = self.first_session(envelope, lineage);
                self.sessions.insert(envelope.session.clone(), session);
            }
            (_, None) => {}
            (Some(lineage), _) if !lineage.by_policy => {}
            (Some(lineage), Some(verdict)) if !lineage.masked => {
                match self.sessions.get_mut(&envelope.session) {
                    Some(session) => {
                        self.found.judged += 1;
                        self.found
                            .changed
                            .extend(judge(policy, session, envelope, lineage, verdict));
                    }
                    None => self.found.skipped += 1,
                }
            }
            _ => self.found.skipped += 1,
        }
    }

    fn first_session(&self, envelope: &Envelope, lineage: &Lineage) -> Session {
        let (policy, trigger) = (self.policy, &lineage.trigger);
        let parent = trigger["parent"].as_str().and_then(|parent| self.sessions.get(parent));
        let mut session = policy.blank_session();
        if let Some(parent) = parent {
            session.vars.clone_from(&parent.vars);
        }
        // One at a time, since the new policy may lack a var, or give it another type.
        for (name, value) in lineage.knowledge["vars"].as_object().into_iter().flatten() {
            let given = with_vars(policy, [(name.clone(), value.clone())].into_iter().collect());
            if let (Ok(given), Some(var)) = (given, policy.names.vars.get(name.as_str())) {
                session.vars[var.index()] = given.vars[var.index()].clone();
            }
        }
        session.identify(Identity {
            id: envelope.session.clone(),
            lane: read(&trigger["lane"]),
            wave: read(&trigger["wave"]),
            labels: read(&trigger["labels"]),
            own_files: read(&trigger["own_files"]),
            root: read(&trigger["root"]),
        });
        session
    }
}

fn read<'a, T: Deserialize<'a> + Default>(value: &'a Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

fn judge(
    policy: &Policy,
    session: &mut Session,
    envelope: &Envelope,
    lineage: &Lineage,
    verdict: Verdict,
) -> Option<ChangedDecision> {
    recall(policy, session, &lineage.knowledge);
    let (trigger, request) = (&lineage.trigger, request(policy, envelope, &lineage.trigger));
    let decision = policy.decide(session, &request);
    let review: Review = read(&trigger["review"]);
    let went_ahead =
        verdict == Verdict::Pass || (verdict == Verdict::Review && review == Review::Host);
    let both_refuse = verdict == Verdict::Fail && decision.verdict() == Verdict::Fail;
    if review != Review::Recheck && (went_ahead || both_refuse) {
        let _ = policy.step(Verdict::Review, session, &request);
    }
    let is_lifted =
        !trigger["approved_by"].is_null() && verdict == Verdict::Pass && envelope.reason.is_some();
    let was = if is_lifted { Verdict::Review } else { verdict };
    let was_reason = envelope.reason.clone().filter(|_| was != Verdict::Pass);
    let reason = decision.reason(policy).map(str::to_owned);
    ((was, &was_reason) != (decision.verdict(), &reason)).then(|| ChangedDecision {
        session: envelope.session.clone(),
        number: envelope.number,
        name: envelope.name.clone(),
        args: trigger["args"].clone(),
        was,
        was_reason,
        verdict: decision.verdict(),
        reason,
        rule: decision.rule(policy).map(str::to_owned),
    })
}

/// Puts a session in the state, and gives it the usage, that a record knew.
fn recall(policy: &Policy, session: &mut Session, known: &Value) {
    if let Some(state) = known["state"].as_str().and_then(|name| policy.names.states.find(name)) {
        session.vars[VarId::STATE.index()] = crate::base::value::Value::Enum(state);
    }
    session.turn_over = read(&known["turn_over"]);
    let count = |name: &str| read::<i64>(&known[name]);
    let amount = |name: &str| read::<&str>(&known[name]).parse().unwrap_or_default();
    let used = &mut session.used;
    (used.turns, used.tokens, used.context_tokens) =
        (count("turns"), count("tokens"), count("context_tokens"));
    (used.calls, used.questions, used.refusals_in_row) =
        (count("calls"), count("questions"), count("refusals_in_row"));
    (used.spend, used.throughput) = (amount("spend"), amount("throughput"));
    (used.wall, used.in_state) = (duration(count("wall")), duration(count("in_state")));
    used.unwitnessed_for = duration(count("unwitnessed_for"));
}

fn request(policy: &Policy, envelope: &Envelope, trigger: &Value) -> Request {
    let role = Some(envelope.role.clone()).filter(|role| !role.is_empty());
    let by = Principal {
        name: envelope.sender.clone(),
        role,
        groups: read(&trigger["groups"]),
        ..Principal::default()
    };
    if envelope.event == RecordKind::Call {
        let call = Call {
            cwd: read(&trigger["cwd"]),
            home: read(&trigger["home"]),
            survey: read(&trigger["survey"]),
            ..Call::new(read::<&str>(&trigger["tool"]), trigger["args"].clone())
        };
        return call.request(policy, &by);
    }
    let args = trigger["args"].to_string();
    let mut request = policy.op(&envelope.name).args(&args).sender(&by.name, &by.groups).build();
    request.role = match read(&trigger["as_engine"]) {
        true => policy.engine_role(),
        false => by.role_in(policy).unwrap_or(policy.no_role()),
    };
    request
}
