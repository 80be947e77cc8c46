//! Calls that wait for a person.
//!
//! An entry keeps a digest of its call and a redacted copy to show. What is judged on release is
//! the call that the loop brings again, or the approver's own arguments, and never the copy.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::json::digest;
use super::live::timestamp;
use super::ops::Deed;
use super::principal::Privilege;
use super::record::{Draft, RecordKind};
use super::work::UnitOfWork;
use super::{
    Call, Error, GateResponse, Json, Reply, Review, Ruling, Selector, SessionQuery, Used, limits,
    redact,
};
use crate::engine::eval::Explanation;
use crate::engine::policy::{Action, Verdict};

/// The kinds of item that hold a call to show, and an approver's arguments.
const SHOWN: &str = "call";
const EDITED: &str = "edited";

/// A call that waits for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// The session that makes it.
    pub session: String,
    /// Its id, by which to approve or deny it.
    pub call: String,
    /// The tool's name.
    pub tool: String,
    /// Its arguments, whole but for secrets.
    pub args: Value,
    /// Whether secrets in `args` are masked. Changed arguments must then spell them out again.
    pub masked: bool,
    /// The folder that it is made in.
    pub cwd: Option<String>,
    /// Who makes it.
    pub sender: String,
    /// The code of the reason for the review.
    pub reason: Option<String>,
    /// The rule that asks for it.
    pub rule: Option<String>,
    /// Why.
    #[cfg_attr(feature = "server", schema(value_type = Option<Object>))]
    pub explanation: Option<Box<Explanation>>,
    /// Its session's priority.
    pub priority: i64,
    /// When it was made.
    #[cfg_attr(feature = "server", schema(value_type = String, format = DateTime))]
    pub asked: Timestamp,
    /// When it expires.
    #[cfg_attr(feature = "server", schema(value_type = String, format = DateTime))]
    pub expires: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PendingApproval {
    id: String,
    digest: String,
    tool: String,
    sender: String,
    lasts: i64,
    pub expires: i64,
    answer: Option<Answer>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Answer {
    Approved {
        by: String,
        /// Kept as an item, and not here, once the answer is given.
        #[serde(skip)]
        args: Option<Json>,
    },
    Denied {
        by: String,
        note: Option<String>,
    },
}

/// What the inbox has to say of a call at the gate.
pub(super) enum ApprovalLookup {
    None,
    Answered(Box<GateResponse>),
    /// With the call's place among those asked, and its final form.
    Approved {
        at: usize,
        call: Box<Call>,
    },
}

impl PendingApproval {
    pub fn is_open(&self) -> bool {
        self.answer.is_none()
    }

    pub fn answered_by(&self) -> &str {
        match &self.answer {
            Some(Answer::Approved { by, .. } | Answer::Denied { by, .. }) => by,
            None => "",
        }
    }
}

impl UnitOfWork<'_> {
    fn digest_of(&self, place: usize, call: &Call) -> String {
        let (live, cost) = (&self.sessions[place], call.cost.normalize().to_string());
        let bound =
            (&live.id, &self.by.role, &call.tool, call.args.as_str(), &call.cwd, &call.home, cost);
        digest(&json!(bound).to_string())
    }

    pub(super) fn ticket(&mut self, place: usize, call: &Call) -> Result<ApprovalLookup, Error> {
        let live = &self.sessions[place];
        if call.review == Review::Recheck || (call.id.is_none() && live.body.asked.is_empty()) {
            return Ok(ApprovalLookup::None);
        }
        let digest = self.digest_of(place, call);
        let is_it = |asked: &PendingApproval| {
            asked.digest == digest && call.id.as_ref().is_none_or(|id| *id == asked.id)
        };
        let Some(at) = live.body.asked.iter().position(is_it) else {
            let ruling = match &call.id {
                None => return Ok(ApprovalLookup::None),
                Some(_) if live.is_stopping() => Ruling::of_state(live),
                Some(id) => Ruling::refusal(
                    "APPROVAL_EXPIRED",
                    format!("this call no longer waits as `{id}`"),
                ),
            };
            let gated = self.settle(place, call.draft(&ruling, "refused"), ruling)?;
            return Ok(ApprovalLookup::Answered(Box::new(gated)));
        };
        let PendingApproval { id, answer, expires, .. } = live.body.asked[at].clone();
        let mut call = Box::new(Call { id: Some(id.clone()), ..call.clone() });
        let gated = match answer {
            None => {
                let Some((policy, session)) = live.judge() else { return Ok(ApprovalLookup::None) };
                let request = call.request(policy, self.by);
                let ruling =
                    Ruling::of(policy, session, &request, policy.decide(session, &request));
                if ruling.verdict != Verdict::Review {
                    self.dismiss(place, at, "it no longer needs a review")?;
                    return Ok(ApprovalLookup::None);
                }
                GateResponse {
                    call: Some(id),
                    waiting: true,
                    until: Some(timestamp(expires)),
                    ..GateResponse::new(ruling)
                }
            }
            Some(Answer::Approved { .. }) => {
                if let Some(args) = self.item(place, EDITED, &id)? {
                    call.args = args.parse()?;
                }
                return Ok(ApprovalLookup::Approved { at, call });
            }
            Some(Answer::Denied { by, note }) => {
                self.close(place, at);
                let note = note.map(|note| format!(": {note}")).unwrap_or_default();
                let ruling = Ruling::refusal("DENIED", format!("{by} denied this call{note}"));
                let gated = self.settle(place, call.draft(&ruling, "refused"), ruling)?;
                self.count(place, None, Used { questions: 1, ..Used::default() })?;
                gated
            }
        };
        Ok(ApprovalLookup::Answered(Box::new(gated)))
    }

    /// Puts a call that got `review` in the inbox, unless nobody could approve it there.
    pub(super) fn ask(
        &mut self,
        place: usize,
        call: &Call,
        mut draft: Draft<'_>,
        ruling: Ruling,
    ) -> Result<GateResponse, Error> {
        let (digest, live) = (self.digest_of(place, call), &mut self.sessions[place]);
        if live.is_stopping() || live.body.asked.len() >= limits::MAX_PENDING_CALLS {
            let full = format!("{} of the session's calls already wait", limits::MAX_PENDING_CALLS);
            let ruling = if live.is_stopping() {
                Ruling::of_state(live)
            } else {
                Ruling::refusal("INBOX_FULL", full)
            };
            return self.settle(place, call.draft(&ruling, "refused"), ruling);
        }
        live.body.calls += 1;
        let id = format!("c-{}", live.body.calls);
        let lasts = call.expires_ms.map_or(limits::DEFAULT_APPROVAL_MILLIS, i64::from);
        let (tool, sender, expires) = (call.tool.clone(), self.by.name.clone(), self.now + lasts);
        let (mut args, mut explanation) = (call.args.value(), json!(ruling.explanation));
        redact::secrets(&mut explanation);
        let question = ApprovalRequest {
            session: live.id.clone(),
            call: id.clone(),
            tool: tool.clone(),
            masked: redact::secrets(&mut args),
            args,
            cwd: call.cwd.clone(),
            sender: sender.clone(),
            reason: ruling.reason.clone(),
            rule: ruling.rule.clone(),
            explanation: serde_json::from_value(explanation)?,
            priority: 0,
            asked: timestamp(self.now),
            expires: timestamp(expires),
        };
        live.body.asked.push(PendingApproval {
            id: id.clone(),
            digest,
            tool,
            sender,
            lasts,
            expires,
            answer: None,
        });
        self.put_item(Some(place), SHOWN, &id, Some(serde_json::to_string(&question)?));
        (draft.id, draft.action) = (Some(id), "put in the inbox".to_owned());
        Ok(GateResponse {
            waiting: true,
            until: Some(question.expires),
            ..self.settle(place, draft, ruling)?
        })
    }

    pub(super) fn plan_answer(
        &mut self,
        place: usize,
        action: Action,
        args: &Json,
    ) -> Result<Deed, Error> {
        let (id, asked) =
            (args.text_member("call").unwrap_or_default(), &self.sessions[place].body.asked);
        // An approval that has not been used can still be taken back.
        let can_answer = |asked: &PendingApproval| match asked.answer {
            None => true,
            Some(Answer::Approved { .. }) => action == Action::Deny,
            Some(Answer::Denied { .. }) => false,
        };
        let Some(at) = asked.iter().position(|asked| asked.id == id && can_answer(asked)) else {
            return Err(Error::refused(
                "UNKNOWN_CALL",
                format!("no call `{id}` waits in this session"),
            ));
        };
        let by = self.by.name.clone();
        if action == Action::Deny {
            return Ok(Deed::Answer(at, Answer::Denied { by, note: args.text_member("note") }));
        }
        let is_approver = self.by.proved && self.by.is_trusted_in(&self.sessions[place]);
        if asked[at].sender == by || (self.by.session.is_some() && !is_approver) {
            return Err(Error::refused("OWN_CALL", "nobody approves their own call"));
        }
        let args = args.member("args");
        if args.as_ref().is_some_and(|args| args.as_str().contains(redact::MASK)) {
            return Err(Error::malformed(
                "the arguments hold a masked secret: spell it out, or leave it out",
            ));
        }
        Ok(Deed::Answer(at, Answer::Approved { by, args }))
    }

    pub(super) fn answer(&mut self, place: usize, at: usize, mut answer: Answer) {
        let Some(asked) = self.sessions[place].body.asked.get_mut(at) else { return };
        let edited = match &mut answer {
            Answer::Approved { args, .. } => args.take().map(|args| args.to_string()),
            Answer::Denied { .. } => None,
        };
        (asked.answer, asked.expires) = (Some(answer), self.now + asked.lasts);
        let id = asked.id.clone();
        self.put_item(Some(place), EDITED, &id, edited);
    }

    /// Takes an entry out, for good.
    pub(super) fn close(&mut self, place: usize, at: usize) -> PendingApproval {
        let asked = self.sessions[place].body.asked.remove(at);
        self.put_item(Some(place), SHOWN, &asked.id, None);
        self.put_item(Some(place), EDITED, &asked.id, None);
        asked
    }

    fn dismiss(&mut self, place: usize, at: usize, why: &str) -> Result<(), Error> {
        let asked = self.close(place, at);
        let mut draft =
            Draft::new(RecordKind::Voided, &asked.tool, format!("left the inbox: {why}"));
        (draft.id, draft.by_engine) = (Some(asked.id.clone()), true);
        self.record(place, draft)
    }

    pub(super) fn void_calls(&mut self, place: usize) -> Result<(), Error> {
        while !self.sessions[place].body.asked.is_empty() {
            self.dismiss(place, 0, "the session is stopping")?;
        }
        Ok(())
    }

    pub(super) fn expire_calls(&mut self, place: usize) -> Result<(), Error> {
        while let Some(at) =
            self.sessions[place].body.asked.iter().position(|asked| asked.expires <= self.now)
        {
            self.dismiss(place, at, "it expired")?;
        }
        Ok(())
    }

    pub(super) fn withdraw(&mut self, session: &str, call: &str) -> Result<Reply, Error> {
        let place = self.open_for(Privilege::Loop, session)?;
        if let Some(at) = self.sessions[place].body.asked.iter().position(|asked| asked.id == call)
        {
            self.dismiss(place, at, "the loop withdrew it")?;
        }
        Ok(Reply::Done)
    }

    pub(super) fn inbox(&mut self, selector: &Selector) -> Result<Vec<ApprovalRequest>, Error> {
        let mut questions = Vec::new();
        for row in self.rows.sessions(&SessionQuery { asking: true, ..selector.query() })? {
            let live = self.read(row)?;
            if !selector.has_labels(&live) || !self.by.may(Privilege::Observe, &live) {
                continue;
            }
            for asked in
                live.body.asked.iter().filter(|asked| asked.is_open() && asked.expires > self.now)
            {
                if let Some(shown) = self.rows.item(&live.id, SHOWN, &asked.id)? {
                    questions.push(ApprovalRequest {
                        priority: live.priority(),
                        ..serde_json::from_str(&shown)?
                    });
                }
            }
        }
        questions.sort_by_key(|question| (Reverse(question.priority), question.asked));
        Ok(questions)
    }
}
