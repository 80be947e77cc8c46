//! Importers, which build a topology from the files that deploy a system.

pub mod compose;
