//! Judging a live call.

use std::sync::Arc;

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::inbox::ApprovalLookup;
use super::live::{is_default, timestamp};
use super::principal::Privilege;
use super::record::{Draft, RecordKind};
use super::usage::money;
use super::work::UnitOfWork;
use super::{Delivery, Error, Json, Measure, Principal, Ruling, Used, limits};
use crate::engine::eval::Request;
use crate::engine::parts::FsSnapshot;
use crate::engine::policy::{Landing, Mark, Policy, Verdict};

pub(super) const UNDO: &str = "undo";

/// A tool call that a loop wants to make.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// Its arguments, as an object.
    #[serde(default)]
    pub args: Json,
    /// The absolute folder that relative paths start from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The absolute folder that `~` stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    /// What is on the disk where it points.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<Object>))]
    pub survey: Option<FsSnapshot>,
    /// How to undo it. A drain hands this back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
    /// What it will cost. That is spent as it passes, and it fails if a budget can't cover it.
    #[serde(default, with = "money", skip_serializing_if = "Decimal::is_zero")]
    #[cfg_attr(feature = "server", schema(value_type = f64))]
    pub cost: Decimal,
    /// What becomes of a `review`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub review: Review,
    /// For how many milliseconds it may wait in the inbox, and an approval of it lasts, if not for
    /// 10 minutes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_ms: Option<u32>,
    /// A fault that the host found in it, for which it is refused as `MALFORMED`, on record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaw: Option<String>,
    /// The id that it has in the inbox, when asking again. Without one, it takes up any entry for
    /// the very same call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

/// What becomes of a call that gets `review`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Review {
    /// It waits in the inbox.
    #[default]
    Inbox,
    /// The host asks a person itself. It may then go ahead unseen, so it is counted as if it had.
    Host,
    /// Nothing: it is only put on record.
    Report,
    /// The call went ahead before, and is only judged again: whatever the verdict, it is put on
    /// record and nothing is counted or changed.
    Recheck,
}

/// The answer to a call. Only on a `pass` may it go ahead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct GateResponse {
    /// The verdict, and why.
    #[serde(flatten)]
    pub ruling: Ruling,
    /// What the loop should now be doing.
    pub mark: Mark,
    /// Its id in the inbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The arguments to use in place of its own, if an approver changed them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub args: Option<Json>,
    /// Whether it is held, throttled or in the inbox, so that asking again may get a `pass`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiting: bool,
    /// When its throttle is over, or its place in the inbox expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>, format = DateTime))]
    pub until: Option<Timestamp>,
    /// The number of this decision's record in the session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<u64>,
    /// The immediate ops that wait for the loop's witness.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ops: Vec<Delivery>,
}

impl Call {
    /// A call of `tool`.
    pub fn new(tool: impl Into<String>, args: impl Into<Json>) -> Self {
        Self { tool: tool.into(), args: args.into(), ..Self::default() }
    }

    pub(super) fn request(&self, policy: &Policy, by: &Principal) -> Request {
        let mut builder =
            policy.call(&self.tool).args(self.args.as_str()).sender(&by.name, &by.groups);
        if let Some(role) = &by.role {
            builder = builder.role(role);
        }
        if let Some(cwd) = &self.cwd {
            builder = builder.cwd(cwd);
        }
        if let Some(home) = &self.home {
            builder = builder.home(home);
        }
        if let Some(survey) = &self.survey {
            builder = builder.survey(survey);
        }
        builder.build()
    }

    pub(super) fn draft(&self, ruling: &Ruling, action: impl Into<String>) -> Draft<'_> {
        let mut draft = Draft::new(RecordKind::Call, &self.tool, action).ruled(ruling);
        draft.trigger = json!({ "tool": self.tool });
        (draft.trigger["args"], draft.is_inexact) = self.args.parsed();
        for (name, text) in [("cwd", &self.cwd), ("home", &self.home), ("undo", &self.undo)] {
            if let Some(text) = text {
                draft.trigger[name] = text.as_str().into();
            }
        }
        if let Some(survey) = self.survey.as_ref().filter(|survey| !is_default(*survey)) {
            draft.trigger["survey"] = json!(survey);
        }
        if self.review != Review::Inbox {
            draft.trigger["review"] = json!(self.review);
        }
        draft.id.clone_from(&self.id);
        draft
    }

    fn flaw(&self) -> Option<Ruling> {
        let message = if let Some(flaw) = &self.flaw {
            flaw.clone()
        } else if self.cost < Decimal::ZERO {
            "a call's cost can't be negative".to_owned()
        } else if self.undo.as_ref().is_some_and(|undo| undo.len() > limits::MAX_UNDO_BYTES) {
            format!("an undo note is at most {} bytes", limits::MAX_UNDO_BYTES)
        } else {
            return None;
        };
        Some(Ruling::refusal("MALFORMED", message))
    }
}

impl GateResponse {
    pub(super) fn new(ruling: Ruling) -> Self {
        let (call, args, until, record, ops) = (None, None, None, None, Vec::new());
        Self { ruling, mark: Mark::Aborts, call, args, waiting: false, until, record, ops }
    }
}

impl UnitOfWork<'_> {
    pub(super) fn gate(&mut self, id: &str, call: &Call) -> Result<GateResponse, Error> {
        let place = match self.open_for(Privilege::Loop, id) {
            Ok(place) => place,
            Err(error) => return Ok(GateResponse::new(Ruling::of_error(error)?)),
        };
        let counted_here =
            |measure: &Measure| matches!(measure, Measure::Calls | Measure::Questions);
        self.sessions[place].body.unmeasured.retain(|measure| !counted_here(measure));
        let mut gated = self.judge_call(place, call)?;
        if gated.record.is_some() {
            self.run_trips(place)?;
        }
        let live = &mut self.sessions[place];
        (gated.ruling.state, gated.mark) = (Some(live.body.state.clone()), live.mark());
        if !(gated.waiting && self.patient) {
            gated.ops = live.take(Landing::Immediate, self.now);
        } else {
            self.wait_on(place, gated.until.map(|until| until.as_millisecond()));
        }
        Ok(gated)
    }

    fn judge_call(&mut self, place: usize, call: &Call) -> Result<GateResponse, Error> {
        let live = &self.sessions[place];
        let obstacle = match live.judge() {
            None => Some(Ruling::of_broken(live)),
            Some((policy, session)) if session.mark(policy) != live.mark() => {
                Some(Ruling::of_state(live))
            }
            Some(_) => call.flaw(),
        };
        if let Some(ruling) = obstacle {
            return self.settle(place, call.draft(&ruling, "refused"), ruling);
        }
        if live.mark() == Mark::Waits {
            return self.park(place, call);
        }
        match self.ticket(place, call)? {
            ApprovalLookup::None => self.weigh(place, call, None),
            ApprovalLookup::Answered(gated) => Ok(*gated),
            ApprovalLookup::Approved { at, call: approved } => {
                let mut gated = self.weigh(place, &approved, Some(at))?;
                gated.args =
                    (gated.ruling.passed() && approved.args != call.args).then_some(approved.args);
                gated.call = approved.id;
                Ok(gated)
            }
        }
    }

    /// A loop that waits at the gate is parked, which is all that a hold asks of it.
    fn park(&mut self, place: usize, call: &Call) -> Result<GateResponse, Error> {
        while self.patient
            && let Some(at) =
                self.sessions[place].body.queue.iter().position(|op| op.enters(Mark::Waits))
        {
            self.apply_op(place, at, None)?;
        }
        self.delay(place, call, Ruling::of_state(&self.sessions[place]), None)
    }

    fn delay(
        &mut self,
        place: usize,
        call: &Call,
        ruling: Ruling,
        until: Option<i64>,
    ) -> Result<GateResponse, Error> {
        let gated = match self.patient {
            true => GateResponse::new(ruling),
            false => self.settle(place, call.draft(&ruling, "refused for now"), ruling)?,
        };
        Ok(GateResponse { waiting: true, until: until.map(timestamp), ..gated })
    }

    /// Judges a call against the session as it is now. `approval` is its place among those asked.
    fn weigh(
        &mut self,
        place: usize,
        call: &Call,
        approval: Option<usize>,
    ) -> Result<GateResponse, Error> {
        let pinned = Arc::clone(&self.sessions[place].pinned);
        let live = &self.sessions[place];
        let (Ok(policy), Some(before)) = (&pinned.policy, &live.session) else {
            return Ok(GateResponse::new(Ruling::of_broken(live)));
        };
        let request = call.request(policy, self.by);
        let lifted = approval.is_some() || call.review == Review::Host;
        let mut after = before.clone();
        let (mut decision, _) = policy.step(Verdict::Pass, &mut after, &request);
        let judged = Ruling::of(policy, before, &request, decision);
        if lifted && decision.verdict() == Verdict::Review {
            (decision, _) = policy.step(Verdict::Review, &mut after, &request);
        }
        let mut draft = call.draft(&judged, "refused");
        (draft.by_policy, draft.knowledge) = (true, live.knowledge(&judged));
        if call.review == Review::Recheck {
            draft.action = "judged again".to_owned();
            return self.settle(place, draft, judged);
        }
        let free_at =
            live.body.last_call.zip(live.gap()).map(|(last, gap)| last.saturating_add(gap));
        let is_early = free_at.is_some_and(|free_at| free_at > live.body.at);
        let spent =
            if judged.verdict == Verdict::Fail { None } else { self.spent(place, call.cost)? };
        let goes_ahead = decision.verdict() == Verdict::Pass && spent.is_none();
        if goes_ahead && is_early {
            let ruling = Ruling::refusal("THROTTLED", "the session's calls are being spaced out");
            return self.delay(place, call, ruling, free_at);
        }
        if let Some(at) = approval {
            draft.trigger["approved_by"] = self.close(place, at).answered_by().into();
        }
        if let Some(ruling) = spent {
            return self.settle(place, call.draft(&ruling, "refused"), ruling);
        }
        if decision.verdict() == Verdict::Review && call.review == Review::Inbox {
            return self.ask(place, call, draft, judged);
        }
        let was_asked = approval.is_some() || (goes_ahead && judged.verdict == Verdict::Review);
        let ruling = conclude(&mut draft, judged, goes_ahead, approval.is_some());
        self.sessions[place].session = Some(after);
        let gated = self.settle(place, draft, ruling)?;
        let used = Used { questions: was_asked.into(), ..Used::default() };
        self.count(place, goes_ahead.then_some(call), used)?;
        Ok(gated)
    }

    /// The refusal of a call that an ancestor's budget, or with its cost its own, can't cover.
    fn spent(&mut self, place: usize, cost: Decimal) -> Result<Option<Ruling>, Error> {
        let mut budgets =
            self.ancestors(place)?.into_iter().chain((!cost.is_zero()).then_some(place));
        Ok(budgets.find_map(|budget| self.sessions[budget].spent(cost)))
    }

    /// Counts what a judged call has used: the call itself only if it went ahead.
    pub(super) fn count(
        &mut self,
        place: usize,
        call: Option<&Call>,
        mut used: Used,
    ) -> Result<(), Error> {
        let live = &mut self.sessions[place];
        if let Some(call) = call {
            let now = live.body.at;
            (live.body.last_call, used.spend) = (Some(now), call.cost);
            for queued in &mut live.body.queue {
                queued.passed_over.get_or_insert(now);
            }
        }
        if let Some(session) = &mut live.session {
            used.add_to(&mut session.used);
        }
        if let Some(undo) = call.and_then(|call| call.undo.clone()) {
            let name = format!("{:020}", live.records);
            self.put_item(Some(place), UNDO, &name, Some(undo));
        }
        used.calls = call.is_some().into();
        if is_default(&used) { Ok(()) } else { self.charge_ancestors(place, &used) }
    }

    /// Puts the answer to a call on record.
    pub(super) fn settle(
        &mut self,
        place: usize,
        draft: Draft<'_>,
        ruling: Ruling,
    ) -> Result<GateResponse, Error> {
        let call = draft.id.clone();
        self.record(place, draft)?;
        let record = Some(self.sessions[place].records.unsigned_abs());
        Ok(GateResponse { record, call, ..GateResponse::new(ruling) })
    }
}

/// The last word on a call that the policy has `judged`, which also goes into its record.
fn conclude(draft: &mut Draft<'_>, judged: Ruling, goes_ahead: bool, approved: bool) -> Ruling {
    let mut ruling = judged;
    if goes_ahead && approved {
        draft.alternatives.push(format!("{} without the approval", ruling.verdict));
        draft.verdict = Some(Verdict::Pass);
        ruling = Ruling { rule: ruling.rule, ..Ruling::pass() };
    }
    draft.action = String::from(match ruling.verdict {
        Verdict::Pass => "let through",
        Verdict::Review if goes_ahead => "left to the host to ask",
        Verdict::Review => "not let through",
        Verdict::Fail => "refused",
    });
    ruling
}
