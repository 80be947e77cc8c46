//! Every route, with every kind of token.

use std::collections::BTreeSet;

use opgate::service::{NewSession, Service, Token};

use crate::world::*;

/// Who may use a route, by letter: the operator, viewer, approver (p) and autopilot (u); an
/// operator of another lane (l); the runtime that began the session, and its agent; another runtime
/// (x), another session's agent (s), and a role that the policy lacks (z).
const TRUSTED: &str = "ovpul";
const LOOKERS: &str = "ovpura";
const LOOP: &str = "ra";
const PUBLIC: [&str; 3] =
    ["GET /health", "GET /.well-known/agent-card.json", "GET /.well-known/authzen-configuration"];
const EVALUATION: &str = r#"{"subject":{"type":"a","id":"b"},"action":{"name":"search"},
    "resource":{"type":"a","id":"b"}}"#;

/// The route, its body, who may use it, and the status that they get. `@` is the session's id.
const ROUTES: [(&str, &str, &str, u16); 37] = [
    ("GET /v1/me", "", "ovpulraxsz", 200),
    ("GET /metrics", "", TRUSTED, 200),
    ("GET /v1/policy", "", TRUSTED, 200),
    ("POST /v1/policy/reload", "", "o", 200),
    ("POST /v1/decide", r#"{"tool":"search"}"#, TRUSTED, 200),
    ("POST /access/v1/evaluation", EVALUATION, TRUSTED, 200),
    ("POST /access/v1/evaluations", EVALUATION, TRUSTED, 200),
    ("GET /v1/sessions", "", TRUSTED, 200),
    ("POST /v1/sessions", "{}", "olrx", 201),
    ("POST /v1/sessions", r#"{"parent":"@"}"#, "ora", 201),
    ("GET /v1/sessions/{session}", "", LOOKERS, 200),
    ("POST /v1/sessions/{session}/ops", r#"{"name":"hold"}"#, "ou", 200),
    ("POST /v1/sessions/{session}/ops", r#"{"name":"progress","args":{"score":1}}"#, LOOP, 200),
    ("POST /v1/sessions/{session}/ops", r#"{"name":"approve","args":{"call":"c-9"}}"#, "op", 404),
    ("GET /v1/sessions/{session}/ops/{op}", "", LOOKERS, 200),
    ("GET /v1/sessions/{session}/checkpoints/{op}", "", LOOKERS, 404),
    ("GET /v1/sessions/{session}/inherited", "", LOOKERS, 200),
    ("POST /v1/sessions/{session}/tokens", "", "ora", 201),
    ("POST /v1/broadcast", r#"{"selector":{"lane":"x"},"op":{"name":"query"}}"#, TRUSTED, 200),
    ("GET /v1/inbox", "", TRUSTED, 200),
    ("POST /v1/sessions/{session}/attach", "{}", LOOP, 200),
    ("POST /v1/sessions/{session}/calls", r#"{"tool":"search"}"#, LOOP, 200),
    ("DELETE /v1/sessions/{session}/calls/{call}", "", LOOP, 200),
    ("POST /v1/sessions/{session}/usage", r#"{"turns":1}"#, LOOP, 200),
    ("POST /v1/sessions/{session}/boundary", "{}", LOOP, 200),
    ("POST /v1/sessions/{session}/witness", r#"{"op":"o-1"}"#, LOOP, 200),
    ("POST /v1/sessions/{session}/notes", r#"{"name":"seen"}"#, LOOP, 200),
    ("POST /v1/sessions/{session}/finish", "{}", LOOP, 200),
    ("GET /v1/log", "", TRUSTED, 200),
    ("GET /v1/events", "", TRUSTED, 200),
    ("GET /v1/log/head", "", TRUSTED, 200),
    ("GET /v1/log/entries", "", TRUSTED, 200),
    ("DELETE /v1/sessions/{session}/payloads", "", "o", 409),
    ("POST /v1/commands", r#"{"command":{"status":{"session":"@"}}}"#, LOOKERS, 200),
    ("POST /v1/commands", r#"{"agent":"@","command":{"status":{"session":"@"}}}"#, "ora", 200),
    ("POST /v1/commands", r#"{"command":"tokens"}"#, "", 200),
    (
        "POST /a2a",
        r#"{"jsonrpc":"2.0","id":1,"method":"GetTask","params":{"id":"@"}}"#,
        "ovpu",
        200,
    ),
];

#[test]
fn each_route_takes_only_the_tokens_that_are_for_it() {
    let world = World::new();
    let holders = [
        ('o', world.operator.clone()),
        ('v', world.client(token("v", "viewer"))),
        ('p', world.client(token("p", "approver"))),
        ('u', world.client(token("u", "autopilot"))),
        ('l', world.client(Token { lane: Some("y".into()), ..token("l", "operator") })),
        ('r', world.runtime.clone()),
        ('x', world.client(token("x", "agent"))),
        ('s', world.start("other")),
        ('z', world.client(token("z", "stranger"))),
    ];
    let strangers = [
        Client::new(&world.url, None),
        Client::new(&world.url, Some("opg_0000".into())),
        world.client(token("gone", "operator")),
    ];
    world.store.revoke_token("gone").unwrap();
    for (number, (template, body, allowed, success)) in ROUTES.into_iter().enumerate() {
        let id = format!("target-{number}");
        let agent = ('a', world.start(&id));
        world.send(&id, "signal", json!({ "name": "first" }));
        let route = template.replace("{session}", &id).replace("{op}", "o-1");
        let (route, body) = (route.replace("{call}", "c-1"), body.replace('@', &id));
        for stranger in &strangers {
            assert_eq!(stranger.refusal(&route, &body), "401 UNAUTHENTICATED", "{route}");
        }
        for (letter, holder) in holders.iter().chain([&agent]) {
            if !allowed.contains(*letter) {
                assert_eq!(holder.refusal(&route, &body), "403 NOT_PERMITTED", "{route} {letter}");
                continue;
            }
            let mut response = holder.open(&route, &[], &body);
            assert_eq!(response.status(), success, "{route} {letter}");
            if *letter == 'l' && route != "GET /v1/events" {
                assert!(
                    !response.body_mut().read_to_string().unwrap().contains("target-"),
                    "{route}"
                );
            }
        }
    }
}

#[test]
fn that_table_has_every_route_but_the_public_ones() {
    let world = World::new();
    let nobody = Client::new(&world.url, None);
    let document = nobody.get("/openapi.json");
    let (mut open, mut closed) = (BTreeSet::new(), BTreeSet::new());
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let set = if operation["security"] == json!([{}]) { &mut open } else { &mut closed };
            set.insert(format!("{} {path}", method.to_uppercase()));
        }
    }
    assert_eq!(closed, ROUTES.iter().map(|row| row.0.to_owned()).collect());
    assert_eq!(open, PUBLIC.map(str::to_owned).into());
    PUBLIC.into_iter().for_each(|route| drop(nobody.ok(route, Value::Null)));
}

#[test]
fn a_revocation_reaches_issued_tokens_and_those_who_wait() {
    let world = World::new();
    let agent = world.start("s");
    let issued = agent.ok("POST /v1/sessions/s/tokens", json!({}));
    let second = Client::new(&world.url, issued["token"].as_str().map(str::to_owned));
    world.send("s", "hold", json!({}));
    let parked = second.leave("/v1/sessions/s/calls?wait=60", call("search"));
    until(|| world.metric("opgate_waiters") == Some(1));
    world.store.revoke_token("runtime").unwrap();
    for holder in [&world.runtime, &agent, &second] {
        assert_eq!(
            holder.refusal("POST /v1/sessions/s/calls", call("search")),
            "401 UNAUTHENTICATED"
        );
    }
    world.send("s", "resume", json!({}));
    assert_eq!(collect(parked).0, 401);
    world.store.revoke_token("ana").unwrap();
    until(|| world.operator.text("POST /v1/decide", "{}").0 == 401);
}

#[test]
fn an_agent_gains_nothing_by_what_it_claims() {
    let world = World::new();
    let create = "POST /v1/sessions";
    let free = json!({ "vars": { "autonomy": "free" } });
    assert_eq!(world.runtime.refusal(create, &free), "403 NOT_PERMITTED");
    assert_eq!(world.operator.ok(create, free)["vars"]["autonomy"], "free");

    let connect = |by: &Client| Service::connect(&world.url, by.token.as_ref().unwrap()).unwrap();
    let own = |text| NewSession::new(opgate::Policy::compile("mine.opg", text).unwrap());
    let lenient = "use \"std/control\" rule all: pass on any";
    let reason = |by, new| connect(by).create(new).unwrap_err().reason().unwrap().to_owned();
    assert_eq!(reason(&world.runtime, own(lenient)), "NOT_PERMITTED");
    connect(&world.runtime).create(own(POLICY)).unwrap();
    connect(&world.operator).create(own(lenient)).unwrap();
    let refuted = "use \"std/control\" require calm: never state == paused";
    assert_eq!(reason(&world.operator, own(refuted)), "POLICY_ERROR");

    world.runtime.ok(create, json!({ "id": "s", "supervised": true }));
    let secret = world.runtime.ok("POST /v1/sessions/s/tokens", json!({}))["token"].clone();
    let agent = Client::new(&world.url, secret.as_str().map(str::to_owned));
    let stop = world.send("s", "terminate", json!({}));
    agent.ok("POST /v1/sessions/s/witness", json!({ "op": stop["id"], "supervisor": true }));
    agent.ok("POST /v1/sessions/s/finish", json!({ "supervisor": true }));
    connect(&agent).agent("s").supervisor().finish().unwrap();
    let status = agent.get("/v1/sessions/s");
    assert_eq!(
        (&status["state"], &status["pending"][0]["id"]),
        (&json!("terminating"), &stop["id"])
    );
    world.runtime.ok("POST /v1/sessions/s/finish", json!({ "supervisor": true }));
    assert_eq!(agent.get("/v1/sessions/s")["state"], "stopped");
}

#[test]
fn tokens_are_managed_from_the_command_line_and_stored_hashed() {
    let world = World::new();
    let token = |words: &str| {
        let mut command = world.folder.command(OPGATE);
        command.args(["token", "--store", "store.db"]).args(words.split(' ')).output().unwrap()
    };
    let secret = printed(token("make bo --role viewer --lane x --group sre")).trim().to_owned();
    let me = Client::new(&world.url, Some(secret.clone())).get("/v1/me");
    let wanted =
        json!({ "name": "bo", "role": "viewer", "groups": ["sre"], "proved": true, "lane": "x" });
    assert_eq!(me, wanted);
    assert!(complaint(token("make bo --role operator")).contains("TOKEN_EXISTS"));
    assert!(complaint(token("make agent:s --role operator")).contains("MALFORMED"));
    assert!(complaint(token("make it --session nowhere")).contains("UNKNOWN_SESSION"));
    assert!(printed(token("list")).contains("bo       viewer    x"));
    for file in ["store.db", "store.db-wal", "log"] {
        let bytes = std::fs::read(world.folder.path(file)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(&secret[4..]), "{file}");
    }
    assert_eq!(printed(token("revoke bo")), "revoked bo\n");
    assert!(complaint(token("revoke bo")).contains("UNKNOWN_TOKEN"));
    assert!(!printed(token("list --format json")).contains("\"bo\""));
}

#[test]
fn an_agent_can_neither_leave_its_lane_nor_use_up_the_key_of_a_stop() {
    let world = World::new();
    let (agent, child) = (world.start("s"), |lane| json!({ "parent": "s", "lane": lane }));
    assert_eq!(agent.refusal("POST /v1/sessions", child("y")), "403 NOT_PERMITTED");
    assert_eq!(agent.ok("POST /v1/sessions", child("x"))["lane"], "x");
    assert_eq!(world.operator.ok("POST /v1/sessions", child("y"))["lane"], "y");
    let ops = "POST /v1/sessions/s/ops";
    agent.ok(ops, json!({ "name": "progress", "args": { "score": 1 }, "key": "stop" }));
    let stop = world.operator.ok(ops, json!({ "name": "terminate", "key": "stop" }));
    assert_eq!(stop["state"], "terminating");
}

#[test]
fn an_approver_of_one_session_approves_its_calls() {
    let world = World::new();
    let agent = world.start("s");
    let approver = world.client(Token { session: Some("s".into()), ..token("p", "approver") });
    assert_eq!(agent.ok("POST /v1/sessions/s/calls", call("deploy"))["call"], "c-1");
    approver.ok("POST /v1/sessions/s/ops", json!({ "name": "approve", "args": { "call": "c-1" } }));
    assert_eq!(agent.ok("POST /v1/sessions/s/calls", call("deploy"))["verdict"], "pass");
}
