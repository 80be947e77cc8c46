//! A stateless answer together with its explanation.
//!
//! `POST /v1/decide?explain=true` and `opgate decide --explain` both give this.

use serde::Serialize;

use crate::analysis::check::Remedy;
use crate::engine::eval::Explanation;
use crate::engine::policy::Policy;
use crate::engine::wire::{DecideResponse, Decider};

/// The answer, what decided it, and for a refused op what would make the op pass.
#[derive(Serialize)]
pub(crate) struct ExplainedResponse<'p> {
    #[serde(flatten)]
    pub answer: DecideResponse<'p>,
    #[serde(flatten)]
    explanation: Explanation,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<Remedy>,
}

impl<'p> ExplainedResponse<'p> {
    /// Reads one request from `json` and answers it. `decider` must have been made for `policy`.
    pub fn new(policy: &Policy, decider: &mut Decider<'p>, json: &[u8]) -> Self {
        let request = decider.read(json);

        // Applying the request changes the session, so these two must look at the session first.
        let explanation = policy.explain(decider.session(), &request);
        let remedy = policy.remedy(decider.session(), &request);

        Self { answer: decider.apply(&request), explanation, remedy }
    }
}
