//! The checks that are run on a policy before it is used, most of them in CI.
//!
//! | Question | Method of [`Policy`](crate::Policy) | Result |
//! |---|---|---|
//! | Do its `require` declarations hold? | `prove` | [`Proofs`] |
//! | Do they hold, and does any [`Lint`] find a mistake? | `check` | [`CheckReport`] |
//! | Do its `test` blocks pass? | `run_tests` | [`TestResult`] |
//! | Which rules do those tests reach? | `run_tests_with_coverage` | [`Coverage`] |
//! | What does an edit allow that was not allowed? | `diff` | [`Diff`] |
//! | What would make a refused op pass? | `remedy` | [`Remedy`] |
//! | Which ops are there, and when does each pass? | `vocabulary` | [`Vocabulary`] |
//!
//! Proofs and some lints work on the *state graph*, which holds every reachable combination of a
//! session's *finite part*: its lifecycle state and its `bool` and enum vars. All other values,
//! such as numbers, texts and paths, are called *data*. The state graph takes data as unknown, and
//! the lints and the diff reason about it with a solver.

mod candidate_values;
mod coverage;
mod diff;
mod lints;
mod nodes;
mod policy_facts;
mod prove;
mod remedy;
mod report;
mod test_runner;
mod vocabulary;

pub use crate::analysis::explore::{ExploreLimits, TraceStep};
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
pub use report::CheckReport;
pub use test_runner::TestResult;
pub use vocabulary::{OpAnswer, OpArgument, OpEntry, Vocabulary};
