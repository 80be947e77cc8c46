//! Sessions, ops and calls over plain HTTP, as a client in any language uses them.

use opgate::service::{LogFilter, Op};

use crate::fixture::*;

/// The route for the calls of the session `s`.
const CALLS: &str = "POST /v1/sessions/s/calls";
/// The route for sending an op to the session `s`.
const OPS: &str = "POST /v1/sessions/s/ops";

#[test]
fn an_op_is_accepted_then_taken_and_then_applied() {
    let server = TestServer::new();
    let agent = server.start_session("s");

    let sender =
        server.operator.start_post("/v1/sessions/s/ops?wait=60", json!({ "name": "hold" }));
    server.wait_for_metric("opgate_waiters", 1);
    assert_eq!(agent.get("/v1/sessions/s/ops/o-1")["status"], "accepted");

    let boundary = agent.request_ok("POST /v1/sessions/s/boundary", json!({}));
    assert_eq!(boundary["mark"], json!("waits"));
    assert_eq!(boundary["ops"][0]["op"], json!("hold"));

    agent.request_ok("POST /v1/sessions/s/witness", json!({ "op": "o-1" }));
    assert_eq!(read_response(sender).1["status"], "applied");

    let last_record = server.operator.get("/v1/log?session=s&after=-1")["records"][0].clone();
    assert_eq!(last_record["sender"], json!("agent:s"));
    assert_eq!(last_record["proved"], json!(true));
}

#[test]
fn a_parked_loop_wakes_for_what_another_process_writes() {
    let server = TestServer::new();
    let agent = server.start_session("s");
    server.send_ok("s", "hold", json!({}));
    let parked = agent.start_post("/v1/sessions/s/calls?wait=600", call("search"));
    server.wait_for_metric("opgate_waiters", 1);

    // The op goes straight to the store, and not through the server.
    server.store.send("s", Op::new("resume")).unwrap();

    assert_eq!(read_response(parked).1["verdict"], "pass");
}

#[test]
fn a_wait_that_runs_out_is_a_refusal_on_record() {
    let server = TestServer::new();
    let agent = server.start_session("s");
    server.send_ok("s", "hold", json!({}));

    assert_eq!(agent.refusal(&format!("{CALLS}?wait=1"), call("search")), "200 SESSION_PAUSED");

    let refused = server.operator.get("/v1/log?verdict=fail&reason=SESSION_PAUSED");
    assert_eq!(refused["records"].as_array().unwrap().len(), 1);
}

#[test]
fn a_reviewed_call_goes_ahead_with_the_approvers_arguments() {
    let server = TestServer::new();
    let waiting =
        server.start_session("s").start_post("/v1/sessions/s/calls?wait=60", call("deploy"));
    wait_until(|| server.operator.get("/v1/inbox?lane=x")[0]["tool"] == "deploy");

    server.send_ok("s", "approve", json!({ "call": "c-1", "args": { "query": "safe" } }));

    let (_, response) = read_response(waiting);
    assert_eq!(response["verdict"], json!("pass"));
    assert_eq!(response["args"], json!({ "query": "safe" }));
}

#[test]
fn refusals_keep_their_reasons() {
    let server = TestServer::new();
    let agent = server.start_session("s");
    let operator = &server.operator;

    // A call that the policy fails is still a successful request.
    assert_eq!(agent.refusal(CALLS, call("erase")), "200 REFUSED");

    assert_eq!(agent.refusal("POST /v1/sessions/t/calls", call("search")), "404 UNKNOWN_SESSION");
    assert_eq!(operator.refusal("POST /v1/sessions", r#"{"id":"s"}"#), "409 SESSION_EXISTS");
    assert_eq!(operator.refusal(OPS, r#"{"name":"dance"}"#), "400 UNKNOWN_OP");
    assert_eq!(operator.refusal(OPS, r#"{"name":"hold","if_revision":7}"#), "409 STALE_REVISION");
    let everyone = r#"{"selector":{},"op":{"name":"drain"}}"#;
    assert_eq!(operator.refusal("POST /v1/broadcast", everyone), "400 EMPTY_SELECTOR");
    assert_eq!(operator.refusal("GET /v1/nothing", ""), "404 UNKNOWN_ROUTE");
    assert_eq!(operator.refusal("DELETE /v1/sessions", ""), "405 UNKNOWN_METHOD");

    // An op that the policy refuses comes with its remedy.
    let redirect = json!({ "name": "redirect", "args": { "goal": "g" } });
    let (status, response) = operator.request_json(OPS, redirect);
    assert_eq!(status, 409);
    assert_eq!(response["reason"], json!("NO_OBJECTIVE"));
    assert_eq!(response["remedy"]["steps"][0]["op"], "set-objective");
}

#[test]
fn a_checkpoint_reaches_the_fork() {
    let server = TestServer::new();
    let agent = server.start_session("s");

    server.send_ok("s", "checkpoint", json!({}));
    let witness = json!({ "op": "o-1", "evidence": { "turn": 4 } });
    agent.request_ok("POST /v1/sessions/s/witness", witness);
    assert_eq!(server.operator.get("/v1/sessions/s/checkpoints/o-1")["state"]["turn"], 4);

    // The fork's id has to be percent-encoded in a path.
    server.send_ok("s", "fork", json!({ "id": "a/b c", "checkpoint": "o-1" }));
    assert_eq!(agent.get("/v1/sessions/a%2Fb%20c/inherited")["state"]["turn"], 4);
    assert_eq!(server.operator.get("/v1/sessions?parent=s")[0]["session"], "a/b c");
}

#[test]
fn a_timed_trip_fires_once_though_nobody_looks() {
    let server = TestServer::new();
    server.start_session("s");
    server.send_ok("s", "set-envelope", json!({ "wall": "1s" }));

    // The test watches the log, because asking for the session's status would fire the trip.
    let out_of_time = LogFilter { reason: Some("OUT_OF_TIME".into()), ..LogFilter::default() };
    wait_until(|| server.store.records(out_of_time.clone()).count() > 0);

    assert_eq!(server.operator.get("/v1/sessions/s")["state"], "draining");
    assert_eq!(server.store.records(out_of_time).count(), 1);
}

#[test]
fn decide_answers_as_the_command_does_and_keeps_nothing() {
    let server = TestServer::new();
    let requests = [
        r#"{"tool":"search"}"#,
        r#"{"tool":"search","session":{"isolated":true}}"#,
        r#"{"op":"hold","role":"operator"}"#,
        r#"{"op":"resume","role":"operator"}"#,
        r#"{"tool":"search","tool":"erase"}"#,
        "\u{feff}{\"tool\":\"erase\"}\r",
        "nonsense",
    ];
    server.folder.write("requests", &requests.join("\n"));

    for (option, query) in [("", ""), (" --explain", "?explain=true")] {
        let words = format!("decide requests --policy policy.opg{option}");
        let from_command = expect_success(server.run_opgate(&server.operator, &words));

        let route = format!("POST /v1/decide{query}");
        let from_server =
            requests.map(|request| server.operator.request_text(&route, request).1 + "\n");

        assert_eq!(from_server.concat(), from_command);
    }

    assert_eq!(server.store.records(LogFilter::default()).count(), 0);
    assert_eq!(server.metric(r#"opgate_verdicts_total{kind="decision",verdict="pass"}"#), Some(4));
}
