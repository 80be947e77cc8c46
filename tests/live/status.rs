//! What a status works out for its reader: the budgets, the pacing, and the ops that may be sent.

use crate::fixture::*;

/// Describes each of a status's budgets, as in `Turns 3/10`.
fn budgets(status: &SessionStatus) -> Vec<String> {
    let described = status.budgets.iter().map(|budget| match &budget.limit {
        Some(limit) => format!("{:?} {}/{limit}", budget.measure, budget.used),
        None => format!("{:?} {}", budget.measure, budget.used),
    });
    described.collect()
}

/// Returns whether a status lists an op among those that its reader may send.
fn is_available(status: &SessionStatus, op: &str) -> bool {
    status.available_ops.iter().any(|name| name == op)
}

#[test]
fn a_status_has_a_budget_for_each_measure_that_is_used_or_limited() {
    let (fixture, agent) = Fixture::with_session();
    assert!(fixture.status("s").budgets.is_empty());

    fixture.send_ok("s", "set-budget", json!({ "turns": 10, "calls": 5 }));
    agent.report(Used { turns: 3, spend: Decimal::new(250, 3), ..Used::default() }).unwrap();

    assert_eq!(budgets(&fixture.status("s")), ["Turns 3/10", "Calls 0/5", "Spend 0.25"]);
}

#[test]
fn a_session_is_paced_while_it_has_a_gap_between_calls() {
    let (fixture, _) = Fixture::with_session();
    assert!(!fixture.status("s").paced);

    fixture.send_ok("s", "set-pace", json!({ "gap": "2s" }));
    assert!(fixture.status("s").paced);
}

#[test]
fn the_available_ops_follow_the_state_the_vars_and_the_role() {
    let fixture = Fixture::new();
    for id in ["running", "held", "throttled"] {
        fixture.start(new_session(id));
    }
    fixture.send_ok("held", "hold", json!({}));
    fixture.send_ok("throttled", "throttle", json!({}));

    let listed = fixture.service.sessions(Selector::default(), true).unwrap();
    let has_op = |op| listed.iter().map(|status| is_available(status, op)).collect::<Vec<_>>();
    assert_eq!(has_op("hold"), [true, false, true]);
    assert_eq!(has_op("resume"), [false, true, true]);

    let viewer = fixture.service.acting_as(Principal::new("vic", "viewer"));
    let status = viewer.status("running").unwrap();
    assert!(is_available(&status, "query") && !is_available(&status, "hold"));
}

#[test]
fn a_repeated_query_has_its_budgets_though_they_are_not_stored() {
    let (fixture, agent) = Fixture::with_session();
    agent.report(Used { turns: 3, ..Used::default() }).unwrap();
    let query = || fixture.service.send("s", Op::new("query").key("k")).unwrap();

    assert_eq!(budgets(&query().observed.unwrap()), ["Turns 3"]);
    let repeated = query();
    assert!(repeated.repeated);
    assert_eq!(budgets(&repeated.observed.unwrap()), ["Turns 3"]);

    let stored = fixture.store.contents();
    assert!(!stored.contains("\"budgets\"") && !stored.contains("\"available_ops\""));
}

#[test]
fn a_selector_matches_the_statuses_that_it_lists() {
    let fixture = Fixture::new();
    fixture.start(NewSession {
        lane: Some("x".into()),
        labels: vec!["q".into()],
        ..new_session("a")
    });
    fixture.start(NewSession { wave: Some("1".into()), ..new_child("b", "a") });
    fixture.start(new_session("c"));
    let all = fixture.service.sessions(Selector::default(), true).unwrap();

    let selectors = [
        Selector::default(),
        Selector::lane("x"),
        Selector::wave("1"),
        Selector::label("q"),
        Selector::children_of("a"),
    ];
    for selector in selectors {
        let matching: Vec<_> =
            all.iter().filter(|status| selector.matches(status)).cloned().collect();
        assert_eq!(matching, fixture.service.sessions(selector, true).unwrap());
    }
}
