//! Limits on what a session and its descendants may use.
//!
//! The op `set-budget` limits counts, such as turns and tokens. The op `set-envelope` limits time
//! and money, and sets a floor on throughput. A session that reaches a limit drains.

use std::thread;

use crate::fixture::*;

#[test]
fn each_axis_drains_under_its_own_reason() {
    let none = Used::default();
    // Each case is an op and its limit, the usage and the seconds of one step, and the reason. The
    // first step stays within the limit, and the second does not.
    let cases = [
        ("set-budget", json!({ "turns": 2 }), Used { turns: 1, ..none }, 0, "OUT_OF_TURNS"),
        ("set-budget", json!({ "tokens": 20 }), Used { tokens: 10, ..none }, 0, "OUT_OF_TOKENS"),
        ("set-budget", json!({ "calls": 2 }), Used { calls: 1, ..none }, 0, "OUT_OF_CALLS"),
        (
            "set-budget",
            json!({ "questions": 2 }),
            Used { questions: 1, ..none },
            0,
            "OUT_OF_QUESTIONS",
        ),
        (
            "set-envelope",
            json!({ "spend": 0.2 }),
            Used { spend: Decimal::new(1, 1), ..none },
            0,
            "OUT_OF_MONEY",
        ),
        ("set-envelope", json!({ "wall": "2m" }), none, 60, "OUT_OF_TIME"),
        (
            "set-envelope",
            json!({ "min_throughput": 5 }),
            Used { tokens: 100, ..none },
            40,
            "TOO_SLOW",
        ),
    ];
    let fixture = Fixture::new();

    for (op, limit, used, seconds, reason) in cases {
        // Each case has a session of its own, named after its reason.
        let id = reason;
        let agent = fixture.start(new_session(id));
        fixture.send_ok(id, op, limit);

        for expected_state in ["running".to_owned(), format!("draining {reason}")] {
            agent.report(used).unwrap();
            fixture.advance_seconds(seconds);
            assert_eq!(fixture.state(id), expected_state);
        }

        agent.finish().unwrap();
        assert_eq!(fixture.state(id), format!("stopped {reason}"));
    }
}

#[test]
fn context_is_a_level_and_not_a_total() {
    let (fixture, agent) = Fixture::with_session();
    fixture.send_ok("s", "set-budget", json!({ "context_tokens": 100 }));

    for (tokens, state) in [(90, "running"), (90, "running"), (100, "draining OUT_OF_CONTEXT")] {
        agent.report(Used { context_tokens: Some(tokens), ..Used::default() }).unwrap();
        assert_eq!(fixture.state("s"), state);
    }

    let negative_spend = Used { spend: Decimal::NEGATIVE_ONE, ..Used::default() };
    assert_eq!(refusal_reason(agent.report(negative_spend)), "MALFORMED");
}

#[test]
fn time_on_hold_is_not_slowness() {
    let (fixture, agent) = Fixture::with_session();
    fixture.send_ok("s", "set-envelope", json!({ "min_throughput": 5 }));
    fixture.send_ok("s", "hold", json!({}));
    fixture.advance_seconds(3600);
    fixture.send_ok("s", "resume", json!({}));

    // 600 tokens are above the floor of 5 a second after 100 seconds, and below it after 130.
    agent.report(Used { tokens: 600, ..Used::default() }).unwrap();
    fixture.advance_seconds(100);
    assert_eq!(fixture.state("s"), "running");

    fixture.advance_seconds(30);
    assert_eq!(fixture.service.sessions(Selector::default(), false).unwrap()[0].state, "draining");
}

#[test]
fn a_limit_that_the_host_cannot_measure_is_refused() {
    let fixture = Fixture::new();
    let counts_only_calls = NewSession { measures: Some(vec![Measure::Calls]), ..new_session("s") };
    let agent = fixture.start(counts_only_calls);
    let limits = [
        ("set-budget", json!({ "calls": 5, "tokens": 5 })),
        ("set-budget", json!({ "turns": 5 })),
        ("set-envelope", json!({ "spend": 5 })),
        ("set-envelope", json!({ "min_throughput": 5 })),
        ("set-pace", json!({ "max_tokens": 5 })),
    ];

    for (op, args) in &limits {
        assert_eq!(verdict_text(&fixture.send("s", op, args.clone()).ruling), "fail UNMEASURED");
    }
    assert_eq!(fixture.status("s").vars["call_limit"], Value::Null);

    // Time needs no report from the host.
    fixture.send_ok("s", "set-envelope", json!({ "wall": "1h" }));

    agent.attach(&Measure::ALL).unwrap();
    for (op, args) in limits {
        fixture.send_ok("s", op, args);
    }
}

#[test]
fn parallel_children_cannot_overspend_their_ancestor() {
    // Either limit has room for ten calls.
    let cases =
        [("set-budget", json!({ "calls": 10 }), 0), ("set-envelope", json!({ "spend": 3.2 }), 30)];

    for (op, limit, cents_per_call) in cases {
        let (fixture, _) = Fixture::with_session();
        fixture.start(new_child("middle", "s"));
        let ids = ["a", "b", "c", "d"];
        for id in ids {
            fixture.start(new_child(id, "middle"));
        }
        fixture.send_ok("s", op, limit);

        // Each grandchild tries six calls through a service of its own, and counts those that pass.
        let threads = ids.map(|id| {
            let agent = fixture.reopen().agent(id);
            let call = Call { cost: Decimal::new(cents_per_call, 2), ..search() };
            thread::spawn(move || {
                let verdicts = (0..6).map(|_| gate(&agent, call.clone()));
                verdicts.filter(|verdict| verdict == "pass").count()
            })
        });
        let passed: usize = threads.into_iter().map(|thread| thread.join().unwrap()).sum();

        assert_eq!(passed, 10);
        let used = fixture.status("s").used;
        assert_eq!(used.calls, 10);
        assert_eq!(used.spend, Decimal::new(cents_per_call * 10, 2));
    }
}

#[test]
fn a_call_may_cost_all_that_is_left_and_no_more() {
    let (fixture, agent) = Fixture::with_session();
    fixture.send_ok("s", "set-envelope", json!({ "spend": 1 }));
    let gate_with_cost = |cents| gate(&agent, Call { cost: Decimal::new(cents, 2), ..search() });

    assert_eq!(gate_with_cost(101), "fail OUT_OF_MONEY");
    assert_eq!(gate_with_cost(-1), "fail MALFORMED");
    assert_eq!(gate_with_cost(100), "pass");
    assert_eq!(gate_with_cost(0), "fail OUT_OF_MONEY");
}

#[test]
fn a_budget_binds_the_children_that_outlive_its_session() {
    let (fixture, parent) = Fixture::with_session();
    let child = fixture.start(new_child("c", "s"));
    fixture.send_ok("s", "set-budget", json!({ "tokens": 10 }));
    parent.finish().unwrap();

    child.report(Used { tokens: 10, ..Used::default() }).unwrap();

    assert_eq!(fixture.state("c"), "draining OUT_OF_TOKENS");
}

#[test]
fn a_childs_call_fires_its_ancestors_overdue_trips() {
    let (fixture, _) = Fixture::with_session();
    let child = fixture.start(new_child("c", "s"));
    fixture.send_ok("s", "set-envelope", json!({ "wall": "1m" }));

    fixture.advance_seconds(60);

    assert_eq!(take_ops(&child, Landing::Quiesce), ["drain"]);
}
