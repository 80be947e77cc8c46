//! Bad input, and more than the server takes on.

use crate::world::*;

const CALLS: &str = "POST /v1/sessions/s/calls";

#[test]
fn a_faulty_request_is_refused_with_its_cause() {
    let world = World::new();
    let agent = world.start("s");
    let deep =
        format!(r#"{{"tool":"search","args":{{"a":{}{}}}}}"#, "[".repeat(9_999), "]".repeat(9_999));
    let twice = r#"{"tool":"search","args":{"a":1,"a":2}}"#;
    for body in ["{", r#"["search"]"#, r#"{"tool":"search","tol":1}"#, "{}", twice, &deep] {
        assert_eq!(agent.refusal(CALLS, body), "400 MALFORMED");
    }
    for query in ["wait=601", "wait=-1", "wiat=1"] {
        assert_eq!(agent.refusal(&format!("{CALLS}?{query}"), call("search")), "400 MALFORMED");
    }
    let too_patient = "POST /v1/sessions/s/ops?wait=601";
    assert_eq!(world.operator.refusal(too_patient, r#"{"name":"hold"}"#), "400 MALFORMED");
    let files = json!({ "own_files": Vec::from_iter((0..10_000).map(|it| format!("/{it}"))) });
    assert_eq!(world.runtime.refusal("POST /v1/sessions", files), "400 MALFORMED");
    assert_eq!(agent.refusal("GET /v1/sessions/%ff", ""), "400 MALFORMED");
    let (status, answer) =
        collect(agent.post_and_leave("/v1/sessions/s/calls", (17 << 20) + 1, ""));
    assert_eq!((status, &answer["reason"]), (413, &json!("TOO_LARGE")));
    let large = json!({ "tool": "search", "args": { "text": ".".repeat(1 << 20) } });
    assert_eq!(agent.text(CALLS, &format!("\u{feff} {large}\r\n")).0, 200);
}

#[test]
fn waiters_subscribers_and_pending_ops_are_bounded() {
    let world = World::with(POLICY, &["--max-waiters", "1", "--max-subscribers", "1"]);
    let (agent, listen) = (world.start("s"), json!({ "at": "immediate" }));
    let waiter = agent.leave("/v1/sessions/s/boundary?wait=600", listen.clone());
    until(|| world.metric("opgate_waiters") == Some(1));
    assert_eq!(
        agent.refusal("POST /v1/sessions/s/boundary?wait=9", listen),
        "429 TOO_MANY_WAITERS"
    );
    assert_eq!(agent.ok(&format!("{CALLS}?wait=9"), call("search"))["verdict"], "pass");
    drop(waiter);
    until(|| world.metric("opgate_waiters") == Some(0));

    let _subscriber = world.operator.open("GET /v1/events", &[], "");
    assert_eq!(world.operator.refusal("GET /v1/events", ""), "429 TOO_MANY_SUBSCRIBERS");

    (0..64).for_each(|_| drop(world.send("s", "signal", json!({ "name": "n" }))));
    let more = json!({ "name": "signal", "args": { "name": "n" } });
    assert_eq!(world.operator.refusal("POST /v1/sessions/s/ops", more), "429 TOO_MANY_OPS");
    assert_eq!(world.send("s", "terminate", json!({}))["state"], "terminating");
}

#[test]
fn under_overload_a_stop_is_let_in_and_goes_first() {
    let world = World::with(POLICY, &["--max-queue", "8"]);
    let agent = world.start("s");
    let lock = rusqlite::Connection::open(world.folder.path("store.db")).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut calls = Vec::new();
    until(|| {
        calls.push(agent.leave("/v1/sessions/s/calls", call("search")));
        world.metric("opgate_queued") == Some(8)
    });
    assert_eq!(agent.refusal(CALLS, call("search")), "429 OVERLOADED");
    let (ops, signal) = ("POST /v1/sessions/s/ops", r#"{"name":"signal","args":{"name":"n"}}"#);
    assert_eq!(world.operator.refusal(ops, signal), "429 OVERLOADED");
    assert_eq!(agent.refusal(ops, r#"{"name":"terminate"}"#), "429 OVERLOADED");
    let stop = world.operator.leave("/v1/sessions/s/ops", json!({ "name": "terminate" }));
    until(|| world.metric("opgate_queued") == Some(9));
    let commits = world.metric("opgate_commits_total").unwrap();
    lock.execute_batch("COMMIT").unwrap();
    assert_eq!(collect(stop).1["state"], "terminating");
    let answers = calls.into_iter().map(|socket| collect(socket).1);
    assert_eq!(answers.filter(|answer| answer["reason"] == "SESSION_STOPPING").count(), 8);
    assert!(world.metric("opgate_commits_total").unwrap() <= commits + 3);
}

#[test]
fn large_calls_share_no_commit_so_a_stop_waits_for_one_at_most() {
    let world = World::new();
    let agent = world.start("s");
    let lock = rusqlite::Connection::open(world.folder.path("store.db")).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let large = json!({ "tool": "search", "args": { "text": ".".repeat(300 << 10) } });
    let calls = [(); 4].map(|()| agent.leave("/v1/sessions/s/calls", large.clone()));
    until(|| world.metric("opgate_queued") == Some(3));
    let stop = world.operator.leave("/v1/sessions/s/ops", json!({ "name": "isolate" }));
    until(|| world.metric("opgate_queued") == Some(4));
    lock.execute_batch("COMMIT").unwrap();
    assert_eq!(collect(stop).0, 200);
    let reasons = calls.map(|socket| collect(socket).1["reason"].clone());
    assert_eq!(reasons.iter().filter(|reason| *reason == "ISOLATED").count(), 3);
}

#[test]
#[cfg(target_os = "linux")]
fn parked_loops_take_no_threads() {
    const LOOPS: usize = 200;
    let world = World::new();
    let park = |number| {
        world.runtime.ok("POST /v1/sessions", json!({ "id": format!("s{number}"), "lane": "x" }));
        let path = format!("/v1/sessions/s{number}/boundary?wait=600");
        world.runtime.leave(&path, json!({ "at": "immediate" }))
    };
    let parked: Vec<_> = (0..LOOPS).map(park).collect();
    until(|| world.metric("opgate_waiters") == Some(LOOPS as u64));
    let threads = std::fs::read_dir(format!("/proc/{}/task", world.server.id())).unwrap().count();
    assert!(threads < std::thread::available_parallelism().unwrap().get() + 20, "{threads}");
    let stop = json!({ "selector": { "lane": "x" }, "op": { "name": "terminate" } });
    world.operator.ok("POST /v1/broadcast", stop);
    assert!(parked.into_iter().all(|socket| collect(socket).1["ops"][0]["op"] == "terminate"));
}
