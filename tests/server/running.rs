//! The server as a process: starting, reloading its policy, shutting down, and a store that fails.

use rustix::process::Signal;

use crate::fixture::*;

/// A requirement that [`POLICY`] breaks, since an operator can hold a session.
const REFUTED: &str = "require calm: never state == paused\n";

#[test]
fn it_does_not_start_unsafely() {
    let folder = TempFolder::new();
    let start_error = |policy: &str, options: &[&str]| {
        folder.write("policy.opg", policy);
        expect_error(folder.serve_command(options).output().unwrap())
    };
    let loopback = ["--listen", "127.0.0.1:0"];

    assert!(start_error(&format!("{POLICY}{REFUTED}"), &loopback).contains("`calm` is refuted"));
    assert!(start_error("rule", &loopback).contains("policy.opg"));
    assert!(start_error(POLICY, &["--listen", "0.0.0.0:0"]).contains("--behind-proxy"));

    let missing_files =
        [&loopback[..], &["--tls-cert", "none.pem", "--tls-key", "none.key"]].concat();
    assert!(start_error(POLICY, &missing_files).contains("none.pem"));
}

#[test]
fn a_policy_is_reloaded_whole_and_proved_or_not_at_all() {
    let server = TestServer::new();
    let old_agent = server.start_session("old");
    let search_verdict =
        || server.operator.request_ok("POST /v1/decide", call("search"))["verdict"].clone();
    let strict = POLICY.replace("pass on search", "fail on search");

    for fault in [REFUTED, "rule", "require n: node where external has hard_stop"] {
        server.folder.write("policy.opg", &format!("{strict}{fault}"));
        assert_eq!(server.operator.refusal("POST /v1/policy/reload", ""), "409 POLICY_ERROR");
        assert_eq!(search_verdict(), "pass");
    }

    server.folder.write("policy.opg", &strict);
    server.signal(Signal::HUP);
    wait_until(|| search_verdict() == "fail");

    // A session keeps the policy that it began with.
    let response = old_agent.request_ok("POST /v1/sessions/old/calls", call("search"));
    assert_eq!(response["verdict"], "pass");
    let new_agent = server.start_session("new");
    assert_eq!(new_agent.refusal("POST /v1/sessions/new/calls", call("search")), "200 REFUSED");
}

#[test]
fn a_shutdown_answers_those_who_wait_and_passes_nothing() {
    let mut server = TestServer::start(POLICY, &["--log-level", "debug"]);
    let waiting =
        server.start_session("s").start_post("/v1/sessions/s/calls?wait=600", call("deploy"));
    let stream = read_events(server.operator.request("GET /v1/events?verdict=fail", &[], ""));
    server.wait_for_metric("opgate_waiters", 1);

    server.signal(Signal::TERM);

    let (_, response) = read_response(waiting);
    assert_eq!(response["verdict"], json!("review"));
    assert_eq!(response["waiting"], json!(true));
    assert_eq!(stream.count(), 0);
    assert!(server.process.wait().unwrap().success());
    assert!(server.store.verify(None).unwrap().ok);

    // The server's own log is JSON lines. It lists the requests, and holds no token.
    let log = server.folder.read("log");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let is_creation = |line: &Value| line["route"] == "/v1/sessions" && line["status"] == 201;
    assert!(lines.iter().any(is_creation), "{log}");
    assert!(!log.contains("opg_"));
}

#[test]
fn a_store_that_fails_passes_no_call_and_shows_in_health() {
    let server = TestServer::new();
    let agent = server.start_session("s");
    let database = rusqlite::Connection::open(server.folder.path("store.db")).unwrap();

    database.execute_batch("ALTER TABLE records RENAME TO away").unwrap();
    assert_eq!(agent.refusal("POST /v1/sessions/s/calls", call("search")), "503 STORE_FAILED");
    wait_until(|| agent.request_text("GET /health", "").0 == 503);

    database.execute_batch("ALTER TABLE away RENAME TO records").unwrap();
    wait_until(|| agent.request_text("GET /health", "").0 == 200);
    assert_eq!(agent.request_ok("POST /v1/sessions/s/calls", call("search"))["verdict"], "pass");
    assert!(server.store.verify(None).unwrap().ok);
}
