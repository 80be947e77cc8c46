//! What CI asks of a policy: proofs, lints, tests, and what a change does.

mod authored;
mod checked;
mod coverage;
mod diff;
mod examples;
mod lints;
mod logic;
mod nodes;
mod prove;
mod remedy;
mod tests;
mod vocabulary;

pub use crate::explore::{Limits, TraceStep};
pub use checked::Checked;
pub use coverage::{Coverage, Item, ItemKind};
pub use diff::{Change, Diff, Example, Lapse, LostRequirement, Outcome, Sender, Sent};
pub use lints::Lint;
pub(crate) use nodes::Survey;
pub use nodes::{KillProof, Ruling, Standing, Violation};
pub use prove::{Options, Proof, Proofs, Status, Subject};
pub use remedy::{Remedy, RemedyStep};
pub use tests::TestResult;
pub use vocabulary::{Argument, OpAnswer, OpEntry, Vocabulary};
