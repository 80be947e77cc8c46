//! What CI asks of a policy: proofs, lints, tests, and what a change does.

mod prove;
mod tests;
mod vocabulary;

pub use crate::explore::{Limits, TraceStep};
pub use prove::{Options, Proof, Proofs, Status};
pub use tests::TestResult;
pub use vocabulary::{Argument, OpAnswer, OpEntry, Vocabulary};
