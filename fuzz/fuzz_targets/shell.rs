//! Fuzzes the analysis of shell commands and of patches. Any text must get a verdict as either.
//! Nothing is ever run.
#![no_main]

use opgate::Verdict;
use opgate_fuzz::{CODING_AGENT, judge_request};
use serde_json::json;

/// Returns the verdict of the coding agent's policy on a call of `tool` with `command`.
fn judge_call(tool: &str, command: &str) -> Verdict {
    let session = json!({ "workspace": "/srv/app" });
    let request = json!({ "tool": tool, "args": { "command": command }, "session": session });
    judge_request(&CODING_AGENT, request.to_string().as_bytes())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    judge_call("apply_patch", text);

    // The first line reads a secret, and no text after it may make the command pass.
    assert_ne!(judge_call("Bash", &format!("cat .env\n{text}")), Verdict::Pass);
});
