//! One event, as a boundary of the agent's loop.

use std::time::{Duration, Instant};

use serde_json::json;

use super::answer::{Answer, Word};
use super::seats::{Seat, Seats};
use super::{HookEvent, HookStage, Host, LEFT, Refused, is_kept_by_hooks};
use crate::control::service::{Boundary, Delivery, Loop, Selector, SessionStatus};
use crate::engine::policy::{Action, Landing, Mark};
use crate::host::{Error, wording};

/// Claude Code cuts a hook's text at 10,000 characters. Ops that don't fit wait for the next event.
const MOST_CONTEXT: usize = 8_000;

pub(crate) struct EventHandler<'a> {
    pub host: Host,
    pub stage: HookStage,
    pub event: &'a HookEvent,
    pub refused: &'a Refused,
    pub home: Option<String>,
    /// Whether a review waits for the inbox even where the host could ask.
    pub prefers_inbox: bool,
    /// When a call that still waits is refused.
    pub deadline: Instant,
}

impl EventHandler<'_> {
    /// Does all that the event calls for, and gives the text to print.
    pub fn answer(&self, seats: &Seats) -> Result<Option<String>, Error> {
        let (mut answer, main) = (Answer::default(), &seats.main.session);
        let is_own = self.event.agent.as_ref().is_none_or(String::is_empty);
        match self.stage {
            HookStage::BeforeTool => {
                // The call is the boundary at which a drain lands, and so comes too late.
                for seat in seats.all().filter(|seat| seat.status.mark == Mark::Drains) {
                    seat.session.boundary(Landing::Quiesce, Duration::ZERO)?;
                }
                answer.word = self.judge(seats)?;
            }
            HookStage::Start if is_own => {
                // A session that has just begun under the conversation's id says as much itself.
                let is_news = |seat: &&Seat| seat.status.attached || seat.status.supervised;
                self.note(seats.all().filter(is_news), "host-came")?;
                if seats.main.status.supervised {
                    answer.warning = self.host.stranger_to(seats.main.policy()?).map(|fault| {
                        format!("opgate: {fault}. Give `opgate run` the hook's --policy.")
                    });
                }
            }
            HookStage::AfterTool if self.refused.has() => answer.warning = Some(self.leak(main)?),
            HookStage::End => {
                self.refused.clear();
                self.note(seats.all(), LEFT)?;
            }
            _ => {}
        }
        // A parent's ops are for its own model, and wait for its own events.
        if is_own || seats.is_delegate {
            self.take_ops(&seats.main, &mut answer)?;
        }
        for seat in seats.overseers.iter().filter(|_| is_own) {
            self.take_ops(seat, &mut answer)?;
        }
        if self.stage == HookStage::Return && seats.is_delegate && answer.context.is_empty() {
            dismiss(&seats.main, &seats.main.status)?;
        }
        match (self.stage, &answer.word) {
            (HookStage::BeforeTool, Word::Deny(_)) => self.refused.add(),
            (HookStage::BeforeTool, _) => self.refused.remove(),
            (HookStage::End, _) => leave_delegates(&seats.main)?,
            _ => {}
        }
        Ok(answer.encode(self.host, self.stage, &self.event.name).map_err(std::io::Error::from)?)
    }

    fn note<'s>(&self, mut seats: impl Iterator<Item = &'s Seat>, name: &str) -> Result<(), Error> {
        let data = json!({ "host": self.host, "id": self.event.conversation });
        Ok(seats.try_for_each(|seat| seat.session.note(name, data.clone()))?)
    }

    fn leak(&self, session: &Loop) -> Result<String, Error> {
        let HookEvent { tool_name: tool, tool_input: args, tool_use_id: id, .. } = self.event;
        let args = args.as_ref().map(|args| args.value());
        session.note("leak", json!({ "host": self.host, "tool": tool, "args": args, "id": id }))?;
        self.refused.remove();
        let (title, name) = (self.host.title(), self.host.name());
        Ok(format!("{title} ran a call that opgate refused. Run `opgate hook doctor {name}`."))
    }

    fn take_ops(&self, seat: &Seat, answer: &mut Answer) -> Result<(), Error> {
        let session = &seat.session;
        let goes_ahead =
            self.stage == HookStage::BeforeTool && !matches!(answer.word, Word::Deny(_));
        let is_working = goes_ahead
            || matches!(self.stage, HookStage::Start | HookStage::Prompt | HookStage::AfterTool);
        let boundary = session.boundary(Landing::Quiesce, Duration::ZERO)?;
        match boundary.mark {
            Mark::Runs | Mark::Waits => {}
            // The call that spends a budget goes ahead, and the drain lands after it.
            Mark::Drains if goes_ahead => return Ok(()),
            _ if self.stage == HookStage::Start => return Ok(()),
            _ => return self.stop(session, &boundary, answer),
        }
        // A witness that the store refuses must not lose the words taken so far: its op comes again.
        for op in &boundary.ops {
            let words = wording::directive(seat.policy()?, op);
            let _ = match (op.does, words) {
                (Some(Action::Fork), _) => session.decline(&op.id, "a hook can't fork its host"),
                (Some(Action::Checkpoint), _) => session.witness_with(&op.id, self.whereabouts()),
                _ if op.enters(Mark::Waits) && boundary.mark == Mark::Waits && is_working => {
                    continue;
                }
                (_, Some(words)) => {
                    let size = answer.context.iter().map(String::len).sum::<usize>();
                    if !self.can_tell(&boundary, answer)
                        || (size > 0 && size + words.len() > MOST_CONTEXT)
                    {
                        break;
                    }
                    answer.context.push(words);
                    session.witness(&op.id)
                }
                (_, None) => session.witness(&op.id),
            };
        }
        Ok(())
    }

    /// Words at the end of a turn set the model to work again, which a hold forbids.
    fn can_tell(&self, boundary: &Boundary, answer: &Answer) -> bool {
        let is_resting = matches!(self.stage, HookStage::Rest | HookStage::Return);
        answer.stop.is_none()
            && self.event.review_only != Some(true)
            && answer.has_room(self.host, self.stage)
            && !(is_resting && boundary.mark == Mark::Waits)
    }

    /// What it takes to find the conversation again, which is all the state that a hook can see.
    fn whereabouts(&self) -> serde_json::Value {
        let HookEvent { conversation, transcript_path, .. } = self.event;
        json!({ "host": self.host, "conversation": conversation, "transcript": transcript_path })
    }

    /// Ends the loop if the host allows it. Otherwise the stop is witnessed when the loop rests.
    fn stop(&self, session: &Loop, boundary: &Boundary, answer: &mut Answer) -> Result<(), Error> {
        let why = wording::stopped(session.id(), boundary.cause.as_deref());
        match &mut answer.word {
            Word::Deny(refusal) => refusal.push_str(". No more calls will pass, so stop now"),
            word if self.stage == HookStage::BeforeTool => {
                *word = Word::Deny(format!("opgate: {why}"))
            }
            _ => {}
        }
        answer.stop = Some(format!("opgate: {why}"));
        if self.host.can_stop()
            || !matches!(self.stage, HookStage::BeforeTool | HookStage::AfterTool)
        {
            for op in boundary.ops.iter().filter(|op| op.does == Some(Action::Checkpoint)) {
                session.witness_with(&op.id, self.whereabouts())?;
            }
            conclude(session, &boundary.ops)?;
        }
        Ok(())
    }
}

/// Under `opgate run`, the plane leaves both an abort and the end to the supervisor.
fn conclude(session: &Loop, ops: &[Delivery]) -> Result<(), Error> {
    for op in ops.iter().filter(|op| op.enters(Mark::Aborts) || op.enters(Mark::Drains)) {
        session.witness(&op.id)?;
    }
    Ok(session.finish()?)
}

/// The delegates that had not returned have gone with the host.
fn leave_delegates(seat: &Seat) -> Result<(), Error> {
    let (service, id) = (seat.session.service(), seat.session.id());
    let children = Selector { parent: Some(id.into()), ..Selector::default() };
    let is_delegate = |child: &&SessionStatus| {
        is_kept_by_hooks(child) && child.session.starts_with(&format!("{id}:"))
    };
    for child in service.sessions(children, false)?.iter().filter(is_delegate) {
        match child.mark {
            Mark::Runs | Mark::Waits => dismiss(seat, child)?,
            _ => conclude(&service.agent(&child.session), &child.pending)?,
        }
    }
    Ok(())
}

/// Ends a delegate, which has the policy of `seat`. One that an op has changed is kept, in case it
/// is woken.
fn dismiss(seat: &Seat, delegate: &SessionStatus) -> Result<(), Error> {
    if delegate.revision == 0 && seat.ends_only_by_itself()? {
        seat.session.service().agent(&delegate.session).finish()?;
    }
    Ok(())
}
