//! Budgets and envelopes.

use std::thread;

use crate::world::*;

#[test]
fn each_axis_drains_under_its_own_reason() {
    let none = Used::default();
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
    let world = World::new();
    for (op, limit, used, seconds, reason) in cases {
        let agent = world.start(session(reason));
        world.accept(reason, op, limit);
        for state in ["running".to_owned(), format!("draining {reason}")] {
            agent.report(used).unwrap();
            world.pass_seconds(seconds);
            assert_eq!(world.state(reason), state);
        }
        agent.finish().unwrap();
        assert_eq!(world.state(reason), format!("stopped {reason}"));
    }
}

#[test]
fn context_is_a_level_and_not_a_total() {
    let (world, agent) = World::with_session();
    world.accept("s", "set-budget", json!({ "context_tokens": 100 }));
    for (tokens, state) in [(90, "running"), (90, "running"), (100, "draining OUT_OF_CONTEXT")] {
        agent.report(Used { context_tokens: Some(tokens), ..Used::default() }).unwrap();
        assert_eq!(world.state("s"), state);
    }
    assert_eq!(
        reason(agent.report(Used { spend: Decimal::NEGATIVE_ONE, ..Used::default() })),
        "MALFORMED"
    );
}

#[test]
fn time_on_hold_is_not_slowness() {
    let (world, agent) = World::with_session();
    world.accept("s", "set-envelope", json!({ "min_throughput": 5 }));
    world.accept("s", "hold", json!({}));
    world.pass_seconds(3600);
    world.accept("s", "resume", json!({}));
    agent.report(Used { tokens: 600, ..Used::default() }).unwrap();
    world.pass_seconds(100);
    assert_eq!(world.state("s"), "running");
    world.pass_seconds(30);
    assert_eq!(world.service.sessions(Selector::default(), false).unwrap()[0].state, "draining");
}

#[test]
fn a_limit_that_the_host_cannot_measure_is_refused() {
    let world = World::new();
    let agent = world.start(NewSession { measures: Some(vec![Measure::Calls]), ..session("s") });
    let limits = [
        ("set-budget", json!({ "calls": 5, "tokens": 5 })),
        ("set-budget", json!({ "turns": 5 })),
        ("set-envelope", json!({ "spend": 5 })),
        ("set-envelope", json!({ "min_throughput": 5 })),
        ("set-pace", json!({ "max_tokens": 5 })),
    ];
    for (op, args) in &limits {
        assert_eq!(answer(&world.send("s", op, args.clone()).ruling), "fail UNMEASURED");
    }
    assert_eq!(world.status("s").vars["call_limit"], Value::Null);
    world.accept("s", "set-envelope", json!({ "wall": "1h" }));
    agent.attach(&Measure::ALL).unwrap();
    for (op, args) in limits {
        world.accept("s", op, args);
    }
}

#[test]
fn parallel_children_cannot_overspend_their_ancestor() {
    for (op, limit, cost) in
        [("set-budget", json!({ "calls": 10 }), 0), ("set-envelope", json!({ "spend": 3.2 }), 30)]
    {
        let (world, _) = World::with_session();
        world.start(child("middle", "s"));
        let ids = ["a", "b", "c", "d"];
        ids.iter().for_each(|id| drop(world.start(child(id, "middle"))));
        world.accept("s", op, limit);
        let spend = |id| {
            let (agent, call) =
                (world.reopened().agent(id), Call { cost: Decimal::new(cost, 2), ..search() });
            thread::spawn(move || (0..6).filter(|_| gate(&agent, call.clone()) == "pass").count())
        };
        assert_eq!(ids.map(spend).map(|thread| thread.join().unwrap()).iter().sum::<usize>(), 10);
        let used = world.status("s").used;
        assert_eq!((used.calls, used.spend), (10, Decimal::new(cost * 10, 2)));
    }
}

#[test]
fn a_call_may_cost_all_that_is_left_and_no_more() {
    let (world, agent) = World::with_session();
    world.accept("s", "set-envelope", json!({ "spend": 1 }));
    let costing = |cents| gate(&agent, Call { cost: Decimal::new(cents, 2), ..search() });
    assert_eq!(
        [101, -1, 100, 0].map(costing),
        ["fail OUT_OF_MONEY", "fail MALFORMED", "pass", "fail OUT_OF_MONEY"]
    );
}

#[test]
fn a_budget_binds_the_children_that_outlive_its_session() {
    let (world, parent) = World::with_session();
    let agent = world.start(child("c", "s"));
    world.accept("s", "set-budget", json!({ "tokens": 10 }));
    parent.finish().unwrap();
    agent.report(Used { tokens: 10, ..Used::default() }).unwrap();
    assert_eq!(world.state("c"), "draining OUT_OF_TOKENS");
}

#[test]
fn a_childs_call_fires_its_ancestors_overdue_trips() {
    let (world, _) = World::with_session();
    let agent = world.start(child("c", "s"));
    world.accept("s", "set-envelope", json!({ "wall": "1m" }));
    world.pass_seconds(60);
    assert_eq!(taken(&agent, Landing::Quiesce), ["drain"]);
}
