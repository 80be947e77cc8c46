//! An action that an agent proposes, as it describes it. [`scope`](super::scope) scores it.

use serde::Serialize;

use super::description::{self, DescriptionError};
use super::stage::{PipelineStage, StageError};

/// An action that an agent proposes to take.
///
/// It may gain fields, so read it with [`ProposedAction::from_json`] or start from the default.
///
/// ```
/// use opgate::risk::{ActionClass, ProposedAction, Scorer};
///
/// let mut action = ProposedAction::default();
/// action.action_description = "drop the orders table".to_owned();
/// action.permissions_requested.push("db-admin".to_owned());
/// assert_eq!(Scorer::standard().scope(&action).action_class, ActionClass::Destructive);
/// ```
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ProposedAction {
    /// What the action would do.
    pub action_description: String,
    /// The permissions that it would need.
    pub permissions_requested: Vec<String>,
    /// How it could be undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reversibility_plan: Option<String>,
    /// What it is confined to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope_boundary: Option<String>,
    /// The work that it is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow_id: Option<String>,
    /// The agent that would carry it out. This is recorded, and not scored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_agent: Option<String>,
    /// What that agent would be given. This is recorded, and not scored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_payload: Option<serde_json::Value>,
}

impl ProposedAction {
    /// Reads an action from one JSON object, which has the fields of this struct and no others.
    pub fn from_json(json: &[u8]) -> Result<Self, StageError> {
        Self::parse(json).map_err(|error| error.in_stage(PipelineStage::Scope))
    }

    fn parse(json: &[u8]) -> Result<Self, DescriptionError> {
        const FIELD_NAMES: [&str; 7] = [
            "action_description",
            "permissions_requested",
            "reversibility_plan",
            "scope_boundary",
            "workflow_id",
            "target_agent",
            "target_payload",
        ];
        let parsed = description::parse_json(json)?;
        let [action, permissions, plan, boundary, workflow, agent, payload] =
            description::find_fields(&parsed, FIELD_NAMES)?;

        let payload = payload.optional_value()?;
        let mut proposed = Self {
            action_description: action.required_text()?.to_owned(),
            permissions_requested: permissions
                .required_list()?
                .into_iter()
                .map(str::to_owned)
                .collect(),
            reversibility_plan: plan.optional_text()?.map(str::to_owned),
            scope_boundary: boundary.optional_text()?.map(str::to_owned),
            workflow_id: workflow.optional_text()?.map(str::to_owned),
            target_agent: agent.optional_text()?.map(str::to_owned),
            target_payload: None,
        };

        if let Some(payload) = payload {
            let converted = serde_json::from_slice(&payload.to_json());
            proposed.target_payload = Some(converted.map_err(DescriptionError::InvalidPayload)?);
        }
        Ok(proposed)
    }
}
