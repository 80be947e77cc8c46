//! The report that `opgate govern` prints for one action.
//!
//! Its JSON keys are those of the ControlOps governance pipeline, and each of its parts belongs to
//! one stage of that pipeline.

use std::fmt;

use serde::Serialize;

use crate::analysis::risk::{ActionScope, StageError};
use crate::control::service::{Lineage, Record, Ruling};
use crate::engine::policy::Verdict;

/// What became of one action. A stage that was not reached has no entry.
#[derive(Debug, Serialize)]
pub(crate) struct GovernReport {
    #[serde(rename = "pipeline_status")]
    pub status: GovernStatus,
    /// The stage that failed, if the status is `degraded`.
    #[serde(flatten)]
    pub failure: Option<StageError>,
    pub session: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope_validation: Option<ScopeValidation>,
    /// The answer that ended a wait in the inbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Ruling>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_output: Option<TargetOutput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lineage: Option<LineageSummary>,
    pub checkpoint: Option<CheckpointSummary>,
}

/// The overall outcome for an action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GovernStatus {
    /// The action passed. Its command may still have exited with an error.
    Ok,
    /// The action needs a person's approval, and has none.
    NeedsReview,
    /// The policy or a person refused the action.
    Blocked,
    /// The input was not valid, or the command could not be run to its end.
    Degraded,
}

/// The action's scores, and the policy's verdict on them before any approval.
#[derive(Debug, Serialize)]
pub(crate) struct ScopeValidation {
    pub verdict: Verdict,
    /// The verdict in other words: `low`, `medium` or `high`.
    pub risk_level: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(flatten)]
    pub scope: ActionScope,
}

/// What the action's command did, or why it was not run.
#[derive(Debug, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub(crate) enum TargetOutput {
    /// The action passed, and there was no command.
    DryRun,
    /// The command exited with 0.
    Ok(TargetExit),
    /// The command ended in any other way.
    Failed(TargetExit),
    NeedsReview(ActionRefusal),
    Blocked(ActionRefusal),
}

/// How a command ended.
#[derive(Debug, Serialize)]
pub(crate) struct TargetExit {
    /// A command that a signal ended has no exit code.
    pub exit_code: Option<i32>,
    /// The start of its standard output, if that was captured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stdout_truncated: bool,
}

/// Why an action did not go ahead, and what would have to change.
#[derive(Debug, Serialize)]
pub(crate) struct ActionRefusal {
    pub reason: String,
    pub required_changes: Vec<&'static str>,
    /// Whether the same action could pass with an approval.
    pub retryable: bool,
}

/// The log's record of the final decision.
#[derive(Debug, Serialize)]
pub(crate) struct LineageSummary {
    /// The session's id and the record's number, as `SESSION/NUMBER`.
    pub lineage_id: String,
    #[serde(flatten)]
    fields: Option<Lineage>,
    pub integrity_check: String,
}

/// The checkpoint that keeps the action's outcome.
#[derive(Debug, Serialize)]
pub(crate) struct CheckpointSummary {
    /// The session's id and the op's id, as `SESSION/OP`.
    pub checkpoint_id: Option<String>,
    /// False if the policy has no checkpoint op that the pipeline may send.
    pub recorded: bool,
    pub stage: &'static str,
    pub status: &'static str,
    pub summary: String,
    pub digest: Option<String>,
}

/// What a checkpoint stores. The store does not mask secrets in a checkpoint, so this holds none of
/// the action's description.
#[derive(Serialize)]
pub(super) struct CheckpointState<'a> {
    workflow_id: Option<&'a str>,
    stage: &'static str,
    status: &'static str,
    pipeline_status: GovernStatus,
    lineage_id: Option<&'a str>,
}

impl GovernReport {
    /// Starts a report. It counts as `degraded` until a verdict is entered.
    pub(super) fn new(session: &str) -> Self {
        Self {
            status: GovernStatus::Degraded,
            failure: None,
            session: session.to_owned(),
            workflow_id: None,
            scope_validation: None,
            approval: None,
            target_output: None,
            lineage: None,
            checkpoint: None,
        }
    }

    /// Whether the action passed, and its command, if it had one, succeeded.
    pub fn is_success(&self) -> bool {
        matches!(self.target_output, Some(TargetOutput::DryRun | TargetOutput::Ok(_)))
    }

    /// Records that a stage has failed.
    pub(super) fn degrade(&mut self, failure: StageError) {
        self.status = GovernStatus::Degraded;
        self.failure = Some(failure);
    }
}

impl GovernStatus {
    pub(super) fn from_verdict(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Ok,
            Verdict::Review => Self::NeedsReview,
            Verdict::Fail => Self::Blocked,
        }
    }
}

/// Shows the same word as the JSON has.
impl fmt::Display for GovernStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl ScopeValidation {
    pub(super) fn new(ruling: Ruling, scope: ActionScope) -> Self {
        let risk_level = match ruling.verdict {
            Verdict::Pass => "low",
            Verdict::Review => "medium",
            Verdict::Fail => "high",
        };
        Self {
            verdict: ruling.verdict,
            risk_level,
            reason: ruling.reason,
            rule: ruling.rule,
            scope,
        }
    }
}

impl TargetOutput {
    /// Explains an action that got `review` or `fail`.
    pub(super) fn not_run(ruling: &Ruling, scope: &ActionScope) -> Self {
        let needs_review = ruling.verdict == Verdict::Review;

        let mut required_changes = Vec::new();
        if needs_review {
            required_changes.push("get a person's approval");
        }
        // A denial or a stopped session has no rule behind it, and better scores would not lift it.
        if ruling.rule.is_some() {
            required_changes.extend(scope.remedies());
        }

        let reason = ruling.message().to_owned();
        let refusal = ActionRefusal { reason, required_changes, retryable: needs_review };
        if needs_review { Self::NeedsReview(refusal) } else { Self::Blocked(refusal) }
    }

    /// Says in a few words what happened, with nothing that the command printed.
    pub fn summary(&self) -> String {
        match self {
            Self::DryRun => "passed, with no command to run".to_owned(),
            Self::Ok(exit) | Self::Failed(exit) => match exit.exit_code {
                Some(code) => format!("the command exited with {code}"),
                None => "a signal ended the command".to_owned(),
            },
            Self::NeedsReview(refusal) | Self::Blocked(refusal) => refusal.reason.clone(),
        }
    }
}

impl LineageSummary {
    pub(super) fn from_record(record: Record) -> Self {
        let lineage_id = format!("{}/{}", record.envelope.session, record.envelope.number);
        Self { lineage_id, fields: record.lineage, integrity_check: record.integrity_check }
    }
}

impl CheckpointSummary {
    /// Describes the checkpoint of `report`, before it is recorded.
    pub(super) fn unrecorded(report: &GovernReport) -> Self {
        let has_passed = report.status == GovernStatus::Ok;
        let outcome = match (&report.failure, &report.target_output) {
            (Some(failure), _) => format!("{} failed", failure.stage),
            (None, Some(output)) => output.summary(),
            (None, None) => String::new(),
        };

        Self {
            checkpoint_id: None,
            recorded: false,
            stage: if has_passed { "governance-complete" } else { "governance-gate" },
            status: if has_passed { "completed" } else { "failed" },
            summary: format!("{}: {outcome}", report.status),
            digest: None,
        }
    }

    /// The state to store in the checkpoint.
    pub(super) fn state<'a>(&self, report: &'a GovernReport) -> CheckpointState<'a> {
        CheckpointState {
            workflow_id: report.workflow_id.as_deref(),
            stage: self.stage,
            status: self.status,
            pipeline_status: report.status,
            lineage_id: report.lineage.as_ref().map(|lineage| lineage.lineage_id.as_str()),
        }
    }
}
