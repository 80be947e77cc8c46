//! A stateless answer with its grounds, the same over HTTP and from `opgate decide --explain`.

use serde::Serialize;

use crate::analysis::check::Remedy;
use crate::engine::eval::Explanation;
use crate::engine::policy::Policy;
use crate::engine::wire::{DecideResponse, Decider};

#[derive(Serialize)]
pub(crate) struct Explained<'p> {
    #[serde(flatten)]
    pub answer: DecideResponse<'p>,
    #[serde(flatten)]
    explanation: Explanation,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<Remedy>,
}

impl<'p> Explained<'p> {
    /// Reads one request and answers it. `decider` is one of `policy`.
    pub fn new(policy: &Policy, decider: &mut Decider<'p>, json: &[u8]) -> Self {
        let request = decider.read(json);
        let explanation = policy.explain(decider.session(), &request);
        let remedy = policy.remedy(decider.session(), &request);
        Self { answer: decider.apply(&request), explanation, remedy }
    }
}
