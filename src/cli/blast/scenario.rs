//! Parses `--session` and `--without` into a scenario: the conditions that an answer assumes.
//!
//! This only splits the text. `Analysis::scene` checks that the vars, nodes and edges exist.

use crate::analysis::reach::{Analysis, Removal, Scenario, ScenarioError, VarSetting};
use crate::topology::Topology;

#[derive(Debug, thiserror::Error)]
pub(super) enum VarSettingError {
    #[error("in {policy}: the session is not valid: write `{text}=VALUE`")]
    MissingValue { policy: String, text: String },
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
}

pub(super) fn parse_scenario(
    settings: &[String],
    removals: &[String],
    analysis: &Analysis<'_>,
) -> Result<Scenario, VarSettingError> {
    let mut scenario = Scenario::default();
    for text in settings {
        scenario.session.push(parse_setting(text, analysis)?);
    }
    for text in removals {
        scenario.without.push(parse_removal(text, analysis.topology()));
    }
    Ok(scenario)
}

/// Parses `VAR=VALUE`.
fn parse_setting(text: &str, analysis: &Analysis<'_>) -> Result<VarSetting, VarSettingError> {
    if let Some((name, value)) = text.split_once('=') {
        return Ok(VarSetting::from_text(name, value));
    }

    match analysis.policy_name_for_var(text) {
        Some(policy) => {
            Err(VarSettingError::MissingValue { policy: policy.to_string(), text: text.to_owned() })
        }
        None => Err(ScenarioError::NoSessions { setting: text.to_owned() }.into()),
    }
}

/// Parses `NODE`, `FROM:TO` or `FROM->TO`.
fn parse_removal(text: &str, topology: &Topology) -> Removal {
    let is_node = |name| topology.find(name).is_some();
    if is_node(text) {
        return Removal::node(text);
    }

    let mut splits = Vec::new();
    for (offset, separator) in text.match_indices("->").chain(text.match_indices(':')) {
        let from = text[..offset].trim();
        let to = text[offset + separator.len()..].trim();
        splits.push((from, to));
    }

    // A node's name may itself contain a colon, so every separator is tried. If none gives two
    // known names, the first is used, and `Analysis::scene` reports the name that is unknown.
    let known_split = splits.iter().find(|(from, to)| is_node(from) && is_node(to));
    match known_split.or(splits.first()) {
        Some(&(from, to)) => Removal::edges(from, to).described_as(text),
        None => Removal::node(text),
    }
}
