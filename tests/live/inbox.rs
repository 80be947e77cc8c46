//! The inbox, where a call with the verdict `review` waits for a person to approve or deny it.

use std::thread;

use crate::fixture::*;

/// Makes the session `s`, with a refund of 100 waiting in the inbox as the call `c-1`.
fn session_with_waiting_call() -> (Fixture, Loop) {
    let (fixture, agent) = Fixture::with_session();

    let response = agent.gate(refund(100), NO_WAIT).unwrap();
    assert_eq!(verdict_text(&response.ruling), "review LARGE");
    assert_eq!(response.call, Some("c-1".into()));
    (fixture, agent)
}

/// Sends an approval of the call `c-1`, and returns the verdict on that op.
fn approve(fixture: &Fixture) -> String {
    verdict_text(&fixture.send("s", "approve", json!({ "call": "c-1" })).ruling)
}

/// Describes a refund that claims to be the call `c-1`, asked again.
fn retried_refund(amount: i64) -> Call {
    Call { id: Some("c-1".into()), ..refund(amount) }
}

#[test]
fn an_approval_is_bound_to_its_call_and_works_once() {
    let (fixture, agent) = session_with_waiting_call();

    // Making the same call again adds nothing to the inbox.
    assert_eq!(gate(&agent, refund(100)), "review LARGE");
    assert_eq!(fixture.inbox().len(), 1);

    assert_eq!(approve(&fixture), "pass");
    assert_eq!(approve(&fixture), "fail UNKNOWN_CALL");
    assert!(fixture.inbox().is_empty());

    // The approval covers no other amount, folder or session.
    assert_eq!(gate(&agent, retried_refund(101)), "fail APPROVAL_EXPIRED");
    assert_eq!(gate(&agent, Call { cwd: Some("/else".into()), ..refund(100) }), "review LARGE");
    let child = fixture.start(new_child("c", "s"));
    assert_eq!(gate(&child, retried_refund(100)), "fail APPROVAL_EXPIRED");

    assert_eq!(gate(&agent, retried_refund(100)), "pass");
    assert_eq!(gate(&agent, retried_refund(100)), "fail APPROVAL_EXPIRED");
    assert_eq!(gate(&agent, refund(100)), "review LARGE");
    let used = fixture.status("s").used;
    assert_eq!((used.calls, used.questions), (1, 1));
}

#[test]
fn a_waiting_call_is_released_with_the_approvers_arguments() {
    let (fixture, agent) = Fixture::with_session();
    let waiting = thread::spawn(move || agent.gate(refund(100), TIMEOUT).unwrap());
    let request = wait_for(|| fixture.inbox().pop());
    assert_eq!(request.args, json!({ "amount": 100 }));
    assert_eq!(request.rule.as_deref(), Some("large"));

    fixture.send_ok("s", "approve", json!({ "call": request.call, "args": { "amount": 60 } }));

    let response = waiting.join().unwrap();
    assert!(response.ruling.passed());
    assert_eq!(response.args.unwrap().value(), json!({ "amount": 60 }));
}

#[test]
fn an_approval_never_lifts_a_fail() {
    // The approver's own arguments make the call fail.
    let (fixture, agent) = session_with_waiting_call();
    fixture.send_ok("s", "approve", json!({ "call": "c-1", "args": { "amount": 5000 } }));
    assert_eq!(gate(&agent, retried_refund(100)), "fail HUGE");

    // A later op makes the call fail, and that uses the approval up.
    let (fixture, agent) = session_with_waiting_call();
    approve(&fixture);
    fixture.send_ok("s", "isolate", json!({}));
    assert_eq!(gate(&agent, retried_refund(100)), "fail ISOLATED");
    fixture.send_ok("s", "rejoin", json!({}));
    assert_eq!(gate(&agent, refund(100)), "review LARGE");
}

#[test]
fn calls_and_approvals_expire() {
    // A call waits for ten minutes.
    let (fixture, agent) = session_with_waiting_call();
    fixture.advance_seconds(600);
    assert!(fixture.inbox().is_empty());
    assert_eq!(approve(&fixture), "fail UNKNOWN_CALL");
    assert_eq!(gate(&agent, retried_refund(100)), "fail APPROVAL_EXPIRED");

    // An approval that is not used is gone after ten minutes too.
    let (fixture, agent) = session_with_waiting_call();
    fixture.advance_seconds(599);
    assert_eq!(approve(&fixture), "pass");
    fixture.advance_seconds(600);
    assert_eq!(gate(&agent, refund(100)), "review LARGE");
}

#[test]
fn a_stop_voids_what_is_pending_or_approved() {
    for stop in ["drain", "terminate"] {
        let (fixture, agent) = session_with_waiting_call();
        approve(&fixture);
        gate(&agent, refund(200));

        fixture.send_ok("s", stop, json!({}));

        assert!(fixture.inbox().is_empty());
        let verdicts = [gate(&agent, retried_refund(100)), gate(&agent, refund(100))];
        assert_eq!(verdicts, ["fail SESSION_STOPPING"; 2]);
    }
}

#[test]
fn a_denial_reaches_the_loop_and_takes_back_an_approval() {
    let (fixture, agent) = session_with_waiting_call();
    approve(&fixture);

    fixture.send_ok("s", "deny", json!({ "call": "c-1", "note": "ask finance" }));

    let ruling = agent.gate(retried_refund(100), NO_WAIT).unwrap().ruling;
    assert_eq!(ruling.to_string(), "fail DENIED: operator denied this call: ask finance");
}

#[test]
fn nobody_approves_their_own_call() {
    let (fixture, agent) = Fixture::with_session();
    let approval = Op::new("approve").args(json!({ "call": "c-1" }));
    gate(&agent.acting_as(Principal::new("ann", "agent")), refund(100));
    let approve_as = |name| {
        let approver = fixture.service.acting_as(Principal::new(name, "approver"));
        verdict_text(&approver.send("s", approval.clone()).unwrap().ruling)
    };

    assert_eq!(verdict_text(&agent.send(approval.clone()).unwrap().ruling), "fail NOT_PERMITTED");
    assert_eq!(approve_as("ann"), "fail OWN_CALL");
    assert_eq!(approve_as("bob"), "pass");
}

#[test]
fn the_inbox_goes_by_priority_and_has_a_size() {
    let (fixture, agent) = session_with_waiting_call();
    gate(&fixture.start(new_session("urgent")), refund(100));

    fixture.send_ok("urgent", "set-priority", json!({ "priority": 5 }));
    let sessions: Vec<_> = fixture.inbox().into_iter().map(|request| request.session).collect();
    assert_eq!(sessions, ["urgent", "s"]);

    // A session can have a hundred calls waiting.
    for amount in 101..200 {
        assert_eq!(gate(&agent, refund(amount)), "review LARGE");
    }
    assert_eq!(gate(&agent, refund(200)), "fail INBOX_FULL");

    agent.withdraw("c-1").unwrap();
    assert_eq!(gate(&agent, refund(200)), "review LARGE");
}

#[test]
fn a_review_that_the_host_handles_stays_out_of_the_inbox() {
    let (fixture, agent) = Fixture::with_session();

    // Only a review that the host puts to its user counts as a call and as a question.
    for (review, counted) in [(Review::Report, 0), (Review::Recheck, 0), (Review::Host, 1)] {
        assert_eq!(gate(&agent, Call { review, ..refund(100) }), "review LARGE");

        let used = fixture.status("s").used;
        assert_eq!((used.calls, used.questions), (counted, counted));
        assert_eq!(fixture.inbox().len(), 0);
    }
}

#[test]
fn a_masked_call_is_released_as_it_was_made() {
    let (fixture, agent) = Fixture::with_session();
    let call = Call::new("refund", json!({ "amount": 100, "api_key": "hunter2" }));
    gate(&agent, call.clone());

    let shown = fixture.inbox().remove(0);
    assert!(shown.masked);
    assert_eq!(shown.args["api_key"], json!("[redacted]"));

    // An approval with the masked arguments would hand the tool `[redacted]` as its key.
    let edited = fixture.send("s", "approve", json!({ "call": "c-1", "args": shown.args }));
    assert_eq!(verdict_text(&edited.ruling), "fail MALFORMED");

    assert_eq!(approve(&fixture), "pass");
    let response = agent.gate(call, NO_WAIT).unwrap();
    assert_eq!(response.ruling.verdict, Verdict::Pass);
    assert_eq!(response.args, None);
}

#[test]
fn an_approver_sees_every_digit_of_what_is_approved() {
    let (fixture, agent) = Fixture::with_session();
    // The values in `exact` survive parsing. A number that parsing would round is shown as a text.
    let exact = r#"[0.1, -0.0, 1.50, 2e3, 1e-7, 18446744073709551615, "\"1e999\\", true]"#;
    let inexact = ["1e999", "-1E-999", "12345678901234567890123", "0.10000000000000000001"];

    for number in inexact {
        let args: Json = format!(r#"{{"exact": {exact}, "n": {number}}}"#).parse().unwrap();
        assert_eq!(gate(&agent, Call::new("pay", args)), "review UNLISTED");

        let shown = json!({ "exact": serde_json::from_str::<Value>(exact).unwrap(), "n": number });
        assert_eq!(fixture.inbox().pop().unwrap().args, shown);
        let record = fixture.records(LogFilter::default()).pop().unwrap();
        assert_eq!(record.lineage.unwrap().trigger["args"], shown);
    }

    // Arguments with half of a surrogate pair can't be parsed, so the log keeps their raw text.
    let broken: Json = r#"{"cmd": "rm \ud800"}"#.parse().unwrap();
    assert_eq!(gate(&agent, Call::new("pay", broken.clone())), "fail MALFORMED");
    let record = fixture.records(LogFilter::default()).pop().unwrap();
    assert_eq!(record.lineage.unwrap().trigger["args"], broken.as_str());

    // No call was stored as it was made, so a replay judges none.
    assert_eq!(fixture.service.replay(&COMPILED_SHOP, None).unwrap().judged, 0);
}
