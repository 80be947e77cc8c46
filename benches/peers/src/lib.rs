//! Measures opgate beside other policy engines, a model checker and hand-written Rust. All share
//! one allocator and one set of build settings, and each comparison fails if their answers differ.

pub mod check;
pub mod compile;
pub mod decisions;
mod engines;
mod process;
pub mod proof;
mod race;
pub mod reach;
pub mod shell;
pub mod table;
#[path = "../../workloads/mod.rs"]
pub mod workloads;
