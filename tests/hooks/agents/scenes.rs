//! Scenarios under the real hosts. The scripted model makes calls that create files, so the files
//! that exist afterwards show which calls the host really ran.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::Agent;
use crate::world::{ChildGuard, TIMEOUT, are_gone, spawn_line_reader, wait_until};

/// Defines a test for each named function of [`scenario`], which runs it under each host that
/// `OPGATE_HOSTS` lists. Gemini is slow to start, so it is left out by default.
macro_rules! test_under_each_host {
    ($($name:ident,)*) => {$(
        #[test]
        #[ignore = "needs the hosts"]
        fn $name() {
            let hosts = std::env::var("OPGATE_HOSTS").unwrap_or("claude codex".into());
            for host in crate::hook::HOSTS {
                if hosts.contains(host) {
                    scenario::$name(host);
                }
            }
        }
    )*};
}

test_under_each_host! {
    calls_pass_and_fail_and_wait_for_the_inbox,
    ops_hold_redirect_and_constrain_and_outlast_the_process,
    terminate_stops_it_for_good,
    a_broken_policy_or_store_lets_nothing_run,
    under_run_terminate_ends_a_running_tool,
}

/// The bodies of the tests that run under each host.
mod scenario {
    use super::{Agent, are_gone, wait_until};

    pub fn calls_pass_and_fail_and_wait_for_the_inbox(host: &'static str) {
        let mut agent = Agent::started(host, "--review inbox");

        agent.expect_request("").reply_shell("touch passed");
        agent.expect_request("").reply_shell("touch .env");

        // Three calls wait for a review. One is approved, one is denied, and one is edited.
        agent
            .expect_request("SECRET_PATH")
            .reply_shell("eval 'touch approved'; ln -s approved link");
        let call = agent.dir.wait_for_inbox_call();
        assert!(!agent.has_file("approved"));
        agent.send("approve", &format!("call={call}"));

        agent.expect_request("").reply_shell("touch denied; git push");
        agent.send("deny", &format!("call={} note=not-today", agent.dir.wait_for_inbox_call()));

        agent.expect_request("not-today").reply_shell("touch unedited; git push");
        let edit = r#"args={"command":"true>edited"}"#;
        agent.send("approve", &format!("call={} {edit}", agent.dir.wait_for_inbox_call()));

        agent.expect_request("").reply_done();
        agent.expect_exit();

        let files = ["passed", ".env", "approved", "denied", "unedited", "edited"];
        let made = files.map(|file| agent.has_file(file));
        assert_eq!(made, [true, false, true, false, false, true], "{host}");
        assert!(!agent.has_leaked(), "{host}");
    }

    pub fn ops_hold_redirect_and_constrain_and_outlast_the_process(host: &'static str) {
        let mut agent = Agent::started(host, "");

        // The second hold returns once the hook is keeping the call waiting.
        let request = agent.expect_request("");
        agent.send("hold", "");
        request.reply_shell("touch held");
        agent.send("hold", "--wait");
        assert!(!agent.has_file("held"));

        agent.send("set-objective", "goal=triage");
        agent.send("redirect", "goal=mend-the-login");
        agent.send("resume", "");
        let request = agent.expect_request("mend-the-login");

        agent.send("add-constraint", "deny_path=**/closed");
        request.reply_shell("touch closed");
        let request = agent.expect_request("DENIED_PATH");

        // A message that comes as the turn ends makes the host ask the model again.
        agent.send("steer", "text=one-more-thing");
        request.reply_done();
        agent.expect_request("one-more-thing").reply_done();
        agent.expect_exit();

        // The constraint still holds in a new process of the host.
        agent.resume();
        agent.expect_request("").reply_shell("touch again/../closed");
        agent.expect_request("").reply_shell("touch open");
        agent.expect_request("").reply_done();
        agent.expect_exit();

        let made = ["held", "closed", "open"].map(|file| agent.has_file(file));
        assert_eq!(made, [true, false, true], "{host}");
        let calls = agent.dir.opgate_json(&["log", "--reason", "DENIED_PATH"]);
        assert_eq!((calls.len(), agent.dir.sessions().len()), (2, 1), "{host}");
    }

    pub fn terminate_stops_it_for_good(host: &'static str) {
        let mut agent = Agent::started(host, "");
        let request = agent.expect_request("");

        agent.send("terminate", "");
        request.reply_shell("touch late");
        // A hook can't end Codex's loop, so the model is told to stop.
        if host == "codex" {
            agent.expect_request("stop now").reply_done();
        }
        agent.expect_exit();
        assert_eq!(agent.dir.session_state(&agent.session()), "stopped");

        agent.resume();
        agent.expect_exit();
        assert!(!agent.has_file("late") && !agent.has_leaked(), "{host}");
    }

    pub fn a_broken_policy_or_store_lets_nothing_run(host: &'static str) {
        let mut agent = Agent::installed(host, "");

        // With a broken policy, the prompt never reaches the model.
        agent.dir.write("p.opg", "rule");
        agent.start(&[], &[]);
        agent.expect_exit();
        assert!(agent.dir.sessions().is_empty());

        agent.dir.write("p.opg", "use \"std/coding-agent\"");
        agent.start(&[], &[]);
        let request = agent.expect_request("");

        // With its session gone, the next call needs the policy again.
        for file in ["store.db", "store.db-wal", "store.db-shm"] {
            let _ = std::fs::remove_file(agent.dir.path(file));
        }
        agent.dir.write("p.opg", "rule");
        request.reply_shell("touch unjudged");
        let request = agent.expect_request("the policy can't be used");

        // For the next call, the store is broken too.
        agent.dir.write("store.db-wal", "");
        agent.dir.write("store.db", &"no store ".repeat(99));
        request.reply_shell("touch unrecorded");
        agent.expect_request("can't open the store").reply_done();
        agent.expect_exit();

        assert!(!agent.has_file("unjudged") && !agent.has_file("unrecorded"), "{host}");
    }

    pub fn under_run_terminate_ends_a_running_tool(host: &'static str) {
        let mut agent = Agent::installed(host, "--review inbox");
        agent.start_under_run();
        agent
            .expect_request("")
            .reply_shell("sh -c 'echo $$ > pid; exec sleep 60'; git push; touch after");
        agent.send("approve", &format!("call={}", agent.dir.wait_for_inbox_call()));
        let tool = agent.dir.wait_for_pids("pid", 1);

        agent.dir.send_and_wait("terminate job");
        wait_until("the tool is gone", || are_gone(&tool));
        agent.expect_exit();

        // The resumed host reaches the hook, but never the model.
        agent.resume();
        agent.expect_exit();
        let log = agent.dir.opgate_json(&["log"]);
        let arrivals = log.iter().filter(|record| record["name"] == "host-came");
        assert_eq!(arrivals.count(), 2, "{host}");
        assert_eq!((agent.has_file("after"), agent.dir.sessions().len()), (false, 1), "{host}");
    }
}

#[test]
#[ignore = "needs the hosts"]
fn claude_runs_no_call_that_it_has_nobody_to_ask_about() {
    let mut agent = Agent::started("claude", "");

    agent.expect_request("").reply_shell("touch asked; git push");
    agent.expect_request("").reply_done();
    agent.expect_exit();

    assert!(!agent.has_file("asked"));
}

#[test]
#[ignore = "needs the hosts"]
fn claudes_delegate_is_a_child_under_its_parents_constraints() {
    let mut agent = Agent::started("claude", "");
    let task = json!({
        "description": "help",
        "prompt": "the-errand",
        "subagent_type": "general-purpose",
        "run_in_background": false,
    });
    agent.expect_request("").reply_call("Agent", task);

    // The next requests come from the delegate.
    agent.expect_request("the-errand").reply_shell("touch first");
    let request = agent.expect_request("");
    agent.send("add-constraint", "deny_path=**/second");
    request.reply_shell("touch second");
    let request = agent.expect_request("DENIED_PATH");

    let delegate = agent.dir.sessions()[1]["session"].take();
    agent.dir.send(&format!("terminate {}", delegate.as_str().unwrap()));
    request.reply_shell("touch third");

    // Only the parent's conversation mentions the delegation, and the parent goes on.
    agent.expect_request("subagent_type").reply_shell("touch parents");
    agent.expect_request("").reply_done();
    agent.expect_exit();

    let child = &agent.dir.sessions()[1];
    assert_eq!(child["parent"], json!(agent.session()));
    assert_eq!(child["state"], json!("stopped"));
    let made = ["first", "second", "third", "parents"].map(|file| agent.has_file(file));
    assert_eq!(made, [true, false, false, true]);
}

#[test]
#[ignore = "needs the hosts"]
fn the_doctor_and_codex_agree_on_what_is_trusted() {
    let agent = Agent::installed("codex", "");
    let mut command = agent.command(&[]);
    command.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = ChildGuard::spawn(&mut command);

    // Codex's own server lists the hooks, each with the hash under which it would be trusted.
    let hello = json!({
        "id": 1,
        "method": "initialize",
        "params": {"clientInfo": {"name": "test", "version": "1"}},
    });
    let list = json!({"id": 2, "method": "hooks/list", "params": {"cwds": [agent.dir.root]}});
    let mut input = server.child.stdin.take().unwrap();
    let output = server.child.stdout.take().unwrap();
    writeln!(input, "{hello}\n{}\n{list}", json!({"method": "initialized"})).unwrap();

    let lines = spawn_line_reader(|| output);
    let mut replies =
        std::iter::from_fn(|| lines.recv_timeout(TIMEOUT).ok()?.parse::<Value>().ok());
    let listed = replies.find(|reply| reply["id"] == 2).unwrap()["result"]["data"][0].take();
    drop(input);
    server.wait();
    assert_eq!(listed["warnings"], json!([]));
    assert_eq!(listed["errors"], json!([]));

    // The doctor calls the hook live only once every one of those hashes is trusted.
    let is_live = || agent.dir.opgate(&["hook", "doctor", "codex"]).status.success();
    let mut config = agent.dir.read("home/.codex/config.toml");
    for hook in listed["hooks"].as_array().unwrap() {
        assert!(!is_live());
        config +=
            &format!("[hooks.state.{}]\ntrusted_hash = {}\n", hook["key"], hook["currentHash"]);
        agent.dir.write("home/.codex/config.toml", &config);
    }
    assert!(is_live());

    // Other options change the hashes.
    crate::settings::assert_succeeds(&agent.dir, "hook install codex --wait 1m");
    assert!(!is_live());
}
