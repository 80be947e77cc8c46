//! What crosses the gate unchanged, and what never crosses it.

use std::os::unix::process::ExitStatusExt;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::{Gate, call, modern};
use crate::world::{PATIENCE, World, are_gone};

#[test]
fn bytes_cross_as_they_are_in_both_directions() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    let big = format!("{}\n", call(5, "echo", json!({"text": "é".repeat(600_000)})));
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
        assert_eq!(gate.server_hears.recv_timeout(PATIENCE).unwrap(), line);
        gate.server_writes(line);
        assert_eq!(gate.client_hears.recv_timeout(PATIENCE).unwrap(), line);
    }
}

#[test]
fn a_refusal_is_a_tool_result_in_the_requests_revision_and_keeps_its_id() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    for id in [json!(0), json!("0"), json!(-3), json!("a\"b")] {
        let mut request = call(0, "wipe", json!({}));
        request["id"] = id.clone();
        gate.ask(&request);
        let reply = gate.assert_refused("no-wipe");
        assert_eq!((&reply["id"], reply["result"].get("resultType")), (&id, None));
        gate.ask(&modern(request));
        assert_eq!(gate.assert_refused("no-wipe")["result"]["resultType"], "complete");
    }
    gate.assert_server_heard_nothing();
}

#[test]
fn what_cannot_be_judged_is_not_forwarded() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    let deep =
        format!(r#"{{"id":1,"method":"x","params":{}{}}}"#, "[".repeat(100), "]".repeat(100));
    let long = format!(r#"{{"id":1,"method":"x","params":"{}"}}"#, "x".repeat(17 << 20));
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
        let reply = gate.at_client();
        assert_eq!((&reply["error"]["code"], &reply["id"]), (&json!(code), &id), "{reply}");
    }
    gate.ask(&json!([call(1, "wipe", json!({})), call(2, "echo", json!({}))]));
    let replies = gate.at_client();
    assert_eq!(
        [&replies[0]["id"], &replies[1]["id"], &replies[1]["error"]["code"]],
        [1, 2, -32600]
    );
    gate.assert_server_heard_nothing();
}

#[test]
fn a_carriage_return_cannot_split_a_line_at_the_server() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    let hidden = call(1, "wipe", json!({}));
    gate.client_writes(format!("{{\"method\":\"x\",\"params\":\r{hidden}\r}}\n"));
    assert!(!gate.server_hears.recv_timeout(PATIENCE).unwrap().contains('\r'));
}

#[test]
fn a_byte_order_mark_blank_lines_and_no_last_newline_change_nothing() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    let (first, last) = (call(1, "echo", json!({})), call(2, "echo", json!({})));
    gate.client_writes(format!("\u{feff}{first}\r\n\r\n  \n{last}"));
    gate.client_says = None;
    assert_eq!([gate.at_server(), gate.at_server()], [first, last]);
}

#[test]
fn however_the_stream_is_cut_only_passed_calls_arrive_and_in_order() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    let cases = prop::collection::vec((any::<bool>(), ".{0,40}", 1..200_usize), 60);
    let cases = cases.new_tree(&mut TestRunner::deterministic()).unwrap().current();
    for (id, (passes, text, piece)) in (0..).zip(cases) {
        let request =
            call(id, if passes || id % 5 == 0 { "echo" } else { "wipe" }, json!({"text": text}));
        format!("{request}\n").as_bytes().chunks(piece).for_each(|piece| gate.client_writes(piece));
        if request["params"]["name"] == "echo" {
            assert_eq!(gate.at_server(), request);
        } else {
            assert_eq!(gate.assert_refused("no-wipe")["id"], id);
        }
    }
}

#[test]
fn the_servers_log_lines_go_to_standard_error() {
    let world = World::new();
    let mut gate = Gate::with(&world, &[], &[&format!("echo on-stderr >&2; {}", super::SERVER)]);
    gate.server_writes("[INFO] listening\n");
    gate.assert_client_heard_nothing();
    assert!(
        world.read("stderr").contains("on-stderr\n[INFO] listening\n"),
        "{}",
        world.read("stderr")
    );
}

#[test]
fn when_the_client_leaves_a_server_that_stays_is_ended() {
    let world = World::new();
    let script = format!("trap '' TERM; {}; echo closed > closed; sleep 600", super::SERVER);
    let mut gate = Gate::with(&world, &[], &[&script]);
    gate.client_says = None;
    assert_eq!(gate.process.status().signal(), Some(9));
    assert_eq!(world.read("closed"), "closed\n");
    assert!(are_gone(&world.processes("server-id", 1)));
    assert_eq!(world.sessions()[0]["state"], "stopped");
}

#[test]
fn when_the_server_exits_so_does_the_gate_and_no_call_is_left_waiting() {
    let world = World::new();
    let script = r#"exec 3> to-server; read -r mark; echo "$mark" >&3; read -r call
                    echo '{"method":"last/words"}'; exit 5"#;
    let mut gate = Gate::with(&world, &[], &[script]);
    gate.ask(&call(1, "deploy", json!({"to": "test"})));
    gate.ask(&call(2, "echo", json!({})));
    assert_eq!(gate.at_client()["method"], "last/words");
    let mut ids = [(); 2].map(|()| gate.assert_refused("server")["id"].as_i64());
    ids.sort();
    assert_eq!(ids, [Some(1), Some(2)]);
    assert_eq!(gate.process.status().code(), Some(5));
    assert!(world.inbox().is_empty());
}
