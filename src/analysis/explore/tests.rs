//! On generated policies, the state graph holds all that the evaluator really does.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::{Limits, MoveKind, StateGraph, StateIndex};
use crate::engine::eval::{Request, RequestKind, Session};
use crate::engine::policy::{Policy, RoleId, Verdict};

const OPS: usize = 4;
const ROLES: &[&str] = &["boss", "clerk", "agent"];
const STATES: &[&str] = &["one", "two", "three"];
const LEVELS: &[&str] = &["low", "mid", "high"];
const ON_SESSION: &[&str] = &[
    "a",
    "b",
    "e == low",
    "e > mid",
    "state == two",
    "n > 1",
    "n * n < 4",
    "used.calls > 1",
    "has m",
];
const ON_REQUEST: &[&str] = &["args.flag", "args.size > 1", "args.level == e", "role == clerk"];

fn condition(with_request: bool) -> BoxedStrategy<String> {
    let atoms: Vec<&str> =
        ON_SESSION.iter().chain(ON_REQUEST.iter().filter(|_| with_request)).copied().collect();
    let literal = || {
        (select(&["", "not "][..]), select(atoms.clone()))
            .prop_map(|(not, atom)| format!("{not}{atom}"))
    };
    let pair = (literal(), select(&["and", "or"][..]), literal())
        .prop_map(|(a, word, b)| format!("{a} {word} {b}"));
    prop_oneof![literal(), pair].boxed()
}

fn maybe(
    clause: impl Strategy<Value = String>,
    keyword: &'static str,
) -> impl Strategy<Value = String> {
    prop::option::weighted(0.4, clause)
        .prop_map(move |it| it.map(|it| format!(" {keyword} {it}")).unwrap_or_default())
}

fn effect(var: &'static str) -> BoxedStrategy<String> {
    let fixed = |values: &'static [&str]| select(values).prop_map(str::to_owned);
    let value = match var {
        "e" => fixed(&["low", "mid", "high", "args.level", "if n > 0 then low else high"]).boxed(),
        "n" => fixed(&["0", "n + 1", "args.size", "n * 4611686018427387904"]).boxed(),
        "m" => fixed(&["none", "args.size"]).boxed(),
        _ => prop_oneof![fixed(&["true", "false"]), condition(true)].boxed(),
    };
    value.prop_map(move |value| format!("set {var} = {value}")).boxed()
}

fn op() -> impl Strategy<Value = String> {
    let state = || select(STATES).prop_map(str::to_owned);
    let from = (
        select(&["one", "two", "one, three", "two, three"][..]),
        maybe(state(), "to"),
        condition(true),
    );
    let effects = ["a", "b", "e", "n", "m"].map(|var| {
        maybe((effect(var), maybe(condition(true), "when")).prop_map(|(a, b)| a + &b), "")
    });
    let rest = maybe(maybe(state(), "to").prop_map(|to| format!("one, two{to}")), "from");
    (select(ROLES), from, rest, maybe(condition(true), "refuse NO when"), effects).prop_map(
        |(role, (from, to, when), rest, refuse, effects)| {
            format!(
                "{{ needs {role} from {from}{to} when {when}{rest}{refuse}{} }}",
                effects.concat()
            )
        },
    )
}

fn policy() -> impl Strategy<Value = String> {
    let trip = (0..OPS, select(LEVELS), condition(false)).prop_map(|(op, level, when)| {
        format!("send op{op}(flag: a, size: n, level: {level}) because NO when {when}")
    });
    let verdict = select(&["", "pass", "pass", "review", "fail"][..]);
    let rule = (verdict, condition(true), select(&["a", "b", "e", "n"][..]).prop_flat_map(effect))
        .prop_map(|(verdict, when, effect)| format!("{verdict} on t when {when} then {effect}"));
    let parts = (
        prop::collection::vec(op(), OPS),
        prop::collection::vec(trip, 0..3),
        prop::collection::vec(rule, 0..4),
    );
    (parts, select(&["", "waits", "drains"][..])).prop_map(|((ops, trips, rules), mark)| {
        let parameters = "(flag: bool, size: int, level: Level)";
        let each = |all: Vec<String>, line: &dyn Fn(usize, String) -> String| {
            all.into_iter().enumerate().map(|(i, it)| line(i, it)).collect::<String>()
        };
        format!(
            "reason NO \"no\" role boss can boss role clerk can clerk role agent can agent untrusted
             state one initial refuses NO state two refuses NO state three {mark} refuses NO
             enum Level = low, mid, high var e: Level = low var a: bool = false var b: bool = false
             var n: int = 0 var m: int? tool t{parameters} default review NO\n{}{}{}",
            each(ops, &|i, it| format!("op op{i}{parameters} {it}\n")),
            each(trips, &|i, it| format!("trip trip{i}: {it}\n")),
            each(rules, &|i, it| format!("rule rule{i}: {it}\n")),
        )
    })
}

/// The role, and the request. An op past the last is a call.
fn request() -> impl Strategy<Value = (u32, String)> {
    (0..=OPS, 0..3_u32, any::<bool>(), 0..4, select(LEVELS)).prop_map(|(op, role, flag, size, level)| {
        let (key, name) = if op == OPS { ("tool", "t".to_owned()) } else { ("op", format!("op{op}")) };
        let role = if op == OPS { 2 } else { role };
        (role, json!({ key: name, "role": ROLES[role as usize], "args": { "flag": flag, "size": size, "level": level } }).to_string())
    })
}

fn node(graph: &StateGraph<'_>, session: &Session) -> StateIndex {
    graph.find(session).expect("a real session is a state of the graph")
}

/// Fires the trips one by one, holding each to an edge.
fn run_trips(graph: &StateGraph<'_>, session: &mut Session) {
    let (mut fired, mut from) = (Vec::new(), node(graph, session));
    while let Some(next) = graph.policy.fire_next_trip(session, &fired) {
        let to = node(graph, session);
        assert!(graph.edges(from).iter().any(|edge| edge.to == to
            && matches!(graph.by(edge).act, MoveKind::Trip(trip) if trip == next.trip)));
        fired.push(next);
        from = to;
    }
}

fn is_edge(
    graph: &StateGraph<'_>,
    from: StateIndex,
    to: StateIndex,
    role: RoleId,
    request: &Request,
) -> bool {
    let op = if let RequestKind::Op(op) = request.intent { Some(op) } else { None };
    graph.edges(from).iter().any(|edge| {
        let by = graph.by(edge);
        edge.to == to
            && by.op(graph.policy) == op
            && by.roles.contains(role)
            && !matches!(by.act, MoveKind::Trip(_))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_real_step_is_an_edge(text in policy(), requests in prop::collection::vec(request(), 80)) {
        let policy = Policy::compile("p.opg", &text).unwrap();
        let graph = StateGraph::new(&policy, Limits::default()).unwrap();
        let mut session = policy.blank_session();
        run_trips(&graph, &mut session);
        for (role, json) in requests {
            let (from, request) = (node(&graph, &session), policy.request(&json));
            let sure = graph.edges(from).into_iter().any(|edge| match (&graph.by(&edge).act, &request.intent) {
                (MoveKind::Op(op, given), RequestKind::Op(sent)) => {
                    let agrees = given.iter().zip(&request.arguments).all(|(a, b)| a.is_unknown() || a == b);
                    edge.sure && op == sent && agrees && graph.by(&edge).roles.contains(RoleId(role))
                }
                _ => false,
            });
            let (decision, changed) = policy.step(Verdict::Review, &mut session, &request);
            prop_assert!(!sure || decision.verdict == Verdict::Pass, "{}", json);
            if changed {
                prop_assert!(is_edge(&graph, from, node(&graph, &session), RoleId(role), &request), "{}", json);
                run_trips(&graph, &mut session);
            }
        }
    }

    #[test]
    fn a_trace_that_leans_on_no_data_replays(text in policy()) {
        let policy = Policy::compile("p.opg", &text).unwrap();
        let graph = StateGraph::new(&policy, Limits::default()).unwrap();
        for target in graph.nodes() {
            let trace = graph.trace(&graph.path(target));
            if trace.iter().any(|step| step.leans_on_data) {
                continue;
            }
            // A real session goes on through the trips that are due at the end of the trace.
            let mut session = policy.blank_session();
            let (mut visited, mut fired) = (vec![0], Vec::new());
            for step in trace.iter().filter(|step| step.trip.is_none()).map(Some).chain([None]) {
                while let Some(next) = policy.fire_next_trip(&mut session, &fired) {
                    fired.push(next);
                    visited.push(node(&graph, &session));
                }
                let Some(step) = step else { break };
                let request = json!({ "op": step.op, "tool": step.tool, "role": step.role, "args": step.args });
                let _ = policy.step(Verdict::Review, &mut session, &policy.request(request.to_string()));
                prop_assert_eq!(session.state(&policy), &step.state);
                (visited, fired) = (vec![node(&graph, &session)], Vec::new());
            }
            prop_assert!(visited.contains(&target), "{:?}", trace);
        }
    }
}
