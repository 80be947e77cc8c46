//! The servers of a fleet act as one: ops, approvals, timed trips and revoked tokens hold on both.

use std::thread;

use crate::fixture::*;
use crate::fleet::Fleet;

/// Runs a loop that searches once a turn until it is stopped. Returns each op that it took, with
/// the op's arguments.
fn run_loop(agent: &Loop) -> Vec<String> {
    let mut taken_ops = Vec::new();
    loop {
        let boundary = agent.boundary(Landing::Quiesce, TIMEOUT).unwrap();
        for delivery in boundary.ops {
            taken_ops.push(format!("{} {}", delivery.op, delivery.args));
            agent.witness(&delivery.id).unwrap();
        }

        match boundary.mark {
            Mark::Runs => {
                agent.gate(search(), NO_WAIT).unwrap();
            }
            Mark::Waits => {}
            Mark::Drains | Mark::Aborts | Mark::Final => break,
        }
    }

    agent.finish().unwrap();
    taken_ops
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn an_op_sent_to_one_server_is_applied_by_a_loop_on_the_other() {
    let fleet = Fleet::start();
    let id = fleet.create_sessions(1).remove(0);
    let operator = fleet.client(0);
    let agent = fleet.client(1).agent(&id);
    let loop_thread = thread::spawn(move || run_loop(&agent));

    let signal = Op::new("signal").args(json!({ "name": "go" }));
    for op in [Op::new("hold"), signal, Op::new("resume"), Op::new("terminate")] {
        let op_id = operator.send(&id, op).unwrap().id.unwrap();
        assert_eq!(operator.op_status(&id, &op_id, TIMEOUT).unwrap(), OpStatus::Applied);
    }

    let taken_ops = loop_thread.join().unwrap();
    assert_eq!(taken_ops, ["hold {}", r#"signal {"name":"go"}"#, "resume {}", "terminate {}"]);
    assert_eq!(operator.status(&id).unwrap().state, "stopped");
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn an_approval_is_used_once_whichever_servers_ask() {
    let fleet = Fleet::start();
    let id = fleet.create_sessions(1).remove(0);
    let call_id = fleet.client(0).agent(&id).gate(refund(100), NO_WAIT).unwrap().call;
    // Four threads wait for that same call, two on each server.
    let waiters = [0, 1, 2, 3].map(|server| {
        let agent = fleet.client(server).agent(&id);
        let call = Call { id: call_id.clone(), ..refund(100) };
        thread::spawn(move || verdict_text(&agent.gate(call, TIMEOUT).unwrap().ruling))
    });

    let approve = Op::new("approve").args(json!({ "call": call_id }));
    assert!(fleet.client(1).send(&id, approve).unwrap().ruling.passed());

    let mut verdicts = waiters.map(|waiter| waiter.join().unwrap());
    verdicts.sort();
    assert_eq!(verdicts[..3], ["fail APPROVAL_EXPIRED"; 3]);
    assert_eq!(verdicts[3], "pass");
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn a_timed_trip_fires_once_and_with_nobody_asking() {
    let fleet = Fleet::start();
    let ids = fleet.create_sessions(20);
    for (server, id) in ids.iter().enumerate() {
        let limit = Op::new("set-envelope").args(json!({ "wall": "2s" }));
        assert!(fleet.client(server).send(id, limit).unwrap().ruling.passed());
    }

    // The test watches the database itself, because asking a server could fire the trips.
    let count_trips = "SELECT count(DISTINCT session), count(*) FROM records
        WHERE envelope::json ->> 'reason' = 'OUT_OF_TIME'";
    wait_until(|| fleet.store.psql(count_trips).starts_with("20|"));

    for server in [0, 1] {
        let sessions = fleet.client(server).sessions(Selector::default(), false).unwrap();
        assert_eq!(sessions.iter().filter(|status| status.state == "draining").count(), 20);
    }
    assert_eq!(fleet.store.psql(count_trips), "20|20");
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn a_revoked_token_is_refused_by_every_server() {
    // With two sessions, each server has seen the token.
    let fleet = Fleet::start();
    let id = fleet.create_sessions(2).remove(0);

    fleet.run_on_store("token revoke ann");

    // An error with a reason is a refusal, and not a failure to reach the server.
    for server in [0, 1] {
        wait_until(|| {
            fleet.client(server).status(&id).is_err_and(|error| error.reason().is_some())
        });
    }
}
