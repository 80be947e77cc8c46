//! Tests of what ops do to a conversation's session and to its delegates, which hosts call
//! subagents. The hook runs only at events, so an op takes effect at the next event that suits it.

use serde_json::{Value, json};

use crate::hook::{Event, HOSTS, HookOutput, HookRunner, ID, TAINT_POLICY, with_fields};

/// The session of the delegate whose events [`from_delegate`] makes.
const DELEGATE_ID: &str = "talk:a1";

/// Marks an event as coming from the conversation's delegate `a1`.
fn from_delegate(event: Value) -> Value {
    with_fields(event, json!({"agent_id": "a1", "agent_type": "Explore"}))
}

#[test]
fn a_hold_parks_the_call_until_it_is_resumed_or_its_time_is_up() {
    let hook = HookRunner::started("codex");

    // A hold is not witnessed at the end of a call, but only once the next call waits.
    let hold = hook.dir.send("hold talk");
    hook.send_event(&hook.event(Event::AfterTool)).assert_silent();
    assert!(hook.op_outcomes(ID).is_empty(), "{hold}");

    let mut waiting = hook.spawn(&hook.event(Event::BeforeTool));
    hook.dir.send_and_wait("hold talk");
    assert!(waiting.try_wait().unwrap().is_none());

    hook.dir.send_and_wait("resume talk");
    HookOutput::wait_for(waiting).assert_silent();

    hook.dir.send("hold talk");
    hook.with_options(&["--wait", "50ms"]).call_shell("ls").assert_denies("SESSION_PAUSED");
}

#[test]
fn a_throttle_keeps_a_call_waiting() {
    let hook = HookRunner::started("gemini").with_options(&["--wait", "50ms"]);
    hook.dir.send("throttle talk gap=1h");

    hook.call_shell("ls").assert_silent();
    hook.call_shell("ls").assert_denies("THROTTLED");

    assert_eq!(hook.op_outcomes(ID), ["throttle applied"]);
}

#[test]
fn words_reach_the_model_once_and_labelled() {
    const STEER_MESSAGE: &str = r#"[opgate] `steer` from this session's operator: {"text":"look"}"#;

    for host in HOSTS {
        let hook = HookRunner::started(host);
        let context =
            |output: HookOutput| output.json()["hookSpecificOutput"]["additionalContext"].clone();

        // The message comes with a call that passes. Gemini takes it only after the call.
        hook.dir.send("steer talk text=look");
        if host == "gemini" {
            hook.call_shell("ls").assert_silent();
            assert!(hook.op_outcomes(ID).is_empty());
            assert_eq!(context(hook.send_event(&hook.event(Event::AfterTool))), STEER_MESSAGE);
        } else {
            assert_eq!(context(hook.call_shell("ls")), STEER_MESSAGE);
        }

        // The message comes with a refusal.
        hook.dir.send("steer talk text=look");
        hook.call_shell("cat .env").assert_denies(STEER_MESSAGE);

        // The message comes with a prompt.
        hook.dir.send("steer talk text=look");
        assert_eq!(context(hook.send_event(&hook.prompt_event())), STEER_MESSAGE);

        // The message comes at the end of a turn, and only once.
        hook.dir.send("steer talk text=look");
        assert_eq!(hook.send_event(&hook.event(Event::TurnEnd)).json()["reason"], STEER_MESSAGE);
        hook.send_event(&hook.event(Event::TurnEnd)).assert_silent();

        assert_eq!(hook.op_outcomes(ID), ["steer applied"; 4]);
    }
}

#[test]
fn long_words_are_spread_over_events_and_hold_up_no_other_op() {
    let hook = HookRunner::started("claude");
    for _ in 0..3 {
        hook.dir.send(&format!("steer talk text={}", "x".repeat(3_500)));
    }
    hook.dir.send("checkpoint talk");

    assert_eq!(hook.call_shell("ls").stdout.matches("[opgate]").count(), 2);
    assert_eq!(hook.call_shell("ls").stdout.matches("[opgate]").count(), 1);
    assert_eq!(hook.op_outcomes(ID)[0], "checkpoint applied");
}

#[test]
fn a_stop_ends_the_loop_where_it_can_and_outlasts_a_resumption() {
    for (host, op) in HOSTS.into_iter().flat_map(|host| [(host, "terminate"), (host, "drain")]) {
        let hook = HookRunner::started(host);
        hook.dir.send(&format!("{op} talk"));

        // Codex has no way for a hook to end its loop at a call.
        let answer = hook.call_shell("ls").assert_denies("stop now");
        if host == "codex" {
            assert_eq!(answer.as_object().unwrap().len(), 1);
            assert!(hook.op_outcomes(ID).is_empty(), "its loop goes on");
        } else {
            assert_eq!(answer["continue"], false);
        }

        hook.send_event(&hook.event(Event::TurnEnd)).assert_silent();
        assert_eq!(hook.op_outcomes(ID), [format!("{op} applied")]);
        assert_eq!(hook.dir.session_state(ID), "stopped");

        // The host exits, and the user resumes the conversation.
        hook.send_event(&hook.event(Event::SessionEnd)).assert_silent();
        hook.send_event(&with_fields(hook.event(Event::SessionStart), json!({"source": "resume"})))
            .assert_silent();
        assert_eq!(
            hook.send_event(&hook.prompt_event()).json()["reason"],
            "opgate: session talk was stopped"
        );
        hook.call_shell("ls").assert_denies("SESSION_STOPPED");
    }
}

#[test]
fn the_call_that_spends_the_budget_is_the_last() {
    let hook = HookRunner::started("claude");
    hook.dir.send("set-budget talk calls=1");

    hook.call_shell("ls").assert_silent();
    let answer = hook.send_event(&hook.event(Event::AfterTool)).json();
    assert_eq!(
        answer,
        json!({"continue": false, "stopReason": "opgate: session talk was stopped (OUT_OF_CALLS)"})
    );

    // A hook can't count tokens, so a budget of them is refused.
    let tokens =
        HookRunner::started("claude").dir.opgate_json(&["send", "set-budget", ID, "tokens=9"]);
    assert_eq!(tokens[0]["reason"], "UNMEASURED");
}

#[test]
fn a_resumed_conversation_keeps_its_constraints_and_its_policy() {
    let hook = HookRunner::new("claude").with_options(&["--policy", "p.opg"]);
    hook.dir.write("p.opg", "use \"std/coding-agent\"");
    hook.send_event(&hook.event(Event::SessionStart)).assert_silent();
    hook.dir.send(&format!("add-constraint talk deny_path={}", "**/ran"));
    hook.send_event(&hook.event(Event::SessionEnd)).assert_silent();

    // The session keeps the policy with which it began, whatever becomes of the file.
    hook.dir.write("p.opg", "broken");
    hook.send_event(&with_fields(hook.event(Event::SessionStart), json!({"source": "resume"})))
        .assert_silent();

    hook.call_shell("touch ran").assert_denies("DENIED_PATH");
    hook.call_shell("touch other").assert_silent();
}

#[test]
fn a_conversation_whose_host_has_exited_is_listed_only_on_request() {
    let hook = HookRunner::started("claude");
    let listed = |words: &[&str]| String::from_utf8(hook.dir.opgate(words).stdout).unwrap();

    hook.send_event(&hook.event(Event::SessionEnd)).assert_silent();
    let short = "no live sessions\n--all adds 1 conversation whose host has exited\n";
    assert_eq!(listed(&["ps"]), short);
    assert!(listed(&["ps", "--all"]).contains(ID));

    // A new event shows that the host is back.
    hook.call_shell("ls").assert_silent();
    assert!(listed(&["ps"]).contains(ID));
}

#[test]
fn a_delegate_is_a_child_that_later_ops_on_its_parent_bind() {
    let hook = HookRunner::started("claude").with_options(&["--wait", "50ms"]);
    let call =
        |command| hook.send_event(&from_delegate(hook.shell_event(Event::BeforeTool, command)));

    call("ls").assert_silent();
    let sessions = hook.dir.sessions();
    assert_eq!(sessions[1]["session"], json!(DELEGATE_ID));
    assert_eq!(sessions[1]["parent"], json!(ID));
    assert_eq!(sessions[0]["used"]["calls"], 1);

    // The parent's constraint binds the delegate, but the parent's message is not given to it.
    hook.dir.send("add-constraint talk deny_path=**/ran");
    hook.dir.send("steer talk text=parent");
    call("touch ran").assert_denies("DENIED_PATH");
    call("touch other").assert_silent();

    hook.dir.send("set-autonomy talk level=ask");
    call("touch other").assert_asks();

    hook.dir.send("hold talk");
    call("ls").assert_denies("SESSION_PAUSED");

    hook.dir.send("terminate talk");
    assert_eq!(call("ls").assert_denies("stop now")["continue"], false);
    hook.send_event(&hook.event(Event::SessionEnd)).assert_silent();
    assert_eq!([hook.dir.session_state(ID), hook.dir.session_state(DELEGATE_ID)], ["stopped"; 2]);
}

#[test]
fn a_delegate_that_returned_can_be_woken_and_one_that_was_stopped_cannot() {
    for is_stopped in [false, true] {
        let hook = HookRunner::started("claude");
        let delegate_event = |name| {
            let fields = json!({"hook_event_name": name});
            from_delegate(with_fields(hook.event(Event::SessionStart), fields))
        };

        hook.send_event(&delegate_event("SubagentStart")).assert_silent();
        if is_stopped {
            hook.dir.send("terminate talk:a1");
        }
        hook.send_event(&delegate_event("SubagentStop")).assert_silent();
        assert_eq!(hook.dir.session_state(DELEGATE_ID), "stopped");

        let output = hook.send_event(&from_delegate(hook.event(Event::BeforeTool)));
        if is_stopped {
            output.assert_denies("SESSION_STOPPED");
        } else {
            output.assert_silent();
        }

        // The parent goes on in either case.
        hook.call_shell("ls").assert_silent();
    }
}

#[test]
fn a_delegate_is_bound_by_its_parents_throttle_and_by_what_its_parent_has_done() {
    let hook = HookRunner::new("claude").with_options(&["--policy", "p.opg", "--wait", "50ms"]);
    hook.dir.write("p.opg", TAINT_POLICY);
    let call =
        |command| hook.send_event(&from_delegate(hook.shell_event(Event::BeforeTool, command)));

    call("touch a").assert_silent();
    hook.call_shell("pwd").assert_silent();
    call("touch a").assert_denies("rule careful");

    hook.dir.send("throttle talk gap=1h");
    call("ls").assert_denies("THROTTLED");
}

#[test]
fn a_call_that_waited_in_the_parents_inbox_is_judged_again_in_the_delegate() {
    let hook = HookRunner::started("codex");
    let event = from_delegate(hook.shell_event(Event::BeforeTool, "touch ran"));
    hook.send_event(&event).assert_silent();
    hook.dir.send("set-autonomy talk level=ask");
    let waiting = hook.spawn(&event);
    let call = hook.dir.wait_for_inbox_call();

    hook.dir.send("add-constraint talk:a1 deny_path=**/ran");
    hook.dir.send(&format!("approve talk call={call}"));

    HookOutput::wait_for(waiting).assert_denies("DENIED_PATH");
}

#[test]
fn a_delegate_that_never_returned_ends_when_the_host_leaves() {
    let hook = HookRunner::started("claude");
    hook.send_event(&from_delegate(hook.event(Event::BeforeTool))).assert_silent();

    hook.send_event(&hook.event(Event::SessionEnd)).assert_silent();

    assert_eq!(
        [hook.dir.session_state(ID), hook.dir.session_state(DELEGATE_ID)],
        ["running", "stopped"]
    );
}

#[test]
fn words_are_not_lost_behind_a_long_refusal_or_with_a_call_that_will_not_run() {
    let hook = HookRunner::started("codex");
    hook.dir.send("steer talk text=look");

    // Codex will not run this call, so the message must be kept for a later one.
    hook.send_event(&with_fields(hook.event(Event::BeforeTool), json!({"review_only": true})))
        .assert_silent();

    let output = hook.call_shell(&format!("cat {}/.env", "x".repeat(20_000)));
    output.assert_denies("[opgate] `steer`");
    assert!(output.stdout.len() < 2_000);
}
