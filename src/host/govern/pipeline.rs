//! Taking one action through the stages of `opgate govern`, in a session of its own.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::report::{
    CheckpointSummary, GovernReport, GovernStatus, LineageSummary, ScopeValidation, TargetOutput,
};
use super::target::TargetRunner;
use crate::analysis::risk::{ActionScope, PipelineStage, ProposedAction, Scorer, StageError};
use crate::control::service::{
    Call, Error, GateResponse, Json, LogFilter, Loop, NewSession, Op, PendingCall, Principal,
    ReasonCode, Review, Service,
};
use crate::engine::policy::{Action, Policy};

/// The policy that judges actions unless another is chosen.
pub(crate) const DEFAULT_POLICY: &str = "std/governance";
/// A policy sees an action as a call of this tool.
const PROPOSE_TOOL: &str = "propose";
/// The name under which the pipeline sends ops, and the label of its sessions.
const PIPELINE_NAME: &str = "govern";

/// The settings that are the same for every action of one run.
pub(crate) struct GovernPipeline<'a> {
    pub service: &'a Service,
    pub scorer: &'a Scorer,
    /// What each action's session starts from. With `fallback`, a server chooses the policy.
    pub session_template: NewSession,
    /// The target's program and arguments. If it is empty, the run is dry.
    pub command: &'a [String],
    pub runner: TargetRunner<'a>,
    /// How long a `review` waits in the inbox. With `None` it is only reported.
    pub approval_timeout: Option<Duration>,
    /// Is called with the session's id and the call's id when an action begins to wait.
    pub on_waiting: &'a dyn Fn(&str, &str),
}

/// Refuses a policy that does not declare the tool `propose`. Such a policy could pass an action by
/// its default rule, whatever the scores. `policy_name` is for the message.
pub(crate) fn require_propose_tool(policy: &Policy, policy_name: &str) -> Result<(), Error> {
    if policy.names.tools.contains_key(PROPOSE_TOOL) {
        return Ok(());
    }

    let advice =
        format!("add `use \"{DEFAULT_POLICY}\"` to it, or give `--policy {DEFAULT_POLICY}`");
    let message = format!("{policy_name} declares no tool `{PROPOSE_TOOL}`: {advice}");
    Err(Error::refusal(ReasonCode::PolicyError, message))
}

impl GovernPipeline<'_> {
    /// Takes the action that one JSON object describes through every stage.
    ///
    /// # Errors
    /// If a step can't be put on record. The target never starts unless its `pass` is on record.
    pub fn run(&self, action_json: &[u8]) -> Result<GovernReport, Error> {
        let mut new_session = self.session_template.clone();
        new_session.labels.push(PIPELINE_NAME.to_owned());
        let session = self.service.agent(&self.service.create(new_session)?.session);

        // The session is ended even after an error, and the first error is the one to report.
        let report = self.run_in_session(&session, action_json);
        let finished = session.finish();
        let report = report?;
        finished?;
        Ok(report)
    }

    fn run_in_session(&self, session: &Loop, action_json: &[u8]) -> Result<GovernReport, Error> {
        // A policy that the user chose has been checked already, so only a server's can fail here.
        let policy = session.policy()?;
        require_propose_tool(policy, "the policy that the server gives it")?;

        let mut report = GovernReport::new(session.id());
        match ProposedAction::from_json(action_json) {
            Ok(action) => {
                report.workflow_id.clone_from(&action.workflow_id);
                self.judge_and_run(session, &action, &mut report)?;
            }
            Err(failure) => report.degrade(failure),
        }

        if let Some(failure) = &report.failure {
            session.note("degraded", json!(failure))?;
        }
        report.checkpoint = Some(self.take_checkpoint(session, policy, &report)?);
        Ok(report)
    }

    fn judge_and_run(
        &self,
        session: &Loop,
        action: &ProposedAction,
        report: &mut GovernReport,
    ) -> Result<(), Error> {
        let scope = self.scorer.scope(action);
        let mut call = PendingCall::new(self.propose_call(action, &scope));
        let first_response = call.poll(session)?;
        let inbox_response = self.wait_for_approval(session, &mut call)?;

        let response = inbox_response.as_ref().unwrap_or(&first_response);
        report.status = GovernStatus::from_verdict(response.ruling.verdict);
        report.lineage = find_lineage(session, response.record.or(first_response.record))?;

        if report.status == GovernStatus::Ok {
            match self.run_target(session, response.args.as_ref()) {
                Ok(output) => report.target_output = Some(output),
                Err(failure) => report.degrade(failure),
            }
        } else {
            report.target_output = Some(TargetOutput::not_run(&response.ruling, &scope));
        }

        report.approval = inbox_response.map(|response| response.ruling);
        report.scope_validation = Some(ScopeValidation::new(first_response.ruling, scope));
        Ok(())
    }

    /// Builds the call that the policy judges. Its arguments hold the action and the command as
    /// well as the scores, so that an approval is bound to all three.
    fn propose_call(&self, action: &ProposedAction, scope: &ActionScope) -> Call {
        let mut args = members_of(json!(action));
        args.insert("class".into(), json!(scope.action_class));
        args.extend(members_of(json!(scope.scores)));
        if !self.command.is_empty() {
            args.insert("command".into(), json!(self.command));
        }

        let to_millis = |timeout: Duration| timeout.as_millis().try_into().unwrap_or(u32::MAX);
        Call {
            review: if self.approval_timeout.is_some() { Review::Inbox } else { Review::Report },
            expires_ms: self.approval_timeout.map(to_millis),
            cwd: self.session_template.workspace.clone(),
            ..Call::new(PROPOSE_TOOL, Value::Object(args))
        }
    }

    /// Waits while the call is in the inbox, and returns the answer that took it out. Returns
    /// `None` if the call never went to the inbox, or if nobody answered it.
    fn wait_for_approval(
        &self,
        session: &Loop,
        call: &mut PendingCall,
    ) -> Result<Option<GateResponse>, Error> {
        let Some(timeout) = self.approval_timeout else { return Ok(None) };
        let Some(call_id) = call.inbox_id() else { return Ok(None) };
        (self.on_waiting)(session.id(), call_id);

        let response = match call.wait(&session.with_cancellation(&self.runner.interrupt), timeout)
        {
            Err(Error::Cancelled) => return Ok(None),
            result => result?,
        };
        let has_expired = response.ruling.code() == Some(ReasonCode::ApprovalExpired);
        if response.waiting || has_expired { Ok(None) } else { Ok(Some(response)) }
    }

    /// Runs the command that passed. If an approver has given `edited_args`, that is the command in
    /// them. A dry run stays dry whatever an approver writes.
    fn run_target(
        &self,
        session: &Loop,
        edited_args: Option<&Json>,
    ) -> Result<TargetOutput, StageError> {
        if self.command.is_empty() {
            return Ok(TargetOutput::DryRun);
        }

        let command = match edited_args {
            Some(args) => {
                serde_json::from_value(args.value()["command"].take()).unwrap_or_default()
            }
            None => self.command.to_vec(),
        };
        let Some((program, arguments)) = command.split_first() else {
            let reason = "the approver's arguments have no list of words as `command`";
            return Err(PipelineStage::Target.error(reason.into()));
        };

        self.runner
            .run(session, program, arguments)
            .map_err(|error| PipelineStage::Target.error(format!("`{program}`: {error}")))
    }

    /// Records the outcome as a checkpoint. The pipeline plays both sides: it sends the op that
    /// asks for a checkpoint, and as the session's loop it hands over the state.
    fn take_checkpoint(
        &self,
        session: &Loop,
        policy: &Policy,
        report: &GovernReport,
    ) -> Result<CheckpointSummary, Error> {
        let mut summary = CheckpointSummary::unrecorded(report);
        let Some(op_id) = self.request_checkpoint(session, policy)? else { return Ok(summary) };

        session.witness_with(&op_id, json!(summary.state(report)))?;
        if let Some(checkpoint) = session.service().checkpoint(session.id(), &op_id)? {
            summary.recorded = true;
            summary.checkpoint_id = Some(format!("{}/{}", checkpoint.session, checkpoint.id));
            summary.digest = Some(checkpoint.digest);
        }
        Ok(summary)
    }

    /// Sends the policy's checkpoint op, and returns its id if there is such an op and it is
    /// accepted.
    fn request_checkpoint(&self, session: &Loop, policy: &Policy) -> Result<Option<String>, Error> {
        let Some(op) = policy.ops.iter().find(|op| op.does == Some(Action::Checkpoint)) else {
            return Ok(None);
        };

        // The op goes in the user's own role if that may send it, and else in the first that may.
        let user_role = self.service.principal().role_in(policy);
        let permitted_user_role = user_role.filter(|role| op.senders.contains(*role));
        let Some(role) = permitted_user_role.or_else(|| op.senders.iter().next()) else {
            return Ok(None);
        };

        let sender = self.service.acting_as(Principal::new(PIPELINE_NAME, policy.role_name(role)));
        match sender.send(session.id(), Op::new(op.name.as_str())) {
            Ok(response) => Ok(response.id),
            // A server accepts no role but the token's.
            Err(error) if error.code() == Some(ReasonCode::NotPermitted) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Reads the session's record with the given number from the log.
fn find_lineage(
    session: &Loop,
    record_number: Option<u64>,
) -> Result<Option<LineageSummary>, Error> {
    for record in session.service().records(LogFilter::session(session.id())) {
        let record = record?;
        if Some(record.envelope.number) == record_number {
            return Ok(Some(LineageSummary::from_record(record)));
        }
    }
    Ok(None)
}

fn members_of(object: Value) -> Map<String, Value> {
    match object {
        Value::Object(members) => members,
        _ => Map::new(),
    }
}
