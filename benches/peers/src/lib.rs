//! Measures opgate beside its *peers*: other policy engines, a model checker, a graph library, a
//! shell parser and hand-written Rust.
//!
//! Each of the modules [`check`], [`compile`], [`decisions`], [`proof`], [`reach`] and [`shell`]
//! makes one comparison on the shared [`workloads`], and prints it as a Markdown [`table`]. The
//! peers that are Rust libraries share opgate's allocator and build settings. A comparison of
//! answers fails if the answers differ.

pub mod check;
pub mod compile;
pub mod decisions;
mod engines;
mod process;
pub mod proof;
pub mod reach;
pub mod shell;
pub mod table;
mod timing;
#[path = "../../workloads/mod.rs"]
pub mod workloads;
