//! Tests of how the hook expresses each verdict (pass, fail or review) to each host, and of the
//! paths and arguments on which it reaches that verdict.
//!
//! Under the default policy, `ls` passes, `cat .env` fails, and `git push` needs a review.

use serde_json::{Value, json};

use crate::hook::{
    Event, HOSTS, HookOutput, HookRunner, ID, recording, spawn_with_input, with_fields,
};

#[test]
fn a_recorded_conversation_passes_in_silence_and_is_on_record() {
    for host in HOSTS {
        let hook = HookRunner::new(host);

        for line in recording(host).lines() {
            // A byte order mark and a Windows line ending must make no difference.
            let input = format!("\u{feff}{line}\r\n");
            let child = spawn_with_input(&mut hook.command(), input.as_bytes());
            HookOutput::wait_for(child).assert_silent();
        }

        let first: Value = serde_json::from_str(recording(host).lines().next().unwrap()).unwrap();
        let [session] = &hook.dir.sessions()[..] else { panic!("{host}") };
        assert_eq!(session["session"], first["session_id"]);
        assert_eq!(session["vars"]["workspace"], "/home/dev/project");

        let log = hook.dir.opgate_json(&["log"]);
        let events = Vec::from_iter(log.iter().map(|record| record["event"].clone()));
        assert_eq!(events, ["created", "attached", "call", "note"]);
    }
}

#[test]
fn a_refusal_has_only_the_keys_that_its_host_knows() {
    for host in HOSTS {
        let hook = HookRunner::new(host);
        let why = format!(
            "opgate refused this call (SECRET_PATH, rule no-secrets): the path holds credentials [read {}]",
            hook.dir.path("project/.env")
        );
        let expected = match host {
            "gemini" => json!({"decision": "deny", "reason": why}),
            _ => json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": why,
            }}),
        };

        assert_eq!(hook.call_shell("cat .env").json(), expected);
    }
}

#[test]
fn a_review_is_asked_only_where_the_host_can_ask() {
    let claude = HookRunner::started("claude").with_options(&["--wait", "0s"]);
    claude.call_shell("git push").assert_asks();

    // In this mode Claude Code asks nobody, so the call needs an approval from the inbox.
    let push = claude.shell_event(Event::BeforeTool, "git push");
    let unattended = with_fields(push, json!({"permission_mode": "dontAsk"}));
    claude.send_event(&unattended).assert_denies("none came in time");

    // The other hosts always use the inbox. A call that gets no answer is withdrawn from it.
    for host in HOSTS {
        let hook = HookRunner::started(host).with_options(match host {
            "claude" => &["--wait", "100ms", "--review", "inbox"],
            _ => &["--wait", "100ms"],
        });

        hook.call_shell("ls; git push").assert_denies("[run git push]. It needs an approval");
        assert!(hook.dir.inbox().is_empty());
    }
}

#[test]
fn the_inbox_approves_denies_and_edits() {
    for host in HOSTS {
        let hook = HookRunner::started(host).with_options(&["--review", "inbox"]);
        // Makes a call that needs a review, and answers it with `op` and `more` arguments.
        let answer = |op: &str, more: &str| {
            let waiting = hook.spawn(&hook.shell_event(Event::BeforeTool, "git push"));
            let words = format!("{op} {ID} call={} {more}", hook.dir.wait_for_inbox_call());
            hook.dir.send(words.trim());
            HookOutput::wait_for(waiting)
        };

        answer("approve", "").assert_silent();
        answer("deny", "note=later").assert_denies("later");

        let edited = match host {
            "claude" => json!({"hookEventName": "PreToolUse", "updatedInput": {"command": "ls"}}),
            "codex" => json!({
                "hookEventName": "PreToolUse",
                "permissionDecision": "allow",
                "updatedInput": {"command": "ls"},
            }),
            _ => json!({"hookEventName": "BeforeTool", "tool_input": {"command": "ls"}}),
        };
        assert_eq!(
            answer("approve", r#"args={"command":"ls"}"#).json(),
            json!({"hookSpecificOutput": edited})
        );

        // The approver's arguments are judged too.
        answer("approve", r#"args={"command":"sudo"}"#).assert_denies("PRIVILEGE");
    }
}

#[test]
fn an_edit_is_judged_with_the_arguments_that_gemini_keeps() {
    let hook = HookRunner::started("gemini");
    let input = json!({"command": "git push", "dir_path": hook.dir.path("home")});
    let waiting =
        hook.spawn(&with_fields(hook.event(Event::BeforeTool), json!({"tool_input": input})));
    let call = format!("call={}", hook.dir.wait_for_inbox_call());

    // Gemini merges an edit into the call, so the new command would run in the home folder.
    hook.dir.opgate(&["send", "approve", ID, &call, r#"args={"command":"cat .bash_history"}"#]);

    HookOutput::wait_for(waiting).assert_denies("SECRET_PATH");
}

#[test]
fn links_are_followed_as_they_are_when_the_call_is_released() {
    let hook = HookRunner::started("codex");
    let link =
        |target: &str, name| std::os::unix::fs::symlink(target, hook.dir.path(name)).unwrap();

    // The link is the file that is read.
    link(".env", "project/notes");
    hook.call_shell("cat notes").assert_denies("SECRET_PATH");

    // The link is the working folder.
    link(&hook.dir.path("home/.ssh"), "project/keys");
    hook.dir.write("home/.ssh/id", "");
    let inside = json!({"cwd": hook.dir.path("project/keys")});
    hook.send_event(&with_fields(hook.shell_event(Event::BeforeTool, "cat id"), inside))
        .assert_denies("SECRET_PATH");

    // The link appears while the call waits for its approval.
    let waiting = hook.spawn(&hook.shell_event(Event::BeforeTool, "git push; cat later"));
    let call = hook.dir.wait_for_inbox_call();
    link(".env", "project/later");
    hook.dir.send(&format!("approve {ID} call={call}"));
    HookOutput::wait_for(waiting).assert_denies("SECRET_PATH");
}

#[test]
fn the_workspace_is_where_the_conversation_began() {
    let hook = HookRunner::started("codex").with_options(&["--wait", "0s"]);
    let elsewhere = json!({"cwd": hook.dir.path("")});

    hook.send_event(&with_fields(hook.shell_event(Event::BeforeTool, "touch x"), elsewhere))
        .assert_denies("UNLISTED");
}

#[test]
fn a_refused_call_that_ran_is_a_leak() {
    for host in HOSTS {
        let hook = HookRunner::started(host);
        let leaks = || {
            let log = hook.dir.opgate_json(&["log"]);
            log.iter().filter(|record| record["name"] == "leak").count()
        };
        hook.call_shell("cat .env").assert_denies("SECRET_PATH");

        // The host reports that another call ran, and then that the refused one did.
        let other =
            with_fields(hook.shell_event(Event::AfterTool, "ls"), json!({"tool_use_id": "other"}));
        hook.send_event(&other).assert_silent();
        let warning = hook.send_event(&hook.shell_event(Event::AfterTool, "cat .env")).json();
        assert!(
            warning["systemMessage"].as_str().unwrap().contains("ran a call that opgate refused")
        );
        assert_eq!(leaks(), 1);

        // A call that is refused once, and passes when it is made again, is no leak.
        hook.dir.send(&format!("isolate {ID}"));
        hook.call_shell("ls").assert_denies("ISOLATED");
        hook.dir.send(&format!("rejoin {ID}"));
        hook.call_shell("ls").assert_silent();
        hook.send_event(&hook.shell_event(Event::AfterTool, "ls")).assert_silent();
        assert_eq!(leaks(), 1);
    }
}

#[test]
fn parallel_first_calls_share_one_session() {
    let hook = HookRunner::new("claude");

    let calls = Vec::from_iter((0..8).map(|_| hook.spawn(&hook.event(Event::BeforeTool))));
    for call in calls {
        HookOutput::wait_for(call).assert_silent();
    }

    assert_eq!(hook.dir.sessions()[0]["used"]["calls"], 8);
}
