//! The workloads on opgate, through its public API.

use anyhow::Result;
use opgate::{Decider, Policy, Verdict};

use crate::timing::{PreparedEngine, batch_runner};
use crate::workloads::Built;

/// Prepares any workload, from its compiled policy and its requests as JSON.
pub fn prepare<'a>(policy: &'a Policy, requests: &'a [String]) -> Result<PreparedEngine<'a>> {
    let Built { sessions, requests: parsed } = Built::new(policy, requests);
    let mut decider = Decider::new(policy);

    Ok(PreparedEngine {
        from_parsed: batch_runner(parsed, move |(session_index, request)| {
            Ok(policy.decide(&sessions[*session_index], request).verdict() == Verdict::Pass)
        }),
        from_json: batch_runner(requests, move |json| {
            Ok(decider.answer(json).verdict == Verdict::Pass)
        }),
    })
}
