//! Children, cascades, checkpoints, forks and broadcasts.

use crate::world::*;

#[test]
fn a_stop_reaches_every_descendant_whatever_lies_between() {
    let (world, _) = World::with_session();
    let middle = world.start(child("middle", "s"));
    world.start(child("leaf", "middle"));
    world.start(session("other"));
    middle.finish().unwrap();
    assert!(world.send("s", "hold", json!({})).cascaded.is_empty());
    assert_eq!(world.send("s", "terminate", json!({})).cascaded, ["leaf"]);
    assert_eq!(
        ["middle", "leaf", "other"].map(|id| world.state(id)),
        ["stopped", "terminating", "running"]
    );
    assert_eq!(reason(world.service.create(child("late", "s"))), "SESSION_STOPPING");
}

#[test]
fn delegating_escapes_no_constraint() {
    let world = World::new();
    let agent = world.start(NewSession {
        lane: Some("l".into()),
        labels: vec!["x".into()],
        ..session("s")
    });
    world.accept("s", "add-constraint", json!({ "forbid_tool": "search" }));
    let delegate = agent.delegate(session("c")).unwrap();
    assert_eq!(gate(&delegate, search()), "fail FORBIDDEN_TOOL");
    let status = world.status("c");
    assert_eq!((status.lane.as_deref(), status.labels), (Some("l"), vec!["x".to_owned()]));
    let vars = json!({ "forbidden_tools": [] }).as_object().unwrap().clone();
    assert_eq!(reason(agent.delegate(NewSession { vars, ..NewSession::default() })), "MALFORMED");
}

#[test]
fn a_tree_has_a_greatest_depth() {
    let (_world, mut agent) = World::with_session();
    for _ in 1..32 {
        agent = agent.delegate(NewSession::default()).unwrap();
    }
    assert_eq!(reason(agent.delegate(NewSession::default())), "TOO_DEEP");
}

#[test]
fn a_fork_takes_only_the_loops_state_from_its_checkpoint() {
    let (world, agent) = World::with_session();
    let id = world.accept("s", "checkpoint", json!({}));
    let fork = |checkpoint: &str| {
        answer(&world.send("s", "fork", json!({ "id": "f", "checkpoint": checkpoint })).ruling)
    };
    assert_eq!(fork(&id), "fail UNKNOWN_CHECKPOINT");
    agent.witness_with(&id, json!({ "step": 3 })).unwrap();
    world.accept("s", "isolate", json!({}));
    assert_eq!([fork(&id), fork(&id)], ["pass", "fail SESSION_EXISTS"]);
    let forked = world.service.agent("f");
    let checkpoint = forked.inherited().unwrap().unwrap();
    assert_eq!(checkpoint.state.as_ref().unwrap().value(), json!({ "step": 3 }));
    assert_eq!(gate(&forked, search()), "fail ISOLATED");
    assert!(
        world
            .records(LogFilter::session("s"))
            .iter()
            .any(|it| it.envelope.name == checkpoint.digest)
    );
}

#[test]
fn an_ended_session_is_checkpointed_at_once() {
    let (world, agent) = World::with_session();
    agent.finish().unwrap();
    let id = world.accept("s", "checkpoint", json!({}));
    assert_eq!(
        world.service.checkpoint("s", &id).unwrap().unwrap().snapshot.value()["state"],
        "stopped"
    );
}

#[test]
fn a_broadcast_answers_for_each_session_that_it_selects() {
    let world = World::new();
    for (id, lane, wave, label) in
        [("a", "x", "1", "p"), ("b", "x", "2", "p"), ("c", "y", "1", "q"), ("d", "x", "1", "q")]
    {
        let (lane, wave, labels) = (Some(lane.into()), Some(wave.into()), vec![label.into()]);
        world.start(NewSession { lane, wave, labels, ..session(id) });
    }
    world.accept("b", "drain", json!({}));
    world.service.agent("d").finish().unwrap();
    let hold = |service: &Service, selector, dry_run| {
        let answers = service.broadcast(selector, Op::new("hold"), dry_run).unwrap();
        answers
            .iter()
            .map(|sent| format!("{} {}", sent.session, answer(&sent.ruling)))
            .collect::<Vec<_>>()
    };
    let head = world.service.head().unwrap();
    let service = &world.service;
    assert_eq!(hold(service, Selector::wave("1"), true), ["a pass", "c pass"]);
    assert_eq!(hold(service, Selector::label("q"), true), ["c pass"]);
    assert_eq!(world.service.head().unwrap(), head);
    let watchdog = service.acting_as(Principal::new("dog", "autopilot"));
    assert_eq!(hold(&watchdog, Selector::lane("y"), false), ["c fail NOT_PERMITTED"]);
    assert_eq!(hold(service, Selector::lane("x"), false), ["a pass", "b fail SESSION_STOPPING"]);
    assert_eq!(["a", "c"].map(|id| world.state(id)), ["paused", "running"]);
    for selector in [Selector::default(), Selector::lane("")] {
        assert_eq!(reason(service.broadcast(selector, Op::new("drain"), false)), "EMPTY_SELECTOR");
    }
}

#[test]
fn a_new_child_is_no_way_out_of_a_hold_or_of_isolation() {
    let (world, agent) = World::with_session();
    let foreign = || NewSession::new(compile("tool search(..)\nrule searches: pass on search"));
    let program = || NewSession { supervised: true, ..NewSession::default() };
    world.accept("s", "isolate", json!({}));
    assert_eq!(reason(agent.delegate(foreign())), "ISOLATED");
    assert_eq!(gate(&agent.delegate(program()).unwrap(), search()), "fail ISOLATED");
    world.accept("s", "rejoin", json!({}));
    world.accept("s", "hold", json!({}));
    assert_eq!(
        [foreign(), program()].map(|new| reason(agent.delegate(new))),
        ["SESSION_PAUSED"; 2]
    );
    world.accept("s", "resume", json!({}));
    assert_eq!(gate(&agent.delegate(foreign()).unwrap(), search()), "pass");
}

#[test]
fn a_damaged_session_keeps_no_stop_from_the_others() {
    let world = World::new();
    world.start(NewSession { lane: Some("l".into()), ..session("root") });
    ["bad", "good"].iter().for_each(|id| drop(world.start(child(id, "root"))));
    world.start(session("timed"));
    world.accept("timed", "set-envelope", json!({ "wall": "1s" }));
    world.site.sql("UPDATE sessions SET body = 'x', due = 1 WHERE id = 'bad'");
    world.pass_seconds(2);
    assert!(world.inbox().is_empty());
    assert_eq!(
        world.records(LogFilter::session("timed")).pop().unwrap().envelope.state,
        "draining"
    );
    let answers =
        world.service.broadcast(Selector::lane("l"), Op::new("terminate"), false).unwrap();
    let answers: Vec<_> = answers.iter().map(|sent| answer(&sent.ruling)).collect();
    assert_eq!(answers, ["pass", "fail DAMAGED", "pass"]);
    assert_eq!(world.state("good"), "terminating");
    assert!(world.service.agent("bad").gate(search(), NOW).is_err());
    assert!(world.service.verify(None).unwrap_err().to_string().contains("session `bad`"));
}
