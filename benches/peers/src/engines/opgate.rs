//! opgate, through its public API.

use anyhow::Result;
use opgate::{Decider, Policy, Verdict};

use crate::race::{Entrant, lap};
use crate::workloads::Built;

pub fn entrant<'a>(policy: &'a Policy, requests: &'a [String]) -> Result<Entrant<'a>> {
    let (Built { sessions, requests: built }, mut decider) =
        (Built::new(policy, requests), Decider::new(policy));
    Ok(Entrant {
        built: lap(built, move |(session, request)| {
            Ok(policy.decide(&sessions[*session], request).verdict() == Verdict::Pass)
        }),
        from_json: lap(requests, move |json| Ok(decider.answer(json).verdict == Verdict::Pass)),
    })
}
