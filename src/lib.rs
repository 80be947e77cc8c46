//! A policy-as-data rule engine for AI agents.
//!
//! One [`Policy`] declares which tool calls an agent may make, the *ops* (messages) that pause or
//! stop it, and requirements on both. The same compiled model judges ops and calls
//! ([`Policy::decide`]), proves the requirements ([`Policy::prove`]), and works out which parts of
//! a system the agent can reach ([`reach`]).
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
//! A [`Decision`] is a small `Copy` value whose names are looked up in its policy. Where that is
//! awkward, as in bindings for another language, [`Policy::decide_named`] and
//! [`Policy::apply_named`] give a [`NamedDecision`], which owns its names. Arguments can be JSON
//! text, as above, or any `Serialize` value ([`RequestBuilder::build_with_args`]).
//!
//! With `default-features = false` this is the pure core, which touches no file, clock or network.
//!
//! | Feature | Adds |
//! |---|---|
//! | `project` | policies and `opgate.toml` on disk |
//! | `live` | live sessions on SQLite |
//! | `server` | the HTTP server, its client, and PostgreSQL |
//! | `cli`, the default | the `opgate` command |

// Some of the core is used only by the layers that need a feature.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// The layers, lowest first. A layer imports only from the layers that are declared before it.
// The first four are the pure core, which may use nothing that `clippy.toml` disallows.

#[deny(clippy::disallowed_methods, clippy::disallowed_macros, clippy::disallowed_types)]
mod base;

#[deny(clippy::disallowed_methods, clippy::disallowed_macros, clippy::disallowed_types)]
pub mod topology;

#[deny(clippy::disallowed_methods, clippy::disallowed_macros, clippy::disallowed_types)]
mod engine;

#[deny(clippy::disallowed_methods, clippy::disallowed_macros, clippy::disallowed_types)]
mod analysis;

#[cfg(feature = "project")]
pub mod project;

#[cfg(feature = "live")]
mod control;

#[cfg(feature = "live")]
#[doc(hidden)]
pub mod host;

#[cfg(feature = "server")]
pub mod server;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use analysis::{audit, check, reach, risk};
pub use base::diagnostic::{Diagnostic, Diagnostics, Position, Severity};
#[cfg(feature = "live")]
pub use control::service;
pub use engine::compile::Loader;
pub use engine::eval::{
    Applied, DecidingPart, Decision, Explanation, FiredTrip, Identity, NamedDecision, Request,
    Session, Usage,
};
pub use engine::parts::FsSnapshot;
pub use engine::policy::{
    Action, Bundle, Landing, Mark, ParseDigestError, Policy, PolicyDigest, Verdict,
};
pub use engine::syntax::format;
pub use engine::wire::{DecideResponse, Decider, InvalidSession, RequestBuilder};
pub use topology::import::compose;

/// Runs the manual's Rust examples.
#[cfg(all(doctest, feature = "live"))]
#[doc = include_str!("../docs/guides/library.md")]
#[doc = include_str!("../docs/guides/agent-loop.md")]
struct Manual;
