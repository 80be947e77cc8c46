//! What is done through one server holds on the other.

use std::thread;

use crate::fleet::Fleet;
use crate::world::*;

/// A loop that searches once a turn, and gives the ops that it took.
fn work(agent: &Loop) -> Vec<String> {
    let mut took = Vec::new();
    loop {
        let boundary = agent.boundary(Landing::Quiesce, LONG).unwrap();
        for op in boundary.ops {
            took.push(format!("{} {}", op.op, op.args));
            agent.witness(&op.id).unwrap();
        }
        match boundary.mark {
            Mark::Runs => drop(agent.gate(search(), NOW).unwrap()),
            Mark::Waits => {}
            Mark::Drains | Mark::Aborts | Mark::Final => break,
        }
    }
    agent.finish().unwrap();
    took
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn an_op_sent_to_one_server_is_applied_by_a_loop_on_the_other() {
    let fleet = Fleet::start();
    let (id, operator) = (fleet.sessions(1).remove(0), fleet.via(0));
    let agent = fleet.via(1).agent(&id);
    let worker = thread::spawn(move || work(&agent));
    let signal = Op::new("signal").args(json!({ "name": "go" }));
    for op in [Op::new("hold"), signal, Op::new("resume"), Op::new("terminate")] {
        let sent = operator.send(&id, op).unwrap();
        assert_eq!(operator.op_status(&id, &sent.id.unwrap(), LONG).unwrap(), OpStatus::Applied);
    }
    let took = worker.join().unwrap();
    assert_eq!(took, ["hold {}", r#"signal {"name":"go"}"#, "resume {}", "terminate {}"]);
    assert_eq!(operator.status(&id).unwrap().state, "stopped");
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn an_approval_is_used_once_whichever_servers_ask() {
    let fleet = Fleet::start();
    let id = fleet.sessions(1).remove(0);
    let call = fleet.via(0).agent(&id).gate(refund(100), NOW).unwrap().call;
    let waiters = [0, 1, 2, 3].map(|server| {
        let (agent, call) =
            (fleet.via(server).agent(&id), Call { id: call.clone(), ..refund(100) });
        thread::spawn(move || answer(&agent.gate(call, LONG).unwrap().ruling))
    });
    let approve = Op::new("approve").args(json!({ "call": call }));
    assert!(fleet.via(1).send(&id, approve).unwrap().ruling.passed());
    let mut answers = waiters.map(|waiter| waiter.join().unwrap());
    answers.sort();
    assert_eq!(answers[..3], ["fail APPROVAL_EXPIRED"; 3]);
    assert_eq!(answers[3], "pass");
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn a_timed_trip_fires_once_and_with_nobody_asking() {
    let fleet = Fleet::start();
    let ids = fleet.sessions(20);
    for (server, id) in ids.iter().enumerate() {
        let limit = Op::new("set-envelope").args(json!({ "wall": "2s" }));
        assert!(fleet.via(server).send(id, limit).unwrap().ruling.passed());
    }
    let fired = "SELECT count(DISTINCT session), count(*) FROM records
        WHERE envelope::json ->> 'reason' = 'OUT_OF_TIME'";
    eventually(|| fleet.site.psql(fired).starts_with("20|").then_some(()));
    for server in [0, 1] {
        let sessions = fleet.via(server).sessions(Selector::default(), false).unwrap();
        assert_eq!(sessions.iter().filter(|it| it.state == "draining").count(), 20);
    }
    assert_eq!(fleet.site.psql(fired), "20|20");
}

#[test]
#[ignore = "needs .ci/setup/postgres.sh"]
fn a_revoked_token_is_refused_by_every_server() {
    let fleet = Fleet::start();
    let id = fleet.sessions(2).remove(0);
    fleet.run("token revoke ann");
    for server in [0, 1] {
        eventually(|| fleet.via(server).status(&id).err()?.reason().map(drop));
    }
}
