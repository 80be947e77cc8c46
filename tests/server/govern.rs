//! `opgate govern`, through `--server`.

use std::process::Output;

use crate::world::*;

const GOVERNANCE: &str = "use \"std/governance\"\n";

fn govern(world: &World, by: &Client, options: &str) -> Output {
    let action = json!({
        "action_description": "list the unpaid invoices",
        "permissions_requested": ["invoices-read"], "scope_boundary": "tenant 4412",
    });
    world.folder.write("action.json", &action.to_string());
    let mut command = world.command(OPGATE, by);
    command.args(["govern", "action.json", "--format", "json"]).args(options.split(' '));
    command.args(["--", "sh", "-c", "env > ran"]).output().unwrap()
}

#[test]
fn it_works_with_any_token_that_starts_sessions_and_hands_none_on() {
    let world = World::with(GOVERNANCE, &[]);
    for (by, id, has_checkpoint) in [(&world.operator, "o", true), (&world.runtime, "r", false)] {
        let report = printed(govern(&world, by, &format!("--session {id}")));
        let report: Value = serde_json::from_str(&report).unwrap();
        assert_eq!(report["lineage"]["lineage_id"], format!("{id}/2"));
        assert_eq!(report["checkpoint"]["recorded"], has_checkpoint);
        assert_eq!(world.store.status(id).unwrap().state, "stopped");
        let environment = world.folder.read("ran");
        assert!(!environment.contains(by.token.as_ref().unwrap()));
        let own = environment.lines().find_map(|line| line.strip_prefix("OPGATE_TOKEN="));
        let own = Client::new(&world.url, own.map(str::to_owned));
        assert_eq!(own.get("/v1/me")["name"], format!("agent:{id}"));
    }
}

#[test]
fn the_servers_rules_judge_an_action_unless_others_are_chosen() {
    let world = World::with(&format!("{GOVERNANCE}rule frozen: fail on propose"), &[]);
    let blocked = govern(&world, &world.operator, "--session s");
    assert_eq!(blocked.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&blocked.stdout).contains("frozen"));
    let own = "--policy std/governance";
    assert!(complaint(govern(&world, &world.runtime, own)).contains("NOT_PERMITTED"));
    assert!(!world.folder.path("ran").exists());
    printed(govern(&world, &world.operator, own));
}

#[test]
fn a_server_that_knows_of_no_proposals_passes_none() {
    let world = World::with("use \"std/control\" rule all: pass on any", &[]);
    assert!(
        complaint(govern(&world, &world.operator, "--session s")).contains("no tool `propose`")
    );
    assert!(!world.folder.path("ran").exists());
    assert_eq!(world.store.status("s").unwrap().state, "stopped");
}
