//! What each kind of token may do, and how tokens are made and revoked.
//!
//! The table [`ROUTES`] says who may use each route, with a letter for each holder of a token:
//!
//! | Letter | Holder                                    |
//! |--------|-------------------------------------------|
//! | `o`    | an operator                               |
//! | `v`    | a viewer                                  |
//! | `p`    | an approver                               |
//! | `u`    | an autopilot                              |
//! | `l`    | an operator of another lane               |
//! | `r`    | the runtime that started the session      |
//! | `a`    | the session's agent                       |
//! | `x`    | another runtime                           |
//! | `s`    | another session's agent                   |
//! | `z`    | someone with a role that the policy lacks |

use std::collections::BTreeSet;

use opgate::Policy;
use opgate::service::{NewSession, Service, Token};

use crate::fixture::*;

/// The holders whose role the policy trusts.
const TRUSTED_ROLES: &str = "ovpul";
/// The holders who may read the session.
const SESSION_READERS: &str = "ovpura";
/// The holders who may act as the session's loop.
const AGENT_SIDE: &str = "ra";

/// The routes that need no token.
const PUBLIC_ROUTES: [&str; 3] =
    ["GET /health", "GET /.well-known/agent-card.json", "GET /.well-known/authzen-configuration"];
/// The body of an AuthZEN request.
const EVALUATION: &str = r#"{"subject":{"type":"a","id":"b"},"action":{"name":"search"},
    "resource":{"type":"a","id":"b"}}"#;

/// Each row is a route, a body, the holders who may use the route, and the status that they get. In
/// a body, `@` stands for the session's id.
const ROUTES: [(&str, &str, &str, u16); 37] = [
    ("GET /v1/me", "", "ovpulraxsz", 200),
    ("GET /metrics", "", TRUSTED_ROLES, 200),
    ("GET /v1/policy", "", TRUSTED_ROLES, 200),
    ("POST /v1/policy/reload", "", "o", 200),
    ("POST /v1/decide", r#"{"tool":"search"}"#, TRUSTED_ROLES, 200),
    ("POST /access/v1/evaluation", EVALUATION, TRUSTED_ROLES, 200),
    ("POST /access/v1/evaluations", EVALUATION, TRUSTED_ROLES, 200),
    ("GET /v1/sessions", "", TRUSTED_ROLES, 200),
    ("POST /v1/sessions", "{}", "olrx", 201),
    ("POST /v1/sessions", r#"{"parent":"@"}"#, "ora", 201),
    ("GET /v1/sessions/{session}", "", SESSION_READERS, 200),
    ("POST /v1/sessions/{session}/ops", r#"{"name":"hold"}"#, "ou", 200),
    (
        "POST /v1/sessions/{session}/ops",
        r#"{"name":"progress","args":{"score":1}}"#,
        AGENT_SIDE,
        200,
    ),
    ("POST /v1/sessions/{session}/ops", r#"{"name":"approve","args":{"call":"c-9"}}"#, "op", 404),
    ("GET /v1/sessions/{session}/ops/{op}", "", SESSION_READERS, 200),
    ("GET /v1/sessions/{session}/checkpoints/{op}", "", SESSION_READERS, 404),
    ("GET /v1/sessions/{session}/inherited", "", SESSION_READERS, 200),
    ("POST /v1/sessions/{session}/tokens", "", "ora", 201),
    (
        "POST /v1/broadcast",
        r#"{"selector":{"lane":"x"},"op":{"name":"query"}}"#,
        TRUSTED_ROLES,
        200,
    ),
    ("GET /v1/inbox", "", TRUSTED_ROLES, 200),
    ("POST /v1/sessions/{session}/attach", "{}", AGENT_SIDE, 200),
    ("POST /v1/sessions/{session}/calls", r#"{"tool":"search"}"#, AGENT_SIDE, 200),
    ("DELETE /v1/sessions/{session}/calls/{call}", "", AGENT_SIDE, 200),
    ("POST /v1/sessions/{session}/usage", r#"{"turns":1}"#, AGENT_SIDE, 200),
    ("POST /v1/sessions/{session}/boundary", "{}", AGENT_SIDE, 200),
    ("POST /v1/sessions/{session}/witness", r#"{"op":"o-1"}"#, AGENT_SIDE, 200),
    ("POST /v1/sessions/{session}/notes", r#"{"name":"seen"}"#, AGENT_SIDE, 200),
    ("POST /v1/sessions/{session}/finish", "{}", AGENT_SIDE, 200),
    ("GET /v1/log", "", TRUSTED_ROLES, 200),
    ("GET /v1/events", "", TRUSTED_ROLES, 200),
    ("GET /v1/log/head", "", TRUSTED_ROLES, 200),
    ("GET /v1/log/entries", "", TRUSTED_ROLES, 200),
    ("DELETE /v1/sessions/{session}/payloads", "", "o", 409),
    ("POST /v1/commands", r#"{"command":{"status":{"session":"@"}}}"#, SESSION_READERS, 200),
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
    let server = TestServer::new();
    let holders = [
        ('o', server.operator.clone()),
        ('v', server.new_client(token("v", "viewer"))),
        ('p', server.new_client(token("p", "approver"))),
        ('u', server.new_client(token("u", "autopilot"))),
        ('l', server.new_client(Token { lane: Some("y".into()), ..token("l", "operator") })),
        ('r', server.runtime.clone()),
        ('x', server.new_client(token("x", "agent"))),
        ('s', server.start_session("other")),
        ('z', server.new_client(token("z", "stranger"))),
    ];
    // These clients have no token, an unknown token and a revoked token.
    let unauthenticated = [
        HttpClient::new(&server.url, None),
        HttpClient::new(&server.url, Some("opg_0000".into())),
        server.new_client(token("gone", "operator")),
    ];
    server.store.revoke_token("gone").unwrap();

    for (number, (template, body, allowed, expected_status)) in ROUTES.into_iter().enumerate() {
        // Each row has a session of its own, with the op `o-1` pending.
        let id = format!("target-{number}");
        let agent = ('a', server.start_session(&id));
        server.send_ok(&id, "signal", json!({ "name": "first" }));
        let route =
            template.replace("{session}", &id).replace("{op}", "o-1").replace("{call}", "c-1");
        let body = body.replace('@', &id);

        for client in &unauthenticated {
            assert_eq!(client.refusal(&route, &body), "401 UNAUTHENTICATED", "{route}");
        }

        for (letter, holder) in holders.iter().chain([&agent]) {
            if !allowed.contains(*letter) {
                assert_eq!(holder.refusal(&route, &body), "403 NOT_PERMITTED", "{route} {letter}");
                continue;
            }

            let mut response = holder.request(&route, &[], &body);
            assert_eq!(response.status(), expected_status, "{route} {letter}");

            // Another lane's operator must see none of these sessions. A stream has no end to read
            // to.
            if *letter == 'l' && route != "GET /v1/events" {
                let text = response.body_mut().read_to_string().unwrap();
                assert!(!text.contains("target-"), "{route}");
            }
        }
    }
}

#[test]
fn that_table_has_every_route_but_the_public_ones() {
    let server = TestServer::new();
    let anonymous = HttpClient::new(&server.url, None);
    let document = anonymous.get("/openapi.json");

    let mut public = BTreeSet::new();
    let mut protected = BTreeSet::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let route = format!("{} {path}", method.to_uppercase());
            // In OpenAPI, an empty security requirement means that no token is needed.
            if operation["security"] == json!([{}]) {
                public.insert(route);
            } else {
                protected.insert(route);
            }
        }
    }

    assert_eq!(protected, ROUTES.iter().map(|&(route, ..)| route.to_owned()).collect());
    assert_eq!(public, PUBLIC_ROUTES.map(str::to_owned).into());
    for route in PUBLIC_ROUTES {
        anonymous.request_ok(route, Value::Null);
    }
}

#[test]
fn a_revocation_reaches_issued_tokens_and_those_who_wait() {
    // The runtime has issued the agent's token, and the agent issues a second one.
    let server = TestServer::new();
    let agent = server.start_session("s");
    let issued = agent.request_ok("POST /v1/sessions/s/tokens", json!({}));
    let second = HttpClient::new(&server.url, issued["token"].as_str().map(str::to_owned));
    server.send_ok("s", "hold", json!({}));
    let parked = second.start_post("/v1/sessions/s/calls?wait=60", call("search"));
    server.wait_for_metric("opgate_waiters", 1);

    server.store.revoke_token("runtime").unwrap();

    for holder in [&server.runtime, &agent, &second] {
        let refusal = holder.refusal("POST /v1/sessions/s/calls", call("search"));
        assert_eq!(refusal, "401 UNAUTHENTICATED");
    }
    server.send_ok("s", "resume", json!({}));
    assert_eq!(read_response(parked).0, 401);

    // A revocation also reaches a route that does not use the store.
    server.store.revoke_token("ana").unwrap();
    wait_until(|| server.operator.request_text("POST /v1/decide", "{}").0 == 401);
}

#[test]
fn an_agent_gains_nothing_by_what_it_claims() {
    let server = TestServer::new();
    let create = "POST /v1/sessions";

    // Only an operator may choose a new session's vars.
    let free = json!({ "vars": { "autonomy": "free" } });
    assert_eq!(server.runtime.refusal(create, &free), "403 NOT_PERMITTED");
    assert_eq!(server.operator.request_ok(create, free)["vars"]["autonomy"], "free");

    // Only an operator may choose a policy other than the server's, and its requirements must hold.
    let connect = |client: &HttpClient| Service::connect(&server.url, client.secret()).unwrap();
    let with_policy = |text| NewSession::new(Policy::compile("mine.opg", text).unwrap());
    let creation_refusal = |client, session| {
        let error = connect(client).create(session).unwrap_err();
        error.reason().unwrap().to_owned()
    };
    let lenient = "use \"std/control\" rule all: pass on any";
    assert_eq!(creation_refusal(&server.runtime, with_policy(lenient)), "NOT_PERMITTED");
    connect(&server.runtime).create(with_policy(POLICY)).unwrap();
    connect(&server.operator).create(with_policy(lenient)).unwrap();
    let refuted = "use \"std/control\" require calm: never state == paused";
    assert_eq!(creation_refusal(&server.operator, with_policy(refuted)), "POLICY_ERROR");

    // An agent that claims to be its own supervisor neither witnesses a stop nor ends its session.
    server.runtime.request_ok(create, json!({ "id": "s", "supervised": true }));
    let issued = server.runtime.request_ok("POST /v1/sessions/s/tokens", json!({}));
    let agent = HttpClient::new(&server.url, issued["token"].as_str().map(str::to_owned));
    let stop = server.send_ok("s", "terminate", json!({}));
    agent
        .request_ok("POST /v1/sessions/s/witness", json!({ "op": stop["id"], "supervisor": true }));
    agent.request_ok("POST /v1/sessions/s/finish", json!({ "supervisor": true }));
    connect(&agent).agent("s").supervisor().finish().unwrap();
    let status = agent.get("/v1/sessions/s");
    assert_eq!(status["state"], json!("terminating"));
    assert_eq!(status["pending"][0]["id"], stop["id"]);

    // The runtime is the real supervisor.
    server.runtime.request_ok("POST /v1/sessions/s/finish", json!({ "supervisor": true }));
    assert_eq!(agent.get("/v1/sessions/s")["state"], "stopped");
}

#[test]
fn tokens_are_managed_from_the_command_line_and_stored_hashed() {
    let server = TestServer::new();
    let opgate_token = |words: &str| {
        let mut command = server.folder.command(OPGATE);
        command.args(["token", "--store", "store.db"]).args(words.split(' ')).output().unwrap()
    };

    let printed = expect_success(opgate_token("make bo --role viewer --lane x --group sre"));
    let secret = printed.trim();
    let principal = HttpClient::new(&server.url, Some(secret.to_owned())).get("/v1/me");
    let expected =
        json!({ "name": "bo", "role": "viewer", "groups": ["sre"], "proved": true, "lane": "x" });
    assert_eq!(principal, expected);

    assert!(expect_error(opgate_token("make bo --role operator")).contains("TOKEN_EXISTS"));
    assert!(expect_error(opgate_token("make agent:s --role operator")).contains("MALFORMED"));
    assert!(expect_error(opgate_token("make it --session nowhere")).contains("UNKNOWN_SESSION"));
    assert!(expect_success(opgate_token("list")).contains("bo       viewer    x"));

    // No file holds the secret, with or without its prefix `opg_`.
    for file in ["store.db", "store.db-wal", "log"] {
        let bytes = std::fs::read(server.folder.path(file)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(&secret[4..]), "{file}");
    }

    assert_eq!(expect_success(opgate_token("revoke bo")), "revoked bo\n");
    assert!(expect_error(opgate_token("revoke bo")).contains("UNKNOWN_TOKEN"));
    assert!(!expect_success(opgate_token("list --format json")).contains("\"bo\""));
}

#[test]
fn an_agent_can_neither_leave_its_lane_nor_use_up_the_key_of_a_stop() {
    let server = TestServer::new();
    let agent = server.start_session("s");

    let child_in_lane = |lane| json!({ "parent": "s", "lane": lane });
    assert_eq!(agent.refusal("POST /v1/sessions", child_in_lane("y")), "403 NOT_PERMITTED");
    assert_eq!(agent.request_ok("POST /v1/sessions", child_in_lane("x"))["lane"], "x");
    assert_eq!(server.operator.request_ok("POST /v1/sessions", child_in_lane("y"))["lane"], "y");

    // The agent uses the idempotency key `stop` first, and the operator's op still goes through.
    let ops = "POST /v1/sessions/s/ops";
    agent.request_ok(ops, json!({ "name": "progress", "args": { "score": 1 }, "key": "stop" }));
    let stop = server.operator.request_ok(ops, json!({ "name": "terminate", "key": "stop" }));
    assert_eq!(stop["state"], "terminating");
}

#[test]
fn an_approver_of_one_session_approves_its_calls() {
    let server = TestServer::new();
    let agent = server.start_session("s");
    let approver = server.new_client(Token { session: Some("s".into()), ..token("p", "approver") });
    assert_eq!(agent.request_ok("POST /v1/sessions/s/calls", call("deploy"))["call"], "c-1");

    let approve = json!({ "name": "approve", "args": { "call": "c-1" } });
    approver.request_ok("POST /v1/sessions/s/ops", approve);

    assert_eq!(agent.request_ok("POST /v1/sessions/s/calls", call("deploy"))["verdict"], "pass");
}
