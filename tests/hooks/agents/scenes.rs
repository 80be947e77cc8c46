//! What the agent did and did not do.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::Agent;
use crate::world::{PATIENCE, Running, are_gone, lines, until};

/// Runs each scene under each host. Gemini is slow to start, so CI leaves it out.
macro_rules! scenes {
    ($($scene:ident,)*) => {$(
        #[test]
        #[ignore = "needs the hosts"]
        fn $scene() {
            let hosts = std::env::var("OPGATE_HOSTS").unwrap_or("claude codex".into());
            crate::hook::HOSTS.into_iter().filter(|host| hosts.contains(host)).for_each(scene::$scene);
        }
    )*};
}

scenes! {
    calls_pass_and_fail_and_wait_for_the_inbox,
    ops_hold_redirect_and_constrain_and_outlast_the_process,
    terminate_stops_it_for_good,
    a_broken_policy_or_store_lets_nothing_run,
    under_run_terminate_ends_a_running_tool,
}

mod scene {
    use super::{Agent, are_gone, until};

    pub fn calls_pass_and_fail_and_wait_for_the_inbox(host: &'static str) {
        let mut agent = Agent::started(host, "--review inbox");
        agent.told("").run("touch passed");
        agent.told("").run("touch .env");
        agent.told("SECRET_PATH").run("eval 'touch approved'; ln -s approved link");
        let call = agent.world.reviewed_call();
        assert!(!agent.made("approved"));
        agent.send("approve", &format!("call={call}"));
        agent.told("").run("touch denied; git push");
        agent.send("deny", &format!("call={} note=not-today", agent.world.reviewed_call()));
        agent.told("not-today").run("touch unedited; git push");
        let edit = r#"args={"command":"true>edited"}"#;
        agent.send("approve", &format!("call={} {edit}", agent.world.reviewed_call()));
        agent.told("").say();
        agent.exits();
        let made =
            ["passed", ".env", "approved", "denied", "unedited", "edited"].map(|it| agent.made(it));
        assert_eq!(
            (made, agent.has_leaked()),
            ([true, false, true, false, false, true], false),
            "{host}"
        );
    }

    pub fn ops_hold_redirect_and_constrain_and_outlast_the_process(host: &'static str) {
        let mut agent = Agent::started(host, "");
        let request = agent.told("");
        agent.send("hold", "");
        request.run("touch held");
        agent.send("hold", "--wait");
        assert!(!agent.made("held"));
        agent.send("set-objective", "goal=triage");
        agent.send("redirect", "goal=mend-the-login");
        agent.send("resume", "");
        let request = agent.told("mend-the-login");
        agent.send("add-constraint", "deny_path=**/closed");
        request.run("touch closed");
        let request = agent.told("DENIED_PATH");
        agent.send("steer", "text=one-more-thing");
        request.say();
        agent.told("one-more-thing").say();
        agent.exits();
        agent.resume();
        agent.told("").run("touch again/../closed");
        agent.told("").run("touch open");
        agent.told("").say();
        agent.exits();
        assert_eq!(
            ["held", "closed", "open"].map(|it| agent.made(it)),
            [true, false, true],
            "{host}"
        );
        let calls = agent.world.json(&["log", "--reason", "DENIED_PATH"]);
        assert_eq!((calls.len(), agent.world.sessions().len()), (2, 1), "{host}");
    }

    pub fn terminate_stops_it_for_good(host: &'static str) {
        let mut agent = Agent::started(host, "");
        let request = agent.told("");
        agent.send("terminate", "");
        request.run("touch late");
        if host == "codex" {
            agent.told("stop now").say();
        }
        agent.exits();
        assert_eq!(agent.world.state(&agent.session()), "stopped");
        agent.resume();
        agent.exits();
        assert!(!agent.made("late") && !agent.has_leaked(), "{host}");
    }

    pub fn a_broken_policy_or_store_lets_nothing_run(host: &'static str) {
        let mut agent = Agent::installed(host, "");
        agent.world.write("p.opg", "rule");
        agent.start(&[], &[]);
        agent.exits();
        assert!(agent.world.sessions().is_empty());
        agent.world.write("p.opg", "use \"std/coding-agent\"");
        agent.start(&[], &[]);
        let request = agent.told("");
        // With its session gone, the next call needs the policy again.
        for file in ["store.db", "store.db-wal", "store.db-shm"] {
            let _ = std::fs::remove_file(agent.world.path(file));
        }
        agent.world.write("p.opg", "rule");
        request.run("touch unjudged");
        let request = agent.told("the policy can't be used");
        agent.world.write("store.db-wal", "");
        agent.world.write("store.db", &"no store ".repeat(99));
        request.run("touch unrecorded");
        agent.told("can't open the store").say();
        agent.exits();
        assert!(!agent.made("unjudged") && !agent.made("unrecorded"), "{host}");
    }

    pub fn under_run_terminate_ends_a_running_tool(host: &'static str) {
        let mut agent = Agent::installed(host, "--review inbox");
        agent.start_under_run();
        agent.told("").run("sh -c 'echo $$ > pid; exec sleep 60'; git push; touch after");
        agent.send("approve", &format!("call={}", agent.world.reviewed_call()));
        let tool = agent.world.processes("pid", 1);
        agent.world.apply("terminate job");
        until("the tool is gone", || are_gone(&tool));
        agent.exits();
        agent.resume();
        agent.exits();
        let comings = agent.world.json(&["log"]).into_iter().filter(|it| it["name"] == "host-came");
        assert_eq!(comings.count(), 2, "{host}");
        assert_eq!((agent.made("after"), agent.world.sessions().len()), (false, 1), "{host}");
    }
}

#[test]
#[ignore = "needs the hosts"]
fn claude_runs_no_call_that_it_has_nobody_to_ask_about() {
    let mut agent = Agent::started("claude", "");
    agent.told("").run("touch asked; git push");
    agent.told("").say();
    agent.exits();
    assert!(!agent.made("asked"));
}

#[test]
#[ignore = "needs the hosts"]
fn claudes_delegate_is_a_child_under_its_parents_constraints() {
    let mut agent = Agent::started("claude", "");
    let task = json!({"description": "help", "prompt": "the-errand", "subagent_type": "general-purpose", "run_in_background": false});
    agent.told("").call("Agent", task);
    agent.told("the-errand").run("touch first");
    let request = agent.told("");
    agent.send("add-constraint", "deny_path=**/second");
    request.run("touch second");
    let request = agent.told("DENIED_PATH");
    agent
        .world
        .send(&format!("terminate {}", agent.world.sessions()[1]["session"].as_str().unwrap()));
    request.run("touch third");
    agent.told("subagent_type").run("touch parents");
    agent.told("").say();
    agent.exits();
    let child = &agent.world.sessions()[1];
    assert_eq!((&child["parent"], &child["state"]), (&json!(agent.session()), &json!("stopped")));
    assert_eq!(
        ["first", "second", "third", "parents"].map(|it| agent.made(it)),
        [true, false, false, true]
    );
}

#[test]
#[ignore = "needs the hosts"]
fn the_doctor_and_codex_agree_on_what_is_trusted() {
    let agent = Agent::installed("codex", "");
    let mut command = agent.command(&[]);
    command.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = Running::start(&mut command);
    let hello = json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}});
    let list = json!({"id": 2, "method": "hooks/list", "params": {"cwds": [agent.world.root]}});
    let (mut input, output) = (server.0.stdin.take().unwrap(), server.0.stdout.take().unwrap());
    writeln!(input, "{hello}\n{}\n{list}", json!({"method": "initialized"})).unwrap();
    let replies = lines(|| output);
    let mut replies =
        std::iter::from_fn(|| replies.recv_timeout(PATIENCE).ok()?.parse::<Value>().ok());
    let listed = replies.find(|reply| reply["id"] == 2).unwrap()["result"]["data"][0].take();
    drop(input);
    server.status();
    assert_eq!((&listed["warnings"], &listed["errors"]), (&json!([]), &json!([])));
    let is_live = || agent.world.opgate(&["hook", "doctor", "codex"]).status.success();
    let mut config = agent.world.read("home/.codex/config.toml");
    for hook in listed["hooks"].as_array().unwrap() {
        assert!(!is_live());
        config +=
            &format!("[hooks.state.{}]\ntrusted_hash = {}\n", hook["key"], hook["currentHash"]);
        agent.world.write("home/.codex/config.toml", &config);
    }
    assert!(is_live());
    crate::settings::succeeds(&agent.world, "hook install codex --wait 1m");
    assert!(!is_live());
}
