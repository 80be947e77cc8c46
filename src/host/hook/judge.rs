//! Putting one call to its sessions, and waiting while they hold it.

use std::ptr;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

use super::answer::Word;
use super::seats::{Seat, Seats};
use super::{EventHandler, Host};
use crate::control::service::{Call, GateResponse, Json, Review};
use crate::engine::policy::Verdict;
use crate::host::{Error, disk, wording};

/// A call outlasts its wait in the inbox by this much, so that it is the hook that takes it out.
const SPARE: Duration = Duration::from_secs(5);

impl EventHandler<'_> {
    pub(super) fn judge(&self, seats: &Seats) -> Result<Word, Error> {
        let mut call = self.event.call(self.home.clone())?;
        call.review = self.review();
        let stricter = match self.oversee(seats, &call)? {
            Some((_, gated)) if gated.ruling.verdict == Verdict::Fail => {
                return Ok(self.deny(&gated));
            }
            Some((stricter, _)) => Some(stricter),
            // A delegate that has no limits of its own takes its turn among its parent's calls.
            None => seats.parent().filter(|it| it.is_paced() && seats.main.status.revision == 0),
        };
        let seat = match stricter {
            Some(stricter) if self.recheck(&seats.main, &call)?.ruling.passed() => stricter,
            _ => &seats.main,
        };
        let (gated, has_waited) = self.ask(seat, call.clone())?;
        let word = match (gated.ruling.verdict, &gated.args) {
            (Verdict::Pass, None) => Word::Pass,
            (Verdict::Pass, Some(edited)) => {
                // The plane judged them without the disk, and without what the host will keep.
                let (judged, merged) = (edited.as_str(), self.as_run(&call.args, edited));
                call.args = merged;
                if call.args.as_str() != judged
                    || self.surveyed(seat, call.clone())?.survey.is_some()
                {
                    let again = self.recheck(seat, &call)?;
                    if again.ruling.verdict == Verdict::Fail {
                        return Ok(self.deny(&again));
                    }
                }
                Word::Rewrite(edited.clone())
            }
            (Verdict::Review, _) if call.review == Review::Host && !gated.waiting => {
                Word::Ask(wording::question(&gated.ruling))
            }
            _ => return Ok(self.deny(&gated)),
        };
        let is_lifted = gated.call.is_some() || matches!(word, Word::Ask(_));
        let is_stale = has_waited || gated.args.is_some();
        for (other, review) in others(seats, seat, is_stale, call.review) {
            let (gated, _) = self.ask(other, Call { review, ..call.clone() })?;
            // Only a person's word lifts a review.
            let is_passed = is_lifted && gated.ruling.verdict == Verdict::Review && !gated.waiting;
            if !is_passed && !gated.ruling.passed() {
                return Ok(self.deny(&gated));
            }
        }
        Ok(word)
    }

    /// Codex runs a call that it is told to ask about, and Gemini without a terminal just ends.
    fn review(&self) -> Review {
        let can_ask =
            self.host == Host::Claude && self.event.permission_mode.as_deref() != Some("dontAsk");
        match self.event.review_only {
            Some(true) => Review::Recheck,
            _ if can_ask && !self.prefers_inbox => Review::Host,
            _ => Review::Inbox,
        }
    }

    /// The strictest objection of an overseer. A parent that no op or call has set apart from its
    /// delegate can have none.
    fn oversee<'s>(
        &self,
        seats: &'s Seats,
        call: &Call,
    ) -> Result<Option<(&'s Seat, GateResponse)>, Error> {
        let is_alike = |parent: &Seat| {
            parent.status.revision == 0 && parent.status.vars == seats.main.status.vars
        };
        if seats.overseers.len() == 1 && seats.parent().is_some_and(is_alike) {
            return Ok(None);
        }
        let mut strictest = None;
        for seat in &seats.overseers {
            let gated = self.recheck(seat, call)?;
            match gated.ruling.verdict {
                Verdict::Fail => return Ok(Some((seat, gated))),
                Verdict::Review => strictest = Some((seat, gated)),
                Verdict::Pass => {}
            }
        }
        Ok(strictest)
    }

    fn recheck(&self, seat: &Seat, call: &Call) -> Result<GateResponse, Error> {
        Ok(self.ask(seat, Call { review: Review::Recheck, ..call.clone() })?.0)
    }

    /// The last word on a call, and whether it had to wait. The disk is looked at afresh each time.
    fn ask(&self, seat: &Seat, mut call: Call) -> Result<(GateResponse, bool), Error> {
        let (session, mut seen) = (&seat.session, None);
        let left = || self.deadline.saturating_duration_since(Instant::now());
        call.expires_ms = (left() + SPARE).as_millis().try_into().ok();
        loop {
            let (is_last, asked) =
                (seen.is_some() && left().is_zero(), self.surveyed(seat, call.clone())?);
            let gated =
                if is_last { session.gate(asked, Duration::ZERO)? } else { session.poll(asked)? };
            call.id = gated.call.clone().or(call.id);
            if let Some(id) = call.id.as_ref().filter(|_| is_last && gated.waiting) {
                session.withdraw(id)?;
            }
            if is_last || !gated.waiting {
                return Ok((gated, seen.is_some()));
            }
            let until = gated.until.map(|until| Timestamp::now().duration_until(until));
            let until = until.map(|until| until.try_into().unwrap_or(Duration::ZERO));
            let patience = until.map_or(left(), |until| until.min(left()));
            seen = Some(session.service().watch(session.id(), seen, patience)?.records);
        }
    }

    fn surveyed(&self, seat: &Seat, mut call: Call) -> Result<Call, Error> {
        if self.event.is_local() {
            call.survey = disk::survey(seat.policy()?, &call);
        }
        Ok(call)
    }

    /// Gemini lays an approver's arguments over the model's, so those that were left out stay.
    fn as_run(&self, own: &Json, edited: &Json) -> Json {
        match (self.host, own.value(), edited.value()) {
            (Host::Gemini, Value::Object(mut own), Value::Object(edited)) => {
                own.extend(edited);
                Value::Object(own).into()
            }
            _ => edited.clone(),
        }
    }

    fn deny(&self, gated: &GateResponse) -> Word {
        let more = match (gated.waiting, gated.ruling.verdict) {
            (false, _) => "",
            (true, Verdict::Review) => {
                ". It needs an approval in `opgate inbox`, and none came in time"
            }
            (true, _) => ". It waited as long as it could, and may be tried again",
        };
        Word::Deny(wording::refusal(&gated.ruling) + more)
    }
}

/// How a call that `asked` has let through is put to the other sessions. Each counts it, so that
/// its budgets and its rules' effects hold, but a delegate and its parent count it once between
/// them. The other of those two judges it again if it `is_stale`, as after a wait.
fn others<'s>(
    seats: &'s Seats,
    asked: &Seat,
    is_stale: bool,
    review: Review,
) -> impl Iterator<Item = (&'s Seat, Review)> {
    let kin = seats.parent().map(|it| if ptr::eq(it, asked) { &seats.main } else { it });
    let counts = move |seat: &&Seat| {
        let is_kin = kin.is_some_and(|kin| ptr::eq(kin, *seat));
        review != Review::Recheck && !is_kin && !ptr::eq(*seat, asked)
    };
    let counted = seats.all().filter(counts).map(|seat| (seat, Review::Host));
    kin.filter(|_| is_stale).map(|kin| (kin, Review::Recheck)).into_iter().chain(counted)
}
