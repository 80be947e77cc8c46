//! The loop's side, but for calls: attaching, taking ops, witnessing them, and ending.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::create::check_name;
use super::gate::UNDO;
use super::ops::{Origin, Sending};
use super::principal::Privilege;
use super::queue::op_id;
use super::record::{Draft, RecordKind};
use super::work::UnitOfWork;
use super::{Delivery, Error, Json, Measure, Op, Reply, SessionStatus, limits};
use crate::engine::policy::{Action, Landing, Mark};

/// What a loop finds at a boundary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Boundary {
    /// The session's state.
    pub state: String,
    /// What the loop is to do once it has taken the ops.
    pub mark: Mark,
    /// The reason of the trip that put the session in this state.
    pub cause: Option<String>,
    /// The ops that land here: stops first, prose last, the rest in order. Each comes again at
    /// every such boundary until it is witnessed.
    pub ops: Vec<Delivery>,
    /// With a drain, the undo notes of the calls that went ahead, newest first.
    pub undo: Vec<String>,
    /// The most tokens that the next turn may use.
    pub max_tokens: Option<u64>,
}

/// What a loop did with an op.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Witness {
    /// The op's id.
    pub op: String,
    /// Anything that shows it. For a checkpoint, the loop's own state.
    pub evidence: Option<Json>,
    /// Why the loop can't apply the op, which then ends as `undelivered`.
    pub declined: Option<String>,
    /// Whether it comes from the session's supervisor.
    pub supervisor: bool,
}

impl UnitOfWork<'_> {
    pub(super) fn attach(
        &mut self,
        id: &str,
        measures: &[Measure],
    ) -> Result<SessionStatus, Error> {
        let place = self.open_for(Privilege::Loop, id)?;
        self.mark_attached(place, measures)?;
        Ok(self.sessions[place].status(self.now, self.by))
    }

    fn mark_attached(&mut self, place: usize, measures: &[Measure]) -> Result<(), Error> {
        let body = &mut self.sessions[place].body;
        if body.attached && !body.unmeasured.iter().any(|measure| measures.contains(measure)) {
            return Ok(());
        }
        body.attached = true;
        body.unmeasured.retain(|measure| !measures.contains(measure));
        let mut draft = Draft::new(RecordKind::Attached, "loop", "a loop runs the session");
        draft.trigger = json!({ "measures": Measure::all_but(&body.unmeasured) });
        self.record(place, draft)
    }

    pub(super) fn boundary(&mut self, id: &str, at: Landing) -> Result<Boundary, Error> {
        let place = self.open_for(Privilege::Loop, id)?;
        self.mark_attached(place, &[])?;
        if at != Landing::Immediate {
            self.end_turn(place);
        }
        let live = &mut self.sessions[place];
        let ops = live.take(at, self.now);
        let mut boundary = Boundary {
            state: live.body.state.clone(),
            mark: live.mark(),
            cause: live.body.cause.clone(),
            ops,
            undo: Vec::new(),
            max_tokens: live.setting("pace_tokens").map(i64::unsigned_abs),
        };
        if boundary.ops.iter().any(|op| op.enters(Mark::Drains)) {
            let mut notes = self.rows.items(id, UNDO)?;
            notes.sort_unstable_by(|a, b| b.0.cmp(&a.0));
            boundary.undo = notes.into_iter().map(|(_, note)| note).collect();
        }
        let stays = boundary.mark == Mark::Waits
            || (at == Landing::Immediate && boundary.mark != Mark::Final);
        if boundary.ops.is_empty() && stays {
            self.wait_on(place, None);
        }
        Ok(boundary)
    }

    /// After this, no call of a draining session passes.
    fn end_turn(&mut self, place: usize) {
        let live = &mut self.sessions[place];
        if let (Ok(policy), Some(session)) = (&live.pinned.policy, &mut live.session) {
            let was_over = session.turn_over;
            session.finish_turn(policy);
            live.changed |= session.turn_over != was_over;
        }
    }

    pub(super) fn witness(&mut self, id: &str, witness: &Witness) -> Result<Reply, Error> {
        let place = self.open_for(Privilege::Loop, id)?;
        if witness
            .evidence
            .as_ref()
            .is_some_and(|json| json.as_str().len() > limits::MAX_CHECKPOINT_BYTES)
        {
            let message =
                format!("a witness carries at most {} bytes", limits::MAX_CHECKPOINT_BYTES);
            return Err(Error::malformed(message));
        }
        let live = &mut self.sessions[place];
        let Some(at) = live.queued(&witness.op)? else { return Ok(Reply::Done) };
        // A process that says it has gone is still there.
        let is_supervisor = witness.supervisor && self.by.may_supervise(live);
        if live.body.supervised && !is_supervisor && live.body.queue[at].enters(Mark::Aborts) {
            return Ok(Reply::Done);
        }
        match &witness.declined {
            Some(why) => {
                let queued = live.body.queue.remove(at);
                if queued.enters(live.mark()) {
                    live.body.declined = Some((queued.op.clone(), op_id(queued.number)));
                }
                self.drop_op(place, &queued, why)?;
            }
            None => self.apply_op(place, at, witness.evidence.as_ref())?,
        }
        self.run_trips(place)?;
        Ok(Reply::Done)
    }

    pub(super) fn apply_op(
        &mut self,
        place: usize,
        at: usize,
        evidence: Option<&Json>,
    ) -> Result<(), Error> {
        let queued = self.sessions[place].body.queue.remove(at);
        let id = op_id(queued.number);
        let mut draft =
            Draft::new(RecordKind::Applied, &queued.op, format!("witnessed: {}", queued.witness));
        draft.trigger = json!({ "witness": queued.witness });
        if let Some(evidence) = evidence.filter(|_| queued.does != Some(Action::Checkpoint)) {
            draft.trigger["evidence"] = evidence.value();
        }
        draft.id = Some(id.clone());
        self.record(place, draft)?;
        if queued.enters(Mark::Drains) {
            self.end_turn(place);
        }
        if queued.does == Some(Action::Checkpoint) {
            self.take_checkpoint(place, &id, evidence)?;
        }
        Ok(())
    }

    pub(super) fn remark(&mut self, id: &str, name: &str, data: &Json) -> Result<Reply, Error> {
        let place = self.open_for(Privilege::Loop, id)?;
        check_name("a note's name", name)?;
        let mut draft = Draft::new(RecordKind::Note, name, "noted");
        draft.trigger = data.value();
        self.record(place, draft)?;
        Ok(Reply::Done)
    }

    pub(super) fn finish(&mut self, id: &str, supervisor: bool) -> Result<Reply, Error> {
        let place = self.open_for(Privilege::Loop, id)?;
        let live = &mut self.sessions[place];
        let is_supervisor = supervisor && self.by.may_supervise(live);
        if live.has_ended() || (live.body.supervised && !is_supervisor) {
            return Ok(Reply::Done);
        }
        let ops = live.judge().map(|(policy, _)| policy.ops.as_slice()).unwrap_or_default();
        if let Some(op) = ops.iter().find(|op| op.does == Some(Action::Finish)) {
            let op = Op::new(op.name.as_str());
            let sent =
                self.dispatch_op(place, Sending { op: &op, origin: Origin::Runtime, via: None })?;
            if sent.ruling.passed() && !sent.ruling.noop {
                return Ok(Reply::Done);
            }
        }
        // The loop has gone, whether or not its policy has a word for that.
        let live = &mut self.sessions[place];
        let (mut draft, left) =
            (Draft::new(RecordKind::Ended, "loop", "the session has ended"), live.mark());
        if let Some(end) = live.pinned.brake.end.clone().filter(|_| live.session.is_none()) {
            draft.from = Some(std::mem::replace(&mut live.body.state, end));
            live.body.saved = None;
        }
        live.body.mark = Some(Mark::Final);
        self.record(place, draft)?;
        self.wind_down(place, left)?;
        Ok(Reply::Done)
    }
}
