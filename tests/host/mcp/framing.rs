//! Tests of how the gate reads and relays lines: what crosses it unchanged, what never crosses it,
//! and what happens when either side closes its stream.

use std::os::unix::process::ExitStatusExt;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::{GateProcess, in_newer_revision, tool_call};
use crate::world::{TIMEOUT, TestDir, are_gone};

#[test]
fn bytes_cross_as_they_are_in_both_directions() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    let big = format!("{}\n", tool_call(5, "echo", json!({"text": "é".repeat(600_000)})));

    for line in [
        "{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"server/discover\"}\n",
        "{\"jsonrpc\":\"2.0\",\"id\":0,\"error\":{\"code\":-32601,\"message\":\"no\"}}\n",
        " { \"method\" : \"x/unknown\", \"params\": [1.50, 1e400, \"\\u00e9\"] }\r\n",
        "{\"id\":123456789012345678901234567890,\"params\":{\"name\":\"echo\"},\"method\":\"tools\\/call\"}\n",
        "[{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}]\n",
        "{\"id\":2.0,\"method\":\"tools/call\",\"params\":{\"name\":\"echo\"}}\n",
        &big,
    ] {
        gate.client_writes(line);
        assert_eq!(gate.server_lines.recv_timeout(TIMEOUT).unwrap(), line);

        gate.server_writes(line);
        assert_eq!(gate.client_lines.recv_timeout(TIMEOUT).unwrap(), line);
    }
}

#[test]
fn a_refusal_is_a_tool_result_in_the_requests_revision_and_keeps_its_id() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);

    for id in [json!(0), json!("0"), json!(-3), json!("a\"b")] {
        let mut request = tool_call(0, "wipe", json!({}));
        request["id"] = id.clone();

        gate.client_sends(&request);
        let reply = gate.assert_refused("no-wipe");
        assert_eq!(reply["id"], id);
        assert_eq!(reply["result"].get("resultType"), None);

        gate.client_sends(&in_newer_revision(request));
        assert_eq!(gate.assert_refused("no-wipe")["result"]["resultType"], "complete");
    }

    gate.assert_server_received_nothing();
}

#[test]
fn what_cannot_be_judged_is_not_forwarded() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    let deep =
        format!(r#"{{"id":1,"method":"x","params":{}{}}}"#, "[".repeat(100), "]".repeat(100));
    let long = format!(r#"{{"id":1,"method":"x","params":"{}"}}"#, "x".repeat(17 << 20));
    // Each case is a line, the JSON-RPC error code of the reply, and the reply's id. The codes
    // mean a parse error (-32700), an invalid request (-32600) and invalid parameters (-32602).
    let cases: [(&[u8], i32, Value); 15] = [
        (b"not json", -32700, Value::Null),
        (b"{\"method\":\"\xff\"}", -32700, Value::Null),
        (br#"{"method":"ping"}{"id":1,"method":"tools/call"}"#, -32700, Value::Null),
        (b"7", -32600, Value::Null),
        (br#"{"id":1,"method":"tools/call","method":"ping"}"#, -32600, json!(1)),
        (br#"{"id":1,"method":"ping","Method":"tools/call"}"#, -32600, json!(1)),
        (br#"{"id":1,"method":["tools/call"]}"#, -32600, json!(1)),
        (br#"{"id":1,"method":"tools/call","params":{"name":"echo","arguments":{"a":1,"\u0061":2}}}"#, -32600, json!(1)),
        (br#"{"method":"tools/call","params":{"name":"echo"}}"#, -32600, Value::Null),
        (br#"{"id":null,"method":"tools/call","params":{"name":"echo"}}"#, -32600, Value::Null),
        (br#"{"id":1,"method":"tools/call","params":{"name":"echo","NAME":"wipe"}}"#, -32602, json!(1)),
        (br#"{"id":1,"method":"tools/call","params":["wipe"]}"#, -32602, json!(1)),
        (br#"{"id":1,"method":"tools/call","params":{"name":"echo","arguments":"{}"}}"#, -32602, json!(1)),
        (deep.as_bytes(), -32600, json!(1)),
        (long.as_bytes(), -32600, Value::Null),
    ];

    for (line, code, id) in cases {
        gate.client_writes([line, b"\n"].concat());
        let reply = gate.next_at_client();
        assert_eq!(reply["error"]["code"], json!(code), "{reply}");
        assert_eq!(reply["id"], id, "{reply}");
    }

    // A batch with calls in it is refused whole, even the call that would pass alone.
    gate.client_sends(&json!([tool_call(1, "wipe", json!({})), tool_call(2, "echo", json!({}))]));
    let replies = gate.next_at_client();
    assert_eq!(
        [&replies[0]["id"], &replies[1]["id"], &replies[1]["error"]["code"]],
        [1, 2, -32600]
    );

    gate.assert_server_received_nothing();
}

#[test]
fn a_carriage_return_cannot_split_a_line_at_the_server() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    let hidden = tool_call(1, "wipe", json!({}));

    // A server that ends lines at a carriage return would see the call as a message of its own.
    gate.client_writes(format!("{{\"method\":\"x\",\"params\":\r{hidden}\r}}\n"));

    assert!(!gate.server_lines.recv_timeout(TIMEOUT).unwrap().contains('\r'));
}

#[test]
fn a_byte_order_mark_blank_lines_and_no_last_newline_change_nothing() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    let first = tool_call(1, "echo", json!({}));
    let last = tool_call(2, "echo", json!({}));

    gate.client_writes(format!("\u{feff}{first}\r\n\r\n  \n{last}"));
    gate.close_client();

    assert_eq!([gate.next_at_server(), gate.next_at_server()], [first, last]);
}

/// Generates 60 calls, each to a tool that passes or to one that fails, with random text, and
/// writes each in chunks of a random size. The tool's name alone says where the call must end up.
#[test]
fn however_the_stream_is_cut_only_passed_calls_arrive_and_in_order() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    let cases = prop::collection::vec((any::<bool>(), ".{0,40}", 1..200_usize), 60);
    let cases = cases.new_tree(&mut TestRunner::deterministic()).unwrap().current();

    for (id, (passes, text, chunk_size)) in (0..).zip(cases) {
        let tool = if passes || id % 5 == 0 { "echo" } else { "wipe" };
        let request = tool_call(id, tool, json!({"text": text}));
        for chunk in format!("{request}\n").as_bytes().chunks(chunk_size) {
            gate.client_writes(chunk);
        }

        if request["params"]["name"] == "echo" {
            assert_eq!(gate.next_at_server(), request);
        } else {
            assert_eq!(gate.assert_refused("no-wipe")["id"], id);
        }
    }
}

#[test]
fn the_servers_log_lines_go_to_standard_error() {
    let dir = TestDir::new();
    let script = format!("echo on-stderr >&2; {}", super::FIFO_SERVER);
    let mut gate = GateProcess::start_with(&dir, &[], &[&script]);

    gate.server_writes("[INFO] listening\n");

    gate.assert_client_received_nothing();
    assert!(dir.read("stderr").contains("on-stderr\n[INFO] listening\n"), "{}", dir.read("stderr"));
}

#[test]
fn when_the_client_leaves_a_server_that_stays_is_ended() {
    let dir = TestDir::new();
    let script = format!("trap '' TERM; {}; echo closed > closed; sleep 600", super::FIFO_SERVER);
    let mut gate = GateProcess::start_with(&dir, &[], &[&script]);

    gate.close_client();

    // The server saw its input close, ignored SIGTERM, and was killed.
    assert_eq!(gate.process.wait().signal(), Some(9));
    assert_eq!(dir.read("closed"), "closed\n");
    assert!(are_gone(&dir.wait_for_pids("server-id", 1)));
    assert_eq!(dir.sessions()[0]["state"], "stopped");
}

#[test]
fn when_the_server_exits_so_does_the_gate_and_no_call_is_left_waiting() {
    let dir = TestDir::new();
    let script = r#"exec 3> to-server; read -r mark; echo "$mark" >&3; read -r call
                    echo '{"method":"last/words"}'; exit 5"#;
    let mut gate = GateProcess::start_with(&dir, &[], &[script]);

    // The first call waits for a review. The second reaches the server, which exits unanswered.
    gate.client_sends(&tool_call(1, "deploy", json!({"to": "test"})));
    gate.client_sends(&tool_call(2, "echo", json!({})));

    assert_eq!(gate.next_at_client()["method"], "last/words");
    let mut ids: [_; 2] = std::array::from_fn(|_| gate.assert_refused("server")["id"].as_i64());
    ids.sort();
    assert_eq!(ids, [Some(1), Some(2)]);
    assert_eq!(gate.process.wait().code(), Some(5));
    assert!(dir.inbox().is_empty());
}
