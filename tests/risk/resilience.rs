//! Tests of the library's flat audit, which scores one service from its JSON description, and of
//! the files that override its scores.

use jiff::civil::{Date, date};
use opgate::risk::{PipelineStage, Scorer, ServiceAudit, split_descriptions};
use serde_json::{Value, json};

use crate::cases;

const TODAY: Date = date(2027, 1, 1);

/// Audits a description, and returns the answer as JSON.
fn audit(scorer: &Scorer, description: &Value) -> Value {
    json!(scorer.audit(description.to_string().as_bytes(), TODAY))
}

#[test]
fn every_case_is_right() {
    let scorer = Scorer::standard();

    for case in cases::resilience() {
        let answer = scorer.audit(case.input.to_string().as_bytes(), case.as_of.unwrap_or(TODAY));
        case.assert_answered_by(&json!(answer), &["blast_radius", "kill_path"]);
    }
}

#[test]
fn findings_name_the_resources_and_the_missing_control() {
    let answer = audit(&Scorer::standard(), &cases::resilience()[0].input);

    assert_eq!(
        answer["blast_radius"]["findings"],
        json!([
            "high-impact permissions: admin-write",
            "reaches outside the organisation: external-ledger",
            "4 dependencies: auth-service, ledger-db, external-ledger and 1 more",
            "resource limits are set",
        ])
    );
    assert_eq!(
        answer["kill_path"]["gaps"],
        json!([
            "no isolate: it can't be cut off from what it reaches",
            "no test of the kill paths is on record",
        ])
    );
}

#[test]
fn what_cannot_be_read_gets_no_score() {
    let scorer = Scorer::standard();
    let deep = format!(r#""resource_limits":{}"#, "[".repeat(100_000));

    // Each case is JSON text that is added to an otherwise valid description.
    for (more, stage, reason) in [
        (r#""permissions":["b"]"#, PipelineStage::BlastRadius, "`permissions` is given twice"),
        (r#""dependences":[]"#, PipelineStage::BlastRadius, "did you mean `dependencies`?"),
        (r#""dependencies":[1]"#, PipelineStage::BlastRadius, "must be a list of texts"),
        (
            r#""resource_limits":{"cpu":1,"cpu":null}"#,
            PipelineStage::BlastRadius,
            "has `cpu` twice",
        ),
        (
            r#""capabilities":{"isolate":"","isolate":"x"}"#,
            PipelineStage::KillPath,
            "`isolate` twice",
        ),
        (r#""last_tested":"2026-12-01T10:00""#, PipelineStage::KillPath, "YYYY-MM-DD"),
        (r#""last_tested":"01/02/2026""#, PipelineStage::KillPath, "YYYY-MM-DD"),
        (r#""last_tested":"2027-01-02""#, PipelineStage::KillPath, "in the future"),
        (r#""dependencies":[]} {"#, PipelineStage::BlastRadius, "not JSON"),
        (&deep, PipelineStage::BlastRadius, "not JSON"),
    ] {
        let text = format!(r#"{{"service_name":"s","permissions":["a"],{more}}}"#);

        let answer = scorer.audit(text.as_bytes(), TODAY);

        assert!(!answer.passes());
        let ServiceAudit::Degraded(failure) = answer else { panic!("{more} was scored") };
        assert_eq!(failure.stage, stage, "{more}");
        assert!(failure.reason.contains(reason), "{more}: {failure}");
    }
}

#[test]
fn a_broken_description_hides_no_other() {
    let text =
        "\u{feff}{\"a\":1}\r\n\r\n{\"b\":\nnonsense\n{\n  \"c\": [\n{}]\n}\n{\n  \"d\",\n}\n{} x";
    let expected =
        ["{\"a\":1}", "{\"b\":", "nonsense", "{\n  \"c\": [\n{}]\n}", "{\n  \"d\",\n}", "{} x"];

    assert_eq!(split_descriptions(text).collect::<Vec<_>>(), expected);
}

#[test]
fn a_reach_of_any_size_is_held_at_its_cap() {
    let reach = vec!["public-api"; 70_000];
    let service = json!({"service_name": "s", "permissions": ["db-admin"], "dependencies": reach});

    // The permission scores 8 points, and the dependencies are capped at 30.
    assert_eq!(audit(&Scorer::standard(), &service)["blast_radius"]["risk_score"], 8 + 30);
}

#[test]
fn overrides_change_only_what_they_name() {
    let overrides = r#"
        permissions.classes.sensitive.weight = 5
        permissions.classes.trading = { weight = 20, words = ["place order"] }
        spellings.admin = ["dbadmin"]
    "#;
    let scorer = Scorer::with_overrides("mine.toml", overrides).unwrap();

    for (permission, weight) in
        [("dbadmin", 8), ("sysadmin", 8), ("pii", 5), ("fx:PlaceOrders", 20), ("order", 2)]
    {
        let answer = audit(&scorer, &json!({"service_name": "s", "permissions": [permission]}));
        assert_eq!(answer["blast_radius"]["risk_score"], weight, "{permission}");
    }
}

#[test]
fn a_mistake_in_the_overrides_has_its_line() {
    let classes: String =
        (0..30).map(|n| format!("c{n} = {{ weight = 1, words = [] }}\n")).collect();

    for (overrides, line, message) in [
        ("[blast]\nper_dependancy = 1", 2, "unknown field `per_dependancy`"),
        ("[blast]\n\ncredit_cap = -1", 3, "-1"),
        ("\n[spellings]\nadmn = ['x']", 3, "no list holds `admn`"),
        ("\nresilience = []", 2, "must rise from"),
        ("\n[permissions.classes.new]\nweight = 1", 2, "missing field `words`"),
        (&format!("\n[permissions.classes]\n{classes}"), 2, "more than 24"),
    ] {
        let errors = Scorer::with_overrides("mine.toml", overrides).unwrap_err();

        assert_eq!(errors.0[0].position.line, line, "{errors}");
        assert!(errors.0[0].message.contains(message), "{errors}");
    }
}
