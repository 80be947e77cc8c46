//! opgate's own commands as clients of a server: an operator's commands, `run`, `mcp` and `hook`.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Output, Stdio};

use rustix::process::Signal;

use crate::fixture::*;

/// Runs `opgate hook claude` as the runtime, on an event that announces a call of `tool`.
fn run_hook(server: &TestServer, tool: &str) -> Output {
    let event = json!({
        "session_id": "h", "cwd": server.folder.path(""), "hook_event_name": "PreToolUse",
        "tool_name": tool, "tool_input": {}, "tool_use_id": tool,
    });
    server.folder.write("event", &event.to_string());

    let mut command = server.command(OPGATE, &server.runtime);
    command.args(["hook", "claude"]).stdin(File::open(server.folder.path("event")).unwrap());
    command.output().unwrap()
}

#[test]
fn an_operators_commands_work_through_a_server() {
    let server = TestServer::new();
    let agent = server.start_session("s");
    let run = |words| expect_success(server.run_opgate(&server.operator, words));
    assert_eq!(agent.request_ok("POST /v1/sessions/s/calls", call("deploy"))["call"], "c-1");

    assert!(run("inbox").contains("deploy"));
    assert!(run("send approve s call=c-1").contains("approve applied"));
    assert!(run("send set-budget --lane x turns=5").contains("s: set-budget accepted"));
    assert!(run("ps").contains("running"));
    assert!(run("log s").contains("from ana"));
    assert!(run("log verify").starts_with("intact"));

    // The token decides the role, whatever `--role` claims.
    let claimed_role = server.run_opgate(&server.runtime, "send hold s --role operator");
    assert!(expect_error(claimed_role).contains("NOT_PERMITTED"));
    assert!(expect_error(server.run_opgate(&agent, "log verify")).contains("NOT_PERMITTED"));
    assert!(!server.folder.path("home").exists(), "a local store was made");

    // A token's file may have a byte order mark and CRLF, and the URL may end in a slash.
    server.folder.write("token", &format!("\u{feff}{}\r\n", server.operator.secret()));
    let mut command = server.folder.command(OPGATE);
    command.args(["ps", "--server", &format!("{}/", server.url), "--token-file", "token"]);
    assert!(expect_success(command.output().unwrap()).contains("running"));
}

#[test]
fn run_hands_its_program_only_an_agents_token() {
    // The program saves its token, and then reports progress to show that it has done so.
    let server = TestServer::new();
    let script =
        r#"echo "$OPGATE_TOKEN" > token; $OPGATE send progress r score=1 && exec sleep 600"#;
    let mut command = server.command(OPGATE, &server.operator);
    command.args(["run", "--session", "r", "--", "sh", "-c", script]);
    let mut supervisor = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| {
        server.store.status("r").is_ok_and(|status| !status.vars["last_score"].is_null())
    });

    let agent = HttpClient::new(&server.url, Some(server.folder.read("token").trim().to_owned()));
    assert_eq!(agent.get("/v1/me"), json!({ "name": "agent:r", "proved": true, "session": "r" }));
    assert_eq!(agent.refusal("POST /v1/sessions/r/calls", call("erase")), "200 REFUSED");

    for op in ["hold", "resume", "terminate"] {
        let output = server.run_opgate(&server.operator, &format!("send {op} r --wait"));
        assert!(expect_success(output).contains("applied"));
    }
    assert!(!supervisor.wait().unwrap().success());
    assert_eq!(server.store.status("r").unwrap().state, "stopped");
}

#[test]
fn the_mcp_gate_refuses_once_its_server_is_gone() {
    let mut server = TestServer::new();
    let mut command = server.command(OPGATE, &server.runtime);
    command.args(["mcp", "--", "cat"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut gate = command.stderr(Stdio::null()).spawn().unwrap();
    let mut output_lines = BufReader::new(gate.stdout.take().unwrap()).lines();
    let mut input = gate.stdin.take().unwrap();

    // `cat` stands in for the MCP server, so a call that the gate forwards comes back as it was.
    let mut is_forwarded = |id: u32, tool: &str| {
        let call = json!({
            "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": tool },
        });
        writeln!(input, "{call}").unwrap();
        output_lines.next().is_some_and(|line| line.unwrap().contains("tools/call"))
    };
    assert!(is_forwarded(1, "search"));
    assert!(!is_forwarded(2, "erase"));

    server.kill();
    assert!(!is_forwarded(3, "search"));

    drop(input);
    gate.wait().unwrap();
}

#[test]
fn a_hook_is_judged_by_the_servers_policy_and_blocks_without_it() {
    let mut server = TestServer::new();
    assert_eq!(expect_success(run_hook(&server, "search")), "");
    assert!(expect_success(run_hook(&server, "erase")).contains("deny"));

    server.kill();

    // The host blocks a call if its hook either prints a denial or exits with the status 2.
    let output = run_hook(&server, "search");
    let says_deny = String::from_utf8_lossy(&output.stdout).contains("deny");
    assert!(says_deny || output.status.code() == Some(2), "{output:?}");
}

#[test]
fn nothing_runs_without_a_server_or_a_token() {
    let mut server = TestServer::new();

    let mut without_token = server.command(OPGATE, &server.operator);
    without_token.env("OPGATE_TOKEN", "").arg("ps");
    assert!(expect_error(without_token.output().unwrap()).contains("OPGATE_TOKEN"));

    // This address leads to the same server, but plain HTTP is only for a loopback address.
    let not_loopback = format!("ps --server {}", server.url.replace("127.0.0.1", "0.0.0.0"));
    assert!(expect_error(server.run_opgate(&server.operator, &not_loopback)).contains("use https"));

    server.kill();
    for words in ["ps", "inbox", "log", "send hold s", "run -- touch ran", "mcp -- touch ran"] {
        let output = server.run_opgate(&server.operator, words);
        assert!(expect_error(output).contains("error"), "{words}");
    }
    assert!(!server.folder.path("ran").exists());
}

/// Writes a new self-signed certificate for 127.0.0.1 to the files `cert` and `key`.
fn write_certificate(folder: &TempFolder) {
    let words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout key -out cert";
    expect_success(folder.command("openssl").args(words.split(' ')).output().unwrap());
}

#[test]
#[ignore = "needs openssl"]
fn tls_is_served_and_its_certificate_is_checked() {
    let folder = TempFolder::new();
    write_certificate(&folder);
    let server = TestServer::start_in(folder, POLICY, &["--tls-cert", "cert", "--tls-key", "key"]);
    assert!(server.url.starts_with("https://"));
    let run_trusting_cert = || {
        let mut command = server.command(OPGATE, &server.operator);
        command.env("SSL_CERT_FILE", "cert").args(["run", "--", "true"]).output().unwrap()
    };

    // Only a client that trusts the certificate gets through.
    expect_success(run_trusting_cert());
    assert!(expect_error(server.run_opgate(&server.operator, "ps")).contains("can't be reached"));

    // The client trusts a new certificate at once, and the server presents it after a reload.
    write_certificate(&server.folder);
    assert!(expect_error(run_trusting_cert()).contains("certificate"));
    server.signal(Signal::HUP);
    wait_until(|| run_trusting_cert().status.success());
}
