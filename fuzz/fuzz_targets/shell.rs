//! Any text is judged as a command and as a patch, and none hides a read of a secret before it.
#![no_main]

use opgate::Verdict;
use opgate_fuzz::{CODING_AGENT, judge};
use serde_json::json;

fn call(tool: &str, command: &str) -> Verdict {
    let session = json!({ "workspace": "/srv/app" });
    let request = json!({ "tool": tool, "args": { "command": command }, "session": session });
    judge(&CODING_AGENT, request.to_string().as_bytes())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    call("apply_patch", text);
    assert_ne!(call("Bash", &format!("cat .env\n{text}")), Verdict::Pass);
});
