//! The answer for one action, under the names that ControlOps gives its parts.

use serde::Serialize;
use serde_json::{Value, json};

use crate::analysis::risk::{ActionScope, StageError};
use crate::control::service::{self, GateResponse, Record, Ruling};
use crate::engine::policy::Verdict;

/// What became of one action. A stage that was not reached has no entry.
#[derive(Debug, Serialize)]
pub(crate) struct GovernReport {
    #[serde(rename = "pipeline_status")]
    pub status: GovernStatus,
    #[serde(flatten)]
    pub failure: Option<StageError>,
    pub session: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope_validation: Option<Validation>,
    /// What ended a wait in the inbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Ruling>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_output: Option<TargetOutput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lineage: Option<Lineage>,
    pub checkpoint: Option<Checkpoint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GovernStatus {
    Ok,
    NeedsReview,
    Blocked,
    Degraded,
}

/// The scores, and the policy's verdict on them.
#[derive(Debug, Serialize)]
pub(crate) struct Validation {
    pub verdict: Verdict,
    pub risk_level: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(flatten)]
    pub scope: ActionScope,
}

/// What the command did, or why it was not run.
#[derive(Debug, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub(crate) enum TargetOutput {
    /// The action passed, and there was no command.
    DryRun,
    Ok(Ended),
    Failed(Ended),
    NeedsReview(Stop),
    Blocked(Stop),
}

/// How a command ended.
#[derive(Debug, Serialize)]
pub(crate) struct Ended {
    /// There is none for a command that a signal ended.
    pub exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stdout_truncated: bool,
}

/// Why an action was stopped, and what would have to change.
#[derive(Debug, Serialize)]
pub(crate) struct Stop {
    pub reason: String,
    pub required_changes: Vec<&'static str>,
    pub retryable: bool,
}

/// The log's record of the decision that stands.
#[derive(Debug, Serialize)]
pub(crate) struct Lineage {
    pub lineage_id: String,
    #[serde(flatten)]
    fields: Option<service::Lineage>,
    pub integrity_check: String,
}

#[derive(Debug, Serialize)]
pub(crate) struct Checkpoint {
    pub checkpoint_id: Option<String>,
    /// It is not, under a policy that has no op to take one.
    pub recorded: bool,
    pub stage: &'static str,
    pub status: &'static str,
    pub summary: String,
    pub digest: Option<String>,
}

impl GovernReport {
    pub(super) fn new(session: &str, workflow_id: Option<String>) -> Self {
        Self {
            status: GovernStatus::Degraded,
            failure: None,
            session: session.to_owned(),
            workflow_id,
            scope_validation: None,
            approval: None,
            target_output: None,
            lineage: None,
            checkpoint: None,
        }
    }

    /// Whether the action passed, and its command, if it had one, succeeded.
    pub fn is_well(&self) -> bool {
        matches!(self.target_output, Some(TargetOutput::DryRun | TargetOutput::Ok(_)))
    }

    pub(super) fn degrade(&mut self, failure: StageError) {
        (self.status, self.failure) = (GovernStatus::Degraded, Some(failure));
    }
}

impl GovernStatus {
    pub(super) fn of(answer: &GateResponse) -> Self {
        match answer.ruling.verdict {
            Verdict::Pass => Self::Ok,
            Verdict::Review => Self::NeedsReview,
            Verdict::Fail => Self::Blocked,
        }
    }
}

impl std::fmt::Display for GovernStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Validation {
    pub(super) fn new(Ruling { verdict, reason, rule, .. }: Ruling, scope: ActionScope) -> Self {
        let risk_level = match verdict {
            Verdict::Pass => "low",
            Verdict::Review => "medium",
            Verdict::Fail => "high",
        };
        Self { verdict, risk_level, reason, rule, scope }
    }
}

impl TargetOutput {
    pub(super) fn stopped(answer: &GateResponse, scope: &ActionScope) -> Self {
        let retryable = GovernStatus::of(answer) == GovernStatus::NeedsReview;
        let approval = retryable.then_some("get a person's approval");
        // A denial or a stop is not about the scores, and no change to them would lift it.
        let remedies = scope.remedies().filter(|_| answer.ruling.rule.is_some());
        let required_changes = approval.into_iter().chain(remedies).collect();
        let stop = Stop { reason: answer.ruling.message().to_owned(), required_changes, retryable };
        if retryable { Self::NeedsReview(stop) } else { Self::Blocked(stop) }
    }

    /// What happened, in a few words, and with nothing that the command printed.
    pub fn summary(&self) -> String {
        match self {
            Self::DryRun => "passed, with no command to run".to_owned(),
            Self::Ok(ended) | Self::Failed(ended) => match ended.exit_code {
                Some(code) => format!("the command exited with {code}"),
                None => "a signal ended the command".to_owned(),
            },
            Self::NeedsReview(stop) | Self::Blocked(stop) => stop.reason.clone(),
        }
    }
}

impl Lineage {
    pub(super) fn of(record: Record) -> Self {
        let lineage_id = format!("{}/{}", record.envelope.session, record.envelope.number);
        Self { lineage_id, fields: record.lineage, integrity_check: record.integrity_check }
    }
}

impl Checkpoint {
    /// The checkpoint of `report`, yet to be recorded.
    pub(super) fn of(report: &GovernReport) -> Self {
        let (stage, status) = match report.status {
            GovernStatus::Ok => ("governance-complete", "completed"),
            _ => ("governance-gate", "failed"),
        };
        let outcome = report.target_output.as_ref().map(TargetOutput::summary);
        let failure = report.failure.as_ref().map(|failure| format!("{} failed", failure.stage));
        let summary = format!("{}: {}", report.status, failure.or(outcome).unwrap_or_default());
        Self { checkpoint_id: None, recorded: false, stage, status, summary, digest: None }
    }

    /// What is handed over to be kept. That is not redacted, so it holds none of the action's text.
    pub(super) fn state(&self, report: &GovernReport) -> Value {
        json!({
            "workflow_id": report.workflow_id,
            "stage": self.stage,
            "status": self.status,
            "pipeline_status": report.status,
            "lineage_id": report.lineage.as_ref().map(|lineage| &lineage.lineage_id),
        })
    }
}
