//! A policy-as-data rule engine for AI agents.
//!
//! One [`Policy`] declares ops, states, scope rules and kill-path requirements. The same compiled
//! model judges ops and tool calls ([`Policy::decide`]), proves the requirements
//! ([`Policy::prove`]), and gates the edges of a topology ([`reach`]).
//!
//! ```
//! use opgate::{Policy, Verdict};
//!
//! let policy = Policy::built_in("std/control")?;
//! let mut session = policy.session();
//! let stop = policy.op("terminate").role("operator").build();
//! assert_eq!(policy.apply(&mut session, &stop).decision.verdict(), Verdict::Pass);
//!
//! let call = policy.call("search").args(r#"{"query": "weather"}"#).build();
//! assert_eq!(policy.decide(&session, &call).reason(&policy), Some("SESSION_STOPPING"));
//! # Ok::<(), opgate::Diagnostics>(())
//! ```
//!
//! With `default-features = false` this is the pure core, which touches no file, clock or network.
//!
//! | Feature | Adds |
//! |---|---|
//! | `project` | policies and `opgate.toml` on disk |
//! | `live` | live sessions on SQLite |
//! | `server` | the HTTP server, its client, and PostgreSQL |
//! | `cli`, the default | the `opgate` command |

// Some of the core is used only by the edges.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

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

#[cfg(feature = "live")]
#[doc(hidden)]
pub mod host;

#[cfg(feature = "server")]
pub mod server;

#[cfg(feature = "cli")]
mod govern;

#[cfg(feature = "cli")]
mod lsp;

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
pub use syntax::format;
pub use wire::{Answer, Decider, InvalidSession, RequestBuilder};

/// Runs the manual's Rust examples.
#[cfg(all(doctest, feature = "live"))]
#[doc = include_str!("../docs/decide.md")]
#[doc = include_str!("../docs/sessions.md")]
struct Manual;
