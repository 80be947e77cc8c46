//! Loads the lists of cases in this folder. A case is an input with its right answer, written by a
//! model from the rules of ControlOps, the scoring scheme that opgate follows.

use serde::Deserialize;
use serde_json::Value;

/// One line of a list of cases.
#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    /// The description of a service or of an action.
    pub input: Value,
    /// The date of the audit, if the answer depends on it.
    pub as_of: Option<jiff::civil::Date>,
    /// Fields that the answer must have. The answer may have others too.
    pub expect: serde_json::Map<String, Value>,
}

impl Case {
    /// Asserts that each expected field is in `answer`, at its top or in one of its `sections`.
    pub fn assert_answered_by(&self, answer: &Value, sections: &[&str]) {
        for (field, expected) in &self.expect {
            let find_in_sections =
                || sections.iter().find_map(|section| answer[section].get(field));
            let found = answer.get(field).or_else(find_in_sections);
            assert_eq!(found, Some(expected), "`{field}` of {}: {answer}", self.name);
        }
    }
}

/// Returns the cases that describe a service, for an audit.
pub fn resilience() -> Vec<Case> {
    parse_cases(include_str!("controlops-resilience.jsonl"))
}

/// Returns the cases that describe a proposed action.
pub fn scope() -> Vec<Case> {
    parse_cases(include_str!("controlops-scope.jsonl"))
}

fn parse_cases(lines: &str) -> Vec<Case> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
