//! Tests that the path which the gate judges is the one that the server would open, whatever links,
//! working folders or spellings are involved.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{FIFO_SERVER, GateProcess, tool_call};
use crate::world::TestDir;

/// Calls the tool `read_file` as the client.
fn request_read(gate: &mut GateProcess, path: &str) {
    gate.client_sends(&tool_call(1, "read_file", json!({"path": path})));
}

#[test]
fn links_are_followed() {
    let dir = TestDir::new();
    dir.write("app/.env", "");
    dir.write("app/inner/notes", "");
    for (target, link) in [
        ("app/.env", "plain"),
        ("plain", "chain"),
        ("app/inner", "inner"),
        ("new/.env", "dangling"),
    ] {
        symlink(target, dir.path(link)).unwrap();
    }
    let not_utf8 = std::ffi::OsStr::from_bytes(b"\xff");
    symlink(not_utf8, dir.path("odd")).unwrap();
    let mut gate = GateProcess::start(&dir);

    for path in ["app/.env", "plain", &dir.path("chain"), "dangling"] {
        request_read(&mut gate, path);
        gate.assert_refused("SECRET");
    }

    // After a link, `..` has two meanings, depending on whether the server follows the link first.
    request_read(&mut gate, "inner/../notes");
    gate.assert_refused("may follow a link");

    // A link whose target is not UTF-8 can't be judged, so the call waits for a review.
    request_read(&mut gate, "odd");
    dir.wait_for_inbox_call();

    gate.assert_forwarded(&tool_call(2, "read_file", json!({"path": "app/../inner/notes"})));
}

#[test]
fn a_relative_path_is_refused_once_the_server_knows_another_folder() {
    // The server learns of another folder from its arguments.
    let dir = TestDir::new();
    dir.write("served/notes", "");
    let mut gate = GateProcess::start_with(&dir, &[], &[FIFO_SERVER, "--root=served"]);

    request_read(&mut gate, "notes");
    gate.assert_refused("absolute path");
    gate.assert_forwarded(&tool_call(2, "read_file", json!({"path": dir.path("served/notes")})));

    // The server learns of another folder from the client's list of roots.
    let dir = TestDir::new();
    dir.write("served/notes", "");
    let mut gate = GateProcess::start_with(&dir, &[], &[FIFO_SERVER, "."]);
    let roots = |name: &str| {
        let uri = format!("file://{}", dir.path(name).replace(' ', "%20"));
        json!({"jsonrpc": "2.0", "id": 0, "result": {"roots": [{"uri": uri}]}})
    };

    gate.assert_forwarded(&roots(""));
    gate.assert_forwarded(&tool_call(2, "read_file", json!({"path": "notes"})));

    gate.assert_forwarded(&roots("served"));
    request_read(&mut gate, "notes");
    gate.assert_refused("absolute path");
}

#[test]
fn an_argument_in_another_letter_case_is_refused() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);

    gate.client_sends(&tool_call(1, "read_file", json!({"path": "notes", "Path": ".env"})));

    gate.assert_refused("could be taken for `path`");
}

#[test]
fn resources_and_prompts_are_gated_too() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    let request = |method: &str, params| {
        json!({
            "jsonrpc": "2.0",
            "id": 1,
            "method": method,
            "params": params,
        })
    };

    gate.assert_forwarded(&request("resources/read", json!({"uri": "file:///srv/notes"})));

    gate.client_sends(&request("resources/read", json!({"uri": "file:///srv/%2Eenv"})));
    assert!(gate.next_at_client()["error"]["message"].as_str().unwrap().contains("SECRET"));

    gate.client_sends(&request("prompts/get", json!({"name": "greeting"})));
    dir.wait_for_inbox_call();
    assert_eq!(dir.inbox()[0]["tool"], "prompts/get");
}
