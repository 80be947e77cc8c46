//! What CI asks of a policy: proofs, lints, tests, and what a change does.

mod examples;
mod prove;
mod remedy;
mod tests;
mod vocabulary;

pub use crate::explore::{Limits, TraceStep};
pub use prove::{Options, Proof, Proofs, Status};
pub use remedy::{Remedy, RemedyStep};
pub use tests::TestResult;
pub use vocabulary::{Argument, OpAnswer, OpEntry, Vocabulary};
