//! Sessions as A2A tasks.

use crate::world::*;

pub fn request(method: &str, task: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": { "id": task } })
}

/// The task's state, or the error's code.
fn outcome(world: &World, method: &str, task: &str) -> Value {
    let answer = world.operator.ok("POST /a2a", request(method, task));
    assert_eq!(answer["id"], 7);
    answer.pointer("/result/status/state").or(answer.pointer("/error/code")).unwrap().clone()
}

#[test]
fn a_task_is_canceled_only_once_its_loop_has_stopped() {
    let world = World::new();
    let agent = world.start("s");
    let subscribe = request("SubscribeToTask", "s").to_string();
    let mut stream = events(world.operator.open("POST /a2a", &[], &subscribe));
    let mut next = |kind| stream.next().map(|it| it.1["result"][kind]["status"]["state"].clone());
    assert_eq!(next("task").unwrap(), "TASK_STATE_WORKING");
    world.send("s", "hold", json!({}));
    assert_eq!(next("statusUpdate").unwrap(), "TASK_STATE_INPUT_REQUIRED");
    assert_eq!(outcome(&world, "CancelTask", "s"), "TASK_STATE_WORKING");
    assert_eq!(next("statusUpdate").unwrap(), "TASK_STATE_WORKING");
    assert_eq!(agent.get("/v1/sessions/s")["state"], "draining");
    agent.ok("POST /v1/sessions/s/finish", json!({}));
    assert_eq!(next("statusUpdate").unwrap(), "TASK_STATE_CANCELED");
    assert_eq!(next("statusUpdate"), None);
}

#[test]
fn errors_are_those_of_the_protocol() {
    let world = World::new();
    world.start("s").ok("POST /v1/sessions/s/finish", json!({}));
    assert_eq!(outcome(&world, "GetTask", "s"), "TASK_STATE_COMPLETED");
    for (method, task, code) in [
        ("GetTask", "none", -32001),
        ("CancelTask", "none", -32001),
        ("SubscribeToTask", "none", -32001),
        ("CancelTask", "s", -32002),
        ("SubscribeToTask", "s", -32004),
        ("SendMessage", "s", -32004),
        ("GetTaskPushNotificationConfig", "s", -32003),
        ("tasks/cancel", "s", -32009),
        ("Dance", "s", -32601),
    ] {
        assert_eq!(outcome(&world, method, task), code, "{method} {task}");
    }
    let no_task = r#"{"jsonrpc":"2.0","id":1,"method":"GetTask"}"#;
    for (body, code) in [("{", "-32700"), ("[]", "-32600"), (no_task, "-32602")] {
        assert!(world.operator.text("POST /a2a", body).1.contains(code), "{body}");
    }
    world.start("t");
    let viewer = world.client(token("v", "viewer"));
    assert_eq!(viewer.refusal("POST /a2a", request("CancelTask", "t")), "403 NOT_PERMITTED");
}

#[test]
fn a_stream_of_a_quiet_task_ends_with_its_token() {
    let world = World::new();
    world.start("s");
    let subscribe = request("SubscribeToTask", "s").to_string();
    let mut stream = events(world.client(token("v", "viewer")).open("POST /a2a", &[], &subscribe));
    assert_eq!(stream.next().unwrap().1["result"]["task"]["id"], "s");
    world.store.revoke_token("v").unwrap();
    assert!(stream.next().unwrap().1["error"]["message"].as_str().unwrap().contains("revoked"));
    assert!(stream.next().is_none());
}

#[test]
fn a_cancel_that_may_not_wait_still_answers_with_its_task() {
    let world = World::with(POLICY, &["--max-waiters", "0"]);
    world.start("s");
    assert_eq!(outcome(&world, "CancelTask", "s"), "TASK_STATE_WORKING");
    assert_eq!(world.store.status("s").unwrap().state, "draining");
}
