//! The evaluator: how ops, calls and trips are judged, and what they change in a session.
//!
//! This is the only definition of what a policy means. It runs in two modes, which an
//! [`oracle`] selects:
//!
//! - *Concrete* evaluation judges a real request, in which every value is known.
//! - *Abstract* evaluation serves proofs and other analyses. A session's *finite* part (its state,
//!   and its `bool` and enum vars) is known. Everything else is *data*, which may be
//!   `Value::Unknown`, and the same code says what could happen.
//!
//! | Modules | Job |
//! |---|---|
//! | [`apply`] | the entry points: [`Policy::decide`] and [`Policy::apply`] |
//! | [`request`], [`session`], [`usage`] | the inputs |
//! | [`decision`], [`named`], [`explain`], [`explanation`] | the answer: by id, by name, and with its grounds |
//! | [`op`], [`trips`] | judging an op, and firing the ops that the policy sends by itself |
//! | [`split`], [`call`], [`part`] | splitting a call into parts, and judging those |
//! | [`effects`] | what `set` and `add` change |
//! | [`scope`], [`expr`], [`operators`], [`matching`], [`fields`] | expressions |
//! | [`outcomes`], [`abstract_requests`] | what could happen, for analyses |
//!
//! Deciding is the hottest code in the crate, and allocates nothing for a typical policy.
//!
//! [`Policy::decide`]: crate::Policy::decide
//! [`Policy::apply`]: crate::Policy::apply

mod abstract_requests;
mod apply;
mod call;
mod decision;
mod effects;
mod explain;
mod explanation;
mod expr;
mod fields;
mod matching;
mod named;
mod op;
mod operators;
mod oracle;
mod outcomes;
mod part;
mod request;
mod scope;
mod session;
mod split;
mod trips;
mod usage;

pub(crate) use abstract_requests::argument_combinations;
pub use apply::Applied;
pub use decision::Decision;
pub(crate) use decision::{DecisionCause, EvalError};
pub use explanation::{DecidingPart, Explanation};
pub(crate) use explanation::{NamedValues, show_values};
pub use named::NamedDecision;
pub(crate) use oracle::{AbstractOracle, ConcreteOracle};
pub(crate) use outcomes::AbstractOutcomes;
pub use request::Request;
pub(crate) use request::{Arguments, RequestKind, Sender, ToolCall};
pub(crate) use scope::EvalScope;
pub(crate) use session::RecentCalls;
pub use session::{Identity, Session};
pub use trips::FiredTrip;
pub(crate) use usage::Counter;
pub use usage::Usage;
