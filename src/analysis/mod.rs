//! Everything that is asked of a policy offline: proofs, lints, diffs, blast radius and risk.

pub mod audit;
pub mod check;
pub(crate) mod explore;
pub mod reach;
pub mod risk;
mod solver;
