//! A policy-as-data rule engine for AI agents.

mod compile;
pub mod compose;
mod diagnostic;
mod eval;
mod limits;
mod parts;
mod policy;
pub mod reach;
pub mod risk;
mod syntax;
pub mod topology;
mod value;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use compile::{Bundle, Loader};
pub use diagnostic::{Diagnostic, Diagnostics, Position, Severity};
pub use eval::{
    Applied, DecidingPart, Decision, Explanation, Fired, Identity, Request, Session, Usage,
};
pub use policy::{Action, KillLevel, Landing, Mark, Policy, Verdict};
