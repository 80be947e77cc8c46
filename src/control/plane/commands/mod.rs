//! What each command does.
//!
//! A command runs against a [`UnitOfWork`], which holds the sessions that it has read and the
//! writes that it has yet to make. Each file adds the methods for one concern to that type.
//! [`dispatch`] maps a command to its method.
//!
//! | Concern | Files |
//! |---|---|
//! | starting and ending a session | [`create`], [`finish`] |
//! | an op, from sending to acceptance | [`send`], [`broadcast`], [`idempotency`], [`submission`], [`accept`] |
//! | an op, from the queue to its witness | [`boundary`], [`witness`], [`checkpoint`] |
//! | a call | [`gate`], [`inbox`], [`approve`] |
//! | usage and time | [`usage`], [`trips`] |
//! | reading | [`status`], [`log`] |
//! | tokens | [`tokens`] |

mod accept;
mod approve;
mod boundary;
mod broadcast;
mod checkpoint;
mod create;
mod dispatch;
mod finish;
mod gate;
mod idempotency;
mod inbox;
mod log;
mod send;
mod status;
mod submission;
mod tokens;
mod trips;
mod unit_of_work;
mod usage;
mod witness;

pub use unit_of_work::UnitOfWork;
