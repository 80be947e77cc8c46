//! What each verdict becomes in each host's terms.

use serde_json::{Value, json};

use crate::hook::{At, HOSTS, Hook, ID, Said, feed, merged, recording};

#[test]
fn a_recorded_conversation_passes_in_silence_and_is_on_record() {
    for host in HOSTS {
        let hook = Hook::new(host);
        for line in recording(host).lines() {
            Said::by(feed(&mut hook.command(), format!("\u{feff}{line}\r\n").as_bytes()))
                .is_silent();
        }
        let first: Value = serde_json::from_str(recording(host).lines().next().unwrap()).unwrap();
        let [session] = &hook.world.sessions()[..] else { panic!("{host}") };
        assert_eq!(session["session"], first["session_id"]);
        assert_eq!(session["vars"]["workspace"], "/home/dev/project");
        let events = Vec::from_iter(hook.world.json(&["log"]).iter().map(|it| it["event"].clone()));
        assert_eq!(events, ["created", "attached", "call", "note"]);
    }
}

#[test]
fn a_refusal_has_only_the_keys_that_its_host_knows() {
    for host in HOSTS {
        let hook = Hook::new(host);
        let why = format!(
            "opgate refused this call (SECRET_PATH, rule no-secrets): the path holds credentials [read {}]",
            hook.world.path("project/.env")
        );
        let expected = match host {
            "gemini" => json!({"decision": "deny", "reason": why}),
            _ => json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": why,
            }}),
        };
        assert_eq!(hook.call("cat .env").json(), expected);
    }
}

#[test]
fn a_review_is_asked_only_where_the_host_can_ask() {
    let claude = Hook::started("claude").with(&["--wait", "0s"]);
    claude.call("git push").asks();
    let unattended =
        merged(claude.shell(At::Before, "git push"), json!({"permission_mode": "dontAsk"}));
    claude.send(&unattended).denies("none came in time");
    for host in HOSTS {
        let hook = Hook::started(host).with(match host {
            "claude" => &["--wait", "100ms", "--review", "inbox"],
            _ => &["--wait", "100ms"],
        });
        hook.call("ls; git push").denies("[run git push]. It needs an approval");
        assert!(hook.world.inbox().is_empty());
    }
}

#[test]
fn the_inbox_approves_denies_and_edits() {
    for host in HOSTS {
        let hook = Hook::started(host).with(&["--review", "inbox"]);
        let answer = |op: &str, more: &str| {
            let waiting = hook.begin(&hook.shell(At::Before, "git push"));
            hook.world.send(format!("{op} {ID} call={} {more}", hook.world.reviewed_call()).trim());
            Said::by(waiting)
        };
        answer("approve", "").is_silent();
        answer("deny", "note=later").denies("later");
        let edited = match host {
            "claude" => json!({"hookEventName": "PreToolUse", "updatedInput": {"command": "ls"}}),
            "codex" => json!({
                "hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": {"command": "ls"},
            }),
            _ => json!({"hookEventName": "BeforeTool", "tool_input": {"command": "ls"}}),
        };
        assert_eq!(
            answer("approve", r#"args={"command":"ls"}"#).json(),
            json!({"hookSpecificOutput": edited})
        );
        answer("approve", r#"args={"command":"sudo"}"#).denies("PRIVILEGE");
    }
}

#[test]
fn an_edit_is_judged_with_the_arguments_that_gemini_keeps() {
    let hook = Hook::started("gemini");
    let input = json!({"command": "git push", "dir_path": hook.world.path("home")});
    let waiting = hook.begin(&merged(hook.event(At::Before), json!({"tool_input": input})));
    let call = format!("call={}", hook.world.reviewed_call());
    hook.world.opgate(&["send", "approve", ID, &call, r#"args={"command":"cat .bash_history"}"#]);
    Said::by(waiting).denies("SECRET_PATH");
}

#[test]
fn links_are_followed_as_they_are_when_the_call_is_released() {
    let hook = Hook::started("codex");
    let link =
        |target: &str, name| std::os::unix::fs::symlink(target, hook.world.path(name)).unwrap();
    link(".env", "project/notes");
    hook.call("cat notes").denies("SECRET_PATH");
    link(&hook.world.path("home/.ssh"), "project/keys");
    hook.world.write("home/.ssh/id", "");
    let inside = json!({"cwd": hook.world.path("project/keys")});
    hook.send(&merged(hook.shell(At::Before, "cat id"), inside)).denies("SECRET_PATH");
    let waiting = hook.begin(&hook.shell(At::Before, "git push; cat later"));
    let call = hook.world.reviewed_call();
    link(".env", "project/later");
    hook.world.send(&format!("approve {ID} call={call}"));
    Said::by(waiting).denies("SECRET_PATH");
}

#[test]
fn the_workspace_is_where_the_conversation_began() {
    let hook = Hook::started("codex").with(&["--wait", "0s"]);
    let elsewhere = json!({"cwd": hook.world.path("")});
    hook.send(&merged(hook.shell(At::Before, "touch x"), elsewhere)).denies("UNLISTED");
}

#[test]
fn a_refused_call_that_ran_is_a_leak() {
    for host in HOSTS {
        let hook = Hook::started(host);
        let leaks =
            || hook.world.json(&["log"]).into_iter().filter(|it| it["name"] == "leak").count();
        hook.call("cat .env").denies("SECRET_PATH");
        let other = merged(hook.shell(At::After, "ls"), json!({"tool_use_id": "other"}));
        hook.send(&other).is_silent();
        let warning = hook.send(&hook.shell(At::After, "cat .env")).json();
        assert!(
            warning["systemMessage"].as_str().unwrap().contains("ran a call that opgate refused")
        );
        assert_eq!(leaks(), 1);
        // The same call, refused and then let through, is none.
        hook.world.send(&format!("isolate {ID}"));
        hook.call("ls").denies("ISOLATED");
        hook.world.send(&format!("rejoin {ID}"));
        hook.call("ls").is_silent();
        hook.send(&hook.shell(At::After, "ls")).is_silent();
        assert_eq!(leaks(), 1);
    }
}

#[test]
fn parallel_first_calls_share_one_session() {
    let hook = Hook::new("claude");
    let calls = Vec::from_iter((0..8).map(|_| hook.begin(&hook.event(At::Before))));
    calls.into_iter().for_each(|call| Said::by(call).is_silent());
    assert_eq!(hook.world.sessions()[0]["used"]["calls"], 8);
}
