//! The table of what each program does with its flags and operands.

use std::sync::Arc;

use crate::diagnostic::{Diagnostics, Source};

/// The built-in table, and those that a policy lays over it.
#[derive(Debug, Default)]
pub(crate) struct Programs {
    sources: Vec<Arc<Source>>,
}

impl Programs {
    pub const BUILT_IN: &str = include_str!("../../../policies/std/programs.toml");

    /// A pinned copy of the built-in table.
    pub fn from_source(source: &Arc<Source>) -> Self {
        Self { sources: vec![Arc::clone(source)] }
    }

    pub fn extend(&mut self, source: &Arc<Source>) -> Result<(), Diagnostics> {
        self.sources.push(Arc::clone(source));
        Ok(())
    }
}
