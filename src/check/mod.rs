//! What CI asks of a policy: proofs, lints, tests, and what a change does.

mod tests;

pub use tests::TestResult;
