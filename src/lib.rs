//! A policy-as-data rule engine for AI agents.

pub mod compose;
mod diagnostic;
mod parts;
pub mod reach;
pub mod risk;
pub mod topology;
mod value;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use diagnostic::{Diagnostic, Diagnostics, Position, Severity};
