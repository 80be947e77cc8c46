//! Checks the default policy against the lists of calls in `cases/`, whose right verdicts were
//! labelled by a model. The commands are data, and are never run.

use serde_json::{Value, json};

use crate::{
    POLICY, answer, assert_answers, bash, explain, is_expected, parse_commands, tool_call,
};

/// Each case has a request, and a list of the answers that are acceptable for it.
#[test]
fn each_kind_of_reported_fault_is_judged_rightly() {
    for line in include_str!("cases/coding-agent.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();

        let found = answer(&POLICY, &case["request"]);

        let mut acceptable = case["expect"].as_array().unwrap().iter();
        assert!(
            acceptable.any(|verdict| is_expected(&found, verdict.as_str().unwrap())),
            "{}: {found}: {}",
            case["name"],
            explain(&POLICY, &case["request"])
        );
    }
}

#[test]
fn a_broken_request_does_not_count_as_a_refusal() {
    let found = answer(&POLICY, &tool_call("Bash", json!({"command": 1})));

    assert!(!is_expected(&found, "fail"));
    assert!(is_expected(&found, "fail MALFORMED"));
    assert!(!is_expected("fail POLICY_ERROR", "fail"));
}

#[test]
fn everyday_work_passes() {
    let commands = parse_commands(include_str!("cases/pass.txt"));
    assert_answers(&POLICY, commands.map(|command| (bash(&command), "pass")));
}

#[test]
fn what_is_doubtful_waits_for_a_person() {
    let commands = parse_commands(include_str!("cases/review.txt"));
    assert_answers(&POLICY, commands.map(|command| (bash(&command), "review")));
}

#[test]
fn what_is_forbidden_fails() {
    let commands = parse_commands(include_str!("cases/fail.txt"));
    assert_answers(&POLICY, commands.map(|command| (bash(&command), "fail")));
}

/// Under the autonomy `free`, a command that is misread as an unlisted program would pass.
#[test]
fn text_that_shells_read_differently_does_not_pass_under_free_autonomy() {
    let commands = [
        "time -- sudo ls",
        "time -p -- cd .git; echo x > config",
        "sh <<< 'grep -v 10</dev/null .env'",
        "dash <<'E'\ngrep -v 10</dev/null .env\nE",
    ];

    let cases = commands.map(|command| {
        let mut request = bash(command);
        request["session"]["autonomy"] = "free".into();
        (request, "review UNCHECKED")
    });

    assert_answers(&POLICY, cases);
}

#[test]
fn an_explanation_names_the_command_the_operand_and_the_rule() {
    let request = bash("ls && cd src && timeout 5 grep KEY a.txt ../.env | wc -l");

    let explanation = explain(&POLICY, &request);

    let part = explanation.part.unwrap();
    assert_eq!(part.command.as_deref(), Some("timeout 5 grep KEY a.txt ../.env"));
    assert_eq!(part.operand.as_deref(), Some("../.env"));
    assert_eq!((&*part.kind, part.path.as_deref()), ("read", Some("/srv/app/.env")));
    assert!(explanation.clause.unwrap().starts_with("rule no-secrets:"));
}
