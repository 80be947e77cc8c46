//! The A2A (Agent2Agent) protocol, in which a client sees each session as a *task* that it can
//! read, follow and cancel through JSON-RPC.

use crate::fixture::*;

/// Makes a JSON-RPC request about a task.
pub fn rpc_request(method: &str, task: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": { "id": task } })
}

/// Calls a method as the operator, and returns the task's state or the error's code.
fn call_method(server: &TestServer, method: &str, task: &str) -> Value {
    let response = server.operator.request_ok("POST /a2a", rpc_request(method, task));
    assert_eq!(response["id"], 7);

    let state = response.pointer("/result/status/state");
    let error_code = response.pointer("/error/code");
    state.or(error_code).unwrap().clone()
}

#[test]
fn a_task_is_canceled_only_once_its_loop_has_stopped() {
    let server = TestServer::new();
    let agent = server.start_session("s");
    let subscribe = rpc_request("SubscribeToTask", "s").to_string();
    let mut stream = read_events(server.operator.request("POST /a2a", &[], &subscribe));
    let mut next_state =
        |kind| stream.next().map(|event| event.data["result"][kind]["status"]["state"].clone());
    assert_eq!(next_state("task").unwrap(), "TASK_STATE_WORKING");

    server.send_ok("s", "hold", json!({}));
    assert_eq!(next_state("statusUpdate").unwrap(), "TASK_STATE_INPUT_REQUIRED");

    // A cancel drains the session, and a task that drains is still working.
    assert_eq!(call_method(&server, "CancelTask", "s"), "TASK_STATE_WORKING");
    assert_eq!(next_state("statusUpdate").unwrap(), "TASK_STATE_WORKING");
    assert_eq!(agent.get("/v1/sessions/s")["state"], "draining");

    agent.request_ok("POST /v1/sessions/s/finish", json!({}));
    assert_eq!(next_state("statusUpdate").unwrap(), "TASK_STATE_CANCELED");
    assert_eq!(next_state("statusUpdate"), None);
}

#[test]
fn errors_are_those_of_the_protocol() {
    let server = TestServer::new();
    server.start_session("s").request_ok("POST /v1/sessions/s/finish", json!({}));
    assert_eq!(call_method(&server, "GetTask", "s"), "TASK_STATE_COMPLETED");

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
        assert_eq!(call_method(&server, method, task), code, "{method} {task}");
    }

    // These are JSON-RPC's own codes for bad JSON, a bad request and bad parameters.
    let no_task = r#"{"jsonrpc":"2.0","id":1,"method":"GetTask"}"#;
    for (body, code) in [("{", "-32700"), ("[]", "-32600"), (no_task, "-32602")] {
        assert!(server.operator.request_text("POST /a2a", body).1.contains(code), "{body}");
    }

    // A lack of permission is an HTTP refusal, as on any other route.
    server.start_session("t");
    let viewer = server.new_client(token("v", "viewer"));
    assert_eq!(viewer.refusal("POST /a2a", rpc_request("CancelTask", "t")), "403 NOT_PERMITTED");
}

#[test]
fn a_stream_of_a_quiet_task_ends_with_its_token() {
    let server = TestServer::new();
    server.start_session("s");
    let subscribe = rpc_request("SubscribeToTask", "s").to_string();
    let response = server.new_client(token("v", "viewer")).request("POST /a2a", &[], &subscribe);
    let mut stream = read_events(response);
    assert_eq!(stream.next().unwrap().data["result"]["task"]["id"], "s");

    server.store.revoke_token("v").unwrap();

    let last_event = stream.next().unwrap();
    assert!(last_event.data["error"]["message"].as_str().unwrap().contains("revoked"));
    assert!(stream.next().is_none());
}

#[test]
fn a_cancel_that_may_not_wait_still_answers_with_its_task() {
    let server = TestServer::start(POLICY, &["--max-waiters", "0"]);
    server.start_session("s");

    assert_eq!(call_method(&server, "CancelTask", "s"), "TASK_STATE_WORKING");
    assert_eq!(server.store.status("s").unwrap().state, "draining");
}
