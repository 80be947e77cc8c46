//! Fuzzes how the gate for the Model Context Protocol (MCP) reads a line. No tool call may be
//! forwarded without a verdict, and every line that the gate writes itself must be JSON.
#![no_main]

use serde_json::Value;
use serde_json::value::RawValue;

/// Panics if `line` is a tool call, or a batch of messages that holds one.
fn assert_no_tool_call(line: &[u8]) {
    let Ok(json) = serde_json::from_slice::<Value>(line) else {
        return;
    };

    let messages = match &json {
        Value::Array(batch) => batch.as_slice(),
        message => std::slice::from_ref(message),
    };
    assert!(messages.iter().all(|message| message["method"] != "tools/call"));
}

libfuzzer_sys::fuzz_target!(|line: &[u8]| {
    let (forwarded_unjudged, replies) = opgate::host::mcp_line(line);

    for reply in replies {
        serde_json::from_slice::<&RawValue>(&reply).unwrap();
    }
    if let Some(forwarded) = forwarded_unjudged {
        assert_no_tool_call(&forwarded);
    }
});
