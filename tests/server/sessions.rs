//! The plane, as a client in any language finds it.

use opgate::service::{LogFilter, Op};

use crate::world::*;

const CALLS: &str = "POST /v1/sessions/s/calls";
const OPS: &str = "POST /v1/sessions/s/ops";

#[test]
fn an_op_is_accepted_then_taken_and_then_applied() {
    let world = World::new();
    let agent = world.start("s");
    let waiting = world.operator.leave("/v1/sessions/s/ops?wait=60", json!({ "name": "hold" }));
    until(|| world.metric("opgate_waiters") == Some(1));
    assert_eq!(agent.get("/v1/sessions/s/ops/o-1")["status"], "accepted");
    let boundary = agent.ok("POST /v1/sessions/s/boundary", json!({}));
    assert_eq!((&boundary["mark"], &boundary["ops"][0]["op"]), (&json!("waits"), &json!("hold")));
    agent.ok("POST /v1/sessions/s/witness", json!({ "op": "o-1" }));
    assert_eq!(collect(waiting).1["status"], "applied");
    let last = world.operator.get("/v1/log?session=s&after=-1")["records"][0].clone();
    assert_eq!((&last["sender"], &last["proved"]), (&json!("agent:s"), &json!(true)));
}

#[test]
fn a_parked_loop_wakes_for_what_another_process_writes() {
    let world = World::new();
    let agent = world.start("s");
    world.send("s", "hold", json!({}));
    let parked = agent.leave("/v1/sessions/s/calls?wait=600", call("search"));
    until(|| world.metric("opgate_waiters") == Some(1));
    world.store.send("s", Op::new("resume")).unwrap();
    assert_eq!(collect(parked).1["verdict"], "pass");
}

#[test]
fn a_wait_that_runs_out_is_a_refusal_on_record() {
    let world = World::new();
    let agent = world.start("s");
    world.send("s", "hold", json!({}));
    assert_eq!(agent.refusal(&format!("{CALLS}?wait=1"), call("search")), "200 SESSION_PAUSED");
    let refused = world.operator.get("/v1/log?verdict=fail&reason=SESSION_PAUSED");
    assert_eq!(refused["records"].as_array().unwrap().len(), 1);
}

#[test]
fn a_reviewed_call_goes_ahead_with_the_approvers_arguments() {
    let world = World::new();
    let waiting = world.start("s").leave("/v1/sessions/s/calls?wait=60", call("deploy"));
    until(|| world.operator.get("/v1/inbox?lane=x")[0]["tool"] == "deploy");
    world.send("s", "approve", json!({ "call": "c-1", "args": { "query": "safe" } }));
    let (_, answer) = collect(waiting);
    assert_eq!(
        (&answer["verdict"], &answer["args"]),
        (&json!("pass"), &json!({ "query": "safe" }))
    );
}

#[test]
fn refusals_keep_their_reasons() {
    let world = World::new();
    let (agent, operator) = (world.start("s"), &world.operator);
    assert_eq!(agent.refusal(CALLS, call("erase")), "200 REFUSED");
    assert_eq!(agent.refusal("POST /v1/sessions/t/calls", call("search")), "404 UNKNOWN_SESSION");
    assert_eq!(operator.refusal("POST /v1/sessions", r#"{"id":"s"}"#), "409 SESSION_EXISTS");
    assert_eq!(operator.refusal(OPS, r#"{"name":"dance"}"#), "400 UNKNOWN_OP");
    assert_eq!(operator.refusal(OPS, r#"{"name":"hold","if_revision":7}"#), "409 STALE_REVISION");
    let everyone = r#"{"selector":{},"op":{"name":"drain"}}"#;
    assert_eq!(operator.refusal("POST /v1/broadcast", everyone), "400 EMPTY_SELECTOR");
    assert_eq!(operator.refusal("GET /v1/nothing", ""), "404 UNKNOWN_ROUTE");
    assert_eq!(operator.refusal("DELETE /v1/sessions", ""), "405 UNKNOWN_METHOD");
    let (status, sent) = operator.ask(OPS, json!({ "name": "redirect", "args": { "goal": "g" } }));
    assert_eq!((status, &sent["reason"]), (409, &json!("NO_OBJECTIVE")));
    assert_eq!(sent["remedy"]["steps"][0]["op"], "set-objective");
}

#[test]
fn a_checkpoint_reaches_the_fork() {
    let world = World::new();
    let agent = world.start("s");
    world.send("s", "checkpoint", json!({}));
    agent.ok("POST /v1/sessions/s/witness", json!({ "op": "o-1", "evidence": { "turn": 4 } }));
    assert_eq!(world.operator.get("/v1/sessions/s/checkpoints/o-1")["state"]["turn"], 4);
    world.send("s", "fork", json!({ "id": "a/b c", "checkpoint": "o-1" }));
    assert_eq!(agent.get("/v1/sessions/a%2Fb%20c/inherited")["state"]["turn"], 4);
    assert_eq!(world.operator.get("/v1/sessions?parent=s")[0]["session"], "a/b c");
}

#[test]
fn a_timed_trip_fires_once_though_nobody_looks() {
    let world = World::new();
    world.start("s");
    world.send("s", "set-envelope", json!({ "wall": "1s" }));
    let late = LogFilter { reason: Some("OUT_OF_TIME".into()), ..LogFilter::default() };
    until(|| world.store.records(late.clone()).count() > 0);
    assert_eq!(world.operator.get("/v1/sessions/s")["state"], "draining");
    assert_eq!(world.store.records(late).count(), 1);
}

#[test]
fn decide_answers_as_the_command_does_and_keeps_nothing() {
    let world = World::new();
    let requests = [
        r#"{"tool":"search"}"#,
        r#"{"tool":"search","session":{"isolated":true}}"#,
        r#"{"op":"hold","role":"operator"}"#,
        r#"{"op":"resume","role":"operator"}"#,
        r#"{"tool":"search","tool":"erase"}"#,
        "\u{feff}{\"tool\":\"erase\"}\r",
        "nonsense",
    ];
    world.folder.write("requests", &requests.join("\n"));
    for (option, query) in [("", ""), (" --explain", "?explain=true")] {
        let words = format!("decide requests --policy policy.opg{option}");
        let wanted = printed(world.opgate(&world.operator, &words));
        let ask = |it| world.operator.text(&format!("POST /v1/decide{query}"), it).1 + "\n";
        assert_eq!(requests.map(ask).concat(), wanted);
    }
    assert_eq!(world.store.records(LogFilter::default()).count(), 0);
    assert_eq!(world.metric(r#"opgate_verdicts_total{kind="decision",verdict="pass"}"#), Some(4));
}
