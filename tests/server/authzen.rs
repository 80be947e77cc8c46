//! The two endpoints of OpenID AuthZEN, a standard API for asking whether a subject may perform an
//! action on a resource. opgate judges the action as a call of the tool with that name.

use crate::fixture::*;

/// The route that evaluates one request.
const EVALUATE_ONE: &str = "POST /access/v1/evaluation";
/// The route that evaluates a list of requests.
const EVALUATE_MANY: &str = "POST /access/v1/evaluations";

/// Makes a request for an action. It has an unknown key too, which the server must ignore.
fn evaluation_request(action: &str) -> Value {
    let entity = json!({ "type": "t", "id": "i" });
    json!({ "subject": entity, "action": { "name": action }, "resource": entity, "unknown": 1 })
}

/// Returns the `decision` of each item in a list of evaluations.
fn decisions(evaluations: &Value) -> Vec<bool> {
    let evaluations = evaluations.as_array().unwrap();
    evaluations.iter().map(|evaluation| evaluation["decision"].as_bool().unwrap()).collect()
}

#[test]
fn only_a_pass_is_true() {
    let server = TestServer::new();
    let operator = &server.operator;
    let evaluate = |action| operator.request_ok(EVALUATE_ONE, evaluation_request(action));

    assert_eq!(evaluate("search"), json!({ "decision": true }));

    // The last name would become a search if the server pasted it into JSON without escaping it.
    let not_passed = [("erase", "fail"), ("deploy", "review"), (r#"x","tool":"search"#, "review")];
    for (action, verdict) in not_passed {
        let response = evaluate(action);
        assert_eq!(response["decision"], json!(false));
        assert_eq!(response["context"]["verdict"], json!(verdict));
    }

    // Without a list, the route for many requests answers like the route for one.
    let response = operator.request_ok(EVALUATE_MANY, evaluation_request("search"));
    assert_eq!(response, json!({ "decision": true }));

    let faults = [
        ("subject", json!({ "id": "i" })),
        ("action", json!(["search"])),
        ("resource", Value::Null),
    ];
    for (key, faulty_value) in faults {
        let mut request = evaluation_request("search");
        request[key] = faulty_value;
        assert_eq!(operator.refusal(EVALUATE_ONE, request), "400 MALFORMED");
    }

    // Even a refusal echoes the request's id.
    let response = operator.request(EVALUATE_ONE, &[("x-request-id", "r-7")], "{}");
    assert_eq!(response.headers()["x-request-id"], "r-7");

    let metadata = operator.get("/.well-known/authzen-configuration");
    assert_eq!(
        metadata["access_evaluation_endpoint"],
        format!("{}/access/v1/evaluation", server.url)
    );
}

#[test]
fn a_list_takes_defaults_and_ends_as_it_is_told() {
    let server = TestServer::new();
    // An item takes each key that it lacks from the top of the request.
    let mut request = evaluation_request("search");
    request["evaluations"] = json!([{}, { "action": { "name": "erase" } }, { "subject": {} }, {}]);

    for (semantic, expected) in [
        ("execute_all", &[true, false, false, true][..]),
        ("deny_on_first_deny", &[true, false]),
        ("permit_on_first_permit", &[true]),
    ] {
        request["options"] = json!({ "evaluations_semantic": semantic });
        let response = server.operator.request_ok(EVALUATE_MANY, request.clone());
        assert_eq!(decisions(&response["evaluations"]), expected);
    }

    request["evaluations"] = vec![json!({}); 1_001].into();
    assert_eq!(server.operator.refusal(EVALUATE_MANY, request), "413 TOO_LARGE");
}

/// The cases are AuthZEN's own, for a to-do application. `todo.opg` is that application's policy.
#[test]
#[ignore = "needs the corpus"]
fn a_policy_gives_all_of_the_interoperability_answers() {
    let file = std::env::var("OPGATE_CORPUS").unwrap() + "/authzen/todo-decisions-1_0-02.json";
    let corpus: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let server = TestServer::start(include_str!("todo.opg"), &[]);
    let single_cases = corpus["evaluation"].as_array().unwrap();
    let list_cases = corpus["evaluations"].as_array().unwrap();

    for case in single_cases {
        let response = server.operator.request_ok(EVALUATE_ONE, case["request"].clone());
        assert_eq!(response["decision"], case["expected"], "{case}");
        assert_ne!(response["context"]["reason"], "MALFORMED", "{case}");
    }

    for case in list_cases {
        let response = server.operator.request_ok(EVALUATE_MANY, case["request"].clone());
        assert_eq!(decisions(&response["evaluations"]), decisions(&case["expected"]), "{case}");
    }

    assert_eq!(single_cases.len() + list_cases.len(), 43);
}
