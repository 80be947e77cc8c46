//! OpenID AuthZEN's two endpoints.

use crate::world::*;

const ONE: &str = "POST /access/v1/evaluation";
const MANY: &str = "POST /access/v1/evaluations";

fn question(action: &str) -> Value {
    let entity = json!({ "type": "t", "id": "i" });
    json!({ "subject": entity, "action": { "name": action }, "resource": entity, "unknown": 1 })
}

fn decisions(answer: &Value) -> Vec<bool> {
    answer.as_array().unwrap().iter().map(|it| it["decision"].as_bool().unwrap()).collect()
}

#[test]
fn only_a_pass_is_true() {
    let world = World::new();
    let ask = |action| world.operator.ok(ONE, question(action));
    assert_eq!(ask("search"), json!({ "decision": true }));
    for (action, verdict) in
        [("erase", "fail"), ("deploy", "review"), (r#"x","tool":"search"#, "review")]
    {
        let answer = ask(action);
        assert_eq!(
            (&answer["decision"], &answer["context"]["verdict"]),
            (&json!(false), &json!(verdict))
        );
    }
    assert_eq!(world.operator.ok(MANY, question("search")), json!({ "decision": true }));
    for (key, faulty) in [
        ("subject", json!({ "id": "i" })),
        ("action", json!(["search"])),
        ("resource", Value::Null),
    ] {
        let mut question = question("search");
        question[key] = faulty;
        assert_eq!(world.operator.refusal(ONE, question), "400 MALFORMED");
    }
    let answer = world.operator.open(ONE, &[("x-request-id", "r-7")], "{}");
    assert_eq!(answer.headers()["x-request-id"], "r-7");
    let metadata = world.operator.get("/.well-known/authzen-configuration");
    assert_eq!(
        metadata["access_evaluation_endpoint"],
        format!("{}/access/v1/evaluation", world.url)
    );
}

#[test]
fn a_list_takes_defaults_and_ends_as_it_is_told() {
    let world = World::new();
    let mut list = question("search");
    list["evaluations"] = json!([{}, { "action": { "name": "erase" } }, { "subject": {} }, {}]);
    for (semantic, wanted) in [
        ("execute_all", &[true, false, false, true][..]),
        ("deny_on_first_deny", &[true, false]),
        ("permit_on_first_permit", &[true]),
    ] {
        list["options"] = json!({ "evaluations_semantic": semantic });
        assert_eq!(decisions(&world.operator.ok(MANY, list.clone())["evaluations"]), wanted);
    }
    list["evaluations"] = vec![json!({}); 1_001].into();
    assert_eq!(world.operator.refusal(MANY, list), "413 TOO_LARGE");
}

#[test]
#[ignore = "needs the corpus"]
fn a_policy_gives_all_of_the_interoperability_answers() {
    let file = std::env::var("OPGATE_CORPUS").unwrap() + "/authzen/todo-decisions-1_0-02.json";
    let corpus: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let world = World::with(include_str!("todo.opg"), &[]);
    let [single, lists] = ["evaluation", "evaluations"].map(|key| corpus[key].as_array().unwrap());
    for case in single {
        let answer = world.operator.ok(ONE, case["request"].clone());
        assert_eq!(answer["decision"], case["expected"], "{case}");
        assert_ne!(answer["context"]["reason"], "MALFORMED", "{case}");
    }
    for case in lists {
        let answer = world.operator.ok(MANY, case["request"].clone());
        assert_eq!(decisions(&answer["evaluations"]), decisions(&case["expected"]), "{case}");
    }
    assert_eq!(single.len() + lists.len(), 43);
}
