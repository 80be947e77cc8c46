//! Sending an op: the policy's judgement, the plane's own checks, and all that follows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::create::check_name;
use super::inbox::Answer;
use super::json::digest;
use super::live::{LoadedSession, is_default};
use super::principal::Privilege;
use super::record::{Draft, RecordKind};
use super::work::UnitOfWork;
use super::{Error, Json, OpStatus, Principal, Ruling, SessionStatus, limits};
use crate::analysis::check::Remedy;
use crate::engine::eval::{Request, RequestKind, Session};
use crate::engine::policy::{Action, Mark, Policy, Verdict};

const KEY: &str = "key";

/// An op to send.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Op {
    /// Its name in the policy.
    pub name: String,
    /// Its arguments, as an object.
    #[serde(default)]
    pub args: Json,
    /// Refuse it as `STALE_REVISION` unless the session is at this revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub if_revision: Option<u64>,
    /// Makes a retry safe: once an op with this key is accepted, sending it again only repeats
    /// the answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

/// The answer to an op.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SendResponse {
    /// The session that it went to.
    pub session: String,
    /// Whether it was accepted, and why.
    #[serde(flatten)]
    pub ruling: Ruling,
    /// The id of an accepted op. A no-op has that of the unapplied op that it repeats, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// What has become of an accepted op.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<OpStatus>,
    /// The session's revision afterwards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// Whether its key had been seen, so that this only repeats the first answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeated: bool,
    /// The descendants that also accepted it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cascaded: Vec<String>,
    /// The session, for an op that `does observe`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Box<SessionStatus>>,
}

/// On whose authority an op is sent.
#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    Principal,
    /// The engine's own, on behalf of the principal.
    Runtime,
    Trip {
        name: &'a str,
        reason: &'a str,
    },
}

/// An op as one session gets it.
#[derive(Clone, Copy)]
pub(super) struct Sending<'a> {
    pub op: &'a Op,
    pub origin: Origin<'a>,
    /// The ancestor from which it cascades. That has checked the sender's authority.
    pub via: Option<&'a str>,
}

/// What the runtime does for an op that has passed.
pub(super) enum Deed {
    Nothing,
    Answer(usize, Answer),
    Fork(Box<LoadedSession>, Option<String>),
}

impl Op {
    /// An op without arguments.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Gives it arguments.
    #[must_use]
    pub fn args(self, args: impl Into<Json>) -> Self {
        Self { args: args.into(), ..self }
    }
}

impl SendResponse {
    pub(super) fn new(session: &str, ruling: Ruling) -> Self {
        Self {
            session: session.to_owned(),
            ruling,
            id: None,
            status: None,
            revision: None,
            repeated: false,
            cascaded: Vec::new(),
            observed: None,
        }
    }
}

impl<'a> Sending<'a> {
    pub fn direct(op: &'a Op) -> Self {
        Self { op, origin: Origin::Principal, via: None }
    }

    fn request(&self, policy: &Policy, by: &Principal) -> Request {
        let mut request = policy
            .op(&self.op.name)
            .args(self.op.args.as_str())
            .sender(&by.name, &by.groups)
            .build();
        let role = by.role_in(policy);
        request.role = match (self.origin, role, &request.intent) {
            (Origin::Principal, Some(role), RequestKind::Op(op))
                if self.via.is_none() || policy[*op].senders.contains(role) =>
            {
                role
            }
            (Origin::Principal, ..) if self.via.is_none() => policy.no_role(),
            _ => policy.engine_role(),
        };
        request
    }

    pub fn draft(&self, ruling: &Ruling, action: impl Into<String>) -> Draft<'a> {
        let mut draft = Draft::new(RecordKind::Op, &self.op.name, action).ruled(ruling);
        draft.trigger = json!({ "op": self.op.name });
        (draft.trigger["args"], draft.is_inexact) = self.op.args.parsed();
        if let Some(ancestor) = self.via {
            draft.trigger["via"] = ancestor.into();
        }
        if self.via.is_some() || !matches!(self.origin, Origin::Principal) {
            draft.trigger["as_engine"] = true.into();
        }
        if let Origin::Trip { name, reason } = self.origin {
            draft.by_engine = true;
            draft.reason.get_or_insert_with(|| reason.to_owned());
            draft.rule.get_or_insert_with(|| name.to_owned());
        }
        draft
    }
}

impl UnitOfWork<'_> {
    pub(super) fn send(&mut self, session: &str, op: &Op) -> Result<SendResponse, Error> {
        match self.open(session) {
            Ok(place) => self.send_to(place, op),
            Err(error) => Ok(SendResponse::new(session, Ruling::of_error(error)?)),
        }
    }

    pub(super) fn send_to(&mut self, place: usize, op: &Op) -> Result<SendResponse, Error> {
        let sending = Sending::direct(op);
        let live = &self.sessions[place];
        if !self.by.reaches(live) {
            let ruling = Ruling::of_error(self.by.out_of_bounds(&live.id))?;
            let SendResponse { session, .. } =
                self.refuse(place, sending, ruling.clone(), false)?;
            return Ok(SendResponse::new(&session, ruling));
        }
        let Some(key) = &op.key else { return self.dispatch_op(place, sending) };
        if let Err(error) = check_name("an idempotency key", key) {
            return self.refuse(place, sending, Ruling::of_error(error)?, false);
        }
        // Agents and tokens have keys of their own, so that none can use up that of another's stop.
        let has_own = self.by.proved || self.by.role.is_none();
        let key = &if has_own { format!("{}\n{key}", self.by.name) } else { key.clone() };
        let print =
            digest(&json!([self.by.name, self.by.role, op.name, op.args.value()]).to_string());
        if let Some(kept) = self.item(place, KEY, key)? {
            let (first_print, mut sent): (String, SendResponse) = serde_json::from_str(&kept)?;
            if first_print != print {
                let ruling = Ruling::refusal("KEY_REUSED", "this key was used for another op");
                return self.refuse(place, sending, ruling, false);
            }
            sent.repeated = true;
            if let Some(status) = &mut sent.observed {
                status.derive_from_vars();
            }
            sent.status =
                sent.id.as_ref().map(|id| self.fate(place, id)).transpose()?.or(sent.status);
            return Ok(self.completed(place, sent));
        }
        let sent = self.dispatch_op(place, sending)?;
        if sent.ruling.passed() {
            let mut stored = sent.clone();
            if let Some(status) = &mut stored.observed {
                status.budgets.clear();
                status.paced = false;
                status.available_ops = Arc::default();
            }
            self.put_item(Some(place), KEY, key, Some(serde_json::to_string(&(print, &stored))?));
        }
        Ok(sent)
    }

    /// This searches, so it has a command of its own, which locks nothing.
    pub(super) fn remedy(&mut self, session: &str, op: &Op) -> Result<Option<Remedy>, Error> {
        let place = self.known(session)?;
        self.by.must(Privilege::Observe, &self.sessions[place])?;
        let Some((policy, session)) = self.sessions[place].judge() else { return Ok(None) };
        Ok(policy.remedy(session, &Sending::direct(op).request(policy, self.by)))
    }

    /// Judges an op, carries it out, and then runs the trips.
    pub(super) fn dispatch_op(
        &mut self,
        place: usize,
        sending: Sending<'_>,
    ) -> Result<SendResponse, Error> {
        let sent = self.judge_op(place, sending)?;
        if sent.ruling.passed() && !sent.ruling.noop {
            self.run_trips(place)?;
        }
        Ok(self.completed(place, sent))
    }

    fn completed(&self, place: usize, mut sent: SendResponse) -> SendResponse {
        let body = &self.sessions[place].body;
        (sent.ruling.state, sent.revision) = (Some(body.state.clone()), Some(body.revision));
        sent
    }

    fn judge_op(&mut self, place: usize, sending: Sending<'_>) -> Result<SendResponse, Error> {
        let pinned = Arc::clone(&self.sessions[place].pinned);
        let live = &self.sessions[place];
        let (Ok(policy), Some(before)) = (&pinned.policy, &live.session) else {
            return self.brake(place, sending);
        };
        let request = sending.request(policy, self.by);
        let mut after = before.clone();
        let (decision, _) = policy.step(Verdict::Pass, &mut after, &request);
        let ruling = Ruling::of(policy, before, &request, decision);
        let is_stale = sending.via.is_none()
            && sending.op.if_revision.is_some_and(|wanted| wanted != live.body.revision);
        if is_stale && ruling.reason.as_deref() != Some("NOT_PERMITTED") {
            let message = format!("the session has moved on to revision {}", live.body.revision);
            return self.refuse(place, sending, Ruling::refusal("STALE_REVISION", message), false);
        }
        let (RequestKind::Op(id), true) = (&request.intent, ruling.passed()) else {
            return self.refuse(place, sending, ruling, true);
        };
        let op = &policy[*id];
        let deed = match self.admit_op(place, sending, op, &after, ruling.noop) {
            Ok(deed) => deed,
            Err(error) => return self.refuse(place, sending, Ruling::of_error(error)?, false),
        };
        self.sessions[place].session = Some(after);
        let mut sent = self.accept(place, sending, ruling, op)?;
        match deed {
            Deed::Nothing => {}
            Deed::Answer(asked, answer) => self.answer(place, asked, answer),
            Deed::Fork(child, checkpoint) => self.fork(place, *child, checkpoint)?,
        }
        if op.does == Some(Action::Observe) {
            sent.observed = Some(Box::new(self.sessions[place].status(self.now, self.by)));
        }
        Ok(sent)
    }

    /// The plane's own checks on an op that the policy has passed.
    fn admit_op(
        &mut self,
        place: usize,
        sending: Sending<'_>,
        op: &crate::engine::policy::OpDefinition,
        after: &Session,
        noop: bool,
    ) -> Result<Deed, Error> {
        let live = &self.sessions[place];
        if sending.op.args.as_str().len() > limits::MAX_OP_BYTES {
            let message = format!("an op's arguments are at most {} bytes", limits::MAX_OP_BYTES);
            return Err(Error::malformed(message));
        }
        if noop {
            return Ok(Deed::Nothing);
        }
        let mark = live.judge().map_or(Mark::Aborts, |(policy, _)| after.mark(policy));
        if live.has_ended() && mark != Mark::Final && op.does != Some(Action::Observe) {
            return Err(Error::refused("NOT_RUNNING", "the session has ended"));
        }
        let stops = mark != live.mark() && mark != Mark::Runs;
        let waiting = live.body.queue.iter().filter(|queued| queued.op == op.name).count();
        if waiting >= limits::MAX_PENDING_OPS && !stops {
            let message = format!("{waiting} such ops already wait for the loop to take them");
            return Err(Error::refused("TOO_MANY_OPS", message));
        }
        live.check_measured(after)?;
        match op.does {
            Some(action @ (Action::Approve | Action::Deny)) => {
                self.plan_answer(place, action, &sending.op.args)
            }
            Some(Action::Fork) => self.plan_fork(place, &sending.op.args),
            Some(Action::Finish)
                if live.body.supervised
                    && matches!(sending.origin, Origin::Principal)
                    && (self.by.session.is_some() || !live.is_abandoned()) =>
            {
                let message = "the session ends when its process does; if its supervisor is gone, \
                    stop it, and after a minute this can end it from outside";
                Err(Error::refused("SUPERVISED", message))
            }
            _ => Ok(Deed::Nothing),
        }
    }

    pub(super) fn refuse(
        &mut self,
        place: usize,
        sending: Sending<'_>,
        ruling: Ruling,
        by_policy: bool,
    ) -> Result<SendResponse, Error> {
        let mut draft = sending.draft(&ruling, "refused");
        draft.by_policy = by_policy;
        self.record(place, draft)?;
        Ok(self.completed(place, SendResponse::new(&self.sessions[place].id, ruling)))
    }
}
