//! Bad input, and the bounds on what a server holds.

use std::io::Write;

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
fn only_those_who_were_let_in_count_among_a_sessions_waiters() {
    let world = World::new();
    let (agent, listen) = (world.start("s"), json!({ "at": "immediate" }));
    let path = "/v1/sessions/s/boundary?wait=600";
    let (outsider, stall) = (world.start("other"), Stall::new(&world, &agent));
    let mut waiters = vec![agent.leave(path, listen.clone())];
    until(|| world.metric("opgate_queued") == Some(1));
    let outsiders = Vec::from_iter((0..300).map(|_| outsider.leave(path, listen.clone())));
    until(|| world.metric("opgate_queued") == Some(301));
    drop(stall);
    assert!(outsiders.into_iter().all(|socket| collect(socket).0 == 403));
    waiters.extend((1..256).map(|_| agent.leave(path, listen.clone())));
    until(|| world.metric("opgate_waiters") == Some(256));
    assert_eq!(agent.refusal(&format!("POST {path}"), &listen), "429 TOO_MANY_WAITERS");
    waiters.pop();
    until(|| world.metric("opgate_waiters") == Some(255));
    assert_eq!(agent.ok("POST /v1/sessions/s/boundary?wait=1", listen)["mark"], "runs");
}

#[test]
fn bodies_take_bounded_memory_and_a_small_one_always_fits() {
    let world = World::new();
    let (agent, piece) = (world.start("s"), vec![b' '; 16 << 20]);
    let unfinished = [(); 16].map(|()| {
        let mut socket = agent.post_and_leave("/v1/sessions/s/calls", 17 << 20, "");
        socket.write_all(&piece).unwrap();
        socket
    });
    until(|| world.metric("opgate_body_bytes") == Some(256 << 20));
    let large = json!({ "tool": "search", "args": { "text": ".".repeat(9_000) } });
    assert_eq!(agent.refusal(CALLS, &large), "429 OVERLOADED");
    assert_eq!(world.send("s", "throttle", json!({}))["state"], "throttled");
    drop(unfinished);
    until(|| world.metric("opgate_body_bytes") == Some(0));
    assert_eq!(agent.ok(CALLS, large)["verdict"], "pass");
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
