//! Proofs and lints together, on one state graph.

use serde::Serialize;

use super::{CheckOptions, Proofs, lints};
use crate::analysis::explore::StateGraph;
use crate::base::diagnostic::{Diagnostic, Severity};
use crate::engine::policy::Policy;

/// What came of [`Policy::check`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// What the lints found, in the order of the source.
    pub diagnostics: Vec<Diagnostic>,
    /// What came of the requirements.
    #[serde(flatten)]
    pub proofs: Proofs,
}

impl CheckReport {
    /// Whether every requirement is proved, and no lint has found an error.
    pub fn is_ok(&self) -> bool {
        self.proofs.all_proved() && self.diagnostics.iter().all(|it| it.severity < Severity::Error)
    }
}

impl Policy {
    /// Proves or refutes each requirement, and runs every [`Lint`](super::Lint).
    ///
    /// ```
    /// let policy = opgate::Policy::compile("p.opg", "use \"std/control\" const spare = 1")?;
    /// let checked = policy.check(&opgate::check::Options::default());
    /// assert!(checked.is_ok());
    /// assert_eq!(checked.diagnostics[0].code, "unused-declaration");
    /// # Ok::<(), opgate::Diagnostics>(())
    /// ```
    pub fn check(&self, options: &CheckOptions<'_>) -> CheckReport {
        let graph = StateGraph::new(self, options.limits);
        let mut proofs = self.prove_on(graph.as_ref().map_err(|why| *why), options);
        CheckReport { diagnostics: lints::run(self, graph.as_ref().ok(), &mut proofs), proofs }
    }
}
