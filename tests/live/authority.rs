//! What a *principal* (the sender of a command) may see and do, given its role, session and lane.

use crate::fixture::*;

/// Makes a principal whose role is *proved*, as that of a token's holder is, and not just claimed.
fn proved_principal(role: &str) -> Principal {
    let mut holder = Principal::new("holder", role);
    holder.proved = true;
    holder
}

#[test]
fn an_agent_reaches_only_its_own_tree() {
    let (fixture, agent) = Fixture::with_session();
    fixture.start(new_child("c", "s"));
    fixture.start(new_session("other"));
    let as_agent = agent.service();
    let send_finish = |id| as_agent.send(id, Op::new("finish")).unwrap().ruling;

    // Outside its tree, the agent can do nothing, and a refusal does not even show it the state.
    assert_eq!(verdict_text(&send_finish("other")), "fail NOT_PERMITTED");
    assert_eq!(send_finish("other").state, None);
    assert_eq!(refusal_reason(as_agent.status("other")), "NOT_PERMITTED");
    assert_eq!(refusal_reason(as_agent.create(new_session("free"))), "NOT_PERMITTED");

    // Inside its tree, the agent can do only what its role allows.
    assert_eq!(verdict_text(&agent.send(Op::new("resume")).unwrap().ruling), "fail NOT_PERMITTED");
    assert_eq!(verdict_text(&send_finish("c")), "pass");
    assert_eq!(refusal_reason(as_agent.erase("c")), "NOT_PERMITTED");

    assert_eq!(fixture.state("other"), "running");
}

#[test]
fn a_lane_bounds_all_that_its_holder_sees_and_does() {
    // Each lane has one session, named after it, with one call in the inbox.
    let fixture = Fixture::new();
    for lane in ["x", "y"] {
        let agent = fixture.start(NewSession { lane: Some(lane.into()), ..new_session(lane) });
        gate(&agent, refund(100));
    }
    let mut operator = proved_principal("operator");
    operator.lane = Some("x".into());
    let service = fixture.service.acting_as(operator);

    assert_eq!(service.sessions(Selector::default(), true).unwrap().len(), 1);
    assert_eq!(service.inbox(Selector::default()).unwrap().len(), 1);
    assert!(
        service.records(LogFilter::default()).all(|record| record.unwrap().envelope.session == "x")
    );
    assert_eq!(service.verify(None).unwrap().sessions, 1);

    assert!(service.broadcast(Selector::lane("y"), Op::new("drain"), false).unwrap().is_empty());
    let sent = service.send("y", Op::new("drain")).unwrap();
    assert_eq!(verdict_text(&sent.ruling), "fail NOT_PERMITTED");
    assert_eq!(service.create(new_session("z")).unwrap().lane.as_deref(), Some("x"));
}

#[test]
fn a_proved_role_does_only_its_own_job() {
    let (fixture, agent) = Fixture::with_session();
    let id = fixture.send_ok("s", "hold", json!({}));
    let loop_as = |role| agent.acting_as(proved_principal(role));
    let service_as = |role| fixture.service.acting_as(proved_principal(role));

    for role in ["viewer", "operator", "stranger"] {
        assert_eq!(refusal_reason(loop_as(role).witness(&id)), "NOT_PERMITTED");
        assert_eq!(gate(&loop_as(role), search()), "fail NOT_PERMITTED");
    }

    assert_eq!(refusal_reason(service_as("viewer").create(new_session("t"))), "NOT_PERMITTED");
    let page = service_as("agent").log(LogFilter::session("s"), NO_WAIT);
    assert_eq!(refusal_reason(page), "NOT_PERMITTED");
    let sent = service_as("engine").send("s", Op::new("resume")).unwrap();
    assert_eq!(verdict_text(&sent.ruling), "fail NOT_PERMITTED");

    loop_as("agent").witness(&id).unwrap();
    let last = fixture.records(LogFilter::default()).pop().unwrap().envelope;
    assert_eq!(last.sender, "holder");
    assert_eq!(last.role, "agent");
    assert!(last.proved);
}
