//! Stops get through, whatever else is asked.

use std::net::TcpStream;

use crate::a2a;
use crate::world::*;

const OPS: &str = "/v1/sessions/s/ops";

/// Sends a request, and returns once it is the `place`th in the queue.
fn queue(world: &World, by: &Client, path: &str, body: Value, place: u64) -> TcpStream {
    let socket = by.leave(path, body);
    until(|| world.metric("opgate_queued") == Some(place));
    socket
}

/// A stalled server whose queue of 8 is full of one agent's calls.
fn overloaded() -> (World, Client, Stall, Vec<TcpStream>) {
    let world = World::with(POLICY, &["--max-queue", "8"]);
    let agent = world.start("s");
    let stall = Stall::new(&world, &agent);
    let search = |place| queue(&world, &agent, "/v1/sessions/s/calls", call("search"), place);
    let calls = (1..=8).map(search).collect();
    assert_eq!(agent.refusal("POST /v1/sessions/s/calls", call("search")), "429 OVERLOADED");
    (world, agent, stall, calls)
}

#[test]
fn a_stop_is_let_in_and_goes_first() {
    let (world, agent, stall, calls) = overloaded();
    let (ops, signal) = (format!("POST {OPS}"), r#"{"name":"signal","args":{"name":"n"}}"#);
    assert_eq!(world.operator.refusal(&ops, signal), "429 OVERLOADED");
    assert_eq!(agent.refusal(&ops, r#"{"name":"terminate"}"#), "429 OVERLOADED");
    let stop = queue(&world, &world.operator, OPS, json!({ "name": "terminate" }), 9);
    let commits = world.metric("opgate_commits_total").unwrap();
    drop(stall);
    assert_eq!(collect(stop).1["state"], "terminating");
    assert!(calls.into_iter().all(|socket| collect(socket).1["reason"] == "SESSION_STOPPING"));
    assert!(world.metric("opgate_commits_total").unwrap() <= commits + 3);
}

#[test]
fn so_are_a_cancel_and_the_supervisor_that_carries_it_out() {
    let (world, agent, stall, _calls) = overloaded();
    let look = json!({ "agent": "s", "command": { "status": { "session": "s" } } });
    assert_eq!(agent.refusal("POST /v1/commands", &look), "429 OVERLOADED");
    let look = queue(&world, &world.runtime, "/v1/commands", look, 9);
    let cancel = queue(&world, &world.operator, "/a2a", a2a::request("CancelTask", "s"), 10);
    drop(stall);
    assert_eq!(collect(look).0, 200);
    assert_eq!(collect(cancel).1["result"]["metadata"]["state"], "draining");
}

#[test]
fn heavy_commands_share_no_commit_so_a_stop_waits_for_one_at_most() {
    let world = World::new();
    let (agent, viewer) = (world.start("s"), world.client(token("v", "viewer")));
    let text = ".".repeat(300 << 10);
    for (by, path, body) in [
        (&agent, "/v1/sessions/s/calls", json!({ "tool": "search", "args": { "text": text } })),
        (&agent, "/v1/sessions/s/calls", json!({ "tool": "search", "cwd": format!("/{text}") })),
        (&agent, "/v1/sessions/s/witness", json!({ "op": "o-1", "declined": text })),
        (
            &viewer,
            "/v1/broadcast",
            json!({ "selector": { "lane": "x" }, "op": { "name": "query" } }),
        ),
    ] {
        let stall = Stall::new(&world, &agent);
        let heavy = [1, 2, 3].map(|place| queue(&world, by, path, body.clone(), place));
        let commits = world.metric("opgate_commits_total").unwrap();
        drop(stall);
        drop(heavy.map(collect));
        assert_eq!(world.metric("opgate_commits_total"), Some(commits + 4), "{path}");
    }
}
