//! Any bytes get an answer, and only JSON can pass.
#![no_main]

use opgate::Verdict;
use opgate_fuzz::{CODING_AGENT, TOUR, judge};
use serde_json::value::RawValue;

libfuzzer_sys::fuzz_target!(|line: &[u8]| {
    for policy in [&*TOUR, &*CODING_AGENT] {
        if judge(policy, line) != Verdict::Fail {
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            serde_json::from_slice::<&RawValue>(line).unwrap();
        }
    }
});
