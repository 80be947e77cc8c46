//! Ops and approvals, as the client and the server meet them.

use serde_json::json;

use super::{Gate, call, cancel, modern};
use crate::world::{World, are_gone, until};

fn send_until_taken(world: &World, words: &str) {
    world.send(words);
    until("the gate has taken the op", || world.sessions()[0]["pending"][0]["taken"] == true);
}

#[test]
fn a_reviewed_call_waits_while_others_go_on() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    let deploy = call(1, "deploy", json!({"to": "test"}));
    gate.ask(&deploy);
    let id = world.reviewed_call();
    gate.assert_forwarded(&call(2, "echo", json!({})));
    gate.assert_client_heard_nothing();
    world.send(&format!("approve s call={id}"));
    assert_eq!(gate.at_server(), deploy);

    gate.ask(&call(3, "deploy", json!({"to": "test"})));
    world.send(&format!("deny s call={} note=not-today", world.reviewed_call()));
    gate.assert_refused("not-today");
    gate.assert_server_heard_nothing();
}

#[test]
fn the_server_gets_the_approvers_arguments_if_they_pass() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    gate.ask(&modern(call(1, "deploy", json!({"to": "test"}))));
    world.send(&format!(r#"approve s call={} args={{"to":"staging"}}"#, world.reviewed_call()));
    assert_eq!(gate.at_server(), modern(call(1, "deploy", json!({"to": "staging"}))));

    gate.ask(&call(2, "deploy", json!({"to": "test"})));
    let call = format!("call={}", world.reviewed_call());
    world.opgate(&["send", "approve", "s", &call, r#"args={"to":"prod"}"#]);
    gate.assert_refused("no-prod");
    gate.assert_server_heard_nothing();
}

#[test]
fn a_cancelled_call_is_dropped_if_held_and_told_of_if_forwarded() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    gate.ask(&call(1, "deploy", json!({"to": "test"})));
    let id = world.reviewed_call();
    gate.ask(&cancel(1));
    until("it has left the inbox", || world.inbox().is_empty());
    assert!(!world.opgate(&["send", "approve", "s", &format!("call={id}")]).status.success());

    world.apply("hold s");
    gate.ask(&call(2, "echo", json!({})));
    gate.ask(&cancel(2));
    gate.assert_server_heard_nothing();
    world.apply("resume s");
    gate.assert_forwarded(&call(3, "echo", json!({})));
    gate.assert_forwarded(&cancel(3));
    gate.assert_client_heard_nothing();
    // The cancelled call will never be answered, so a hold doesn't wait for it.
    world.apply("hold s");
}

#[test]
fn a_hold_is_witnessed_once_the_server_is_idle_and_keeps_calls_in_order() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    gate.assert_forwarded(&call(1, "echo", json!({})));
    send_until_taken(&world, "hold s");
    gate.ask(&call(2, "echo", json!({})));
    gate.assert_server_heard_nothing();
    assert_eq!(world.sessions()[0]["pending"][0]["op"], "hold");
    gate.answer(1, json!({"content": []}));
    assert_eq!(gate.at_client()["id"], 1);
    until("the hold is witnessed", || world.sessions()[0]["pending"] == json!([]));
    (3..20).for_each(|id| gate.ask(&call(id, "echo", json!({}))));
    gate.assert_server_heard_nothing();
    world.apply("resume s");
    (2..20).for_each(|id| assert_eq!(gate.at_server()["id"], id));
}

#[test]
fn keep_alives_need_a_token_and_stay_below_the_servers_progress() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    let mut request = call(1, "deploy", json!({"to": "test"}));
    request["params"]["_meta"] = json!({"progressToken": 0});
    gate.ask(&request);
    let notice = gate.at_client();
    assert_eq!(
        (&notice["method"], &notice["params"]["progressToken"]),
        (&json!("notifications/progress"), &json!(0))
    );
    assert!(notice["params"]["progress"].as_f64().unwrap() < 0.0);
    assert!(notice["params"]["message"].as_str().unwrap().contains(&world.reviewed_call()));
}

#[test]
fn a_repeat_after_input_required_is_judged_again_but_not_asked_or_charged_twice() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    let repeat = |id, to: &str, state: &str| {
        let mut request = modern(call(id, "deploy", json!({"to": to})));
        request["params"]["requestState"] = state.into();
        request["params"]["inputResponses"] = json!({});
        request
    };
    let wants_input = |gate: &mut Gate, id, state: &str| {
        gate.answer(id, json!({"resultType": "input_required", "requestState": state}));
        assert_eq!(gate.at_client()["result"]["requestState"], state);
    };
    world.send("set-budget s calls=2");
    gate.ask(&modern(call(1, "deploy", json!({"to": "test"}))));
    world.send(&format!("approve s call={}", world.reviewed_call()));
    gate.at_server();
    wants_input(&mut gate, 1, "one");

    for (id, to, state) in [(2, "other", "one"), (3, "test", "forged")] {
        gate.ask(&repeat(id, to, state));
        world.send(&format!("deny s call={}", world.reviewed_call()));
        assert_eq!(gate.at_client()["id"], id);
    }
    gate.assert_forwarded(&repeat(4, "test", "one"));
    wants_input(&mut gate, 4, "two");
    gate.assert_forwarded(&repeat(5, "test", "two"));
    wants_input(&mut gate, 5, "three");
    assert_eq!(world.state("s"), "running");

    gate.ask(&repeat(6, "test", "one"));
    world.reviewed_call();
    gate.ask(&cancel(6));
    world.send("add-constraint s forbid_tool=deploy");
    gate.ask(&repeat(7, "test", "three"));
    gate.assert_refused("FORBIDDEN_TOOL");
}

#[test]
fn drain_lets_a_running_call_finish_and_passes_no_other() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    gate.assert_forwarded(&call(1, "echo", json!({})));
    send_until_taken(&world, "drain s");
    gate.ask(&call(2, "echo", json!({})));
    gate.assert_refused("SESSION_STOPPING");
    gate.answer(1, json!({"content": []}));
    assert_eq!(gate.at_client()["result"], json!({"content": []}));
    gate.process.status();
    assert_eq!(world.state("s"), "stopped");
}

#[test]
fn terminate_ends_a_server_that_reads_nothing_and_a_restart_does_not_undo_it() {
    let world = World::new();
    let script =
        r#"trap '' TERM; echo $$ > server-id; read -r mark; echo "$mark" > to-server; sleep 600"#;
    let mut gate = Gate::with(&world, &["--session", "s"], &[script]);
    gate.ask(&call(1, "echo", json!({"text": "x".repeat(500_000)})));
    gate.ask(&call(2, "wipe", json!({})));
    gate.assert_refused("no-wipe");
    world.apply("terminate s");
    assert!(are_gone(&world.processes("server-id", 1)));
    assert_eq!(gate.assert_refused("stopped")["id"], 1);
    gate.process.status();

    let again = world.opgate(&["mcp", "--session", "s", "--", "touch", "started"]);
    assert_eq!(again.status.code(), Some(1), "{again:?}");
    assert!(!world.root.join("started").exists());
}

#[test]
fn a_named_session_keeps_its_constraints_when_the_client_restarts_the_gate() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    world.send("add-constraint s forbid_tool=echo");
    gate.client_says = None;
    gate.process.status();
    drop(gate);
    let mut gate = Gate::new(&world);
    gate.ask(&call(1, "echo", json!({})));
    gate.assert_refused("FORBIDDEN_TOOL");
}

#[test]
fn a_throttle_delays_calls_and_drops_none() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    gate.assert_forwarded(&call(1, "echo", json!({})));
    gate.answer(1, json!({}));
    world.apply("throttle s gap=1h");
    gate.ask(&call(2, "echo", json!({})));
    gate.assert_server_heard_nothing();
    world.apply("resume s");
    assert_eq!(gate.at_server()["id"], 2);
}

#[test]
fn an_operators_words_reach_the_model_with_the_next_result() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    gate.assert_forwarded(&call(1, "echo", json!({})));
    send_until_taken(&world, "steer s text=mind-the-tests");
    gate.answer(1, json!({"content": [{"type": "text", "text": "done"}], "other": 1.5}));
    let result = gate.at_client()["result"].take();
    assert_eq!((&result["content"][0]["text"], &result["other"]), (&json!("done"), &json!(1.5)));
    assert!(result["content"][1]["text"].as_str().unwrap().contains("mind-the-tests"), "{result}");
    gate.assert_forwarded(&call(2, "echo", json!({})));
    gate.answer(2, json!({"content": []}));
    assert_eq!(gate.at_client()["result"], json!({"content": []}));
}

#[test]
fn an_operators_words_reach_a_model_whose_calls_are_refused() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    send_until_taken(&world, "steer s text=try-another-way");
    gate.ask(&call(1, "wipe", json!({})));
    assert!(gate.assert_refused("no-wipe").to_string().contains("try-another-way"));
}

#[test]
fn an_answer_counts_behind_a_byte_order_mark_and_a_log_in_braces_is_none() {
    let world = World::new();
    let mut gate = Gate::new(&world);
    gate.assert_forwarded(&call(1, "echo", json!({})));
    gate.server_writes("{'state': 'busy'}\n{\"level\":30}\n\u{feff}");
    gate.answer(1, json!({"content": []}));
    assert_eq!(gate.at_client()["id"], 1);
    world.apply("hold s");
}

#[test]
fn under_run_the_gate_joins_that_session() {
    let world = World::new();
    world.write("calls", &format!("{}\n", call(1, "echo", json!({}))));
    world.write("p.opg", "use \"std/control\" rule none: fail on any");
    let script = r#""$OPGATE" mcp -- cat < calls; "$OPGATE" ps --format json"#;
    let output =
        world.opgate(&["run", "--session", "s", "--policy", "p.opg", "--", "sh", "-c", script]);
    let output = String::from_utf8(output.stdout).unwrap();
    assert!(output.contains("rule none") && output.contains(r#""state":"running""#), "{output}");
    assert_eq!(world.sessions().len(), 1);
}
