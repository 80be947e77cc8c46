//! Sessions, and ops from acceptance to witness.

use std::thread;

use crate::world::*;

#[test]
fn an_unknown_session_is_never_made_up() {
    let (world, _) = World::with_session();
    assert_eq!(answer(&world.send("t", "hold", json!({})).ruling), "fail UNKNOWN_SESSION");
    assert_eq!(gate(&world.service.agent("t"), search()), "fail UNKNOWN_SESSION");
    assert_eq!(reason(world.service.status("t")), "UNKNOWN_SESSION");
    assert_eq!(reason(world.service.create(session("s"))), "SESSION_EXISTS");
    for id in ["", " s", "a\nb", &"x".repeat(201)] {
        assert_eq!(reason(world.service.create(session(id))), "MALFORMED");
    }
    assert_eq!(world.service.sessions(Selector::default(), true).unwrap().len(), 1);
}

#[test]
fn accepted_is_not_applied_and_a_restart_loses_nothing() {
    let (world, agent) = World::with_session();
    let first = world.accept("s", "signal", json!({ "name": "a" }));
    let second = world.accept("s", "signal", json!({ "name": "b" }));
    assert!(!agent.boundary(Landing::NextTurn, NOW).unwrap().ops[0].taken);
    assert_eq!(world.fate("s", &first), OpStatus::Accepted);

    let agent = world.reopened().agent("s");
    let again = agent.boundary(Landing::NextTurn, NOW).unwrap().ops;
    assert_eq!(
        again.iter().map(|op| (&op.id, op.taken)).collect::<Vec<_>>(),
        [(&first, true), (&second, true)]
    );
    agent.witness(&first).unwrap();
    agent.witness(&first).unwrap();
    assert_eq!(world.status("s").overdue, 0);
    world.pass_seconds(120);
    assert_eq!(world.status("s").overdue, 1);
    agent.finish().unwrap();
    agent.witness(&second).unwrap();
    assert_eq!(
        [world.fate("s", &first), world.fate("s", &second)],
        [OpStatus::Applied, OpStatus::Undelivered]
    );
    assert_eq!(reason(agent.witness("o-99")), "UNKNOWN_OP_ID");
    let events: Vec<_> =
        world.records(LogFilter::default()).iter().map(|it| it.envelope.event.name()).collect();
    assert_eq!(events, ["created", "op", "op", "attached", "applied", "op", "undelivered"]);
}

#[test]
fn stops_come_first_and_prose_last() {
    let (world, agent) = World::with_session();
    world.accept("s", "steer", json!({ "text": "terminate" }));
    world.accept("s", "checkpoint", json!({}));
    world.accept("s", "hold", json!({}));
    world.accept("s", "resume", json!({}));
    world.accept("s", "signal", json!({ "name": "drain" }));
    assert_eq!(world.state("s"), "running");
    assert!(taken(&agent, Landing::Immediate).is_empty(), "a resume overtook its hold");
    assert_eq!(taken(&agent, Landing::NextTurn), ["hold", "resume", "signal", "steer"]);
    world.accept("s", "drain", json!({}));
    world.accept("s", "terminate", json!({}));
    assert_eq!(taken(&agent, Landing::Immediate), ["terminate"]);
    let all = ["terminate", "drain", "checkpoint", "hold", "resume", "signal", "steer"];
    assert_eq!(taken(&agent, Landing::Quiesce), all);
}

#[test]
fn a_full_queue_refuses_work_but_no_stop() {
    let (world, _) = World::with_session();
    for _ in 0..64 {
        world.accept("s", "signal", json!({ "name": "n" }));
    }
    assert_eq!(
        answer(&world.send("s", "signal", json!({ "name": "n" })).ruling),
        "fail TOO_MANY_OPS"
    );
    world.accept("s", "terminate", json!({}));
}

#[test]
fn turns_leave_a_revision_fresh_and_ops_make_it_stale() {
    let (world, agent) = World::with_session();
    let at = |revision, op| world.service.send("s", Op::new(op).if_revision(revision)).unwrap();
    gate(&agent, search());
    agent.report(Used { turns: 1, ..Used::default() }).unwrap();
    assert!(agent.send(Op::new("progress").args(json!({ "score": 1 }))).unwrap().ruling.passed());
    assert!(world.send("s", "query", json!({})).observed.is_some());
    assert_eq!(at(0, "hold").revision, Some(1));
    assert_eq!(answer(&at(0, "resume").ruling), "fail STALE_REVISION");
    assert_eq!(world.state("s"), "paused");
    assert_eq!(answer(&at(1, "resume").ruling), "pass");
}

#[test]
fn a_key_makes_a_retry_safe() {
    let (world, agent) = World::with_session();
    let send = |op| world.service.send("s", Op::new(op).key("k")).unwrap();
    let id = send("hold").id.unwrap();
    agent.witness(&id).unwrap();
    world.accept("s", "resume", json!({}));
    let again = send("hold");
    assert_eq!((again.id, again.status, again.repeated), (Some(id), Some(OpStatus::Applied), true));
    assert_eq!(answer(&send("drain").ruling), "fail KEY_REUSED");
    assert_eq!(world.state("s"), "running");
}

#[test]
fn a_repeated_stop_waits_for_the_same_witness() {
    let (world, _) = World::with_session();
    let id = world.accept("s", "terminate", json!({}));
    let again = world.send("s", "terminate", json!({}));
    assert_eq!(
        (again.ruling.noop, again.id, again.status),
        (true, Some(id), Some(OpStatus::Accepted))
    );
}

#[test]
fn a_held_call_waits_and_then_goes_on() {
    let (world, agent) = World::with_session();
    let hold = world.accept("s", "hold", json!({}));
    assert_eq!(gate(&agent, search()), "fail SESSION_PAUSED");
    assert_eq!(world.fate("s", &hold), OpStatus::Accepted);
    let waiting = thread::spawn(move || agent.gate(search(), LONG).unwrap());
    assert_eq!(world.service.op_status("s", &hold, LONG).unwrap(), OpStatus::Applied);
    world.accept("s", "resume", json!({ "value": 42 }));
    let gated = waiting.join().unwrap();
    assert!(gated.ruling.passed());
    assert_eq!(gated.ops[0].args.value(), json!({ "value": 42 }));
}

#[test]
fn a_drain_lets_the_turn_end_and_hands_back_undo_notes() {
    let (world, agent) = World::with_session();
    let undoable = |call, note: &str| Call { undo: Some(note.into()), ..call };
    for n in 1..=11 {
        gate(&agent, undoable(search(), &n.to_string()));
    }
    gate(&agent, undoable(refund(5000), "never made"));
    world.accept("s", "drain", json!({}));
    assert!(taken(&agent, Landing::Immediate).is_empty());
    assert_eq!(gate(&agent, undoable(search(), "12")), "pass");
    let notes = agent.boundary(Landing::Quiesce, NOW).unwrap().undo;
    assert_eq!(notes, (1..=12).rev().map(|n| n.to_string()).collect::<Vec<_>>());
    assert_eq!(gate(&world.reopened().agent("s"), search()), "fail SESSION_STOPPING");
    world.pass_seconds(600);
    let listed = world.service.sessions(Selector::default(), false).unwrap();
    assert_eq!(
        (&*listed[0].state, listed[0].cause.as_deref()),
        ("terminating", Some("DRAIN_OVERDUE"))
    );
}

#[test]
fn the_longer_of_throttle_and_pace_spaces_calls() {
    let (world, agent) = World::with_session();
    world.accept("s", "throttle", json!({}));
    world.accept("s", "set-pace", json!({ "gap": "5s", "max_tokens": 7 }));
    assert_eq!(agent.boundary(Landing::NextTurn, NOW).unwrap().max_tokens, Some(7));
    assert_eq!(gate(&agent, search()), "pass");
    world.pass_seconds(4);
    let records = world.status("s").records;
    assert!(agent.poll(search()).unwrap().waiting);
    assert_eq!(world.status("s").records, records);
    assert_eq!(gate(&agent, search()), "fail THROTTLED");
    world.pass_seconds(1);
    assert_eq!(gate(&agent, search()), "pass");
    assert_eq!(world.status("s").used.calls, 2);
}

#[test]
fn a_loop_that_ignores_its_ops_is_held_but_one_long_call_is_not() {
    let (world, agent) = World::with_session();
    world.accept("s", "steer", json!({ "text": "left" }));
    world.pass_seconds(600);
    gate(&agent, search());
    assert_eq!(world.state("s"), "running");
    world.pass_seconds(120);
    gate(&agent, search());
    assert_eq!(world.state("s"), "paused WITNESS_COLLAPSE");
}

#[test]
fn only_its_supervisor_says_that_a_process_has_gone() {
    let world = World::new();
    let agent = world.start(NewSession { supervised: true, ..session("s") });
    let id = world.accept("s", "terminate", json!({}));
    agent.witness(&id).unwrap();
    agent.finish().unwrap();
    assert_eq!(answer(&agent.send(Op::new("finish")).unwrap().ruling), "fail SUPERVISED");
    assert_eq!((world.fate("s", &id), world.status("s").mark), (OpStatus::Accepted, Mark::Aborts));
    agent.supervisor().witness(&id).unwrap();
    agent.supervisor().finish().unwrap();
    assert_eq!((world.fate("s", &id), world.status("s").mark), (OpStatus::Applied, Mark::Final));
}

#[test]
fn a_declined_op_is_undelivered() {
    let (world, agent) = World::with_session();
    let id = world.accept("s", "checkpoint", json!({}));
    agent.decline(&id, "this loop has no state").unwrap();
    assert_eq!(world.fate("s", &id), OpStatus::Undelivered);
    assert_eq!(world.service.checkpoint("s", &id).unwrap(), None);
}

#[test]
fn a_refused_op_comes_with_its_remedy() {
    let (world, _) = World::with_session();
    let shown = world.send("s", "redirect", json!({ "goal": "g" })).ruling.to_string();
    assert!(
        shown.starts_with("fail NO_OBJECTIVE") && shown.contains("sends set-objective"),
        "{shown}"
    );
}

#[test]
fn a_policy_with_no_ops_still_has_sessions_that_end() {
    let world = World::new();
    let policy = compile("tool search(..)\nrule searches: pass on search");
    let agent = world.start(NewSession::new(policy).named("s"));
    assert_eq!(gate(&agent, search()), "pass");
    agent.finish().unwrap();
    assert_eq!(gate(&agent, search()), "fail NOT_RUNNING");
    assert!(world.service.sessions(Selector::default(), false).unwrap().is_empty());
}

#[test]
fn commands_and_replies_survive_json() {
    struct Wire(LocalTransport);
    fn through<T: serde::Serialize + serde::de::DeserializeOwned>(value: T) -> T {
        let text = serde_json::to_string(&value).unwrap();
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error}: {text}"))
    }
    impl Transport for Wire {
        fn execute(
            &self,
            by: &Principal,
            command: Command,
            patience: std::time::Duration,
        ) -> Result<Reply, Error> {
            through(self.0.execute(&through(by.clone()), through(command), patience))
        }
        fn poll(&self, by: &Principal, command: Command) -> Result<Reply, Error> {
            through(self.0.poll(by, through(command)))
        }
        fn while_locked(&self, session: &str, work: &mut dyn FnMut()) -> Result<(), Error> {
            self.0.while_locked(session, work)
        }
    }
    let world = World::new();
    let remote = Service::new(std::sync::Arc::new(Wire(world.local())));
    crate::store::populate(&remote);
    crate::store::carry_on(&remote);
    let direct = world.records(LogFilter::default());
    assert_eq!(
        remote.records(LogFilter::default()).map(Result::unwrap).collect::<Vec<_>>(),
        direct
    );
}

#[test]
fn a_declined_stop_is_not_applied_by_being_sent_again() {
    let (world, agent) = World::with_session();
    let again = |op| world.send("s", op, json!({})).status.unwrap();
    agent.decline(&world.accept("s", "hold", json!({})), "it can't park").unwrap();
    assert_eq!(again("hold"), OpStatus::Undelivered);
    world.accept("s", "resume", json!({}));
    agent.witness(&world.accept("s", "hold", json!({}))).unwrap();
    assert_eq!(again("hold"), OpStatus::Applied);
    agent.decline(&world.accept("s", "terminate", json!({})), "it won't").unwrap();
    assert_eq!(again("terminate"), OpStatus::Undelivered);
}

#[test]
fn a_session_whose_supervisor_is_gone_can_be_ended_from_outside() {
    let world = World::new();
    let agent = world.start(NewSession { supervised: true, ..session("s") });
    let outsider = world.service.acting_as(Principal::new("ann", "agent"));
    let finish = |by: &Service| answer(&by.send("s", Op::new("finish")).unwrap().ruling);
    world.pass_seconds(61);
    assert_eq!(finish(&outsider), "fail SUPERVISED");
    let id = world.accept("s", "terminate", json!({}));
    assert_eq!(finish(&outsider), "fail SUPERVISED");
    world.pass_seconds(61);
    assert_eq!([finish(agent.service()), finish(&outsider)], ["fail SUPERVISED", "pass"]);
    assert_eq!((world.fate("s", &id), world.state("s")), (OpStatus::Undelivered, "stopped".into()));
}
