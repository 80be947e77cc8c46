//! Runs the proofs and the lints together, as `opgate check` does. Both need the state graph, which
//! is costly, so it is built once for the two.

use serde::Serialize;

use super::{CheckOptions, Proofs, lints};
use crate::analysis::explore::StateGraph;
use crate::base::diagnostic::{Diagnostic, Severity};
use crate::engine::policy::Policy;

/// The result of [`Policy::check`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// What the lints found, in the order of the source.
    pub diagnostics: Vec<Diagnostic>,
    /// Whether each requirement holds.
    #[serde(flatten)]
    pub proofs: Proofs,
}

impl CheckReport {
    /// Tells whether every requirement is proved, and no lint has found an error.
    pub fn is_ok(&self) -> bool {
        self.proofs.all_proved()
            && self.diagnostics.iter().all(|diagnostic| diagnostic.severity < Severity::Error)
    }
}

impl Policy {
    /// Proves or refutes each requirement, and runs every [`Lint`](super::Lint).
    ///
    /// ```
    /// let policy = opgate::Policy::compile("p.opg", "use \"std/control\" const spare = 1")?;
    /// let report = policy.check(&opgate::check::CheckOptions::default());
    /// assert!(report.is_ok());
    /// assert_eq!(report.diagnostics[0].code, "unused-declaration");
    /// # Ok::<(), opgate::Diagnostics>(())
    /// ```
    pub fn check(&self, options: &CheckOptions<'_>) -> CheckReport {
        let graph = StateGraph::new(self, options.limits);
        let mut proofs = self.prove_on_graph(&graph, options);
        let diagnostics = lints::run_lints(self, graph.as_ref().ok(), &mut proofs);
        CheckReport { diagnostics, proofs }
    }
}
