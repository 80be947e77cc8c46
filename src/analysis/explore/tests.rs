//! Checks the state graph against the real evaluator, on generated policies and requests.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::{ExploreLimits, MoveKind, START, StateGraph, StateIndex};
use crate::engine::eval::{Request, RequestKind, Session};
use crate::engine::policy::{Policy, RoleId, Verdict};

const OP_COUNT: usize = 4;
const ROLES: &[&str] = &["boss", "clerk", "agent"];
const AGENT: RoleId = RoleId(2);
const STATES: &[&str] = &["one", "two", "three"];
const LEVELS: &[&str] = &["low", "mid", "high"];

/// The parameters of every op, and of the one tool.
const PARAMETERS: &str = "(flag: bool, size: int, level: Level)";

/// Conditions on the session. The vars `a`, `b` and `e` are finite, and `n` and `m` are data.
const SESSION_CONDITIONS: &[&str] = &[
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
const REQUEST_CONDITIONS: &[&str] =
    &["args.flag", "args.size > 1", "args.level == e", "role == clerk"];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_real_step_is_an_edge(
        text in any_policy(),
        requests in prop::collection::vec(any_request(), 80),
    ) {
        let policy = Policy::compile("p.opg", &text).unwrap();
        let graph = StateGraph::new(&policy, ExploreLimits::default()).unwrap();
        let mut session = policy.blank_session();
        run_trips_along_edges(&graph, &mut session);

        for GeneratedRequest { role, json } in requests {
            let request = policy.request(&json);
            let from = state_of(&graph, &session);
            let is_certain = has_certain_op_edge(&graph, from, role, &request);

            let applied = policy.apply_without_trips(Verdict::Review, &mut session, &request);
            prop_assert!(!is_certain || applied.decision.verdict == Verdict::Pass, "{}", json);
            if applied.may_have_changed {
                let to = state_of(&graph, &session);
                prop_assert!(has_edge(&graph, from, to, role, &request), "{}", json);
                run_trips_along_edges(&graph, &mut session);
            }
        }
    }

    #[test]
    fn a_trace_that_depends_on_no_data_replays(text in any_policy()) {
        let policy = Policy::compile("p.opg", &text).unwrap();
        let graph = StateGraph::new(&policy, ExploreLimits::default()).unwrap();

        for target in graph.state_indexes() {
            let trace = graph.trace(&graph.path_to(target));
            if trace.iter().any(|step| step.depends_on_data) {
                continue;
            }

            // A real session goes on through the trips that are due at the end of the trace. So the
            // target must be among the states that it passes through after the last request.
            let mut session = policy.blank_session();
            let mut visited = vec![START];
            visited.extend(run_trips_along_edges(&graph, &mut session));

            for step in trace.iter().filter(|step| step.trip.is_none()) {
                let json = json!({
                    "op": step.op, "tool": step.tool, "role": step.role, "args": step.args,
                });
                let request = policy.request(json.to_string());
                policy.apply_without_trips(Verdict::Review, &mut session, &request);
                prop_assert_eq!(session.state(&policy), &step.state);

                visited = vec![state_of(&graph, &session)];
                visited.extend(run_trips_along_edges(&graph, &mut session));
            }
            prop_assert!(visited.contains(&target), "{:?}", trace);
        }
    }
}

fn state_of(graph: &StateGraph<'_>, session: &Session) -> StateIndex {
    graph.find_state(session).expect("a real session is a state of the graph")
}

/// Fires the trips one by one, checks that each follows an edge, and returns the state after each.
fn run_trips_along_edges(graph: &StateGraph<'_>, session: &mut Session) -> Vec<StateIndex> {
    let mut visited = Vec::new();
    let mut fired = Vec::new();
    let mut from = state_of(graph, session);

    while let Some(next) = graph.policy.fire_next_trip(session, &fired) {
        let to = state_of(graph, session);
        let edges = graph.edges(from);
        assert!(
            edges.iter().any(|edge| edge.to == to && graph.move_of(edge).trip() == Some(next.trip))
        );

        fired.push(next);
        visited.push(to);
        from = to;
    }
    visited
}

/// Whether the graph has an edge between two states for the op or call that `request` makes.
fn has_edge(
    graph: &StateGraph<'_>,
    from: StateIndex,
    to: StateIndex,
    role: RoleId,
    request: &Request,
) -> bool {
    let op = match request.kind {
        RequestKind::Op(op) => Some(op),
        _ => None,
    };

    graph.edges(from).iter().any(|edge| {
        let made = graph.move_of(edge);
        edge.to == to
            && made.op(graph.policy) == op
            && made.roles.contains(role)
            && made.trip().is_none()
    })
}

/// Whether the graph says that `request` is an op that passes in `from`, whatever the data.
fn has_certain_op_edge(
    graph: &StateGraph<'_>,
    from: StateIndex,
    role: RoleId,
    request: &Request,
) -> bool {
    let RequestKind::Op(sent_op) = request.kind else { return false };

    graph.edges(from).iter().any(|edge| {
        let made = graph.move_of(edge);
        let MoveKind::Op(op, arguments) = &made.kind else { return false };
        let mut pairs = arguments.iter().zip(&request.arguments);
        let has_same_arguments =
            pairs.all(|(of_move, sent)| of_move.is_unknown() || of_move == sent);

        edge.is_certain && *op == sent_op && has_same_arguments && made.roles.contains(role)
    })
}

#[derive(Clone, Debug)]
struct GeneratedRequest {
    role: RoleId,
    json: String,
}

/// One of the ops from any role, or a call from the agent.
fn any_request() -> impl Strategy<Value = GeneratedRequest> {
    let choices = (0..=OP_COUNT, 0..3_u32, any::<bool>(), 0..4, select(LEVELS));

    choices.prop_map(|(op, role, flag, size, level)| {
        let mut json = json!({ "args": { "flag": flag, "size": size, "level": level } });
        let role = if op == OP_COUNT {
            json["tool"] = json!("t");
            AGENT
        } else {
            json["op"] = json!(format!("op{op}"));
            RoleId(role)
        };

        json["role"] = json!(ROLES[role.index()]);
        GeneratedRequest { role, json: json.to_string() }
    })
}

/// The text of a policy.
fn any_policy() -> impl Strategy<Value = String> {
    let ops = prop::collection::vec(any_op_body(), OP_COUNT);
    let trips = prop::collection::vec(any_trip_body(), 0..3);
    let rules = prop::collection::vec(any_rule_body(), 0..4);
    let mark = select(&["", "waits", "drains"][..]);

    ((ops, trips, rules), mark).prop_map(|((ops, trips, rules), mark)| {
        let mut text = format!(
            "reason NO \"no\" role boss can boss role clerk can clerk role agent can agent untrusted
             state one initial refuses NO state two refuses NO state three {mark} refuses NO
             enum Level = low, mid, high var e: Level = low var a: bool = false var b: bool = false
             var n: int = 0 var m: int? tool t{PARAMETERS} default review NO\n"
        );
        for (index, body) in ops.iter().enumerate() {
            text += &format!("op op{index}{PARAMETERS} {body}\n");
        }
        for (index, body) in trips.iter().enumerate() {
            text += &format!("trip trip{index}: {body}\n");
        }
        for (index, body) in rules.iter().enumerate() {
            text += &format!("rule rule{index}: {body}\n");
        }
        text
    })
}

fn any_op_body() -> impl Strategy<Value = String> {
    let destination = || optional_clause("to", any_of(STATES));
    let sources = select(&["one", "two", "one, three", "two, three"][..]);
    let guarded = (sources, destination(), any_request_condition());
    let unguarded = optional_clause("from", destination().prop_map(|to| format!("one, two{to}")));
    let refusal = optional_clause("refuse NO when", any_request_condition());

    let effects = ["a", "b", "e", "n", "m"].map(|var| {
        let effect = (any_effect(var), optional_clause("when", any_request_condition()));
        optional_clause("", effect.prop_map(|(effect, guard)| effect + &guard))
    });

    (select(ROLES), guarded, unguarded, refusal, effects).prop_map(
        |(role, (from, to, guard), unguarded, refusal, effects)| {
            let effects = effects.concat();
            format!("{{ needs {role} from {from}{to} when {guard}{unguarded}{refusal}{effects} }}")
        },
    )
}

fn any_trip_body() -> impl Strategy<Value = String> {
    let condition = any_condition(SESSION_CONDITIONS.to_vec());
    (0..OP_COUNT, select(LEVELS), condition).prop_map(|(op, level, condition)| {
        format!("send op{op}(flag: a, size: n, level: {level}) because NO when {condition}")
    })
}

fn any_rule_body() -> impl Strategy<Value = String> {
    let verdict = select(&["", "pass", "pass", "review", "fail"][..]);
    let effect = select(&["a", "b", "e", "n"][..]).prop_flat_map(any_effect);

    (verdict, any_request_condition(), effect).prop_map(|(verdict, condition, effect)| {
        format!("{verdict} on t when {condition} then {effect}")
    })
}

fn any_effect(var: &'static str) -> BoxedStrategy<String> {
    let value = match var {
        "e" => any_of(&["low", "mid", "high", "args.level", "if n > 0 then low else high"]).boxed(),
        // The last of these soon overflows.
        "n" => any_of(&["0", "n + 1", "args.size", "n * 4611686018427387904"]).boxed(),
        "m" => any_of(&["none", "args.size"]).boxed(),
        _ => prop_oneof![any_of(&["true", "false"]), any_request_condition()].boxed(),
    };
    value.prop_map(move |value| format!("set {var} = {value}")).boxed()
}

fn any_request_condition() -> BoxedStrategy<String> {
    any_condition([SESSION_CONDITIONS, REQUEST_CONDITIONS].concat())
}

/// One or two of `atoms`, each perhaps negated.
fn any_condition(atoms: Vec<&'static str>) -> BoxedStrategy<String> {
    let literal = || {
        (select(&["", "not "][..]), select(atoms.clone()))
            .prop_map(|(negation, atom)| format!("{negation}{atom}"))
    };
    let pair = (literal(), select(&["and", "or"][..]), literal())
        .prop_map(|(left, operator, right)| format!("{left} {operator} {right}"));

    prop_oneof![literal(), pair].boxed()
}

/// Either `keyword` followed by `clause`, or nothing.
fn optional_clause(
    keyword: &'static str,
    clause: impl Strategy<Value = String>,
) -> impl Strategy<Value = String> {
    prop::option::weighted(0.4, clause).prop_map(move |clause| match clause {
        Some(clause) => format!(" {keyword} {clause}"),
        None => String::new(),
    })
}

fn any_of(texts: &'static [&str]) -> impl Strategy<Value = String> {
    select(texts).prop_map(str::to_owned)
}
