//! Proofs and lints together, on one state graph.

use serde::Serialize;

use super::{Options, Proofs, lints};
use crate::diagnostic::{Diagnostic, Severity};
use crate::explore::StateGraph;
use crate::policy::Policy;

/// What came of [`Policy::check`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Checked {
    /// What the lints found, in the order of the source.
    pub diagnostics: Vec<Diagnostic>,
    /// What came of the requirements.
    #[serde(flatten)]
    pub proofs: Proofs,
}

impl Checked {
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
    pub fn check(&self, options: &Options<'_>) -> Checked {
        let graph = StateGraph::new(self, options.limits);
        let mut proofs = self.prove_on(graph.as_ref().map_err(|why| *why), options);
        Checked { diagnostics: lints::run(self, graph.as_ref().ok(), &mut proofs), proofs }
    }
}
