//! What ops do to a host's session, and to its delegates.

use serde_json::{Value, json};

use crate::hook::{At, HOSTS, Hook, ID, Said, TAINTS, merged};

const CHILD: &str = "talk:a1";

#[test]
fn a_hold_parks_the_call_until_it_is_resumed_or_its_time_is_up() {
    let hook = Hook::started("codex");
    let hold = hook.world.send("hold talk");
    hook.send(&hook.event(At::After)).is_silent();
    assert!(hook.fates(ID).is_empty(), "{hold}");
    let mut waiting = hook.begin(&hook.event(At::Before));
    hook.world.apply("hold talk");
    assert!(waiting.try_wait().unwrap().is_none());
    hook.world.apply("resume talk");
    Said::by(waiting).is_silent();
    hook.world.send("hold talk");
    hook.with(&["--wait", "50ms"]).call("ls").denies("SESSION_PAUSED");
}

#[test]
fn a_throttle_keeps_a_call_waiting() {
    let hook = Hook::started("gemini").with(&["--wait", "50ms"]);
    hook.world.send("throttle talk gap=1h");
    hook.call("ls").is_silent();
    hook.call("ls").denies("THROTTLED");
    assert_eq!(hook.fates(ID), ["throttle applied"]);
}

#[test]
fn words_reach_the_model_once_and_labelled() {
    const WORDS: &str = r#"[opgate] `steer` from this session's operator: {"text":"look"}"#;
    for host in HOSTS {
        let hook = Hook::started(host);
        let context = |said: Said| said.json()["hookSpecificOutput"]["additionalContext"].clone();
        hook.world.send("steer talk text=look");
        if host == "gemini" {
            hook.call("ls").is_silent();
            assert!(hook.fates(ID).is_empty());
            assert_eq!(context(hook.send(&hook.event(At::After))), WORDS);
        } else {
            assert_eq!(context(hook.call("ls")), WORDS);
        }
        hook.world.send("steer talk text=look");
        hook.call("cat .env").denies(WORDS);
        hook.world.send("steer talk text=look");
        assert_eq!(context(hook.send(&hook.prompt())), WORDS);
        hook.world.send("steer talk text=look");
        assert_eq!(hook.send(&hook.event(At::Rest)).json()["reason"], WORDS);
        hook.send(&hook.event(At::Rest)).is_silent();
        assert_eq!(hook.fates(ID), ["steer applied"; 4]);
    }
}

#[test]
fn long_words_are_spread_over_events_and_hold_up_no_other_op() {
    let hook = Hook::started("claude");
    for _ in 0..3 {
        hook.world.send(&format!("steer talk text={}", "x".repeat(3_500)));
    }
    hook.world.send("checkpoint talk");
    assert_eq!(hook.call("ls").out.matches("[opgate]").count(), 2);
    assert_eq!(hook.call("ls").out.matches("[opgate]").count(), 1);
    assert_eq!(hook.fates(ID)[0], "checkpoint applied");
}

#[test]
fn a_stop_ends_the_loop_where_it_can_and_outlasts_a_resumption() {
    for (host, op) in HOSTS.into_iter().flat_map(|host| [(host, "terminate"), (host, "drain")]) {
        let hook = Hook::started(host);
        hook.world.send(&format!("{op} talk"));
        let answer = hook.call("ls").denies("stop now");
        if host == "codex" {
            assert_eq!(answer.as_object().unwrap().len(), 1);
            assert!(hook.fates(ID).is_empty(), "its loop goes on");
        } else {
            assert_eq!(answer["continue"], false);
        }
        hook.send(&hook.event(At::Rest)).is_silent();
        assert_eq!(
            (hook.fates(ID), hook.world.state(ID)),
            (vec![format!("{op} applied")], "stopped".into())
        );
        hook.send(&hook.event(At::End)).is_silent();
        hook.send(&merged(hook.event(At::Start), json!({"source": "resume"}))).is_silent();
        assert_eq!(hook.send(&hook.prompt()).json()["reason"], "opgate: session talk was stopped");
        hook.call("ls").denies("SESSION_STOPPED");
    }
}

#[test]
fn the_call_that_spends_the_budget_is_the_last() {
    let hook = Hook::started("claude");
    hook.world.send("set-budget talk calls=1");
    hook.call("ls").is_silent();
    let answer = hook.send(&hook.event(At::After)).json();
    assert_eq!(
        answer,
        json!({"continue": false, "stopReason": "opgate: session talk was stopped (OUT_OF_CALLS)"})
    );
    let tokens = Hook::started("claude").world.json(&["send", "set-budget", ID, "tokens=9"]);
    assert_eq!(tokens[0]["reason"], "UNMEASURED");
}

#[test]
fn a_resumed_conversation_keeps_its_constraints_and_its_policy() {
    let hook = Hook::new("claude").with(&["--policy", "p.opg"]);
    hook.world.write("p.opg", "use \"std/coding-agent\"");
    hook.send(&hook.event(At::Start)).is_silent();
    hook.world.send(&format!("add-constraint talk deny_path={}", "**/ran"));
    hook.send(&hook.event(At::End)).is_silent();
    hook.world.write("p.opg", "broken");
    hook.send(&merged(hook.event(At::Start), json!({"source": "resume"}))).is_silent();
    hook.call("touch ran").denies("DENIED_PATH");
    hook.call("touch other").is_silent();
}

#[test]
fn a_conversation_whose_host_has_exited_is_listed_only_on_request() {
    let hook = Hook::started("claude");
    let listed = |words: &[&str]| String::from_utf8(hook.world.opgate(words).stdout).unwrap();
    hook.send(&hook.event(At::End)).is_silent();
    let short = "no live sessions\n--all adds 1 conversation whose host has exited\n";
    assert_eq!(listed(&["ps"]), short);
    assert!(listed(&["ps", "--all"]).contains(ID));
    hook.call("ls").is_silent();
    assert!(listed(&["ps"]).contains(ID));
}

fn delegated(event: Value) -> Value {
    merged(event, json!({"agent_id": "a1", "agent_type": "Explore"}))
}

#[test]
fn a_delegate_is_a_child_that_later_ops_on_its_parent_bind() {
    let hook = Hook::started("claude").with(&["--wait", "50ms"]);
    let call = |command| hook.send(&delegated(hook.shell(At::Before, command)));
    call("ls").is_silent();
    let sessions = hook.world.sessions();
    assert_eq!((&sessions[1]["session"], &sessions[1]["parent"]), (&json!(CHILD), &json!(ID)));
    assert_eq!(sessions[0]["used"]["calls"], 1);
    hook.world.send("add-constraint talk deny_path=**/ran");
    hook.world.send("steer talk text=parent");
    call("touch ran").denies("DENIED_PATH");
    call("touch other").is_silent();
    hook.world.send("set-autonomy talk level=ask");
    call("touch other").asks();
    hook.world.send("hold talk");
    call("ls").denies("SESSION_PAUSED");
    hook.world.send("terminate talk");
    assert_eq!(call("ls").denies("stop now")["continue"], false);
    hook.send(&hook.event(At::End)).is_silent();
    assert_eq!([hook.world.state(ID), hook.world.state(CHILD)], ["stopped"; 2]);
}

#[test]
fn a_delegate_that_returned_can_be_woken_and_one_that_was_stopped_cannot() {
    for is_stopped in [false, true] {
        let hook = Hook::started("claude");
        let named =
            |name| delegated(merged(hook.event(At::Start), json!({"hook_event_name": name})));
        hook.send(&named("SubagentStart")).is_silent();
        if is_stopped {
            hook.world.send("terminate talk:a1");
        }
        hook.send(&named("SubagentStop")).is_silent();
        assert_eq!(hook.world.state(CHILD), "stopped");
        let said = hook.send(&delegated(hook.event(At::Before)));
        if is_stopped {
            drop(said.denies("SESSION_STOPPED"))
        } else {
            said.is_silent()
        }
        hook.call("ls").is_silent();
    }
}

#[test]
fn a_delegate_is_bound_by_its_parents_throttle_and_by_what_its_parent_has_done() {
    let hook = Hook::new("claude").with(&["--policy", "p.opg", "--wait", "50ms"]);
    hook.world.write("p.opg", TAINTS);
    let call = |command| hook.send(&delegated(hook.shell(At::Before, command)));
    call("touch a").is_silent();
    hook.call("pwd").is_silent();
    call("touch a").denies("rule careful");
    hook.world.send("throttle talk gap=1h");
    call("ls").denies("THROTTLED");
}

#[test]
fn a_call_that_waited_in_the_parents_inbox_is_judged_again_in_the_delegate() {
    let hook = Hook::started("codex");
    let event = delegated(hook.shell(At::Before, "touch ran"));
    hook.send(&event).is_silent();
    hook.world.send("set-autonomy talk level=ask");
    let waiting = hook.begin(&event);
    let call = hook.world.reviewed_call();
    hook.world.send("add-constraint talk:a1 deny_path=**/ran");
    hook.world.send(&format!("approve talk call={call}"));
    Said::by(waiting).denies("DENIED_PATH");
}

#[test]
fn a_delegate_that_never_returned_ends_when_the_host_leaves() {
    let hook = Hook::started("claude");
    hook.send(&delegated(hook.event(At::Before))).is_silent();
    hook.send(&hook.event(At::End)).is_silent();
    assert_eq!([hook.world.state(ID), hook.world.state(CHILD)], ["running", "stopped"]);
}

#[test]
fn words_are_not_lost_behind_a_long_refusal_or_with_a_call_that_will_not_run() {
    let hook = Hook::started("codex");
    hook.world.send("steer talk text=look");
    hook.send(&merged(hook.event(At::Before), json!({"review_only": true}))).is_silent();
    let said = hook.call(&format!("cat {}/.env", "x".repeat(20_000)));
    said.denies("[opgate] `steer`");
    assert!(said.out.len() < 2_000);
}
