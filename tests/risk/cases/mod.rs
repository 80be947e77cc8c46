//! Descriptions with their right answers, model-written from the rules of ControlOps.

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    pub input: Value,
    pub as_of: Option<jiff::civil::Date>,
    pub expect: serde_json::Map<String, Value>,
}

pub fn resilience() -> Vec<Case> {
    read(include_str!("controlops-resilience.jsonl"))
}

pub fn scope() -> Vec<Case> {
    read(include_str!("controlops-scope.jsonl"))
}

fn read(lines: &str) -> Vec<Case> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

impl Case {
    /// Each expected field must be in `answer`, at its top or in one of its `sections`.
    pub fn assert_answered_by(&self, answer: &Value, sections: &[&str]) {
        for (field, expected) in &self.expect {
            let nested = || sections.iter().find_map(|section| answer[section].get(field));
            let found = answer.get(field).or_else(nested);
            assert_eq!(found, Some(expected), "`{field}` of {}: {answer}", self.name);
        }
    }
}
