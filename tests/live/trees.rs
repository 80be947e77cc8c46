//! Trees of sessions: children, ops that cascade to descendants, checkpoints, forks and broadcasts.

use crate::fixture::*;

#[test]
fn a_stop_reaches_every_descendant_whatever_lies_between() {
    let (fixture, _) = Fixture::with_session();
    let middle = fixture.start(new_child("middle", "s"));
    fixture.start(new_child("leaf", "middle"));
    fixture.start(new_session("other"));
    middle.finish().unwrap();

    assert!(fixture.send("s", "hold", json!({})).cascaded.is_empty());
    assert_eq!(fixture.send("s", "terminate", json!({})).cascaded, ["leaf"]);

    let states = ["middle", "leaf", "other"].map(|id| fixture.state(id));
    assert_eq!(states, ["stopped", "terminating", "running"]);
    assert_eq!(refusal_reason(fixture.service.create(new_child("late", "s"))), "SESSION_STOPPING");
}

#[test]
fn delegating_escapes_no_constraint() {
    let fixture = Fixture::new();
    let parent =
        NewSession { lane: Some("l".into()), labels: vec!["x".into()], ..new_session("s") };
    let agent = fixture.start(parent);
    fixture.send_ok("s", "add-constraint", json!({ "forbid_tool": "search" }));

    let delegate = agent.delegate(new_session("c")).unwrap();
    assert_eq!(gate(&delegate, search()), "fail FORBIDDEN_TOOL");
    let status = fixture.status("c");
    assert_eq!(status.lane.as_deref(), Some("l"));
    assert_eq!(status.labels, vec!["x".to_owned()]);

    // The agent can't lift the constraint by choosing the child's vars.
    let vars = json!({ "forbidden_tools": [] }).as_object().unwrap().clone();
    let unconstrained = NewSession { vars, ..NewSession::default() };
    assert_eq!(refusal_reason(agent.delegate(unconstrained)), "MALFORMED");
}

#[test]
fn a_tree_has_a_greatest_depth() {
    let (_fixture, mut agent) = Fixture::with_session();
    for _ in 1..32 {
        agent = agent.delegate(NewSession::default()).unwrap();
    }

    assert_eq!(refusal_reason(agent.delegate(NewSession::default())), "TOO_DEEP");
}

#[test]
fn a_fork_takes_only_the_loops_state_from_its_checkpoint() {
    let (fixture, agent) = Fixture::with_session();
    let checkpoint_id = fixture.send_ok("s", "checkpoint", json!({}));
    let send_fork = || {
        let sent = fixture.send("s", "fork", json!({ "id": "f", "checkpoint": checkpoint_id }));
        verdict_text(&sent.ruling)
    };

    // The checkpoint exists only once the loop has witnessed it.
    assert_eq!(send_fork(), "fail UNKNOWN_CHECKPOINT");
    agent.witness_with(&checkpoint_id, json!({ "step": 3 })).unwrap();

    // The isolation comes after the checkpoint, and must bind the fork all the same.
    fixture.send_ok("s", "isolate", json!({}));
    assert_eq!(send_fork(), "pass");
    assert_eq!(send_fork(), "fail SESSION_EXISTS");

    let fork = fixture.service.agent("f");
    let checkpoint = fork.inherited().unwrap().unwrap();
    assert_eq!(checkpoint.state.as_ref().unwrap().value(), json!({ "step": 3 }));
    assert_eq!(gate(&fork, search()), "fail ISOLATED");
    let records = fixture.records(LogFilter::session("s"));
    assert!(records.iter().any(|record| record.envelope.name == checkpoint.digest));
}

#[test]
fn an_ended_session_is_checkpointed_at_once() {
    let (fixture, agent) = Fixture::with_session();
    agent.finish().unwrap();

    let id = fixture.send_ok("s", "checkpoint", json!({}));

    let checkpoint = fixture.service.checkpoint("s", &id).unwrap().unwrap();
    assert_eq!(checkpoint.snapshot.value()["state"], "stopped");
}

#[test]
fn a_broadcast_answers_for_each_session_that_it_selects() {
    let fixture = Fixture::new();
    let sessions =
        [("a", "x", "1", "p"), ("b", "x", "2", "p"), ("c", "y", "1", "q"), ("d", "x", "1", "q")];
    for (id, lane, wave, label) in sessions {
        fixture.start(NewSession {
            lane: Some(lane.into()),
            wave: Some(wave.into()),
            labels: vec![label.into()],
            ..new_session(id)
        });
    }
    fixture.send_ok("b", "drain", json!({}));
    fixture.service.agent("d").finish().unwrap();
    let broadcast_hold = |service: &Service, selector, is_dry_run| -> Vec<String> {
        let responses = service.broadcast(selector, Op::new("hold"), is_dry_run).unwrap();
        responses
            .iter()
            .map(|sent| format!("{} {}", sent.session, verdict_text(&sent.ruling)))
            .collect()
    };

    // A dry run leaves the log as it is. The session `d` has ended, so it is never selected.
    let service = &fixture.service;
    let head = service.head().unwrap();
    assert_eq!(broadcast_hold(service, Selector::wave("1"), true), ["a pass", "c pass"]);
    assert_eq!(broadcast_hold(service, Selector::label("q"), true), ["c pass"]);
    assert_eq!(service.head().unwrap(), head);

    let watchdog = service.acting_as(Principal::new("dog", "autopilot"));
    assert_eq!(broadcast_hold(&watchdog, Selector::lane("y"), false), ["c fail NOT_PERMITTED"]);
    let verdicts = broadcast_hold(service, Selector::lane("x"), false);
    assert_eq!(verdicts, ["a pass", "b fail SESSION_STOPPING"]);
    assert_eq!(["a", "c"].map(|id| fixture.state(id)), ["paused", "running"]);

    for selector in [Selector::default(), Selector::lane("")] {
        let result = service.broadcast(selector, Op::new("drain"), false);
        assert_eq!(refusal_reason(result), "EMPTY_SELECTOR");
    }
}

#[test]
fn a_new_child_is_no_way_out_of_a_hold_or_of_isolation() {
    let (fixture, agent) = Fixture::with_session();
    let with_other_policy =
        || NewSession::new(compile("tool search(..)\nrule searches: pass on search"));
    let supervised = || NewSession { supervised: true, ..NewSession::default() };

    fixture.send_ok("s", "isolate", json!({}));
    assert_eq!(refusal_reason(agent.delegate(with_other_policy())), "ISOLATED");
    assert_eq!(gate(&agent.delegate(supervised()).unwrap(), search()), "fail ISOLATED");

    fixture.send_ok("s", "rejoin", json!({}));
    fixture.send_ok("s", "hold", json!({}));
    let children = [with_other_policy(), supervised()];
    assert_eq!(children.map(|child| refusal_reason(agent.delegate(child))), ["SESSION_PAUSED"; 2]);

    fixture.send_ok("s", "resume", json!({}));
    assert_eq!(gate(&agent.delegate(with_other_policy()).unwrap(), search()), "pass");
}

#[test]
fn a_damaged_session_keeps_no_stop_from_the_others() {
    let fixture = Fixture::new();
    fixture.start(NewSession { lane: Some("l".into()), ..new_session("root") });
    for id in ["bad", "good"] {
        fixture.start(new_child(id, "root"));
    }
    fixture.start(new_session("timed"));
    fixture.send_ok("timed", "set-envelope", json!({ "wall": "1s" }));
    // The session `bad` becomes unreadable, and is the first whose timer is due.
    fixture.store.execute_sql("UPDATE sessions SET body = 'x', due = 1 WHERE id = 'bad'");

    // Listing the inbox fires the trips that are due.
    fixture.advance_seconds(2);
    assert!(fixture.inbox().is_empty());
    let last_record = fixture.records(LogFilter::session("timed")).pop().unwrap();
    assert_eq!(last_record.envelope.state, "draining");

    let responses =
        fixture.service.broadcast(Selector::lane("l"), Op::new("terminate"), false).unwrap();
    let verdicts: Vec<_> = responses.iter().map(|sent| verdict_text(&sent.ruling)).collect();
    assert_eq!(verdicts, ["pass", "fail DAMAGED", "pass"]);
    assert_eq!(fixture.state("good"), "terminating");

    assert!(fixture.service.agent("bad").gate(search(), NO_WAIT).is_err());
    assert!(fixture.service.verify(None).unwrap_err().to_string().contains("session `bad`"));
}
