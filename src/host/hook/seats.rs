//! The sessions that an event belongs to.

use std::cell::OnceCell;
use std::sync::Arc;

use super::{Event, LABEL, Stage};
use crate::host::Error;
use crate::policy::{Action, Mark, Policy};
use crate::project;
use crate::service::{self, Loop, Measure, NewSession, Service, Status};

/// All that a hook can count.
const MEASURES: [Measure; 2] = [Measure::Calls, Measure::Questions];

pub(crate) struct Seats {
    /// Where calls are judged and counted.
    pub(super) main: Seat,
    /// Those whose holds and constraints bind `main` too: a delegate's parent, and under
    /// `opgate run` the conversation's own session, if it has one.
    pub(super) overseers: Vec<Seat>,
    /// Whether `main` is the session of an agent that was delegated to.
    pub(super) is_delegate: bool,
}

pub(super) struct Seat {
    pub session: Loop,
    /// As it was when the event came.
    pub status: Status,
    policy: OnceCell<Arc<Policy>>,
}

impl Seats {
    /// Finds the sessions, and starts those that are missing. `id` names the conversation's, and
    /// `around` that of `opgate run`. Only a new session needs `begin`, which loads the policy.
    pub fn find(
        service: &Service,
        (stage, event): (Stage, &Event),
        (id, around): (&str, Option<&str>),
        begin: impl FnOnce() -> Result<NewSession, project::Error>,
    ) -> Result<Self, Error> {
        let new = || -> Result<NewSession, Error> {
            let (mut new, workspace) = (begin()?.named(id), Some(event.workspace()?));
            new.labels.push(LABEL.into());
            Ok(NewSession {
                measures: Some(MEASURES.into()),
                root: workspace.clone(),
                workspace,
                ..new
            })
        };
        let (main, conversation) = match around.filter(|around| *around != id) {
            None => match Seat::of(service.agent(id))? {
                Some(seat) => (seat, None),
                None => (Seat::start(service, new()?)?, None),
            },
            Some(around) => under_run(service, stage, (id, around), new)?,
        };
        if !main.status.attached && !main.is_stopping() {
            main.session.attach(&MEASURES)?;
        }
        let mut seats = Self { main, overseers: Vec::from_iter(conversation), is_delegate: false };
        if let Some(agent) = event.agent.as_ref().filter(|agent| !agent.is_empty())
            && let Some(child) = seats.main.delegate(service, stage, agent)?
        {
            seats.overseers.push(std::mem::replace(&mut seats.main, child));
            seats.is_delegate = true;
        }
        Ok(seats)
    }
}

/// The session of the run, and the conversation's own. It has one if it began outside the run, or
/// if the hook's policy is not the run's, since neither policy may loosen the other.
fn under_run(
    service: &Service,
    stage: Stage,
    (id, around): (&str, &str),
    new: impl FnOnce() -> Result<NewSession, Error>,
) -> Result<(Seat, Option<Seat>), Error> {
    let run = Seat::read(service.agent(around))?;
    let mut conversation = match Seat::of(service.agent(id)) {
        // A token that reaches only the run's sessions can't have begun one outside them.
        Err(error) if error.reason() == Some("NOT_PERMITTED") => None,
        found => found?,
    };
    let is_new = stage == Stage::Start || stage == Stage::Prompt || !run.status.attached;
    if conversation.is_none() && is_new && !run.is_stopping() {
        let (new, pinned) = (new()?, run.policy()?);
        if !new.fallback && new.policy.as_ref().is_some_and(|own| own.id != pinned.id) {
            conversation = Some(Seat::start(service, new)?);
        }
    }
    Ok((run, conversation))
}

impl Seat {
    fn read(session: Loop) -> Result<Self, service::Error> {
        Ok(Self {
            status: session.service().status(session.id())?,
            session,
            policy: OnceCell::new(),
        })
    }

    fn of(session: Loop) -> Result<Option<Self>, service::Error> {
        match Self::read(session) {
            Err(error) if error.reason() == Some("UNKNOWN_SESSION") => Ok(None),
            found => found.map(Some),
        }
    }

    /// A host runs the hooks of parallel calls at once, so another may have been first.
    fn start(service: &Service, new: NewSession) -> Result<Self, service::Error> {
        let session = service.agent(new.id.as_deref().unwrap_or_default());
        let maker = new.parent.as_deref().map_or(session.clone(), |parent| service.agent(parent));
        match maker.service().create(new) {
            Err(error) if error.reason() == Some("SESSION_EXISTS") => Self::read(session),
            created => Ok(Self { status: created?, session, policy: OnceCell::new() }),
        }
    }

    /// From a server it comes as text to compile, so it is asked for once.
    pub fn policy(&self) -> Result<&Policy, service::Error> {
        if let Some(policy) = self.policy.get() {
            return Ok(policy);
        }
        let policy = self.session.service().policy(self.session.id())?;
        Ok(self.policy.get_or_init(|| policy))
    }

    pub fn is_stopping(&self) -> bool {
        !matches!(self.status.mark, Mark::Runs | Mark::Waits)
    }

    /// The child in which `agent` works. Where there is none, its calls are this session's own.
    fn delegate(
        &self,
        service: &Service,
        stage: Stage,
        agent: &str,
    ) -> Result<Option<Self>, service::Error> {
        let id = format!("{}:{agent}", self.session.id());
        match Self::of(service.agent(&id))? {
            // The host has woken an agent that had returned, and that nobody had sent an op.
            Some(child)
                if child.status.mark == Mark::Final
                    && child.status.revision <= 1
                    && child.ends_only_by_itself()? =>
            {
                Ok(None)
            }
            // A child starts in its parent's state, and would stay on hold when that is resumed.
            None if self.status.mark == Mark::Runs
                && matches!(stage, Stage::Start | Stage::BeforeTool) =>
            {
                let child = NewSession::child_of(self.session.id()).named(id);
                let child = NewSession {
                    labels: vec![LABEL.into()],
                    measures: Some(MEASURES.into()),
                    ..child
                };
                Self::start(service, child).map(Some)
            }
            child => Ok(child),
        }
    }

    /// Whether it takes more than one op of an operator's to end it, so that an end can be told
    /// from a stop by the session's revision.
    pub fn ends_only_by_itself(&self) -> Result<bool, service::Error> {
        let policy = self.policy()?;
        let mut others = policy.ops.iter().filter(|op| op.does != Some(Action::Finish));
        Ok(others.all(|op| {
            op.transitions
                .iter()
                .filter_map(|step| step.to)
                .all(|to| policy[to].mark != Mark::Final)
        }))
    }
}
