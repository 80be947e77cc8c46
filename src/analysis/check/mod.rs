//! What CI asks of a policy: proofs, lints, tests, and what a change does.

mod authored;
mod checked;
mod coverage;
mod diff;
mod examples;
mod lints;
mod nodes;
mod prove;
mod remedy;
mod tests;
mod vocabulary;

pub use crate::analysis::explore::{Limits, TraceStep};
pub use checked::CheckReport;
pub use coverage::{Coverage, CoverageItem, CoverageItemKind};
pub use diff::{
    Diff, Example, ExampleRequest, ExampleResult, ExampleSender, LossReason, LostRequirement,
    PolicyChange,
};
pub use lints::Lint;
pub(crate) use nodes::NodeFacts;
pub use nodes::{KillPathFinding, KillPathStatus, KillProof, Violation};
pub use prove::{CheckOptions, DatedSystem, Proof, ProofStatus, Proofs};
pub use remedy::{Remedy, RemedyStep};
pub use tests::TestResult;
pub use vocabulary::{Argument, OpAnswer, OpEntry, Vocabulary};
