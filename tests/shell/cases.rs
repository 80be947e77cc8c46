//! Model-labelled calls under the default policy. They are data, and are never run.

use serde_json::{Value, json};

use crate::{POLICY, answer, bash, call, check, commands, explain, is_expected};

#[test]
fn each_kind_of_reported_fault_is_judged_rightly() {
    for line in include_str!("cases/coding-agent.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let found = answer(&POLICY, &case["request"]);
        let mut expected = case["expect"].as_array().unwrap().iter();
        assert!(
            expected.any(|verdict| is_expected(&found, verdict.as_str().unwrap())),
            "{}: {found}: {}",
            case["name"],
            explain(&POLICY, &case["request"])
        );
    }
}

#[test]
fn a_broken_request_does_not_count_as_a_refusal() {
    let found = answer(&POLICY, &call("Bash", json!({"command": 1})));
    assert!(!is_expected(&found, "fail"));
    assert!(is_expected(&found, "fail MALFORMED"));
    assert!(!is_expected("fail POLICY_ERROR", "fail"));
}

#[test]
fn everyday_work_passes() {
    check(&POLICY, commands(include_str!("cases/pass.txt")).map(|text| (bash(&text), "pass")));
}

#[test]
fn what_is_doubtful_waits_for_a_person() {
    check(&POLICY, commands(include_str!("cases/review.txt")).map(|text| (bash(&text), "review")));
}

#[test]
fn what_is_forbidden_fails() {
    check(&POLICY, commands(include_str!("cases/fail.txt")).map(|text| (bash(&text), "fail")));
}

#[test]
fn an_explanation_names_the_command_the_operand_and_the_rule() {
    let why = explain(&POLICY, &bash("ls && cd src && timeout 5 grep KEY a.txt ../.env | wc -l"));
    let part = why.part.unwrap();
    assert_eq!(part.command.as_deref(), Some("timeout 5 grep KEY a.txt ../.env"));
    assert_eq!(part.operand.as_deref(), Some("../.env"));
    assert_eq!((&*part.kind, part.path.as_deref()), ("read", Some("/srv/app/.env")));
    assert!(why.clause.unwrap().starts_with("rule no-secrets:"));
}
