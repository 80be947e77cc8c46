//! An overloaded server still lets through the ops that stop a session, and serves them first.
//!
//! The server has one writer, which takes commands from a queue and commits them in batches. These
//! tests block the writer, fill its queue, and then let it go on.

use std::net::TcpStream;

use crate::a2a;
use crate::fixture::*;

/// The path for sending an op to the session `s`.
const OPS: &str = "/v1/sessions/s/ops";

/// Starts a request, and waits until it has brought the writer's queue to `queue_length`.
fn enqueue(
    server: &TestServer,
    client: &HttpClient,
    path: &str,
    body: Value,
    queue_length: u64,
) -> TcpStream {
    let socket = client.start_post(path, body);
    server.wait_for_metric("opgate_queued", queue_length);
    socket
}

/// Starts a server with a blocked writer, whose queue of 8 is full of the calls of the session `s`.
/// Returns the server, that session's agent, the guard that blocks the writer, and the calls'
/// sockets.
fn overloaded_server() -> (TestServer, HttpClient, BlockedWriter, Vec<TcpStream>) {
    let server = TestServer::start(POLICY, &["--max-queue", "8"]);
    let agent = server.start_session("s");
    let blocked_writer = BlockedWriter::new(&server, &agent);

    let enqueue_search =
        |length| enqueue(&server, &agent, "/v1/sessions/s/calls", call("search"), length);
    let calls = (1..=8).map(enqueue_search).collect();

    assert_eq!(agent.refusal("POST /v1/sessions/s/calls", call("search")), "429 OVERLOADED");
    (server, agent, blocked_writer, calls)
}

#[test]
fn a_stop_is_let_in_and_goes_first() {
    let (server, agent, blocked_writer, calls) = overloaded_server();

    // There is no room for an op that is not a stop, or for a stop from a role that may not send
    // it.
    let ops_route = format!("POST {OPS}");
    let signal = r#"{"name":"signal","args":{"name":"n"}}"#;
    assert_eq!(server.operator.refusal(&ops_route, signal), "429 OVERLOADED");
    assert_eq!(agent.refusal(&ops_route, r#"{"name":"terminate"}"#), "429 OVERLOADED");

    let stop = enqueue(&server, &server.operator, OPS, json!({ "name": "terminate" }), 9);
    let commits_before = server.metric("opgate_commits_total").unwrap();
    drop(blocked_writer);

    // The calls were queued before the stop, and are refused because of it.
    assert_eq!(read_response(stop).1["state"], "terminating");
    for socket in calls {
        assert_eq!(read_response(socket).1["reason"], "SESSION_STOPPING");
    }
    assert!(server.metric("opgate_commits_total").unwrap() <= commits_before + 3);
}

#[test]
fn so_are_a_cancel_and_the_supervisor_that_carries_it_out() {
    let (server, agent, blocked_writer, _calls) = overloaded_server();

    // The same command finds no room from the agent, but does from the runtime that supervises it.
    let read_status = json!({ "agent": "s", "command": { "status": { "session": "s" } } });
    assert_eq!(agent.refusal("POST /v1/commands", &read_status), "429 OVERLOADED");
    let status = enqueue(&server, &server.runtime, "/v1/commands", read_status, 9);

    let cancel_task = a2a::rpc_request("CancelTask", "s");
    let cancel = enqueue(&server, &server.operator, "/a2a", cancel_task, 10);
    drop(blocked_writer);

    assert_eq!(read_response(status).0, 200);
    assert_eq!(read_response(cancel).1["result"]["metadata"]["state"], "draining");
}

#[test]
fn heavy_commands_share_no_commit_so_a_stop_waits_for_one_at_most() {
    let server = TestServer::new();
    let agent = server.start_session("s");
    let viewer = server.new_client(token("v", "viewer"));
    // A command is heavy if it is large, or if it may touch many sessions.
    let text = ".".repeat(300 << 10);
    let heavy_requests = [
        (&agent, "/v1/sessions/s/calls", json!({ "tool": "search", "args": { "text": text } })),
        (&agent, "/v1/sessions/s/calls", json!({ "tool": "search", "cwd": format!("/{text}") })),
        (&agent, "/v1/sessions/s/witness", json!({ "op": "o-1", "declined": text })),
        (
            &viewer,
            "/v1/broadcast",
            json!({ "selector": { "lane": "x" }, "op": { "name": "query" } }),
        ),
    ];

    for (client, path, body) in heavy_requests {
        let blocked_writer = BlockedWriter::new(&server, &agent);
        let sockets = [1, 2, 3].map(|length| enqueue(&server, client, path, body.clone(), length));
        let commits_before = server.metric("opgate_commits_total").unwrap();

        drop(blocked_writer);
        for socket in sockets {
            read_response(socket);
        }

        // One commit is for the request that blocked the writer, and one for each heavy command.
        assert_eq!(server.metric("opgate_commits_total"), Some(commits_before + 4), "{path}");
    }
}
