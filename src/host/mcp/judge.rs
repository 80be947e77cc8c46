//! Putting one call to the plane.

use std::sync::Arc;

use jiff::Timestamp;

use super::Folders;
use super::message::Call;
use crate::control::service::{self, Error, GateResponse, Loop, Review};
use crate::engine::policy::{Policy, Verdict};
use crate::host::{disk, wording};

pub(super) struct Judge {
    pub session: Loop,
    pub policy: Arc<Policy>,
    pub folders: Folders,
}

/// How far a call has come with the plane.
#[derive(Debug, Default)]
pub(super) struct Progress {
    /// How the call that it repeats was cleared.
    pub earlier: Option<Clearance>,
    /// Its id in the inbox.
    pub ticket: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Clearance {
    pub was_approved: bool,
    /// What the server is to get in place of the call's own arguments.
    pub arguments: Option<String>,
}

pub(super) enum Outcome {
    Go(Clearance),
    Wait { why: String, until: Option<Timestamp> },
    Refuse(String),
}

impl Judge {
    pub fn judge(&self, call: &Call, progress: &mut Progress) -> Outcome {
        self.try_judge(call, progress).unwrap_or_else(|error| {
            Outcome::Refuse(format!(
                "opgate refused this call, which it could not put on record: {error}"
            ))
        })
    }

    fn try_judge(&self, call: &Call, progress: &mut Progress) -> Result<Outcome, Error> {
        if let Some(earlier) = &progress.earlier {
            let arguments = earlier.arguments.as_deref().unwrap_or(&call.arguments);
            let gated = self.ask(call, arguments, Review::Recheck, None)?;
            match gated.ruling.verdict {
                Verdict::Fail => return Ok(self.obstacle(&gated)),
                Verdict::Review if !earlier.was_approved => progress.earlier = None,
                Verdict::Pass | Verdict::Review => return Ok(Outcome::Go(earlier.clone())),
            }
        }
        let gated = self.ask(call, &call.arguments, Review::Inbox, progress.ticket.clone())?;
        progress.ticket = gated.call.clone().or(progress.ticket.take());
        if !gated.ruling.passed() {
            return Ok(self.obstacle(&gated));
        }
        let arguments = gated.args.map(|arguments| arguments.as_str().to_owned());
        let clearance = Clearance { was_approved: gated.call.is_some(), arguments };
        match &clearance.arguments {
            None => Ok(Outcome::Go(clearance)),
            Some(_) if !call.is_tool => Ok(Outcome::Refuse(
                "opgate refused this call: only a tool's arguments can be changed".into(),
            )),
            // The plane has judged an approver's arguments, but it can't see where they lead here.
            Some(edited)
                if self
                    .prepare(call, edited)
                    .is_ok_and(|it| it.survey.is_none() && it.flaw.is_none()) =>
            {
                Ok(Outcome::Go(clearance))
            }
            Some(_) => {
                progress.earlier = Some(clearance);
                self.try_judge(call, progress)
            }
        }
    }

    fn ask(
        &self,
        call: &Call,
        arguments: &str,
        review: Review,
        id: Option<String>,
    ) -> Result<GateResponse, Error> {
        self.session.poll(service::Call { review, id, ..self.prepare(call, arguments)? })
    }

    fn prepare(&self, call: &Call, arguments: &str) -> Result<service::Call, Error> {
        let mut prepared = service::Call {
            cwd: self.folders.cwd.clone(),
            home: self.folders.home.clone(),
            flaw: self.folders.doubt(&self.policy, &call.tool, arguments),
            ..service::Call::new(&call.tool, arguments.parse::<service::Json>()?)
        };
        prepared.survey = disk::survey(&self.policy, &prepared);
        Ok(prepared)
    }

    fn obstacle(&self, gated: &GateResponse) -> Outcome {
        let why = match &gated.call {
            _ if !gated.waiting => return Outcome::Refuse(wording::refusal(&gated.ruling)),
            Some(id) if gated.ruling.verdict == Verdict::Review => {
                format!("waiting for approval as call {id} of session {}", self.session.id())
            }
            _ => format!("waiting: {}", gated.ruling.message()),
        };
        Outcome::Wait { why, until: gated.until }
    }
}
