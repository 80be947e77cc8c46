//! Sessions, and the life of an op.
//!
//! An op that the policy allows is *accepted* and queued. The agent's loop *takes* it at a
//! boundary, carries it out and *witnesses* it, and only then is it *applied*. An op that the loop
//! declines, or that is still queued when the session ends, is *undelivered*.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crate::fixture::*;
use crate::store::{check_populated, populate};

#[test]
fn an_unknown_session_is_never_made_up() {
    let (fixture, _) = Fixture::with_session();

    assert_eq!(verdict_text(&fixture.send("t", "hold", json!({})).ruling), "fail UNKNOWN_SESSION");
    assert_eq!(gate(&fixture.service.agent("t"), search()), "fail UNKNOWN_SESSION");
    assert_eq!(refusal_reason(fixture.service.status("t")), "UNKNOWN_SESSION");

    assert_eq!(refusal_reason(fixture.service.create(new_session("s"))), "SESSION_EXISTS");
    for id in ["", " s", "a\nb", &"x".repeat(201)] {
        assert_eq!(refusal_reason(fixture.service.create(new_session(id))), "MALFORMED");
    }

    assert_eq!(fixture.service.sessions(Selector::default(), true).unwrap().len(), 1);
}

#[test]
fn accepted_is_not_applied_and_a_restart_loses_nothing() {
    let (fixture, agent) = Fixture::with_session();
    let first = fixture.send_ok("s", "signal", json!({ "name": "a" }));
    let second = fixture.send_ok("s", "signal", json!({ "name": "b" }));

    assert!(!agent.boundary(Landing::NextTurn, NO_WAIT).unwrap().ops[0].taken);
    assert_eq!(fixture.op_status("s", &first), OpStatus::Accepted);

    // A restarted loop gets both ops again, marked as taken before.
    let agent = fixture.reopen().agent("s");
    let redelivered = agent.boundary(Landing::NextTurn, NO_WAIT).unwrap().ops;
    let taken_by_id: Vec<_> = redelivered.iter().map(|op| (&op.id, op.taken)).collect();
    assert_eq!(taken_by_id, [(&first, true), (&second, true)]);

    // Witnessing an op twice is harmless. The op that is not witnessed becomes overdue.
    agent.witness(&first).unwrap();
    agent.witness(&first).unwrap();
    assert_eq!(fixture.status("s").overdue, 0);
    fixture.advance_seconds(120);
    assert_eq!(fixture.status("s").overdue, 1);

    // A witness that comes after the session's end is too late.
    agent.finish().unwrap();
    agent.witness(&second).unwrap();
    assert_eq!(fixture.op_status("s", &first), OpStatus::Applied);
    assert_eq!(fixture.op_status("s", &second), OpStatus::Undelivered);
    assert_eq!(refusal_reason(agent.witness("o-99")), "UNKNOWN_OP_ID");

    let records = fixture.records(LogFilter::default());
    let events: Vec<_> = records.iter().map(|record| record.envelope.event.name()).collect();
    assert_eq!(events, ["created", "op", "op", "attached", "applied", "op", "undelivered"]);
}

#[test]
fn stops_come_first_and_prose_last() {
    let (fixture, agent) = Fixture::with_session();
    // The texts `terminate` and `drain` are only data, and stop nothing.
    fixture.send_ok("s", "steer", json!({ "text": "terminate" }));
    fixture.send_ok("s", "checkpoint", json!({}));
    fixture.send_ok("s", "hold", json!({}));
    fixture.send_ok("s", "resume", json!({}));
    fixture.send_ok("s", "signal", json!({ "name": "drain" }));

    assert_eq!(fixture.state("s"), "running");
    assert!(take_ops(&agent, Landing::Immediate).is_empty(), "a resume overtook its hold");
    assert_eq!(take_ops(&agent, Landing::NextTurn), ["hold", "resume", "signal", "steer"]);

    fixture.send_ok("s", "drain", json!({}));
    fixture.send_ok("s", "terminate", json!({}));

    assert_eq!(take_ops(&agent, Landing::Immediate), ["terminate"]);
    let all = ["terminate", "drain", "checkpoint", "hold", "resume", "signal", "steer"];
    assert_eq!(take_ops(&agent, Landing::Quiesce), all);
}

#[test]
fn a_full_queue_refuses_work_but_no_stop() {
    let (fixture, _) = Fixture::with_session();
    for _ in 0..64 {
        fixture.send_ok("s", "signal", json!({ "name": "n" }));
    }

    let one_more = fixture.send("s", "signal", json!({ "name": "n" }));
    assert_eq!(verdict_text(&one_more.ruling), "fail TOO_MANY_OPS");
    fixture.send_ok("s", "terminate", json!({}));
}

#[test]
fn turns_leave_a_revision_fresh_and_ops_make_it_stale() {
    let (fixture, agent) = Fixture::with_session();
    let send_at_revision =
        |revision, op| fixture.service.send("s", Op::new(op).if_revision(revision)).unwrap();

    // Neither the agent's work nor a query changes the revision.
    gate(&agent, search());
    agent.report(Used { turns: 1, ..Used::default() }).unwrap();
    assert!(agent.send(Op::new("progress").args(json!({ "score": 1 }))).unwrap().ruling.passed());
    assert!(fixture.send("s", "query", json!({})).observed.is_some());
    assert_eq!(send_at_revision(0, "hold").revision, Some(1));

    assert_eq!(verdict_text(&send_at_revision(0, "resume").ruling), "fail STALE_REVISION");
    assert_eq!(fixture.state("s"), "paused");
    assert_eq!(verdict_text(&send_at_revision(1, "resume").ruling), "pass");
}

#[test]
fn a_key_makes_a_retry_safe() {
    let (fixture, agent) = Fixture::with_session();
    let send_with_key = |op| fixture.service.send("s", Op::new(op).key("k")).unwrap();
    let id = send_with_key("hold").id.unwrap();
    agent.witness(&id).unwrap();
    fixture.send_ok("s", "resume", json!({}));

    let retry = send_with_key("hold");

    assert_eq!(retry.id, Some(id));
    assert_eq!(retry.status, Some(OpStatus::Applied));
    assert!(retry.repeated);
    assert_eq!(verdict_text(&send_with_key("drain").ruling), "fail KEY_REUSED");
    assert_eq!(fixture.state("s"), "running");
}

#[test]
fn a_repeated_stop_waits_for_the_same_witness() {
    let (fixture, _) = Fixture::with_session();
    let id = fixture.send_ok("s", "terminate", json!({}));

    let repeated = fixture.send("s", "terminate", json!({}));

    assert!(repeated.ruling.noop);
    assert_eq!(repeated.id, Some(id));
    assert_eq!(repeated.status, Some(OpStatus::Accepted));
}

#[test]
fn a_held_call_waits_and_then_goes_on() {
    let (fixture, agent) = Fixture::with_session();
    let hold = fixture.send_ok("s", "hold", json!({}));

    // A call that does not wait is refused, and is no sign that the loop has parked.
    assert_eq!(gate(&agent, search()), "fail SESSION_PAUSED");
    assert_eq!(fixture.op_status("s", &hold), OpStatus::Accepted);

    // A call that waits witnesses the hold.
    let waiting = thread::spawn(move || agent.gate(search(), TIMEOUT).unwrap());
    assert_eq!(fixture.service.op_status("s", &hold, TIMEOUT).unwrap(), OpStatus::Applied);

    fixture.send_ok("s", "resume", json!({ "value": 42 }));
    let response = waiting.join().unwrap();
    assert!(response.ruling.passed());
    assert_eq!(response.ops[0].args.value(), json!({ "value": 42 }));
}

#[test]
fn a_drain_lets_the_turn_end_and_hands_back_undo_notes() {
    let (fixture, agent) = Fixture::with_session();
    let with_undo_note = |call, note: &str| Call { undo: Some(note.into()), ..call };
    for number in 1..=11 {
        gate(&agent, with_undo_note(search(), &number.to_string()));
    }
    gate(&agent, with_undo_note(refund(5000), "never made"));

    // Calls still pass until the loop takes the drain, at the end of its turn.
    fixture.send_ok("s", "drain", json!({}));
    assert!(take_ops(&agent, Landing::Immediate).is_empty());
    assert_eq!(gate(&agent, with_undo_note(search(), "12")), "pass");

    // The notes come newest first, without that of the refused refund.
    let notes = agent.boundary(Landing::Quiesce, NO_WAIT).unwrap().undo;
    assert_eq!(notes, (1..=12).rev().map(|number| number.to_string()).collect::<Vec<_>>());
    assert_eq!(gate(&fixture.reopen().agent("s"), search()), "fail SESSION_STOPPING");

    fixture.advance_seconds(600);
    let listed = fixture.service.sessions(Selector::default(), false).unwrap();
    assert_eq!(listed[0].state, "terminating");
    assert_eq!(listed[0].cause.as_deref(), Some("DRAIN_OVERDUE"));
}

#[test]
fn the_longer_of_throttle_and_pace_spaces_calls() {
    let (fixture, agent) = Fixture::with_session();
    // A throttle's default gap is two seconds.
    fixture.send_ok("s", "throttle", json!({}));
    fixture.send_ok("s", "set-pace", json!({ "gap": "5s", "max_tokens": 7 }));
    assert_eq!(agent.boundary(Landing::NextTurn, NO_WAIT).unwrap().max_tokens, Some(7));
    assert_eq!(gate(&agent, search()), "pass");

    // Within the gap, a poll waits and leaves no record, and a call that can't wait is refused.
    fixture.advance_seconds(4);
    let record_count = fixture.status("s").records;
    assert!(agent.poll(search()).unwrap().waiting);
    assert_eq!(fixture.status("s").records, record_count);
    assert_eq!(gate(&agent, search()), "fail THROTTLED");

    fixture.advance_seconds(1);
    assert_eq!(gate(&agent, search()), "pass");
    assert_eq!(fixture.status("s").used.calls, 2);
}

#[test]
fn a_loop_that_ignores_its_ops_is_held_but_one_long_call_is_not() {
    let (fixture, agent) = Fixture::with_session();
    fixture.send_ok("s", "steer", json!({ "text": "left" }));

    // Until its next call, the loop may have been busy with one long call.
    fixture.advance_seconds(600);
    gate(&agent, search());
    assert_eq!(fixture.state("s"), "running");

    fixture.advance_seconds(120);
    gate(&agent, search());
    assert_eq!(fixture.state("s"), "paused WITNESS_COLLAPSE");
}

#[test]
fn only_its_supervisor_says_that_a_process_has_gone() {
    let fixture = Fixture::new();
    let agent = fixture.start(NewSession { supervised: true, ..new_session("s") });
    let id = fixture.send_ok("s", "terminate", json!({}));

    agent.witness(&id).unwrap();
    agent.finish().unwrap();
    assert_eq!(verdict_text(&agent.send(Op::new("finish")).unwrap().ruling), "fail SUPERVISED");
    assert_eq!(fixture.op_status("s", &id), OpStatus::Accepted);
    assert_eq!(fixture.status("s").mark, Mark::Aborts);

    agent.supervisor().witness(&id).unwrap();
    agent.supervisor().finish().unwrap();
    assert_eq!(fixture.op_status("s", &id), OpStatus::Applied);
    assert_eq!(fixture.status("s").mark, Mark::Final);
}

#[test]
fn a_declined_op_is_undelivered() {
    let (fixture, agent) = Fixture::with_session();
    let id = fixture.send_ok("s", "checkpoint", json!({}));

    agent.decline(&id, "this loop has no state").unwrap();

    assert_eq!(fixture.op_status("s", &id), OpStatus::Undelivered);
    assert_eq!(fixture.service.checkpoint("s", &id).unwrap(), None);
}

#[test]
fn a_refused_op_comes_with_its_remedy() {
    let (fixture, _) = Fixture::with_session();

    let shown = fixture.send("s", "redirect", json!({ "goal": "g" })).ruling.to_string();

    assert!(
        shown.starts_with("fail NO_OBJECTIVE") && shown.contains("sends set-objective"),
        "{shown}"
    );
}

#[test]
fn a_policy_with_no_ops_still_has_sessions_that_end() {
    let fixture = Fixture::new();
    let policy = compile("tool search(..)\nrule searches: pass on search");
    let agent = fixture.start(NewSession::new(policy).named("s"));
    assert_eq!(gate(&agent, search()), "pass");

    agent.finish().unwrap();

    assert_eq!(gate(&agent, search()), "fail NOT_RUNNING");
    assert!(fixture.service.sessions(Selector::default(), false).unwrap().is_empty());
}

/// A transport that turns each command and each reply into JSON and back, as a server would.
struct JsonTransport(LocalTransport);

impl Transport for JsonTransport {
    fn execute(
        &self,
        principal: &Principal,
        command: Command,
        timeout: Duration,
        cancellation: Option<&opgate::service::CancellationToken>,
    ) -> Result<Reply, Error> {
        let principal = json_round_trip(principal.clone());
        json_round_trip(self.0.execute(&principal, json_round_trip(command), timeout, cancellation))
    }

    fn poll(&self, principal: &Principal, command: Command) -> Result<Reply, Error> {
        json_round_trip(self.0.poll(principal, json_round_trip(command)))
    }

    fn while_locked(&self, session: &str, work: &mut dyn FnMut()) -> Result<(), Error> {
        self.0.while_locked(session, work)
    }
}

/// Writes a value as JSON, and reads it back.
fn json_round_trip<T: serde::Serialize + serde::de::DeserializeOwned>(value: T) -> T {
    let text = serde_json::to_string(&value).unwrap();
    serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

#[test]
fn commands_and_replies_survive_json() {
    let fixture = Fixture::new();
    let remote = Service::new(Arc::new(JsonTransport(fixture.open_transport())));

    populate(&remote);
    check_populated(&remote);

    let direct = fixture.records(LogFilter::default());
    let through_json: Vec<_> = remote.records(LogFilter::default()).map(Result::unwrap).collect();
    assert_eq!(through_json, direct);
}

#[test]
fn a_declined_stop_is_not_applied_by_being_sent_again() {
    let (fixture, agent) = Fixture::with_session();
    let status_when_resent = |op| fixture.send("s", op, json!({})).status.unwrap();

    let declined_hold = fixture.send_ok("s", "hold", json!({}));
    agent.decline(&declined_hold, "it can't park").unwrap();
    assert_eq!(status_when_resent("hold"), OpStatus::Undelivered);

    fixture.send_ok("s", "resume", json!({}));
    let witnessed_hold = fixture.send_ok("s", "hold", json!({}));
    agent.witness(&witnessed_hold).unwrap();
    assert_eq!(status_when_resent("hold"), OpStatus::Applied);

    let declined_terminate = fixture.send_ok("s", "terminate", json!({}));
    agent.decline(&declined_terminate, "it won't").unwrap();
    assert_eq!(status_when_resent("terminate"), OpStatus::Undelivered);
}

#[test]
fn a_session_whose_supervisor_is_gone_can_be_ended_from_outside() {
    let fixture = Fixture::new();
    let agent = fixture.start(NewSession { supervised: true, ..new_session("s") });
    let outsider = fixture.service.acting_as(Principal::new("ann", "agent"));
    let send_finish =
        |sender: &Service| verdict_text(&sender.send("s", Op::new("finish")).unwrap().ruling);

    // Neither a minute's wait nor a terminate is enough alone.
    fixture.advance_seconds(61);
    assert_eq!(send_finish(&outsider), "fail SUPERVISED");
    let id = fixture.send_ok("s", "terminate", json!({}));
    assert_eq!(send_finish(&outsider), "fail SUPERVISED");

    // The supervisor counts as gone once it has ignored the terminate for a minute.
    fixture.advance_seconds(61);
    assert_eq!(send_finish(agent.service()), "fail SUPERVISED");
    assert_eq!(send_finish(&outsider), "pass");
    assert_eq!(fixture.op_status("s", &id), OpStatus::Undelivered);
    assert_eq!(fixture.state("s"), "stopped");
}
