//! Bad input, and the bounds on a server's waiters, subscribers, memory and threads.
//!
//! A *waiter* is a request with `?wait=` that the server keeps open until it has a final answer.

use std::io::Write;

use crate::fixture::*;

/// The route for the calls of the session `s`.
const CALLS: &str = "POST /v1/sessions/s/calls";

/// Makes the body of a boundary request that waits for an op that can land at once.
fn immediate_boundary() -> Value {
    json!({ "at": "immediate" })
}

#[test]
fn a_faulty_request_is_refused_with_its_cause() {
    let server = TestServer::new();
    let agent = server.start_session("s");

    let too_deep =
        format!(r#"{{"tool":"search","args":{{"a":{}{}}}}}"#, "[".repeat(9_999), "]".repeat(9_999));
    let repeated_key = r#"{"tool":"search","args":{"a":1,"a":2}}"#;
    let bodies =
        ["{", r#"["search"]"#, r#"{"tool":"search","tol":1}"#, "{}", repeated_key, &too_deep];
    for body in bodies {
        assert_eq!(agent.refusal(CALLS, body), "400 MALFORMED");
    }

    for query in ["wait=601", "wait=-1", "wiat=1"] {
        assert_eq!(agent.refusal(&format!("{CALLS}?{query}"), call("search")), "400 MALFORMED");
    }
    let waits_too_long = "POST /v1/sessions/s/ops?wait=601";
    assert_eq!(server.operator.refusal(waits_too_long, r#"{"name":"hold"}"#), "400 MALFORMED");

    let paths: Vec<_> = (0..10_000).map(|number| format!("/{number}")).collect();
    let too_many_files = json!({ "own_files": paths });
    assert_eq!(server.runtime.refusal("POST /v1/sessions", too_many_files), "400 MALFORMED");
    assert_eq!(agent.refusal("GET /v1/sessions/%ff", ""), "400 MALFORMED");

    // A body that is announced as too large is refused before any of it is sent.
    let socket = agent.start_raw_post("/v1/sessions/s/calls", (17 << 20) + 1, "");
    let (status, response) = read_response(socket);
    assert_eq!(status, 413);
    assert_eq!(response["reason"], json!("TOO_LARGE"));

    // A large body within the limit is fine, and so are a byte order mark and white space.
    let large = json!({ "tool": "search", "args": { "text": ".".repeat(1 << 20) } });
    assert_eq!(agent.request_text(CALLS, &format!("\u{feff} {large}\r\n")).0, 200);
}

#[test]
fn waiters_subscribers_and_pending_ops_are_bounded() {
    let server = TestServer::start(POLICY, &["--max-waiters", "1", "--max-subscribers", "1"]);
    let agent = server.start_session("s");

    let waiter = agent.start_post("/v1/sessions/s/boundary?wait=600", immediate_boundary());
    server.wait_for_metric("opgate_waiters", 1);
    let refusal = agent.refusal("POST /v1/sessions/s/boundary?wait=9", immediate_boundary());
    assert_eq!(refusal, "429 TOO_MANY_WAITERS");

    // A request that could wait, but has no need to, is not a waiter.
    assert_eq!(agent.request_ok(&format!("{CALLS}?wait=9"), call("search"))["verdict"], "pass");
    drop(waiter);
    server.wait_for_metric("opgate_waiters", 0);

    let _subscriber = server.operator.request("GET /v1/events", &[], "");
    assert_eq!(server.operator.refusal("GET /v1/events", ""), "429 TOO_MANY_SUBSCRIBERS");

    for _ in 0..64 {
        server.send_ok("s", "signal", json!({ "name": "n" }));
    }
    let one_more = json!({ "name": "signal", "args": { "name": "n" } });
    assert_eq!(server.operator.refusal("POST /v1/sessions/s/ops", one_more), "429 TOO_MANY_OPS");
    assert_eq!(server.send_ok("s", "terminate", json!({}))["state"], "terminating");
}

#[test]
fn only_those_who_were_let_in_count_among_a_sessions_waiters() {
    let server = TestServer::new();
    let agent = server.start_session("s");
    let outsider = server.start_session("other");
    let path = "/v1/sessions/s/boundary?wait=600";
    let start_waiting = |client: &HttpClient| client.start_post(path, immediate_boundary());

    // Another session's agent queues more requests for `s` than a session may have waiters.
    let blocked_writer = BlockedWriter::new(&server, &agent);
    let mut waiters = vec![start_waiting(&agent)];
    server.wait_for_metric("opgate_queued", 1);
    let outsider_requests: Vec<_> = (0..300).map(|_| start_waiting(&outsider)).collect();
    server.wait_for_metric("opgate_queued", 301);
    drop(blocked_writer);
    assert!(outsider_requests.into_iter().all(|socket| read_response(socket).0 == 403));

    // The session's own agent still has room for all 256 waiters, and for no more.
    waiters.extend((1..256).map(|_| start_waiting(&agent)));
    server.wait_for_metric("opgate_waiters", 256);
    assert_eq!(
        agent.refusal(&format!("POST {path}"), immediate_boundary()),
        "429 TOO_MANY_WAITERS"
    );

    // Closing a waiter's socket makes room for another.
    waiters.pop();
    server.wait_for_metric("opgate_waiters", 255);
    let boundary = agent.request_ok("POST /v1/sessions/s/boundary?wait=1", immediate_boundary());
    assert_eq!(boundary["mark"], "runs");
}

#[test]
fn bodies_take_bounded_memory_and_a_small_one_always_fits() {
    let server = TestServer::new();
    let agent = server.start_session("s");

    // Sixteen requests each send 16 of their 17 MiB, which fills the memory for bodies.
    let partial_body = vec![b' '; 16 << 20];
    let unfinished = [(); 16].map(|()| {
        let mut socket = agent.start_raw_post("/v1/sessions/s/calls", 17 << 20, "");
        socket.write_all(&partial_body).unwrap();
        socket
    });
    server.wait_for_metric("opgate_body_bytes", 256 << 20);

    let large = json!({ "tool": "search", "args": { "text": ".".repeat(9_000) } });
    assert_eq!(agent.refusal(CALLS, &large), "429 OVERLOADED");
    assert_eq!(server.send_ok("s", "throttle", json!({}))["state"], "throttled");

    drop(unfinished);
    server.wait_for_metric("opgate_body_bytes", 0);
    assert_eq!(agent.request_ok(CALLS, large)["verdict"], "pass");
}

#[test]
#[cfg(target_os = "linux")]
fn parked_loops_take_no_threads() {
    const LOOPS: usize = 200;
    let server = TestServer::new();
    let start_parked_loop = |number| {
        let session = json!({ "id": format!("s{number}"), "lane": "x" });
        server.runtime.request_ok("POST /v1/sessions", session);
        let path = format!("/v1/sessions/s{number}/boundary?wait=600");
        server.runtime.start_post(&path, immediate_boundary())
    };

    let parked: Vec<_> = (0..LOOPS).map(start_parked_loop).collect();
    server.wait_for_metric("opgate_waiters", LOOPS as u64);

    let threads = std::fs::read_dir(format!("/proc/{}/task", server.process.id())).unwrap().count();
    assert!(threads < std::thread::available_parallelism().unwrap().get() + 20, "{threads}");

    // One broadcast wakes them all.
    let stop = json!({ "selector": { "lane": "x" }, "op": { "name": "terminate" } });
    server.operator.request_ok("POST /v1/broadcast", stop);
    for socket in parked {
        assert_eq!(read_response(socket).1["ops"][0]["op"], "terminate");
    }
}
