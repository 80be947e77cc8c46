//! The gate between the official client and the official servers.

use std::io::Write;
use std::process::Stdio;
use std::sync::mpsc::Receiver;

use serde_json::{Value, json};

use crate::world::{OPGATE, PATIENCE, Running, World, lines, until};

struct Client {
    process: Running,
    output: Receiver<String>,
}

pub fn installed(path: &str) -> String {
    let tools = std::env::var("OPGATE_MCP_TOOLS").expect("set by .ci/setup/host.sh");
    format!("{tools}/{path}")
}

impl Client {
    fn connect(world: &World, mode: &str, server: &[&str], revision: &str) -> Self {
        let mut command = world.command(&installed("venv/bin/python"));
        command.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/host/client.py"), mode, OPGATE]);
        command.args(["mcp", "--policy", "p.opg", "--session", "s", "--"]).args(server);
        let mut process = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let output = process.0.stdout.take().unwrap();
        let client = Self { process, output: lines(|| output) };
        let connection = client.next();
        assert_eq!(connection["revision"], revision);
        assert!(connection["tools"].as_u64() > Some(0));
        client
    }

    fn order(&self, order: Value) {
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{order}").unwrap();
    }

    fn call(&self, tool: &str, args: Value) {
        self.order(json!({"call": tool, "args": args}));
    }

    #[track_caller]
    fn next(&self) -> Value {
        serde_json::from_str(&self.output.recv_timeout(PATIENCE).unwrap()).unwrap()
    }

    #[track_caller]
    fn expect(&self, is_error: bool, text: &str) {
        let result = self.next();
        assert!(
            result["error"] == is_error && result["text"].as_str().unwrap().contains(text),
            "{result}"
        );
    }

    fn leave(mut self) {
        self.process.0.stdin = None;
        assert!(self.process.status().success());
    }
}

#[test]
#[ignore = "needs the official MCP client and servers"]
fn the_filesystem_server() {
    let world = World::new();
    world.write(
        "p.opg",
        r#"use "std/control"
        reason SECRET "that file holds secrets"
        tool read_text_file(path: path, ..) only reads path
        tool write_file(path: path, content: text) only writes path
        rule reading: pass on read
        rule secrets: fail SECRET on read, write when path matches "**/.env""#,
    );
    world.write("served/notes", "some notes");
    world.write("served/.env", "KEY=1");
    std::os::unix::fs::symlink(".env", world.path("served/link")).unwrap();
    let server = [&*installed("node_modules/.bin/mcp-server-filesystem"), &world.path("served")];
    // The client's probe for the newer revision must fail, and so bring on the older one.
    let client = Client::connect(&world, "auto", &server, "2025-11-25");
    for (path, is_error, text) in [
        (world.path("served/notes"), false, "some notes"),
        (world.path("served/link"), true, "SECRET"),
        ("link".into(), true, "absolute path"),
    ] {
        client.call("read_text_file", json!({"path": path}));
        client.expect(is_error, text);
    }

    let write =
        |name| client.call("write_file", json!({"path": world.path(name), "content": "new"}));
    write("served/cancelled");
    let cancelled = world.reviewed_call();
    assert!(client.next()["notice"].as_str().unwrap().contains(&cancelled));
    client.order(json!({"cancel": true}));
    assert_eq!(client.next(), json!({"cancelled": true}));
    until("it has left the inbox", || world.inbox().is_empty());
    assert!(
        !world.opgate(&["send", "approve", "s", &format!("call={cancelled}")]).status.success()
    );

    write("served/approved");
    assert!(client.next()["notice"].is_string());
    world.send(&format!("approve s call={}", world.reviewed_call()));
    client.expect(false, "approved");
    assert_eq!(world.read("served/approved"), "new");
    assert!(!world.root.join("served/cancelled").exists());
    client.leave();
}

#[test]
#[ignore = "needs the official MCP client and servers"]
fn the_git_server_in_both_revisions() {
    for (mode, revision) in [("auto", "2026-07-28"), ("legacy", "2025-11-25")] {
        let world = World::new();
        world.write(
            "p.opg",
            r#"use "std/control"
            tool git_create_branch(repo_path: path, branch_name: text, ..) writes repo_path
            rule branching: pass on git_create_branch
            rule no-release: fail on git_create_branch when args.branch_name matches "release*""#,
        );
        let git = |script| {
            String::from_utf8(world.command("sh").args(["-c", script]).output().unwrap().stdout)
        };
        git("git init -q -b main && git -c user.name=a -c user.email=a@example.com commit --allow-empty -m 1").unwrap();
        let client =
            Client::connect(&world, mode, &[&installed("venv/bin/mcp-server-git")], revision);
        let branch = |name| {
            client.call("git_create_branch", json!({"repo_path": world.root, "branch_name": name}))
        };
        branch("release-1");
        client.expect(true, "no-release");

        world.apply("hold s");
        branch("cancelled");
        assert!(client.next()["notice"].is_string());
        client.order(json!({"cancel": true}));
        assert_eq!(client.next(), json!({"cancelled": true}));
        branch("held");
        assert!(client.next()["notice"].is_string());
        world.apply("resume s");
        client.expect(false, "held");
        client.leave();
        assert_eq!(git("git branch --format='%(refname:short)'").unwrap(), "held\nmain\n");
    }
}

#[test]
#[ignore = "needs the official MCP client and servers"]
fn a_server_that_asks_for_input_needs_one_approval_in_either_revision() {
    for (mode, revision) in [("auto", "2026-07-28"), ("legacy", "2025-11-25")] {
        let world = World::new();
        world.write("p.opg", r#"use "std/control""#);
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/host/server.py");
        let client =
            Client::connect(&world, mode, &[&installed("venv/bin/python"), script], revision);
        client.call("greet", json!({}));
        assert!(client.next()["notice"].is_string());
        world.send(&format!("approve s call={}", world.reviewed_call()));
        client.expect(false, "hello ana");
        client.leave();
    }
}
