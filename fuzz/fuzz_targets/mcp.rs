//! No call is forwarded without a verdict, and whatever the gate writes itself is JSON.
#![no_main]

use serde_json::Value;
use serde_json::value::RawValue;

libfuzzer_sys::fuzz_target!(|line: &[u8]| {
    let (unjudged, replies) = opgate::host::mcp_line(line);
    for reply in replies {
        serde_json::from_slice::<&RawValue>(&reply).unwrap();
    }
    if let Some(json) = unjudged.and_then(|line| serde_json::from_slice::<Value>(&line).ok()) {
        let messages = json.as_array().map_or(std::slice::from_ref(&json), Vec::as_slice);
        assert!(messages.iter().all(|message| message["method"] != "tools/call"));
    }
});
