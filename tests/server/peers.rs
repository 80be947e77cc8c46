//! Clients that are not written in Rust: the official A2A client, the API fuzzer Schemathesis, and
//! the Python loop in the manual.

use std::fs::{self, File};
use std::process::Stdio;

use crate::fixture::*;

/// Returns the path of a program in the Python environment that `OPGATE_SERVER_TOOLS` names.
fn tool_path(name: &str) -> String {
    format!("{}/bin/{name}", std::env::var("OPGATE_SERVER_TOOLS").unwrap())
}

#[test]
#[ignore = "needs the official A2A client"]
fn the_official_a2a_client_cancels_a_running_program() {
    let server = TestServer::new();
    let mut command = server.command(OPGATE, &server.runtime);
    command.args(["run", "--session", "s", "--", "sh", "-c", "touch began; exec sleep 600"]);
    let mut supervisor = command.stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| server.folder.path("began").exists());

    let mut client = server.command(&tool_path("python"), &server.operator);
    client.args([&format!("{ROOT}/tests/server/cancel_task.py"), "s"]);
    let output = client.output().unwrap();

    assert_eq!(
        expect_success(output),
        "TASK_STATE_WORKING\nTASK_STATE_CANCELED\nTASK_STATE_CANCELED\n\
         TaskNotCancelableError\nTaskNotFoundError\n"
    );
    assert!(!supervisor.wait().unwrap().success());
}

/// Schemathesis generates requests from the OpenAPI document, and compares each response with what
/// the document allows.
#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_failure_and_no_answer_outside_the_document() {
    let server = TestServer::new();
    server.start_session("s");
    // Generated ids would name no session, and generated waits take minutes.
    let settings = "[parameters]\n\"path.session\" = \"s\"\n\"query.wait\" = 0\n";
    server.folder.write("schemathesis.toml", settings);
    let options = "--checks not_a_server_error,status_code_conformance,content_type_conformance,\
        response_schema_conformance --phases examples,fuzzing --max-examples 12 --seed 1 \
        --suppress-health-check all --exclude-path /v1/events --exclude-path /v1/policy/reload \
        --exclude-path-regex finish$ --request-timeout 30";

    for client in [&server.operator, &server.runtime] {
        let mut command = server.folder.command(&tool_path("schemathesis"));
        command.args(["run", &format!("{}/openapi.json", server.url)]).args(options.split(' '));
        command.args(["--header", &format!("Authorization: Bearer {}", client.secret())]);

        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }

    assert!(server.store.status("s").unwrap().records > 10, "few requests came to the session");
    assert!(server.store.verify(None).unwrap().ok);
}

#[test]
#[ignore = "needs Python"]
fn the_manuals_python_loop_is_under_control() {
    // The loop is the guide's first block of Python, and must pass the linter too.
    let manual = fs::read_to_string(format!("{ROOT}/docs/guides/server.md")).unwrap();
    let code = manual.split("```python\n").nth(1).unwrap().split("```").next().unwrap();
    let server = TestServer::start("use \"std/control\"", &[]);
    server.folder.write("loop.py", code);
    let mut linter = server.folder.command(&tool_path("ruff"));
    expect_success(linter.args(["check", "loop.py"]).output().unwrap());

    let mut command = server.command(&tool_path("python"), &server.runtime);
    command.args(["-u", "loop.py"]).stdout(File::create(server.folder.path("out")).unwrap());
    let mut python = command.spawn().unwrap();
    let wait_for_call = |id| wait_until(|| server.operator.get("/v1/inbox")[0]["call"] == id);
    let send_and_wait = |op| {
        expect_success(server.run_opgate(&server.operator, &format!("send {op} writer --wait")))
    };

    // The policy has no rules, so each of the loop's calls waits for approval.
    wait_for_call("c-1");
    server.send_ok("writer", "approve", json!({ "call": "c-1", "args": { "query": "zig" } }));

    wait_for_call("c-2");
    send_and_wait("hold");
    server.send_ok("writer", "resume", json!({}));
    server.send_ok("writer", "deny", json!({ "call": "c-2" }));

    wait_for_call("c-3");
    send_and_wait("drain");

    assert!(python.wait().unwrap().success());
    let expected = "calling {'query': 'zig'}\ndoing resume {}\ndoing drain {}\n";
    assert_eq!(server.folder.read("out"), expected);
    assert_eq!(server.store.status("writer").unwrap().state, "stopped");
}
