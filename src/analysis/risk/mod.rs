//! Risk scores for a described service or action, by the rules of ControlOps (Stack Research).
//!
//! A *description* is a flat JSON object that a person or an agent wrote. It is scored by the words
//! in it: a permission called `db-admin` weighs more than one called `db-read`. There are two
//! pipelines:
//!
//! - [`Scorer::audit`] scores a service. It sets what the service could damage (its *blast radius*)
//!   against the ways in which it can be stopped (its *kill paths*).
//! - [`Scorer::scope`] scores an action that an agent proposes. A policy then gives the verdict.
//!
//! Every word, weight and threshold comes from `policies/std/risk.toml`, which a user can override.

mod action;
mod blast;
mod description;
mod finding;
mod kill_path;
mod lexicon;
mod permission;
mod resilience;
mod scope;
mod scorer;
mod settings;
mod stage;
mod verdict;
pub(crate) mod words;

pub use action::ProposedAction;
pub use blast::{BlastRadius, DamageLevel, ResponseSpeed, RiskFactors};
pub(crate) use blast::{DependencySummary, ServiceProfile};
pub use description::split_descriptions;
pub use kill_path::{EscalationReadiness, KillPathScore, TestRecency};
pub use resilience::{ResilienceReport, ServiceAudit};
pub use scope::{ActionClass, ActionScope, ActionScores};
pub use scorer::Scorer;
pub use stage::{PipelineStage, StageError};
pub use verdict::ResilienceVerdict;
