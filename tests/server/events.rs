//! Subscribing to the log.

use sha2::{Digest, Sha256};

use crate::world::*;

#[test]
fn a_stream_that_is_taken_up_again_and_again_has_no_gap() {
    const RECORDS: usize = 300;
    let world = World::new();
    world.start("s");
    world.start("noise");
    std::thread::scope(|threads| {
        threads.spawn(|| {
            for number in 1..RECORDS {
                world.store.agent("s").note("n", json!(number)).unwrap();
                world.runtime.ok("POST /v1/sessions/noise/notes", json!({ "name": "n" }));
            }
        });
        let (mut last, mut numbers) = (String::new(), Vec::new());
        while numbers.len() < RECORDS {
            let headers = [("last-event-id", last.as_str())];
            let stream = events(world.operator.open("GET /v1/events?session=s", &headers, ""));
            for (id, record) in stream.take(37.min(RECORDS - numbers.len())) {
                numbers.push(record["number"].as_u64().unwrap() as usize);
                last = id;
            }
        }
        assert_eq!(numbers, Vec::from_iter(1..=RECORDS));
    });
    until(|| world.metric("opgate_subscribers") == Some(0));
}

#[test]
fn a_subscriber_that_never_reads_holds_nobody_up_and_goes_with_its_token() {
    let world = World::new();
    let agent = world.start("s");
    let _stuck = world.client(token("v", "viewer")).open("GET /v1/events", &[], "");
    let mut stream = events(world.operator.open("GET /v1/events?verdict=pass", &[], ""));
    // More than the sockets between the two can hold.
    let note = json!({ "name": "big", "data": ".\n".repeat(15_000) });
    (0..300).for_each(|_| drop(agent.ok("POST /v1/sessions/s/notes", note.clone())));
    world.send("s", "terminate", json!({}));
    assert_eq!(stream.next().unwrap().1["name"], "terminate");
    assert_eq!(world.metric("opgate_subscribers"), Some(2));
    world.store.revoke_token("v").unwrap();
    until(|| world.metric("opgate_subscribers") == Some(1));
}

#[test]
fn a_stream_shows_only_its_lane_and_ends_with_its_token() {
    let world = World::new();
    let token = opgate::service::Token { lane: Some("y".into()), ..token("v", "viewer") };
    let mut stream = events(world.client(token).open("GET /v1/events", &[], ""));
    world.start("hidden");
    world.operator.ok("POST /v1/sessions", json!({ "id": "shown", "lane": "y" }));
    assert_eq!(stream.next().unwrap().1["session"], "shown");
    world.store.revoke_token("v").unwrap();
    assert_eq!(stream.next().unwrap().1["reason"], "UNAUTHENTICATED");
    assert!(stream.next().is_none());
    assert_eq!(world.operator.refusal("GET /v1/events?session=none", ""), "404 UNKNOWN_SESSION");
    assert_eq!(world.operator.open("GET /v1/events", &[("last-event-id", "x")], "").status(), 400);
}

#[test]
fn a_revoked_secret_is_never_issued_again() {
    let world = World::new();
    let (agent, viewer) = (world.start("s"), world.client(token("v", "viewer")));
    let mut stream = events(viewer.open("GET /v1/events?verdict=fail", &[], ""));
    world.store.revoke_token("v").unwrap();
    let digest = hex::encode(Sha256::digest(viewer.token.unwrap()));
    let issue = json!({ "command": { "issue_token": { "session": "s", "digest": digest } } });
    assert_eq!(agent.refusal("POST /v1/commands", issue), "400 MALFORMED");
    assert_eq!(stream.next().unwrap().1["reason"], "UNAUTHENTICATED");
    assert!(stream.next().is_none());
}
