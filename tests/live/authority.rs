//! How far a principal reaches.

use crate::world::*;

fn proved(role: &str) -> Principal {
    let mut holder = Principal::new("holder", role);
    holder.proved = true;
    holder
}

#[test]
fn an_agent_reaches_only_its_own_tree() {
    let (world, agent) = World::with_session();
    world.start(child("c", "s"));
    world.start(session("other"));
    let service = agent.service();
    let finish = |id| service.send(id, Op::new("finish")).unwrap().ruling;
    assert_eq!(
        (answer(&finish("other")), finish("other").state),
        ("fail NOT_PERMITTED".into(), None)
    );
    assert_eq!(reason(service.status("other")), "NOT_PERMITTED");
    assert_eq!(reason(service.create(session("free"))), "NOT_PERMITTED");
    assert_eq!(answer(&agent.send(Op::new("resume")).unwrap().ruling), "fail NOT_PERMITTED");
    assert_eq!(answer(&finish("c")), "pass");
    assert_eq!(reason(service.erase("c")), "NOT_PERMITTED");
    assert_eq!(world.state("other"), "running");
}

#[test]
fn a_lane_bounds_all_that_its_holder_sees_and_does() {
    let world = World::new();
    for lane in ["x", "y"] {
        gate(&world.start(NewSession { lane: Some(lane.into()), ..session(lane) }), refund(100));
    }
    let mut operator = proved("operator");
    operator.lane = Some("x".into());
    let service = world.service.acting_as(operator);
    assert_eq!(service.sessions(Selector::default(), true).unwrap().len(), 1);
    assert_eq!(service.inbox(Selector::default()).unwrap().len(), 1);
    assert!(
        service.records(LogFilter::default()).all(|record| record.unwrap().envelope.session == "x")
    );
    assert_eq!(service.verify(None).unwrap().sessions, 1);
    assert!(service.broadcast(Selector::lane("y"), Op::new("drain"), false).unwrap().is_empty());
    assert_eq!(answer(&service.send("y", Op::new("drain")).unwrap().ruling), "fail NOT_PERMITTED");
    assert_eq!(service.create(session("z")).unwrap().lane.as_deref(), Some("x"));
}

#[test]
fn a_proved_role_does_only_its_own_job() {
    let (world, agent) = World::with_session();
    let id = world.accept("s", "hold", json!({}));
    for role in ["viewer", "operator", "stranger"] {
        assert_eq!(reason(agent.acting_as(proved(role)).witness(&id)), "NOT_PERMITTED");
        assert_eq!(gate(&agent.acting_as(proved(role)), search()), "fail NOT_PERMITTED");
    }
    let acting = |role| world.service.acting_as(proved(role));
    assert_eq!(reason(acting("viewer").create(session("t"))), "NOT_PERMITTED");
    assert_eq!(reason(acting("agent").log(LogFilter::session("s"), NOW)), "NOT_PERMITTED");
    assert_eq!(
        answer(&acting("engine").send("s", Op::new("resume")).unwrap().ruling),
        "fail NOT_PERMITTED"
    );
    agent.acting_as(proved("agent")).witness(&id).unwrap();
    let last = world.records(LogFilter::default()).pop().unwrap().envelope;
    assert_eq!((&*last.sender, &*last.role, last.proved), ("holder", "agent", true));
}
