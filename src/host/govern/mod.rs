//! The governance pipeline: score an action, judge it, run its command only on a `pass`, and keep
//! its lineage and a checkpoint.
//!
//! Each action is a session with one call, so the log, the inbox and the ops treat it as any other.

mod report;
mod target;

use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::analysis::risk::{ActionScope, PipelineStage, ProposedAction, Scorer, StageError};
use crate::control::service::{
    Call, Error, GateResponse, Json, LogFilter, Loop, NewSession, Op, Principal, Review, Service,
};
use crate::engine::policy::{self, Policy};
pub(crate) use report::{
    Checkpoint, GovernReport, GovernStatus, Lineage, TargetOutput, Validation,
};

/// The tool as which a policy sees an action.
const TOOL: &str = "propose";
/// The policy that judges actions unless another is chosen.
pub(crate) const BUILT_IN: &str = "std/governance";
/// The name under which the pipeline acts, and the label of its sessions.
const NAME: &str = "govern";
/// How often one who waits looks up to see whether it has been interrupted.
const GLANCE: Duration = Duration::from_millis(100);

type Environment = Vec<(&'static str, OsString)>;

/// All that is the same for each action.
pub(crate) struct Pipeline<'a> {
    pub service: &'a Service,
    pub scorer: &'a Scorer,
    /// What each action's session starts from. With `fallback`, a server chooses its policy.
    pub session: NewSession,
    /// The program and its arguments. With none, a run is dry.
    pub command: &'a [String],
    /// The variables that make a command the agent of a session.
    pub environment: &'a dyn Fn(&str) -> Result<Environment, String>,
    /// Whether the command's output goes into the report, and not straight to ours.
    pub captures: bool,
    /// How long a `review` waits in the inbox, if it does.
    pub patience: Option<Duration>,
    /// Hears of the session and the call when one begins to wait.
    pub on_waiting: &'a dyn Fn(&str, &str),
    /// Ends a wait, or the command, once it is set.
    pub interrupted: Arc<AtomicBool>,
}

/// A policy that doesn't know of proposals could pass one by its default, whatever the scores.
pub(crate) fn check(policy: &Policy, name: &str) -> Result<(), Error> {
    if policy.names.tools.contains_key(TOOL) {
        return Ok(());
    }
    let advice = format!("add `use \"{BUILT_IN}\"` to it, or give `--policy {BUILT_IN}`");
    Err(Error::refused("POLICY_ERROR", format!("{name} declares no tool `{TOOL}`: {advice}")))
}

impl Pipeline<'_> {
    /// Takes the action that one JSON object describes through every stage.
    ///
    /// # Errors
    /// If a step can't be put on record. The command never starts unless its `pass` is.
    pub fn run(&self, json: &[u8]) -> Result<GovernReport, Error> {
        let mut new = self.session.clone();
        new.labels.push(NAME.to_owned());
        let agent = self.service.agent(&self.service.create(new)?.session);
        let (report, finished) = (self.attend(&agent, json), agent.finish());
        report.and_then(|report| finished.map(|()| report))
    }

    fn attend(&self, agent: &Loop, json: &[u8]) -> Result<GovernReport, Error> {
        let policy = match self.session.policy.clone().filter(|_| !self.session.fallback) {
            Some(chosen) => chosen,
            None => agent.service().policy(agent.id())?,
        };
        check(&policy, "the policy that the server gives it")?;
        let action = ProposedAction::from_json(json);
        let workflow = action.as_ref().ok().and_then(|action| action.workflow_id.clone());
        let mut report = GovernReport::new(agent.id(), workflow);
        match action {
            Ok(action) => self.govern(agent, &action, &mut report)?,
            Err(failure) => report.degrade(failure),
        }
        if let Some(failure) = &report.failure {
            agent.note("degraded", json!(failure))?;
        }
        report.checkpoint = Some(self.checkpoint(agent, &policy, &report)?);
        Ok(report)
    }

    fn govern(
        &self,
        agent: &Loop,
        action: &ProposedAction,
        report: &mut GovernReport,
    ) -> Result<(), Error> {
        let scope = self.scorer.scope(action);
        let call = self.call(action, &scope);
        let first = agent.poll(call.clone())?;
        let last = self.wait(agent, call, &first)?;
        let answer = last.as_ref().unwrap_or(&first);
        report.status = GovernStatus::of(answer);
        report.lineage = self.lineage(agent, answer.record.or(first.record))?;
        if report.status == GovernStatus::Ok {
            let ran = self.command(answer.args.as_ref()).and_then(|command| match &command[..] {
                [] => Ok(TargetOutput::DryRun),
                [program, arguments @ ..] => target::run(self, agent, program, arguments),
            });
            match ran {
                Ok(output) => report.target_output = Some(output),
                Err(failure) => report.degrade(failure),
            }
        } else {
            report.target_output = Some(TargetOutput::stopped(answer, &scope));
        }
        report.approval = last.map(|last| last.ruling);
        report.scope_validation = Some(Validation::new(first.ruling, scope));
        Ok(())
    }

    /// The scores, with the action and its command, to which an approval is thereby bound.
    fn call(&self, action: &ProposedAction, scope: &ActionScope) -> Call {
        let command = (!self.command.is_empty()).then(|| json!({ "command": self.command }));
        let pieces = [json!(action), json!({ "class": scope.action_class }), json!(scope.scores)];
        let members = pieces.into_iter().chain(command).filter_map(|piece| match piece {
            Value::Object(members) => Some(members),
            _ => None,
        });
        let millis = |patience: Duration| patience.as_millis().try_into().unwrap_or(u32::MAX);
        Call {
            review: if self.patience.is_some() { Review::Inbox } else { Review::Report },
            expires_ms: self.patience.map(millis),
            cwd: self.session.workspace.clone(),
            ..Call::new(TOOL, Value::Object(members.flatten().collect()))
        }
    }

    /// What ended the wait in the inbox, if `first` began one and it was not left unanswered.
    fn wait(
        &self,
        agent: &Loop,
        call: Call,
        first: &GateResponse,
    ) -> Result<Option<GateResponse>, Error> {
        let (Some(patience), Some(id)) = (self.patience, &first.call) else { return Ok(None) };
        (self.on_waiting)(agent.id(), id);
        let (start, call) = (Instant::now(), Call { id: Some(id.clone()), ..call });
        let mut seen = None;
        loop {
            seen = Some(agent.service().watch(agent.id(), seen, GLANCE)?.records);
            let gated = agent.poll(call.clone())?;
            if !gated.waiting {
                let has_expired = gated.ruling.reason.as_deref() == Some("APPROVAL_EXPIRED");
                return Ok((!has_expired).then_some(gated));
            } else if start.elapsed() >= patience || self.is_interrupted() {
                return Ok(None);
            }
        }
    }

    /// The command that passed: the caller's own, or that of an approver's `changed` arguments.
    fn command(&self, changed: Option<&Json>) -> Result<Vec<String>, StageError> {
        let Some(changed) = changed.filter(|_| !self.command.is_empty()) else {
            return Ok(self.command.to_vec());
        };
        let command = serde_json::from_value::<Vec<String>>(changed.value()["command"].take());
        command.ok().filter(|words| !words.is_empty()).ok_or_else(|| {
            PipelineStage::Target
                .failed("the approver's arguments have no list of words as `command`".into())
        })
    }

    fn lineage(&self, agent: &Loop, number: Option<u64>) -> Result<Option<Lineage>, Error> {
        for record in agent.service().records(LogFilter::session(agent.id())) {
            let record = record?;
            if Some(record.envelope.number) == number {
                return Ok(Some(Lineage::of(record)));
            }
        }
        Ok(None)
    }

    /// Asks for a checkpoint by the policy's own op, and as the loop, hands over the outcome.
    fn checkpoint(
        &self,
        agent: &Loop,
        policy: &Policy,
        report: &GovernReport,
    ) -> Result<Checkpoint, Error> {
        let mut checkpoint = Checkpoint::of(report);
        let op = policy.ops.iter().find(|op| op.does == Some(policy::Action::Checkpoint));
        let own = self.service.principal().role_in(policy);
        let role = op.and_then(|op| op.senders.iter().min_by_key(|role| Some(*role) != own));
        let Some((op, role)) = op.zip(role) else { return Ok(checkpoint) };
        let sender = self.service.acting_as(Principal::new(NAME, policy.role_name(role)));
        let asked = match sender.send(agent.id(), Op::new(op.name.as_str())) {
            // A server believes no role but the token's.
            Err(error) if error.reason() == Some("NOT_PERMITTED") => None,
            sent => sent?.id,
        };
        if let Some(id) = asked {
            agent.witness_with(&id, checkpoint.state(report))?;
            let taken = agent.service().checkpoint(agent.id(), &id)?;
            checkpoint.recorded = taken.is_some();
            checkpoint.checkpoint_id = taken.as_ref().map(|it| format!("{}/{}", it.session, it.id));
            checkpoint.digest = taken.map(|it| it.digest);
        }
        Ok(checkpoint)
    }

    fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}
