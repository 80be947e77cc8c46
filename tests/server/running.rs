//! Starting, reloading and stopping a server.

use rustix::process::Signal;

use crate::world::*;

const REFUTED: &str = "require calm: never state == paused\n";

#[test]
fn it_does_not_start_unsafely() {
    let folder = Folder::new();
    let refusal = |policy: &str, options: &[&str]| {
        folder.write("policy.opg", policy);
        complaint(folder.serve(options).output().unwrap())
    };
    let local = ["--listen", "127.0.0.1:0"];
    assert!(refusal(&format!("{POLICY}{REFUTED}"), &local).contains("`calm` is refuted"));
    assert!(refusal("rule", &local).contains("policy.opg"));
    assert!(refusal(POLICY, &["--listen", "0.0.0.0:0"]).contains("--behind-proxy"));
    let missing = [&local[..], &["--tls-cert", "none.pem", "--tls-key", "none.key"]].concat();
    assert!(refusal(POLICY, &missing).contains("none.pem"));
}

#[test]
fn a_policy_is_reloaded_whole_and_proved_or_not_at_all() {
    let world = World::new();
    let old = world.start("old");
    let verdict = || world.operator.ok("POST /v1/decide", call("search"))["verdict"].clone();
    let strict = POLICY.replace("pass on search", "fail on search");
    for fault in [REFUTED, "rule", "require n: node where external has hard_stop"] {
        world.folder.write("policy.opg", &format!("{strict}{fault}"));
        assert_eq!(world.operator.refusal("POST /v1/policy/reload", ""), "409 POLICY_ERROR");
        assert_eq!(verdict(), "pass");
    }
    world.folder.write("policy.opg", &strict);
    world.signal(Signal::HUP);
    until(|| verdict() == "fail");
    assert_eq!(old.ok("POST /v1/sessions/old/calls", call("search"))["verdict"], "pass");
    assert_eq!(
        world.start("new").refusal("POST /v1/sessions/new/calls", call("search")),
        "200 REFUSED"
    );
}

#[test]
fn a_shutdown_answers_those_who_wait_and_passes_nothing() {
    let mut world = World::with(POLICY, &["--log-level", "debug"]);
    let waiting = world.start("s").leave("/v1/sessions/s/calls?wait=600", call("deploy"));
    let stream = events(world.operator.open("GET /v1/events?verdict=fail", &[], ""));
    until(|| world.metric("opgate_waiters") == Some(1));
    world.signal(Signal::TERM);
    let (_, answer) = collect(waiting);
    assert_eq!((&answer["verdict"], &answer["waiting"]), (&json!("review"), &json!(true)));
    assert_eq!(stream.count(), 0);
    assert!(world.server.wait().unwrap().success());
    assert!(world.store.verify(None).unwrap().ok);
    let log = world.folder.read("log");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|it| it["route"] == "/v1/sessions" && it["status"] == 201), "{log}");
    assert!(!log.contains("opg_"));
}

#[test]
fn a_store_that_fails_passes_no_call_and_shows_in_health() {
    let world = World::new();
    let agent = world.start("s");
    let beside = rusqlite::Connection::open(world.folder.path("store.db")).unwrap();
    beside.execute_batch("ALTER TABLE records RENAME TO away").unwrap();
    assert_eq!(agent.refusal("POST /v1/sessions/s/calls", call("search")), "503 STORE_FAILED");
    until(|| agent.text("GET /health", "").0 == 503);
    beside.execute_batch("ALTER TABLE away RENAME TO records").unwrap();
    until(|| agent.text("GET /health", "").0 == 200);
    assert_eq!(agent.ok("POST /v1/sessions/s/calls", call("search"))["verdict"], "pass");
    assert!(world.store.verify(None).unwrap().ok);
}
