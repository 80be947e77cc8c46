//! Calls that wait for a person.

use std::thread;

use crate::world::*;

fn asked() -> (World, Loop) {
    let (world, agent) = World::with_session();
    let gated = agent.gate(refund(100), NOW).unwrap();
    assert_eq!((answer(&gated.ruling), gated.call), ("review LARGE".into(), Some("c-1".into())));
    (world, agent)
}

fn approve(world: &World) -> String {
    answer(&world.send("s", "approve", json!({ "call": "c-1" })).ruling)
}

fn again(amount: i64) -> Call {
    Call { id: Some("c-1".into()), ..refund(amount) }
}

#[test]
fn an_approval_is_bound_to_its_call_and_works_once() {
    let (world, agent) = asked();
    assert_eq!(gate(&agent, refund(100)), "review LARGE");
    assert_eq!(world.inbox().len(), 1);
    assert_eq!([approve(&world), approve(&world)], ["pass", "fail UNKNOWN_CALL"]);
    assert!(world.inbox().is_empty());
    assert_eq!(gate(&agent, again(101)), "fail APPROVAL_EXPIRED");
    assert_eq!(gate(&agent, Call { cwd: Some("/else".into()), ..refund(100) }), "review LARGE");
    assert_eq!(gate(&world.start(child("c", "s")), again(100)), "fail APPROVAL_EXPIRED");
    assert_eq!(
        [100, 100].map(|amount| gate(&agent, again(amount))),
        ["pass", "fail APPROVAL_EXPIRED"]
    );
    assert_eq!(gate(&agent, refund(100)), "review LARGE");
    let used = world.status("s").used;
    assert_eq!((used.calls, used.questions), (1, 1));
}

#[test]
fn a_waiting_call_is_released_with_the_approvers_arguments() {
    let (world, agent) = World::with_session();
    let waiting = thread::spawn(move || agent.gate(refund(100), LONG).unwrap());
    let question = eventually(|| world.inbox().pop());
    assert_eq!(
        (question.args, question.rule.as_deref()),
        (json!({ "amount": 100 }), Some("large"))
    );
    world.accept("s", "approve", json!({ "call": question.call, "args": { "amount": 60 } }));
    let gated = waiting.join().unwrap();
    assert!(gated.ruling.passed());
    assert_eq!(gated.args.unwrap().value(), json!({ "amount": 60 }));
}

#[test]
fn an_approval_never_lifts_a_fail() {
    let (world, agent) = asked();
    world.accept("s", "approve", json!({ "call": "c-1", "args": { "amount": 5000 } }));
    assert_eq!(gate(&agent, again(100)), "fail HUGE");

    let (world, agent) = asked();
    approve(&world);
    world.accept("s", "isolate", json!({}));
    assert_eq!(gate(&agent, again(100)), "fail ISOLATED");
    world.accept("s", "rejoin", json!({}));
    assert_eq!(gate(&agent, refund(100)), "review LARGE");
}

#[test]
fn calls_and_approvals_expire() {
    let (world, agent) = asked();
    world.pass_seconds(600);
    assert!(world.inbox().is_empty());
    assert_eq!(
        [approve(&world), gate(&agent, again(100))],
        ["fail UNKNOWN_CALL", "fail APPROVAL_EXPIRED"]
    );

    let (world, agent) = asked();
    world.pass_seconds(599);
    assert_eq!(approve(&world), "pass");
    world.pass_seconds(600);
    assert_eq!(gate(&agent, refund(100)), "review LARGE");
}

#[test]
fn a_stop_voids_what_is_pending_or_approved() {
    for stop in ["drain", "terminate"] {
        let (world, agent) = asked();
        approve(&world);
        gate(&agent, refund(200));
        world.accept("s", stop, json!({}));
        assert!(world.inbox().is_empty());
        assert_eq!(
            [gate(&agent, again(100)), gate(&agent, refund(100))],
            ["fail SESSION_STOPPING"; 2]
        );
    }
}

#[test]
fn a_denial_reaches_the_loop_and_takes_back_an_approval() {
    let (world, agent) = asked();
    approve(&world);
    world.accept("s", "deny", json!({ "call": "c-1", "note": "ask finance" }));
    let ruling = agent.gate(again(100), NOW).unwrap().ruling;
    assert_eq!(ruling.to_string(), "fail DENIED: operator denied this call: ask finance");
}

#[test]
fn nobody_approves_their_own_call() {
    let (world, agent) = World::with_session();
    let op = Op::new("approve").args(json!({ "call": "c-1" }));
    gate(&agent.acting_as(Principal::new("ann", "agent")), refund(100));
    let by = |name| {
        answer(
            &world
                .service
                .acting_as(Principal::new(name, "approver"))
                .send("s", op.clone())
                .unwrap()
                .ruling,
        )
    };
    assert_eq!(answer(&agent.send(op.clone()).unwrap().ruling), "fail NOT_PERMITTED");
    assert_eq!([by("ann"), by("bob")], ["fail OWN_CALL", "pass"]);
}

#[test]
fn the_inbox_goes_by_priority_and_has_a_size() {
    let (world, agent) = asked();
    gate(&world.start(session("urgent")), refund(100));
    world.accept("urgent", "set-priority", json!({ "priority": 5 }));
    assert_eq!(world.inbox().iter().map(|it| &it.session).collect::<Vec<_>>(), ["urgent", "s"]);
    (101..200).for_each(|amount| assert_eq!(gate(&agent, refund(amount)), "review LARGE"));
    assert_eq!(gate(&agent, refund(200)), "fail INBOX_FULL");
    agent.withdraw("c-1").unwrap();
    assert_eq!(gate(&agent, refund(200)), "review LARGE");
}

#[test]
fn a_review_that_the_host_handles_stays_out_of_the_inbox() {
    let (world, agent) = World::with_session();
    for (review, counted) in [(Review::Report, 0), (Review::Recheck, 0), (Review::Host, 1)] {
        assert_eq!(gate(&agent, Call { review, ..refund(100) }), "review LARGE");
        let used = world.status("s").used;
        assert_eq!((used.calls, used.questions, world.inbox().len()), (counted, counted, 0));
    }
}

#[test]
fn a_masked_call_is_released_as_it_was_made() {
    let (world, agent) = World::with_session();
    let call = Call::new("refund", json!({ "amount": 100, "api_key": "hunter2" }));
    gate(&agent, call.clone());
    let shown = world.inbox().remove(0);
    assert_eq!((shown.masked, &shown.args["api_key"]), (true, &json!("[redacted]")));
    let edited = world.send("s", "approve", json!({ "call": "c-1", "args": shown.args }));
    assert_eq!([answer(&edited.ruling), approve(&world)], ["fail MALFORMED", "pass"]);
    let gated = agent.gate(call, NOW).unwrap();
    assert_eq!((gated.ruling.verdict, gated.args), (Verdict::Pass, None));
}

#[test]
fn an_approver_sees_every_digit_of_what_is_approved() {
    let (world, agent) = World::with_session();
    let exact = r#"[0.1, -0.0, 1.50, 2e3, 1e-7, 18446744073709551615, "\"1e999\\", true]"#;
    let long = ["1e999", "-1E-999", "12345678901234567890123", "0.10000000000000000001"];
    for number in long {
        let args: Json = format!(r#"{{"exact": {exact}, "n": {number}}}"#).parse().unwrap();
        assert_eq!(gate(&agent, Call::new("pay", args)), "review UNLISTED");
        let shown = json!({ "exact": serde_json::from_str::<Value>(exact).unwrap(), "n": number });
        assert_eq!(world.inbox().pop().unwrap().args, shown);
        let record = world.records(LogFilter::default()).pop().unwrap();
        assert_eq!(record.lineage.unwrap().trigger["args"], shown);
    }
    let broken: Json = r#"{"cmd": "rm \ud800"}"#.parse().unwrap();
    assert_eq!(gate(&agent, Call::new("pay", broken.clone())), "fail MALFORMED");
    let record = world.records(LogFilter::default()).pop().unwrap();
    assert_eq!(record.lineage.unwrap().trigger["args"], broken.as_str());
    assert_eq!(world.service.replay(&POLICY, None).unwrap().judged, 0);
}
