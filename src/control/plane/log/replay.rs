//! Judging past ops and calls again under another policy, to see which verdicts it would change.
//!
//! Each request is judged in the state, and with the usage, that its record gives. So one changed
//! verdict doesn't change all those that follow. Records don't hold the vars, so those start from
//! the session's first record and follow the new policy's effects, for the ops and the calls that
//! really went ahead.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::knowledge::restore_facts;
use crate::control::plane::api::call::{Call, Review};
use crate::control::plane::api::principal::Principal;
use crate::control::plane::api::record::{Envelope, Lineage, Record, RecordKind};
use crate::engine::eval::{Identity, Request, Session};
use crate::engine::policy::{Policy, Verdict};

/// What a policy would have decided differently.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replay {
    /// How many decisions were made again.
    pub judged: u64,
    /// How many could not be made again, because their arguments were masked, cut or erased.
    pub skipped: u64,
    /// The decisions whose verdict or reason differs, oldest first.
    pub changed: Vec<ChangedDecision>,
}

/// One decision that would differ under the new policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangedDecision {
    /// The id of the session.
    pub session: String,
    /// The number of the decision's record within the session.
    pub number: u64,
    /// The name of the op or the tool.
    pub name: String,
    /// The arguments of the op or the call.
    pub args: Value,
    /// The verdict at the time, before any approval.
    pub was: Verdict,
    /// The reason at the time.
    pub was_reason: Option<String>,
    /// The verdict under the new policy.
    pub verdict: Verdict,
    /// The reason under the new policy.
    pub reason: Option<String>,
    /// The rule of the new policy that decides.
    pub rule: Option<String>,
}

/// Replays a log that it is given one record at a time, in order, from each session's first.
pub(crate) struct Replayer<'a> {
    /// The new policy.
    policy: &'a Policy,
    /// Each session as it would be under the new policy, by its id.
    sessions: FxHashMap<String, Session>,
    /// The result so far.
    pub report: Replay,
}

impl<'a> Replayer<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        Self { policy, sessions: FxHashMap::default(), report: Replay::default() }
    }

    /// Replays the next record of the log.
    pub fn replay_record(&mut self, record: &Record) {
        let envelope = &record.envelope;
        if envelope.event == RecordKind::Created
            && let Some(lineage) = &record.lineage
        {
            let session = self.initial_session(envelope, lineage);
            self.sessions.insert(envelope.session.clone(), session);
            return;
        }

        // Only the policy's own decisions count. An erased record may have been one.
        let Some(old_verdict) = envelope.verdict else {
            return;
        };
        if record.lineage.as_ref().is_some_and(|lineage| !lineage.by_policy) {
            return;
        }

        match (&record.lineage, self.sessions.get_mut(&envelope.session)) {
            (Some(lineage), Some(session)) if !lineage.masked => {
                self.report.judged += 1;
                let change = judge_again(self.policy, session, envelope, lineage, old_verdict);
                self.report.changed.extend(change);
            }
            _ => self.report.skipped += 1,
        }
    }

    /// The session that a record of creation describes, under the new policy.
    fn initial_session(&self, envelope: &Envelope, lineage: &Lineage) -> Session {
        let trigger = &lineage.trigger;
        let mut session = self.policy.blank_session();

        if let Some(parent_id) = trigger["parent"].as_str()
            && let Some(parent) = self.sessions.get(parent_id)
        {
            session.vars.clone_from(&parent.vars);
        }
        if let Some(vars) = lineage.knowledge["vars"].as_object() {
            for (name, value) in vars {
                // The new policy may lack a var or give it another type. Such a var is left out.
                let _ = self.policy.carry_var(&mut session, name, value);
            }
        }

        session.identify(Identity {
            id: envelope.session.clone(),
            lane: read_or_default(&trigger["lane"]),
            wave: read_or_default(&trigger["wave"]),
            labels: read_or_default(&trigger["labels"]),
            own_files: read_or_default(&trigger["own_files"]),
            root: read_or_default(&trigger["root"]),
        });
        session
    }
}

/// Judges a recorded request under `policy`, and describes the change if the result differs.
fn judge_again(
    policy: &Policy,
    session: &mut Session,
    envelope: &Envelope,
    lineage: &Lineage,
    old_verdict: Verdict,
) -> Option<ChangedDecision> {
    let trigger = &lineage.trigger;
    restore_facts(policy, session, &lineage.knowledge);
    let request = recorded_request(policy, envelope, trigger);
    let decision = policy.decide(session, &request);

    // The new policy's effects apply if the request really went ahead. A rule that fails a call can
    // have effects too, and those apply if both policies refuse it.
    let review: Review = read_or_default(&trigger["review"]);
    let went_ahead =
        old_verdict == Verdict::Pass || (old_verdict == Verdict::Review && review == Review::Host);
    let both_refuse = old_verdict == Verdict::Fail && decision.verdict() == Verdict::Fail;
    if review != Review::Recheck && (went_ahead || both_refuse) {
        let _ = policy.apply_without_trips(Verdict::Review, session, &request);
    }

    // An approved call is recorded as a `pass` that keeps the reason for its review.
    let needed_approval = old_verdict == Verdict::Pass
        && envelope.reason.is_some()
        && !trigger["approved_by"].is_null();
    let was = if needed_approval { Verdict::Review } else { old_verdict };
    // The `pass` of a trip's op has the trip's reason, which is no reason for a verdict.
    let was_reason = if was == Verdict::Pass { None } else { envelope.reason.as_deref() };

    let reason = decision.reason(policy);
    if was == decision.verdict() && was_reason == reason {
        return None;
    }
    Some(ChangedDecision {
        session: envelope.session.clone(),
        number: envelope.number,
        name: envelope.name.clone(),
        args: trigger["args"].clone(),
        was,
        was_reason: was_reason.map(str::to_owned),
        verdict: decision.verdict(),
        reason: reason.map(str::to_owned),
        rule: decision.rule(policy).map(str::to_owned),
    })
}

/// Rebuilds the op or the call that a record describes.
fn recorded_request(policy: &Policy, envelope: &Envelope, trigger: &Value) -> Request {
    let sender = Principal {
        name: envelope.sender.clone(),
        role: if envelope.role.is_empty() { None } else { Some(envelope.role.clone()) },
        groups: read_or_default(&trigger["groups"]),
        ..Principal::default()
    };

    if envelope.event == RecordKind::Call {
        let tool: &str = read_or_default(&trigger["tool"]);
        let call = Call {
            cwd: read_or_default(&trigger["cwd"]),
            home: read_or_default(&trigger["home"]),
            survey: read_or_default(&trigger["survey"]),
            ..Call::new(tool, trigger["args"].clone())
        };
        return call.to_engine_request(policy, &sender);
    }

    let args = trigger["args"].to_string();
    let mut request =
        policy.op(&envelope.name).args(&args).sender(&sender.name, &sender.groups).build();
    request.role = if trigger["as_engine"] == true {
        policy.engine_role()
    } else {
        sender.role_in(policy).unwrap_or(policy.no_role())
    };
    request
}

/// Reads a member of a record's trigger. One that is absent or of another type gives the default.
fn read_or_default<'a, T: Deserialize<'a> + Default>(value: &'a Value) -> T {
    T::deserialize(value).unwrap_or_default()
}
