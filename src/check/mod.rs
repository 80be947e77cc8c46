//! What CI asks of a policy: proofs, lints, tests, and what a change does.

mod examples;
mod nodes;
mod authored;
mod checked;
mod coverage;
mod lints;
mod prove;
mod remedy;
mod tests;
mod vocabulary;

pub use crate::explore::{Limits, TraceStep};
pub(crate) use nodes::Survey;
pub use nodes::{KillProof, Ruling, Standing, Violation};
pub use prove::{Options, Proof, Proofs, Status, Subject};
pub use remedy::{Remedy, RemedyStep};
pub use checked::Checked;
pub use coverage::{Coverage, Item, ItemKind};
pub use lints::Lint;
pub use tests::TestResult;
pub use vocabulary::{Argument, OpAnswer, OpEntry, Vocabulary};
