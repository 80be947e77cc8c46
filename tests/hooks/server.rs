//! A test of the hook when it reaches its sessions through `opgate serve`, with an agent's token.

use std::process::Stdio;

use serde_json::json;

use crate::hook::{Event, HookOutput, HookRunner, ID, spawn_with_input, with_fields};
use crate::settings::assert_succeeds;
use crate::world::{ChildGuard, OPGATE, wait_for_server_url};

#[test]
fn an_agents_token_is_enough_and_a_server_that_has_gone_blocks() {
    let hook = HookRunner::new("claude");
    let dir = &hook.dir;
    dir.write(
        "p.opg",
        "use \"std/coding-agent\"\nrule ours: fail UNLISTED on run when program == \"pwd\"",
    );
    let token = dir.opgate(&["token", "make", "laptop", "--role", "agent", "--policy", "p.opg"]);
    dir.write("token", str::from_utf8(&token.stdout).unwrap());

    let mut serve = dir.command(OPGATE);
    serve.args(["serve", "--listen", "127.0.0.1:0", "--policy", "p.opg"]);
    let mut server = ChildGuard::spawn(serve.stdout(Stdio::piped()).stderr(Stdio::null()));
    let url = wait_for_server_url(&mut server);

    assert_succeeds(
        dir,
        &format!("hook install claude --server {url} --token-file token --review inbox"),
    );
    assert_succeeds(dir, "hook doctor");

    // The hook runs with the arguments that were installed in the settings.
    let settings: serde_json::Value = dir.read(".claude/settings.json").parse().unwrap();
    let args = settings["hooks"]["PreToolUse"][0]["hooks"][0]["args"].as_array().unwrap();
    let spawn_hook = |event: serde_json::Value| {
        let mut command = dir.command(OPGATE);
        command.args(args.iter().filter_map(|arg| arg.as_str())).current_dir(dir.path("project"));
        spawn_with_input(&mut command, event.to_string().as_bytes())
    };
    let send_event = |event| HookOutput::wait_for(spawn_hook(event));
    let call = |command| send_event(hook.shell_event(Event::BeforeTool, command));

    call("ls").assert_silent();
    call("pwd").assert_denies("rule ours");
    let after_refusal = send_event(hook.event(Event::AfterTool));
    assert!(after_refusal.stdout.contains("ran a call that opgate refused"));

    let waiting = spawn_hook(hook.shell_event(Event::BeforeTool, "git push"));
    dir.send(&format!("approve {ID} call={}", dir.wait_for_inbox_call()));
    HookOutput::wait_for(waiting).assert_silent();

    dir.send("steer talk text=look");
    assert!(call("ls").stdout.contains("[opgate] `steer`"));

    // A call with an `agent_id` comes from a delegate, which gets a session of its own.
    send_event(with_fields(hook.event(Event::BeforeTool), json!({"agent_id": "a1"})))
        .assert_silent();

    dir.send("terminate talk");
    assert_eq!(call("ls").assert_denies("stop now")["continue"], false);
    send_event(hook.event(Event::SessionEnd)).assert_silent();
    assert_eq!([dir.session_state(ID), dir.session_state("talk:a1")], ["stopped"; 2]);

    drop(server);
    call("ls").assert_blocks(&url);
    assert_eq!(dir.opgate(&["hook", "doctor"]).status.code(), Some(1));
}
