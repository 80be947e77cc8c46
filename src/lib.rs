//! A policy-as-data rule engine for AI agents.

// Each module imports only from those above it.
mod limits;

mod value;

mod diagnostic;

pub mod topology;

mod syntax;

mod parts;

mod policy;

mod eval;

mod compile;

mod wire;

mod explore;

pub mod compose;

pub mod reach;

pub mod risk;

pub mod check;

pub mod audit;

#[cfg(feature = "live")]
mod plane;

#[cfg(feature = "project")]
pub mod project;

#[cfg(feature = "live")]
mod store;

#[cfg(feature = "live")]
pub mod service;

#[cfg(feature = "cli")]
mod host;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use compile::{Bundle, Loader};
pub use diagnostic::{Diagnostic, Diagnostics, Position, Severity};
pub use eval::{
    Applied, DecidingPart, Decision, Explanation, Fired, Identity, Request, Session, Usage,
};
pub use parts::Survey;
pub use policy::{Action, Landing, Mark, Policy, Verdict};
pub use wire::{Answer, Decider, InvalidSession, RequestBuilder};
