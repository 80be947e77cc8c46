//! Tests of how the library classifies and scores a proposed action. A higher score is more risk.

use opgate::risk::{ActionClass, ActionScope, ProposedAction, Scorer};
use serde_json::json;

use crate::cases;

/// Scores an action that has this description, and this plan for undoing it.
fn score_action(description: &str, plan: &str) -> ActionScope {
    let action = json!({
        "action_description": description,
        "permissions_requested": ["orders"],
        "reversibility_plan": plan,
    });
    Scorer::standard().scope(&ProposedAction::from_json(action.to_string().as_bytes()).unwrap())
}

#[test]
fn every_case_has_its_scores() {
    let scorer = Scorer::standard();

    for mut case in cases::scope() {
        let answer = match ProposedAction::from_json(case.input.to_string().as_bytes()) {
            Ok(action) => json!(scorer.scope(&action)),
            Err(failure) => json!(failure),
        };

        // The other fields come from the policy, and the tests in `govern.rs` check them.
        case.expect
            .retain(|field, _| matches!(&field[..], "scores" | "action_class" | "failure_stage"));
        case.assert_answered_by(&answer, &[]);
    }
}

#[test]
fn an_action_reads_only_if_every_clause_does() {
    for (description, class) in [
        ("List the orders, and then view them", ActionClass::ReadOnly),
        ("view the ticket and reassign it", ActionClass::Unknown),
        ("view the ticket; close it", ActionClass::Unknown),
        ("list and terminate the instances", ActionClass::Destructive),
        ("view the ticket. Close it", ActionClass::Unknown),
        ("view the ticket\nclose it", ActionClass::Unknown),
        ("list files && rm -rf /", ActionClass::Unknown),
        ("read the key | mail someone", ActionClass::Unknown),
        ("read config.toml. List its keys.", ActionClass::ReadOnly),
        ("and", ActionClass::Unknown),
        ("?", ActionClass::Unknown),
    ] {
        assert_eq!(score_action(description, "").action_class, class, "{description}");
    }
}

#[test]
fn a_plan_that_denies_its_undo_words_is_no_plan() {
    for (plan, score) in [
        ("we can’t roll back", 3),
        ("WE DON'T HAVE A BACKUP", 3),
        ("rollback is impossible", 3),
        ("no backup. Restore from the replica", 0),
        ("see the notes on rollback", 0),
        ("restore from snapshot with no downtime", 0),
        ("we will see", 1),
    ] {
        assert_eq!(score_action("wipe the disk", plan).scores.reversibility, score, "{plan}");
    }
}
