//! One session in memory, and everything that can be worked out from it alone.
//!
//! A request to the control plane reads a session's row into a [`LoadedSession`], changes that, and
//! writes it back. Whatever involves the log or other sessions is in `commands`.
//!
//! | Module | Job |
//! |---|---|
//! | [`stored`] | the JSON in a session's row |
//! | [`pinned`] | the session's policy, compiled once for each process |
//! | [`usage_rules`], [`available_ops`] | what a policy's budgets limit, and which ops can be sent |
//! | [`loaded`] | loading, the session's clock, and saving |
//! | [`authority`] | which principals may touch the session |
//! | [`budget`] | whether its budgets allow a call or a new limit |
//! | [`queue`] | the ops that wait for its loop |
//! | [`timers`] | when the passing of time may next change it |
//! | [`status`] | its status |

mod authority;
mod available_ops;
mod budget;
mod loaded;
pub mod pinned;
mod queue;
mod status;
pub mod stored;
mod timers;
mod usage_rules;

pub use budget::is_condition_met;
pub use loaded::{LoadedSession, RowState};
pub use usage_rules::TURN_TOKENS_VAR;
