//! Tests of how ops and approvals affect the messages between an MCP client and its server.

use serde_json::json;

use super::{GateProcess, cancellation, in_newer_revision, tool_call};
use crate::world::{TestDir, are_gone, wait_until};

/// Sends an op, and waits until the gate has fetched it, which may be before it takes effect.
fn send_until_taken(dir: &TestDir, words: &str) {
    dir.send(words);
    wait_until("the gate has taken the op", || dir.sessions()[0]["pending"][0]["taken"] == true);
}

#[test]
fn a_reviewed_call_waits_while_others_go_on() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    let deploy = tool_call(1, "deploy", json!({"to": "test"}));

    gate.client_sends(&deploy);
    let id = dir.wait_for_inbox_call();
    gate.assert_forwarded(&tool_call(2, "echo", json!({})));
    gate.assert_client_received_nothing();

    dir.send(&format!("approve s call={id}"));
    assert_eq!(gate.next_at_server(), deploy);

    gate.client_sends(&tool_call(3, "deploy", json!({"to": "test"})));
    dir.send(&format!("deny s call={} note=not-today", dir.wait_for_inbox_call()));
    gate.assert_refused("not-today");
    gate.assert_server_received_nothing();
}

#[test]
fn the_server_gets_the_approvers_arguments_if_they_pass() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);

    gate.client_sends(&in_newer_revision(tool_call(1, "deploy", json!({"to": "test"}))));
    dir.send(&format!(r#"approve s call={} args={{"to":"staging"}}"#, dir.wait_for_inbox_call()));
    assert_eq!(
        gate.next_at_server(),
        in_newer_revision(tool_call(1, "deploy", json!({"to": "staging"})))
    );

    // The approver's arguments are judged too, and the policy forbids these.
    gate.client_sends(&tool_call(2, "deploy", json!({"to": "test"})));
    let call = format!("call={}", dir.wait_for_inbox_call());
    dir.opgate(&["send", "approve", "s", &call, r#"args={"to":"prod"}"#]);
    gate.assert_refused("no-prod");
    gate.assert_server_received_nothing();
}

#[test]
fn a_cancelled_call_is_dropped_if_held_and_told_of_if_forwarded() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);

    // The client cancels a call that waits for a review.
    gate.client_sends(&tool_call(1, "deploy", json!({"to": "test"})));
    let id = dir.wait_for_inbox_call();
    gate.client_sends(&cancellation(1));
    wait_until("it has left the inbox", || dir.inbox().is_empty());
    assert!(!dir.opgate(&["send", "approve", "s", &format!("call={id}")]).status.success());

    // The client cancels a call that waits for a hold to end.
    dir.send_and_wait("hold s");
    gate.client_sends(&tool_call(2, "echo", json!({})));
    gate.client_sends(&cancellation(2));
    gate.assert_server_received_nothing();
    dir.send_and_wait("resume s");

    // The client cancels a call that the server already has.
    gate.assert_forwarded(&tool_call(3, "echo", json!({})));
    gate.assert_forwarded(&cancellation(3));
    gate.assert_client_received_nothing();

    // The cancelled call will never be answered, so a hold doesn't wait for it.
    dir.send_and_wait("hold s");
}

#[test]
fn a_hold_is_witnessed_once_the_server_is_idle_and_keeps_calls_in_order() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    gate.assert_forwarded(&tool_call(1, "echo", json!({})));

    // The hold stays pending while the server works on the first call.
    send_until_taken(&dir, "hold s");
    gate.client_sends(&tool_call(2, "echo", json!({})));
    gate.assert_server_received_nothing();
    assert_eq!(dir.sessions()[0]["pending"][0]["op"], "hold");

    gate.server_replies(1, json!({"content": []}));
    assert_eq!(gate.next_at_client()["id"], 1);
    wait_until("the hold is witnessed", || dir.sessions()[0]["pending"] == json!([]));

    for id in 3..20 {
        gate.client_sends(&tool_call(id, "echo", json!({})));
    }
    gate.assert_server_received_nothing();

    dir.send_and_wait("resume s");
    for id in 2..20 {
        assert_eq!(gate.next_at_server()["id"], id);
    }
}

#[test]
fn keep_alives_need_a_token_and_stay_below_the_servers_progress() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    let mut request = tool_call(1, "deploy", json!({"to": "test"}));
    request["params"]["_meta"] = json!({"progressToken": 0});

    gate.client_sends(&request);

    let notice = gate.next_at_client();
    assert_eq!(notice["method"], json!("notifications/progress"));
    assert_eq!(notice["params"]["progressToken"], json!(0));
    // Progress must only increase, so the gate's values leave room for the server's, from zero.
    assert!(notice["params"]["progress"].as_f64().unwrap() < 0.0);
    assert!(notice["params"]["message"].as_str().unwrap().contains(&dir.wait_for_inbox_call()));
}

#[test]
fn a_repeat_after_input_required_is_judged_again_but_not_asked_or_charged_twice() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    // A server that needs input answers `input_required` with a state. The client then repeats the
    // call with that state and the input.
    let repeat = |id, to: &str, state: &str| {
        let mut request = in_newer_revision(tool_call(id, "deploy", json!({"to": to})));
        request["params"]["requestState"] = state.into();
        request["params"]["inputResponses"] = json!({});
        request
    };
    let wants_input = |gate: &mut GateProcess, id, state: &str| {
        gate.server_replies(id, json!({"resultType": "input_required", "requestState": state}));
        assert_eq!(gate.next_at_client()["result"]["requestState"], state);
    };

    dir.send("set-budget s calls=2");
    gate.client_sends(&in_newer_revision(tool_call(1, "deploy", json!({"to": "test"}))));
    dir.send(&format!("approve s call={}", dir.wait_for_inbox_call()));
    gate.next_at_server();
    wants_input(&mut gate, 1, "one");

    // Other arguments, or a state that the server never gave, make a new call that needs a review.
    for (id, to, state) in [(2, "other", "one"), (3, "test", "forged")] {
        gate.client_sends(&repeat(id, to, state));
        dir.send(&format!("deny s call={}", dir.wait_for_inbox_call()));
        assert_eq!(gate.next_at_client()["id"], id);
    }

    // True repeats need no review, and don't use up the budget of two calls.
    gate.assert_forwarded(&repeat(4, "test", "one"));
    wants_input(&mut gate, 4, "two");
    gate.assert_forwarded(&repeat(5, "test", "two"));
    wants_input(&mut gate, 5, "three");
    assert_eq!(dir.session_state("s"), "running");

    // A state counts only once.
    gate.client_sends(&repeat(6, "test", "one"));
    dir.wait_for_inbox_call();
    gate.client_sends(&cancellation(6));

    // A true repeat is still subject to a constraint that was added meanwhile.
    dir.send("add-constraint s forbid_tool=deploy");
    gate.client_sends(&repeat(7, "test", "three"));
    gate.assert_refused("FORBIDDEN_TOOL");
}

#[test]
fn drain_lets_a_running_call_finish_and_passes_no_other() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    gate.assert_forwarded(&tool_call(1, "echo", json!({})));

    send_until_taken(&dir, "drain s");
    gate.client_sends(&tool_call(2, "echo", json!({})));
    gate.assert_refused("SESSION_STOPPING");

    gate.server_replies(1, json!({"content": []}));
    assert_eq!(gate.next_at_client()["result"], json!({"content": []}));
    gate.process.wait();
    assert_eq!(dir.session_state("s"), "stopped");
}

#[test]
fn terminate_ends_a_server_that_reads_nothing_and_a_restart_does_not_undo_it() {
    let dir = TestDir::new();
    let script =
        r#"trap '' TERM; echo $$ > server-id; read -r mark; echo "$mark" > to-server; sleep 600"#;
    let mut gate = GateProcess::start_with(&dir, &["--session", "s"], &[script]);

    // The first call is larger than a pipe's buffer, so the write to the server blocks.
    gate.client_sends(&tool_call(1, "echo", json!({"text": "x".repeat(500_000)})));
    gate.client_sends(&tool_call(2, "wipe", json!({})));
    gate.assert_refused("no-wipe");

    dir.send_and_wait("terminate s");
    assert!(are_gone(&dir.wait_for_pids("server-id", 1)));
    assert_eq!(gate.assert_refused("stopped")["id"], 1);
    gate.process.wait();

    let again = dir.opgate(&["mcp", "--session", "s", "--", "touch", "started"]);
    assert_eq!(again.status.code(), Some(1), "{again:?}");
    assert!(!dir.root.join("started").exists());
}

#[test]
fn a_named_session_keeps_its_constraints_when_the_client_restarts_the_gate() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    dir.send("add-constraint s forbid_tool=echo");

    gate.close_client();
    gate.process.wait();
    drop(gate);
    let mut gate = GateProcess::start(&dir);

    gate.client_sends(&tool_call(1, "echo", json!({})));
    gate.assert_refused("FORBIDDEN_TOOL");
}

#[test]
fn a_throttle_delays_calls_and_drops_none() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    gate.assert_forwarded(&tool_call(1, "echo", json!({})));
    gate.server_replies(1, json!({}));

    dir.send_and_wait("throttle s gap=1h");
    gate.client_sends(&tool_call(2, "echo", json!({})));
    gate.assert_server_received_nothing();

    dir.send_and_wait("resume s");
    assert_eq!(gate.next_at_server()["id"], 2);
}

#[test]
fn an_operators_words_reach_the_model_with_the_next_result() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    gate.assert_forwarded(&tool_call(1, "echo", json!({})));

    send_until_taken(&dir, "steer s text=mind-the-tests");
    gate.server_replies(1, json!({"content": [{"type": "text", "text": "done"}], "other": 1.5}));

    let result = gate.next_at_client()["result"].take();
    assert_eq!(result["content"][0]["text"], json!("done"));
    assert_eq!(result["other"], json!(1.5));
    assert!(result["content"][1]["text"].as_str().unwrap().contains("mind-the-tests"), "{result}");

    // The message is delivered only once.
    gate.assert_forwarded(&tool_call(2, "echo", json!({})));
    gate.server_replies(2, json!({"content": []}));
    assert_eq!(gate.next_at_client()["result"], json!({"content": []}));
}

#[test]
fn an_operators_words_reach_a_model_whose_calls_are_refused() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);

    send_until_taken(&dir, "steer s text=try-another-way");
    gate.client_sends(&tool_call(1, "wipe", json!({})));

    assert!(gate.assert_refused("no-wipe").to_string().contains("try-another-way"));
}

#[test]
fn an_answer_counts_behind_a_byte_order_mark_and_a_log_in_braces_is_none() {
    let dir = TestDir::new();
    let mut gate = GateProcess::start(&dir);
    gate.assert_forwarded(&tool_call(1, "echo", json!({})));

    gate.server_writes("{'state': 'busy'}\n{\"level\":30}\n\u{feff}");
    gate.server_replies(1, json!({"content": []}));

    assert_eq!(gate.next_at_client()["id"], 1);
    // A hold is witnessed only when no call is open, so this shows that the answer counted.
    dir.send_and_wait("hold s");
}

#[test]
fn under_run_the_gate_joins_that_session() {
    let dir = TestDir::new();
    dir.write("calls", &format!("{}\n", tool_call(1, "echo", json!({}))));
    dir.write("p.opg", "use \"std/control\" rule none: fail on any");
    let script = r#""$OPGATE" mcp -- cat < calls; "$OPGATE" ps --format json"#;

    let output =
        dir.opgate(&["run", "--session", "s", "--policy", "p.opg", "--", "sh", "-c", script]);

    let output = String::from_utf8(output.stdout).unwrap();
    assert!(output.contains("rule none") && output.contains(r#""state":"running""#), "{output}");
    assert_eq!(dir.sessions().len(), 1);
}
