//! The hook behind `opgate serve`, with an agent's token.

use std::process::Stdio;

use serde_json::json;

use crate::hook::{At, Hook, ID, Said, feed, merged};
use crate::settings::succeeds;
use crate::world::{OPGATE, PATIENCE, Running, lines};

#[test]
fn an_agents_token_is_enough_and_a_server_that_has_gone_blocks() {
    let hook = Hook::new("claude");
    let world = &hook.world;
    world.write(
        "p.opg",
        "use \"std/coding-agent\"\nrule ours: fail UNLISTED on run when program == \"pwd\"",
    );
    let token = world.opgate(&["token", "make", "laptop", "--role", "agent", "--policy", "p.opg"]);
    world.write("token", str::from_utf8(&token.stdout).unwrap());
    let mut serve = world.command(OPGATE);
    serve.args(["serve", "--listen", "127.0.0.1:0", "--policy", "p.opg"]);
    let mut server = Running::start(serve.stdout(Stdio::piped()).stderr(Stdio::null()));
    let output = server.0.stdout.take().unwrap();
    let greeting = lines(|| output).recv_timeout(PATIENCE).unwrap();
    let url = greeting.split_whitespace().last().unwrap();
    succeeds(
        world,
        &format!("hook install claude --server {url} --token-file token --review inbox"),
    );
    succeeds(world, "hook doctor");
    let settings: serde_json::Value = world.read(".claude/settings.json").parse().unwrap();
    let args = settings["hooks"]["PreToolUse"][0]["hooks"][0]["args"].as_array().unwrap();
    let begin = |event: serde_json::Value| {
        let mut command = world.command(OPGATE);
        command.args(args.iter().filter_map(|it| it.as_str())).current_dir(world.path("project"));
        feed(&mut command, event.to_string().as_bytes())
    };
    let call = |command| Said::by(begin(hook.shell(At::Before, command)));

    call("ls").is_silent();
    call("pwd").denies("rule ours");
    assert!(Said::by(begin(hook.event(At::After))).out.contains("ran a call that opgate refused"));
    let waiting = begin(hook.shell(At::Before, "git push"));
    world.send(&format!("approve {ID} call={}", world.reviewed_call()));
    Said::by(waiting).is_silent();
    world.send("steer talk text=look");
    assert!(call("ls").out.contains("[opgate] `steer`"));
    Said::by(begin(merged(hook.event(At::Before), json!({"agent_id": "a1"})))).is_silent();
    world.send("terminate talk");
    assert_eq!(call("ls").denies("stop now")["continue"], false);
    Said::by(begin(hook.event(At::End))).is_silent();
    assert_eq!([world.state(ID), world.state("talk:a1")], ["stopped"; 2]);

    drop(server);
    call("ls").blocks(url);
    assert_eq!(world.opgate(&["hook", "doctor"]).status.code(), Some(1));
}
