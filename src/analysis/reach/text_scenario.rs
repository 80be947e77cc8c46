//! Reads a scenario from the text of `--session` and `--without`.
// REMOVE: use `VarSetting` and `Removal`. The parsing belongs to `cli`.

use super::{Analysis, Removal, Scenario, VarSetting};
use crate::topology::Topology;

type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// Either form of a scenario.
pub trait ScenarioForm {
    /// The error of `Analysis::scene` for this form.
    type Error: From<super::ScenarioError>;
    /// The typed form.
    fn typed(&self, analysis: &Analysis<'_>) -> Result<Scenario, Self::Error>;
}

impl ScenarioForm for Scenario {
    type Error = super::ScenarioError;
    fn typed(&self, _: &Analysis<'_>) -> Result<Scenario, Self::Error> {
        Ok(self.clone())
    }
}

/// The error of the text form.
#[derive(Debug, thiserror::Error)]
pub enum TextError {
    /// The typed form doesn't fit.
    #[error(transparent)]
    Scenario(#[from] super::ScenarioError),
    /// The text can't be parsed.
    #[error(transparent)]
    Syntax(AnyError),
}

impl ScenarioForm for Scenario<String, String> {
    type Error = TextError;
    fn typed(&self, analysis: &Analysis<'_>) -> Result<Scenario, TextError> {
        let session = self.session.iter().map(|text| parse_setting(text, analysis));
        let without = self.without.iter().map(|text| parse_removal(text, analysis.topology()));
        let session = session.collect::<Result<_, _>>().map_err(TextError::Syntax)?;
        Ok(Scenario { session, without: without.collect() })
    }
}

/// Parses `VAR=VALUE`.
fn parse_setting(text: &str, analysis: &Analysis<'_>) -> Result<VarSetting, AnyError> {
    if let Some((name, value)) = text.split_once('=') {
        return Ok(VarSetting::from_text(name, value));
    }
    match analysis.policy_name_for_var(text) {
        Some(policy) => {
            Err(format!("in {policy}: the session is not valid: write `{text}=VALUE`").into())
        }
        None => Err(super::ScenarioError::NoSessions { setting: text.to_owned() }.into()),
    }
}

/// Parses `NODE`, `FROM:TO` or `FROM->TO`.
fn parse_removal(text: &str, topology: &Topology) -> Removal {
    let is_node = |name| topology.find(name).is_some();
    if is_node(text) {
        return Removal::node(text);
    }

    // A node's name may itself hold a colon, so every separator is tried. If none gives two known
    // names, the first is used, and `Analysis::scene` reports the name that is unknown.
    let separators = text.match_indices("->").chain(text.match_indices(':'));
    let mut splits = separators
        .map(|(start, separator)| (text[..start].trim(), text[start + separator.len()..].trim()));
    let known_split = splits.clone().find(|&(from, to)| is_node(from) && is_node(to));
    match known_split.or_else(|| splits.next()) {
        Some((from, to)) => Removal::edges(from, to).described_as(text),
        None => Removal::node(text),
    }
}
