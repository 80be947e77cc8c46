//! `opgate govern` as a client of a server. The command judges a proposed action, and runs a
//! program only if the action passes.

use std::process::Output;

use crate::fixture::*;

/// The standard policy that judges proposed actions.
const GOVERNANCE: &str = "use \"std/governance\"\n";

/// Runs `opgate govern` on a harmless action. If the action passes, its program writes its
/// environment to the file `ran`.
fn run_govern(server: &TestServer, client: &HttpClient, options: &str) -> Output {
    let action = json!({
        "action_description": "list the unpaid invoices",
        "permissions_requested": ["invoices-read"], "scope_boundary": "tenant 4412",
    });
    server.folder.write("action.json", &action.to_string());

    let mut command = server.command(OPGATE, client);
    command.args(["govern", "action.json", "--format", "json"]).args(options.split(' '));
    command.args(["--", "sh", "-c", "env > ran"]).output().unwrap()
}

#[test]
fn it_works_with_any_token_that_starts_sessions_and_hands_none_on() {
    let server = TestServer::start(GOVERNANCE, &[]);

    // Only the operator's role may take a checkpoint.
    let cases = [(&server.operator, "o", true), (&server.runtime, "r", false)];
    for (client, id, has_checkpoint) in cases {
        let printed = expect_success(run_govern(&server, client, &format!("--session {id}")));

        let report: Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(report["lineage"]["lineage_id"], format!("{id}/2"));
        assert_eq!(report["checkpoint"]["recorded"], has_checkpoint);
        assert_eq!(server.store.status(id).unwrap().state, "stopped");

        // The program got the token of its session's agent, and not the client's.
        let environment = server.folder.read("ran");
        assert!(!environment.contains(client.secret()));
        let secret = environment.lines().find_map(|line| line.strip_prefix("OPGATE_TOKEN="));
        let program_client = HttpClient::new(&server.url, secret.map(str::to_owned));
        assert_eq!(program_client.get("/v1/me")["name"], format!("agent:{id}"));
    }
}

#[test]
fn the_servers_rules_judge_an_action_unless_others_are_chosen() {
    let server = TestServer::start(&format!("{GOVERNANCE}rule frozen: fail on propose"), &[]);

    let blocked = run_govern(&server, &server.operator, "--session s");
    assert_eq!(blocked.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&blocked.stdout).contains("frozen"));

    // Only an operator may choose another policy.
    let other_policy = "--policy std/governance";
    let error = expect_error(run_govern(&server, &server.runtime, other_policy));
    assert!(error.contains("NOT_PERMITTED"));
    assert!(!server.folder.path("ran").exists());
    expect_success(run_govern(&server, &server.operator, other_policy));
}

#[test]
fn a_server_that_knows_of_no_proposals_passes_none() {
    let server = TestServer::start("use \"std/control\" rule all: pass on any", &[]);

    let error = expect_error(run_govern(&server, &server.operator, "--session s"));

    assert!(error.contains("no tool `propose`"));
    assert!(!server.folder.path("ran").exists());
    assert_eq!(server.store.status("s").unwrap().state, "stopped");
}
