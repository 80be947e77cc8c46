//! Fuzzes the reading of the events that an agent's host sends to `opgate hook`. Any bytes must
//! either be refused, or give a tool call that can be judged.
#![no_main]

use opgate_fuzz::{CODING_AGENT, judge_request};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // There is one call for each host in whose format the input is valid. The last is judged.
    if let Some(call) = opgate::host::hook_input(input).pop() {
        let tool = json!(call.tool);
        let cwd = json!(call.cwd);
        // The arguments go in as raw text, since parsing them would hide oddities such as a
        // repeated key.
        let args = call.args.as_str();
        let request = format!(r#"{{"tool":{tool},"args":{args},"cwd":{cwd}}}"#);

        judge_request(&CODING_AGENT, request.as_bytes());
    }
});
