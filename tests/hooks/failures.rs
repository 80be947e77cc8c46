//! Whatever goes wrong before a tool blocks it, and nothing tells a model to keep working.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::hook::{At, HOSTS, Hook, Said, feed, merged};

#[test]
fn a_broken_set_up_blocks_calls_and_prompts_and_nothing_else() {
    let cases: [(&[&str], &str); 6] = [
        (&["--policy", "broken.opg"], "broken.opg:1"),
        (&["--policy", "missing.opg"], "opgate check"),
        (&["--store", "broken.opg"], "can't open the store"),
        (&["--store", "broken.opg/store.db"], "can't open the store"),
        (&["--no-such-flag"], "--no-such-flag"),
        (&["--wait", "soon"], "a duration is"),
    ];
    for (host, (options, why)) in HOSTS.into_iter().cycle().zip(cases) {
        let hook = Hook::new(host).with(options);
        hook.world.write("broken.opg", &"this is neither a policy nor a store ".repeat(9));
        hook.call("ls").blocks(why);
        hook.send(&hook.prompt()).blocks(&format!("opgate hook doctor {host}"));
        for at in [At::Start, At::After, At::Rest, At::End] {
            let said = hook.send(&hook.event(at));
            assert!(
                said.code == Some(1) && said.out.is_empty() && said.err.contains(why),
                "{said:?}"
            );
        }
    }
}

#[test]
fn input_that_is_no_event_blocks() {
    let hook = Hook::started("claude");
    let (event, deep) = (hook.event(At::Before), "[".repeat(100_000));
    let without = |key: &str| merged(event.clone(), json!({ key: null })).to_string().into_bytes();
    let twice = event.to_string().replacen('{', r#"{"tool_name":"Read","#, 1);
    let inputs = [
        (Vec::new(), "not an event"),
        (b"\xff{}".into(), "UTF-8"),
        (deep.into(), "not an event"),
        (twice.into(), "duplicate"),
        (vec![b' '; 17 << 20], "16 MiB"),
        (without("hook_event_name"), "not an event"),
        (without("session_id"), "not an event"),
        (without("tool_name"), "tool_name"),
        (without("tool_input"), "tool_input"),
        (without("cwd"), "cwd"),
        (merged(event.clone(), json!({"session_id": ""})).to_string().into(), "a session's id"),
        (Hook::new("gemini").event(At::Before).to_string().into(), "`BeforeTool` is not"),
    ];
    for (input, why) in inputs {
        Said::by(feed(&mut hook.command(), &input)).blocks(why);
    }
    let twice = event.to_string().replace(r#"{"command""#, r#"{"command":"ls","command""#);
    Said::by(feed(&mut hook.command(), twice.as_bytes())).denies("MALFORMED");
    hook.send(&merged(event, json!({"tool_input": "ls"}))).denies("MALFORMED");
    hook.send(&merged(hook.event(At::Start), json!({"hook_event_name": "PreCompact"}))).is_silent();
}

#[test]
fn a_call_that_was_blocked_by_an_error_and_ran_is_a_leak() {
    let hook = Hook::new("codex").with(&["--policy", "p.opg"]);
    hook.call("ls").blocks("p.opg");
    hook.world.write("p.opg", "use \"std/coding-agent\"");
    assert!(hook.send(&hook.event(At::After)).out.contains("ran a call that opgate refused"));
}

#[test]
fn a_hook_that_is_told_to_end_blocks_the_call_that_waits() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let hook = Hook::started("gemini");
        let waiting = hook.begin(&hook.shell(At::Before, "git push"));
        hook.world.reviewed_call();
        kill_process(Pid::from_child(&waiting), signal).unwrap();
        Said::by(waiting).blocks("a signal ended the hook");
    }
}

#[test]
#[ignore = "takes ten seconds"]
fn a_hook_that_hangs_gives_up_by_itself() {
    let hook = Hook::new("gemini").with(&["--wait", "0s"]);
    let mut silent = hook.command();
    let mut child = silent.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _open = child.stdin.take();
    Said::by(child).blocks("did not answer in time");
}
