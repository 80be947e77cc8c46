//! Fuzzes the reading of requests. Any bytes must get a verdict, and bytes that are not JSON must
//! get `fail`.
#![no_main]

use opgate::Verdict;
use opgate_fuzz::{CODING_AGENT, TOUR, judge_request};
use serde_json::value::RawValue;

/// opgate accepts this mark before a request, but serde_json does not.
const BYTE_ORDER_MARK: &str = "\u{feff}";

libfuzzer_sys::fuzz_target!(|line: &[u8]| {
    for policy in [&*TOUR, &*CODING_AGENT] {
        if judge_request(policy, line) != Verdict::Fail {
            let json = line.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(line);
            serde_json::from_slice::<&RawValue>(json).unwrap();
        }
    }
});
