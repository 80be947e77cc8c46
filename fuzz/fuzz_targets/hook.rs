//! Any bytes are an event whose call can be judged, or are refused.
#![no_main]

use opgate_fuzz::{CODING_AGENT, judge};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some(call) = opgate::host::hook_input(input).pop() {
        let (tool, args, cwd) = (json!(call.tool), call.args.as_str(), json!(call.cwd));
        judge(&CODING_AGENT, format!(r#"{{"tool":{tool},"args":{args},"cwd":{cwd}}}"#).as_bytes());
    }
});
