//! The live commands, through `--server`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Output, Stdio};

use crate::world::*;

fn hook(world: &World, tool: &str) -> Output {
    let event = json!({
        "session_id": "h", "cwd": world.folder.path(""), "hook_event_name": "PreToolUse",
        "tool_name": tool, "tool_input": {}, "tool_use_id": tool,
    });
    world.folder.write("event", &event.to_string());
    let mut hook = world.command(OPGATE, &world.runtime);
    hook.args(["hook", "claude"]).stdin(std::fs::File::open(world.folder.path("event")).unwrap());
    hook.output().unwrap()
}

#[test]
fn an_operators_commands_work_through_a_server() {
    let world = World::new();
    let agent = world.start("s");
    let run = |words| printed(world.opgate(&world.operator, words));
    assert_eq!(agent.ok("POST /v1/sessions/s/calls", call("deploy"))["call"], "c-1");
    assert!(run("inbox").contains("deploy"));
    assert!(run("send approve s call=c-1").contains("approve applied"));
    assert!(run("send set-budget --lane x turns=5").contains("s: set-budget accepted"));
    assert!(run("ps").contains("running"));
    assert!(run("log s").contains("from ana"));
    assert!(run("log verify").starts_with("intact"));
    assert!(
        complaint(world.opgate(&world.runtime, "send hold s --role operator"))
            .contains("NOT_PERMITTED")
    );
    assert!(complaint(world.opgate(&agent, "log verify")).contains("NOT_PERMITTED"));
    assert!(!world.folder.path("home").exists(), "a local store was made");

    world.folder.write("token", &format!("\u{feff}{}\r\n", world.operator.token.as_ref().unwrap()));
    let mut by_file = world.folder.command(OPGATE);
    by_file.args(["ps", "--server", &format!("{}/", world.url), "--token-file", "token"]);
    assert!(printed(by_file.output().unwrap()).contains("running"));
}

#[test]
fn run_hands_its_program_only_an_agents_token() {
    let world = World::new();
    let script =
        r#"echo "$OPGATE_TOKEN" > token; $OPGATE send progress r score=1 && exec sleep 600"#;
    let mut run = world.command(OPGATE, &world.operator);
    run.args(["run", "--session", "r", "--", "sh", "-c", script]);
    let mut run = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    until(|| world.store.status("r").is_ok_and(|status| !status.vars["last_score"].is_null()));
    let agent = Client::new(&world.url, Some(world.folder.read("token").trim().to_owned()));
    assert_eq!(agent.get("/v1/me"), json!({ "name": "agent:r", "proved": true, "session": "r" }));
    assert_eq!(agent.refusal("POST /v1/sessions/r/calls", call("erase")), "200 REFUSED");
    for op in ["hold", "resume", "terminate"] {
        assert!(
            printed(world.opgate(&world.operator, &format!("send {op} r --wait")))
                .contains("applied")
        );
    }
    assert!(!run.wait().unwrap().success());
    assert_eq!(world.store.status("r").unwrap().state, "stopped");
}

#[test]
fn the_mcp_gate_refuses_once_its_server_is_gone() {
    let mut world = World::new();
    let mut gate = world.command(OPGATE, &world.runtime);
    gate.args(["mcp", "--", "cat"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut gate = gate.stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(gate.stdout.take().unwrap()).lines();
    let mut input = gate.stdin.take().unwrap();
    // `cat` sends back whatever reaches it.
    let mut reaches = |id: u32, tool: &str| {
        let call = json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": tool } });
        writeln!(input, "{call}").unwrap();
        lines.next().is_some_and(|line| line.unwrap().contains("tools/call"))
    };
    assert!(reaches(1, "search"));
    assert!(!reaches(2, "erase"));
    world.server.kill().unwrap();
    world.server.wait().unwrap();
    assert!(!reaches(3, "search"));
    drop(input);
    gate.wait().unwrap();
}

#[test]
fn a_hook_is_judged_by_the_servers_policy_and_blocks_without_it() {
    let mut world = World::new();
    assert_eq!(printed(hook(&world, "search")), "");
    assert!(printed(hook(&world, "erase")).contains("deny"));
    world.server.kill().unwrap();
    world.server.wait().unwrap();
    let output = hook(&world, "search");
    let says_deny = String::from_utf8_lossy(&output.stdout).contains("deny");
    assert!(says_deny || output.status.code() == Some(2), "{output:?}");
}

#[test]
fn nothing_runs_without_a_server_or_a_token() {
    let mut world = World::new();
    let mut tokenless = world.command(OPGATE, &world.operator);
    assert!(
        complaint(tokenless.env("OPGATE_TOKEN", "").arg("ps").output().unwrap())
            .contains("OPGATE_TOKEN")
    );
    // An address of this machine that is not loopback's own.
    let exposed = format!("ps --server {}", world.url.replace("127.0.0.1", "0.0.0.0"));
    assert!(complaint(world.opgate(&world.operator, &exposed)).contains("use https"));
    world.server.kill().unwrap();
    world.server.wait().unwrap();
    for words in ["ps", "inbox", "log", "send hold s", "run -- touch ran", "mcp -- touch ran"] {
        assert!(complaint(world.opgate(&world.operator, words)).contains("error"), "{words}");
    }
    assert!(!world.folder.path("ran").exists());
}

#[test]
#[ignore = "needs openssl"]
fn tls_is_served_and_its_certificate_is_checked() {
    let folder = Folder::new();
    let certify = |folder: &Folder| {
        let words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout key -out cert";
        printed(folder.command("openssl").args(words.split(' ')).output().unwrap());
    };
    certify(&folder);
    let world = World::within(folder, POLICY, &["--tls-cert", "cert", "--tls-key", "key"]);
    assert!(world.url.starts_with("https://"));
    let trusting = || {
        let mut command = world.command(OPGATE, &world.operator);
        command.env("SSL_CERT_FILE", "cert").args(["run", "--", "true"]).output().unwrap()
    };
    printed(trusting());
    assert!(complaint(world.opgate(&world.operator, "ps")).contains("can't be reached"));
    certify(&world.folder);
    assert!(complaint(trusting()).contains("certificate"));
    world.signal(rustix::process::Signal::HUP);
    until(|| trusting().status.success());
}
