//! The stages of the scoring pipelines, and the error with which a stage gives up.
//!
//! A pipeline in which a stage fails is *degraded*: it reports the stage and the reason, and gives
//! no score.

use serde::Serialize;

use crate::topology::impl_names;

/// Why a pipeline gave no result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{reason}")]
#[non_exhaustive]
pub struct StageError {
    /// The stage that could not go on.
    #[serde(rename = "failure_stage")]
    pub stage: PipelineStage,
    /// What was wrong.
    #[serde(rename = "failure_reason")]
    pub reason: String,
}

/// A stage of the audit of a service, or of the governance of an action.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PipelineStage {
    /// Reading a service's name, permissions, dependencies and limits.
    BlastRadius,
    /// Reading a service's kill paths, and the date on which they were tested.
    KillPath,
    /// Reading a proposed action.
    Scope,
    /// Running the command that an action stands for.
    Target,
}

impl_names!(PipelineStage {
    BlastRadius => "blast-radius-assessor",
    KillPath => "kill-path-auditor",
    Scope => "scope-validator",
    Target => "target",
});

impl PipelineStage {
    /// The error which says that this stage failed.
    pub(crate) fn error(self, reason: String) -> StageError {
        StageError { stage: self, reason }
    }
}
