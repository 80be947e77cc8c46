//! The sessions that an event belongs to.

use std::cell::OnceCell;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::runs::Run;
use super::{HookEvent, HookStage, LABEL, Runs, digest};
use crate::control::service::{self, Loop, Measure, NewSession, Service, SessionStatus};
use crate::engine::policy::{Action, Mark, Policy};
use crate::host::Error;
use crate::project;

/// All that a hook can count.
const MEASURES: [Measure; 2] = [Measure::Calls, Measure::Questions];

pub(crate) struct Seats {
    /// Where calls are judged and counted.
    pub(super) main: Seat,
    /// Those that a call must pass too: a delegate's parent, and the conversation's other sessions,
    /// which it has from `opgate run`.
    pub(super) overseers: Vec<Seat>,
    /// Whether `main` is the session of an agent that was delegated to.
    pub(super) is_delegate: bool,
}

pub(super) struct Seat {
    pub session: Loop,
    /// As it was when the event came.
    pub status: SessionStatus,
    policy: OnceCell<Arc<Policy>>,
}

impl Seats {
    /// Finds the sessions, and starts those that are missing. `id` names the conversation's, and
    /// `around` that of `opgate run`. Only a new session needs `begin`, which loads the policy.
    pub fn find(
        service: &Service,
        (stage, event): (HookStage, &HookEvent),
        (id, around): (&str, Option<&str>),
        runs: &Runs,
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
        let run = around.filter(|around| *around != id);
        let run = run.map(|around| Seat::read(service.agent(around))).transpose()?;
        let mut overseers = Vec::new();
        for earlier in runs.before(run.as_ref().map(|run| &run.status))? {
            overseers.extend(left_by(service, event, &earlier)?);
        }
        let main = match (run, overseers.iter().position(Seat::is_stopping)) {
            (Some(run), _) => {
                overseers.extend(beside_run(service, stage, (id, &run), new)?);
                run
            }
            (None, Some(stopped)) => overseers.remove(stopped),
            (None, None) => match Seat::of(service.agent(id))? {
                Some(seat) => seat,
                None => Seat::start(service, new()?)?,
            },
        };
        if !main.status.attached && !main.is_stopping() {
            main.session.attach(&MEASURES)?;
        }
        let mut seats = Self { main, overseers, is_delegate: false };
        if let Some(agent) = event.agent.as_ref().filter(|agent| !agent.is_empty())
            && let Some(child) = seats.main.delegate(service, stage, agent)?
        {
            seats.overseers.push(std::mem::replace(&mut seats.main, child));
            seats.is_delegate = true;
        }
        Ok(seats)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Seat> {
        self.overseers.iter().chain([&self.main])
    }

    /// The parent of a delegate, in which the plane counts the delegate's calls too.
    pub(super) fn parent(&self) -> Option<&Seat> {
        self.overseers.last().filter(|_| self.is_delegate)
    }
}

/// The conversation's own session under `opgate run`. It has one if it began outside the run, or if
/// the hook's policy is not the run's, since neither policy may loosen the other.
fn beside_run(
    service: &Service,
    stage: HookStage,
    (id, run): (&str, &Seat),
    new: impl FnOnce() -> Result<NewSession, Error>,
) -> Result<Option<Seat>, Error> {
    let conversation = Seat::within_reach(service.agent(id))?;
    let is_new = stage == HookStage::Start || stage == HookStage::Prompt || !run.status.attached;
    if conversation.is_none() && is_new && !run.is_stopping() {
        let (new, pinned) = (new()?, run.policy()?);
        if !new.fallback && new.policy.as_ref().is_some_and(|own| own.id != pinned.id) {
            // Each of the two counts every call, so neither may draw on the other.
            let parent = new.parent.clone().filter(|parent| parent != run.session.id());
            return Ok(Some(Seat::start(service, NewSession { parent, ..new })?));
        }
    }
    Ok(conversation)
}

/// What still binds a conversation of a run that it was in: the run itself, if that is live or was
/// stopped, or else a session that goes on with its constraints and what is left of its budget.
fn left_by(service: &Service, event: &HookEvent, (id, began): &Run) -> Result<Option<Seat>, Error> {
    let run = Seat::within_reach(service.agent(id))?;
    let Some(run) = run.filter(|run| run.status.created == *began) else { return Ok(None) };
    if run.status.mark != Mark::Final || run.status.cut_short || !run.ends_only_by_itself()? {
        return Ok(Some(run));
    }
    let restore = |vars| run.policy().map(|it| it.restore(&Value::Object(vars).to_string()).ok());
    let mut changed = run.status.vars.clone();
    let root = changed.remove("workspace").and_then(|folder| Some(folder.as_str()?.to_owned()));
    if restore(changed)?.zip(restore(Map::new())?).is_some_and(|(now, new)| now.vars == new.vars) {
        return Ok(None);
    }
    let short = if id.len() > 64 { &digest(id) } else { id };
    let heir = format!("{}:{short}", event.conversation);
    if let Some(heir) = Seat::of(service.agent(&heir))? {
        return Ok(Some(heir));
    }
    let SessionStatus { vars, lane, wave, mut labels, used, .. } = run.status;
    labels.push(LABEL.into());
    let new = NewSession::new(run.session.service().policy(id)?).named(heir);
    let new = NewSession { vars, lane, wave, labels, root, measures: Some(MEASURES.into()), ..new };
    let heir = Seat::start(service, new)?;
    heir.session.report(used)?;
    Ok(Some(heir))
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

    /// Behind a server, a token may reach only the sessions of the run that it was made for.
    fn within_reach(session: Loop) -> Result<Option<Self>, service::Error> {
        match Self::of(session) {
            Err(error) if error.reason() == Some("NOT_PERMITTED") => Ok(None),
            found => found,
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

    /// Whether the plane keeps its calls apart.
    pub fn is_paced(&self) -> bool {
        let is_set = |name| self.status.vars.get(name).is_some_and(|gap| !gap.is_null());
        is_set("throttle_gap") || is_set("pace_gap")
    }

    /// The child in which `agent` works. Where there is none, its calls are this session's own.
    fn delegate(
        &self,
        service: &Service,
        stage: HookStage,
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
                && matches!(stage, HookStage::Start | HookStage::BeforeTool) =>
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
