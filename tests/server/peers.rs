//! Other people's clients, and the manual's own.

use std::fs::{self, File};
use std::process::Stdio;

use crate::world::*;

fn tool(name: &str) -> String {
    format!("{}/bin/{name}", std::env::var("OPGATE_SERVER_TOOLS").unwrap())
}

#[test]
#[ignore = "needs the official A2A client"]
fn the_official_a2a_client_cancels_a_running_program() {
    let world = World::new();
    let mut run = world.command(OPGATE, &world.runtime);
    run.args(["run", "--session", "s", "--", "sh", "-c", "touch began; exec sleep 600"]);
    let mut run = run.stderr(Stdio::null()).spawn().unwrap();
    until(|| world.folder.path("began").exists());
    let mut client = world.command(&tool("python"), &world.operator);
    let seen = client.args([&format!("{ROOT}/tests/server/cancel_task.py"), "s"]).output().unwrap();
    assert_eq!(
        printed(seen),
        "TASK_STATE_WORKING\nTASK_STATE_CANCELED\nTASK_STATE_CANCELED\n\
         TaskNotCancelableError\nTaskNotFoundError\n"
    );
    assert!(!run.wait().unwrap().success());
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_failure_and_no_answer_outside_the_document() {
    let world = World::new();
    world.start("s");
    // Generated ids would name no session, and generated waits take minutes.
    world
        .folder
        .write("schemathesis.toml", "[parameters]\n\"path.session\" = \"s\"\n\"query.wait\" = 0\n");
    let options = "--checks not_a_server_error,status_code_conformance,content_type_conformance,\
        response_schema_conformance --phases examples,fuzzing --max-examples 12 --seed 1 \
        --suppress-health-check all --exclude-path /v1/events --exclude-path /v1/policy/reload \
        --exclude-path-regex finish$ --request-timeout 30";
    for by in [&world.operator, &world.runtime] {
        let mut run = world.folder.command(&tool("schemathesis"));
        run.args(["run", &format!("{}/openapi.json", world.url)]).args(options.split(' '));
        run.args(["--header", &format!("Authorization: Bearer {}", by.token.as_ref().unwrap())]);
        let output = run.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    assert!(world.store.status("s").unwrap().records > 10, "few requests came to the session");
    assert!(world.store.verify(None).unwrap().ok);
}

#[test]
#[ignore = "needs Python"]
fn the_manuals_python_loop_is_under_control() {
    let manual = fs::read_to_string(format!("{ROOT}/docs/guides/server.md")).unwrap();
    let code = manual.split("```python\n").nth(1).unwrap().split("```").next().unwrap();
    let world = World::with("use \"std/control\"", &[]);
    world.folder.write("loop.py", code);
    printed(world.folder.command(&tool("ruff")).args(["check", "loop.py"]).output().unwrap());
    let mut python = world.command(&tool("python"), &world.runtime);
    python.args(["-u", "loop.py"]).stdout(File::create(world.folder.path("out")).unwrap());
    let mut python = python.spawn().unwrap();
    let asks = |call| until(|| world.operator.get("/v1/inbox")[0]["call"] == call);
    let apply = |op| printed(world.opgate(&world.operator, &format!("send {op} writer --wait")));
    asks("c-1");
    world.send("writer", "approve", json!({ "call": "c-1", "args": { "query": "zig" } }));
    asks("c-2");
    apply("hold");
    world.send("writer", "resume", json!({}));
    world.send("writer", "deny", json!({ "call": "c-2" }));
    asks("c-3");
    apply("drain");
    assert!(python.wait().unwrap().success());
    let wanted = "calling {'query': 'zig'}\ndoing resume {}\ndoing drain {}\n";
    assert_eq!(world.folder.read("out"), wanted);
    assert_eq!(world.store.status("writer").unwrap().state, "stopped");
}
