//! Tests of the hook when something goes wrong. A failure before a call or a prompt must block it,
//! with exit code 2. A failure at any other event must give exit code 1, because there a host may
//! take code 2 as an order to keep the model working.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::hook::{Event, HOSTS, HookOutput, HookRunner, spawn_with_input, with_fields};

#[test]
fn a_broken_set_up_blocks_calls_and_prompts_and_nothing_else() {
    // Each case is the hook's options, and a part of the error that they must cause.
    let cases: [(&[&str], &str); 6] = [
        (&["--policy", "broken.opg"], "broken.opg:1"),
        (&["--policy", "missing.opg"], "opgate check"),
        (&["--store", "broken.opg"], "can't open the store"),
        (&["--store", "broken.opg/store.db"], "can't open the store"),
        (&["--no-such-flag"], "--no-such-flag"),
        (&["--wait", "soon"], "a duration is"),
    ];

    for (host, (options, why)) in HOSTS.into_iter().cycle().zip(cases) {
        let hook = HookRunner::new(host).with_options(options);
        hook.dir.write("broken.opg", &"this is neither a policy nor a store ".repeat(9));

        hook.call_shell("ls").assert_blocks(why);
        hook.send_event(&hook.prompt_event()).assert_blocks(&format!("opgate hook doctor {host}"));

        for event in [Event::SessionStart, Event::AfterTool, Event::TurnEnd, Event::SessionEnd] {
            let said = hook.send_event(&hook.event(event));
            assert!(
                said.code == Some(1) && said.stdout.is_empty() && said.stderr.contains(why),
                "{said:?}"
            );
        }
    }
}

#[test]
fn input_that_is_no_event_blocks() {
    let hook = HookRunner::started("claude");
    let event = hook.event(Event::BeforeTool);
    let too_deep = "[".repeat(100_000);
    let without =
        |key: &str| with_fields(event.clone(), json!({ key: null })).to_string().into_bytes();
    let duplicate_key = event.to_string().replacen('{', r#"{"tool_name":"Read","#, 1);
    let inputs = [
        (Vec::new(), "not an event"),
        (b"\xff{}".into(), "UTF-8"),
        (too_deep.into(), "not an event"),
        (duplicate_key.into(), "duplicate"),
        (vec![b' '; 17 << 20], "16 MiB"),
        (without("hook_event_name"), "not an event"),
        (without("session_id"), "not an event"),
        (without("tool_name"), "tool_name"),
        (without("tool_input"), "tool_input"),
        (without("cwd"), "cwd"),
        (
            with_fields(event.clone(), json!({"session_id": ""})).to_string().into(),
            "a session's id",
        ),
        (
            HookRunner::new("gemini").event(Event::BeforeTool).to_string().into(),
            "`BeforeTool` is not",
        ),
    ];

    for (input, why) in inputs {
        HookOutput::wait_for(spawn_with_input(&mut hook.command(), &input)).assert_blocks(why);
    }

    // If only the tool's arguments are malformed, the event is valid and the call is refused.
    let duplicate_arg = event.to_string().replace(r#"{"command""#, r#"{"command":"ls","command""#);
    let child = spawn_with_input(&mut hook.command(), duplicate_arg.as_bytes());
    HookOutput::wait_for(child).assert_denies("MALFORMED");
    hook.send_event(&with_fields(event, json!({"tool_input": "ls"}))).assert_denies("MALFORMED");

    // An event of this host for which the hook has no use is ignored.
    let unused =
        with_fields(hook.event(Event::SessionStart), json!({"hook_event_name": "PreCompact"}));
    hook.send_event(&unused).assert_silent();
}

#[test]
fn a_call_that_was_blocked_by_an_error_and_ran_is_a_leak() {
    let hook = HookRunner::new("codex").with_options(&["--policy", "p.opg"]);
    hook.call_shell("ls").assert_blocks("p.opg");

    hook.dir.write("p.opg", "use \"std/coding-agent\"");
    let output = hook.send_event(&hook.event(Event::AfterTool));

    assert!(output.stdout.contains("ran a call that opgate refused"));
}

#[test]
fn a_hook_that_is_told_to_end_blocks_the_call_that_waits() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let hook = HookRunner::started("gemini");
        let waiting = hook.spawn(&hook.shell_event(Event::BeforeTool, "git push"));
        hook.dir.wait_for_inbox_call();

        kill_process(Pid::from_child(&waiting), signal).unwrap();

        HookOutput::wait_for(waiting).assert_blocks("a signal ended the hook");
    }
}

#[test]
#[ignore = "takes ten seconds"]
fn a_hook_that_hangs_gives_up_by_itself() {
    let hook = HookRunner::new("gemini").with_options(&["--wait", "0s"]);
    let mut command = hook.command();

    // The hook's input stays open and empty, so its read never ends.
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _open_stdin = child.stdin.take();

    HookOutput::wait_for(child).assert_blocks("did not answer in time");
}
