//! The pipeline behind `opgate govern`.
//!
//! An *action* is a JSON description of something that an agent proposes to do. The pipeline
//!
//! 1. scores the action's risk,
//! 2. asks a policy for a verdict on the scores, and may wait for a person's approval,
//! 3. runs the action's command, which is called the *target*, only on a `pass`, and
//! 4. reports the decision's log record (its *lineage*) and a checkpoint of the outcome.
//!
//! Each action is a session with one call, so the log, the inbox and the ops treat it like any
//! other.

mod pipeline;
mod report;
mod target;

pub(crate) use pipeline::{DEFAULT_POLICY, GovernPipeline, require_propose_tool};
pub(crate) use report::{GovernReport, GovernStatus, ScopeValidation, TargetOutput};
pub(crate) use target::{TargetRunner, TargetStdout};
