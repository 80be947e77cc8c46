//! Tests of `opgate mcp` between the official MCP client and the official servers, which
//! `.ci/setup/host.sh` installs. The client runs in `client.py`, which takes commands and reports
//! what happens as lines of JSON.

use std::io::Write;
use std::process::Stdio;
use std::sync::mpsc::Receiver;

use serde_json::{Value, json};

use crate::world::{ChildGuard, OPGATE, TIMEOUT, TestDir, spawn_line_reader, wait_until};

/// The official client, connected to a server through `opgate mcp` as the session `s`.
struct Client {
    process: ChildGuard,
    /// The lines that `client.py` prints.
    output: Receiver<String>,
}

/// Returns the absolute path of a file in the folder where the official packages are installed.
pub fn installed_path(path: &str) -> String {
    let tools = std::env::var("OPGATE_MCP_TOOLS").expect("set by .ci/setup/host.sh");
    format!("{tools}/{path}")
}

impl Client {
    /// Starts the client, the gate and the command `server`. `mode` tells the client how to choose
    /// a protocol revision, and `revision` is the one on which the two sides must agree.
    fn connect(dir: &TestDir, mode: &str, server: &[&str], revision: &str) -> Self {
        let mut command = dir.command(&installed_path("venv/bin/python"));
        command.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/host/client.py"), mode, OPGATE]);
        command.args(["mcp", "--policy", "p.opg", "--session", "s", "--"]).args(server);

        let mut process = ChildGuard::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let output = process.child.stdout.take().unwrap();
        let client = Self { process, output: spawn_line_reader(|| output) };

        let connection = client.next_report();
        assert_eq!(connection["revision"], revision);
        assert!(connection["tools"].as_u64() > Some(0));
        client
    }

    /// Sends one command to `client.py`.
    fn send_order(&self, order: Value) {
        writeln!(self.process.child.stdin.as_ref().unwrap(), "{order}").unwrap();
    }

    /// Starts a call of a tool, and does not wait for its result.
    fn call(&self, tool: &str, args: Value) {
        self.send_order(json!({"call": tool, "args": args}));
    }

    /// Waits for the client's next report: a call's first progress notice, or its end.
    #[track_caller]
    fn next_report(&self) -> Value {
        serde_json::from_str(&self.output.recv_timeout(TIMEOUT).unwrap()).unwrap()
    }

    /// Checks that the next report is a tool's result that contains `text`.
    #[track_caller]
    fn assert_result(&self, is_error: bool, text: &str) {
        let result = self.next_report();
        assert!(
            result["error"] == is_error && result["text"].as_str().unwrap().contains(text),
            "{result}"
        );
    }

    /// Closes the client's input, and checks that it exits cleanly.
    fn disconnect(mut self) {
        self.process.child.stdin = None;
        assert!(self.process.wait().success());
    }
}

#[test]
#[ignore = "needs the official MCP client and servers"]
fn the_filesystem_server() {
    let dir = TestDir::new();
    dir.write(
        "p.opg",
        r#"use "std/control"
        reason SECRET "that file holds secrets"
        tool read_text_file(path: path, ..) only reads path
        tool write_file(path: path, content: text) only writes path
        rule reading: pass on read
        rule secrets: fail SECRET on read, write when path matches "**/.env""#,
    );
    dir.write("served/notes", "some notes");
    dir.write("served/.env", "KEY=1");
    std::os::unix::fs::symlink(".env", dir.path("served/link")).unwrap();
    let server = [&*installed_path("node_modules/.bin/mcp-server-filesystem"), &dir.path("served")];

    // The client's probe for the newer revision must fail, and so bring on the older one.
    let client = Client::connect(&dir, "auto", &server, "2025-11-25");

    for (path, is_error, text) in [
        (dir.path("served/notes"), false, "some notes"),
        (dir.path("served/link"), true, "SECRET"),
        ("link".into(), true, "absolute path"),
    ] {
        client.call("read_text_file", json!({"path": path}));
        client.assert_result(is_error, text);
    }

    let write = |name| client.call("write_file", json!({"path": dir.path(name), "content": "new"}));
    // No rule covers a write, so each one waits for a review. The client cancels this one.
    write("served/cancelled");
    let cancelled = dir.wait_for_inbox_call();
    assert!(client.next_report()["notice"].as_str().unwrap().contains(&cancelled));
    client.send_order(json!({"cancel": true}));
    assert_eq!(client.next_report(), json!({"cancelled": true}));
    wait_until("it has left the inbox", || dir.inbox().is_empty());
    assert!(!dir.opgate(&["send", "approve", "s", &format!("call={cancelled}")]).status.success());

    write("served/approved");
    assert!(client.next_report()["notice"].is_string());
    dir.send(&format!("approve s call={}", dir.wait_for_inbox_call()));
    client.assert_result(false, "approved");
    assert_eq!(dir.read("served/approved"), "new");
    assert!(!dir.root.join("served/cancelled").exists());
    client.disconnect();
}

#[test]
#[ignore = "needs the official MCP client and servers"]
fn the_git_server_in_both_revisions() {
    for (mode, revision) in [("auto", "2026-07-28"), ("legacy", "2025-11-25")] {
        let dir = TestDir::new();
        dir.write(
            "p.opg",
            r#"use "std/control"
            tool git_create_branch(repo_path: path, branch_name: text, ..) writes repo_path
            rule branching: pass on git_create_branch
            rule no-release: fail on git_create_branch when args.branch_name matches "release*""#,
        );
        let git = |script| {
            String::from_utf8(dir.command("sh").args(["-c", script]).output().unwrap().stdout)
        };
        git("git init -q -b main && git -c user.name=a -c user.email=a@example.com commit --allow-empty -m 1").unwrap();

        let client =
            Client::connect(&dir, mode, &[&installed_path("venv/bin/mcp-server-git")], revision);
        let branch = |name| {
            client.call("git_create_branch", json!({"repo_path": dir.root, "branch_name": name}))
        };

        branch("release-1");
        client.assert_result(true, "no-release");

        // Of two calls that wait during a hold, only the one that is not cancelled is made.
        dir.send_and_wait("hold s");
        branch("cancelled");
        assert!(client.next_report()["notice"].is_string());
        client.send_order(json!({"cancel": true}));
        assert_eq!(client.next_report(), json!({"cancelled": true}));

        branch("held");
        assert!(client.next_report()["notice"].is_string());
        dir.send_and_wait("resume s");
        client.assert_result(false, "held");

        client.disconnect();
        assert_eq!(git("git branch --format='%(refname:short)'").unwrap(), "held\nmain\n");
    }
}

#[test]
#[ignore = "needs the official MCP client and servers"]
fn a_server_that_asks_for_input_needs_one_approval_in_either_revision() {
    for (mode, revision) in [("auto", "2026-07-28"), ("legacy", "2025-11-25")] {
        let dir = TestDir::new();
        dir.write("p.opg", r#"use "std/control""#);
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/host/server.py");
        let client =
            Client::connect(&dir, mode, &[&installed_path("venv/bin/python"), script], revision);

        client.call("greet", json!({}));
        assert!(client.next_report()["notice"].is_string());
        dir.send(&format!("approve s call={}", dir.wait_for_inbox_call()));

        // The server's request for input makes the client repeat the call, in the newer revision.
        client.assert_result(false, "hello ana");
        client.disconnect();
    }
}
