//! `GET /v1/events`, which streams the log's records to a subscriber as server-sent events.

use opgate::service::Token;
use sha2::{Digest, Sha256};

use crate::fixture::*;

#[test]
fn a_stream_that_is_taken_up_again_and_again_has_no_gap() {
    const RECORDS: usize = 300;
    let server = TestServer::new();
    server.start_session("s");
    server.start_session("noise");

    std::thread::scope(|scope| {
        // The records of `s` go straight to the store, mixed with another session's records.
        scope.spawn(|| {
            for number in 1..RECORDS {
                server.store.agent("s").note("n", json!(number)).unwrap();
                server.runtime.request_ok("POST /v1/sessions/noise/notes", json!({ "name": "n" }));
            }
        });

        // The subscriber disconnects after every 37 events, and resumes from the last one's id.
        let mut last_id = String::new();
        let mut numbers = Vec::new();
        while numbers.len() < RECORDS {
            let headers = [("last-event-id", last_id.as_str())];
            let response = server.operator.request("GET /v1/events?session=s", &headers, "");
            for event in read_events(response).take(37.min(RECORDS - numbers.len())) {
                numbers.push(event.data["number"].as_u64().unwrap() as usize);
                last_id = event.id;
            }
        }
        assert_eq!(numbers, Vec::from_iter(1..=RECORDS));
    });

    server.wait_for_metric("opgate_subscribers", 0);
}

#[test]
fn a_subscriber_that_never_reads_holds_nobody_up_and_goes_with_its_token() {
    let server = TestServer::new();
    let agent = server.start_session("s");
    let _never_read = server.new_client(token("v", "viewer")).request("GET /v1/events", &[], "");
    let mut stream = read_events(server.operator.request("GET /v1/events?verdict=pass", &[], ""));

    // The notes are more than the sockets' buffers can hold for the subscriber that never reads.
    let note = json!({ "name": "big", "data": ".\n".repeat(15_000) });
    for _ in 0..300 {
        agent.request_ok("POST /v1/sessions/s/notes", note.clone());
    }

    server.send_ok("s", "terminate", json!({}));
    assert_eq!(stream.next().unwrap().data["name"], "terminate");
    assert_eq!(server.metric("opgate_subscribers"), Some(2));

    server.store.revoke_token("v").unwrap();
    server.wait_for_metric("opgate_subscribers", 1);
}

#[test]
fn a_stream_shows_only_its_lane_and_ends_with_its_token() {
    let server = TestServer::new();
    let lane_token = Token { lane: Some("y".into()), ..token("v", "viewer") };
    let mut stream = read_events(server.new_client(lane_token).request("GET /v1/events", &[], ""));

    server.start_session("hidden");
    server.operator.request_ok("POST /v1/sessions", json!({ "id": "shown", "lane": "y" }));
    assert_eq!(stream.next().unwrap().data["session"], "shown");

    server.store.revoke_token("v").unwrap();
    assert_eq!(stream.next().unwrap().data["reason"], "UNAUTHENTICATED");
    assert!(stream.next().is_none());

    // A faulty subscription is refused before any stream starts.
    assert_eq!(server.operator.refusal("GET /v1/events?session=none", ""), "404 UNKNOWN_SESSION");
    let response = server.operator.request("GET /v1/events", &[("last-event-id", "x")], "");
    assert_eq!(response.status(), 400);
}

#[test]
fn a_revoked_secret_is_never_issued_again() {
    let server = TestServer::new();
    let agent = server.start_session("s");
    let viewer = server.new_client(token("v", "viewer"));
    let mut stream = read_events(viewer.request("GET /v1/events?verdict=fail", &[], ""));
    server.store.revoke_token("v").unwrap();

    // A client chooses the secret of a token that it asks for, and sends only its digest. A token
    // with the viewer's secret could keep the viewer's stream open.
    let digest = hex::encode(Sha256::digest(viewer.secret()));
    let issue = json!({ "command": { "issue_token": { "session": "s", "digest": digest } } });
    assert_eq!(agent.refusal("POST /v1/commands", issue), "400 MALFORMED");

    assert_eq!(stream.next().unwrap().data["reason"], "UNAUTHENTICATED");
    assert!(stream.next().is_none());
}
